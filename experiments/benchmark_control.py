"""Times our controllers, Stable-Baselines3's and SBX's in turn, on one core, with the same settings.

    pip install ".[bench]"
    python experiments/benchmark_control.py [--quick] [--seeds 0 1 2] [--peer-python OTHER_VENV/bin/python]

Each run has a process of its own. The three take turns, a stretch of steps at a time, so that a change in the machine's
speed falls on all alike. A run's clock starts after its imports, and stops for tests and for the others' turns. It ends
at the first test that reaches the task's score, or at its budget. Steps per second are over the stretches that all
three ran, less the first, which holds the warm-up and JAX's compilation. Time to the score includes the first. No
library writes logs or checkpoints. `cpu_share` is CPU time over wall time: well below 1, something else had the core.
New results replace those of the same algorithm, library and seed.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import itertools
import json
import math
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from outside_worlds import minatar
from result_files import MEDIA, RESULTS, read_runs, save_runs

LIBRARIES = {"skills": "hierarchical-skills", "stable_baselines3": "stable-baselines3", "sbx": "sbx-rl"}
TEST_EPISODES, FEWEST_STRETCHES = 10, 3
Actor = Callable[[Any], Any]


class Task(NamedTuple):
    env: Any
    score: float  # Infinite for a task that shows speed alone, and has no tests.
    stretch: int  # Steps between tests.
    budget: int
    ours: dict[str, Any]
    theirs: dict[str, Any]
    pictures: bool = False  # SBX has no like network for these.


def breakout() -> Any:
    return minatar("breakout")


def pong() -> Any:
    import gymnasium as gym

    game = gym.make("ale_py:ALE/Pong-v5", frameskip=1)
    return gym.wrappers.FrameStackObservation(gym.wrappers.AtariPreprocessing(game), 4)


def planes_extractor() -> type:
    """The network through which we read MinAtar's planes, for Stable-Baselines3."""
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from torch import nn

    class Planes(BaseFeaturesExtractor):
        def __init__(self, space: Any):
            super().__init__(space, 50)
            narrow = nn.Linear(16 * 8 * 8, 50), nn.LayerNorm(50, elementwise_affine=False), nn.Tanh()
            self.layers = nn.Sequential(nn.Conv2d(space.shape[2], 16, 3), nn.ReLU(), nn.Flatten(), *narrow)

        def forward(self, planes: Any) -> Any:
            return self.layers(planes.permute(0, 3, 1, 2)) / 4

    return Planes


