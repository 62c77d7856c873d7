"""Re-keys a graph for a revised abstraction. Edges keep their workers and their records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import networkx as nx

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.abstraction.observer import Spot
from skills.graph.model.cell import Cell, beats
from skills.graph.model.edge import Edge
from skills.graph.model.graph import SkillGraph
from skills.simulator.simulator import Snapshot


@dataclass(frozen=True)
class Rekey:
    """How a revised abstraction names what an earlier one named. Called, it gives a node's new key."""

    node: Callable[[Node], Node]
    region: Callable[[Node], Node]  # Of a new key.
    spot: Callable[[Node], Spot | None]

    def __call__(self, node: Node) -> Node:
        return self.node(node)


def merge_cells(cells: Iterable[Cell], rekey: Rekey, key: Callable[[Cell], Node]) -> dict[Node, Cell]:
    """Of the cells that come to have one `key`, the best is kept, with the visits of all."""
    merged: dict[Node, Cell] = {}
    for cell in cells:
        cell.node, cell.region = rekey(cell.node), rekey.region(rekey(cell.region))
        cell.spot = rekey.spot(nodes.state_of(cell.node))
        cell.best, cell.arrivals = (
            cell.best and _rekeyed(cell.best, rekey),
            [_rekeyed(one, rekey) for one in cell.arrivals],
        )
        if (other := merged.setdefault(key(cell), cell)) is not cell:
            best = merged[key(cell)] = cell if cell.rank and beats(cell.rank, other.rank) else other
            best.visits, best.found_at = cell.visits + other.visits, min(cell.found_at, other.found_at)
    return merged


def merge_graph(graph: SkillGraph, rekey: Rekey) -> None:
    """Of the edges that come to join the same nodes, the one that has arrived most often is kept."""
    cells, kept = merge_cells(list(graph.cells.values()), rekey, lambda cell: cell.node), dict[Any, Edge]()
    for edge in graph.edges:
        looped = edge.source == edge.target
        edge.source, edge.target, edge.via = rekey(edge.source), rekey(edge.target), tuple(map(rekey, edge.via))
        if looped or edge.source != edge.target or edge.reward > 0:
            ends = edge.source, edge.target
            kept[ends] = max(kept.get(ends, edge), edge, key=lambda one: one.total_successes)
    graph.cells.clear()
    graph.digraph.clear()
    for cell in cells.values():
        graph.add_node(cell)
    graph.edges = list(kept.values())
    if any(edge.waypoints for edge in graph.edges):
        graph.edges = _without_cycles(graph.edges)
    for number, edge in enumerate(graph.edges):
        graph.digraph.add_edge(edge.source, edge.target, edge=edge)
        edge.number = number
        edge.spots = (cells[edge.source].spot, cells[edge.target].spot) if edge.waypoints else edge.spots
        edge.waypoints, edge.setbacks = (
            [_rekeyed(one, rekey) for one in own] for own in (edge.waypoints, edge.setbacks)
        )
        for record in edge.records:
            record.outcomes = [outcome._replace(landing=rekey(outcome.landing)) for outcome in record.outcomes]
    graph.assigned = {edge: None for edge in graph.assigned if graph.edge(edge.source, edge.target) is edge}
    graph.rewarding = dict.fromkeys(map(rekey, graph.rewarding))
    graph.starts = Counter(map(rekey, graph.starts.elements()))


def _without_cycles(edges: list[Edge]) -> list[Edge]:
    """A trajectory pays each reward once, but a plan would go round a cycle in it for ever, and never learn the rest.

    Edges are in the order in which they were cut, so every node stays within reach. The only reward is never dropped.
    """
    forward, kept = nx.DiGraph(), []
    for edge in edges:
        forward.add_nodes_from((edge.source, edge.target))
        if not nx.has_path(forward, edge.target, edge.source):
            forward.add_edge(edge.source, edge.target)
            kept.append(edge)
    return kept if any(edge.reward > 0 for edge in kept) else edges


def _rekeyed(snapshot: Snapshot, rekey: Rekey) -> Snapshot:
    view, entry = snapshot.moment.view, None
    if snapshot.entry and snapshot.entry.region is not None:
        region = rekey.region(rekey(snapshot.entry.region))
        spot = rekey.spot(region)
        entry = snapshot.entry._replace(region=region) if spot and spot[0] == snapshot.entry.door[0] else None
    return snapshot._replace(moment=snapshot.moment._replace(view=view._replace(node=rekey(view.node))), entry=entry)
