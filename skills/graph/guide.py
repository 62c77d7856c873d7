"""Says which order a policy follows from a node, also from one that the plan does not hold."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from skills.graph.attempt import Order
from skills.graph.nodes import Node
from skills.graph.perception import Perception

_MEMORY = 12  # Nodes of the route so far, among which a lost agent looks for its place.


class Guide:
    """A node off the plan borrows the order of the most similar one, or of the edge whose trail passes nearer still.

    A life may begin just before a hazard. The nearest node then lies beyond it, and that worker has never crossed it.

    After a reward that the route lacks, or one that it missed, no node may be similar at all. The agent is then *lost*,
    and keeps to its route by places on the map alone.
    """

    def __init__(self, orders: Sequence[Any], trails: Mapping[tuple[Node, Node], Sequence[Node]] | None = None):
        """`trails` holds, for an edge's two ends, nodes along the trail that it was cut from."""
        self.orders = {order[0]: Order(*order) for order in orders}
        self._sources = {node: node for node in self.orders}  # Each landmark, with the node whose order holds there.
        for source, order in self.orders.items():
            for node in (trails or {}).get((source, order.target), ()):
                self._sources.setdefault(node, source)
        self._similar: dict[Node, Node] = {}
        self._passed: deque[Node] = deque(maxlen=_MEMORY)  # The latest first.

    def begin_episode(self) -> None:
        self._passed.clear()

    def order_for(self, node: Node, perception: Perception) -> Order | None:
        known = self._nearest(node, perception)
        if known is None:
            known = self._by_place(node, perception)
        if known is None or self.orders[known].target == node != known:  # The second is the end of the route.
            return None
        self._pass(known)
        return self.orders[known]._replace(source=node)

    def counts_as(self, node: Node, order: Order, perception: Perception) -> Node:
        """The order's target, if a lost agent stands in its place. Else `node`."""
        if node in self.orders or order.target not in self.orders:
            return node
        spot = perception.spot(node)
        there = spot and spot == perception.spot(order.target) and perception.region(node) is not None
        if not there or self._nearest(node, perception) is not None:
            return node
        self._pass(order.target)
        return order.target

    def _pass(self, node: Node) -> None:
        while node in self._passed:  # It has fallen back, so what lay beyond is ahead again.
            self._passed.popleft()
        self._passed.appendleft(node)

    def _nearest(self, node: Node, perception: Perception) -> Node:
        if node in self.orders:
            return node
        if node not in self._similar:
            distances = {known: perception.distance(node, known) for known in self._sources}
            near = (known for known in distances if distances[known] < math.inf)
            self._similar[node] = self._sources.get(min(near, key=distances.__getitem__, default=None))
        return self._similar[node]

    def _by_place(self, node: Node, perception: Perception) -> Node:
        """The nearest in its area, of the nodes that it has just passed and the one that it was making for."""
        if not self._passed or (here := perception.spot(node)) is None:
            return None
        spots = {known: perception.spot(known) for known in (*self._passed, self.orders[self._passed[0]].target)}
        distances = {
            known: math.dist(here[1:], spot[1:])
            for known, spot in spots.items()
            if known in self.orders and spot and spot[0] == here[0]
        }
        return min(distances, key=distances.__getitem__, default=None)
