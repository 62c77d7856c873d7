"""Walks that are taken up again where they failed."""

import numpy as np

from skills.graph.attempt import Order, Outcome
from skills.graph.config import EdgeConfig
from skills.graph.graph import Site, SkillGraph
from skills.graph.perception import View
from skills.graph.retries import Retries
from skills.graph.trips import Report, Trip, Try
from skills.graph.world import Moment, Snapshot


def new_retries():
    graph = SkillGraph(EdgeConfig(), 0.0)
    for node in range(4):
        graph.add_node(node, Site(str(node), node, 0, None))
    return graph, Retries(graph, pool_size=32)


def walk(retries, *endings):
    """Makes the next walk, along the nodes 0, 1, 2, ..., and returns the node that it starts in. None is a reset."""
    start, tries = retries.take(), []
    node = first = start and start.moment.view.node
    for ending in endings:
        source, node = node or 0, (node or 0) + (ending == "arrived")
        arrival = Snapshot(Moment(View(node, np.zeros(1), 0), 0), None) if ending == "arrived" else None
        tries.append(Try(Order(source, source + 1, 0, 9, None), Outcome(ending, node, 0, 1), True, None, arrival))
    retries.hear(Trip("walk", start, {}, 0), Report(tries=tries))
    return first


def test_a_walk_goes_on_from_its_last_arrival_until_it_ends_well():
    graph, retries = new_retries()
    walks = [("died",), ("arrived", "timeout"), ("arrived", "arrived", "died"), ("arrived",), ()]
    assert [walk(retries, *endings) for endings in walks] == [None, None, 1, 3, None]
    assert not any(site.arrivals for _, site in graph.sites())


def test_a_state_that_keeps_failing_is_given_up_and_gains_weight_in_its_pool():
    graph, retries = new_retries()
    walk(retries, "arrived", "died")
    walk(retries, "died")
    resumed = Retries(graph, pool_size=32)
    resumed.load(retries.state())
    assert [walk(resumed, "died") for _ in range(3)] == [1, 1, None]
    assert len(graph.site(1).arrivals) == 3 * 2
