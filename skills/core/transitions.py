"""What agents learn from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from torch import Tensor

# The key of `info` under which an action that took several simulator steps lists their rewards.
REWARDS = "step_rewards"


class Transition(NamedTuple):
    """One action in each of N environments. Every field is [N, ...]."""

    obs: np.ndarray
    action: np.ndarray
    reward: np.ndarray  # Summed over the action's steps, each discounted.
    next_obs: np.ndarray  # Where the action led: at the end of an episode, its last observation and not the reset's.
    terminated: np.ndarray
    ended: np.ndarray  # Terminated, or cut by a time limit.
    duration: np.ndarray  # Simulator steps that the action took: 1, unless it was a skill.

    def discount(self, gamma: float) -> np.ndarray:
        """What the value of `next_obs` counts for: nothing after a termination, but a time limit bootstraps."""
        return (gamma**self.duration * ~self.terminated).astype(np.float32)

    def cut(self) -> Transition:
        """The same, as if a time limit had ended every episode here."""
        return self._replace(ended=np.ones_like(self.ended))


class Batch(NamedTuple):
    """Replayed transitions. obs, next_obs: [B, ...]. action: [B, A]. reward, discount: [B]."""

    obs: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_obs: Tensor
