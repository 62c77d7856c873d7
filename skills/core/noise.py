"""Exploration noise."""

from __future__ import annotations

import math

import numpy as np

from skills.core.state import Stateful


class CorrelatedNoise(Stateful):
    """Standard normal noise [N, A], with `correlation` from one step to the next: an Ornstein-Uhlenbeck process.

    Each value is standard normal whatever the correlation, so the scale of exploration is set apart from it.
    """

    saved = ("value",)

    def __init__(self, shape: tuple[int, int], correlation: float, rng: np.random.Generator):
        self.correlation, self.rng = correlation, rng
        self.value = rng.standard_normal(shape, np.float32)

    def normal(self) -> np.ndarray:
        fresh = self.rng.standard_normal(self.value.shape, np.float32)
        self.value = self.correlation * self.value + math.sqrt(1 - self.correlation**2) * fresh
        return self.value

    def uniform(self) -> np.ndarray:
        """The same process, mapped to be uniform on [-1, 1]."""
        return np.vectorize(math.erf, otypes=[np.float32])(self.normal() / math.sqrt(2))

    def restart(self, ended: np.ndarray) -> None:
        """Forgets the past of the environments marked in `ended` [N]."""
        if ended.any():
            self.value = np.where(ended[:, None], self.rng.standard_normal(self.value.shape, np.float32), self.value)
