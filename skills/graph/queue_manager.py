"""The published manager (Liu et al., 2020): it grows the feasible set, the nodes that reliable edges reach."""

from __future__ import annotations

import heapq
from typing import Any

from skills.graph import nodes
from skills.graph.config import GraphConfig
from skills.graph.edge import Edge, Status
from skills.graph.explorer import Explorer
from skills.graph.manager import Manager
from skills.graph.nodes import Node
from skills.graph.planner import Planner
from skills.graph.roster import Roster
from skills.graph.trips import Briefing, Report, Trip

Goal = tuple[Node, Node]  # An edge to learn, or (node, None) for a node to explore from.
_EPISODES = 5  # In a round: the published runs had five environments side by side.


class QueueManager(Manager):
    """Two queues hold the same goals. The second adds the reward of the way there, and a coin picks between them."""

    def __init__(self, planner: Planner, roster: Roster, explorer: Explorer, config: GraphConfig, restores: bool):
        super().__init__(planner, roster, explorer, config, restores)
        self.feasible: dict[Node, float] = {}  # Each with the reward of the reliable path that first reached it.
        self._queues: tuple[list[Any], list[Any]] = ([], [])  # Heaps of (-score, ticket, goal).
        self._tickets: dict[Goal, int] = {}  # An entry counts only while it holds its goal's ticket.
        self._issued = self._edges_seen = 0
        self._taken: list[Goal] = []

    def trips(self, spent: int, total: int) -> list[Trip]:
        for goal in self._taken:
            self._push(goal)
        for start in self.graph.starts:
            self._admit(start, 0.0)
        while self._edges_seen < len(self.graph.edges):
            edge = self.graph.edges[self._edges_seen]
            self._edges_seen += 1
            self._push((edge.source, edge.target))
            if edge.degree == 1:
                self._add_shortcuts(edge)
        self._taken = [popped for _ in range(_EPISODES) if (popped := self._pop())]
        if self._taken:
            return [self._episode(*goal) for goal in self._taken]
        return [self._trip("walk", None, self.planner.proven_plan().orders(), search=True)]

    def hear(self, trip: Trip, report: Report, briefing: Briefing) -> None:
        for node in report.bursts:
            self.explorer.visit(node)
        for attempt in report.tries:
            edge = self.graph.edge(attempt.order.source, attempt.order.target)
            assert edge is not None
            if edge.status is Status.RELIABLE and edge.source in self.feasible:
                self._admit(edge.target, self.feasible[edge.source] + edge.reward)

    def score(self, goal: Goal) -> float:
        source, target = goal
        edge = None if target is None else self.graph.edge(source, target)
        if edge is None:
            return -max(self.graph.site(source).visits - 100, 0)
        progress = self.config.success_weight * edge.total_successes - edge.train_count
        return 2000 + progress - 100 * (edge.degree - 1) ** 2 - 5000 * (not self._has_gain(edge))

    def _has_gain(self, edge: Edge) -> bool:
        """Whether the edge pays, or opens the way to a node that no feasible node borders."""

        def beyond(node: Node) -> bool:
            borders = (other.source in self.feasible for other in self.graph.edges_into(node) if other.degree == 1)
            return node not in self.feasible and not any(borders)

        onward = (other.target for other in self.graph.edges_from(edge.target) if other.degree == 1)
        return edge.target in self.graph.prizes or any(map(beyond, onward))

    def _qualifies(self, goal: Goal) -> bool:
        source, target = goal
        if source not in self.feasible or nodes.ending_of(source):
            return False
        if target is None:
            return not self.explorer.exhausted(source)
        edge = self.graph.edge(source, target)
        open_ = edge is not None and edge.status not in (Status.RELIABLE, Status.DEAD)
        return open_ and (target not in self.feasible or source == target)

    def _push(self, goal: Goal) -> None:
        if self._qualifies(goal):
            self._tickets[goal] = self._issued = self._issued + 1
            edge = None if goal[1] is None else self.graph.edge(*goal)
            score, reward = self.score(goal), self.feasible[goal[0]] + (edge.reward if edge else 0.0)
            heapq.heappush(self._queues[0], (-score, self._issued, goal))
            heapq.heappush(self._queues[1], (-score - reward, self._issued, goal))

    def _pop(self) -> Goal | None:
        queue = self._queues[self.rng.integers(2)]
        while queue:
            _, ticket, goal = heapq.heappop(queue)
            if self._tickets.get(goal) == ticket:
                del self._tickets[goal]
                if self._qualifies(goal):
                    return goal
        return None

    def _admit(self, node: Node, reward: float) -> None:
        if node not in self.feasible:
            self.feasible[node] = reward
            self._push((node, None))
            for edge in self.graph.edges_from(node):
                self._push((node, edge.target))
                self._extend(edge)

    def _add_shortcuts(self, new: Edge) -> None:
        """Shortcuts matter only from feasible nodes, so the others get theirs when they are admitted."""
        self._extend(new)
        for before in self.graph.edges_into(new.source):
            if before.source in self.feasible and (shortcut := self.graph.add_shortcut(before, new)):
                self._extend(shortcut)

    def _extend(self, edge: Edge) -> None:
        """Walks breadth first from the end of an edge, and links its source to each node that is not yet feasible."""
        queue = [edge] if edge.source in self.feasible else []
        for first in queue:
            for second in self.graph.edges_from(first.target):
                wanted = second.degree == 1 and second.target not in self.feasible
                if wanted and (shortcut := self.graph.add_shortcut(first, second)):
                    queue.append(shortcut)

    def _episode(self, source: Node, target: Node) -> Trip:
        """Reaches the goal's node, attempts its edge if it has one, and explores from wherever that ends."""
        start, route, last = None, {}, None
        if self.restores:
            start = self._arrival(source, anchor_share=0.0)
        else:
            plan = self.planner.plan_toward(source, lambda edge: edge.status is Status.RELIABLE)
            route = {node: self.roster.practice_order(edge) for node, edge in plan.choice.items()}
        if target is not None and (edge := self.graph.edge(source, target)):
            last = route[source] = self.roster.practice_order(edge)
        return self._trip("practice" if last else "search", start, route, search=True, last=last)

    def state_dict(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("feasible", "_queues", "_tickets", "_issued", "_edges_seen", "_taken")
        }
