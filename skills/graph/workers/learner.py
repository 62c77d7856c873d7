"""Trains the DQNs that live in one process."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from skills.abstraction.nodes import Node
from skills.graph.config import WorkerConfig
from skills.graph.options import Experience, TaskSpec
from skills.graph.workers.dqn import DQN
from skills.graph.workers.network import QArchitecture, Weights


@dataclass
class Batch:
    """What an edge's worker is to learn from in a round."""

    weights: Weights | None = None  # Set when the edge has a new worker.
    inherits: bool = False  # Whether it is a thawed copy, which takes over the buffers.
    span: int = 1  # As DQN takes it.
    experiences: list[tuple[Experience, int, float]] = field(default_factory=list)  # As DQN.store takes them.
    updates: int = 0
    success_rate: float = 0.0
    mastery: float = 0.0
    slips: dict[Node, float] = field(default_factory=dict)  # As DQN has them.
    stake: float = math.inf

    @classmethod
    def join(cls, batches: Sequence[Batch]) -> Batch:
        """Those of edges that train one worker. Only the first can bring weights."""
        return replace(
            batches[0],
            experiences=[experience for batch in batches for experience in batch.experiences],
            updates=sum(batch.updates for batch in batches),
            success_rate=statistics.fmean(batch.success_rate for batch in batches),
            mastery=statistics.fmean(batch.mastery for batch in batches),
        )

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Batch:
        batch = cls(**plain)
        batch.weights = batch.weights and Weights(*batch.weights)
        batch.experiences = [(Experience(*experience), hold, after) for experience, hold, after in batch.experiences]
        return batch


class Train(NamedTuple):
    batches: dict[int, Batch]  # Each has a number that names its buffers.
    keep: set[int]  # All other buffers are dropped.
    seed: int


class Save(NamedTuple):
    pass


class Load(NamedTuple):
    states: dict[int, Any]


class Learner:
    def __init__(self, config: WorkerConfig, task: TaskSpec, architecture: QArchitecture, device: str):
        self._config, self._task, self._architecture, self._device = config, task, architecture, device
        self._workers: dict[int, DQN] = {}

    def __call__(self, message: Train | Save | Load) -> dict[int, Any]:
        if isinstance(message, Train):
            return self._train(*message)
        if isinstance(message, Save):
            return {number: worker.state_dict() for number, worker in self._workers.items()}
        self._workers = {number: DQN.from_state_dict(own, self._config) for number, own in message.states.items()}
        return {}

    def _train(
        self, batches: dict[int, Batch], keep: set[int], seed: int
    ) -> dict[int, tuple[Weights, dict[str, float]]]:
        """Returns the new weights and the statistics of those that had updates."""
        self._workers = {number: worker for number, worker in self._workers.items() if number in keep}
        due: dict[int, int] = {}
        for number, batch in batches.items():
            if batch.weights is not None and number in self._workers and batch.inherits:
                self._workers[number].adopt(batch.weights)
            elif batch.weights is not None:
                self._workers[number] = DQN(batch.weights, self._config, batch.span)
            worker = self._workers[number]
            worker.success_rate, worker.mastery = batch.success_rate, batch.mastery
            worker.slips, worker.stake = batch.slips, batch.stake
            for experience, hold, after in batch.experiences:
                worker.store(experience, hold, after, self._task.legal(experience.inputs))
            if batch.updates and len(worker.replay) >= self._config.min_replay:
                due[number] = batch.updates * self._config.gradient_steps
        if not due:
            return {}
        from skills.graph.workers import stack  # A process that only acts has no need of torch.

        workers = [self._workers[number] for number in due]
        reports = stack.train(workers, [*due.values()], self._architecture, np.random.default_rng(seed), self._device)
        return {number: (self._workers[number].weights, result) for number, result in zip(due, reports, strict=True)}
