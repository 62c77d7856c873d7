"""Adam and RMSprop. At these sizes torch.optim's classes spend as long on bookkeeping as on the step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from skills.core.state import Stateful

Rule = Literal["adam", "rmsprop"]
Tensors = Sequence[Tensor]


class Optimizer(Stateful):
    """With `max_grad_norm`, the gradient of all parameters together is cut to that length."""

    saved = ("means", "squares", "steps")

    def __init__(
        self, parameters: Sequence[Tensor], lr: float, rule: Rule = "adam", max_grad_norm: float | None = None
    ):
        self.parameters, self.lr, self.rule, self.max_grad_norm = list(parameters), lr, rule, max_grad_norm
        self._values = [p.detach() for p in parameters]
        self.means = tuple(torch.zeros_like(p) for p in self._values)
        self.squares = tuple(torch.zeros_like(p) for p in self._values)
        self.steps = 0
        self._clock = torch.zeros(len(parameters), device=parameters[0].device)
        self._counts = self._clock.unbind()

    def minimize(self, loss: Tensor, lr_scale: float = 1.0) -> None:
        """One step down the gradient of a scalar. No `.grad` is read or written."""
        self.step(torch.autograd.grad(loss, self.parameters), lr_scale)

    def step(self, grads: Sequence[Tensor], lr_scale: float = 1.0) -> None:
        grads = [grad.contiguous() for grad in grads]  # The fused step reads memory in order, whatever the strides.
        if self.max_grad_norm is not None:
            grads = _clipped(grads, self.max_grad_norm)
        self.steps += 1
        lr = self.lr * lr_scale
        if self.steps % 100 == 0:
            for moment in (*self.means, *self.squares):
                clear_faded(moment)
        if self.rule == "adam":
            self._clock.fill_(self.steps - 1)
            adam_step(self._values, grads, self.means, self.squares, self._counts, lr, eps=1e-8)
            return
        for value, grad, square in zip(self._values, grads, self.squares, strict=True):
            square.lerp_(grad * grad, 0.01)
            value.addcdiv_(grad, square.sqrt().add_(1e-5), value=-lr)


def adam_step(
    values: Tensors,
    grads: Tensors,
    means: Tensors,
    squares: Tensors,
    steps: Tensors,
    lr: float,
    eps: float,
    decay: float = 0.0,
) -> None:
    """One Adam step, in place. `steps` holds each tensor's count of steps so far, which rises by one.

    Each value also shrinks by the share lr * decay (Loshchilov and Hutter, 2019).
    """
    # torch.optim.adamw.adamw() ends in these two calls, after checks that take longer than a small network's step.
    torch._foreach_add_(list(steps), 1)
    tensors: Any = list(values), list(grads), list(means), list(squares), [], list(steps)
    options: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "amsgrad": False, "maximize": False}
    torch._fused_adamw_(*tensors, lr=lr, eps=eps, weight_decay=decay, **options)


def clear_faded(values: Tensor) -> None:
    """A dead unit's moments would fade into subnormal numbers, which are slow."""
    values.masked_fill_(values.abs() < 1e-30, 0)


def _clipped(grads: list[Tensor], most: float) -> list[Tensor]:
    if not grads[0].is_cpu:  # To ask whether the norm is too large would wait for the device.
        share = (most / torch.nn.utils.get_total_norm(grads)).clamp_(max=1)
        return [grad * share for grad in grads]
    norm = sum(float(np.vdot(array := grad.numpy(), array)) for grad in grads) ** 0.5
    return [grad * (most / norm) for grad in grads] if norm > most else grads
