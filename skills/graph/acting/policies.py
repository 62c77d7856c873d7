"""What acts inside a rollout: the workers' policy, and the exploration policy."""

from __future__ import annotations

import functools
import random
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from skills.abstraction.nodes import Node
from skills.abstraction.observer import Action
from skills.graph.messages import Replay
from skills.graph.options import Attempt, Option, TaskSpec

if TYPE_CHECKING:
    import torch

    from skills.discovery.frozen import FrozenSkills
    from skills.graph.acting.rollout import Rollout

T = TypeVar("T")
# A piece of a rollout. It yields a worker and its inputs, and is sent the output, so that rollouts can share a batch.
Steps = Generator[tuple[int, np.ndarray], np.ndarray, T]


class WorkerPolicy:
    """Acts for all workers. A subclass needs `__call__`, which finds each worker's in `parameters`."""

    spread: Any = 0.3
    """With continuous actions, the standard deviation of the noise that is added in practice."""

    def __init__(self, task: TaskSpec):
        self.task = task
        self.parameters: dict[int, Any] = {}

    def __call__(self, workers: Sequence[int], inputs: np.ndarray) -> np.ndarray:
        """For inputs [B, F], each row's score for every action [B, A], or its continuous action from -1 to 1."""
        raise NotImplementedError

    def inputs(self, attempt: Attempt, features: np.ndarray, previous: Action) -> np.ndarray:
        """What a worker sees. `attempt.option` has the source and the target, and `previous` is -1 at a reset."""
        return features

    def load(self, worker: int, parameters: Any) -> None:
        """Takes a worker's latest parameters. None means that it is gone."""
        if parameters is None:
            self.parameters.pop(worker, None)
        else:
            self.parameters[worker] = parameters

    def module(self, worker: int) -> torch.nn.Module:
        """A worker as a torch module from inputs [B, F] to the outputs of `__call__`."""
        raise NotImplementedError(f"{type(self).__name__} does not define module().")


class ExplorationPolicy:
    """Acts for one burst of `search.burst` steps from a cell. A subclass needs `act`."""

    _constant = False  # Whether processes need it only once.

    def act(self, features: np.ndarray, allowed: Sequence[int], rng: random.Random) -> Any:
        """One of the `allowed` action numbers or, where actions are continuous, an array of values from -1 to 1."""
        raise NotImplementedError

    def _explore(self, rollout: Rollout) -> Steps[None]:
        yield from ()
        task, config = rollout.task, rollout.config.search
        rollout.result.bursts.append(rollout.view.node)
        for _ in range(config.burst):
            chosen = self.act(rollout.view.features, rollout.view.choices(task.actions), rollout.rng)
            action = tuple(np.ravel(chosen).tolist()) if task.controls else int(chosen)
            if rollout.step(action, sticky=not config.quiet).life_lost or rollout.over:
                return

    def _replay(self, rollout: Rollout, request: Replay) -> None:
        for action in request.actions:
            if rollout.step(action, sticky=False).life_lost or rollout.over:
                return


class RandomActions(ExplorationPolicy):
    """Random actions or discovered skills, each held a while. Under a visit limit, bursts chain up to it."""

    _constant = True

    def __init__(self, skills: dict[str, Any] | None = None):
        self._state = skills

    @functools.cached_property
    def _skills(self) -> FrozenSkills | None:
        if self._state is None:
            return None
        from skills.discovery.frozen import FrozenSkills

        return FrozenSkills(self._state)

    def _explore(self, rollout: Rollout) -> Steps[None]:
        yield from ()
        while not (rollout.view.node in rollout.known.exhausted and rollout.result.steps):
            rollout.result.bursts.append(rollout.view.node)
            if not self._burst(rollout) or rollout.config.search.visit_limit is None:
                return

    def _burst(self, rollout: Rollout) -> bool:
        """Returns whether the rollout can go on."""
        config, rng, simulator, skills = rollout.config.search, rollout.rng, rollout.simulator, self._skills
        longest = round(config.repeat ** rng.choice((0.25, 0.5, 1))) if config.vary_repeat else config.repeat
        action, held = simulator.moment.executed, 0
        if config.momentum and action != -1 and rng.random() < config.momentum:
            held = rng.randint(1, config.burst)
        skill = rng.randrange(skills.count) if skills else 0
        history: dict[tuple[Node, bytes], set[Action]] = {}  # The actions taken in each state.
        # The other bursts keep the long holds that a corridor needs, which one bump into a wall would cut short.
        avoiding = config.self_avoiding and rng.random() < 0.5
        for _ in range(config.burst):
            view = simulator.moment.view
            taken = history.setdefault((view.node, view.features.tobytes()), set()) if avoiding else set()
            if action in taken:  # Where states recur, long holds go in circles.
                held, longest = 0, max(1, longest // 2)
            if held <= 0 or not view.allows(action) or (config.skip_idle and rollout.recorder.looped):
                hinted = config.skip_idle and rng.random() < 0.9  # An adapter's hints may be wrong.
                choices = simulator.useful_actions() if hinted else view.choices(rollout.task.actions)
                choice = rng.choice([choice for choice in choices if choice not in taken] or choices)
                action = simulator.observer.encode(simulator.actions[choice]) if rollout.task.controls else choice
                held = rng.randint(1, longest)
            if skills and simulator.observation is not None:  # There is none just after a restore.
                skill = rng.randrange(skills.count) if rng.random() < 2 / config.burst else skill
                action = simulator.observer.encode(
                    skills.act(simulator.observation, skill, rollout.noise, simulator.mask)
                )
            held -= 1
            taken.add(action)
            if rollout.step(action, sticky=not config.quiet).life_lost or rollout.over:
                return False
        return True


class RandomGoals(ExplorationPolicy):
    """The shared worker makes for a random point, up to two nodes away, and learns from that too."""

    _constant = True

    def _explore(self, rollout: Rollout) -> Steps[None]:
        view, size = rollout.view, rollout.task.position
        heading = rollout.noise.standard_normal(size)
        point = view.features[-size:] + heading / np.linalg.norm(heading) * rollout.noise.uniform(0.2, 2)
        option = Option(view.node, None, 0, rollout.config.search.burst, None, record=True, point=tuple(point.tolist()))
        rollout.result.bursts.append(view.node)
        rollout.result.attempts.append((yield from rollout.attempt(option)))
