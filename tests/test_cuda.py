"""Each kind of learner on a GPU. Without one, these are skipped."""

import json
import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from control.control_probes import (
    ALGORITHMS,
    Flash,
    Match,
    Product,
    Sign,
    Signs,
    Turns,
    bits,
    natural_actions,
    quiet,
    small,
    total,
)
from discovery.discovery_probes import QUIET, SMALL, Plane, end_of
from graph import test_workers
from graph.worlds import Line

import skills
from skills.graph.config import WorkerConfig
from skills.graph.workers import stack

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def uses_the_gpu():
    def allocations():
        return torch.cuda.memory_stats().get("allocation.all.allocated", 0)

    before = allocations()
    yield
    assert allocations() > before + 100  # Finding the device takes three.


def moves_between_devices(run, **changes):
    steps = json.loads((run / "summary.json").read_text())["steps"]
    for device in ("cpu", "cuda"):
        steps += 100
        skills.resume(run, steps=steps, device=device, **changes)
    return json.loads((run / "summary.json").read_text())["steps"] == steps


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_controller_learns(algorithm, tmp_path):
    actions = natural_actions(algorithm)
    answers = [[0.5], [-0.5]] if actions.shape else [1, 0]

    def env():
        return Match(actions, answers)

    skills.train(algorithm, env, out=tmp_path, device="cuda", steps=2400, **small(algorithm) | quiet())
    assert moves_between_devices(tmp_path, env=env)
    policy = skills.load(tmp_path)
    assert np.abs(np.array([policy.act(cue, {}) for cue in (7, 8)]) - answers).max() < 0.25


def test_dqn_learns_from_images(tmp_path):
    settings = small("dqn") | quiet(frames=2, lr=1e-3, batch_size=16, replay_size=200, image_size=36)
    skills.train("dqn", Flash, out=tmp_path, device="cuda", steps=600, **settings)
    assert moves_between_devices(tmp_path)
    policy, env = skills.load(tmp_path), Flash()
    for seed in range(6):
        policy.reset()
        obs = env.step(policy.act(*env.reset(seed=seed)))[0]
        assert policy.act(obs, {}) == env.side


@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_a_picture_and_a_vector_are_both_read(algorithm, tmp_path):
    def env():
        return Signs(gym.spaces.Box(-1.0, 1.0, (2,)))

    rates = {"actor_lr": 2e-3, "critic_lr": 2e-3, "image_size": 36}
    skills.train(algorithm, env, out=tmp_path, device="cuda", steps=2400, **small(algorithm) | quiet(**rates))
    assert moves_between_devices(tmp_path, env=env)
    assert skills.evaluate(tmp_path, episodes=20, env=env)["mean"] > 0.6  # One of the two alone gives 0.5.


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_masks_and_a_bonus(algorithm, tmp_path):
    skills.train(algorithm, Turns, out=tmp_path, device="cuda", bonus="rnd", steps=2400, **small(algorithm) | quiet())
    assert moves_between_devices(tmp_path)
    assert total(skills.load(tmp_path), Turns()) == 15


def test_hindsight(tmp_path):
    skills.train("dqn", bits, her=True, n_step=1, gamma=0.9, steps=16_000, out=tmp_path, device="cuda", **quiet())
    assert skills.evaluate(tmp_path, episodes=50, env=bits)["success_rate"] > 0.8


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_a_user_s_encoder(algorithm, tmp_path):
    skills.train(
        algorithm, Sign, encoder=Product, out=tmp_path, device="cuda", steps=1500, **small(algorithm) | quiet()
    )
    assert moves_between_devices(tmp_path, encoder=Product)
    assert skills.evaluate(tmp_path, episodes=20, encoder=Product)["mean"] == 1


@pytest.mark.parametrize("algorithm", ["diayn", "metra"])
@pytest.mark.parametrize("form", ["auto", "reinforce"])
def test_skills_part_ways(algorithm, form, tmp_path):
    settings = SMALL | QUIET | {"form": form, "gamma": 0.8, "reinforce.entropy_weight": 0.1}
    skills.discover(algorithm, Plane, out=tmp_path, device="cuda", skills=2, steps=4000, **settings)
    assert moves_between_devices(tmp_path)
    one, other = (end_of(skills.load(tmp_path), Plane(), skill=k) for k in range(2))
    assert np.linalg.norm(one - other) > 0.6  # Untrained, about 0.1.


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("hall", {}),
        ("hall", {"workers": 2}),
        ("hall", {"edge_workers": "dqn"}),
        ("hall", {"preset": "long", "workers": 1, "edge.spacing": 2, "worker.hidden": "32,32"}),
        ("painted_hall", {"abstraction": "pixels:4,16", "steps": 3000}),
        ("smooth_hall", {"pilot.rollout": 500, "steps": 12_000}),
    ],
)
def test_a_graph_crosses_the_hall(env, settings, tmp_path):
    settings = {"abstraction": "graph.worlds:thirds", "steps": 5000, "progress": False, "gif_seconds": 0} | settings
    skills.explore(f"graph.worlds:{env}", out=tmp_path, device="cuda", eval_episodes=10, **settings)
    assert moves_between_devices(tmp_path)
    assert skills.evaluate(tmp_path, episodes=10)["mean"] == 1


def test_the_flat_worker_collects_a_dense_reward(tmp_path):
    def env():
        return gym.wrappers.TimeLimit(Line(lambda at: at == 5), 20)

    skills.explore(env, out=tmp_path, device="cuda", steps=6000, **quiet())
    assert moves_between_devices(tmp_path, env=env)
    assert skills.evaluate(tmp_path, episodes=2, env=env)["mean"] == 16


def test_workers_wait_for_the_gpu_no_more_often_in_eight_updates_than_in_one():
    def waits(updates):
        workers = [test_workers.worker_with(WorkerConfig(), test_workers.attempt([0, 1, 2], [1, 0], "arrived"))]
        torch.cuda.set_sync_debug_mode("warn")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            stack.train(workers, [updates], test_workers.ARCHITECTURE, np.random.default_rng(0), "cuda")
        torch.cuda.set_sync_debug_mode("default")
        return len(caught)

    assert 0 < waits(8) <= waits(1)
