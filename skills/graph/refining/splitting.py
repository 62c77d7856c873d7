"""Splits nodes by a variable that they hide, once an edge is seen to fail for it."""

from __future__ import annotations

from collections import Counter

import numpy as np

from skills.abstraction import nodes
from skills.abstraction.auto.abstraction import AutoAbstraction
from skills.abstraction.nodes import Node
from skills.graph.model.edge import Edge
from skills.graph.model.graph import SkillGraph

_ATTEMPTS, _FAILING = 40, 0.5  # Half as many attempts are enough if none has succeeded.


def hidden_variable(graph: SkillGraph, auto: AutoAbstraction) -> int | None:
    """One that mostly had one value as search crossed a failing edge, and has another where its attempts begin."""
    for edge in graph.assigned:
        enough = _ATTEMPTS if edge.total_successes else _ATTEMPTS // 2
        if edge.train_count < enough or edge.success_rate >= _FAILING or not edge.demos:
            continue
        # A worker that looks ahead may never arrive where the next edge always fails.
        cell = graph.cells[edge.source]
        starts: list[np.ndarray | None] = [arrival.moment.view.features for arrival in cell.arrivals]
        starts = starts or [cell.features]
        for number in auto.description.rivals:
            ((needed, count),) = Counter(auto.reading(demo.features[0], number) for demo in edge.demos).most_common(1)
            met = [start is None or auto.reading(start, number) == needed for start in starts]
            if count >= 0.75 * len(edge.demos) and sum(met) <= _FAILING * len(met):
                return number
    return None


def split(graph: SkillGraph, auto: AutoAbstraction, number: int) -> dict[Node, Node]:
    """Each node becomes the part that holds its best state, and search finds the others. Returns the new keys.

    Arrivals in the other parts are dropped, and so are the edges that were crossed there.
    """
    value = {
        node: 0 if cell.features is None else auto.reading(cell.features, number) for node, cell in graph.cells.items()
    }

    def holds(edge: Edge) -> bool:
        edge.demos = [
            demo
            for demo in edge.demos
            if auto.reading(demo.features[0], number) == auto.reading(demo.features[-2], number) == value[edge.source]
            and auto.reading(demo.features[-1], number) == value[edge.target]
        ]
        edge.setbacks = []
        return bool(edge.demos) and not nodes.ending_of(edge.target)

    for node, cell in graph.cells.items():
        cell.arrivals = [one for one in cell.arrivals if auto.reading(one.moment.view.features, number) == value[node]]
        cell.visits, cell.slippery = 0, False
    graph.edges = list(filter(holds, graph.edges))
    graph.starts.clear()
    return {node: auto.with_value(node, number, own) for node, own in value.items() if own}
