"""What an actor writes down for the graph builder as it goes."""

from __future__ import annotations

import math
from typing import Any

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.abstraction.observer import Action
from skills.graph.messages import Request, Result, Sync, Visit
from skills.graph.model.cell import Rank, beats
from skills.graph.options import TaskSpec
from skills.simulator.simulator import Simulator, Step


class Known:
    """What a process has been told of the graph, so that it reports only news."""

    def __init__(self) -> None:
        self.ranks: dict[Node, Rank | None] = {}
        self.documented: set[tuple[Node, Node]] = set()
        self.exhausted: set[Node] = set()
        self.pictured: set[str] = set()
        self.reported: dict[Node, Rank] = {}  # In this job.
        self.time_penalty = 0.0

    def update(self, sync: Sync) -> None:
        if sync.description:  # The keys have changed, and all that still holds comes again.
            self.ranks, self.documented, self.exhausted = {}, set(), set()
        self.ranks |= sync.ranks
        self.documented |= sync.documented
        self.exhausted |= sync.exhausted
        self.time_penalty, self.reported = sync.time_penalty, {}


class Recorder:
    def __init__(self, simulator: Simulator, task: TaskSpec, known: Known):
        self.simulator, self.task, self.known = simulator, task, known
        self.result = Result()
        self.looped = False  # Whether the last step came back to a state.
        self.trajectory = bytearray()  # The actions since reset, if it keeps them.

    def begin(self, request: Request, result: Result) -> None:
        """Called with the simulator at the rollout's start."""
        self.result, self.looped = result, False

    def add(self, action: Action, step: Step, harmful: bool) -> None:
        """Called after each step."""

    def mark(self) -> Any:
        """What `rewind` needs, if the rollout goes back to its present state."""

    def rewind(self, mark: Any) -> None:
        """Called when it has."""

    def visit(self, node: Node, rank: Rank) -> Visit:
        """The present arrival in `node`."""
        observer, ended = self.simulator.observer, nodes.ending_of(node)
        region, snapshot = (node, None) if ended else (observer.region(node), self.simulator.snapshot())
        spot = observer.spot(node)
        if spot and spot[0] not in self.known.pictured:
            self.known.pictured.add(spot[0])
            self.result.pictures[spot[0]] = observer.adapter.picture()
        return Visit(node, observer.name(node), region, spot, rank, snapshot)

    def rank(self, ended: bool = False) -> Rank:
        """Of the present state. Where steps cost, an episode that has `ended` is spared those that were left."""
        moment, limit, cost = self.simulator.moment, self.simulator.limit, self.task.step_cost
        gain = moment.score - cost * moment.elapsed
        if gain:  # Sums in another order differ in their last digits.
            gain = round(gain, 9 - math.floor(math.log10(abs(gain) + abs(moment.score))))
        if moment.elapsed > limit:  # No episode collects what a clock that was wound back allows.
            gain = min(gain, 0.0)
        elif ended and cost:
            gain -= cost * (limit - moment.elapsed + 1)
        return gain, -moment.elapsed

    def sets_record(self, key: Node, rank: Rank) -> bool:
        known = self.known
        if not beats(rank, known.reported.get(key) or known.ranks.get(key), known.time_penalty):
            return False
        known.reported[key] = rank
        return True
