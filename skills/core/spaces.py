"""Observations of any Gymnasium space as flat float32 vectors."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from skills.core.errors import EnvError, InputError

# Gymnasium environments write "no bound" as infinity or as the largest float32.
_HUGE = 1e30


def leaves(space: spaces.Space, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], spaces.Space]]:
    """The innermost spaces, each with the keys that lead to it. Text carries no numbers, and is left out."""
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from leaves(part, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from leaves(part, (*path, index))
    elif not isinstance(space, spaces.Text) and type(space).__name__ != "MissionSpace":
        yield path, space


def discrete_values(space: spaces.Space, obs: Any) -> tuple[int, ...]:
    """The parts of `obs` that are not from a Box, end to end."""
    parts = (
        functools.reduce(operator.getitem, path, obs)
        for path, leaf in leaves(space)
        if not isinstance(leaf, spaces.Box)
    )
    return tuple(int(value) for part in parts for value in np.ravel(part))


class ObservationCodec:
    """Boxes and binary arrays keep their values, and discrete values become one-hot. Text is dropped.

    `low` and `high` bound each of the `size` features, with infinities where the space gives no bound.
    `continuous` marks the features that come from a Box.
    """

    def __init__(self, space: spaces.Space):
        self._parts: list[tuple[tuple[Any, ...], slice, np.ndarray | None, np.ndarray | None]] = []
        low: list[float] = []
        high: list[float] = []
        continuous: list[bool] = []
        for path, leaf in leaves(space):
            begin, first, counts = len(low), None, None
            if isinstance(leaf, spaces.Box):
                low += leaf.low.ravel().tolist()
                high += leaf.high.ravel().tolist()
            elif isinstance(leaf, spaces.MultiBinary):
                low += [0.0] * math.prod(leaf.shape)
            elif isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
                counts = np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec).astype(np.int64)
                first = np.ravel(leaf.start).astype(np.int64)
                low += [0.0] * int(counts.sum())
            else:
                raise InputError(
                    f"Observations of type {type(leaf).__name__} are not supported. Wrap the environment so that it "
                    "gives Box, Discrete, MultiDiscrete or MultiBinary values, or a Tuple or Dict of them."
                )
            high += [1.0] * (len(low) - len(high))
            continuous += [isinstance(leaf, spaces.Box)] * (len(low) - begin)
            self._parts.append((path, slice(begin, len(low)), first, counts))
        if not low:
            raise InputError(f"The observation space {space} holds no numbers. Wrap the environment to encode it.")
        self.size = len(low)
        self.low = np.where(np.array(low) < -_HUGE, -np.inf, low)
        self.high = np.where(np.array(high) > _HUGE, np.inf, high)
        self.continuous = np.array(continuous)

    def encode(self, obs: Any) -> np.ndarray:
        """A new float32 array of shape [size]."""
        out = np.zeros(self.size, np.float32)
        try:
            for path, where, first, counts in self._parts:
                value = obs
                for key in path:
                    value = value[key]
                value = np.asarray(value).reshape(-1)
                if first is None or counts is None:
                    if value.size != where.stop - where.start or value.dtype.hasobject:
                        raise ValueError
                    out[where] = value
                    continue
                slot = where.start
                for index, count in zip((value - first).tolist(), counts.tolist(), strict=True):
                    if not 0 <= index < count or index % 1:
                        raise ValueError
                    out[slot + int(index)] = 1.0
                    slot += count
        except (KeyError, IndexError, TypeError, ValueError):
            raise EnvError(
                f"The environment gave the observation {obs!r:.200}, which is outside its observation_space. "
                "Correct the space or the observation."
            ) from None
        return out
