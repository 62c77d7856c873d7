"""`skills train` from end to end: runs, resuming, processes and bad input."""

import contextlib
import csv
import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from control.control_probes import (
    ALGORITHMS,
    CONTINUOUS,
    ON_POLICY,
    Counter,
    Flash,
    Nested,
    Steady,
    learn,
    natural_actions,
    new_learner,
    quiet,
    small,
)
from gymnasium import spaces
from PIL import Image

import skills
from skills.cli import main
from skills.core.actions import ActionCodec
from skills.core.rows import RowCodec
from skills.runtime.config.presets import read_presets
from skills.runtime.rollout.collector import Collector
from skills.runtime.rollout.environments import new_spec
from skills.runtime.store import storage


def train(algorithm, env, out, **settings):
    return skills.train(algorithm, env, out=out, **small(algorithm) | quiet(**settings))


def logged(run, name):
    with (run / "metrics.csv").open() as file:
        return {int(row["step"]): float(row["value"]) for row in csv.DictReader(file) if row["name"] == name}


def saved(run):
    return storage.load(run / "checkpoint.zip", "")["learner"]


def assert_same(left, right):
    if isinstance(left, dict):
        left, right = list(left.items()), list(right.items())
    if isinstance(left, list | tuple):
        for pair in zip(left, right, strict=True):
            assert_same(*pair)
    else:
        assert np.array_equal(*(x.detach() if isinstance(x, torch.Tensor) else x for x in (left, right)))


