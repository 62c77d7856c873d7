"""The default manager. It searches until a reward is known, then spends steps where they add most to the return."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from skills.graph.actor import Purpose, Report, Trip
from skills.graph.attempt import Order
from skills.graph.config import GraphConfig
from skills.graph.edge import Edge, Status
from skills.graph.explorer import Explorer
from skills.graph.nodes import Node
from skills.graph.planner import Plan, Planner
from skills.graph.roster import Roster
from skills.graph.world import Snapshot

_ROUND = 600  # Steps in a round that has no edge to practise.
_DRILL = 96  # Steps of practice for an edge in a round.
_RARE = 1e-4  # An edge that fewer episodes than this would use gets no worker.
_RIVALS = 4  # A reliable edge is thawed unless this many edges in training have more to gain.
_HASTE = 0.2  # The share of its time that more training might spare an edge.


class Manager:
    """What both managers have: the parts that they steer, and ways to start a trip."""

    def __init__(self, planner: Planner, roster: Roster, explorer: Explorer, config: GraphConfig, restores: bool):
        self.graph, self.planner, self.roster, self.explorer = planner.graph, planner, roster, explorer
        self.config, self.restores, self.rng = config, restores, roster.rng

    def trips(self) -> list[Trip]:
        """The next round's trips: at least one."""
        raise NotImplementedError

    def hear(self, trip: Trip, report: Report) -> None:
        """Called for each trip, once the graph has taken in its report."""

    def state_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def _trip(self, purpose: Purpose, start: Snapshot | None, route: dict[Node, Order], **options: Any) -> Trip:
        return Trip(purpose, start, route, int(self.rng.integers(2**62)), **options)

    def _arrival(self, node: Node, anchor_share: float) -> Snapshot | None:
        """A state to start from in a node: search's best arrival, or one that a worker made."""
        site = self.graph.site(node)
        if not site.arrivals or self.rng.random() < anchor_share:
            return site.anchor
        return site.arrivals[self.rng.integers(len(site.arrivals))]


