"""The skill graph itself: a networkx DiGraph with a Site on each node and an Edge on each edge."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import numpy as np

from skills.graph import nodes
from skills.graph.config import EdgeConfig
from skills.graph.edge import Demo, Edge
from skills.graph.nodes import Node
from skills.graph.perception import Spot
from skills.graph.trips import Merit, Report, beats
from skills.graph.world import Snapshot

_QUICK = 5  # A burst that dies within this many steps began from a doomed state.


@dataclass
class Site:
    """What is known of a node."""

    name: str
    region: Node
    found_at: int  # The run's step count at its discovery.
    spot: Spot | None = None
    visits: int = 0
    merit: Merit | None = None  # Of the best arrival.
    anchor: Snapshot | None = None  # That arrival.
    quick_deaths: int = 0  # Bursts in a row that died just after leaving the anchor.
    arrivals: list[Snapshot] = field(default_factory=list)  # Where workers last entered it.
    positions: np.ndarray | None = None  # For a pilot: the sum of those seen in it, and then their count.
    slippery: bool = False  # Whether one action, from one state in it, has led to two different nodes.

    @property
    def centre(self) -> np.ndarray:
        assert self.positions is not None
        return self.positions[:-1] / self.positions[-1]

    def offer(self, merit: Merit, snapshot: Snapshot | None, haste: float = 0.0) -> bool:
        """Makes an arrival the anchor, if it is the best so far."""
        if not beats(merit, self.merit, haste):
            return False
        self.merit, self.anchor, self.quick_deaths = merit, snapshot, 0
        return True

    def doomed(self, burst: Report) -> bool:
        """The fastest arrival is often a doomed one. After three quick deaths in a row, any arrival may replace it."""
        self.quick_deaths = self.quick_deaths + 1 if burst.died and burst.steps <= _QUICK else 0
        if self.quick_deaths >= 3:
            self.merit = None
        return self.merit is None

    def to_plain(self) -> dict[str, Any]:
        arrivals = [arrival.to_plain() for arrival in self.arrivals]
        return vars(self) | {"anchor": self.anchor and self.anchor.to_plain(), "arrivals": arrivals}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Site:
        site = cls(**plain)
        site.anchor = plain["anchor"] and Snapshot.from_plain(plain["anchor"])
        site.arrivals = [Snapshot.from_plain(arrival) for arrival in plain["arrivals"]]
        return site


class SkillGraph:
    def __init__(self, config: EdgeConfig, step_cost: float):
        self.config, self.step_cost = config, step_cost
        self.digraph = nx.DiGraph()
        self.starts: Counter[Node] = Counter()
        self.prizes: dict[Node, None] = {}  # The nodes that an edge worth having leads to, as an ordered set.
        self.edges: list[Edge] = []  # In order of discovery.
        self.maps: dict[str, np.ndarray] = {}  # A picture of each area.
        self.now = 0  # The run's step count, which dates new edges.

    def __contains__(self, node: Node) -> bool:
        return node in self.digraph

    def site(self, node: Node) -> Site:
        return self.digraph.nodes[node]["site"]

    def sites(self) -> Iterator[tuple[Node, Site]]:
        return iter(self.digraph.nodes(data="site"))

    def edge(self, source: Node, target: Node) -> Edge | None:
        data = self.digraph.get_edge_data(source, target)
        return data and data["edge"]

    def edges_from(self, node: Node) -> list[Edge]:
        return [data["edge"] for data in self.digraph.succ[node].values()]

    def edges_into(self, node: Node) -> list[Edge]:
        return [data["edge"] for data in self.digraph.pred[node].values()]

    def edges_toward(self, targets: Iterable[Node], within: set[Node] | None = None) -> list[Edge]:
        """Every edge that lies on some path to one of `targets`, by way of the nodes `within`, if they are given."""
        queue, found = list(targets), []
        seen = set(queue)
        for node in queue:
            for edge in self.edges_into(node):
                if within is not None and edge.source not in within:
                    continue
                found.append(edge)
                if edge.source not in seen:
                    seen.add(edge.source)
                    queue.append(edge.source)
        return found

    def add_node(self, node: Node, site: Site) -> None:
        self.digraph.add_node(node, site=site)

    def add_edge(self, source: Node, target: Node, via: tuple[Node, ...] = ()) -> Edge:
        edge = Edge(source, target, self.config, via, len(self.edges))
        edge.found_at = self.now
        self.digraph.add_edge(source, target, edge=edge)
        self.edges.append(edge)
        return edge

    def add_crossing(self, source: Node, target: Node, reward: float, duration: int, paid: bool) -> Edge:
        edge = self.edge(source, target) or self.add_edge(source, target)
        edge.note_crossing(reward, duration)
        if paid or (self.step_cost < 0 and nodes.ending_of(target)):
            self.prizes[target] = None
        return edge

    def note_slip(self, edge: Edge, demo: Demo) -> None:
        """Marks the edge's source as slippery if the last step of this demo has also led elsewhere."""
        self.site(edge.source).slippery |= any(
            other.actions[-1] == demo.actions[-1] and np.array_equal(other.features[-2], demo.features[-2])
            for sibling in self.edges_from(edge.source)
            if sibling is not edge
            for other in sibling.demos
        )

    def add_shortcut(self, first: Edge, second: Edge) -> Edge | None:
        """An edge that does the work of two, so that one worker sees what its arrival costs further on."""
        via = (*first.via, first.target, *second.via)
        path = (first.source, *via, second.target)
        if len(via) >= self.config.max_degree or len(set(path)) < len(path) or self.edge(path[0], path[-1]):
            return None
        edge = self.add_edge(path[0], path[-1], via)
        edge.reward, edge.duration = first.reward + second.reward, first.duration + second.duration
        edge.life_lost = first.life_lost or second.life_lost
        return edge

    def add_bridge(self, route: list[Edge]) -> Edge | None:
        if len(route) < 2 or self.edge(route[0].source, route[-1].target):
            return None
        via = [node for part in route for node in (part.source, *part.via)][1:]
        edge = self.add_edge(route[0].source, route[-1].target, tuple(via))
        edge.reward, edge.duration = sum(part.reward for part in route), sum(part.duration for part in route)
        edge.bridge = True
        return edge

    def parts(self, edge: Edge) -> list[Edge]:
        """The edges of degree 1 that an edge spans."""
        path = (edge.source, *edge.via, edge.target)
        return [part for pair in zip(path, path[1:], strict=False) if (part := self.edge(*pair))]  # noqa: RUF007

    def demos(self, edge: Edge) -> list[tuple[Demo, float]]:
        """The demos of an edge's parts, each with the steps that remain after it."""
        parts = self.parts(edge)
        remaining = [sum(later.duration for later in parts[index + 1 :]) for index in range(len(parts))]
        return [(demo, left) for part, left in zip(parts, remaining, strict=True) for demo in part.demos]

    def state_dict(self) -> dict[str, Any]:
        return {
            "sites": [(node, site.to_plain()) for node, site in self.sites()],
            "edges": [(edge.source, edge.target, edge.state_dict()) for edge in self.edges],
            "starts": dict(self.starts),
            "prizes": list(self.prizes),
            "maps": self.maps,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for node, plain in state["sites"]:
            self.add_node(node, Site.from_plain(plain))
        for source, target, edge_state in state["edges"]:
            self.add_edge(source, target).load_state_dict(edge_state)
        self.starts, self.prizes = Counter(state["starts"]), dict.fromkeys(state["prizes"])
        self.maps = state["maps"]
