"""What becomes of a trajectory's edges when their nodes merge."""

import numpy as np
import pytest
from graph.graphs import graph_of

from skills.abstraction.observer import View
from skills.graph.model.merging import Rekey, merge_graph
from skills.graph.model.planner import Planner
from skills.simulator.simulator import Moment, Snapshot


@pytest.mark.parametrize(
    ("trajectory", "rewards", "route"),
    [("a b B c", (0, 1, 5), "bc"), ("a b c B d", (0, 1, 0, 5), "bd"), ("a b B", (0, 1), "bb")],
    ids=["a loop", "a cycle", "the only reward"],
)
def test_the_plan_goes_on_past_a_reward_that_merging_made_look_endless(trajectory, rewards, route):
    path = trajectory.split()
    graph = graph_of(*zip(path, path[1:], rewards, ({node: 10} for node in path[1:]), strict=False))
    for edge in graph.edges:
        edge.waypoints = [Snapshot(Moment(View(edge.source, np.zeros(1), 1), 0), None)]
    merge_graph(graph, Rekey(str.lower, lambda node: node, lambda node: None))
    assert "".join(edge.target for edge in Planner(graph, 0.999).proven_plan().route("a")) == route
