"""Exploration that keeps going, and backs up to try a detour wherever it comes to harm."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING

from skills.abstraction.observer import Action
from skills.graph.acting.policies import RandomActions
from skills.graph.messages import Demonstration, Replay
from skills.simulator.simulator import Step

if TYPE_CHECKING:
    from skills.graph.acting.rollout import Mark, Rollout

_PUSHES = 0.85  # The share of bursts that have a heading.
_ONWARD, _RECENT = 0.7, 24  # The chance that it is one of the trajectory's last actions, and how many those are.
_WHIMS, _TURNS = 0.06, 0.15  # Chances: of a detour at any step, and that one which finds something becomes the heading.
_STALL = 6  # Steps in one node that call for a detour.
_LONGEST = 10  # A push that keeps finding things ends after this many bursts' steps.
_BACK, _FURTHER = 4, 3  # The most steps to back up, and how many more with each setback.
_GRACE, _GRACED = 12, 3  # Steps that each of the first setbacks adds to a push.
_SETBACKS = 6  # In one macro-action.


class Pushing(RandomActions):
    """Random actions seldom pass a hazard, since most turn away from it and each death loses the way there."""

    _constant = True

    def _burst(self, rollout: Rollout) -> bool:
        if self._skills or not rollout.simulator.snapshots or rollout.rng.random() >= _PUSHES:
            return super()._burst(rollout)
        _push(rollout)
        return False

    def _replay(self, rollout: Rollout, request: Replay) -> None:
        if isinstance(request, Demonstration) or not rollout.simulator.snapshots:
            super()._replay(rollout, request)
        else:
            _follow(rollout, request.actions)


class _Walk:
    """Steps that can be taken back. Each is the planned action, unless a detour is under way."""

    def __init__(self, rollout: Rollout, waiting: float):
        """`waiting` is the share of its detours that stand still."""
        self._rollout, self._waiting = rollout, waiting
        self._marks: list[tuple[Mark, int]] = []
        self.steps = self.planned = self.setbacks = 0  # The second leaves out detours and what was taken back.
        self.action: Action = -1
        self.held = 0  # Steps left in the detour.

    @property
    def over(self) -> bool:
        rollout = self._rollout
        return rollout.over and (rollout.shared.budget <= 0 or not rollout.result.died)

    def step(self, planned: Action) -> Step:
        rollout = self._rollout
        self._marks.append((rollout.mark(), self.planned))
        if not self.held:
            self.action, self.planned = planned, self.planned + 1
        self.steps, self.held = self.steps + 1, max(0, self.held - 1)
        return rollout.step(self.action, sticky=not rollout.config.search.quiet)

    def detour(self) -> None:
        rng, simulator, config = self._rollout.rng, self._rollout.simulator, self._rollout.config
        if simulator.idle is not None and rng.random() < self._waiting:
            self.action, self.held = simulator.idle, _mostly_few(rng, config.edge.wait // 2)
        else:
            longest = rng.choice((3, config.search.repeat))
            self.action, self.held = rng.choice(simulator.useful_actions()), rng.randint(1, longest)

    def back_up(self) -> None:
        """It may go further back with each setback."""
        rollout = self._rollout
        self.setbacks += 1
        steps = _mostly_few(rollout.rng, _BACK + _FURTHER * self.setbacks) + rollout.simulator.observer.warning
        del self._marks[max(0, len(self._marks) - steps) + 1 :]
        mark, self.planned = self._marks[-1]  # It is marked again, so it is the likelier to be returned to.
        rollout.rewind(mark)
        self.detour()


def _mostly_few(rng: random.Random, most: int) -> int:
    """From 1 to `most`. Each size then takes about the same share of the steps, whichever turns out to be needed."""
    return int((most + 1) ** rng.random())


def _push(rollout: Rollout) -> None:
    """Holds one action, for as long as that finds new or better ways to regions."""
    rng, simulator, finds, burst = rollout.rng, rollout.simulator, rollout.result.finds, rollout.config.search.burst
    recent = [action for action in rollout.recorder.trajectory[-_RECENT:] if action != simulator.idle]
    heading: Action = rng.choice(recent if recent and rng.random() < _ONWARD else simulator.useful_actions())
    walk, stalled, end = _Walk(rollout, waiting=0.4), 0, burst
    while walk.steps < min(end, _LONGEST * burst) and not walk.over:
        if stalled == _STALL or (not walk.held and rng.random() < _WHIMS):
            walk.detour()
            heading = (
                walk.action if stalled == _STALL and walk.action != simulator.idle and rng.random() < 0.5 else heading
            )
        node, found, detoured = rollout.view.node, len(finds), walk.held > 0
        step = walk.step(heading)
        stalled = stalled + 1 if step.place == node and not detoured else 0
        if len(finds) > found:
            end, walk.setbacks = walk.steps + burst, 0
            heading = walk.action if walk.action != simulator.idle and rng.random() < _TURNS else heading
        harmed = rollout.result.died or (step.reward < rollout.task.step_cost and rng.random() < 0.5)
        if harmed and (walk.steps >= end or walk.over):
            return
        if harmed:
            end += _GRACE * (walk.setbacks < _GRACED)
            walk.back_up()


def _follow(rollout: Rollout, actions: Sequence[Action]) -> None:
    """Takes the actions, and the last of them a little longer, until they have led to another area."""
    walk, most = _Walk(rollout, waiting=0.7), 2 * (len(actions) + rollout.config.search.burst)
    while walk.steps < most and walk.planned < len(actions) + 4 and not (walk.over or rollout.result.macros):
        walk.step(actions[min(walk.planned, len(actions) - 1)])
        if rollout.result.died and (walk.over or walk.setbacks == _SETBACKS):
            return
        if rollout.result.died:
            walk.back_up()
