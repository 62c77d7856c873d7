"""Turns a trajectory into edges: replays it, leaves out its loops, and cuts it where the agent can stand still."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.graph.messages import Crossing, Segment, Segmentation, Visit
from skills.graph.model.edge import LONGEST_DEMO, Demo

if TYPE_CHECKING:
    from skills.graph.acting.rollout import Rollout

_WAYPOINTS = 12  # The most states kept along a segment.
_OVERDUE, _BRIEF = 20, 12  # After so many steps with no cut, an automatic node need be safe for only so many.


class _Point(NamedTuple):
    visit: Visit
    features: np.ndarray
    score: float


def without_loops(places: list[Node]) -> list[tuple[int, int]]:
    """The places that remain once each return to one is cut out, as the indices of their entry and their last visit.

    None is a place that is never returned to, such as a state in mid-air.
    """
    last = {place: index for index, place in enumerate(places)}
    path, entry = [], 0
    while entry < len(places):
        path.append((entry, entry if places[entry] is None else last[places[entry]]))
        entry = path[-1][1] + 1
    return path


def with_a_reward(places: list[Node], scores: Sequence[float]) -> list[Node]:
    """If every reward lies in a loop, as where a crossing pays and puts the agent back, the way to the first one."""
    paid = [index for index in range(1, len(scores)) if scores[index] > scores[index - 1]]
    if not paid or any(entry in paid for entry, _ in without_loops(places)):
        return places
    return [*places[: paid[0]], None]


def heading(visits: Sequence[Visit]) -> tuple[int, ...]:
    """Two ways from one point of an area to one point of the next may leave by opposite doors."""
    if (start := visits[0].spot) is None:
        return ()
    inside = [visit.spot for visit in visits if visit.region is not None and visit.spot and visit.spot[0] == start[0]]
    return tuple(int(np.sign(last - first)) for first, last in zip(start[1:], [start, *inside][-1][1:], strict=True))


class Segmenter:
    def __init__(self, rollout: Rollout):
        self._rollout, self._simulator, self._config = rollout, rollout.simulator, rollout.config.edge

    def cut(self, request: Segmentation) -> list[Segment]:
        """Segments from the last stop on the trajectory to its end. The simulator must be at a reset."""
        points = self._replay(request.trajectory)
        places = [None if point.visit.region is None else point.visit.node for point in points]
        first = max((index for index, place in enumerate(places) if place in request.stops), default=0)
        if self._rollout.task.step_cost:  # The trajectory may be better only in how soon it gets to that stop.
            first = 0
        if not first:
            places = with_a_reward(places, [point.score for point in points])
        path = [(first + entry, first + exit) for entry, exit in without_loops(places[first:])]
        # To cut where a route has been cut before, in this area or another, lets workers be reused.
        spots = [points[entry].visit.spot if places[entry] is not None else None for entry, _ in path]
        stops = {*filter(None, map(self._simulator.observer.spot, request.stops))}
        usual = {spot[1:] for spot in stops}
        self._rollout.result.visits.append(points[first].visit)
        segments, cut, spacing = [], 0, self._config.spacing
        is_safe = functools.cache(lambda index, may_drift: self._is_safe(points[path[index][0]].visit, may_drift))

        def stands_soon(index: int) -> bool:
            """Automatic nodes do not tell mid-air from the ground, so a drift may be the middle of a jump."""
            later = range(index, min(index + 2 * spacing, len(path)))
            return bool(self._simulator.observer.auto) and any(is_safe(one, False) for one in later)

        for index, (entry, _) in enumerate(path[1:], 1):
            final, known, length = index == len(path) - 1, spots[index] in stops, index - cut
            ahead = spots[index : index + spacing]
            alike = [spot is not None and spot[1:] in usual for spot in ahead]
            due = (2 * length > spacing and alike[0]) or (length >= spacing and not any(alike))
            overdue = bool(self._simulator.observer.auto) and length > 1 and entry - path[cut][1] >= _OVERDUE
            if final or known or ((due or overdue) and places[entry] is not None and stops.isdisjoint(ahead)):
                drift = known or (length >= 2 * spacing and not stands_soon(index))
                safe = is_safe(index, drift) or (overdue and self._is_safe(points[entry].visit, False, _BRIEF))
                if safe or final:
                    segments.append(self._segment(points, request.trajectory, path[cut][1], entry, safe))
                    cut = index
                    usual |= {spot[1:] for spot in ahead[:1] if spot}
        return segments

    def _replay(self, trajectory: bytes) -> list[_Point]:
        """Stops early if the environment turns out not to repeat itself, and dies."""
        simulator, recorder = self._simulator, self._rollout.recorder

        def point(place: Node) -> _Point:
            return _Point(
                recorder.visit(place, recorder.rank()), simulator.moment.view.features, simulator.moment.score
            )

        points = [point(simulator.moment.view.node)]
        for action in trajectory[: self._rollout.shared.budget]:
            step = self._rollout.step(action, False)
            if step.life_lost:
                break
            points.append(point(step.place))
            if step.over:
                break
        return points

    def _is_safe(self, visit: Visit, may_drift: bool, steps: int = 0) -> bool:
        """Whether doing nothing there neither kills the agent nor, unless it `may_drift`, moves or costs it.

        With no idle action, any place will do.
        """
        simulator, steps = self._simulator, steps or self._config.still_steps
        if nodes.ending_of(visit.node) or visit.snapshot is None or self._rollout.shared.budget < steps:
            return False
        if simulator.idle is None:
            return True
        if not self._rollout.restore(visit.snapshot, steps):
            return False
        for _ in range(min(steps, self._rollout.shared.budget)):
            step = self._rollout.step(simulator.idle, False)
            disturbed = step.place != visit.node or step.reward < self._rollout.task.step_cost
            if step.life_lost or step.over or (disturbed and not may_drift):
                return False
        return True

    def _segment(self, points: list[_Point], trajectory: bytes, start: int, end: int, safe: bool) -> Segment:
        source, target = points[start], points[end]
        self._rollout.result.visits.append(target.visit)
        paid = any(points[index + 1].score > points[index].score for index in range(start, end))
        # A worker that imitated a loop between states that look alike would never leave it.
        looks = [(point.visit.node, point.features.tobytes()) for point in points[start:end]]
        shown = [start + last for _, last in without_loops(looks)][-LONGEST_DEMO:]
        features = np.array([points[index].features for index in (*shown, end)])
        demo = Demo(features, np.array([trajectory[index] for index in shown], np.int16))
        waypoints = [
            snapshot._replace(trajectory=trajectory[index:end])
            for index in range(start, end, max(2, -((start - end) // _WAYPOINTS)))
            if (snapshot := points[index].visit.snapshot)
        ]
        crossing = Crossing(source.visit.node, target.visit.node, target.score - source.score, paid, demo)
        return Segment(crossing, waypoints, safe, heading([point.visit for point in points[start : end + 1]]))
