"""Plans over measured outcomes: value iteration on a semi-Markov process whose actions are edges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.core.state import Stateful
from skills.graph.model.edge import TRUSTED, Edge, Record, Status
from skills.graph.model.graph import SkillGraph

# A worker that ran out of time is likely to do so again, so a retry is counted as worth only this share.
_RETRY = 0.5
_MOST_SWEEPS = 3000
_LARGE, _NEARBY = 3000, 400  # Edges above which most rounds plan near the last route alone, and on how many more nodes.


class Branch(NamedTuple):
    """One way for an attempt to go. An edge's value is the sum of reward + weight * the landing's value."""

    landing: Node  # None for an episode that goes nowhere from here.
    chance: float
    reward: float  # Already multiplied by the chance.
    weight: float  # The chance times the discount.


@dataclass
class Plan:
    values: dict[Node, float]
    choice: dict[Node, Edge]
    occupancy: dict[Node, float]  # Expected visits in an episode from reset.
    floor: float  # The value of a node with no plan.

    def worth(self, branches: Sequence[Branch]) -> float:
        return sum(branch.reward + branch.weight * self.value(branch.landing) for branch in branches)

    def route(self, node: Node) -> list[Edge]:
        """The edges from `node` on, if each of them succeeds."""
        route: dict[Edge, None] = {}
        while (edge := self.choice.get(node)) and edge not in route:
            route[edge], node = None, edge.target
        return list(route)

    def value(self, node: Node) -> float:
        return 0.0 if nodes.ending_of(node) else self.values.get(node, self.floor)


class Planner(Stateful):
    saved = ("scope", "widen_at")

    def __init__(self, graph: SkillGraph, discount: float):
        self.graph, self.discount = graph, discount
        self.floor = graph.step_cost / (1 - discount)
        self.latest = Plan({}, {}, {}, self.floor)  # The plan that this round's rollouts were chosen by.
        # A large graph is planned whole only now and then, so that the cost for each step does not grow with it.
        self.scope: set[Node] | None = None
        self.widen_at = 0
        self._cache: dict[Edge, tuple[object, list[Branch]]] = {}

    def forget(self) -> None:
        """For a graph whose nodes have changed."""
        self.latest, self.scope, self._cache = Plan({}, {}, {}, self.floor), None, {}

    def measured(self, edge: Edge, record: Record | None) -> list[Branch]:
        """What a worker has been seen to do. A short record that has passed no test is padded with timeouts."""
        timeout = [Branch(edge.source, 1.0, 0.0, self.discount**edge.limit)]
        timeout = _blend(timeout, [Branch(None, 1.0, 0.0, self.discount**edge.limit)], _RETRY)
        timeout[0] = timeout[0]._replace(reward=self.graph.step_cost * edge.limit)
        if record is None or not record.outcomes:
            return timeout
        outcomes, branches = self._cache.get(edge, (None, []))
        if outcomes is not record.outcomes:  # The list is replaced whenever it changes.
            sums: dict[Node, list[float]] = {}
            for ending, landing, reward, duration in record.outcomes:
                # Off the graph, as after a lost life, the policy finds its way back to about where it was.
                off_graph = landing not in self.graph and not nodes.ending_of(landing)
                landing, again = edge.source if off_graph else landing, off_graph or ending == "timeout"
                shares = ((landing, _RETRY), (None, 1 - _RETRY)) if again else ((landing, 1.0),)
                for place, share in shares:
                    total = sums.setdefault(place, [0.0, 0.0, 0.0])
                    share /= len(record.outcomes)
                    total[0] += share
                    total[1] += share * self._discounted(reward, duration)
                    total[2] += share * self.discount**duration
            branches = [Branch(place, *total) for place, total in sums.items()]
            self._cache[edge] = record.outcomes, branches
        tested = edge.status is Status.RELIABLE or record is edge.kept
        return branches if tested else _blend(branches, timeout, len(record.outcomes) / TRUSTED)

    def ideal(self, edge: Edge, spared: float = 0.0) -> list[Branch]:
        """The edge as it would be if it never failed, and took `spared` fewer steps."""
        duration, reward = edge.duration - spared, edge.reward - spared * self.graph.step_cost
        return [Branch(edge.target, 1.0, self._discounted(reward, duration), self.discount**duration)]

    def optimistic(self, edge: Edge, switching_cost: float = 0.0) -> list[Branch]:
        """What training may yet make of the edge: an optimistic prior that fades as attempts go by.

        An edge that still needs training is charged up to `switching_cost` steps.
        """
        if edge.current is None:
            return self.ideal(edge, -switching_cost)
        optimism = 0.5 ** ((edge.train_count / (edge.config.patience * edge.degree)) ** 2)
        if edge.status is Status.RELIABLE or edge.kept:
            optimism = 0.0
        # Never quite none, so that the only way to a reward is tried again.
        least = 1e-4 if edge.status is Status.DEAD else 1e-2 if edge.status is not Status.RELIABLE else 0.0
        measured = self.measured(edge, edge.best)
        if edge.waypoints and least and not self.graph.step_cost:
            # A trajectory's edge is mostly the only way on, so what its failures cost must not end its practice.
            measured = [b._replace(reward=max(0.0, b.reward)) if b.landing != edge.target else b for b in measured]
        return _blend(self.ideal(edge, -switching_cost / 2), measured, max(optimism, least))

    def proven_plan(self) -> Plan:
        """The best that the workers can do now."""
        edges = [edge for edge in self.graph.edges_toward(self.graph.rewarding, self.scope) if edge.best]
        return solve(edges, lambda edge: self.measured(edge, edge.best), self.graph, self.floor)

    def optimistic_plan(self, switching_cost: float = 0.0) -> Plan:
        """The best that they might do after training."""
        graph = self.graph
        if graph.now >= self.widen_at:
            self.scope = None
        edges = graph.edges_toward(graph.rewarding, self.scope)
        plan = solve(edges, lambda edge: self.optimistic(edge, switching_cost), graph, self.floor)
        if self.scope is None and len(edges) > _LARGE:
            self.scope, self.widen_at = self._surroundings(plan), graph.now + len(edges) // 2
        return plan

    def ideal_plan(self) -> Plan:
        """The best way over single crossings, if none ever failed."""
        edges = [edge for edge in self.graph.edges_toward(self.graph.rewarding) if edge.degree == 1]
        return solve(edges, self.ideal, self.graph, self.floor)

    def prospect(self, plan: Plan) -> float:
        """How much better than having no plan an episode from reset is."""
        starts = self.graph.starts
        return sum(count * (plan.value(node) - self.floor) for node, count in starts.items()) / max(1, starts.total())

    def plan_toward(self, goal: Node, usable: Callable[[Edge], bool] = lambda edge: True) -> Plan:
        """The optimistic way to a node, with no regard for reward."""

        def model(edge: Edge) -> list[Branch]:
            return [
                Branch(None, chance, weight, 0.0) if landing == goal else Branch(landing, chance, 0.0, weight)
                for landing, chance, _, weight in self.optimistic(edge)
            ]

        edges = [edge for edge in self.graph.edges_toward([goal]) if edge.source != goal and usable(edge)]
        return solve(edges, model, self.graph, 0.0)

    def _surroundings(self, plan: Plan) -> set[Node]:
        """The nodes that episodes visit, those with a worker, and the nearest others, each with its way on."""
        graph = self.graph
        queue = [node for node, occupancy in plan.occupancy.items() if occupancy > 1e-4]
        queue += [edge.source for edge in graph.edges if edge.best]
        scope, most = set(queue), len(queue) + _NEARBY
        for node in queue:
            onward = [plan.choice[node]] if node in plan.choice else []
            for edge in graph.edges_from(node) if len(scope) < most else onward:
                if edge.target not in scope:
                    scope.add(edge.target)
                    queue.append(edge.target)
        return scope

    def _discounted(self, reward: float, duration: float) -> float:
        """Step costs are spread over the attempt, and the rest of the reward is taken to come at its end."""
        costs = self.graph.step_cost * duration
        return self.floor * (1 - self.discount**duration) + (reward - costs) * self.discount ** (duration - 1)


def solve(edges: Sequence[Edge], model: Callable[[Edge], Sequence[Branch]], graph: SkillGraph, floor: float) -> Plan:
    """Chooses an edge for each node that has one better than `floor`, and finds how often each node is then visited."""
    index: dict[Node, int] = {}
    sources = np.array([index.setdefault(edge.source, len(index)) for edge in edges], int)
    if not index:
        return Plan({}, {}, {}, floor)
    nowhere, ended = len(index), len(index) + 1

    def slot(node: Node) -> int:
        return index.get(node, ended if nodes.ending_of(node) else nowhere)

    rows = [
        (number, slot(landing), chance, reward, weight)
        for number, edge in enumerate(edges)
        for landing, chance, reward, weight in model(edge)
    ]
    table = np.array(rows).T
    owner, landing, (reward, weight) = table[0].astype(int), table[1].astype(int), table[3:]
    rewards = np.bincount(owner, reward, len(edges))
    aim = np.array([slot(edge.target) for edge in edges])[owner]
    # A stray counts for no more than the target. Else a plan would gamble on lucky strays, which come from states
    # of the node that the plan itself may never reach, and go round in circles. A slip, though, can be counted on.
    firm = np.array([not graph.cells[node].slippery for node in index])
    capped = (aim < nowhere) & (landing != ended) & firm[sources[owner]]

    # From below, values settle in about as many sweeps as the longest route has edges.
    values = np.append(np.full(len(index) + 1, floor), 0.0)
    for _ in range(_MOST_SWEEPS + len(index)):
        worth = rewards + np.bincount(
            owner, weight * np.minimum(values[landing], np.where(capped, values[aim], np.inf)), len(edges)
        )
        previous = values.copy()
        np.maximum.at(values, sources, worth)
        if np.all(values - previous <= 1e-6 * (values - floor)):
            break

    ranked = np.lexsort((-worth, sources))
    best = ranked[np.searchsorted(sources[ranked], np.arange(len(index)))]
    best = best[worth[best] > floor + 1e-9 * abs(floor)]
    taken = np.isin(owner, best)
    origin, landing, weight = sources[owner[taken]], landing[taken], weight[taken]
    arriving = np.array([*(graph.starts[node] for node in index), 0, 0]) / max(1, graph.starts.total())
    occupancy = arriving.copy()
    for _ in range(_MOST_SWEEPS // 10 + len(index)):
        arriving = np.bincount(landing, weight * arriving[origin], len(occupancy))
        occupancy += arriving
        if arriving.sum() < 1e-4:
            break
    choice = {edges[number].source: edges[number] for number in best}
    return Plan(
        dict(zip(index, values.tolist(), strict=False)),
        choice,
        dict(zip(index, occupancy.tolist(), strict=False)),
        floor,
    )


def _blend(first: list[Branch], second: list[Branch], share: float) -> list[Branch]:
    if share <= 0 or share >= 1:
        return second if share <= 0 else first
    return [
        Branch(landing, chance * part, reward * part, weight * part)
        for branches, part in ((first, share), (second, 1 - share))
        for landing, chance, reward, weight in branches
    ]
