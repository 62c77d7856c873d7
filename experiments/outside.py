"""`skills explore ENV` with no settings, on environments that it was not written for, beside its rivals.

    pip install ".[atari,mujoco,bench]"
    python experiments/outside.py [TASK ...] [--methods graph random ppo dqn] [--seeds 0 1 2] [--runs DIR]

A run that is already in DIR is resumed if need be, and scored.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from result_files import RESULTS, save_runs
from scores_graph import Task, measure

from skills.runtime.rollout.environments import make_env, new_spec


def minatar(game: str, steps: int) -> Task:
    return Task("outside_worlds:minatar", steps, {"env_kwargs": {"game": game}}, episodes=20)


def atari(game: str, steps: int) -> Task:
    return Task(f"ALE/{game}-v5", steps, {"env_kwargs": {"obs_type": "ram"}}, episodes=10)


TASKS = {
    "minatar-breakout": minatar("breakout", 100_000),
    "minatar-space-invaders": minatar("space_invaders", 100_000),
    "minatar-freeway": minatar("freeway", 500_000),
    "ogbench-pointmaze": Task("ogbench:pointmaze-medium-singletask-task1-v0", 300_000, episodes=30),
    "ogbench-antmaze": Task("ogbench:antmaze-medium-singletask-task1-v0", 100_000, episodes=5),
    "babyai-open-door": Task("BabyAI-OpenRedDoor-v0", 30_000),
    "babyai-go-to": Task("BabyAI-GoToLocal-v0", 50_000),
    "deep-sea": Task("outside_worlds:DeepSea", 30_000, episodes=20),
    "crafter": Task("outside_worlds:Crafter", 10_000, episodes=10),
    "fetch-push": Task("FetchPush-v4", 30_000, episodes=30),
    "freeway": atari("Freeway", 1_000_000),
    "venture": atari("Venture", 500_000),
    "hero": atari("Hero", 500_000),
    "frostbite": atari("Frostbite", 100_000),
    "ms-pacman": atari("MsPacman", 100_000),
    "seaquest": atari("Seaquest", 100_000),
}
METHODS = ("graph", "random", "ppo", "dqn", "sac")


def play_at_random(name: str, task: Task, seed: int) -> dict[str, Any]:
    returns = []
    with contextlib.closing(make_env(new_spec("train", "ppo", task.conditions | {"env": task.env}))) as env:
        env.action_space.seed(seed)
        for episode in range(task.episodes):
            env.reset(seed=1000 * (seed + 1) + episode)
            total, over = 0.0, False
            while not over:
                _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
                total, over = total + float(reward), terminated or truncated
            returns.append(total)
    figures = {"mean": np.mean(returns), "std": np.std(returns), "median": np.median(returns)}
    return {"task": name, "method": "random", "seed": seed} | {key: round(float(x), 3) for key, x in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--quick", action="store_true", help="try a tiny run of one task, and save nothing")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["graph", "random", "ppo"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--runs", type=Path, help="keep the runs here")
    args = parser.parse_args()
    if unknown := set(args.tasks) - set(TASKS):
        parser.error(f"no such task: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if args.quick else args.runs or Path(scratch)
        for name, method, seed in itertools.product(
            ["babyai-open-door"] if args.quick else args.tasks, args.methods, args.seeds
        ):
            task = TASKS[name]._replace(steps=300, episodes=1) if args.quick else TASKS[name]
            run = play_at_random(name, task, seed) if method == "random" else measure(name, task, method, seed, folder)
            print(*(f"{key}={value}" for key, value in run.items()), flush=True)
            if not args.quick:
                save_runs(RESULTS / "outside.json", [run], ("task", "method", "seed"))


if __name__ == "__main__":
    main()
