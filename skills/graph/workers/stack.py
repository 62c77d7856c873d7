"""Trains many workers at once. Their weights are the rows of one matrix, and each layer is one batched product.

Shapes: K workers, B batch, F inputs, A actions, P parameters, U updates.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from skills.core.losses import q_learning_target
from skills.core.optimizer import adam_step, clear_faded
from skills.graph.config import WorkerConfig
from skills.graph.workers import losses
from skills.graph.workers.dqn import AVERAGE, DQN, MOMENTUM, ONLINE, TARGET, VARIANCE
from skills.graph.workers.network import QArchitecture

TD_STATISTICS = ("max_q", "min_q", "max_target", "min_target", "td_loss", "td_gradient_norm")
IMITATION_STATISTICS = ("margin_loss", "regression_loss", "imitation_gradient_norm")
_CHUNK = 8  # Updates whose batches are drawn together, and so with the same priorities.
# Once glibc has freed a block this large, it reuses smaller ones. Else each update's temporaries are paged in anew.
np.empty(30 << 20, np.uint8)


def train(
    workers: Sequence[DQN],
    updates: Sequence[int],
    architecture: QArchitecture,
    rng: np.random.Generator,
    device: torch.device | str,
) -> list[dict[str, float]]:
    """Gives each worker its number of updates, at least one, and returns each one's statistics."""
    # With the busiest first, those that still have updates to do are always the first rows.
    order = sorted(range(len(workers)), key=lambda index: -updates[index])
    stack = _Stack([workers[index] for index in order], architecture, torch.device(device))
    left = np.array([updates[index] for index in order])
    while left[0] > 0:
        stack.update(np.minimum(left[left > 0], _CHUNK).tolist(), rng)
        left -= _CHUNK
    by_index = dict(zip(order, stack.finish(), strict=True))
    return [by_index[index] for index in range(len(workers))]


