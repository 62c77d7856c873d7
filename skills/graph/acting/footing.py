"""Tells an arrival from a fall through the target. Automatic nodes do not say whether the agent is in the air."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from skills.abstraction.observer import Action

if TYPE_CHECKING:
    from skills.graph.acting.rollout import Rollout

_LONGEST_FALL = 24  # In steps.


def is_doomed(rollout: Rollout) -> bool:
    """Whether the agent dies before it comes to rest, whichever action it holds. The simulator is put back."""
    simulator, auto = rollout.simulator, rollout.simulator.observer.auto
    if not (auto and auto.description.memory and simulator.snapshots and rollout.view.lives > 0):
        return False
    here, seed, axes = simulator.snapshot(), rollout.rng.getrandbits(32), len(auto.description.steered)
    assert here is not None

    def kills(action: Action) -> bool:
        simulator.restore(here, seed)
        for _ in range(min(_LONGEST_FALL, rollout.shared.budget - 1)):
            before, step = rollout.view, rollout.step_aside(action, sticky=True)
            if step.life_lost or step.over or np.array_equal(before.features[:axes], rollout.view.features[:axes]):
                return step.life_lost
        return False

    doomed = all(map(kills, sorted(range(rollout.task.actions), key=lambda action: action != simulator.idle)))
    simulator.restore(here, seed)
    return doomed
