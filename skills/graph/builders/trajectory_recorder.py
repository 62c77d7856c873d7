"""What an actor writes down for the archive."""

from __future__ import annotations

from typing import Any

import numpy as np

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.abstraction.observer import Action
from skills.graph.acting.recorder import Recorder
from skills.graph.messages import GATE, SINCE, Macro, Request, Result
from skills.simulator.simulator import Entry, Step

_DOOMED = 3  # A state this many steps before a death is mostly past saving.


class TrajectoryRecorder(Recorder):
    """In exploration, reports better arrivals in regions, each with all the actions that led there from reset."""

    def begin(self, request: Request, result: Result) -> None:
        super().begin(request, result)
        start, view = request.start, self.simulator.moment.view
        self._explores, self.trajectory = request.explores, bytearray(start.trajectory if start else b"")
        self._entry, self._features = start and start.entry, view.features
        self._ground, self._paid = view.node, 0.0  # The last node that had a region, and the rewards since.
        self._paid_at = -_DOOMED
        if request.explores and start is None:
            self._find()

    def add(self, action: Action, step: Step, harmful: bool) -> None:
        if not self._explores:
            return
        assert isinstance(action, int)
        self.trajectory.append(action)
        if harmful:
            self._forget_doomed()
            return
        if step.reward > 0:
            self._paid, self._paid_at = self._paid + step.reward, self.simulator.moment.elapsed
        if self.task.step_cost:  # Elsewhere a wait costs nothing, and may be what a hazard needs.
            before, self._features = self._features, self.simulator.moment.view.features
            self.looped = np.array_equal(before, self._features)
        ended = bool(nodes.ending_of(step.place))
        if not step.over or step.reward > 0 or ended:
            self._find(step.over, ended)

    def mark(self) -> Any:
        return len(self.trajectory), self._entry, self._features, self._ground, self._paid, self._paid_at

    def rewind(self, mark: Any) -> None:
        steps, self._entry, self._features, self._ground, self._paid, self._paid_at = mark
        del self.trajectory[steps:]

    def _forget_doomed(self) -> None:
        """Takes back the finds that came after control was lost, or just before unless they are a reward's."""
        finds, lost = self.result.finds, self.simulator.moment.elapsed - self.simulator.observer.warning
        since = lost if lost - _DOOMED <= self._paid_at else lost - _DOOMED
        while finds and -finds[-1].rank[1] >= since:
            self.known.reported.pop(finds.pop().region, None)

    def _find(self, over: bool = False, ended: bool = False) -> None:
        node = self.simulator.moment.view.node
        region = (nodes.GOAL, node) if over else self.simulator.observer.region(node)
        if region is None:
            return
        if self._entry and not over:
            if self._paid and self._has_progressed(self._ground, node):
                self._entry = self._entry._replace(origin=(self._entry.door[0], self._paid))
            region = (SINCE, self._entry.origin, region) if self._entry.origin else region
        self._ground, self._paid = node, 0.0
        self.result.dwell[region] += 1
        rank = self.rank(ended)
        for key in (region, (GATE, region)) if not over and self._enters(node, region) else (region,):
            if self.sets_record(key, rank):
                find = self.visit(node, rank)
                assert find.snapshot is not None
                snapshot = find.snapshot._replace(trajectory=bytes(self.trajectory), entry=self._entry)
                self.result.finds.append(find._replace(region=key, snapshot=snapshot))

    def _has_progressed(self, before: Node, after: Node) -> bool:
        """Whether a part of the node has changed that makes another region of the same spot, as a key does.

        Two keys may look alike there, and the holder of one would then keep the holder of the other out of its ground.
        An automatic abstraction hides no such difference.
        """
        observer = self.simulator.observer
        if observer.auto or not (type(before) is type(after) is tuple and len(before) == len(after)):
            return False
        mixed = ((*before[:index], part, *before[index + 1 :]) for index, part in enumerate(after))
        spot, region = observer.spot(before), observer.region(before)
        return any(observer.spot(node) == spot and observer.region(node) != region for node in mixed)

    def _enters(self, node: Node, region: Node) -> bool:
        """Whether this is the first state in another area. If so, the way through the last one is reported."""
        spot, score, last = self.simulator.observer.spot(node), self.simulator.moment.score, self._entry
        if spot is None or (last and last.door[0] == spot[0]):
            return False
        door = spot[0], last.door[0] if last else None
        if last:
            actions = bytes(self.trajectory[last.step :])
            self.result.macros.append(Macro(last.door, door, score - last.score, last.step, actions, last.region))
        self._entry = Entry(door, len(self.trajectory), score, region, last and last.origin)
        return True
