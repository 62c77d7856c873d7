"""What an actor is asked to do, and what it reports. All of it is plain data."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from skills.graph.attempt import Experience, Order, Outcome
from skills.graph.edge import Demo
from skills.graph.network import Weights
from skills.graph.nodes import Node
from skills.graph.perception import Spot
from skills.graph.world import Snapshot

Purpose = Literal["search", "practice", "walk"]
GATE = "<gate>"  # In the archive, (GATE, region) keeps the best arrival that has just entered the region's area.
Merit = tuple[float, int]  # Of an arrival: its score less the usual step costs, and minus its steps.


def beats(new: Merit, old: Merit | None, haste: float = 0.0) -> bool:
    """Whether an arrival is better than another, if each step saved is worth `haste`."""
    return old is None or (new[0] + haste * new[1], new[1]) > (old[0] + haste * old[1], old[1])


class Survey(NamedTuple):
    """Asks for a trail that search found to be replayed, and cut into edges."""

    trail: bytes
    stops: frozenset[Node]  # The graph's safe nodes.


class Trip(NamedTuple):
    """Follows `route` while it has an order for the node at hand, and then searches, if asked to."""

    purpose: Purpose
    start: Snapshot | None  # None starts from reset.
    route: dict[Node, Order]
    seed: int
    attempts: int | None = None  # The most to make.
    search: bool = False
    last: Order | None = None  # An order after which the route is left.
    wait: int = 0  # Idle steps to take first, so that hazards are met at another phase.
    survey: Survey | None = None
    script: bytes = b""  # Actions that search takes in place of random ones.


@dataclass
class Briefing:
    """What has changed since an actor's last job."""

    weights: dict[int, Weights | None] = field(default_factory=dict)  # None for a worker that is gone.
    merits: dict[Node, Merit | None] = field(default_factory=dict)  # Only better arrivals are reported.
    documented: set[tuple[Node, Node]] = field(default_factory=set)  # Edges that need no more demos.
    exhausted: set[Node] = field(default_factory=set)  # Nodes at their visit limit.
    haste: float = 0.0  # As `beats` takes it.


class Sighting(NamedTuple):
    node: Node
    name: str
    region: Node
    spot: Spot | None
    merit: Merit
    snapshot: Snapshot | None


class Crossing(NamedTuple):
    source: Node
    target: Node
    reward: float
    paid: bool  # Whether its last step had a positive reward.
    demo: Demo


class Passage(NamedTuple):
    """Actions that led from the entrance of an area to that of another."""

    start: Spot
    end: Spot
    gain: float
    began: int  # Steps after reset.
    actions: bytes


class Leg(NamedTuple):
    """A stretch of a surveyed trail."""

    crossing: Crossing
    waypoints: list[Snapshot]  # States along it, each with the actions that remain as its trail.
    safe: bool  # Whether the agent can stand still at its end.


class Try(NamedTuple):
    order: Order
    outcome: Outcome
    greedy: bool
    experience: Experience | None
    arrival: Snapshot | None
    setback: Snapshot | None = None  # A state shortly before its death.


@dataclass
class Report:
    """What happened on a trip."""

    steps: int = 0
    start: Node = None  # Set if the trip began with a reset.
    destination: Node = None  # The goal that this reset named.
    sightings: list[Sighting] = field(default_factory=list)
    crossings: list[Crossing] = field(default_factory=list)
    finds: list[Sighting] = field(default_factory=list)  # The best arrivals in regions, for the archive.
    passages: list[Passage] = field(default_factory=list)
    dwell: Counter[Node] = field(default_factory=Counter)  # Steps of search in each region.
    positions: dict[Node, np.ndarray] = field(default_factory=dict)  # For a pilot: their sum, and then their count.
    legs: list[Leg] = field(default_factory=list)
    tries: list[Try] = field(default_factory=list)
    bursts: list[Node] = field(default_factory=list)  # Where each burst of search began.
    pictures: dict[str, np.ndarray | None] = field(default_factory=dict)  # Of areas that this actor had not seen.
    died: bool = False
    penalised: bool = False
    best_score: float | None = None  # The highest score at a reward, or at an end worth having.
