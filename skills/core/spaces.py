"""Observations of any Gymnasium space as flat float32 vectors."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from skills.core.errors import EnvError, InputError

# Gymnasium environments write "no bound" as infinity or as the largest float32.
_HUGE = 1e30

Keys = tuple[Any, ...]  # The path to a part of an observation, through Dicts and Tuples. It is () for the whole.


def leaves(space: spaces.Space) -> Iterator[tuple[Keys, spaces.Space]]:
    """The innermost spaces, each with the keys that lead to it. Text carries no numbers, and is left out."""
    return ((path, leaf) for path, leaf in _walk(space, ()) if not _is_text(leaf))


def text_paths(space: spaces.Space) -> list[Keys]:
    """The keys of each part that no codec reads: Text spaces, and the missions of MiniGrid and BabyAI."""
    return [path for path, leaf in _walk(space, ()) if _is_text(leaf)]


def part_at(obs: Any, path: Keys) -> Any:
    """The part of an observation that the keys lead to."""
    try:
        return functools.reduce(operator.getitem, path, obs)
    except (KeyError, IndexError, TypeError):
        raise _outside(obs) from None


def _walk(space: spaces.Space, path: Keys) -> Iterator[tuple[Keys, spaces.Space]]:
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from _walk(part, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from _walk(part, (*path, index))
    else:
        yield path, space


def _is_text(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Text) or any(kind.__name__ == "MissionSpace" for kind in type(space).__mro__)


def _outside(obs: Any) -> EnvError:
    return EnvError(
        f"The environment gave the observation {obs!r:.200}, which is outside its observation_space. "
        "Correct the space or the observation."
    )


def discrete_values(space: spaces.Space, obs: Any) -> tuple[int, ...]:
    """The parts of `obs` that are not from a Box, end to end."""
    parts = (part_at(obs, path) for path, leaf in leaves(space) if not isinstance(leaf, spaces.Box))
    return tuple(int(value) for part in parts for value in np.ravel(part))


class ObservationCodec:
    """Boxes and binary arrays keep their values, and discrete values become one-hot. Text is dropped.

    `low` and `high` bound each of the `size` features, with infinities where the space gives no bound.
    `continuous` marks the features that come from a Box, and `places` says where each part lies, by its keys.
    The parts whose keys are in `skip` are left to another codec, and `size` may then be 0.
    """

    def __init__(self, space: spaces.Space, skip: Collection[Keys] = ()):
        self._parts: list[tuple[Keys, slice, np.ndarray | None, np.ndarray | None]] = []
        low: list[float] = []
        high: list[float] = []
        continuous: list[bool] = []
        for path, leaf in leaves(space):
            if path in skip:
                continue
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
        if not low and not skip:
            raise InputError(f"The observation space {space} holds no numbers. Wrap the environment to encode it.")
        self.size = len(low)
        self.low = np.where(np.array(low) < -_HUGE, -np.inf, low)
        self.high = np.where(np.array(high) > _HUGE, np.inf, high)
        self.continuous = np.array(continuous, bool)
        self.places = {path: where for path, where, _, _ in self._parts}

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
            raise _outside(obs) from None
        return out


def has_goals(space: spaces.Space) -> bool:
    """Whether it is a Dict with vectors `achieved_goal` and `desired_goal` of one length."""
    if not isinstance(space, spaces.Dict):
        return False
    achieved, desired = space.get("achieved_goal"), space.get("desired_goal")
    if not (isinstance(achieved, spaces.Box) and isinstance(desired, spaces.Box)):
        return False
    return achieved.shape == desired.shape and len(achieved.shape) == 1
