"""What an actor writes down for the archive."""

from __future__ import annotations

import numpy as np

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.abstraction.observer import Action
from skills.graph.acting.recorder import Recorder
from skills.graph.messages import GATE, Macro, Request, Result
from skills.simulator.simulator import Step


class TrajectoryRecorder(Recorder):
    """In exploration, reports better arrivals in regions, each with all the actions that led there from reset."""

    def begin(self, request: Request, result: Result) -> None:
        super().begin(request, result)
        start = request.start
        self._actions = bytearray(start.trajectory if start else b"") if request.explores else None
        self._entry, self._features = start and start.entry, self.simulator.moment.view.features
        if self._actions is not None and start is None:
            self._find(self._actions)

    def add(self, action: Action, step: Step, harmful: bool) -> None:
        if self._actions is None:
            return
        if harmful:
            self._forget_doomed()
            return
        assert isinstance(action, int)
        self._actions.append(action)
        if self.task.step_cost:  # Elsewhere a wait costs nothing, and may be what a hazard needs.
            before, self._features = self._features, self.simulator.moment.view.features
            self.looped = np.array_equal(before, self._features)
        ended = bool(nodes.ending_of(step.place))
        if not step.over or step.reward > 0 or ended:
            self._find(self._actions, step.over, ended)

    def _forget_doomed(self) -> None:
        """Takes back the finds that came after control was lost."""
        finds, auto = self.result.finds, self.simulator.observer.auto
        while auto and finds and -finds[-1].rank[1] >= self.simulator.moment.elapsed - auto.description.warning:
            self.known.reported.pop(finds.pop().region, None)

    def _find(self, actions: bytearray, over: bool = False, ended: bool = False) -> None:
        node = self.simulator.moment.view.node
        region = (nodes.GOAL, node) if over else self.simulator.observer.region(node)
        self.result.dwell[region] += 1
        if region is None:
            return
        rank = self.rank(ended)
        for key in (region, (GATE, region)) if not over and self._enters(node, actions) else (region,):
            if self.sets_record(key, rank):
                find = self.visit(node, rank)
                assert find.snapshot is not None
                snapshot = find.snapshot._replace(trajectory=bytes(actions), entry=self._entry)
                self.result.finds.append(find._replace(region=key, snapshot=snapshot))

    def _enters(self, node: Node, actions: bytearray) -> bool:
        """Whether this is the first state in another area. If so, the way through the last one is reported."""
        spot, score = self.simulator.observer.spot(node), self.simulator.moment.score
        if spot is None or (self._entry and self._entry[0][0] == spot[0]):
            return False
        if self._entry:
            start, began, before = self._entry
            self.result.macros.append(Macro(start, spot, score - before, began, bytes(actions[began:])))
        self._entry = spot, len(actions), score
        return True
