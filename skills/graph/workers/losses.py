"""A worker's targets and losses. Shapes: K workers, B batch, A actions, T steps."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


def n_step_returns(
    rewards: np.ndarray, exploring: np.ndarray, gamma: float, n: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of T steps: the discounted reward of up to `n` steps, gamma to their number, and the state they reach.

    A return stops before an exploring action, which says nothing of what the greedy policy would get.
    """
    count = len(rewards)
    total, discount, reached = rewards.astype(np.float32), np.full(count, gamma, np.float32), np.arange(1, count + 1)
    follows = np.append(~exploring, False)
    for _ in range(n - 1):
        going = follows[reached]
        total[going] += discount[going] * rewards[reached[going]]
        discount[going] *= gamma
        reached[going] += 1
    return total, discount, reached


def pick(q: Tensor, action: Tensor) -> Tensor:
    """q: [K, B, A]. action: [K, B]. Returns [K, B]."""
    return q.gather(2, action.unsqueeze(2)).squeeze(2)


def action_gap(q: Tensor, action: Tensor) -> Tensor:
    """How far each action falls short of the best, which advantage learning (Bellemare et al., 2016) subtracts."""
    return q.amax(dim=2) - pick(q, action)


def imitation_losses(q: Tensor, action: Tensor, returns: Tensor, margin: float) -> tuple[Tensor, Tensor]:
    """The large-margin loss (Hester et al., 2018), and regression on the returns achieved. Each has shape [K].

    q: [K, B, A]. action, returns: [K, B].
    """
    chosen = pick(q, action)
    others = (q + margin).scatter(2, action.unsqueeze(2), chosen.unsqueeze(2))
    return (others.max(dim=2).values - chosen).mean(dim=1), (chosen - returns).square().mean(dim=1)