class RouteManager(Manager):
    def __init__(self, planner: Planner, roster: Roster, explorer: Explorer, config: GraphConfig, restores: bool):
        super().__init__(planner, roster, explorer, config, restores)
        # A trip's length is not known beforehand, so each purpose has an account of steps, and a running mean.
        self._credit: dict[Purpose, float] = {"search": 0.0, "practice": 0.0, "walk": 0.0}
        self._length: dict[Purpose, float] = dict.fromkeys(self._credit, float(config.search.burst))

    def trips(self) -> list[Trip]:
        if not self.graph.prizes:
            return self._searches(self._afford("search", _ROUND)) or self._searches(1)
        plan = self.planner.latest = self.planner.hopeful_plan()
        edges = self._edges_to_practise(plan)
        if self.restores:
            trips = [trip for edge in edges for trip in self._drills(edge)]
            steps = sum(min(_DRILL, 16 * edge.duration) for edge in edges)
        else:
            steps = _ROUND * bool(edges)
            route = self._practice_route(plan)
            trips = [self._trip("practice", None, route) for _ in range(self._afford("practice", steps))]
        search, walk = self.config.search.share, self.config.walk_share
        total = steps / max(0.1, 1 - search - walk) if edges else _ROUND / max(0.1, search + walk)
        # Where the plan leads nowhere, only search can help.
        trips += self._searches(self._afford("search", total * search))
        if walks := self._afford("walk", total * walk):
            route = {
                node: edge.order(edge.best.worker)
                for node, edge in self.planner.proven_plan().choice.items()
                if edge.best
            }
            trips += [self._trip("walk", None, route) for _ in range(walks)]
        return trips or self._searches(1)

    def hear(self, trip: Trip, report: Report) -> None:
        if trip.purpose != "practice" or not self.restores:
            self._credit[trip.purpose] -= report.steps
            self._length[trip.purpose] += 0.2 * (report.steps - self._length[trip.purpose])

    def _afford(self, purpose: Purpose, steps: float) -> int:
        self._credit[purpose] = min(self._credit[purpose], steps) + steps
        return max(0, math.ceil(self._credit[purpose] / self._length[purpose]))

    def _edges_to_practise(self, plan: Plan) -> list[Edge]:
        """The plan's unreliable edges, those with most to gain first. If they are few, reliable ones are thawed."""
        gains = {edge: self._gain(edge, plan) for node, edge in plan.choice.items() if plan.flow[node] > _RARE}
        for edge in gains:
            failures = edge.train_count - edge.total_successes
            if edge.status is not Status.RELIABLE and failures >= self.config.edge.patience * edge.degree**2:
                self._expand(edge, plan)
        weak = [edge for edge in gains if edge.status is not Status.RELIABLE]
        polish = {edge: gain / 2**edge.thaws for edge, gain in gains.items() if edge.status is Status.RELIABLE}
        for edge in sorted(polish, key=lambda edge: -polish[edge])[:_RIVALS]:
            if polish[edge] > 1e-9 and sum(gains[rival] >= polish[edge] for rival in weak) < _RIVALS:
                if edge.thaws or edge.life_lost:
                    self._expand(edge, plan)
                self.roster.thaw(edge)
                weak.append(edge)
        # Weighted sampling without replacement. An edge that has a worker already comes before opening another.
        keys = {edge: self.rng.exponential() / (1e-12 + gains[edge]) / (10 if edge.current else 1) for edge in weak}
        return sorted(weak, key=lambda edge: keys[edge])[: self.config.stack]

    def _gain(self, edge: Edge, plan: Plan) -> float:
        """What an episode from reset would gain if the edge never failed, and were a little faster."""
        ideal, measured = self.planner.ideal(edge, _HASTE), self.planner.measured(edge, edge.best)
        return plan.flow[edge.source] * max(0.0, plan.worth(ideal) - plan.worth(measured))

    def _expand(self, edge: Edge, plan: Plan) -> None:
        """Adds shortcuts that start one edge sooner and end one later, in case the node's border is the trouble."""
        if after := plan.choice.get(edge.target):
            self.graph.add_shortcut(edge, after)
        feeding = [other for other in self.graph.edges_into(edge.source) if plan.choice.get(other.source) is other]
        if feeding:
            self.graph.add_shortcut(max(feeding, key=lambda other: plan.flow[other.source]), edge)

    def _drills(self, edge: Edge) -> list[Trip]:
        route = {edge.source: self.roster.practice_order(edge)}
        assert edge.current is not None
        recent = [outcome.duration for outcome in edge.current.outcomes[-5:]]
        count = round(_DRILL / np.mean(recent)) if recent else 2
        training = edge.status is Status.TRAINING
        trips = []
        for _ in range(min(16, max(2, count))):
            start = self._arrival(edge.source, anchor_share=0.1 * training)
            # A start node is entered by a reset, as well as by workers.
            if self.graph.starts[edge.source] > 0.2 * self.graph.starts.total() and self.rng.random() < 0.5:
                start = None
            trips.append(self._trip("practice", start, route, attempts=1))
        return trips

    def _practice_route(self, plan: Plan) -> dict[Node, Order]:
        wanted = (edge for node, edge in plan.choice.items() if edge.current or plan.flow[node] > _RARE)
        return {edge.source: self.roster.practice_order(edge) for edge in wanted}

    def _searches(self, count: int) -> list[Trip]:
        """Bursts from chosen nodes. One in ten starts from reset instead, to find the other start nodes."""
        targets = self.explorer.choose(int(self.rng.binomial(count, 0.9)))
        trips = [self._trip("search", None, {}, search=True) for _ in range(count - len(targets))]
        for node in targets:
            self.explorer.visit(node)
            if self.restores:
                trips.append(self._trip("search", self._arrival(node, anchor_share=0.7), {}, search=True))
            else:
                trips.append(
                    self._trip("search", None, self._practice_route(self.planner.plan_toward(node)), search=True)
                )
        return trips

    def state_dict(self) -> dict[str, Any]:
        return {"credit": self._credit, "length": self._length}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._credit, self._length = state["credit"], state["length"]
