"""Each kind of learner on a GPU. Without one, these are skipped."""

import json

import numpy as np
import pytest
import torch
from control.control_probes import ALGORITHMS, Flash, Match, natural_actions, quiet, small
from discovery.discovery_probes import QUIET, SMALL, Plane, end_of

import skills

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
