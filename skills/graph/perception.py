"""From an observation to what the graph works with: a node, the workers' features, and the lives left."""

from __future__ import annotations

import math
import numbers
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from skills.core.adapter import Adapter
from skills.core.errors import EnvError, InputError, describe
from skills.core.pixels import is_image
from skills.core.spaces import ObservationCodec, discrete_values
from skills.graph import nodes
from skills.graph.nodes import Node
from skills.graph.sight import CoarseFrames, Sight

Abstraction = Callable[[Any, dict[str, Any]], Any]
Spot = tuple[str, float, float]  # Where to draw a node: an area, and x and y as fractions of its picture.
_MOST_FEATURES = 4096
_CODE_SIZE = 64  # Features in the thermometer code, shared among the dimensions.


class View(NamedTuple):
    node: Node
    features: np.ndarray
    lives: int


class Ranges(NamedTuple):
    """For each Box value in an observation: its bounds, measured where the space has none, and its usual spread."""

    low: np.ndarray
    high: np.ndarray
    spread: np.ndarray

    @classmethod
    def measure(cls, codec: ObservationCodec, observations: list[Any]) -> Ranges:
        seen = np.array([codec.encode(obs)[codec.continuous] for obs in observations], np.float64)
        low, high = codec.low[codec.continuous], codec.high[codec.continuous]
        low, high = np.where(np.isinf(low), seen.min(axis=0), low), np.where(np.isinf(high), seen.max(axis=0), high)
        high = np.where(high > low, high, low + 1)
        spread = seen.std(axis=0)
        return cls(low, high, np.where(spread > 1e-6, spread, (high - low) / 4))


@dataclass(frozen=True)
class Senses:
    """How a run perceives any copy of its environment."""

    adapter: Callable[[gym.Env], Adapter]
    abstraction: Abstraction | str | None  # A function, "grid:BINS", "pixels", or None for the adapter's own.
    ranges: Ranges | None  # None where neither the nodes nor the features need them.
    reward: Callable[[Node, Node], float] | None = None  # Of a step between two nodes, in place of the environment's.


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


class Perception:
    """Senses, attached to one environment."""

    def __init__(self, senses: Senses, env: gym.Env):
        self.adapter, self.reward = senses.adapter(env), senses.reward
        self.steered, self.position_size, self.turns = isinstance(env.action_space, gym.spaces.Box), 0, False
        self._space, self._ranges = env.observation_space, senses.ranges
        self._codec = None if senses.ranges is None else ObservationCodec(self._space)
        self._abstraction = senses.abstraction or self.adapter.default_abstraction()
        self._sight = Sight(self._space) if is_image(self._space) else None
        if isinstance(self._abstraction, str) and self._abstraction.startswith("pixels"):
            self._abstraction = CoarseFrames(self._abstraction, self._space)
        self._bins = self._parse_grid(self._abstraction) if isinstance(self._abstraction, str) else None

    @property
    def constants(self) -> tuple[Any, ...]:
        """What a deep copy may share with the original."""
        return self._space, self._ranges, self._codec, self._abstraction, self._bins, self.reward, self._sight

    @property
    def adapter_abstracts(self) -> bool:
        return self._abstraction is None

    def see(self, obs: Any, info: dict[str, Any]) -> View:
        try:
            features, lives = self.adapter.features(obs, info), self.adapter.lives(obs, info)
        except Exception as error:
            raise EnvError(f"The adapter failed with {describe(error)}") from error
        self.sees_image = features is None and self._sight is not None
        if features is None:
            features = self._sight.features(obs) if self._sight else self._encode(obs)
        features = np.asarray(features, np.float32)
        if self.steered:
            position = self.adapter.position(obs, info)
            position = self._scaled(obs, features) if position is None else position
            frame = self.adapter.frame(obs, info)
            self.position_size, self.turns = len(position), frame is not None
            features = np.concatenate((features, () if frame is None else np.ravel(frame), position), dtype=np.float32)
        return View(self._node(obs, info), features, lives)

    def destination(self, obs: Any, info: dict[str, Any]) -> tuple[Node, tuple[float, ...]] | None:
        """The episode's own goal, unless the run has other nodes or another reward than the adapter assumes."""
        named = self.steered and self.adapter_abstracts and not self.reward and self.adapter.destination(obs, info)
        return (nodes.plain(named[0]), tuple(map(float, named[1]))) if named else None

    def region(self, node: Node) -> Node:
        return nodes.plain(self.adapter.region(node)) if self.adapter_abstracts else node

    def name(self, node: Node) -> str:
        if kind := nodes.ending_of(node):
            return f"{kind.strip('<>')} at {self.name(node[1])}"
        if isinstance(self._abstraction, CoarseFrames):
            return f"frame {zlib.crc32(bytes(node)):08x}"
        return self.adapter.name(node) if self.adapter_abstracts else str(node)

    def spot(self, node: Node) -> Spot | None:
        place = self.adapter.place(nodes.state_of(node)) if self.adapter_abstracts else None
        return place and (str(place[0]), float(place[1]), float(place[2]))

    def distance(self, one: Node, other: Node) -> float:
        own = self.adapter.distance(one, other) if self.adapter_abstracts else None
        return nodes.distance(one, other) if own is None else own

    def _node(self, obs: Any, info: dict[str, Any]) -> Node:
        if self._bins is not None:
            return self._cell(obs, self._bins)
        function = self._abstraction if callable(self._abstraction) else self.adapter.abstract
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

    def _cell(self, obs: Any, bins: np.ndarray) -> Node:
        assert self._codec and self._ranges  # noqa: PT018
        low, high, _ = self._ranges
        values = self._codec.encode(obs)[self._codec.continuous]
        # A value on the upper bound belongs to the last cell. Past a measured bound, the cells go on.
        cells = np.floor((values - low) / (high - low) * bins).astype(int) - (values == high)
        return (*cells.tolist(), *discrete_values(self._space, obs))

    def _scaled(self, obs: Any, features: np.ndarray) -> np.ndarray:
        """A position for an adapter that has none: the Box values, in cells of the grid or else in their spreads."""
        if self._codec is None or self._ranges is None or not self._ranges.low.size:
            return features
        low, high, spread = self._ranges
        unit = spread if self._bins is None else (high - low) / self._bins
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

    def _parse_grid(self, text: str) -> np.ndarray:
        assert self._ranges
        words, size = text.removeprefix("grid:").split(","), self._ranges.low.size
        if not all(word.strip().isdecimal() and 0 < int(word) < 10**9 for word in words):
            raise InputError(f"'{text}' must be grid:BINS with a whole number above 0, such as grid:8 or grid:8,4.")
        if len(words) not in (1, size):
            raise InputError(f"'{text}' has {len(words)} numbers. Give one, or one for each of the {size} Box values.")
        return np.array([int(word) for word in words])


def _called(function: Any) -> str:
    return getattr(function, "__qualname__", type(function).__name__)


def _brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 160 else text[:157] + "..."
