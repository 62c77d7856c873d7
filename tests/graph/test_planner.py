import numpy as np
import pytest
from graph.graphs import GOAL, PIT, graph_of

from skills.graph.model.edge import Demo, Status
from skills.graph.model.graph import Cell
from skills.graph.model.planner import Planner
from skills.graph.model.rewards import relabel
from skills.graph.options import Outcome
from skills.graph.workers.learner import Batch
from skills.graph.workers.per_edge import _allow_for_chance


def test_a_sure_detour_beats_a_risky_short_cut():
    graph = graph_of(("a", GOAL, 1, {GOAL: 6, PIT: 4}), ("a", "b", 0, {"b": 10}), ("b", GOAL, 1, {GOAL: 9, PIT: 1}))
    plan = Planner(graph, 0.9).proven_plan()
    assert [edge.target for edge in plan.route("a")] == ["b", GOAL]
    assert plan.values == pytest.approx({"a": 0.9 * 0.9, "b": 0.9})
    assert Planner(graph, 0.5).proven_plan().choice["a"].target == GOAL  # 0.6 against 0.45.


@pytest.mark.parametrize(("cut", "planned"), [(True, True), (False, False)])
def test_costly_failures_do_not_end_the_practice_of_an_edge_from_a_trajectory(cut, planned):
    graph = graph_of(("a", GOAL, 1, {GOAL: 2}))
    (edge,) = graph.edges
    edge.current.outcomes += [Outcome("died", PIT, -1, 1)] * 18
    edge.status, edge.train_count, edge.waypoints = Status.TRAINING, 10**4, ["a state"] * cut
    planner = Planner(graph, 0.9)
    assert ("a" in planner.optimistic_plan().choice, "a" in planner.proven_plan().choice) == (planned, False)


def test_a_stray_that_leads_back_is_tried_again():
    graph = graph_of(("a", GOAL, 1, {GOAL: 5, "b": 5}), ("b", "a", 0, {"a": 10}))
    plan = Planner(graph, 0.9).proven_plan()
    # V = 0.5 + 0.5 * 0.81 V, and the discounted visits are 1 / (1 - 0.5 * 0.81).
    assert plan.value("a") == pytest.approx(0.5 / 0.595, rel=1e-4)
    assert plan.occupancy["a"] == pytest.approx(1 / 0.595, rel=1e-3)


def test_a_lucky_stray_counts_in_full_only_on_slippery_ground():
    edges = ("a", "b", 0, {"b": 5, "c": 5}), ("b", GOAL, 1, {GOAL: 2, PIT: 8}), ("c", GOAL, 1, {GOAL: 10})
    graph = graph_of(*edges)
    assert Planner(graph, 0.9).proven_plan().value("a") == pytest.approx(0.9 * 0.2)
    graph.cells["a"].slippery = True
    assert Planner(graph, 0.9).proven_plan().value("a") == pytest.approx(0.9 * (0.2 + 1) / 2)


@pytest.mark.parametrize(("state", "action", "slippery"), [(0, 1, True), (0, 2, False), (7, 1, False)])
def test_ground_is_slippery_where_one_action_in_one_state_has_two_outcomes(state, action, slippery):
    graph = graph_of(("a", "b", 0, {}), ("a", "c", 0, {}))
    demos = Demo(np.array([[0], [1]]), np.array([1])), Demo(np.array([[5], [state], [2]]), np.array([0, action]))
    for edge, demo in zip(graph.edges, demos, strict=True):
        edge.demos.append(demo)
        graph.note_slip(edge, demo)
    assert graph.cells["a"].slippery is slippery


@pytest.mark.parametrize(("successes", "mastery"), [(2, 0), (3, 1), (5, 1), (6, 0)])
def test_a_slip_costs_by_what_the_plan_makes_of_its_landing(successes, mastery):
    ways = [("a", node, 0, {}) for node in ("b", "c", "d", PIT)]
    graph = graph_of(*ways, ("c", GOAL, 1, {GOAL: 8, PIT: 2}), ("d", GOAL, 1, {GOAL: 2, PIT: 8}))
    planner, batch, edge = Planner(graph, 0.9), Batch(), graph.edge("a", "b")
    planner.latest = planner.proven_plan()
    edge.past_window += [True] * successes + [False] * (10 - successes)
    _allow_for_chance(batch, edge, planner)
    assert batch.slips == pytest.approx({"c": 0, "d": 0.5 * 0.6 / 0.8, PIT: 0.5})
    assert batch.mastery == mastery


def test_occupancy_is_shared_among_start_nodes():
    edges = ("a", "c", 0, {"c": 10}), ("b", "c", 0, {"c": 5, PIT: 5}), ("c", GOAL, 1, {GOAL: 10})
    plan = Planner(graph_of(*edges, starts="aaab"), 0.9).proven_plan()
    assert plan.occupancy == pytest.approx({"a": 0.75, "b": 0.25, "c": 0.9 * (0.75 + 0.125)})


def test_only_the_optimistic_plan_counts_on_untried_edges():
    planner = Planner(graph_of(("a", GOAL, 1, {GOAL: 5, PIT: 5}), ("a", "b", 0, {}), ("b", GOAL, 1, {})), 0.9)
    assert planner.proven_plan().choice["a"].target == GOAL
    assert planner.optimistic_plan().choice["a"].target == "b"
    assert planner.optimistic_plan(switching_cost=6).choice["a"].target == GOAL  # 0.9 ** 13 = 0.25, against 0.5.


def test_a_shortcut_sums_its_parts_up_to_the_largest_degree():
    graph = graph_of(*((source, target, 2, {}) for source, target in ("ab", "bc", "cd", "de")))
    ab, bc, cd, de = graph.edges
    ad = graph.add_shortcut(graph.add_shortcut(ab, bc), cd)
    assert (ad.degree, ad.via, ad.reward, graph.parts(ad)) == (3, ("b", "c"), 6, [ab, bc, cd])
    assert graph.add_shortcut(ad, de) is None


def test_a_new_reward_moves_the_plan():
    graph = graph_of(("a", GOAL, 1, {GOAL: 10}), ("a", "b", 0, {"b": 8, PIT: 2}))
    relabel(graph, lambda before, after: 5.0 * (after == "b"))
    plan = Planner(graph, 0.9).proven_plan()
    assert (plan.choice["a"].target, plan.value("a")) == ("b", pytest.approx(4.0))


def test_a_large_graph_is_planned_near_its_route_and_now_and_then_whole():
    siding = [(n, n + step, 0, {}) for n in range(1, 2000) for step in (-1, 1)]
    graph = graph_of((0, GOAL, 1, {}), (0, 1, 0, {}), *siding, starts=[0])
    planner = Planner(graph, 0.9999)
    assert len(planner.optimistic_plan().choice) == 2000
    graph.add_node(Cell("gold", "", "gold", 0))
    graph.add_crossing(1999, "gold", 9, 1, paid=True)
    near = planner.optimistic_plan()
    assert (len(near.choice) < 500, near.choice[0].target) == (True, GOAL)
    graph.now = 2000
    assert planner.optimistic_plan().route(0)[-1].target == "gold"
    assert planner.optimistic_plan().route(0)[-1].target == "gold"
