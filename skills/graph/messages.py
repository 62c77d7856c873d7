"""What an actor is asked to do, and what it reports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from skills.abstraction.auto.description import Description
from skills.abstraction.nodes import Node
from skills.abstraction.observer import Action, Spot
from skills.graph.model.cell import Rank
from skills.graph.model.edge import Demo
from skills.graph.options import Ending, Experience, Option, Outcome
from skills.simulator.simulator import Door, Snapshot

if TYPE_CHECKING:
    from skills.graph.acting.policies import ExplorationPolicy

Purpose = Literal["search", "practice", "trial", "flat"]
GATE = "<gate>"  # In the archive, (GATE, region) keeps the best arrival that has just entered the region's area.

SINCE = "<since>"  # And (SINCE, origin, region) the best of those with one origin, as Entry has it.


@dataclass(slots=True)
class Request:
    """Asks for one rollout."""

    purpose: Purpose
    start: Snapshot | None  # None starts from reset.
    seed: int
    wait: int = 0  # Idle steps to take first, so that hazards are met at another phase.
    explores: bool = False
    origin: Node = None  # The region of the cell that an explorer chose.


@dataclass(slots=True)
class FollowRoute(Request):
    """Attempts options while `route` has one for the node at hand. Then it explores, if asked to."""

    route: dict[Node, Option] = field(default_factory=dict)
    attempts: int | None = None  # The most to make.
    last: Option | None = None  # An option after which the route is left.


@dataclass(slots=True)
class Trial(Request):
    """Plays as the exported policy would."""

    route: dict[Node, Option] = field(default_factory=dict)
    landmarks: dict[tuple[Node, Node], list[Node]] = field(default_factory=dict)  # As Recovery takes them.
    whole: int = 0  # If set, it plays on for up to this many steps, whatever goes wrong.


@dataclass(slots=True)
class FlatPlay(Request):
    """The flat worker plays, for up to `most` steps. The other two are as Option has them."""

    most: int = 0
    epsilon: float = 0.0
    persistence: int = 1


@dataclass(slots=True)
class Replay(Request):
    """Takes the given actions, with no stickiness."""

    actions: Sequence[Action] = ()


@dataclass(slots=True)
class Demonstration(Replay):
    """A user's actions, from a reset with the request's seed."""


@dataclass(slots=True)
class Segmentation(Request):
    """Replays a trajectory that search found, and cuts it into edges."""

    trajectory: bytes = b""
    stops: frozenset[Node] = frozenset()  # The graph's safe nodes.


class Visit(NamedTuple):
    """An arrival that may be its cell's best."""

    node: Node
    name: str
    region: Node
    spot: Spot | None
    rank: Rank
    snapshot: Snapshot | None


class Crossing(NamedTuple):
    source: Node
    target: Node
    reward: float
    paid: bool  # Whether its last step had a positive reward.
    demo: Demo


class Macro(NamedTuple):
    """A macro-action: the actions that led from the entrance of an area to that of another."""

    start: Door
    end: Door
    gain: float
    began: int  # Steps after reset.
    actions: bytes
    gate: Node = None  # The region at that entrance.


class Segment(NamedTuple):
    crossing: Crossing
    waypoints: list[Snapshot]  # States along it, each with the actions that remain as its trajectory.
    safe: bool  # Whether the agent can stand still at its end.
    heading: tuple[int, ...] = ()  # The signs of its move, as far as it keeps to the area that it starts in.


class AttemptResult(NamedTuple):
    option: Option
    outcome: Outcome
    greedy: bool
    experience: Experience | None
    arrival: Snapshot | None
    setback: Snapshot | None = None  # A state shortly before its death.


class Trace(NamedTuple):
    """The T steps of a rollout."""

    features: np.ndarray  # [T + 1, F]
    places: list[Node]  # [T + 1]
    chosen: list[Action]  # [T + 1]: the action that was chosen before each state, or -1.
    actions: np.ndarray  # [T]: those that ran.
    rewards: np.ndarray  # [T]
    harmful: np.ndarray  # [T] bool
    spans: dict[int, tuple[Option, Ending | None]]  # The steps of attempts that may pass other nodes.


@dataclass
class Result:
    """What happened in a rollout."""

    steps: int = 0
    taken_back: int = 0  # Of those steps, by going back to an earlier state.
    start: Node = None  # Set if it began with a reset.
    destination: Node = None  # The goal that this reset named.
    attempts: list[AttemptResult] = field(default_factory=list)
    bursts: list[Node] = field(default_factory=list)  # Where each burst of exploration began.
    features: list[np.ndarray] = field(default_factory=list)  # After each step of those, if the explorer asks.
    trace: Trace | None = None  # If the run asks for them.
    score: float = 0.0  # Of the episode, at the rollout's end.
    elapsed: int = 0  # The episode's steps by then.
    rewarded: int = 0  # Steps that had a reward, and did not end the episode.
    varied: bool = False  # Whether any reward was other than the usual cost of a step.
    died: bool = False
    harms: list[np.ndarray] = field(default_factory=list)  # Features that led up to each, even if it was taken back.
    revived: bool = False  # Whether the signs of a death proved false.
    penalised: bool = False
    best_score: float | None = None  # The highest score at a reward, or at an end worth having.
    # The rest is written by the builder's recorder.
    visits: list[Visit] = field(default_factory=list)  # To the graph's nodes.
    crossings: list[Crossing] = field(default_factory=list)
    positions: dict[Node, np.ndarray] = field(default_factory=dict)  # As Cell has them.
    pictures: dict[str, np.ndarray | None] = field(default_factory=dict)  # Of areas that this actor had not seen.
    finds: list[Visit] = field(default_factory=list)  # To the archive's regions.
    dwell: Counter[Node] = field(default_factory=Counter)  # Steps of search in each region.
    macros: list[Macro] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)


@dataclass
class Sync:
    """What has changed since an actor's last job."""

    parameters: dict[int, Any] = field(default_factory=dict)  # By worker. None for one that is gone.
    exploration: ExplorationPolicy | None = None
    ranks: dict[Node, Rank | None] = field(default_factory=dict)  # Only better arrivals are reported.
    documented: set[tuple[Node, Node]] = field(default_factory=set)  # Edges that need no more demos.
    exhausted: set[Node] = field(default_factory=set)  # Nodes at their visit limit.
    time_penalty: float = 0.0  # As `beats` takes it.
    traces: bool = False
    description: Description | None = None  # Of an automatic abstraction.
    flat: dict[str, Any] | None = None  # What a FlatPolicy is made from.


class Job(NamedTuple):
    """One call to a process: rollouts in at most `budget` steps, and then a message for its learner."""

    sync: Sync | None = None
    requests: Sequence[Request] = ()
    budget: int = 0
    message: Any = None


class JobResult(NamedTuple):
    results: list[Result]  # Requests that did not fit the budget have none.
    rebuilding_steps: int  # Spent on snapshots that a checkpoint could not hold.
    reply: Any