def test_the_command_learns_cartpole_and_leaves_a_whole_run(tmp_path, capsys):
    run = tmp_path / "run"
    words = f"train ppo CartPole-v1 --steps 12_003 --rollout 32 --gif-seconds 0.2 --out {run}".split()
    done = subprocess.run([sys.executable, "-m", "skills", *words], capture_output=True, text=True, check=True)
    assert "Score from reset" in done.stdout
    assert "error" not in done.stderr
    assert json.loads((run / "summary.json").read_text())["steps"] == 12_003
    for name in ("train/return", "train/length", "action/std", "actor/loss", "critic/loss", "time/steps_per_second"):
        assert logged(run, name)
    with Image.open(run / "best.gif") as gif:
        assert gif.n_frames > 1
    assert main(["eval", str(run), "--episodes", "5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["mean"] > 150  # Random actions score 22.


def test_a_preset_is_saved_in_the_config_and_the_users_setting_wins(tmp_path):
    skills.train("ppo", "Pendulum-v1", out=tmp_path, **quiet(steps=8, gamma=0.97))
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["gamma"], config["rollout"]) == (0.97, 200)


def test_every_preset_is_valid_and_names_a_real_environment():
    ids = {name.rpartition("-v")[0]: name for name in sorted(gym.registry)}
    presets = read_presets("skills.control")
    for algorithm, settings in presets.pop("planes").items():
        long, short = (new_spec("train", algorithm, {"env": "MiniGrid-Empty-5x5-v0", "steps": n}) for n in (1e5, 1e4))
        assert long.to_dict().items() >= settings.items()
        assert short.config.envs == 8
    for algorithm, table in presets.items():
        for name, settings in table.items():
            config = new_spec("train", algorithm, {"env": ids[name]}).to_dict()
            assert json.loads(json.dumps(config)).items() >= settings.items()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_nested_observations_train_and_load_without_the_environment(algorithm, tmp_path):
    env = Nested(natural_actions(algorithm))
    trained = train(algorithm, lambda: Nested(natural_actions(algorithm)), tmp_path, steps=160)
    loaded, (obs, info) = skills.load(tmp_path), env.reset(seed=0)
    first = trained.act(obs, info)
    for _ in range(20):  # These would move a normaliser that was not still.
        assert env.action_space.contains(loaded.act(env.step(first)[0], info))
    assert np.array_equal(loaded.act(dict(reversed(obs.items())), info), first)
    with pytest.raises(skills.InputError, match=r"observation space Dict.*but this environment has Box"):
        loaded.wrap(Steady(env.action_space))


def test_the_policy_acts_through_the_normaliser_that_training_left():
    agent, policy = learn("ddpg", lambda: Counter(natural_actions("ddpg")), 108)
    moments = agent.experience.observations
    assert 1 < moments.mean.item() < 2
    expected = np.tanh(agent.actor.predict((np.full((1, 1), 4.0) - moments.mean) / np.sqrt(moments.variance)))
    assert policy.act(np.full(1, 4.0), {}) == pytest.approx(expected[0], abs=1e-5)


@pytest.mark.parametrize("env", ["MiniGrid-DoorKey-5x5-v0", "BabyAI-UnlockPickup-v0"])
def test_minigrid_and_babyai_train_by_id_on_whole_planes_and_no_text(env):
    agent, _ = learn("ppo", env, 32)
    assert (agent.model.actor.grids, agent.model.actor.sizes[0]) == ([(3, 7, 7)], 4)  # And a one-hot direction.
    assert agent.optimizer.steps


def test_no_transition_spans_a_reset():
    codec = ActionCodec(spaces.Discrete(2))
    with contextlib.closing(
        Collector(Counter, RowCodec(Counter.observation_space), codec, count=2, workers=1, gamma=0.9)
    ) as collector:
        collector.reset([0, 1])
        steps = [collector.step(np.ones((2, 1), int)) for _ in range(7)]
    assert np.hstack([step.obs for step in steps]).tolist() == [[0, 1, 2, 0, 1, 2, 0], [0, 1, 2, 3, 4, 0, 1]]
    assert all((step.next_obs == step.obs + 1).all() for step in steps)
    assert collector.episodes == [(3, 3), (5, 5), (3, 3)]


def test_workers_and_a_test_process_change_no_result(tmp_path):
    torch.ones(500, 500) @ torch.ones(500, 500)  # Threads that a fork would hang on.
    train("ppo", "CartPole-v1", tmp_path / "one", steps=401)
    train("ppo", "CartPole-v1", tmp_path / "many", steps=401, workers=2, eval_process=True)
    assert_same(saved(tmp_path / "one"), saved(tmp_path / "many"))
    assert logged(tmp_path / "one", "eval/mean") == logged(tmp_path / "many", "eval/mean") != {}


RESUMED = [(name, {}) for name in ALGORITHMS] + [
    ("ppo", {"kl_target": 0.01, "optimizer": "rmsprop"}),
    ("sac", {"value_network": True, "normalize_returns": True}),
    ("dqn", {"priority_alpha": 0.6}),
]


@pytest.mark.parametrize(("algorithm", "settings"), RESUMED)
def test_a_run_stopped_inside_episodes_resumes_exactly(algorithm, settings, tmp_path):
    env = "Pendulum-v1" if algorithm in CONTINUOUS else "CartPole-v1"
    settings = settings | ({} if algorithm in ON_POLICY else {"replay_size": 70})
    spec, whole = new_learner(algorithm, env, **settings)
    whole.advance(400)
    storage.save(tmp_path / "half.zip", whole.state_dict())
    resumed = spec.method.make_learner(spec, storage.load(tmp_path / "half.zip", ""))
    assert resumed.steps == 200
    assert 0 < resumed.eval_steps <= 200
    assert whole.advance(400) == resumed.advance(400)
    assert_same(whole.state_dict(), resumed.state_dict() | {"eval_steps": 0})


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_episodes_that_do_not_replay_are_cut(algorithm):
    spec, learner = new_learner(algorithm, "CartPole-v1", **({"rollout": 99} if algorithm == "ppo" else {}))
    learner.advance(400)
    state = learner.state_dict()
    state["episodes"]["seeds"] = [1, 2, 3, 4]
    resumed = spec.method.make_learner(spec, state).state_dict()
    steps = resumed["agent"]["model"]["steps"] if algorithm == "ppo" else resumed["agent"]["experience"]["recent"]
    assert steps[-1].ended.all()
    assert resumed["episodes"]["lengths"] == [0, 0, 0, 0]


def test_a_pixel_run_resumes_with_its_frames(tmp_path):
    train("dqn", Flash, tmp_path, steps=108, replay_size=40, batch_size=4)
    skills.resume(tmp_path, steps=132)
    agent = saved(tmp_path)["agent"]
    assert agent["experience"]["updates"] == 8
    assert (
        set(agent["experience"]["replay"]["columns"]["obs"].ravel()) <= agent["experience"]["frames"]["frames"].keys()
    )


def test_schedules_carry_on_when_the_total_is_raised():
    spec, learner = new_learner("dqn", Counter, epsilon_share=1, final_epsilon=0, priority_alpha=0.5, priority_beta=0)
    assert learner.advance(400)["replay/epsilon"] == pytest.approx(0.5)
    metrics = spec.method.make_learner(spec, learner.state_dict()).advance(1000)
    # 200 of the 800 steps that were left use a quarter of what was left of the schedules.
    assert metrics["replay/epsilon"] == pytest.approx(0.375)
    assert metrics["replay/beta"] == pytest.approx(0.625)
    assert metrics["train/lr_scale"] == pytest.approx(1 - 0.9 * 0.625)


@pytest.mark.parametrize("algorithm", ON_POLICY)
@pytest.mark.parametrize("rollout", [1, 33])
def test_a_minibatch_of_one_leaves_finite_weights(algorithm, rollout):
    batches = {} if algorithm == "a2c" else {"batch_size": 16}
    agent, _ = learn(algorithm, Counter, 2 * rollout, envs=1, rollout=rollout, **batches)
    assert agent.model.critic_optimizer.steps > 0
    assert torch.cat([agent.model.actor.weights, agent.model.critic.weights]).isfinite().all()


@pytest.mark.parametrize("fault", ["observation", "reward"])
def test_a_nan_from_the_environment_stops_the_run_at_that_step(fault, tmp_path):
    with pytest.raises(skills.RunError, match=f"in its {fault} at its step 23"):
        train("dqn", Counter, tmp_path, env_kwargs={"fault": fault}, envs=1, warmup=5)
    state = saved(tmp_path)
    assert state["steps"] == 22
    assert np.isfinite(state["agent"]["experience"]["observations"]["variance"]).all()
    assert state["agent"]["online"]["weights"].isfinite().all()


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("sac", {"critic_lr": 1e30}), ("ppo", {"actor_lr": 1e30}), ("dqn", {"lr": 1e30, "priority_alpha": 0.6})],
)
def test_divergence_stops_the_run_before_a_nan_is_played_or_saved(algorithm, settings, tmp_path):
    actions = spaces.Discrete(2) if algorithm == "dqn" else spaces.Box(-1.0, 1.0, (1,))
    with pytest.raises(skills.RunError, match=r"diverged.*lower learning rates"):
        train(algorithm, lambda: Steady(actions), tmp_path, steps=2000, checkpoint_minutes=0, **settings)
    assert actions.contains(skills.load(tmp_path).act(np.ones(1), {}))


