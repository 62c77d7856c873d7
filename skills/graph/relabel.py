"""Gives a grown graph a new reward. Workers are paid for arriving, whatever the task, so they stay as they are."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from skills.graph import nodes
from skills.graph.config import GraphConfig
from skills.graph.graph import Site, SkillGraph
from skills.graph.nodes import Node
from skills.graph.world import Snapshot

Reward = Callable[[Node, Node], float]


def relabelled(state: dict[str, Any], config: GraphConfig, reward: Reward, seed: int) -> tuple[dict[str, Any], float]:
    """A Coordinator's state under `reward`, with no steps spent, and what a usual step now costs."""
    graph = SkillGraph(config.edge, 0.0)
    graph.load_state_dict(state["graph"])
    step_cost = _usual_cost(graph, reward)
    relabel(graph, reward, step_cost)
    manager = (
        state["manager"] | {"_realised": 0.0, "_failed": [], "_destinations": {}} if config.manager != "queue" else {}
    )
    if config.manager == "trail":
        manager |= _relabelled_archive(manager["archive"], next(iter(graph.starts), None), reward)
    counts = dict.fromkeys(state["counts"][0], 0), 0, None, False
    rng = np.random.default_rng(seed).bit_generator.state
    fresh = {"graph": graph.state_dict(), "planner": {}, "manager": manager, "counts": counts, "rng": rng}
    return state | fresh, step_cost


def _relabelled_archive(archive: dict[str, Any], start: Node, reward: Reward) -> dict[str, Any]:
    """A trail is guessed to pay what one step from the start to its end would. Its survey finds the truth."""
    sites = [Site.from_plain(plain) for plain in archive["sites"]]
    _forget_scores(sites)
    for site in sites:
        if site.anchor and site.merit and start is not None:
            score = reward(start, site.anchor.moment.view.node)
            site.merit = score, site.merit[1]
            site.anchor = site.anchor._replace(moment=site.anchor.moment._replace(score=score))
    found = max([0.0, *(site.merit[0] for site in sites if site.merit)])
    counts = {"_found": found, "_surveyed": 0.0, "_searched": 0, "_gained_at": 0, "_peak": 0.0, "haste": 0.0}
    counts["_trail_steps"] = 0
    passages = archive["passages"] | {"pending": {}}
    return {"archive": {"sites": [site.to_plain() for site in sites], "passages": passages}, **counts}


def _usual_cost(graph: SkillGraph, reward: Reward) -> float:
    """What most steps inside a node pay: 0 or less."""
    stays = sorted(reward(node, node) for node in graph.digraph if not nodes.ending_of(node))
    return min(0.0, stays[len(stays) * 3 // 4]) if stays else 0.0


def relabel(graph: SkillGraph, reward: Reward, step_cost: float) -> None:
    def along(path: list[Node], duration: float) -> tuple[float, bool]:
        """The reward of passing through these nodes in this many steps, and whether any step pays."""
        steps = [reward(one, nodes.state_of(other)) for one, other in itertools.pairwise(path)]
        return sum(steps) + step_cost * max(0.0, duration - len(steps)), max(steps) > 0

    graph.step_cost, graph.prizes = step_cost, {}
    for edge in graph.edges:
        path = [edge.source, *edge.via, edge.target]
        edge.reward, paid = along(path, edge.duration)
        if paid or (step_cost < 0 and nodes.ending_of(edge.target)):
            graph.prizes[edge.target] = None
        for record in filter(None, (edge.current, edge.kept)):
            record.outcomes = [
                one._replace(reward=along(path if one.ending == "arrived" else [path[0], one.landing], one.duration)[0])
                for one in record.outcomes
            ]
        edge.found_at = 0
        edge.waypoints, edge.setbacks = [*map(_unscored, edge.waypoints)], [*map(_unscored, edge.setbacks)]
    _forget_scores(site for _, site in graph.sites())


def _forget_scores(sites: Iterable[Site]) -> None:
    """What the way to a state paid under the new reward is not known, so it counts as nothing."""
    for site in sites:
        site.merit = site.merit and (0.0, site.merit[1])
        site.anchor, site.arrivals = site.anchor and _unscored(site.anchor), [*map(_unscored, site.arrivals)]
        site.visits = site.found_at = 0


def _unscored(snapshot: Snapshot) -> Snapshot:
    entry = snapshot.entry and (*snapshot.entry[:2], 0.0)
    return snapshot._replace(moment=snapshot.moment._replace(score=0.0), entry=entry)
