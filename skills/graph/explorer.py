"""Where to search next: rarely visited regions first, and in a region, the nodes that were reached fastest."""

from __future__ import annotations

from collections import Counter

import numpy as np

from skills.graph import nodes
from skills.graph.graph import Site, SkillGraph
from skills.graph.nodes import Node


class Explorer:
    def __init__(self, graph: SkillGraph, visit_limit: int | None, rng: np.random.Generator):
        self._graph, self._visit_limit, self._rng = graph, visit_limit, rng
        self._members: dict[Node, list[Node]] = {}
        self._visits: Counter[Node] = Counter()
        for node, site in graph.sites():
            self.add(node, site)

    def add(self, node: Node, site: Site) -> None:
        if not nodes.ending_of(node):
            self._members.setdefault(site.region, []).append(node)
            self._visits[site.region] += site.visits

    def visit(self, node: Node) -> None:
        site = self._graph.site(node)
        site.visits += 1
        self._visits[site.region] += 1

    def exhausted(self, node: Node) -> bool:
        return self._visit_limit is not None and self._graph.site(node).visits >= self._visit_limit

    def choose(self, count: int) -> list[Node]:
        """Up to `count` nodes to search from, with repeats."""
        if not self._members or count <= 0:
            return []
        regions = list(self._members)
        weights = (1.0 + np.fromiter(self._visits.values(), float)) ** -2
        picks = self._rng.choice(len(regions), count, p=weights / weights.sum())
        chosen = [self._choose_within(self._members[regions[index]]) for index in picks]
        return [node for node in chosen if not self.exhausted(node)]

    def _choose_within(self, members: list[Node]) -> Node:
        """Mostly the best arrivals, so that the routes found carry few detours; now and then any other."""
        if len(members) == 1:
            return members[0]
        ranked = sorted(members, key=lambda node: self._graph.site(node).merit or (-np.inf, 0), reverse=True)
        return ranked[(int(self._rng.zipf(2.0)) - 1) % len(ranked)]
