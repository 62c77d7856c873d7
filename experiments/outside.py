"""`skills explore ENV` with no settings, on environments that it was not written for, beside its rivals.

    pip install ".[atari,mujoco,bench]"
    python experiments/outside.py [TASK ...] [--methods graph random ppo dqn] [--seeds 0 1 2] [--runs DIR]

A run that is already in DIR is resumed if need be, and scored.
"""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
from result_files import RESULTS
from scores_graph import Task, measure, score_tasks

from skills.runtime.rollout.environments import make_env, new_spec


def minatar(game: str, steps: int) -> Task:
    return Task("outside_worlds:minatar", steps, {"env_kwargs": {"game": game}}, episodes=20)


def atari(game: str, steps: int) -> Task:
    return Task(f"ALE/{game}-v5", steps, {"env_kwargs": {"obs_type": "ram"}}, episodes=10)


TASKS = {
    "babyai-open-door": Task("BabyAI-OpenRedDoor-v0", 30_000),
    "babyai-go-to": Task("BabyAI-GoToLocal-v0", 50_000),
    "minatar-breakout": minatar("breakout", 100_000),
    "minatar-space-invaders": minatar("space_invaders", 100_000),
    "minatar-freeway": minatar("freeway", 500_000),
    "ogbench-pointmaze": Task("ogbench:pointmaze-medium-singletask-task1-v0", 300_000, episodes=30),
    "ogbench-antmaze": Task("ogbench:antmaze-medium-singletask-task1-v0", 100_000, episodes=5),
    "deep-sea": Task("outside_worlds:DeepSea", 30_000, episodes=20),
    "crafter": Task("outside_worlds:Crafter", 10_000, episodes=10),
    "fetch-push": Task("FetchPush-v4", 30_000, episodes=30),
    "freeway": atari("Freeway", 1_000_000),
    "venture": atari("Venture", 250_000),
    "hero": atari("Hero", 250_000),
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


def score(name: str, task: Task, method: str, seed: int, folder: Path) -> dict[str, Any]:
    return play_at_random(name, task, seed) if method == "random" else measure(name, task, method, seed, folder)


if __name__ == "__main__":
    score_tasks(__doc__, TASKS, METHODS, RESULTS / "outside.json", list(TASKS), ("random", "ppo"), score)