class _Stack:
    def __init__(self, workers: list[DQN], architecture: QArchitecture, device: torch.device):
        self.workers, self.architecture, self.device = workers, architecture, device
        self.config: WorkerConfig = workers[0].config
        self.matrix = self._tensor(np.stack([worker.matrix for worker in workers], axis=1))  # [5, K, P]
        self.adam_steps = self._tensor(np.array([worker.adam_steps for worker in workers], np.float32))
        self.rows = [tensor.unbind() for tensor in (*self.matrix, self.adam_steps)]
        self.skipped = [0] * len(workers)
        self.largest_error = np.zeros(len(workers))
        # Sums of each statistic, of which the last is the gradient's norm, and then the number of steps.
        self.td_sums = self.matrix.new_zeros(len(workers), len(TD_STATISTICS) + 1)
        self.imitation_sums = self.matrix.new_zeros(len(workers), len(IMITATION_STATISTICS) + 1)

    def update(self, counts: list[int], rng: np.random.Generator) -> None:
        """Makes counts[k] updates of worker k. The counts are above 0, and do not rise.

        Only the end waits for the device. So a gradient that is not finite undoes all of these updates of its worker.
        """
        config, workers, size = self.config, self.workers[: len(counts)], counts[0] * self.config.batch
        slots, drawn = zip(*(worker.sample(size, rng) for worker in workers), strict=True)
        batches = self._batches(drawn)
        fade = [1 - config.imitation_fades * worker.success_rate for worker in workers]
        weights = [config.imitation_weight * share * bool(w.successes) for w, share in zip(workers, fade, strict=True)]
        if any(weights):
            # A worker with nothing to imitate borrows a batch, so that the shapes agree, and takes no step on it.
            lender = next(worker.successes for worker in workers if worker.successes)
            buffers = [worker.successes or lender for worker in workers]
            examples = self._batches([buffer[buffer.sample(size, rng)[0]] for buffer in buffers])
        imitating, shares = [row for row, weight in enumerate(weights) if weight], self.matrix.new_tensor(weights)
        kept = (*self.matrix, self.adam_steps, self.td_sums, self.imitation_sums)
        before = [tensor[: len(workers)].clone() for tensor in kept]
        errors = torch.zeros(len(workers), counts[0], config.batch, device=self.device)
        for turn in range(counts[0]):
            active = sum(count > turn for count in counts)
            errors[:active, turn] = self._td_step({name: batch[:active, turn] for name, batch in batches.items()})
            if rows := [row for row in imitating if row < active]:
                self._imitate({name: batch[:active, turn] for name, batch in examples.items()}, shares[:active], rows)
            self.matrix[AVERAGE, :active].lerp_(self.matrix[ONLINE, :active], 1 - config.averaging)
            for row, worker in enumerate(workers[:active]):
                worker.updates += 1
                if worker.updates % config.target_sync == 0:
                    self.rows[TARGET][row].copy_(self.rows[ONLINE][row])
                if worker.updates % 50 == 0:
                    clear_faded(self.matrix[:, row])
        norms = self.td_sums[:, -2] + self.imitation_sums[:, -2]
        for row in np.flatnonzero(~norms.isfinite().cpu().numpy()).tolist():
            self.skipped[row] += counts[row]
            for tensor, earlier in zip(kept, before, strict=True):
                tensor[row] = earlier[row]
        sizes = errors.abs().nan_to_num(0.0).flatten(1).cpu().numpy()
        self.largest_error[: len(workers)] = np.maximum(self.largest_error[: len(workers)], sizes.max(axis=1))
        for worker, own, size_row, count in zip(workers, slots, sizes, counts, strict=True):
            worker.replay.prioritize(own[: count * config.batch], size_row[: count * config.batch])

    def finish(self) -> list[dict[str, float]]:
        """Hands the weights back to the workers."""
        kept = (self.matrix, self.adam_steps, self.td_sums, self.imitation_sums)
        matrix, adam_steps, td_sums, imitation_sums = (tensor.cpu().numpy() for tensor in kept)
        reports = []
        for row, worker in enumerate(self.workers):
            worker.matrix, worker.adam_steps = matrix[:, row].copy(), int(adam_steps[row])
            report = {"skipped_steps": float(self.skipped[row]), "max_td_error": float(self.largest_error[row])}
            for names, sums in ((TD_STATISTICS, td_sums[row]), (IMITATION_STATISTICS, imitation_sums[row])):
                if sums[-1]:
                    report |= dict(zip(names, (sums[:-1] / sums[-1]).tolist(), strict=True))
            reports.append(report)
        return reports

    def _td_step(self, batch: dict[str, Tensor]) -> Tensor:
        config, architecture, action = self.config, self.architecture, batch["action"]
        online, lagging = self.matrix[ONLINE, : len(action)], self.matrix[TARGET, : len(action)]
        next_q, next_q_target = (architecture.q_values(net, batch["next_inputs"]) for net in (online, lagging))
        online = online.detach().requires_grad_()
        q = architecture.q_values(online, batch["inputs"])
        allowed_q = q.detach()
        if "legal" in batch:
            allowed_q = allowed_q.where(batch["legal"] | F.one_hot(action, q.shape[2]).bool(), -torch.inf)
            next_q = next_q.where(batch["next_legal"], -torch.inf)
        target = q_learning_target(batch["reward"], batch["discount"], next_q, next_q_target)
        if config.value_bounds:
            target = target.clamp_(min=-config.death_cost).minimum(batch["ceiling"])
        if config.advantage:
            target -= config.advantage * losses.action_gap(allowed_q, action)
        chosen = losses.pick(q, action)
        error = chosen - target
        loss = (batch["weight"] * error.square()).mean(dim=1)
        norm = self._descend(online, loss.sum(), range(len(action)))
        (min_q, max_q), (min_target, max_target) = chosen.detach().aminmax(dim=1), target.aminmax(dim=1)
        _accumulate(self.td_sums, (max_q, min_q, max_target, min_target, loss, norm))
        return error.detach()

    def _imitate(self, batch: dict[str, Tensor], weights: Tensor, rows: list[int]) -> None:
        online = self.matrix[ONLINE, : len(weights)].detach().requires_grad_()
        q = self.architecture.q_values(online, batch["inputs"])
        margin, regression = losses.imitation_losses(q, batch["action"], batch["returns"], self.config.margin)
        norm = self._descend(online, ((margin + regression) * weights).sum(), rows)
        _accumulate(self.imitation_sums, (margin, regression, norm), weights > 0)

    def _descend(self, online: Tensor, loss: Tensor, rows: Sequence[int]) -> Tensor:
        """A clipped Adam step for each of these rows. Returns the norms [K] of the gradients."""
        (gradient,) = torch.autograd.grad(loss, online)
        norm = torch.linalg.vector_norm(gradient, dim=1)
        gradient.mul_((self.config.gradient_clip / norm.double()).clamp_(max=1).float()[:, None])
        sources = (self.rows[ONLINE], gradient.unbind(), self.rows[MOMENTUM], self.rows[VARIANCE], self.rows[-1])
        parameters, grads, momenta, variances, steps = ([source[row] for row in rows] for source in sources)
        rate, decay = self.config.learning_rate, self.config.weight_decay
        adam_step(parameters, grads, momenta, variances, steps, rate, eps=1e-6, decay=decay)
        return norm

    def _batches(self, drawn: Sequence[dict[str, np.ndarray]]) -> dict[str, Tensor]:
        """Each worker's columns [U * B, ...], as [K, U, B, ...]."""
        stacked = {name: self._tensor(np.stack([rows[name] for rows in drawn])) for name in drawn[0]}
        stacked |= {name: column.float() for name, column in stacked.items() if column.dtype == torch.float16}
        return {name: column.unflatten(1, (-1, self.config.batch)) for name, column in stacked.items()}

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _accumulate(sums: Tensor, columns: Sequence[Tensor], counted: Tensor | None = None) -> None:
    values = torch.stack([*columns, torch.ones_like(columns[0])], dim=1).detach()
    sums[: len(values)] += values if counted is None else values.where(counted[:, None], 0)
