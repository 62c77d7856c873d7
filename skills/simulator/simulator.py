"""An environment as the graph uses it: numbered actions, views in place of observations, and snapshots."""

from __future__ import annotations

import math
import random
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.abstraction.observer import Action, ObservationSpec, Observer, View
from skills.core.errors import EnvError, describe
from skills.core.layers import layers, time_limit
from skills.core.masks import legal_actions, maskable
from skills.core.seeding import Generators, seed_globals
from skills.core.wrappers import Guarded
from skills.simulator.copies import Copier
from skills.simulator.variables import AdapterSnapshots

RestoreMode = Literal["adapter", "copy", "replay", "walk"]
Door = tuple[str, str | None]  # An area, and the one from which it is entered.


class Moment(NamedTuple):
    """Where an episode stands."""

    view: View
    layout: int  # The seed of its reset.
    score: float = 0.0
    elapsed: int = 0
    chosen: Action = -1  # The last action chosen, and the last that ran. They differ when an action sticks.
    executed: Action = -1
    paid_at: int = 0  # The step that brought its first reward, or 0.


class Entry(NamedTuple):
    """Where, when and with what score a trajectory entered the area that it is in."""

    door: Door
    step: int
    score: float
    region: Node = None
    origin: Any = None  # The area and the size of the last reward that changed more of its region than its place.


class Snapshot(NamedTuple):
    moment: Moment
    state: Any  # Plain data: the adapter's snapshot with the wrappers' variables, or the stretches that lead here.
    copy: Any = None  # A Copy, which no checkpoint holds.
    trajectory: bytes = b""  # In the archive, the actions that lead here. On an edge, those that lead on.
    entry: Entry | None = None  # In the archive.

    def to_plain(self) -> tuple[Any, ...]:
        return tuple(self.moment.view), self.moment[1:], self.state, self.trajectory, self.entry

    @classmethod
    def from_plain(cls, plain: tuple[Any, ...]) -> Snapshot:
        view, rest, state, trajectory, entry = plain
        return cls(Moment(View(*view), *rest), state, trajectory=trajectory, entry=entry and Entry(*entry))


class Step(NamedTuple):
    place: Node  # The node reached, or a terminal node.
    reward: float
    life_lost: bool
    over: bool  # Terminated or truncated.


class _Stretch(NamedTuple):
    """The steps since one reseeding. A reset's seed and its stretches lead back to any state."""

    seed: int | None  # None leaves the generators as the reset seeded them.
    room: int
    actions: Any  # Those that ran.
    noisy: Any = b""  # For each, whether the environment's own noise was on.


