"""Returns and advantages. `discount` is per transition: zero on termination, and still gamma at a time limit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from skills.core.transitions import Transition


def generalized_advantages(
    reward: np.ndarray,
    discount: np.ndarray,
    ended: np.ndarray,
    value: np.ndarray,
    next_value: np.ndarray,
    gae_lambda: float,
) -> np.ndarray:
    """GAE (Schulman et al., 2016). All arrays are [T, N]. Adding `value` gives the lambda-returns."""
    advantage = reward + discount * next_value - value
    carried = gae_lambda * discount * ~ended
    for t in reversed(range(len(reward) - 1)):
        advantage[t] += carried[t] * advantage[t + 1]
    return advantage


def n_step(window: Sequence[Transition], gamma: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The reward [N], discount [N] and next_obs [N, D] of consecutive transitions as one, up to an episode's end."""
    first, *rest = window
    reward, discount, next_obs, ended = first.reward, first.discount(gamma), first.next_obs, first.ended
    for later in rest:
        reward = np.where(ended, reward, reward + discount * later.reward)
        discount = np.where(ended, discount, discount * later.discount(gamma))
        next_obs = np.where(ended[:, None], next_obs, later.next_obs)
        ended = ended | later.ended
    return reward, discount, next_obs
