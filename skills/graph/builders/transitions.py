"""The default builder: a node for every abstract state, and an edge for every transition between two."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from skills.abstraction.nodes import Node
from skills.abstraction.observer import Action
from skills.graph.acting.recorder import Recorder
from skills.graph.interfaces import GraphBuilder
from skills.graph.messages import AttemptResult, Crossing, Demonstration, Request, Result
from skills.graph.model.cell import Cell
from skills.graph.model.edge import LONGEST_DEMO, Demo
from skills.simulator.simulator import Step


class _TransitionRecorder(Recorder):
    """Reports new nodes, better arrivals in known ones, and crossings."""

    def begin(self, request: Request, result: Result) -> None:
        super().begin(request, result)
        view = self.simulator.moment.view
        self._visit(view.node)
        self._locate(view.node)
        self._stretch = _Stretch(view.node, view.features)

    def add(self, action: Action, step: Step, harmful: bool) -> None:
        stretch, view = self._stretch, self.simulator.moment.view
        if view.lives < 0:  # No state to come back to.
            return
        self._locate(step.place)
        moved = step.place != stretch.node or step.reward > 0
        self.looped = stretch.add(action if isinstance(action, int) else 0, step.reward, view.features, keep=moved)
        if moved or harmful:
            self._visit(step.place)
            if not harmful and (stretch.node, step.place) not in self.known.documented:
                crossing = Crossing(stretch.node, step.place, sum(stretch.rewards), step.reward > 0, stretch.demo())
                self.result.crossings.append(crossing)
            self._stretch, self.looped = _Stretch(view.node, view.features), False

    def _locate(self, node: Node) -> None:
        if size := self.task.position:
            sums = self.result.positions.setdefault(node, np.zeros(size + 1))
            sums[:-1] += self.simulator.moment.view.features[-size:]
            sums[-1] += 1

    def _visit(self, node: Node) -> None:
        if self.sets_record(node, rank := self.rank()):
            self.result.visits.append(self.visit(node, rank))


class TransitionBuilder(GraphBuilder):
    """Adds whatever a rollout passed through. A user's demonstrations are played first."""

    saved: ClassVar[tuple[str, ...]] = ("demonstrated",)
    _recorder: type[Recorder] = _TransitionRecorder

    def setup(self) -> None:
        self.demonstrated = 0

    def requests(self, spent: int, total: int) -> list[Request]:
        waiting = self._context.demonstrations[self.demonstrated :][:1]
        return [Demonstration("search", None, seed, explores=True, actions=actions) for seed, actions in waiting]

    def observe(self, request: Request, result: Result) -> list[Cell]:
        graph = self.graph
        self.demonstrated += isinstance(request, Demonstration)
        found = self._add_visits(result)
        graph.maps = {area: picture for area, picture in result.pictures.items() if picture is not None} | graph.maps
        for node, sums in result.positions.items():
            cell = graph.cells[node]
            cell.positions = sums if cell.positions is None else cell.positions + sums
        if result.start in graph:
            graph.starts[result.start] += 1
        for crossing in result.crossings:
            self._add_crossing(crossing)
        for attempt in result.attempts:
            self._keep_arrival(request, attempt)
        start = request.start and graph.cells.get(request.start.moment.view.node)
        if start and not result.attempts and request.start is start.best and start.doomed(result.died, result.steps):
            self._context.sync.ranks[start.node] = None
        graph.penalised |= result.penalised
        if result.best_score is not None:
            graph.best_found = max(result.best_score, -np.inf if graph.best_found is None else graph.best_found)
        return found

    @property
    def _demos_wanted(self) -> int:
        """Even a worker that imitates none is centred on its edge's first crossing."""
        return max(1, self.config.search.demos)

    def _add_visits(self, result: Result) -> list[Cell]:
        found = []
        for node, name, region, spot, rank, snapshot in result.visits:
            if node not in self.graph:
                found.append(Cell(node, name, region, self.graph.now, spot))
                self.graph.add_node(found[-1])
            if self.graph.cells[node].offer(rank, snapshot, self._time_penalty) and self.cells is self.graph.cells:
                self._context.sync.ranks[node] = rank
        return found

    def _add_crossing(self, crossing: Crossing) -> None:
        graph, (source, target, reward, paid, demo) = self.graph, crossing
        edge = graph.edge(source, target)
        if edge is None or len(edge.demos) < self._demos_wanted or (paid and target not in graph.rewarding):
            edge = graph.add_crossing(source, target, reward, len(demo.actions), paid)
            edge.demos.append(demo)
            if not self.task.controls:  # Continuous demos hold no actions.
                graph.note_slip(edge, demo)
            if len(edge.demos) >= self._demos_wanted:
                self._context.sync.documented.add((source, target))

    def _keep_arrival(self, request: Request, attempt: AttemptResult) -> None:
        """Pools should come to hold the states that the plan meets from reset. Others only fill empty places."""
        cells, start, size = self.graph.cells, request.start, self.config.edge.arrivals
        if attempt.arrival is None or (cell := cells.get(attempt.arrival.moment.view.node)) is None:
            return
        left = start and cells.get(start.moment.view.node)
        typical = attempt.outcome.ending != "strayed" and not (left and start is left.best)
        if start is None or typical or len(cell.arrivals) < size / 4:
            cell.arrivals[:] = [*cell.arrivals, attempt.arrival][-size:]

    def _resume(self) -> None:
        sync, edges = self._context.sync, self.graph.edges
        sync.ranks = {key: cell.rank for key, cell in self.cells.items()}
        sync.documented = {(edge.source, edge.target) for edge in edges if len(edge.demos) >= self._demos_wanted}


class _Stretch:
    """The steps taken since entering a node. Coming back to a state cuts out the loop that led there."""

    def __init__(self, node: Node, features: np.ndarray):
        self.node, self.features = node, [features]
        self.actions: list[int] = []
        self.rewards: list[float] = []
        self._seen = {features.tobytes(): 0}

    def add(self, action: int, reward: float, features: np.ndarray, keep: bool) -> bool:
        """Returns whether the step closed a loop."""
        index = self._seen.setdefault(features.tobytes(), len(self.features))
        if keep or index == len(self.features):
            self.features.append(features)
            self.actions.append(action)
            self.rewards.append(reward)
            return False
        for _ in range(len(self.actions) - index):
            self._seen.popitem()
        del self.features[index + 1 :], self.actions[index:], self.rewards[index:]
        return True

    def demo(self) -> Demo:
        features = np.array(self.features[-LONGEST_DEMO - 1 :])
        return Demo(features, np.array(self.actions[-LONGEST_DEMO:], np.int16))
