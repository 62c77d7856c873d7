"""A DQN for each edge: which worker serves which edge, reuse, freezing and thawing, and each round's batches."""

from __future__ import annotations

import functools
import logging
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, ClassVar

import numpy as np

from skills.core.errors import InputError
from skills.graph.interfaces import Workers
from skills.graph.messages import AttemptResult
from skills.graph.model.edge import Demo, Edge, Status
from skills.graph.model.merging import Rekey
from skills.graph.model.planner import Planner
from skills.graph.options import SHARED, Attempt, Experience, Option
from skills.graph.workers.dqn import epsilon, update_chance
from skills.graph.workers.learner import Batch, Learner, Load, Save, Train
from skills.graph.workers.network import Architecture, QPolicy, Weights, input_size

logger = logging.getLogger("skills")
_SETBACKS = 16
_FEW, _MOSTLY = 3, 0.6  # From this count of successes up to this rate, those on slippery ground are put down to luck.
_WORST_SLIP = 0.5  # Its cost, where arriving pays 1.
_FIRST_UPDATES = 40  # On the demos alone, before a new worker's first attempts count.


class DQNWorkers(Workers):
    """Holds every worker's acting weights. Buffers and optimisers live in the processes, and only for `live` edges."""

    saved: ClassVar[tuple[str, ...]] = ("weights", "frozen", "live", "statistics", "created", "skipped_steps", "seed")

    def setup(self) -> None:
        if self.task.controls:
            raise InputError("DQN workers need discrete actions. Drop --edge-workers, or pass --edge-workers ppo.")
        self._policy = self.policy()
        self.weights: dict[int, Weights] = {}
        self.frozen: dict[int, Hashable] = {}  # Each with its move, oldest first.
        self.live: dict[int, int] = {}  # Each `_desk` with its worker, least recently trained first.
        self.statistics: dict[int, dict[str, float]] = {}
        self.created = self.skipped_steps = self.seed = 0
        self._changed: set[int] = set()  # Since the actors were last told.
        self._attempts: dict[Edge, list[AttemptResult]] = {}  # This round's.
        self._pending: dict[int, Batch] = {}  # Sent to be learned with `seed`, by desk.
        self._warned = False

    def policy(self) -> QPolicy:
        task, network = self.task, self._context.network
        if network is None:
            return QPolicy(
                task, Architecture(input_size(task), self.config.worker.hidden, task.actions, task.planes, task.side)
            )
        from skills.graph.workers.user_network import UserArchitecture

        return QPolicy(task, UserArchitecture(network, input_size(task), task.actions))

    def parameters(self, worker: int) -> Weights:
        return self.weights[worker]

    def option(self, edge: Edge) -> Option:
        """An option for the worker that the edge is training or testing. It finds the edge one, if need be."""
        if edge.current is None:
            self._assign(edge)
        assert edge.current is not None
        if edge.status is Status.DEAD:  # Still wanted, so there is no other way.
            edge.assign(self._create(edge), Status.TRAINING)
        chance = epsilon(edge.stint, edge.recent_success_rate, self.config.worker)
        option = edge.option(
            edge.current.worker, practice=True, epsilon=chance if edge.status is Status.TRAINING else 0.0
        )
        return option._replace(record=option.worker not in self.frozen)

    def observe(self, attempt: AttemptResult) -> None:
        if edge := self.graph.edge(attempt.option.source, attempt.option.target):
            self._attempts.setdefault(edge, []).append(attempt)

    def update(self) -> dict[str, float]:
        """Acts on the edges' new statuses, and trains those that were attempted."""
        batches = self._pending = self._close_round()
        if batches:
            self.seed = int(self.rng.integers(2**62))
            self._train(wait=not self._context.actors.overlapping)
        reported = [self.statistics[self.live[number]] for number in batches]
        names = dict.fromkeys(name for statistics in reported for name in statistics if name != "skipped_steps")
        return {name: float(np.mean([own[name] for own in reported if name in own])) for name in names}

    def _record(self, attempt: AttemptResult) -> None:
        option = attempt.option
        if option.aside or (edge := self.graph.edge(option.source, option.target)) is None:
            return
        # Once a borrowed worker has failed, its further attempts in this round are no training of the edge.
        if not (edge.status is Status.TRAINING and edge.current and edge.current.worker in self.frozen):
            edge.record(option.worker, attempt.outcome, attempt.greedy or not self.config.worker.greedy_share)
        if attempt.setback:
            edge.setbacks = [*edge.setbacks[1 - _SETBACKS :], attempt.setback]

    def _thaw(self, edge: Edge) -> None:
        assert edge.best is not None
        partner = self._partner(edge)
        edge.thaw(self._add(self.weights[edge.best.worker]) if partner is None else partner)

    def _rekey(self, rekey: Rekey) -> None:
        """Buffers go by the edges' numbers, so they are dropped. Weights stay."""
        self.live, self._pending = {}, {}
        self._context.actors.cancel()

    def _changes(self) -> dict[int, Any]:
        changed, self._changed = self._changed, set()
        return {worker: self.weights.get(worker) for worker in changed}

    def _learner(self) -> Callable[[], Learner]:
        return functools.partial(
            Learner, self.config.worker, self.task, self._policy.architecture, self._context.device
        )

    def _statistics(self, worker: int) -> dict[str, float]:
        return self.statistics.get(worker, {})

    def _counts(self) -> dict[str, int]:
        frozen = len(self.frozen)
        return {"frozen": frozen, "unfrozen": len(self.weights) - frozen, "skipped_steps": self.skipped_steps}

    def _close_round(self) -> dict[int, Batch]:
        parts: dict[int, list[Batch]] = {}
        for edge, attempts in self._attempts.items():
            if self._trains_alone(edge):
                assert edge.current is not None
                batch = self._batch(edge, [one for one in attempts if one.option.worker == edge.current.worker])
                if self.graph.cells[edge.source].slippery:
                    _allow_for_chance(batch, edge, self._context.planner)
                parts.setdefault(_desk(edge), []).append(batch)
        batches = {desk: Batch.join(own) for desk, own in parts.items()}
        self._attempts = {}
        in_use = {record.worker for edge in self.graph.assigned for record in edge.records}
        in_use |= self._always_exported()
        for worker in [worker for worker in self.weights if worker not in in_use]:
            for table in (self.weights, self.frozen, self.statistics):
                table.pop(worker, None)
            self._changed.add(worker)
        for number in list(self.live)[: -max(self.config.live_workers, len(batches))]:
            del self.live[number]
        return batches

    def _train(self, wait: bool) -> None:
        actors, keep = self._context.actors, set(self.live)
        messages = [Train(share, keep, self.seed + index) for index, share in enumerate(self._split(self._pending))]
        if wait:
            self._take_results(actors.ask(messages))
        else:
            actors.ask_later(messages, self._take_results)

    def _split(self, by_edge: dict[int, Any]) -> list[dict[int, Any]]:
        """Each process's part of a table by desks: those whose workers live with it."""
        actors = self._context.actors
        return [
            {number: value for number, value in by_edge.items() if number % actors.learners == process}
            for process in range(actors.count)
        ]

    def _take_results(self, replies: list[dict[int, tuple[Weights, dict[str, float]]]]) -> None:
        self._pending = {}
        for number, (weights, statistics) in (pair for reply in replies for pair in reply.items()):
            worker = self.live[number]
            self.weights[worker] = weights
            self._changed.add(worker)
            skipped = statistics["skipped_steps"]
            self.skipped_steps += int(skipped)
            own = self.statistics[worker]
            own |= statistics | {"skipped_steps": own.get("skipped_steps", 0.0) + skipped}
            if statistics["max_td_error"] > self.config.worker.large_td_error and not self._warned:
                self._warned = True
                logger.warning(
                    "Worker %d has a TD error of %.3g, where values lie near 1. Check the scale of its inputs, "
                    "or lower --worker.learning-rate.",
                    *(worker, statistics["max_td_error"]),
                )

    def _assign(self, edge: Edge) -> None:
        """Lends the edge a frozen worker of the same move that it has not tried, or else gives it one to train."""
        config, move = self.config.worker, edge.move
        self.graph.assigned[edge] = None
        # Edges cut from trajectories at the same points cross like ground, and the same ground if in the same areas.
        twins = [
            (other.spots == edge.spots, other.best.success_rate, other.best.worker)
            for other in self.graph.assigned
            if config.reuse and all(edge.spots) and other.move == move and other.best and other.best.worker != SHARED
        ]
        if config.reuse and len(edge.tried) != config.reuse_tries:
            peers = [worker for worker, own in self.frozen.items() if own == move and worker not in edge.tried]
            if peers:
                peers.sort(key={worker for same, _, worker in twins if same}.__contains__)
                # With few tries to spend, the newest come first: they were trained where the older ones failed.
                edge.assign(peers[-1 if config.reuse_tries else 0], Status.EVALUATING)
                return
        if (partner := self._partner(edge)) is not None:
            edge.assign(partner, Status.TRAINING)
        elif twins:
            edge.assign(self._add(self.weights[max(twins)[2]]), Status.TRAINING)
        else:
            edge.assign(self._create(edge), Status.TRAINING if self.config.search.demos else Status.EVALUATING)

    def _partner(self, edge: Edge) -> int | None:
        """The worker that other edges of its course are training. A course has at most one."""
        others = (other for other in self.graph.assigned if other is not edge and other.course == edge.course)
        workers = (other.current.worker for other in others if other.current) if edge.course else ()
        return next((worker for worker in workers if worker != SHARED and worker not in self.frozen), None)

    def _create(self, edge: Edge) -> int:
        examples = [experience.inputs for experience, _, _ in self._demonstrations(edge)]
        return self._add(self._policy.architecture.initial(np.concatenate(examples), self.rng))

    def _add(self, weights: Weights) -> int:
        worker, self.created = self.created, self.created + 1
        self.weights[worker] = weights
        self._changed.add(worker)
        return worker

    def _trains_alone(self, edge: Edge) -> bool:
        """Acts on the status of an edge that was attempted. Returns whether its own DQN is to learn from that."""
        assert edge.current is not None
        worker, planner = edge.current.worker, self._context.planner
        if edge.status is Status.TRAINING and worker in self.frozen:
            edge.tried.append(worker)
            self._assign(edge)
        elif edge.status is Status.DEAD:
            self.live.pop(edge.number, None)
            edge.course = 0
        elif edge.slipping:
            self._thaw(edge)
        elif edge.status is Status.RELIABLE and self.config.worker.freeze and worker not in self.frozen:
            if self._partner(edge) is not None:
                worker = edge.current.worker = self._add(self.weights[worker])
            self.frozen[worker] = edge.move
            if not (self.config.edge.sequential and edge.life_lost):  # A thawed copy must not forget its dangers.
                self.live.pop(edge.number, None)
        if edge.status is Status.RELIABLE and edge.kept:
            worth = planner.latest.worth
            if worth(planner.measured(edge, edge.kept)) > worth(planner.measured(edge, edge.current)):
                edge.current = edge.kept
            edge.kept = None
        return (
            edge.current.worker not in self.frozen and edge.current.worker != SHARED and edge.status is not Status.DEAD
        )

    def _batch(self, edge: Edge, attempts: list[AttemptResult]) -> Batch:
        assert edge.current is not None
        config, worker, rate = self.config.worker, edge.current.worker, edge.recent_success_rate
        batch = Batch(success_rate=rate, mastery=edge.mastery, stake=self._stake())
        before, new = self.live.pop(_desk(edge), None), edge.train_count <= len(attempts)
        self.live[_desk(edge)] = worker
        if before != worker:
            batch.weights, batch.span = self.weights[worker], edge.degree if edge.bridge else 1
            batch.inherits = before is not None and bool(edge.kept or edge.course)
        unseen = (before != worker and not batch.inherits) or (edge.course and new)
        if unseen and self.config.search.demos and self.task.hold == 1 and not edge.bridge:
            batch.experiences += self._demonstrations(edge)
            batch.updates = _FIRST_UPDATES * new
        size, made = input_size(self.task), [(one.experience, one.option.hold) for one in attempts]
        fresh = [(one._replace(inputs=one.inputs[:, :size]), hold, 0.0) for one, hold in made if one is not None]
        batch.experiences += fresh
        steps = sum(len(experience.actions) for experience, _, _ in fresh)
        batch.updates += int(self.rng.poisson(steps * config.updates_per_step * update_chance(rate, config)))
        if edge.status is Status.EVALUATING:
            batch.updates = 0
        if fresh:
            self.statistics.setdefault(worker, {}).update(
                epsilon=attempts[-1].option.epsilon,
                success_rate=rate,
                mean_reward=float(np.mean([experience.rewards.sum() for experience, _, _ in fresh])),
            )
        self.statistics.setdefault(worker, {})
        return batch

    def _demonstrations(self, edge: Edge) -> Iterator[tuple[Experience, int, float]]:
        for demo, steps_after in self.graph.demos(edge):
            yield self._experience(edge, demo), 1, steps_after

    def _experience(self, edge: Edge, demo: Demo) -> Experience:
        attempt, count = Attempt(edge.option(0), self.task), len(demo.actions)
        inputs = np.array(
            [
                QPolicy.inputs(self._policy, attempt, *pair)
                for pair in zip(demo.features, (-1, *demo.actions), strict=True)
            ]
        )
        rewards = (np.arange(count) == count - 1).astype(np.float32)
        places = [edge.source] * (count - 1) + [edge.target]
        return Experience(inputs, demo.actions, np.zeros(count, bool), rewards, places, "arrived")

    def _stake(self) -> float:
        """The size of the return, and of the step costs within a worker's horizon."""
        horizon = 1 / max(1 - self.config.worker.gamma, 0.01)
        return abs(self.graph.best_found or 0.0) - self.task.step_cost * horizon or math.inf

    def state_dict(self) -> dict[str, Any]:
        actors = self._context.actors
        learners = {number: state for share in actors.ask([Save()] * actors.count) for number, state in share.items()}
        pending = {number: vars(batch) for number, batch in self._pending.items()}
        return super().state_dict() | {"learners": learners, "pending": pending}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.weights = {worker: Weights(*weights) for worker, weights in self.weights.items()}
        self._changed = set(self.weights)
        self._context.actors.ask([Load(share) for share in self._split(state["learners"])])
        self._pending = {number: Batch.from_plain(plain) for number, plain in state["pending"].items()}
        if self._pending:
            self._train(wait=False)


def _desk(edge: Edge) -> int:
    """The key of the buffers and the optimiser that an edge trains with: its own, or those of its course."""
    return -edge.course or edge.number


def _allow_for_chance(batch: Batch, edge: Edge, planner: Planner) -> None:
    """On slippery ground the best worker fails often, so its success rate must not steer it.

    Imitating lucky attempts would lock in the first action tried, and deaths would cost next to nothing. Actions that
    arrive equally often differ in where they slip to, so a slip is penalised by its landing's planned value.
    """
    successes = sum(edge.past_window)
    if _FEW <= successes < _MOSTLY * len(edge.past_window):
        batch.success_rate = batch.mastery = 1.0
    own = (edge.source, *edge.via, edge.target)
    others = [other for other in planner.graph.edges_from(edge.source) if other.degree == 1 and other.target not in own]
    worth = {other.target: planner.latest.worth(planner.ideal(other)) for other in others}
    best, worst = max(worth.values(), default=0.0), min(worth.values(), default=0.0)
    batch.slips = {node: _WORST_SLIP * (best - value) / (best - worst or 1.0) for node, value in worth.items()}
