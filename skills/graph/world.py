"""An environment as the graph uses it: numbered actions, views in place of observations, and a way back."""

from __future__ import annotations

import copy
import functools
import random
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from skills.core.actions import ActionCodec
from skills.core.errors import EnvError, describe
from skills.core.wrappers import Guarded
from skills.graph import nodes
from skills.graph.attempt import Action
from skills.graph.nodes import Node
from skills.graph.perception import Perception, Senses, View

WayBack = Literal["adapter", "copy", "walk"]
# Each part of a history is (seed of its luck, steps of room asked for, the actions that ran).
History = tuple[tuple[int, int, tuple[Action, ...]], ...]
# What gymnasium.Wrapper itself keeps, none of which changes in an episode.
_WRAPPER_CONSTANTS = frozenset(
    {"env", "_saved_kwargs", "_cached_spec", "_metadata", "_action_space", "_observation_space"}
)


class Moment(NamedTuple):
    """Where an episode stands."""

    view: View
    layout: int  # The seed of its reset.
    score: float = 0.0
    elapsed: int = 0
    chosen: Action = -1  # The last action chosen, and the last that ran. They differ when an action sticks.
    executed: Action = -1
    paid_at: int = 0  # The step that brought its first reward, or 0.


class Snapshot(NamedTuple):
    moment: Moment
    state: Any  # Plain data: the adapter's snapshot with the wrappers' variables, or the history that leads here.
    copy: Any = None  # A deep copy, which no checkpoint holds.
    trail: bytes = b""  # In the archive, the actions that lead here. On an edge, those that lead on.
    # In the archive: the spot, step and score at which it entered its area.
    entry: tuple[Any, int, float] | None = None

    def to_plain(self) -> tuple[Any, ...]:
        return tuple(self.moment.view), self.moment[1:], self.state, self.trail, self.entry

    @classmethod
    def from_plain(cls, plain: tuple[Any, ...]) -> Snapshot:
        view, rest, state, trail, entry = plain
        return cls(Moment(View(*view), *rest), state, trail=trail, entry=entry)


class Step(NamedTuple):
    place: Node  # The node reached, or a terminal node.
    reward: float
    life_lost: bool
    over: bool  # Terminated or truncated.


