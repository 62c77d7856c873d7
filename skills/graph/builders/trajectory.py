"""The builder for routes of thousands of steps. Search fills an archive, whose best trajectories become edges."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any

from skills.abstraction.nodes import Node
from skills.core.errors import InputError
from skills.graph.builders.deadline import Deadline
from skills.graph.builders.trajectory_recorder import TrajectoryRecorder
from skills.graph.builders.transitions import TransitionBuilder
from skills.graph.interfaces import WORKING
from skills.graph.messages import FollowRoute, Request, Result, Segment, Segmentation, Visit
from skills.graph.model.cell import Cell
from skills.graph.model.edge import Edge
from skills.graph.model.merging import Rekey, merge_cells
from skills.graph.model.rewards import Reward, forget_scores

_LEAD = 0.35  # The most of the budget that search takes first.
_SHORT_LEAD = 0.25  # The same, if its route is too long to learn in the rest.
_PATIENCE = 0.1  # Search is gaining until it has doubled its steps, and spent this share more, with no better score.
_WORTHWHILE = 1.04  # How much better a trajectory must be for a new route to be learned.
_TIME_PENALTY = 0.8  # A step costs this share of what the best trajectory earns in one, since episodes have clocks.
_LEARNING = 600  # Steps of practice that one step of a route needs.
_DELAY = 1000  # Steps by which the first trajectory may begin to pay later than the earliest.
LATE = 0.9  # After this share of the budget, there is no time to learn a new route.


class TrajectoryBuilder(TransitionBuilder):
    """Keeps the best arrival in each region, with its actions from reset, so search goes far on a small graph."""

    saved = ("stops", "searched", "gained_at", "found", "segmented", "length", "deferred", "_time_penalty", "deadline")
    _recorder = TrajectoryRecorder
    _needs_states = True

    def setup(self) -> None:
        super().setup()
        cure = "Pass --preset default, and no --builder."
        if self.task.controls:
            raise InputError(f"--preset long and --builder trajectory need discrete actions. {cure}")
        if self.task.actions > 256:
            raise InputError(f"The trajectory builder takes at most 256 actions, not {self.task.actions}. {cure}")
        if self._context.restore_mode == "walk":
            raise InputError(f"The trajectory builder needs snapshots or replay, and this run has neither. {cure}")
        self.archive: dict[Node, Cell] = {}
        self.stops: list[Node] = []  # The graph's safe nodes.
        self.deferred = False  # Whether the best trajectory was passed over for one that pays sooner.
        self.deadline = Deadline()
        self._start_counting()

    def _start_counting(self) -> None:
        self.searched = self.gained_at = 0  # Steps of search, in all and at its last better score.
        self.found = self.segmented = 0.0  # The best score in the archive, and that of the last trajectory cut.
        self.length, self._time_penalty = 0, 0.0  # The first is that of the best trajectory.

    @property
    def cells(self) -> Mapping[Node, Cell]:
        return self.archive

    def requests(self, spent: int, total: int) -> list[Request]:
        if demonstrations := super().requests(spent, total):
            return demonstrations
        # Where steps cost, a better trajectory is a shorter one, and so quicker to learn.
        horizon = math.inf if self.task.step_cost else (total - spent) / _LEARNING
        lead = total * (_LEAD if self.length < horizon else _SHORT_LEAD)
        improving = self.searched < min(lead, 2 * self.gained_at + _PATIENCE * total)
        shown = self.demonstrated and not self.segmented
        self._gaining = not self.found or (improving and not shown)
        if self._gaining or not (cell := self._next_to_cut(late=spent >= LATE * total)) or not cell.best:
            return []
        self.segmented, stops = self.found, frozenset(self.stops)
        return [self._request(Segmentation, "search", None, trajectory=cell.best.trajectory, stops=stops)]

    def observe(self, request: Request, result: Result) -> list[Cell]:
        self.deadline.excuse(request, result, self.graph)
        super().observe(request, result)
        self.searched += result.steps * request.explores
        origin = self.archive.get(request.origin)
        straight = origin and origin.best is request.start and isinstance(request, FollowRoute) and not request.wait
        if origin and straight and origin.doomed(result.died, result.steps - result.taken_back - self._context.warning):
            self._context.sync.ranks[origin.region] = None
        found = [cell for find in result.finds if (cell := self._keep(find))]
        for segment in result.segments:
            self._add_segment(segment)
        return found

    def forget_rewards(self, reward: Reward) -> None:
        """A trajectory is guessed to pay what one step from the start to its end would. Its replay finds the truth."""
        forget_scores(self.archive.values())
        self._start_counting()
        for start in list(self.graph.starts)[:1]:
            for cell in self.archive.values():
                if cell.best and cell.rank:
                    score = reward(start, cell.best.moment.view.node)
                    cell.rank, self.found = (score, cell.rank[1]), max(self.found, score)
                    cell.best = cell.best._replace(moment=cell.best.moment._replace(score=score))

    def _rekey(self, rekey: Rekey) -> None:
        merged = merge_cells(list(self.archive.values()), rekey, lambda cell: cell.region)
        self.archive.clear()
        self.archive.update(merged)
        self.stops = [*map(rekey, self.stops)]

    def _keep(self, find: Visit) -> Cell | None:
        """Returns the cell if it is new, or is made new again by a higher score or, where steps cost, a faster way."""
        cell = self.archive.setdefault(find.region, Cell(find.node, find.name, find.region, 0, find.spot))
        new = cell.best is None
        richer = cell.rank and (self.task.step_cost < 0 or find.rank[0] > max(0, 1.02 * cell.rank[0]))
        if not cell.offer(find.rank, find.snapshot, self._time_penalty):
            return None
        cell.node, cell.visits = find.node, 0 if richer else cell.visits
        self._context.sync.ranks[find.region] = find.rank
        if find.rank[0] > self.found:
            self.found, self.gained_at, self.length = find.rank[0], self.searched, max(1, -find.rank[1])
            self._time_penalty = -self.task.step_cost or _TIME_PENALTY * self.found / self.length
        return cell if new or richer else None

    def _add_segment(self, segment: Segment) -> None:
        graph, (source, target, reward, paid, demo) = self.graph, segment.crossing
        if graph.edge(source, target) is None:
            edge = graph.add_crossing(source, target, reward, len(segment.waypoints[0].trajectory), paid)
            edge.demos, edge.waypoints, edge.heading = [demo], segment.waypoints, segment.heading
            edge.spots = graph.cells[source].spot, graph.cells[target].spot
            edge.course = 0 if paid else self._course_of(edge)
        self.stops += [target] * segment.safe

    def _course_of(self, edge: Edge) -> int:
        """Rooms repeat their hazards, so edges that cross them the same way can be learned together."""

        def points(one: Edge) -> Hashable:
            start, end = one.spots
            return start and end and (start[1:], end[1:], start[0] == end[0], one.heading)

        courses = {points(other): other.course for other in self.graph.edges if other.course}
        return courses.get(points(edge), max(courses.values(), default=0) + 1) if points(edge) else 0

    def _next_to_cut(self, late: bool) -> Cell | None:
        """The end of a trajectory that should become edges now.

        The richest may wander for thousands of steps before it pays, and score nothing until all of those are learned.
        So the first is one that begins to pay early, and the richest waits until that works or stops improving.
        """
        better, manager = self._has_backlog, self._context.manager
        if not self.graph.rewarding:
            quick = self._richest(_DELAY) if better else None
            self.deferred = bool(quick and quick.rank and _WORTHWHILE * quick.rank[0] < self.found)
            return quick if self.deferred or not better else self._richest()
        settled = manager._realised > WORKING or manager._stalled
        due = settled if self.deferred else better and manager._realised > 0.2
        if not due or late:
            return None
        self.deferred = False
        return self._richest()

    def _richest(self, delay: float = math.inf) -> Cell | None:
        """Of the cells whose trajectories begin to pay at most `delay` steps after the earliest does."""
        paying = [
            (cell.rank, cell.best.moment.paid_at, cell)
            for cell in self.archive.values()
            if cell.best and cell.rank and cell.rank[0] > 0
        ]
        latest = delay + min((paid_at for _, paid_at, _ in paying), default=0)
        ranked = [(rank, cell) for rank, paid_at, cell in paying if paid_at <= latest]
        return max(ranked, key=lambda pair: pair[0])[1] if ranked else None

    @property
    def _has_backlog(self) -> bool:
        """Where steps cost, most of a rank is the costs that an end spares, and says nothing of a route's worth."""
        size = min(self.segmented, -self.task.step_cost * self.length or math.inf)
        return self.found > self.segmented + (_WORTHWHILE - 1) * size

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"archive": [cell.to_plain() for cell in self.archive.values()]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict({"deadline": self.deadline.state_dict()} | state)  # The first release had none.
        self.archive.update({plain["region"]: Cell.from_plain(plain) for plain in state["archive"]})
