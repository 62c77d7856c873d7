"""What a policy follows off its plan. Nodes are (room, x, coins), and only those with equal coins are similar."""

import itertools
import math
from types import SimpleNamespace

from skills.graph.options import Option
from skills.graph.policy.recovery import Recovery

OBSERVER = SimpleNamespace(
    auto=None,
    spot=lambda node: (node[0], node[1], 0),
    region=lambda node: node,
    unlikeness=lambda one, other: 0,
    distance=lambda one, other: abs(one[1] - other[1]) if one[::2] == other[::2] else math.inf,
)
# Out to a coin in the yard, and back through the hall.
ROUTE = [("hall", 0, 0), ("hall", 5, 0), ("yard", 0, 0), ("yard", 3, 1), ("hall", 5, 1), ("hall", 0, 1), ("cave", 0, 1)]


def new_recovery():
    return Recovery([Option(*pair, worker, 9, None) for worker, pair in enumerate(itertools.pairwise(ROUTE))])


def test_a_node_off_the_plan_borrows_from_the_most_similar():
    recovery = new_recovery()
    assert recovery.option_for(("hall", 4, 1), OBSERVER) == Option(("hall", 4, 1), ROUTE[5], 4, 9, None)
    assert recovery.counts_as(("hall", 0, 0), recovery.options[ROUTE[4]], OBSERVER) == ("hall", 0, 0)


def test_a_node_beside_a_trajectory_takes_its_edge_and_not_the_one_beyond_it():
    options, door = new_recovery().options.values(), ("hall", 9, 1)
    assert Recovery(options).option_for(door, OBSERVER).target == ROUTE[5]
    landmarks = {(ROUTE[3], ROUTE[4]): [ROUTE[3], ("hall", 8, 1), ROUTE[4]], (ROUTE[0], ROUTE[6]): [door]}
    recovery = Recovery(options, landmarks)  # The second trajectory's edge is not in the plan.
    assert recovery.option_for(door, OBSERVER) == Option(door, ROUTE[4], 3, 9, None)
    assert recovery.option_for(("hall", 6, 1), OBSERVER).target == ROUTE[5]


def test_with_automatic_nodes_a_later_part_of_the_route_counts_as_the_target():
    observer, beyond, both = SimpleNamespace(**vars(OBSERVER) | {"auto": True}), ("hall", 7, 0), ("hall", 4, 0)
    landmarks = {(ROUTE[1], ROUTE[2]): [beyond, both], (ROUTE[0], ROUTE[1]): [both]}
    recovery = Recovery(reversed(new_recovery().options.values()), landmarks)
    first, third = recovery.options[ROUTE[0]], recovery.options[ROUTE[2]]
    assert [recovery.counts_as(node, first, observer) for node in (beyond, ROUTE[3], both)] == [
        ROUTE[1],
        ROUTE[1],
        both,
    ]
    assert [recovery.counts_as(node, third, observer) for node in (beyond, *ROUTE[:3])] == [beyond, *ROUTE[:3]]


def test_the_end_of_the_route_borrows_nothing():
    recovery = Recovery([Option(*ROUTE[:2], 0, 9, None)])
    assert recovery.option_for(ROUTE[1], OBSERVER) is None
    assert recovery.option_for(("hall", 6, 0), OBSERVER).target == ROUTE[1]


def test_with_a_coin_too_many_the_route_is_followed_out_and_back_by_its_places():
    recovery = new_recovery()
    option, workers = recovery.option_for(ROUTE[0], OBSERVER), []
    for room, x, coins in ROUTE[1:-1]:
        assert recovery.counts_as((room, x + 1, coins + 7), option, OBSERVER) == (room, x + 1, coins + 7)
        assert recovery.counts_as((room, x, coins + 7), option, OBSERVER) == (room, x, coins)
        option = recovery.option_for((room, x, coins + 7), OBSERVER)
        workers.append(option.worker)
    assert workers == [1, 2, 3, 4, 5]


def test_a_lost_agent_falls_back_along_its_own_way_and_forgets_it_at_a_reset():
    recovery = new_recovery()
    for node in ROUTE[:2]:
        recovery.option_for(node, OBSERVER)
    assert recovery.option_for(("hall", 1, 7), OBSERVER).worker == 0
    assert recovery.option_for(("cellar", 1, 7), OBSERVER) is None
    recovery.begin_episode()
    assert recovery.option_for(("hall", 1, 7), OBSERVER) is None


def test_with_a_score_that_the_route_lacks_a_door_must_still_be_opened():
    changes = {"unlikeness": lambda one, other: len({*one[2]} ^ {*other[2]})}
    observer = SimpleNamespace(**vars(OBSERVER) | changes)
    route = [("hall", 0, ()), ("hall", 4, ("door",)), ("hall", 9, ("door",))]
    recovery = Recovery([Option(*pair, worker, 9, None) for worker, pair in enumerate(itertools.pairwise(route))])
    option, shut = recovery.option_for(route[0], observer), ("hall", 4, ("score",))
    assert recovery.counts_as(shut, option, observer) == shut
    assert recovery.option_for(shut, observer).worker == 0
    assert recovery.counts_as(("hall", 4, ("door", "score")), option, observer) == route[1]
