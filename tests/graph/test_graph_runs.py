import hashlib
import itertools
import json
import logging
import signal

import gymnasium as gym
import numpy as np
import pytest
from graph import worlds
from runtime.toys import SMALL, comparable

import skills
from skills.cli import main
from skills.methods.exploring import GraphLearner
from skills.runtime.store import storage

QUIET = {"progress": False, "gif_seconds": 0, "eval_episodes": 10}
HALL = QUIET | {"abstraction": "graph.worlds:thirds"}
GATES = QUIET | {"adapter": "graph.worlds:GatesAdapter", "preset": "long", "workers": 1}
GATES |= {"edge": {"still_steps": 10, "wait": 8, "steps_per_degree": 30}, "worker.hidden": "32,32"}


def summary(run):
    return json.loads((run / "summary.json").read_text())


def digests(run):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in run.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def hall_run(tmp_path_factory):
    run = tmp_path_factory.mktemp("hall") / "run"
    skills.explore("graph.worlds:hall", out=run, steps=6000, **HALL)
    return run


def test_the_policy_takes_the_shortest_way(hall_run):
    seen, total = worlds.play(skills.load(hall_run), worlds.hall())
    assert (total, len(seen) - 1) == (1, 11)


@pytest.mark.parametrize(
    ("env", "settings", "restore_mode"),
    [
        ("hall", {"sticky": 0.25, "env_kwargs": {"slip": 0.2}}, "copy"),
        ("painted_hall", {"abstraction": "pixels:4,16", "steps": 3000}, "copy"),
        ("locked_hall", {}, "replay"),
        ("hall", {"restore": False}, "walk"),
        ("hall", {"worker": {"freeze": False, "reuse": False, "imitation": False, "prioritized": False}}, "copy"),
        ("hall", {"preset": "paper", "steps": 15_000, "edge.window": 10, "search.visit_limit": 20}, "copy"),
    ],
)
def test_the_hall_is_solved_and_every_step_is_counted(tmp_path, env, settings, restore_mode):
    settings, before = {"steps": 5000} | settings, worlds.Hall.taken
    skills.explore(f"graph.worlds:{env}", out=tmp_path, **HALL | settings)
    result = summary(tmp_path)
    assert (result["way_back"], result["steps"]) == (restore_mode, settings["steps"])
    assert result["steps"] + result["eval_steps"] == worlds.Hall.taken - before
    assert skills.evaluate(tmp_path, episodes=20)["mean"] >= 0.95


def test_a_goal_that_cannot_be_reached_is_said_plainly(tmp_path):
    policy = skills.explore("graph.worlds:hall", out=tmp_path, steps=1500, env_kwargs={"door": False}, **HALL)
    assert "No reward was found" in summary(tmp_path)["notes"][-1]
    assert (policy.graph.number_of_nodes(), worlds.play(policy, worlds.hall(door=False))[1]) == (6, 0)


