"""Actions of a Gymnasium space as rows of numbers."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from gymnasium import spaces

from skills.core.errors import InputError

_HUGE = 1e30  # Environments write "no bound" as infinity or as the largest float32.


class ActionCodec:
    """An agent's action is a row of `size` numbers.

    For discrete spaces they are indices from 0, below `counts`. For a Box `counts` is empty, and -1 and 1 stand for
    the bounds of each axis; an axis that lacks a bound is not scaled.
    """

    def __init__(self, space: spaces.Space):
        self.space: Any = space
        self.counts: tuple[int, ...] = ()
        self.bounded = True
        if isinstance(space, spaces.Box):
            self._low, self._high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
            finite = (self._low > -_HUGE) & (self._high < _HUGE)
            low, high = np.where(finite, self._low, -1.0), np.where(finite, self._high, 1.0)
            self._centre, self._radius, self.bounded = (high + low) / 2, (high - low) / 2, bool(finite.all())
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            self.counts = tuple(np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist())
            self._first = np.ravel(space.start).astype(np.int64)
        elif isinstance(space, spaces.MultiBinary):
            self.counts = (2,) * int(np.prod(space.shape))
            self._first = np.zeros(len(self.counts), np.int64)
        else:
            raise InputError(
                f"Actions of type {type(space).__name__} are not supported. Wrap the environment so that it takes "
                "Discrete, MultiDiscrete, MultiBinary or Box actions."
            )
        self.size = len(self.counts) or len(self._low)
        self.axes = list(itertools.pairwise(itertools.accumulate(self.counts, initial=0)))

    def best(self, scores: np.ndarray) -> np.ndarray:
        """The indices [N, size] of the highest of `scores` [N, sum(counts)] on each axis."""
        return np.array([scores[:, begin:end].argmax(1) for begin, end in self.axes]).T

    def columns(self, action: Any) -> np.ndarray:
        """Where a discrete member of the space lies among the sum(counts) choices, on each axis."""
        return np.ravel(action).astype(np.int64) - self._first + [begin for begin, _ in self.axes]

    def affine(self) -> tuple[np.ndarray, ...]:
        """What `decode` does to a row, as a centre, a radius, and the lowest and highest values."""
        if self.counts:
            return self._first, np.ones(self.size), self._first, self._first + self.counts
        return self._centre, self._radius, self._low, self._high

    def decode(self, rows: np.ndarray) -> list[Any]:
        """Members of the space, for rows [N, size]. Values beyond a Box's bounds are clipped."""
        if isinstance(self.space, spaces.Discrete):
            return (rows[:, 0] + self._first).tolist()
        if self.counts:
            values = rows + self._first
        else:
            values = np.minimum(np.maximum(self._centre + self._radius * rows, self._low), self._high)
            values = values if self.space.dtype.kind == "f" else values.round()
        shaped = values.astype(self.space.dtype).reshape(len(rows), *self.space.shape)
        return [shaped[index, ...] for index in range(len(rows))]  # The dots keep a shape of () an array.