class World:
    def __init__(self, env: Guarded, senses: Senses, sticky: float, layout_seed: int | None, way_back: WayBack):
        self.env, self.sticky, self.layout_seed, self.way_back = env, sticky, layout_seed, way_back
        self.perception = Perception(senses, env.env)
        self.actions = self.perception.adapter.actions()
        idle = self.perception.adapter.idle_action
        self.idle = self.actions.index(idle) if idle is not None else None
        self.perception.adapter.set_noise(True)
        self.observation: Any = None  # With `_info`, as of the last step or reset. A restore clears them.
        self._info: dict[str, Any] | None = None
        self.rebuilding_steps = 0
        self._luck = random.Random(0)
        self._history: list[tuple[int, int, list[Action]]] = []
        self._rebuilt: dict[tuple[int, History], Snapshot] = {}
        self.reset(0)

    @functools.cached_property
    def _codec(self) -> ActionCodec:
        return ActionCodec(self.env.action_space)

    def reset(self, seed: int) -> None:
        self._begin(seed if self.layout_seed is None else self.layout_seed)
        self.reseed(seed)

    def step(self, action: Action, sticky: bool = True) -> Step:
        before = self.moment
        self.perception.adapter.set_noise(sticky)
        stuck = sticky and before.executed != -1 and self._luck.random() < self.sticky
        executed = before.executed if stuck else action
        self.observation, reward, terminated, truncated, info = self.env.step(self._decode(executed))
        self._info = info
        view = self.perception.see(self.observation, info)
        place = nodes.terminal(view.node, reward) if terminated else view.node
        if self.perception.reward:
            reward = self.perception.reward(before.view.node, view.node)
        elapsed = before.elapsed + 1
        paid_at = before.paid_at or (elapsed if reward > 0 else 0)
        self.moment: Moment = Moment(view, before.layout, before.score + reward, elapsed, action, executed, paid_at)
        if self.destination is not None:  # The goal moves between episodes, so the graph must hold nothing of it.
            place, reward = (before.view if terminated else view).node, 0.0  # Nor an anchor in an ended episode.
        self._history[-1][2].append(executed)
        return Step(place, reward, view.lives < before.view.lives, terminated or truncated)

    def _decode(self, action: Action) -> Any:
        return self._codec.decode(np.array([action]))[0] if isinstance(action, tuple) else self.actions[action]

    def encode(self, action: Any) -> Action:
        """One of the environment's actions as `step` takes it: if they are discrete, the nearest of the adapter's."""
        if self.perception.steered:
            space = self._codec.space
            return tuple((2 * (action - space.low) / np.maximum(space.high - space.low, 1e-30) - 1).ravel().tolist())
        return int(
            np.square(np.subtract(self.actions, action, dtype=float)).reshape(len(self.actions), -1).sum(1).argmin()
        )

    def useful_actions(self) -> list[int]:
        """The actions that would do something now, or all of them if that is not known."""
        everything = range(len(self.actions))
        mask = None if self._info is None else self.perception.adapter.action_mask(self.observation, self._info)
        useful = [] if mask is None else [action for action, on in zip(everything, mask, strict=False) if on]
        return useful or list(everything)

    def snapshot(self) -> Snapshot | None:
        try:
            if self.way_back == "adapter":
                wrappers = [_variables(layer) for layer in self._layers()][:-1]
                return Snapshot(self.moment, (self.perception.adapter.snapshot(), wrappers))
            if self.way_back == "copy":
                history = tuple((seed, room, tuple(actions)) for seed, room, actions in self._history)
                return Snapshot(self.moment, history, self._copy(self.env.env, self.perception))
        except Exception as error:
            raise EnvError(f"A snapshot failed with {describe(error)}. Start again with --no-restore.") from error
        return None

    def restore(self, snapshot: Snapshot, seed: int, room: int = 0) -> None:
        """Goes back to a snapshot, with fresh luck from `seed`, and at least `room` steps before any time limit."""
        if self.way_back == "adapter":
            if self.perception.adapter.has_layouts and snapshot.moment.layout != self.moment.layout:
                self._begin(snapshot.moment.layout)
            state, wrappers = snapshot.state
            self.perception.adapter.restore(state)
            for layer, variables in zip(self._layers(), wrappers, strict=False):
                vars(layer).update({name: copy.copy(value) for name, value in variables.items()})
            self._history = []
        else:
            snapshot = snapshot if snapshot.copy else self._rebuild(snapshot)
            self.env.env, self.perception = self._copy(*snapshot.copy)
            self._history = [(leg_seed, leg_room, list(actions)) for leg_seed, leg_room, actions in snapshot.state]
        self.moment, self.observation, self._info = snapshot.moment, None, None
        self.reseed(seed, room)

    def _begin(self, layout: int) -> None:
        _seed_globals(layout)
        self.observation, info = self.env.reset(seed=layout)
        self._info = info
        self.perception.adapter.begin_episode()
        self.moment = Moment(self.perception.see(self.observation, info), layout)
        named = self.perception.destination(self.observation, info)
        self.destination: Node = named and named[0]  # Of the last reset.
        self._history = []

    def reseed(self, seed: int, room: int = 0) -> None:
        """Reseeds every generator in reach. Otherwise each return to a snapshot would meet the same luck."""
        self._history.append((seed, room, []))
        self._luck.seed(seed)
        _seed_globals(self._luck.getrandbits(32))
        for layer in self._layers():
            for value in vars(layer).values():
                if isinstance(value, np.random.Generator):
                    value.bit_generator.state = type(value.bit_generator)(self._luck.getrandbits(63)).state
                elif isinstance(value, np.random.RandomState | random.Random):
                    value.seed(self._luck.getrandbits(32))
            if room and isinstance(layer, gym.wrappers.TimeLimit):
                clock = vars(layer)
                clock["_elapsed_steps"] = max(0, min(clock["_elapsed_steps"] or 0, layer._max_episode_steps - room))
        if room:
            self.perception.adapter.allow_steps(room)

    def _rebuild(self, snapshot: Snapshot) -> Snapshot:
        """Replays the history of a snapshot that came from a checkpoint."""
        key = snapshot.moment.layout, snapshot.state
        if key not in self._rebuilt:
            self._begin(snapshot.moment.layout)
            for seed, room, actions in snapshot.state:
                self.reseed(seed, room)
                for action in actions:
                    self.rebuilding_steps += 1
                    if self.step(action, sticky=False).over:  # It does not replay. Any live state will do.
                        self.reset(seed)
            self.moment = self.moment._replace(chosen=snapshot.moment.chosen)
            rebuilt = self.snapshot()
            assert rebuilt is not None
            self._rebuilt[key] = rebuilt
        return self._rebuilt[key]

    def _layers(self) -> Iterator[gym.Env]:
        layer = self.env.env
        while isinstance(layer, gym.Wrapper):
            yield layer
            layer = layer.env
        yield layer

    @staticmethod
    def _copy(env: gym.Env, perception: Perception) -> tuple[gym.Env, Perception]:
        core = env.unwrapped
        shared = (core.observation_space, core.action_space, core.spec, *perception.constants)
        return copy.deepcopy((env, perception), {id(constant): constant for constant in shared})


def _variables(layer: gym.Env) -> dict[str, Any]:
    """A wrapper's numbers and arrays. A wrapper with more state than that fails the start-up check."""
    if not isinstance(layer, gym.Wrapper):
        return {}
    kinds = (int, float, str, np.generic, np.ndarray, type(None))
    own = ((name, value) for name, value in vars(layer).items() if name not in _WRAPPER_CONSTANTS)
    return {name: copy.copy(value) for name, value in own if isinstance(value, kinds)}


def _seed_globals(seed: int) -> None:
    """Many home-made environments draw from these."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
