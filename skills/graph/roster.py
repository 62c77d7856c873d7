"""Which worker serves which edge: hiring, reuse, freezing and thawing, and each round's lessons."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from skills.graph.attempt import Attempt, Experience, Order, Rules
from skills.graph.config import GraphConfig
from skills.graph.crew import Lesson
from skills.graph.edge import Demo, Edge, Status
from skills.graph.graph import SkillGraph
from skills.graph.network import Weights
from skills.graph.planner import Planner
from skills.graph.trips import Try
from skills.graph.worker import epsilon, update_chance

logger = logging.getLogger("skills")
_SETBACKS = 16
_FEW, _MOSTLY = 3, 0.6  # From this count of successes up to this rate, those on slippery ground are put down to luck.
_WORST_SLIP = 0.5  # Its cost, where arriving pays 1.
_FIRST_UPDATES = 40  # On the demos alone, before a new worker's first lesson counts.


class Roster:
    """Holds every worker's acting weights. Buffers and optimisers live with the crews, and only for `live` edges."""

    def __init__(self, graph: SkillGraph, rules: Rules, config: GraphConfig, rng: np.random.Generator):
        self.graph, self.rules, self.config, self.rng = graph, rules, config, rng
        self.architecture = rules.architecture(config.worker.hidden)
        self.weights: dict[int, Weights] = {}
        self.changed: set[int] = set()  # Since the actors were last told.
        self.frozen: dict[int, Hashable] = {}  # Each with its move, oldest first.
        self.live: dict[int, int] = {}  # Edges' numbers, least recently taught first, each with its worker.
        self.statistics: dict[int, dict[str, float]] = {}
        self.staffed: dict[Edge, None] = {}
        self.hired = self.skipped_steps = 0
        self._lessons: dict[Edge, list[Try]] = {}
        self._warned = False

    def order(self, edge: Edge, worker: int) -> Order:
        """An order as a policy carries it out. Its script, the edge's trail, is a last resort."""
        return edge.order(worker)._replace(script=edge.waypoints[0].trail if edge.waypoints else b"")

    def shared(self) -> dict[int, Weights]:
        """The workers that a policy needs whatever its edges."""
        return {}

    def usable(self) -> list[Edge]:
        """The edges that a policy keeps, on its plan or not, for going to any node."""
        return [edge for edge in self.staffed if edge.best and edge.best.success_rate >= 0.5]

    def practice_order(self, edge: Edge) -> Order:
        """An order for the worker that the edge is training or testing. It finds the edge one, if need be."""
        if edge.current is None:
            self._staff(edge)
        assert edge.current is not None
        if edge.status is Status.DEAD:  # Still wanted, so there is no other way.
            edge.assign(self._hire(edge), Status.TRAINING)
        chance = epsilon(edge.stint, edge.recent_success_rate, self.config.worker)
        order = edge.order(
            edge.current.worker, practice=True, epsilon=chance if edge.status is Status.TRAINING else 0.0
        )
        return order._replace(record=order.worker not in self.frozen)

    def thaw(self, edge: Edge) -> None:
        assert edge.best is not None
        edge.thaw(self._add(self.weights[edge.best.worker]))

    def record(self, attempt: Try) -> None:
        edge = self.graph.edge(attempt.order.source, attempt.order.target)
        assert edge is not None
        # Once a borrowed worker has failed, its further attempts in this round are no training of the edge.
        dismissed = edge.status is Status.TRAINING and edge.current and edge.current.worker in self.frozen
        if not dismissed and not attempt.order.aside:
            edge.record(attempt.order.worker, attempt.outcome, attempt.greedy or not self.config.worker.greedy_share)
        if attempt.setback and not attempt.order.aside:
            edge.setbacks = [*edge.setbacks[1 - _SETBACKS :], attempt.setback]
        self._lessons.setdefault(edge, []).append(attempt)

    def close_round(self, planner: Planner) -> dict[int, Lesson]:
        """Acts on the edges' new statuses, and says what their workers are to learn, by the edges' numbers."""
        lessons = {}
        for edge, tries in self._lessons.items():
            self._review(edge, planner)
            assert edge.current is not None
            worker = edge.current.worker
            if worker not in self.frozen and edge.status is not Status.DEAD:
                lessons[edge.number] = self._lesson(edge, [one for one in tries if one.order.worker == worker])
                if self.graph.site(edge.source).slippery:
                    _allow_for_luck(lessons[edge.number], edge, planner)
        self._lessons = {}
        in_use = {record.worker for edge in self.staffed for record in (edge.current, edge.kept) if record}
        for worker in [worker for worker in self.weights if worker not in in_use]:
            for table in (self.weights, self.frozen, self.statistics):
                table.pop(worker, None)
            self.changed.add(worker)
        for number in list(self.live)[: -max(self.config.live_workers, len(lessons))]:
            del self.live[number]
        return lessons

    def take_results(self, results: dict[int, tuple[Weights, dict[str, float]]]) -> None:
        for number, (weights, statistics) in results.items():
            worker = self.live[number]
            self.weights[worker] = weights
            self.changed.add(worker)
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

    def _staff(self, edge: Edge) -> None:
        """Lends the edge a frozen worker of the same move that it has not tried, or else gives it a new one."""
        config, move = self.config.worker, edge.move
        self.staffed[edge] = None
        if config.reuse and len(edge.tried) != config.reuse_tries:
            peers = [worker for worker, own in self.frozen.items() if own == move and worker not in edge.tried]
            if peers:
                # With few tries to spend, the newest come first: they were trained where the older ones failed.
                edge.assign(peers[-1 if config.reuse_tries else 0], Status.EVALUATING)
                return
        # Edges cut from trails at the same two spots cross the same ground, so training goes on from there.
        twins = [other.best for other in self.staffed if config.reuse and all(edge.spots) and other.spots == edge.spots]
        if twin := max(filter(None, twins), key=lambda record: record.success_rate, default=None):
            edge.assign(self._add(self.weights[twin.worker]), Status.TRAINING)
        else:
            edge.assign(self._hire(edge), Status.TRAINING if self.config.search.demos else Status.EVALUATING)

    def _hire(self, edge: Edge) -> int:
        examples = [experience.inputs for experience, _, _ in self._demonstrations(edge)]
        return self._add(self.architecture.initial(np.concatenate(examples), self.rng))

    def _add(self, weights: Weights) -> int:
        worker, self.hired = self.hired, self.hired + 1
        self.weights[worker] = weights
        self.changed.add(worker)
        return worker

    def _review(self, edge: Edge, planner: Planner) -> None:
        assert edge.current is not None
        worker = edge.current.worker
        if edge.status is Status.TRAINING and worker in self.frozen:
            edge.tried.append(worker)
            self._staff(edge)
        elif edge.status is Status.DEAD:
            self.live.pop(edge.number, None)
        elif edge.slipping:
            self.thaw(edge)
        elif edge.status is Status.RELIABLE and self.config.worker.freeze and worker not in self.frozen:
            self.frozen[worker] = edge.move
            if not (self.config.edge.sequential and edge.life_lost):  # A thawed copy must not forget its dangers.
                self.live.pop(edge.number, None)
        if edge.status is Status.RELIABLE and edge.kept:
            worth = planner.latest.worth
            if worth(planner.measured(edge, edge.kept)) > worth(planner.measured(edge, edge.current)):
                edge.current = edge.kept
            edge.kept = None

    def _lesson(self, edge: Edge, tries: list[Try]) -> Lesson:
        assert edge.current is not None
        config, worker, rate = self.config.worker, edge.current.worker, edge.recent_success_rate
        lesson = Lesson(success_rate=rate, mastery=edge.mastery)
        before = self.live.pop(edge.number, None)
        self.live[edge.number] = worker
        if before != worker:
            lesson.weights, lesson.span = self.weights[worker], edge.degree if edge.bridge else 1
            lesson.inherits = before is not None and edge.kept is not None
            if self.config.search.demos and self.rules.hold == 1 and not edge.bridge and not lesson.inherits:
                lesson.experiences += self._demonstrations(edge)
                lesson.updates = _FIRST_UPDATES * (edge.train_count <= len(tries))
        fresh = [(one.experience, one.order.hold, 0.0) for one in tries if one.experience is not None]
        lesson.experiences += fresh
        steps = sum(len(experience.actions) for experience, _, _ in fresh)
        lesson.updates += int(self.rng.poisson(steps * config.updates_per_step * update_chance(rate, config)))
        if edge.status is Status.EVALUATING:
            lesson.updates = 0
        if fresh:
            self.statistics.setdefault(worker, {}).update(
                epsilon=tries[-1].order.epsilon,
                success_rate=rate,
                mean_reward=float(np.mean([experience.rewards.sum() for experience, _, _ in fresh])),
            )
        self.statistics.setdefault(worker, {})
        return lesson

    def _demonstrations(self, edge: Edge) -> Iterator[tuple[Experience, int, float]]:
        for demo, steps_after in self.graph.demos(edge):
            yield self._experience(edge, demo), 1, steps_after

    def _experience(self, edge: Edge, demo: Demo) -> Experience:
        attempt, count = Attempt(edge.order(0), self.rules), len(demo.actions)
        inputs = np.array([attempt.inputs(*pair) for pair in zip(demo.features, (-1, *demo.actions), strict=True)])
        rewards = (np.arange(count) == count - 1).astype(np.float32)
        places = [edge.source] * (count - 1) + [edge.target]
        return Experience(inputs, demo.actions, np.zeros(count, bool), rewards, places, "arrived")

    def state_dict(self) -> dict[str, Any]:
        plain = ("weights", "frozen", "live", "statistics", "hired", "skipped_steps")
        return {name: getattr(self, name) for name in plain} | {"staffed": [edge.number for edge in self.staffed]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.weights = {worker: Weights(*weights) for worker, weights in self.weights.items()}
        self.changed = set(self.weights)
        self.staffed = dict.fromkeys(self.graph.edges[number] for number in state["staffed"])


def _allow_for_luck(lesson: Lesson, edge: Edge, planner: Planner) -> None:
    """On slippery ground the best worker fails often, so its success rate must not steer it.

    Imitating lucky attempts would lock in the first action tried, and deaths would cost next to nothing. Actions that
    arrive equally often differ in where they slip to, so each slip costs by how little the plan makes of its landing.
    """
    successes = sum(edge.past_window)
    if _FEW <= successes < _MOSTLY * len(edge.past_window):
        lesson.success_rate = lesson.mastery = 1.0
    own = (edge.source, *edge.via, edge.target)
    others = [other for other in planner.graph.edges_from(edge.source) if other.degree == 1 and other.target not in own]
    worth = {other.target: planner.latest.worth(planner.ideal(other)) for other in others}
    best, worst = max(worth.values(), default=0.0), min(worth.values(), default=0.0)
    lesson.slips = {node: _WORST_SLIP * (best - value) / (best - worst or 1.0) for node, value in worth.items()}
