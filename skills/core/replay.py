"""Experience replay, uniform or prioritized (Schaul et al., 2016)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np


class Priorities:
    """Draws slots in proportion to their weights: a sum tree with two wide levels, which suits numpy.

    Sums are recomputed from the leaves at each change, so rounding errors do not pile up.
    """

    def __init__(self, capacity: int):
        self._width = min(max(1, math.isqrt(capacity) // 2), 1024)
        self._blocks, self._sums = np.zeros((0, self._width)), np.zeros(0)

    @property
    def leaves(self) -> np.ndarray:
        return self._blocks.reshape(-1)

    @property
    def total(self) -> float:
        return float(self._sums.sum())

    def set(self, slots: np.ndarray, weights: np.ndarray | float) -> None:
        if not np.all(np.isfinite(weights)) or np.any(np.less(weights, 0)):
            raise ValueError("priorities must be finite and not negative")
        touched = np.unique(slots // self._width)
        if touched.size and touched[-1] >= len(self._sums):
            more = (0, 2 * touched[-1] + 1 - len(self._sums))
            self._blocks, self._sums = np.pad(self._blocks, (more, (0, 0))), np.pad(self._sums, more)
        self.leaves[slots] = weights
        self._sums[touched] = self._blocks[touched].sum(axis=1)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        # A fresh draw in (0, 1] at each level can never land on an empty slot, however sums were rounded.
        outer = self._sums.cumsum()
        blocks = outer.searchsorted((1.0 - rng.random(count)) * outer[-1])
        inner = self._blocks[blocks].cumsum(axis=1)
        within = (inner < (1.0 - rng.random((count, 1))) * inner[:, -1:]).sum(axis=1)
        return blocks * self._width + within


class Replay:
    """A ring of rows with named columns. Memory follows what is stored, not the capacity.

    With `alpha` above 0, a row is drawn in proportion to (|TD error| + 1e-6) ** alpha, and a new row gets the
    largest priority seen so far.
    """

    def __init__(self, capacity: int, alpha: float = 0.0):
        self.capacity, self.alpha = capacity, alpha
        self.columns: dict[str, np.ndarray] = {}
        self.added = 0
        self._priorities = Priorities(capacity) if alpha > 0 else None
        self._largest = 1.0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def __getitem__(self, slots: np.ndarray) -> dict[str, np.ndarray]:
        return {name: column.take(slots, axis=0) for name, column in self.columns.items()}

    def add(self, rows: dict[str, np.ndarray]) -> np.ndarray:
        """Stores columns of shape [N, ...] over the oldest rows, and returns the slots that they took."""
        count = len(next(iter(rows.values())))
        slots = np.arange(self.added, self.added + count) % self.capacity
        self.added += count
        for name, values in rows.items():
            column = self.columns.get(name, values[:0])
            if len(column) < len(self):
                grown = np.zeros((min(self.capacity, 2 * len(self)), *values.shape[1:]), values.dtype)
                grown[: len(column)] = column
                column = self.columns[name] = grown
            column[slots] = values
        if self._priorities is not None:
            self._priorities.set(slots, self._largest)
        return slots

    def sample(self, count: int, rng: np.random.Generator, beta: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Slots [count], and their importance weights [count], scaled so that the largest drawn is 1."""
        if self._priorities is None:
            return rng.integers(len(self), size=count), np.ones(count, np.float32)
        slots = self._priorities.draw(count, rng)
        drawn = self._priorities.leaves[slots]
        return slots, ((drawn.min() / drawn) ** beta).astype(np.float32)

    def prioritize(self, slots: np.ndarray, td_errors: np.ndarray) -> None:
        if self._priorities is not None:
            priorities = (np.abs(td_errors, dtype=np.float64) + 1e-6) ** self.alpha
            self._priorities.set(slots, priorities)
            self._largest = max(self._largest, float(priorities.max(initial=0.0)))

    def state_dict(self) -> dict[str, Any]:
        return {
            "columns": {name: column[: len(self)] for name, column in self.columns.items()},
            "added": self.added,
            "priorities": None if self._priorities is None else self._priorities.leaves[: len(self)],
            "largest": self._largest,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.columns = {name: column.copy() for name, column in state["columns"].items()}
        self.added, self._largest = state["added"], state["largest"]
        if self._priorities is not None:
            self._priorities.set(np.arange(len(self)), state["priorities"])
