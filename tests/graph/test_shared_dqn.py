"""The DQN that all edges share: its values, its replay, and what it learns on worlds with known answers."""

import contextlib
import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from graph import worlds
from runtime.toys import QUIET, summary

import skills
from skills.abstraction import nodes
from skills.graph.config import EdgeConfig, SharedDQNConfig
from skills.graph.messages import Trace
from skills.graph.model.edge import Edge
from skills.graph.options import SHARED, Outcome, TaskSpec
from skills.graph.workers import odds
from skills.graph.workers.distillation import distil
from skills.graph.workers.goals import goal_code
from skills.graph.workers.network import Architecture
from skills.graph.workers.passes import Passes
from skills.graph.workers.shared import SharedQPolicy
from skills.graph.workers.shared_learner import SharedLearner
from skills.graph.workers.shared_replay import ARRIVED, DIED, GOING, STRAYED, GoalReplay
from skills.methods.exploring import GraphLearner
from skills.runtime.rollout.environments import new_spec

PIT = (nodes.END, "pit")


def logit(chance):
    return torch.tensor(chance, dtype=torch.float64).logit()


def step(source, state, action, target, landing):
    rows, harmful = np.eye(4, dtype=np.float32)[[state, landing]], np.array([target == PIT])
    return Trace(rows, [source, target], [-1, action], np.array([action]), np.zeros(1), harmful, {})


def test_a_gamble_has_the_mean_of_its_chances():
    assert odds.expected(logit(0.9), logit(0.5), 0.25).sigmoid().item() == pytest.approx(0.8)


def test_the_slope_is_the_error_nearby_and_is_unbiased_for_rare_deaths():
    assert odds.slope(torch.tensor(7.01), torch.tensor(7.0), 10).item() == pytest.approx(0.01, rel=0.02)
    slopes = odds.slope(logit(0.9 * 0.99 + 0.1 * 0.2), logit([0.99, 0.2]), math.inf)
    assert (0.9 * slopes[0] + 0.1 * slopes[1]).item() == pytest.approx(0, abs=1e-9)


def test_a_move_has_one_code_everywhere_and_other_moves_have_others():
    assert np.array_equal(goal_code((3, 0, "key"), (4, 0, "key")), goal_code((8, 5, ""), (9, 5, "")))
    targets = (4, 0, ""), (2, 0, ""), (5, 0, ""), (3, 1, ""), (3, 0, "key"), (3, 0, ""), (nodes.GOAL, (4, 0, ""))
    assert len({goal_code((3, 0, ""), target).tobytes() for target in targets}) == len(targets)


@pytest.mark.parametrize("architecture", [Architecture(5, (8, 7), 3), Architecture(3 * 144 + 2, (8,), 2, 3, side=12)])
def test_the_written_passes_agree_with_autograd(architecture):
    rng = np.random.default_rng(0)
    inputs, slope = (torch.tensor(rng.normal(size=(6, n))).float() for n in (architecture.inputs, architecture.actions))
    weights = torch.tensor(architecture.initial(inputs.numpy(), rng).parameters, requires_grad=True)
    values, passes = architecture.q_values(weights[None], inputs[None])[0], Passes(architecture, weights.detach())
    torch.testing.assert_close(passes.forward(inputs), values.detach())
    torch.testing.assert_close(passes.backward(slope), torch.autograd.grad(values, weights, slope)[0])


def test_each_step_is_drawn_with_every_goal_of_its_node():
    replay = GoalReplay(TaskSpec(4, 3, 1, 0.0, "none"), 100, 0.0)
    for target in (1, 2):
        replay.add_way(Edge(0, target, EdgeConfig()), planned=target == 1)
    for action, target in enumerate((0, 1, PIT)):
        replay.add(step(0, 0, action, target, 1), stake=1.0)
    rows = replay.sample(400, np.random.default_rng(0), 1.0)
    planned = (rows["inputs"][:, 7:] == goal_code(0, 1)).all(axis=1)
    drawn = {
        (a, bool(p), h) for a, p, h, w in zip(rows["action"], planned, rows["how"], rows["weight"], strict=True) if w
    }
    assert drawn == {
        (0, True, GOING),
        (0, False, GOING),
        (1, True, ARRIVED),
        (1, False, STRAYED),
        (2, True, DIED),
        (2, False, DIED),
    }


