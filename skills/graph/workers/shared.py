"""One goal-conditioned DQN for all edges. An edge on which it keeps failing gets a DQN of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from skills.abstraction.observer import Action
from skills.core.errors import InputError
from skills.graph.messages import Request, Result
from skills.graph.model.edge import Edge, Status
from skills.graph.model.merging import Rekey
from skills.graph.options import SHARED, Attempt, Option, TaskSpec
from skills.graph.workers import goals
from skills.graph.workers.network import Architecture, QArchitecture, QPolicy
from skills.graph.workers.per_edge import DQNWorkers

if TYPE_CHECKING:
    from torch import nn

_ROUTE_RISK = 0.05  # Shared among a route's edges, it is the risk below which an arrival is as good as any.
_LEAST_NEED = 0.2
_FAILING = 0.7  # The success rate below which an edge is handed on, once patience has run out.
_FIRST_UPDATES = 400  # Until it has had these, each step earns one. With fewer, it still confuses the goals.
_MOST_UPDATES = 2000  # In a round. What search found before any reward is learned at the first.


class SharedQPolicy(QPolicy):
    """Inputs end with the goal's code, which an edge's own DQN does not read."""

    def __init__(self, task: TaskSpec, own: QArchitecture, hidden: Sequence[int]):
        super().__init__(task, own)
        self.shared = Architecture(self._size + goals.SIZE, hidden, 2 * task.actions, task.planes, task.side, gain=4)

    def inputs(self, attempt: Attempt, features: np.ndarray, previous: Action) -> np.ndarray:
        code = goals.goal_code(attempt.place, attempt.option.target)
        return np.concatenate((super().inputs(attempt, features, previous), code))

    def module(self, worker: int) -> nn.Module:
        from skills.graph.workers.modules import QModule

        return QModule(
            self.shared if worker == SHARED else self.architecture, self.parameters[worker], self.task.actions
        )

    def _make_function(self, worker: int) -> Callable[[np.ndarray], np.ndarray]:
        if worker == SHARED:
            both = self.shared.q_function(self.parameters[worker])
            return lambda inputs: both(inputs)[:, : self.task.actions]
        own = super()._make_function(worker)
        return lambda inputs: own(inputs[:, : self._size])


class SharedDQNWorkers(DQNWorkers):
    """The shared DQN learns in the main process, from every step of every rollout."""

    saved = ("learner", "owed", "linked", "_need")
    _traces = True
    _policy: SharedQPolicy

    def setup(self) -> None:
        from skills.graph.workers.shared_learner import SharedLearner

        super().setup()
        if self.task.hold > 1:
            raise InputError("The shared DQN cannot hold a target. Pass --edge.hold 1, or --edge-workers dqn.")
        context = self._context
        self.learner = SharedLearner(self.task, self.config.shared, self._policy.shared, context.seed, context.device)
        self.owed = 0.0  # Updates.
        self._need = 1.0  # The share of its updates that it takes. It falls as edges are mastered, or leave it.
        self.linked = 0  # How many of the graph's edges the replay knows.
        self._publish()

    def policy(self) -> SharedQPolicy:
        return SharedQPolicy(self.task, super().policy().architecture, self.config.shared.hidden)

    def option(self, edge: Edge) -> Option:
        if edge.current is None:
            self._assign(edge)
        if not self._is_shared(edge):
            return super().option(edge)
        epsilon = self.config.shared.epsilon * (edge.status is Status.TRAINING)
        return edge.option(SHARED, practice=True, epsilon=epsilon)._replace(record=False, deadly=edge.life_lost)

    def update(self) -> dict[str, float]:
        metrics, plan = super().update(), self._context.planner.latest
        if not self.graph.assigned:
            return metrics
        replay = self.learner.replay
        for edge in self.graph.edges[self.linked :]:
            replay.add_way(edge, planned=False)
        self.linked = len(self.graph.edges)
        for edge in plan.choice.values():
            replay.add_way(edge, planned=True)
        updates, self.owed = min(int(self.owed), _MOST_UPDATES), self.owed % 1
        route = self._context.manager._route(plan)
        served = [edge for edge in route if edge.current is None or self._is_shared(edge)]
        failing = any(edge.success_rate < 1 for edge in served)
        self._need = max(_LEAST_NEED, len(served) / max(1, len(route)) * (1 if failing else 0.5))
        tolerance = _ROUTE_RISK / min(150, max(50, len(route)))
        lengths = [len(edge.script or edge.demos[0].actions) for edge in route if edge.demos]
        haste = min(self.config.shared.haste, 2.5 / float(np.mean(lengths or [1])))
        metrics |= self.learner.train(updates, tolerance, haste)
        self._publish()
        return metrics

    def _learn_from(self, request: Request, result: Result) -> None:
        super()._learn_from(request, result)
        # Steps of the archive's search cross no edge of the graph.
        if result.trace and (result.trace.spans or self._context.builder.cells is self.graph.cells):
            self.learner.replay.add(result.trace, self._stake())
            steps, early = len(result.trace.actions), _FIRST_UPDATES - self.learner.updates - self.owed
            self.owed += max(steps * self.config.shared.updates_per_step * self._need, min(steps, early))

    def _rekey(self, rekey: Rekey) -> None:
        super()._rekey(rekey)
        self.learner.replay.rekey(rekey)
        self.linked = 0

    def _publish(self) -> None:
        self.weights[SHARED] = self.learner.weights
        self._changed.add(SHARED)

    def _is_shared(self, edge: Edge) -> bool:
        return edge.current is not None and edge.current.worker == SHARED

    _sees_ahead = _is_shared

    def _always_exported(self) -> set[int]:
        return {SHARED}

    def _assign(self, edge: Edge) -> None:
        if edge.current is None and not edge.bridge:
            self.graph.assigned[edge] = None
            edge.assign(SHARED, Status.EVALUATING)
        else:
            super()._assign(edge)

    def _create(self, edge: Edge) -> int:
        """An edge's own DQN starts with the shared one's values, in the states that were met there."""
        from skills.graph.workers.distillation import distil

        worker = super()._create(edge)
        if self.learner.updates and len(inputs := self.learner.replay.inputs_along(edge, self.rng)):
            teacher = self._policy.shared.q_function(self.weights[SHARED])(inputs)[:, self.task.actions :]
            own = inputs[:, : -goals.SIZE]
            self.weights[worker] = distil(self._policy.architecture, self.weights[worker], own, teacher)
        return worker

    def _thaw(self, edge: Edge) -> None:
        """Every other time, the shared DQN gets to try again for an edge that has left it."""
        if self._is_shared(edge):
            edge.retrain()
        elif edge.thaws % 2 or edge.bridge or self.graph.cells[edge.source].slippery:
            super()._thaw(edge)
        else:
            edge.thaw(SHARED)

    def _trains_alone(self, edge: Edge) -> bool:
        if not self._is_shared(edge):
            return super()._trains_alone(edge)
        assert edge.current is not None
        recent = [outcome.ending == "arrived" for outcome in edge.current.outcomes[-20:]]
        patient = edge.stint < self._patience(edge)
        if edge.status is Status.RELIABLE:
            edge.kept = None
            if edge.slipping:
                edge.retrain()
        elif edge.kept and not patient:
            edge.current, edge.kept = edge.kept, None
            super()._thaw(edge)
        elif edge.status is Status.DEAD or not (patient or sum(recent) >= _FAILING * len(recent)):
            # Else the planner would hold the shared DQN's attempts against the new worker, and never have it tried.
            edge.train_count = edge.total_successes = 0
            edge.former = edge.current if edge.current.success_rate else None
            super()._assign(edge)
        return False

    def _patience(self, edge: Edge) -> float:
        """It has less where chance rules, on a second try, and in a run whose edges have mostly left it."""
        again = edge.kept is not None or self.graph.cells[edge.source].slippery
        return self.config.shared.patience * (1 / 3 if again else 1) * min(1.0, 2 * self._need) ** 2