def test_a_run_too_short_to_learn_says_so(tmp_path, capsys):
    assert main(f"train sac Pendulum-v1 --steps 5 --gif-seconds 0 --out {tmp_path}".split()) == 0
    assert "before its first update" in capsys.readouterr().out


@pytest.mark.parametrize("algorithm", CONTINUOUS)
@pytest.mark.parametrize("high", [np.inf, np.finfo(np.float32).max])
def test_unbounded_actions_are_refused(algorithm, high, tmp_path):
    with pytest.raises(skills.InputError, match="finite bounds"):
        train(algorithm, lambda: Steady(spaces.Box(0, high, (1,))), tmp_path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Name the algorithm first"),
        ("pop CartPole-v1", "Choose from ppo"),
        ("sac CartPole-v1", "needs continuous actions"),
        ("dqn Pendulum-v1", "needs Discrete actions"),
        ("ppo CartPole-v1 --workers 3 --envs 2", "Raise --envs"),
        ("ppo CartPole-v1 --actor-lr quick", "'actor_lr' must be a finite number"),
        ("ppo CartPole-v1 --tau 0.1", "no setting --tau"),
        ("ppo CartPole-v1 --device abacus", "no device 'abacus'"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(words, message, tmp_path, capsys):
    assert main(["train", *words.split(), "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()
