"""Says which option a policy follows from a node, also from one that the plan does not hold."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from skills.abstraction.nodes import Node
from skills.abstraction.observer import Observer
from skills.graph.options import Option

_MEMORY = 12  # Nodes of the route so far, among which a lost agent looks for its place.


class Recovery:
    """A node off the plan borrows the option of the most similar one, or of an edge that passes nearer still.

    A life may begin just before a hazard. The nearest node then lies beyond it, and that worker has never crossed it.

    After a reward that the route lacks, or one that it missed, no node may be similar at all. The agent is then *lost*,
    and keeps to its route by places on the map and, with automatic nodes, by whatever progress it still shares.
    """

    def __init__(self, options: Iterable[Any], landmarks: Mapping[tuple[Node, Node], Sequence[Node]] | None = None):
        """`landmarks` holds, for an edge's two ends, nodes along the trajectory that it was cut from."""
        self.options = {option[0]: Option(*option) for option in options}
        self._sources = {node: node for node in self.options}  # Each landmark, with the node whose option holds there.
        self._ways: dict[Node, set[Node]] = {}  # The landmarks on the way to each target.
        for source, option in self.options.items():
            for node in (landmarks or {}).get((source, option.target), ()):
                self._sources.setdefault(node, source)
                self._ways.setdefault(option.target, set()).add(node)
        self._similar: dict[Node, Node] = {}
        self._passed: deque[Node] = deque(maxlen=_MEMORY)  # The latest first.

    def begin_episode(self) -> None:
        self._passed.clear()

    def option_for(self, node: Node, observer: Observer) -> Option | None:
        known = self._nearest(node, observer)
        if known is None:
            known = self._by_place(node, observer)
        if known is None or self.options[known].target == node != known:  # The second is the end of the route.
            return None
        self._pass(known)
        return self.options[known]._replace(source=node)

    def counts_as(self, node: Node, option: Option, observer: Observer) -> Node:
        """The option's target, if a lost agent stands in its place, or if the agent is past it. Else `node`."""
        if observer.auto and self._is_past(node, option):
            return option.target
        if node in self.options or option.target not in self.options:
            return node
        spot = observer.spot(node)
        there = spot and spot == observer.spot(option.target) and observer.region(node) is not None
        if not there or self._nearest(node, observer) is not None:
            return node
        if self._passed and observer.unlikeness(node, option.target) > observer.unlikeness(node, self._passed[0]):
            return node  # It has yet to do what the edge does there, such as to open a door.
        self._pass(option.target)
        return option.target

    def _is_past(self, node: Node, option: Option) -> bool:
        """Whether it is on a later part of the route, and not also on the way to the target.

        Automatic nodes do not tell mid-air from the ground, so a jump can clear a target, and its worker would run on.
        """
        if option.via is not None or node not in self._sources or node in self._ways.get(option.target, ()):
            return False
        here, passed = option.target, {option.source}
        while here in self.options and here not in passed and here != self._sources[node]:
            passed.add(here)
            here = self.options[here].target
        return here == self._sources[node] != option.source

    def _pass(self, node: Node) -> None:
        while node in self._passed:  # It has fallen back, so what lay beyond is ahead again.
            self._passed.popleft()
        self._passed.appendleft(node)

    def _nearest(self, node: Node, observer: Observer) -> Node:
        if node in self.options:
            return node
        if node not in self._similar:
            distances = {known: observer.distance(node, known) for known in self._sources}
            near = (known for known in distances if distances[known] < math.inf)
            self._similar[node] = self._sources.get(min(near, key=distances.__getitem__, default=None))
        return self._similar[node]

    def _by_place(self, node: Node, observer: Observer) -> Node:
        """The nearest in its area, of the nodes that it has just passed and the one that it was making for."""
        if not self._passed or (here := observer.spot(node)) is None:
            return None
        spots = {known: observer.spot(known) for known in (*self._passed, self.options[self._passed[0]].target)}
        distances = {
            known: (observer.unlikeness(node, known), math.dist(here[1:], spot[1:]))
            for known, spot in spots.items()
            if known in self.options and spot and spot[0] == here[0]
        }
        return min(distances, key=distances.__getitem__, default=None)
