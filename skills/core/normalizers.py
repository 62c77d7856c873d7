"""Bringing observations, rewards and advantages to a common scale."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from skills.core.state import Stateful


def normalize(tensor: Tensor, dim: int = 0) -> Tensor:
    """`tensor` less its mean along `dim`, over its sample standard deviation. What is constant there gives zeros."""
    if not tensor.is_floating_point():
        tensor = tensor.float()
    if tensor.size(dim) < 2:
        return tensor * 0
    # The mean of equal numbers can differ from them by rounding, and dividing would blow that up.
    shifted = tensor - tensor.narrow(dim, 0, 1)
    variance, mean = torch.var_mean(shifted, dim, keepdim=True)
    return (shifted - mean) / variance.where(variance > 0, 1.0).sqrt()


class ObservationNormalizer(Stateful):
    """Standardises the features marked in `mask` [D] by running moments, to within 10 standard deviations."""

    saved = ("mask", "count", "mean", "variance", "shift", "scale", "limit")

    def __init__(self, mask: np.ndarray):
        self.mask, self.count = mask, 0
        self.mean, self.variance = np.zeros(len(mask)), np.zeros(len(mask))
        self.shift, self.scale = np.zeros(len(mask), np.float32), np.ones(len(mask), np.float32)
        self.limit = np.where(mask, 10, np.inf).astype(np.float32)

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        if not self.count:
            return obs
        return np.minimum(np.maximum((obs - self.shift) * self.scale, -self.limit), self.limit)

    def update(self, obs: np.ndarray) -> None:
        """Takes in [N, D] (Chan et al., 1979). Arrays are replaced, so that a state taken earlier stays as it was."""
        if not self.mask.any():
            return
        self.count += len(obs)
        before = obs - self.mean
        self.mean = self.mean + before.sum(0) / self.count
        self.variance = self.variance + ((before * (obs - self.mean)).sum(0) - len(obs) * self.variance) / self.count
        self.shift = (self.mean * self.mask).astype(np.float32)
        self.scale = np.where(self.mask, (np.abs(self.variance) + 1e-8) ** -0.5, 1).astype(np.float32)


class ReturnNormalizer(Stateful):
    """Finds the `scale` by which rewards give discounted returns a root mean square of 1.

    The usual divisor, the standard deviation, vanishes when all returns are alike.
    """

    saved = ("count", "sum_of_squares", "running")

    def __init__(self) -> None:
        self.count, self.sum_of_squares = 0, 0.0
        self.running = np.zeros(1)

    @property
    def scale(self) -> float:
        return math.sqrt(self.count / self.sum_of_squares) if self.sum_of_squares else 1.0

    def update(self, reward: np.ndarray, discount: np.ndarray, ended: np.ndarray) -> None:
        """Takes in one step of N environments."""
        returns = self.running + reward
        self.count, self.sum_of_squares = self.count + len(returns), self.sum_of_squares + float(returns.dot(returns))
        self.running = returns * discount * ~ended
