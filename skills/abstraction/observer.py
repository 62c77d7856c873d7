"""From an observation to what the graph works with: a node, the workers' features, and the lives left."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from skills.abstraction import nodes
from skills.abstraction.auto.abstraction import AutoAbstraction
from skills.abstraction.auto.description import Description
from skills.abstraction.base import Abstraction, FromAdapter, FromFunction, name_of
from skills.abstraction.grid import Grid, Ranges
from skills.abstraction.nodes import Node
from skills.abstraction.pixels import SIDE, CoarseFrames, ImageFeatures, wants_pixels
from skills.core.actions import ActionCodec
from skills.core.adapter import Adapter
from skills.core.errors import EnvError, InputError, describe
from skills.core.layers import is_atari
from skills.core.masks import legal_actions, maskable
from skills.core.pixels import rest_codec
from skills.core.spaces import ObservationCodec
from skills.core.wrappers import watched

Action = int | tuple[float, ...]  # The number of one of the adapter's actions, or continuous values from -1 to 1.
Spot = tuple[str, float, float]  # Where a node lies: an area, and x and y as fractions of its picture.
_RAM = gym.spaces.Box(0, 255, (128,), np.uint8)
_MOST_FEATURES = 4096
_CODE_SIZE = 64  # Features in the thermometer code, shared among the dimensions.


class View(NamedTuple):
    node: Node
    features: np.ndarray
    lives: int
    legal: Any = None  # Where the environment gives a mask: for each of the adapter's actions, whether it is allowed.

    def allows(self, action: Action) -> bool:
        return self.legal is None or bool(self.legal[action])

    def choices(self, count: int) -> Sequence[int]:
        """The allowed ones of `count` actions."""
        return range(count) if self.legal is None else np.flatnonzero(self.legal).tolist()

    def best(self, values: np.ndarray) -> int:
        """The allowed action with the highest value."""
        return int((values if self.legal is None else np.where(self.legal, values, -np.inf)).argmax())


@dataclass(frozen=True)
class ObservationSpec:
    """How a run reads any copy of its environment."""

    adapter: Callable[[gym.Env], Adapter]
    abstraction: Callable[..., Any] | str | None  # Or "grid:BINS", "pixels", or None for the adapter's own.
    ranges: Ranges | None  # None where neither the nodes nor the features need them.
    reward: Callable[[Node, Node], float] | None = None  # Of a step between two nodes, in place of the environment's.
    planes: int = 0  # Of the images that workers see, ahead of the rest of the observation.
    masked: bool = False  # Whether the action mask ends the features.
    noise: tuple[float, float] = (0.0, 0.0)  # The usual reward, and how far from it a reward counts as just that.
    side: int = SIDE  # Of those images.
    auto: Description | None = None  # If set, it gives the nodes and the features.


def paid_by(function: Callable[[Any, Any], Any]) -> Callable[[Node, Node], float]:
    """A user's reward function, with one clear message for whatever goes wrong in it."""

    def reward(before: Node, after: Node) -> float:
        try:
            value = function(before, after)
        except Exception as error:
            raise EnvError(
                f"The reward {_called(function)} raised {describe(error)}, on {before} and {after}. "
                "It must take two nodes, (before, after)."
            ) from error
        if not isinstance(value, numbers.Real | np.bool_) or not math.isfinite(value):
            raise EnvError(
                f"The reward {_called(function)} returned {_brief(value)}, on {before} and {after}. "
                "Return a finite number."
            )
        return float(value)

    return reward


def _console_of(env: gym.Env, found: Description | None) -> Any:
    """The emulator, for a run that learned from its RAM unasked and now plays a game that shows the screen."""
    of_ram = found is not None and found.memory and (len(found.start),) == _RAM.shape != env.observation_space.shape
    return env.unwrapped.ale if of_ram and is_atari(env) else None  # type: ignore[attr-defined]