def test_a_trajectory_is_cut_at_safe_places_and_its_hazards_are_learned(tmp_path):
    policy = skills.explore("graph.worlds:gates", out=tmp_path, steps=25_000, **GATES)
    assert 3 <= policy.graph.number_of_edges() <= 12
    assert not {x for x, _ in policy.graph} & {10, 20}
    assert worlds.play(policy, worlds.gates())[1] == 2

    policy._workers._function = lambda worker: lambda inputs: np.array([[1, 0, 0]])  # Every worker now stands still.
    worlds.play(policy, gym.wrappers.TimeLimit(worlds.Gates(), 600))
    target = next(target for _, target, ending, _, _ in policy._log if ending != "timeout")
    assert [ending == "timeout" for _, own, ending, _, _ in policy._log if own == target][:3] == [True, True, False]


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("graph.worlds:hall", HALL | {"sticky": 0.2}),
        ("graph.worlds:hall", HALL | {"workers": 2}),
        ("graph.worlds:hall", HALL | {"preset": "paper"}),
        ("graph.worlds:gates", GATES),
        ("MiniGrid-DoorKey-5x5-v0", QUIET | {"layout_seed": 0}),
        ("PointMaze_UMaze-v3", QUIET | {"ppo.rollout": 500, "eval_episodes": 1}),
    ],
)
def test_stopping_and_resuming_gives_the_run_that_never_stopped(tmp_path, monkeypatch, env, settings):
    def advance_and_interrupt(learner, *limits, advance=GraphLearner.advance):
        metrics = advance(learner, *limits)
        if learner.steps > 2000:
            signal.raise_signal(signal.SIGINT)
        return metrics

    settings = SMALL | settings | {"steps": 3000}
    skills.explore(env, out=tmp_path / "whole", **settings)
    with monkeypatch.context() as patch:
        patch.setattr(GraphLearner, "advance", advance_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            skills.explore(env, out=tmp_path / "parts", **settings)
    assert summary(tmp_path / "parts")["steps"] < 3000
    skills.resume(tmp_path / "parts")
    whole, parts = (storage.load(tmp_path / name / "checkpoint.zip", "")["learner"] for name in ("whole", "parts"))
    assert whole["workers"]["weights"]
    assert comparable((parts["workers"], parts["rng"])) == comparable((whole["workers"], whole["rng"]))


def test_slips_are_measured_and_holes_avoided(tmp_path):
    policy = skills.explore("FrozenLake-v1", out=tmp_path, steps=30_000, **QUIET | {"eval_episodes": 100})
    rates = [rate for *_, rate in policy.graph.edges(data="success_rate") if rate is not None]
    assert np.median(rates) < 0.8
    assert skills.evaluate(tmp_path, episodes=200)["mean"] > 0.3  # The best policy wins 74%, and chance 1%.


def test_minigrid_trains_by_its_id_alone(tmp_path):
    policy = skills.explore("MiniGrid-DoorKey-5x5-v0", out=tmp_path, steps=15_000, **QUIET)
    assert min(worker for *_, worker in policy.graph.edges(data="worker", default=0)) >= 0  # Each has its own DQN.
    assert np.mean(np.array(skills.evaluate(tmp_path, episodes=30)["returns"]) > 0) >= 0.9


def test_the_ppo_worker_reaches_the_goal_that_each_episode_names_and_then_serves_a_reward(tmp_path):
    def corner(before, after):
        return float(after == (3, 3) != before)

    run, options = tmp_path / "maze", QUIET | {"env_kwargs": {"continuing_task": False}}
    skills.explore("PointMaze_UMaze-v3", out=run, steps=26_000, **options)
    assert skills.evaluate(run, episodes=20)["success_rate"] >= 0.9
    graph = skills.transfer(run, corner, out=tmp_path / "corner", steps=2000).graph
    assert graph.edges[(3, 2), (3, 3)]["planned"]
    assert graph.edges[(2, 3), (3, 3)]["planned"]


def test_a_trajectory_may_end_the_episode(tmp_path):
    settings = HALL | {"preset": "long", "workers": 1, "edge.spacing": 2, "worker.hidden": "32,32"}
    policy = skills.explore("graph.worlds:hall", out=tmp_path, steps=5000, **settings)
    assert (summary(tmp_path)["best_found"], worlds.play(policy, worlds.hall())[1]) == (1, 1)


def test_the_ppo_worker_needs_only_an_abstraction(tmp_path):
    policy = skills.explore("graph.worlds:smooth_hall", out=tmp_path, steps=12_000, **HALL | {"ppo.rollout": 500})
    assert worlds.play(policy, worlds.smooth_hall())[1] == 1


def test_the_first_edges_of_montezuma_are_learned(tmp_path):
    settings = QUIET | {"workers": 1, "eval_episodes": 1, "eval_every": 10**6, "edge.wait": 16, "episode_limit": 300}
    policy = skills.explore("ALE/MontezumaRevenge-v5", out=tmp_path, steps=20_000, eval_process=False, **settings)
    assert policy.graph.number_of_edges() >= 4
    env = gym.make("ALE/MontezumaRevenge-v5", obs_type="ram", max_episode_steps=300)

    def nodes_reached_with_no_failure(seed):
        worlds.play(policy, env, seed)
        return len({attempt[1] for attempt in itertools.takewhile(lambda own: own[2] == "arrived", policy._log)})

    assert np.median([nodes_reached_with_no_failure(seed) for seed in range(5)]) >= 4

    env = policy.wrap(env)
    obs, info = env.reset(seed=0)
    policy.reset()
    for step in range(30):  # Walks off the ledge, and comes back to life where it started.
        action = policy.act(obs, info)
        obs, _, _, _, info = env.step(4 if step < 8 else action)
    assert info["lives"] == 5
    assert policy._caption().startswith("from room 1, x 9, y 29")


def test_a_fine_abstraction_is_warned_of_and_stopped_at_the_limit(tmp_path, caplog):
    with caplog.at_level(logging.WARNING), pytest.raises(skills.RunError, match="--most-nodes is 2,500"):
        skills.explore("Acrobot-v1", out=tmp_path, abstraction="grid:1000000", most_nodes=2500, **QUIET)
    assert "coarser abstraction" in caplog.text


def test_discovered_skills_can_do_the_searching(tmp_path):
    skills.discover("diayn", "graph.worlds:hall", out=tmp_path / "skills", skills=2, steps=600, **QUIET)
    options = {"explorer": tmp_path / "skills", "steps": 1500}
    with_skills = skills.explore("graph.worlds:hall", out=tmp_path / "a", **HALL | options).graph
    at_random = skills.explore("graph.worlds:hall", out=tmp_path / "b", **HALL | {"steps": 1500}).graph
    assert summary(tmp_path / "a")["base_steps"] == summary(tmp_path / "skills")["steps"] > 0
    assert dict(with_skills.nodes(data="visits")) != dict(at_random.nodes(data="visits"))
    with pytest.raises(skills.InputError, match="Discrete"):
        skills.explore("Taxi-v4", out=tmp_path / "c", **QUIET | options)


def test_go_to_heads_for_any_node_that_trained_edges_reach(hall_run):
    policy = skills.load(hall_run)
    seen, _ = worlds.play(policy.go_to(lambda node: node == (1, 1)), worlds.hall())
    assert [worlds.thirds(obs, {}) for obs in seen].index((1, 1)) == 6
    with pytest.raises(skills.InputError, match="No node"):
        policy.go_to((9, 9))
    assert worlds.play(policy.go_to(None), worlds.hall())[1] == 1


def test_transfer_serves_a_new_reward_and_leaves_its_base_alone(hall_run, tmp_path):
    before, reward = digests(hall_run), "graph.worlds:right_end_without_key"
    assert main(["transfer", str(hall_run), "--reward", reward, "--out", str(tmp_path), "--steps", "3000"]) == 0
    assert digests(hall_run) == before
    assert (summary(tmp_path)["steps"], summary(tmp_path)["base_steps"]) == (3000, 6000)
    seen, own_reward = worlds.play(skills.load(tmp_path), worlds.hall())
    path = [worlds.thirds(obs, {}) for obs in seen]
    paid = sum(map(worlds.right_end_without_key, path, path[1:]))
    assert (own_reward, paid) == (0, skills.evaluate(tmp_path, episodes=1)["mean"])
    assert paid >= 15  # Of 19 at most.


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (lambda before, after: None, "returned None"),
        (lambda before, after: float("nan"), "returned nan"),
        (lambda node: 0, "must take two nodes"),
        ("graph.worlds:nothing", "nothing"),
    ],
)
def test_a_bad_reward_is_refused_before_a_run_is_made(hall_run, tmp_path, reward, message):
    with pytest.raises(skills.InputError, match=message):
        skills.transfer(hall_run, reward, out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_long_run_serves_a_new_reward_from_its_archive(tmp_path):
    def back_with_a_coin(before, after):
        return float(after == (12, 1) and before == (13, 1))

    skills.explore("graph.worlds:gates", out=tmp_path / "base", steps=8000, **GATES)
    policy = skills.transfer(tmp_path / "base", back_with_a_coin, out=tmp_path / "new", steps=12_000)
    assert [12, 1] in [[x, coins] for x, _, coins in worlds.play(policy, worlds.gates())[0]]


def test_periodic_tests_can_be_cut_but_the_score_is_whole(tmp_path):
    skills.train("ppo", "Pendulum-v1", out=tmp_path, steps=100, eval_cut=30, **QUIET)
    rows = [line.split(",") for line in (tmp_path / "metrics.csv").read_text().splitlines()]
    assert {float(row[3]) for row in rows if row[2] == "eval/length"} == {30}
    assert set(summary(tmp_path)["score"]["lengths"]) == {200}