class Simulator:
    def __init__(
        self, env: Guarded, spec: ObservationSpec, sticky: float, layout_seed: int | None, restore_mode: RestoreMode
    ):
        self.env, self.sticky, self.layout_seed, self.restore_mode = env, sticky, layout_seed, restore_mode
        self.observer = Observer(spec, env.env)
        adapter, self.actions = self.observer.adapter, self.observer.actions
        self.idle = self.observer.idle
        self.limit = time_limit(env) or math.inf  # Of an episode from reset. A restore may wind its clock back.
        adapter.set_noise(True)
        self.observation: Any = None  # With `_info`, as of the last step or reset. A restore clears them.
        self._info: dict[str, Any] | None = None
        self.rebuilding_steps = 0
        self._rng, self._generators = random.Random(0), Generators(env.env)
        self._clocks: list[Any] = [layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit)]
        self._history: list[_Stretch] = []
        self._rebuilt: dict[tuple[int, Any], Snapshot] = {}
        self.snapshots: Any = None
        self.reset(0)
        if restore_mode in ("adapter", "copy"):
            self.snapshots = (AdapterSnapshots if restore_mode == "adapter" else Copier)(env.env, adapter)

    def reset(self, seed: int, reseed: bool = True) -> None:
        """Without `reseed`, the episode goes as it does for anyone who resets the environment with this seed."""
        self._begin(seed % 2**32 if self.layout_seed is None else self.layout_seed)
        self.reseed(seed if reseed else None)

    def step(self, action: Action, sticky: bool = True) -> Step:
        """An action that the mask forbids does not stick, and gives way to one that it allows."""
        before = self.moment
        stuck = sticky and before.executed != -1 and self._rng.random() < self.sticky
        executed = before.executed if stuck else action
        if (legal := before.view.legal) is not None and not legal[executed]:
            executed = action if legal[action] else int(legal.argmax())
        return self._run(action, executed, sticky)

    def _run(self, action: Action, executed: Action, noisy: bool) -> Step:
        before, observer = self.moment, self.observer
        observer.adapter.set_noise(noisy)
        self.observation, reward, terminated, truncated, info = self.env.step(observer.decode(executed))
        self._info = info
        view = observer.see(self.observation, info, terminated or truncated, before.view)
        place = nodes.terminal(view.node, reward) if terminated else view.node
        reward = observer.pay(before.view.node, view.node, reward, terminated)
        elapsed = before.elapsed + 1
        paid_at = before.paid_at or (elapsed if reward > 0 else 0)
        self.moment: Moment = Moment(view, before.layout, before.score + reward, elapsed, action, executed, paid_at)
        if self.destination is not None:  # The goal moves between episodes, so the graph must hold nothing of it.
            place, reward = (before.view if terminated else view).node, 0.0  # Nor a snapshot of an ended episode.
        self._history[-1].actions.append(executed)
        self._history[-1].noisy.append(noisy)
        return Step(place, reward, bool(view.lives < before.view.lives), terminated or truncated)

    @property
    def mask(self) -> np.ndarray | None:
        """The environment's own, over its whole action space."""
        return legal_actions(maskable(self.env.action_space), self.observation, self._info or {}, True)

    @property
    def lives_shown(self) -> int:
        """By the environment itself, whatever the signs of a death."""
        return self.observer.adapter.lives(self.observation, self._info or {})

    def useful_actions(self) -> list[int]:
        """The allowed actions that would do something now, or all that are allowed if that is not known."""
        allowed = self.moment.view.choices(len(self.actions))
        hints = None if self._info is None else self.observer.hints(self.observation, self._info)
        useful = [] if hints is None else [action for action in allowed if action < len(hints) and hints[action]]
        return useful or list(allowed)

    def snapshot(self) -> Snapshot | None:
        if self.restore_mode == "walk":
            return None
        try:
            saved = self.snapshots and self.snapshots.save()
        except Exception as error:
            raise EnvError(f"A snapshot failed with {describe(error)}. Start again with --no-restore.") from error
        if self.restore_mode == "adapter":
            return Snapshot(self.moment, saved)
        packed: Any = tuple if self.observer.continuous or len(self.actions) > 256 else bytes
        history = tuple((seed, room, packed(actions), bytes(noisy)) for seed, room, actions, noisy in self._history)
        return Snapshot(self.moment, history, saved)

    def restore(self, snapshot: Snapshot, seed: int, room: int = 0, most: float = math.inf) -> int:
        """Goes back to a snapshot, reseeded with `seed`, and with at least `room` steps before any time limit.

        Returns the steps that this took, which only a replay does. One that needs more than `most` stops short.
        """
        steps = 0
        if self.restore_mode == "replay":
            steps = self._replay(snapshot, most)
        else:
            if self.restore_mode == "copy" and not snapshot.copy:
                snapshot = self._rebuild(snapshot)
            if self.snapshots.has_layouts and snapshot.moment.layout != self.moment.layout:
                self._begin(snapshot.moment.layout)
            self.snapshots.load(snapshot.copy or snapshot.state)
            past = snapshot.state if snapshot.copy else ()
            self._history = [_Stretch(*stretch) for stretch in past]
            self.moment, self.observation, self._info = snapshot.moment, None, None
        self.reseed(seed, room)
        return steps

    def _begin(self, layout: int) -> None:
        if self.restore_mode in ("copy", "replay") and self.layout_seed is None:
            self._generators.reseed(random.Random(layout))  # A replay needs even those that `reset` leaves alone.
        seed_globals(layout)
        self.observation, info = self.env.reset(seed=layout)
        self._info = info
        self.observer.adapter.begin_episode()
        self.moment = Moment(self.observer.see(self.observation, info), layout)
        named = self.observer.destination(self.observation, info)
        self.destination: Node = named and named[0]  # Of the last reset.
        self._history = []
        if self.snapshots:
            self.snapshots.begin_episode()

    def reseed(self, seed: int | None, room: int = 0) -> None:
        """Reseeds every generator in reach. Otherwise each return to a snapshot would have the same future."""
        self._history.append(_Stretch(seed, room, [], bytearray()))
        if seed is not None:
            self._rng.seed(seed)
            self._generators.reseed(self._rng)
        if room:
            for clock in self._clocks:
                clock._elapsed_steps = max(0, min(clock._elapsed_steps or 0, clock._max_episode_steps - room))
            self.observer.adapter.allow_steps(room)

    def _replay(self, snapshot: Snapshot, most: float = math.inf) -> int:
        self._begin(snapshot.moment.layout)
        steps = 0
        for seed, room, actions, noisy in (_Stretch(*stretch) for stretch in snapshot.state):
            self.reseed(seed, room)
            for index, action in enumerate(actions):
                if steps >= most:
                    return steps
                lost = not self.moment.view.allows(action)
                steps += not lost
                if lost or self._run(action, action, any(noisy[index : index + 1])).over:
                    self.reset(seed or 0)  # It does not repeat itself here. Any live state will do.
                    return steps
        self.moment = self.moment._replace(chosen=snapshot.moment.chosen)
        return steps

    def _rebuild(self, snapshot: Snapshot) -> Snapshot:
        """The copy that a snapshot lost in a checkpoint."""
        key = snapshot.moment.layout, snapshot.state
        if key not in self._rebuilt:
            self.rebuilding_steps += self._replay(snapshot)
            rebuilt = self.snapshot()
            assert rebuilt is not None
            self._rebuilt[key] = rebuilt
        return self._rebuilt[key]