class Observer:
    """An ObservationSpec, attached to one environment."""

    def __init__(self, spec: ObservationSpec, env: gym.Env):
        self.adapter, self.reward = spec.adapter(env), spec.reward
        self.continuous, self.position_size, self.turns = isinstance(env.action_space, gym.spaces.Box), 0, False
        self.actions, idle = self.adapter.actions(), self.adapter.idle_action
        self.idle = None if idle is None else self.actions.index(idle)
        self._console = _console_of(env, spec.auto)
        self.auto = spec.auto and AutoAbstraction(_RAM if self._console else env.observation_space, spec.auto)
        if spec.auto is not None:
            self.actions = [action for number, action in enumerate(self.actions) if number not in spec.auto.duplicates]
            self.idle = spec.auto.idle
        self._controls = ActionCodec(env.action_space) if self.continuous else None
        self._spec, self._space, self._ranges = spec, env.observation_space, spec.ranges
        self._images = ImageFeatures(self._space, spec.planes, spec.side) if spec.planes else None
        self._codec = spec.ranges and (rest_codec if self._images else ObservationCodec)(self._space)
        self.abstraction = self.auto or self._choose_abstraction(spec.abstraction or self.adapter.default_abstraction())
        self._masks = masks = maskable(env.action_space)
        self._columns: Any = masks and np.array([masks.columns(action) for action in self.actions])

    @property
    def adapter_abstracts(self) -> bool:
        return isinstance(self.abstraction, FromAdapter)

    def _choose_abstraction(self, given: Callable[..., Any] | str | None) -> Abstraction:
        if given is None:
            return FromAdapter(self.adapter)
        if not isinstance(given, str):
            return given if isinstance(given, Abstraction) else FromFunction(given)
        if wants_pixels(given):
            return CoarseFrames(given, self._space)
        assert self._codec and self._ranges  # noqa: PT018
        return Grid(given, self._space, self._codec, self._ranges)

    @watched("The abstraction or adapter")
    def see(self, obs: Any, info: dict[str, Any], ended: bool = False, before: View | None = None) -> View:
        if self.auto:
            return self._see_variables(self.auto, obs, info, ended, before)
        try:
            features, lives = None if self._images else self.adapter.features(obs, info), self.adapter.lives(obs, info)
        except Exception as error:
            raise EnvError(f"The adapter failed with {describe(error)}") from error
        if self._images:
            features = np.concatenate((self._images.features(obs), self._encode(obs) if self._codec else ()))
        features = np.asarray(self._encode(obs) if features is None else features, np.float32)
        legal = self._legal(obs, info, ended)
        if self._spec.masked:
            features = np.concatenate((features, np.ones(len(self.actions), bool) if legal is None else legal))
        if self.continuous:
            position = self.adapter.position(obs, info)
            position = self._scaled(obs, features) if position is None else position
            frame = self.adapter.frame(obs, info)
            self.position_size, self.turns = len(position), frame is not None
            features = np.concatenate((features, () if frame is None else np.ravel(frame), position), dtype=np.float32)
        return View(self._node(obs, info), features, lives, legal)

    def _see_variables(
        self, auto: AutoAbstraction, obs: Any, info: dict[str, Any], ended: bool, before: View | None
    ) -> View:
        (node, features, values), legal = (
            auto.see(self._console.getRAM() if self._console else obs, before.features if before else None),
            self._legal(obs, info, ended),
        )
        parts, lives = [features], -1 if auto.is_dying(values) else self.adapter.lives(obs, info)
        if self._spec.masked:
            parts.append(np.ones(len(self.actions)) if legal is None else legal)
        if self.continuous:
            parts.append(position if len(position := auto.position(values)) else np.zeros(1))
            self.position_size = len(parts[-1])
        return View(node, np.concatenate(parts, dtype=np.float32) if parts[1:] else features, lives, legal)

    def _legal(self, obs: Any, info: dict[str, Any], ended: bool) -> np.ndarray | None:
        if (mask := legal_actions(self._masks, obs, info, ended)) is None:
            return None
        legal: Any = mask[self._columns].all(axis=1)
        if not legal.any() and not ended:
            raise EnvError("The action mask allows none of the adapter's actions. Offer more in its actions().")
        return legal if legal.any() else None

    def decode(self, action: Action) -> Any:
        """As the environment takes it."""
        if isinstance(action, tuple):
            assert self._controls
            return self._controls.decode(np.array([action]))[0]
        return self.actions[action]

    def encode(self, action: Any) -> Action:
        """One of the environment's actions as the graph has it: if they are discrete, the nearest of the adapter's."""
        if self._controls:
            space = self._controls.space
            return tuple((2 * (action - space.low) / np.maximum(space.high - space.low, 1e-30) - 1).ravel().tolist())
        differences = np.subtract(self.actions, action, dtype=float).reshape(len(self.actions), -1)
        return int(np.square(differences).sum(1).argmin())

    def hints(self, obs: Any, info: dict[str, Any]) -> Sequence[Any] | None:
        """Which actions the adapter thinks would do something, if it has a view of its own."""
        has_own = type(self.adapter).action_mask is not Adapter.action_mask
        return self.adapter.action_mask(obs, info) if has_own else None

    def pay(self, before: Node, after: Node, reward: float, terminated: bool) -> float:
        """A step's reward as the graph takes it. Noise would make every lucky step look rewarding."""
        if self.reward:
            return self.reward(before, after)
        usual, band = self._spec.noise
        return usual if band and not terminated and abs(reward - usual) <= band else reward

    def destination(self, obs: Any, info: dict[str, Any]) -> tuple[Node, tuple[float, ...]] | None:
        """The episode's own goal, unless the run has other nodes or another reward than the adapter assumes."""
        named = self.continuous and self.adapter_abstracts and not self.reward and self.adapter.destination(obs, info)
        return (nodes.plain(named[0]), tuple(map(float, named[1]))) if named else None

    @property
    def warning(self) -> int:
        """Steps from the loss of control to the news of a death, where that is known."""
        return self.auto.description.warning if self.auto else 0

    def region(self, node: Node) -> Node:
        region = self.abstraction.region(node)
        return region if region is node else nodes.plain(region)

    def name(self, node: Node) -> str:
        return name_of(self.abstraction, node)

    def spot(self, node: Node) -> Spot | None:
        place = self.abstraction.place(nodes.state_of(node))
        return place and (str(place[0]), float(place[1]), float(place[2]))

    def distance(self, one: Node, other: Node) -> float:
        own = self.abstraction.distance(one, other)
        return nodes.distance(one, other) if own is None else own

    def unlikeness(self, one: Node, other: Node) -> int:
        """In how many progress variables two nodes differ. Only an automatic abstraction knows which those are."""
        return self.auto.unlikeness(one, other) if self.auto else 0

    def _node(self, obs: Any, info: dict[str, Any]) -> Node:
        function = self.abstraction._function
        try:
            node = function(obs, info)
        except InputError:
            raise
        except Exception as error:
            raise EnvError(
                f"The abstraction {_called(function)} raised {describe(error)}, on the observation {_brief(obs)}. "
                "It must take (obs, info), and work in every state."
            ) from error
        try:
            if node is None:
                raise TypeError("None")
            return nodes.plain(node)
        except (TypeError, ValueError) as error:
            raise EnvError(
                f"The abstraction {_called(function)} returned {_brief(node)}, and a node cannot hold {error}. "
                "Return something hashable, such as a tuple of ints."
            ) from None

    def _scaled(self, obs: Any, features: np.ndarray) -> np.ndarray:
        """A position for an adapter that has none: the Box values, in cells of the grid or else in their spreads."""
        if self._codec is None or self._ranges is None or not self._ranges.low.size:
            return features
        low, high, spread = self._ranges
        unit = (high - low) / self.abstraction.bins if isinstance(self.abstraction, Grid) else spread
        return (self._codec.encode(obs)[self._codec.continuous] - low) / unit

    def _encode(self, obs: Any) -> np.ndarray:
        """Box values are scaled by their spread. A few of them also get a thermometer code, for sharp boundaries."""
        assert self._codec and self._ranges  # noqa: PT018
        low, high, spread = self._ranges
        flat = self._codec.encode(obs)
        if flat.size > _MOST_FEATURES:
            raise InputError(
                f"An observation makes {flat.size:,} features, and workers take at most {_MOST_FEATURES:,}. "
                "Wrap the environment to give fewer, or pass an --adapter that defines features()."
            )
        if not low.size:
            return flat
        values = flat[self._codec.continuous]
        flat[self._codec.continuous] = (values - low) / spread
        if (levels := min(32, _CODE_SIZE // low.size)) < 8:
            return flat
        code = ((values - low) / (high - low) * levels)[:, None] - np.arange(levels)
        return np.concatenate((flat, code.clip(0, 1).ravel()), dtype=np.float32)


def _called(function: Any) -> str:
    return getattr(function, "__qualname__", type(function).__name__)


def _brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 160 else text[:157] + "..."
