"""Trials that are taken up again where they failed."""

import numpy as np

from skills.abstraction.observer import View
from skills.graph.config import EdgeConfig
from skills.graph.managers.retries import Retries
from skills.graph.messages import AttemptResult, Request, Result
from skills.graph.model.graph import Cell, SkillGraph
from skills.graph.options import Option, Outcome
from skills.simulator.simulator import Moment, Snapshot


def new_retries():
    graph = SkillGraph(EdgeConfig(), 0.0)
    for node in range(4):
        graph.add_node(Cell(node, str(node), node, 0))
    return graph, Retries(graph, pool_size=32)


def trial(retries, *endings, reward=0):
    """Makes the next trial, along the nodes 0, 1, 2, ..., and returns the node that it starts in. None is a reset."""
    start, tries = retries.take(), []
    node = first = start and start.moment.view.node
    for ending in endings:
        source, node = node or 0, (node or 0) + (ending == "arrived")
        arrival = Snapshot(Moment(View(node, np.zeros(1), 0), 0), None) if ending == "arrived" else None
        tries.append(
            AttemptResult(Option(source, source + 1, 0, 9, None), Outcome(ending, node, reward, 1), True, None, arrival)
        )
    retries.observe(Request("trial", start, 0), Result(attempts=tries))
    return first


def test_a_trial_goes_on_from_its_last_arrival_until_it_ends_well():
    graph, retries = new_retries()
    trials = [("died",), ("arrived", "timeout"), ("arrived", "arrived", "died"), ("arrived",), ()]
    assert [trial(retries, *endings) for endings in trials] == [None, None, 1, 3, None]
    assert not any(cell.arrivals for cell in graph.cells.values())


def test_a_timeout_after_a_reward_is_not_retried_and_a_death_is():
    _, retries = new_retries()
    assert [trial(retries, "arrived", ending, reward=5) for ending in ("timeout", "died", "died")] == [None, None, 1]


def test_a_state_that_keeps_failing_is_given_up_and_gains_weight_in_its_pool():
    graph, retries = new_retries()
    trial(retries, "arrived", "died")
    trial(retries, "died")
    resumed = Retries(graph, pool_size=32)
    resumed.load_state_dict(retries.state_dict())
    assert [trial(resumed, "died") for _ in range(3)] == [1, 1, None]
    assert len(graph.cells[1].arrivals) == 3 * 2