@pytest.mark.parametrize(("sticky", "risk"), [(0.0, 0.0), (0.1, 0.1)])
def test_an_arrival_is_worth_what_can_be_done_from_it_if_the_action_sticks(sticky, risk):
    """Both actions cross the first edge. On the second, action 0 arrives and action 1 dies. No step ever stuck."""
    task = TaskSpec(4, 2, 1, 0.0, "none", sticky=sticky)
    config = SharedDQNConfig(hidden=(32,), batch=32, advantage=0.0, weight_decay=0.0, target_sync=8)
    architecture = SharedQPolicy(task, None, config.hidden).shared
    learner = SharedLearner(task, config, architecture, 0, "cpu")
    for one in (step(0, 0, 0, 1, 1), step(0, 0, 1, 1, 1), step(1, 1, 0, 2, 2), step(1, 1, 1, PIT, 3)):
        learner.replay.add(one, stake=1.0)
    for source in (0, 1):
        learner.replay.add_way(Edge(source, source + 1, EdgeConfig()), planned=True)
    learner.train(1200, tolerance=1e-3, haste=0.25)
    values = architecture.q_function(learner.weights)(np.concatenate(([1, 0, 0, 0, 0, 0], goal_code(0, 1)))[None])[0]
    safe = math.log(1000) - 0.25
    risky = logit((1 - risk) / (1 + math.exp(-safe)) + risk / (1 + math.exp(6))).item()
    np.testing.assert_allclose(values, [safe - 0.25, risky - 0.25, safe, safe], atol=0.3)


def test_an_own_dqn_starts_with_the_shared_ones_choices():
    rng, architecture, inputs = np.random.default_rng(0), Architecture(6, (32,), 3), np.eye(6, dtype=np.float32)
    teacher = rng.permuted(np.tile(np.float32([6, 3, -6]), (6, 1)), axis=1)
    weights = distil(architecture, architecture.initial(inputs, rng), inputs, teacher)
    assert architecture.q_function(weights)(inputs).argmax(1).tolist() == teacher.argmax(1).tolist()


def workers_of(policy):
    return {edge["worker"] for *_, edge in policy.graph.edges(data=True) if edge["planned"]}


def test_one_network_serves_a_whole_route(tmp_path):
    def fifths(obs, info):
        return obs[0] // 5, obs[2]

    policy = skills.explore(
        worlds.gates,
        abstraction=fifths,
        out=tmp_path,
        steps=15_000,
        sticky=0.1,
        **QUIET | {"flat.share": 0, "shared.patience": 10**6},
    )
    assert (workers_of(policy), worlds.play(policy, worlds.gates())[1]) == ({SHARED}, 2)


def test_an_edge_that_it_keeps_failing_at_gets_its_own_dqn(tmp_path):
    crippled = {"learning_rate": 1e-12, "patience": 10}
    policy = skills.explore(
        worlds.hall, abstraction=worlds.thirds, out=tmp_path, steps=12_000, shared=crippled, **QUIET
    )
    assert workers_of(policy) - {SHARED}
    assert worlds.play(policy, gym.wrappers.TimeLimit(worlds.Hall(), 200))[1] == 1


def test_an_edges_new_dqn_is_hoped_for_as_an_untried_edge_is_and_serves_once_it_has_a_record():
    spec = new_spec("explore", "", {"env": worlds.hall, "abstraction": worlds.thirds})
    with contextlib.closing(GraphLearner(spec, None)) as learner:
        context = learner.loop.context
        while not context.graph.edges:
            learner.advance(10_000)
        edge = context.graph.edges[0]
        context.workers.option(edge)
        for ending in ["arrived", "timeout"] * 500:
            edge.record(SHARED, Outcome(ending, edge.target if ending == "arrived" else edge.source, 0.0, 1), True)
        context.workers._trains_alone(edge)
    assert edge.current.worker != SHARED
    assert context.planner.optimistic(edge) == context.planner.ideal(edge)
    assert (edge.best.worker, edge.success_rate) == (SHARED, 0.5)
    for _ in range(20):
        edge.record(edge.current.worker, Outcome("arrived", edge.target, 0.0, 1), True)
    assert (edge.best, edge.success_rate) == (edge.current, 1)


@pytest.mark.parametrize("size", [12, 48])
def test_images_are_seen_at_the_size_that_is_set(tmp_path, size):
    policy = skills.explore(
        worlds.painted_hall, abstraction="pixels:4,16", image_size=size, out=tmp_path, steps=100, **QUIET
    )
    assert (policy._task.features, summary(tmp_path)["steps"]) == (3 * size**2, 100)
    with pytest.raises(skills.InputError, match="multiple of 6"):
        skills.explore(worlds.painted_hall, abstraction="pixels", image_size=size + 1, out=tmp_path / "odd")
