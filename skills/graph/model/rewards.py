"""Gives a grown graph a new reward. Workers are paid for arriving, whatever the task, so they stay as they are."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.graph.model.cell import Cell
from skills.graph.model.graph import SkillGraph
from skills.simulator.simulator import Snapshot

Reward = Callable[[Node, Node], float]


def usual_cost(known: Iterable[Node], reward: Reward) -> float:
    """What most steps inside a node pay: 0 or less."""
    stays = sorted(reward(node, node) for node in known if not nodes.ending_of(node))
    return min(0.0, stays[len(stays) * 3 // 4]) if stays else 0.0


def relabel(graph: SkillGraph, reward: Reward) -> None:
    step_cost = graph.step_cost

    def along(path: list[Node], duration: float) -> tuple[float, bool]:
        """The reward of passing through these nodes in this many steps, and whether any step pays."""
        steps = [reward(one, nodes.state_of(other)) for one, other in itertools.pairwise(path)]
        return sum(steps) + step_cost * max(0.0, duration - len(steps)), max(steps) > 0

    graph.rewarding, graph.best_found, graph.penalised = {}, None, False
    for edge in graph.edges:
        path = [edge.source, *edge.via, edge.target]
        edge.reward, paid = along(path, edge.duration)
        if paid or (step_cost < 0 and nodes.ending_of(edge.target)):
            graph.rewarding[edge.target] = None
        for record in edge.records:
            record.outcomes = [
                one._replace(reward=along(path if one.ending == "arrived" else [path[0], one.landing], one.duration)[0])
                for one in record.outcomes
            ]
        edge.found_at = 0
        edge.waypoints, edge.setbacks = [*map(_unscored, edge.waypoints)], [*map(_unscored, edge.setbacks)]
    forget_scores(graph.cells.values())


def forget_scores(cells: Iterable[Cell]) -> None:
    """What the way to a state paid under the new reward is not known, so it counts as nothing."""
    for cell in cells:
        cell.rank = cell.rank and (0.0, cell.rank[1])
        cell.best, cell.arrivals = cell.best and _unscored(cell.best), [*map(_unscored, cell.arrivals)]
        cell.visits = cell.found_at = 0


def _unscored(snapshot: Snapshot) -> Snapshot:
    entry = snapshot.entry and snapshot.entry._replace(score=0.0)
    return snapshot._replace(moment=snapshot.moment._replace(score=0.0), entry=entry)
