"""A graph and its plan as plain data: what a policy needs to play, and what a person needs to inspect it."""

from __future__ import annotations

from collections import Counter
from typing import Any

from skills.graph import nodes
from skills.graph.edge import Edge
from skills.graph.graph import SkillGraph
from skills.graph.nodes import Node
from skills.graph.planner import Plan
from skills.graph.roster import Roster


def policy_state(plan: Plan, graph: SkillGraph, roster: Roster) -> dict[str, Any]:
    orders, skills = (
        [roster.order(edge, edge.best.worker if edge.best else 0) for edge in edges]
        for edges in (plan.choice.values(), roster.usable())
    )
    sites = [
        (
            node,
            {
                "name": site.name,
                "visits": site.visits,
                "found_at": site.found_at,
                "starts": graph.starts[node],
                "terminal": nodes.ending_of(node) is not None,
                "value": plan.value(node),
                "flow": plan.flow.get(node, 0.0),
                **dict(zip(("area", "x", "y"), site.spot or (), strict=False)),
            },
        )
        for node, site in graph.sites()
    ]
    edges = [(edge.source, edge.target, _attributes(edge, plan, roster)) for edge in graph.edges]
    return {
        "orders": orders,
        "skills": skills,
        "trails": {(edge.source, edge.target): _trail(edge) for edge in graph.edges if edge.waypoints},
        "weights": {order.worker: roster.weights[order.worker] for order in (*orders, *skills)} | roster.shared(),
        "nodes": sites,
        "edges": edges,
        "maps": graph.maps,
    }


def _trail(edge: Edge) -> list[Node]:
    return list(dict.fromkeys(waypoint.moment.view.node for waypoint in edge.waypoints))


def _attributes(edge: Edge, plan: Plan, roster: Roster) -> dict[str, Any]:
    attributes: dict[str, Any] = {
        "status": edge.status.value if edge.current else "untried",
        "degree": edge.degree,
        "reward": edge.reward,
        "duration": edge.duration,
        "found_at": edge.found_at,
        "prize": edge.target in roster.graph.prizes,
        "planned": plan.choice.get(edge.source) is edge,
    }
    if edge.best:
        endings = Counter(outcome.ending for outcome in edge.best.outcomes)
        attributes |= {
            "worker": edge.best.worker,
            "success_rate": edge.best.success_rate,
            **{ending: endings[ending] for ending in ("arrived", "strayed", "died", "timeout")},
            **{f"{name}_window": text for name, text in edge.windows.items()},
            "train_count": edge.train_count,
            "total_successes": edge.total_successes,
            "life_lost": edge.life_lost,
            "summary": str(edge),
            **{f"worker_{name}": value for name, value in roster.statistics.get(edge.best.worker, {}).items()},
        }
    return attributes