# What the peers do not do is switched off in ours.
PLAIN = {"normalize_observations": False, "normalize_returns": False, "final_lr_scale": 1.0}
OUR_PENDULUM = {"gamma": 0.98, "hidden": (256, 256), "batch_size": 256, "warmup": 500, "noise_correlation": 0.0}
OUR_PENDULUM |= {"actor_lr": 1e-3, "critic_lr": 1e-3, "tau": 0.005, "n_step": 1, "update_ratio": 1}
THEIR_PENDULUM = {"gamma": 0.98, "batch_size": 256, "learning_starts": 500, "learning_rate": 1e-3}
# PPO and DQN have the RL Baselines3 Zoo's settings for CartPole, with constant learning rate and clip range.
# dqn-small has Stable-Baselines3's own defaults, which need far more steps to learn, so it shows speed alone.
TASKS = {
    "ppo": Task(
        *("CartPole-v1", 475, 5120, 51_200),
        {"envs": 8, "rollout": 32, "batch_size": 256, "epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
        | {"actor_lr": 1e-3, "critic_lr": 1e-3, "hidden": (64, 64)},
        {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8, "learning_rate": 1e-3},
    ),
    "dqn": Task(
        *("CartPole-v1", 475, 2560, 51_200),
        {"lr": 2.3e-3, "batch_size": 64, "warmup": 768, "update_every": 256, "update_ratio": 0.5, "target_period": 128}
        | {"final_epsilon": 0.04, "epsilon_share": 0.16, "hidden": (256, 256), "gamma": 0.99}
        | {"double": False, "dueling": False, "n_step": 1, "noise_correlation": 0.0},
        {"learning_rate": 2.3e-3, "batch_size": 64, "learning_starts": 1000, "train_freq": 256, "gradient_steps": 128}
        | {"target_update_interval": 10, "exploration_final_eps": 0.04, "exploration_fraction": 0.16},
    ),
    "dqn-small": Task(
        *("CartPole-v1", 475, 5120, 20_480),
        {"lr": 1e-4, "batch_size": 32, "warmup": 100, "update_every": 4, "update_ratio": 0.25, "target_period": 2500}
        | {"final_epsilon": 0.05, "epsilon_share": 0.1, "hidden": (64, 64), "gamma": 0.99}
        | {"double": False, "dueling": False, "n_step": 1, "noise_correlation": 0.0},
        {"learning_rate": 1e-4, "batch_size": 32, "learning_starts": 100, "train_freq": 4, "gradient_steps": 1}
        | {"target_update_interval": 10_000, "exploration_final_eps": 0.05, "exploration_fraction": 0.1},
    ),
    "sac": Task("Pendulum-v1", -200, 1000, 8000, OUR_PENDULUM | {"temperature": 1.0}, THEIR_PENDULUM),
    "td3": Task("Pendulum-v1", -200, 1000, 10_000, OUR_PENDULUM | {"noise": 0.1}, THEIR_PENDULUM),
    "ppo-minatar": Task(
        *(breakout, math.inf, 8192, 32_768),
        {"envs": 32, "rollout": 64, "batch_size": 256, "epochs": 3, "hidden": (64, 64), "entropy_weight": 0.01},
        {"n_steps": 64, "batch_size": 256, "n_epochs": 3, "ent_coef": 0.01},
        pictures=True,
    ),
    "dqn-atari": Task(
        *(pong, math.inf, 400, 1600),
        {"lr": 1e-4, "batch_size": 32, "warmup": 100, "update_every": 4, "update_ratio": 0.25, "target_period": 250}
        | {"final_epsilon": 0.01, "epsilon_share": 0.1, "hidden": (512,), "frames": 1, "replay_size": 10_000}
        | {"double": False, "dueling": False, "n_step": 1, "noise_correlation": 0.0},
        {"learning_rate": 1e-4, "batch_size": 32, "learning_starts": 100, "train_freq": 4, "buffer_size": 10_000}
        | {"target_update_interval": 1000, "exploration_final_eps": 0.01, "exploration_fraction": 0.1},
        pictures=True,
    ),
}


def learn_ours(algorithm: str, seed: int, pause: Callable[[int, Actor], bool]) -> None:
    from skills.runtime.rollout.environments import new_spec

    task = TASKS[algorithm]
    spec = new_spec("train", algorithm.partition("-")[0], PLAIN | task.ours | {"env": task.env, "seed": seed})
    learner = spec.method.make_learner(spec, None)
    for mark in range(task.stretch, task.budget + 1, task.stretch):
        while learner.steps < mark:
            learner.advance(task.budget)
        policy = spec.method.make_policy(spec, learner.policy_state())
        if not pause(learner.steps, lambda obs, policy=policy: policy.act(obs, {})):  # type: ignore[misc]
            break


def learn_theirs(library: str, algorithm: str, seed: int, pause: Callable[[int, Actor], bool]) -> None:
    import numpy as np
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise

    task = TASKS[algorithm]
    settings = task.theirs | {"policy_kwargs": {"net_arch": list(task.ours["hidden"])}}
    if algorithm == "td3":
        settings["action_noise"] = NormalActionNoise(np.zeros(1), np.full(1, task.ours["noise"]))
    if task.env is breakout:
        own = {"features_extractor_class": planes_extractor(), "share_features_extractor": False}
        settings["policy_kwargs"] |= own | {"activation_fn": sys.modules["torch"].nn.ReLU}
    if task.env is pong:  # Its CnnPolicy ends with the layer of 512.
        settings["policy_kwargs"] = {"net_arch": []}
    env = make_vec_env(task.env, task.ours.get("envs", 1), seed)
    kind = getattr(sys.modules[library], algorithm.partition("-")[0].upper())
    model = kind("CnnPolicy" if task.env is pong else "MlpPolicy", env, seed=seed, device="cpu", **settings)

    def on_step(*_: Any) -> bool:
        steps = model.num_timesteps
        return bool(steps % task.stretch) or pause(steps, lambda obs: model.predict(obs, deterministic=True)[0])

    model.learn(task.budget, callback=on_step)


def serve(library: str, algorithm: str, seed: int) -> None:
    """Learns for a stretch at each line of input, and answers with steps, seconds, score, peak MB and CPU share."""
    import gymnasium as gym
    import torch

    torch.set_num_threads(1)
    importlib.import_module("skills.methods.training" if library == "skills" else library)
    task, seconds, busy = TASKS[algorithm], 0.0, 0.0
    env = task.env() if task.pictures else gym.make(task.env)

    def pause(steps: int, act: Actor) -> bool:
        nonlocal began, seconds, busy
        seconds, busy, total = seconds + time.perf_counter() - began[0], busy + time.process_time() - began[1], 0.0
        for episode in range(TEST_EPISODES * (task.score < math.inf)):
            (obs, _), over = env.reset(seed=1000 + episode), False
            while not over:
                obs, reward, terminated, truncated, _ = env.step(act(obs))
                total, over = total + float(reward), terminated or truncated
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        point = steps, round(seconds, 3), round(total / TEST_EPISODES, 1), megabytes, round(busy / seconds, 2)
        print(json.dumps(point), flush=True)
        go_on = bool(sys.stdin.readline())
        began = time.perf_counter(), time.process_time()
        return go_on

    print(json.dumps(metadata.version(LIBRARIES[library])), flush=True)
    if not sys.stdin.readline():
        return
    began = time.perf_counter(), time.process_time()
    if library == "skills":
        learn_ours(algorithm, seed, pause)
    else:
        learn_theirs(library, algorithm, seed, pause)


def answer(child: subprocess.Popen[str]) -> Any:
    assert child.stdout
    if not (line := child.stdout.readline()):
        sys.exit('A run failed. The peers are installed by: pip install ".[bench]"')
    return json.loads(line)


def compare(algorithm: str, seed: int, pythons: dict[str, str], quick: bool) -> Iterator[dict[str, Any]]:
    task = TASKS[algorithm]
    pythons = {library: python for library, python in pythons.items() if not (task.pictures and library == "sbx")}
    curves: dict[str, list[Any]] = {library: [] for library in pythons}
    with contextlib.ExitStack() as stack:
        children, versions = {}, {}
        for library, python in pythons.items():
            command = [python, __file__, "--serve", library, "--algorithms", algorithm, "--seeds", str(seed)]
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            children[library], versions[library] = stack.enter_context(child), answer(child)
        for turn in range(2 if quick else task.budget // task.stretch):
            for library, child in children.items():
                if turn < FEWEST_STRETCHES or all(score < task.score for _, _, score, *_ in curves[library]):
                    print(file=child.stdin, flush=True)
                    curves[library].append(answer(child))
    shared = min(map(len, curves.values()))
    for library, curve in curves.items():
        (first_steps, first_seconds, *_), (steps, seconds, *_) = curve[0], curve[shared - 1]
        yield {"algorithm": algorithm, "library": library, "version": versions[library], "seed": seed} | {
            "steps_per_second": round((steps - first_steps) / (seconds - first_seconds), 1),
            "seconds_to_score": next((seconds for _, seconds, score, *_ in curve if score >= task.score), None),
            "peak_megabytes": curve[-1][3],
            "cpu_share": curve[-1][4],
            "steps_seconds_score": [point[:3] for point in curve],
        }


def draw(runs: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3), layout="constrained")
    for algorithm, axes in zip(("ppo", "dqn", "sac", "td3"), figure.subplots(1, 4), strict=True):
        lines = {}
        for run in runs:
            if run["algorithm"] == algorithm:
                _, seconds, scores = zip(*run["steps_seconds_score"], strict=True)
                style = f"C{list(LIBRARIES).index(run['library'])}.-"
                (lines[LIBRARIES[run["library"]]],) = axes.plot(seconds, scores, style, linewidth=1)
        axes.axhline(TASKS[algorithm].score, color="0.6", linestyle=":")
        axes.set(title=f"{algorithm.upper()}, {TASKS[algorithm].env}", xlabel="seconds", ylabel="test score")
        axes.set_xlim(left=0)
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="time one stretch of each run, and save nothing")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--algorithms", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has the peers installed")
    parser.add_argument("--out", type=Path, default=RESULTS / "control_speed.json")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve(args.serve, args.algorithms[0], args.seeds[0])
        return

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # Children inherit it.
    pythons = {library: sys.executable if library == "skills" else args.peer_python for library in args.libraries}
    for seed, algorithm in itertools.product(args.seeds, args.algorithms):
        runs = list(compare(algorithm, seed, pythons, args.quick))
        for run in runs:
            print(*(f"{name}={value}" for name, value in list(run.items())[:-1]), flush=True)
        if not args.quick:
            save_runs(args.out, runs, ("algorithm", "seed", "library"))
    if not args.quick:
        draw(read_runs(args.out), MEDIA / "controller_speed.png")


if __name__ == "__main__":
    main()
