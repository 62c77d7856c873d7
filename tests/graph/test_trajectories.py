"""Which of search's trajectories becomes edges, and when."""

import numpy as np
import pytest
from graph.loops import long_loop

from skills.abstraction.observer import View
from skills.graph.messages import Request, Result, Visit
from skills.graph.model.cell import Cell
from skills.simulator.simulator import Moment, Snapshot

BUDGET = 10_000


def builder_with(*trajectories):
    builder = long_loop().context.builder
    for trajectory in trajectories:
        find(builder, *trajectory)
    return builder


def find(builder, score, steps, paid_at=None):
    moment = Moment(View(steps, np.zeros(1), 0), 0, paid_at=steps if paid_at is None else paid_at)
    snapshot = Snapshot(moment, None, trajectory=bytes(steps))
    result = Result(finds=[Visit(steps, "", steps, None, (score, -steps), snapshot)])
    builder.observe(Request("search", None, 0, explores=True), result)


def give_prize(graph):
    if not graph.rewarding:
        graph.add_node(Cell("prize", "prize", "prize", 0))
        graph.rewarding["prize"] = None


def segmented(builder, searched=BUDGET, **progress):
    """The length of the trajectory that is cut next, if any."""
    builder.searched = builder.gained_at = searched
    vars(builder._context.manager).update(progress)
    requests = builder.requests(0, BUDGET)
    give_prize(builder.graph)
    return len(requests[0].trajectory) if requests else None


@pytest.mark.parametrize(
    ("other", "first"),
    [
        ((15, 3000, 1020), 3000),  # It is long, but begins to pay only 1,000 steps after the earliest.
        ((15, 3000, 1021), 50),
        ((10.2, 3000, 3000), 3000),  # A second route would not be worth learning for so little more.
    ],
)
def test_the_first_trajectory_is_the_richest_of_those_that_begin_to_pay_early(other, first):
    assert segmented(builder_with((0, 5, 0), (1, 20), (10, 50), other)) == first


@pytest.mark.parametrize("settled", [{"_realised": 0.9}, {"idle_practice": 10**6}])
def test_a_trajectory_that_was_passed_over_waits_until_the_first_works_or_stalls(settled):
    builder = builder_with((10, 50), (15, 3000))
    assert segmented(builder) == 50
    resumed = builder_with()
    resumed.load_state_dict(builder.state_dict())
    give_prize(resumed.graph)
    assert segmented(resumed, _realised=0.5) is None
    assert segmented(resumed, **settled) == 3000
    assert segmented(resumed, **settled) is None


def test_a_richer_trajectory_found_later_is_taken_up_once_the_first_begins_to_pay():
    builder = builder_with((10, 50))
    assert segmented(builder) == 50
    find(builder, 15, 100)
    assert segmented(builder, _realised=0.1) is None
    assert segmented(builder, _realised=0.3) == 100


@pytest.mark.parametrize(
    ("length", "searched", "cut"), [(10, 3400, None), (10, 3500, 10), (50, 2400, None), (50, 2500, 50)]
)
def test_search_that_still_gains_gives_way_sooner_if_its_route_is_too_long_to_learn(length, searched, cut):
    assert segmented(builder_with((10, length)), searched) == cut


def test_a_node_takes_the_state_of_a_later_trajectory_that_is_a_little_poorer_and_much_sooner():
    builder = builder_with((100, 100))  # A step now costs 0.8.
    for rank in ((100, -100), (95, -90), (90, -89)):
        builder.observe(Request("search", None, 0), Result(visits=[Visit("end", "", "end", None, rank, None)]))
    assert builder.graph.cells["end"].rank == (95, -90)
