"""The objectives of the flat controllers, and the rules that go with them."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor


def clipped_surrogate_loss(log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """Minus the objective of PPO (Schulman et al., 2017, equation 7). All are [B]. Returns a scalar."""
    ratio = (log_prob - old_log_prob).exp()
    # The paper's min(ratio * A, clip(ratio) * A) bounds the ratio only on the side where it would gain.
    bounded = ratio.clamp(torch.where(advantage < 0, 1 - clip, 0.0), torch.where(advantage > 0, 1 + clip, torch.inf))
    return bounded.dot(advantage / -len(advantage))


def adapt_kl_weight(weight: float, kl: float, target: float) -> float:
    """The next weight of PPO's KL penalty."""
    factor = 2.0 if kl > 1.75 * target else 0.5 if kl < target / 1.75 else 1.0
    return min(max(weight * factor, 1e-6), 100.0)


def q_learning_target(reward: Tensor, discount: Tensor, next_q: Tensor, next_q_target: Tensor) -> Tensor:
    """`next_q` picks the action and `next_q_target` scores it (van Hasselt et al., 2016).

    reward, discount: [B]. next_q, next_q_target: [B, A]; pass the same for plain DQN. Returns [B].
    """
    return torch.addcmul(reward, discount, next_q_target.gather(1, next_q.argmax(1, keepdim=True)).squeeze(1))


def dueling(output: Tensor) -> Tensor:
    """Q-values [B, A] from advantages and, in the last column, the state's value (Wang et al., 2016)."""
    advantage, value = output.split([output.shape[1] - 1, 1], 1)
    return advantage + (value - advantage.mean(1, keepdim=True))


def conjugate_gradient(product: Callable[[Tensor], Tensor], b: Tensor, iterations: int) -> Tensor:
    """Approaches the x with product(x) = b, for a symmetric positive definite linear `product`."""
    x, residual, direction = torch.zeros_like(b), b, b
    size = first_size = b.dot(b)
    for _ in range(iterations):
        if size <= 1e-10 * first_size:
            break
        image = product(direction)
        step = size / direction.dot(image)
        x, residual = x + step * direction, residual - step * image
        previous, size = size, residual.dot(residual)
        direction = residual + size / previous * direction
    return x
