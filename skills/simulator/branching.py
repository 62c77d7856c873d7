"""The experiment behind `--abstraction auto`: each action, from the same state and with the same seed."""

from __future__ import annotations

import random
import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from skills.abstraction.auto.abstraction import AutoAbstraction
from skills.abstraction.auto.analysis import quietest
from skills.abstraction.auto.bodies import FEWEST_JOINTS, WALK
from skills.abstraction.auto.deaths import Play
from skills.abstraction.auto.memory import is_memory
from skills.abstraction.auto.steering import HOLD, REST, Probes
from skills.abstraction.observer import Action
from skills.simulator.simulator import Simulator, Snapshot

_MOST_STATES, _FIRST_STATES, _RESTS, _LONG_REST = 80, 5, 4, 70
_STARTS, _WALKS = 2, 10
_BEFORE_SLOW, _SLOW = 20, 4  # After so many states, every other one's actions are held this many times as long.
_MOST_PLAY, _LOOKS_BACK, _FURTHEST_BACK = 5000, 6, 100  # Steps; deaths that are gone back over, and how far.


class Prober:
    """Without snapshots, each branch begins where the last one ended, and more of them are needed to tell."""

    def __init__(self, simulator: Simulator, steps: int, seconds: float):
        self._simulator, self._rng = simulator, random.Random(0)
        self._left, self._deadline = steps, time.monotonic() + seconds
        self._exact, self._alive = simulator.restore_mode in ("adapter", "copy"), True
        self._actions: Sequence[Action] = range(len(simulator.actions))
        self._is_body = self._exact and simulator.observer.continuous and np.size(simulator.actions[0]) >= FEWEST_JOINTS
        if simulator.observer.continuous:
            axes = np.eye(np.size(simulator.actions[0]))
            self._actions = [tuple(row) for row in np.vstack((0 * axes[0], axes[:8], -axes[:8])).tolist()]

    def probe(self) -> Probes:
        simulator, count = self._simulator, len(self._actions)
        simulator.reset(0)
        start = self._values()
        # A game's agent may take a while to answer, and a share of the steps is kept back for its deaths.
        patient = is_memory(start[None])
        spared = self._left // 3 * (simulator.moment.view.lives > 0)
        first = max(1, min(_FIRST_STATES * (1 + patient), self._left // (8 * count * HOLD)))
        quiet = 0 if simulator.observer.continuous else quietest(np.array([self._branch(None) for _ in range(first)]))
        rests, length = [], min(_LONG_REST, self._left // (5 * _RESTS))
        for _ in range(_RESTS):
            self._wander()
            path = self._path([self._actions[quiet]] * length)
            rests.append(path[~np.isnan(path[:, 0])])
        walks = self._walks() if self._is_body and self._left >= 2 * _WALKS * _STARTS * WALK else None
        branches, strides = [self._branch(quiet)], [1]
        most = _MOST_STATES if self._exact else 4 * _MOST_STATES
        while (
            self._left - spared > count * (HOLD + REST) and len(branches) < most and time.monotonic() < self._deadline
        ):
            slow = patient and len(branches) >= _BEFORE_SLOW and len(branches) % 2
            strides.append(_SLOW if slow and self._left > _SLOW * count * (HOLD + REST) else 1)
            branches.append(self._branch(quiet, strides[-1]))
        return Probes(start, np.array(branches), rests, quiet, self._exact, np.array(strides), walks)

    def play(self, steered: Sequence[int]) -> list[Play]:
        """Episodes of random play, in an environment that has lives."""
        simulator, plays, looks = self._simulator, [], _LOOKS_BACK * self._exact
        last = max(0, self._left - _MOST_PLAY)
        while self._left > last and time.monotonic() < self._deadline:
            simulator.reset(self._rng.getrandbits(32))
            if simulator.moment.view.lives <= 0:
                break
            rows, deaths, recent = [self._values()], [], deque[Snapshot | None](maxlen=_FURTHEST_BACK)
            pasts: list[list[Snapshot | None]] = []
            over, action = False, self._actions[0]
            while self._left > last and not over:
                action = self._rng.choice(self._actions) if self._rng.random() < 0.15 else action
                recent.append(simulator.snapshot() if len(pasts) < looks else None)
                _, _, died, over = simulator.step(action, sticky=False)
                self._left -= 1
                rows.append(self._values())
                deaths += [len(rows) - 1] * died
                pasts += [list(recent)] * (died and len(pasts) < looks)
            looks -= len(pasts)
            measured = [steps for past in pasts if (steps := self._uncontrolled(past, steered)) is not None]
            plays.append(Play(np.array(rows), deaths, measured))
        return plays

    def _uncontrolled(self, past: list[Snapshot | None], steered: Sequence[int]) -> int | None:
        """Of the states before a death, how many of the last leave actions no say over the position."""
        for back in range(2, len(past), 2):
            ends = set()
            for action in self._actions[:6]:
                if (snapshot := past[-back]) is None or self._left < 2:
                    return None
                self._simulator.restore(snapshot, 0, 2)
                self._alive = True
                ends.add(self._path([action] * 2)[-1, steered].tobytes())
            if len(ends) > 1:
                return back - 2
        return None

    def _walks(self) -> np.ndarray:
        simulator, size, walks = self._simulator, len(np.ravel(self._actions[0])), []
        for _ in range(_STARTS):
            simulator.reset(self._rng.getrandbits(32))
            self._alive = True
            self._path([self._actions[0]] * _LONG_REST)  # It may have been dropped from a height.
            self._revive()
            snapshot = simulator.snapshot()
            assert snapshot
            for _ in range(_WALKS):
                simulator.restore(snapshot, 0, WALK)
                self._alive = True
                draws = [tuple(self._rng.uniform(-0.5, 0.5) for _ in range(size)) for _ in range(WALK // 2)]
                walks.append(self._path([action for action in draws for _ in range(2)]))
        return np.reshape(walks, (_STARTS, _WALKS, 1 + WALK, -1))

    def _branch(self, quiet: int | None, stride: int = 1) -> np.ndarray:
        self._wander(stride)
        simulator, seed, count = self._simulator, self._rng.getrandbits(32), len(self._actions)
        snapshot, paths = simulator.snapshot() if self._exact else None, {}
        for number in self._rng.sample(range(count), count):
            if snapshot:
                simulator.restore(snapshot, seed, stride * (HOLD + REST))
                self._alive = True
            rest = [] if quiet is None else [self._actions[quiet]] * REST * stride
            paths[number] = self._path([self._actions[number]] * HOLD * stride + rest)[::stride]
        return np.array([paths[number] for number in range(count)])

    def _wander(self, stride: int = 1) -> None:
        for _ in range(2 * stride):
            self._path([self._rng.choice(self._actions)] * self._rng.randint(1, 6 * stride))
        self._revive()

    def _revive(self) -> None:
        if not self._alive:
            self._simulator.reset(self._rng.getrandbits(32))
            self._alive = True

    def _path(self, actions: Sequence[Action]) -> np.ndarray:
        self._revive()
        path = np.full((1 + len(actions), len(first := self._values())), np.nan)
        path[0] = first
        for index, action in enumerate(actions[: self._left], 1):
            step = self._simulator.step(action, sticky=False)
            self._left -= 1
            if step.over or step.life_lost:
                self._alive = False
                break
            path[index] = self._values()
        return path

    def _values(self) -> np.ndarray:
        """Until it has a description, the automatic abstraction's node holds the variables."""
        assert isinstance(self._simulator.observer.abstraction, AutoAbstraction)
        return np.frombuffer(self._simulator.moment.view.node[0])
