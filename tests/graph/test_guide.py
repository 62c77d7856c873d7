"""What a policy follows off its plan. Nodes are (room, x, coins), and only those with equal coins are similar."""

import itertools
import math
from types import SimpleNamespace

from skills.graph.attempt import Order
from skills.graph.guide import Guide

SENSES = SimpleNamespace(
    spot=lambda node: (node[0], node[1], 0),
    region=lambda node: node,
    distance=lambda one, other: abs(one[1] - other[1]) if one[::2] == other[::2] else math.inf,
)
# Out to a coin in the yard, and back through the hall.
ROUTE = [("hall", 0, 0), ("hall", 5, 0), ("yard", 0, 0), ("yard", 3, 1), ("hall", 5, 1), ("hall", 0, 1), ("cave", 0, 1)]


def new_guide():
    return Guide([Order(*pair, worker, 9, None) for worker, pair in enumerate(itertools.pairwise(ROUTE))])


def test_a_node_off_the_plan_borrows_from_the_most_similar():
    guide = new_guide()
    assert guide.order_for(("hall", 4, 1), SENSES) == Order(("hall", 4, 1), ROUTE[5], 4, 9, None)
    assert guide.counts_as(("hall", 0, 0), guide.orders[ROUTE[4]], SENSES) == ("hall", 0, 0)


def test_a_node_beside_a_trail_takes_that_trails_edge_and_not_the_one_beyond_it():
    orders, door = new_guide().orders.values(), ("hall", 9, 1)
    assert Guide(orders).order_for(door, SENSES).target == ROUTE[5]
    trails = {(ROUTE[3], ROUTE[4]): [ROUTE[3], ("hall", 8, 1), ROUTE[4]], (ROUTE[0], ROUTE[6]): [door]}
    guide = Guide(orders, trails)  # The second trail's edge is not in the plan.
    assert guide.order_for(door, SENSES) == Order(door, ROUTE[4], 3, 9, None)
    assert guide.order_for(("hall", 6, 1), SENSES).target == ROUTE[5]


def test_the_end_of_the_route_borrows_nothing():
    guide = Guide([Order(*ROUTE[:2], 0, 9, None)])
    assert guide.order_for(ROUTE[1], SENSES) is None
    assert guide.order_for(("hall", 6, 0), SENSES).target == ROUTE[1]


def test_with_a_coin_too_many_the_route_is_followed_out_and_back_by_its_places():
    guide = new_guide()
    order, workers = guide.order_for(ROUTE[0], SENSES), []
    for room, x, coins in ROUTE[1:-1]:
        assert guide.counts_as((room, x + 1, coins + 7), order, SENSES) == (room, x + 1, coins + 7)
        assert guide.counts_as((room, x, coins + 7), order, SENSES) == (room, x, coins)
        order = guide.order_for((room, x, coins + 7), SENSES)
        workers.append(order.worker)
    assert workers == [1, 2, 3, 4, 5]


def test_a_lost_agent_falls_back_along_its_own_way_and_forgets_it_at_a_reset():
    guide = new_guide()
    for node in ROUTE[:2]:
        guide.order_for(node, SENSES)
    assert guide.order_for(("hall", 1, 7), SENSES).worker == 0
    assert guide.order_for(("cellar", 1, 7), SENSES) is None
    guide.begin_episode()
    assert guide.order_for(("hall", 1, 7), SENSES) is None
