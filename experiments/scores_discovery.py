"""Scores DIAYN and METRA by where their skills go, and a controller over METRA's skills by its success.

    pip install ".[mujoco]"
    python experiments/scores_discovery.py [TASK ...] [--seeds 0 1 2] [--runs DIR]

The measures do not read a run's own discriminator or encoder. A run that is already in DIR is scored as it stands.
"""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from result_files import MEDIA, RESULTS
from scores_graph import Task, discovered, maze, measure, score_tasks

import skills
from skills.runtime.rollout.environments import make_env, new_spec

FORK = maze("PointMaze_UMaze-v3", 200_000, 300, "####### #...#g# #.#.#.# #.#r..# #.###.# #...#.# #######")
TASKS = {
    "diayn-cartpole": Task("CartPole-v1", 500_000, episodes=20),  # Episodes of each skill.
    "diayn-maze": FORK._replace(episodes=10),
    "metra-maze": FORK._replace(steps=400_000, episodes=4),
    "over-skills": FORK,
}
SKILLS = {"diayn-cartpole": 4, "diayn-maze": 8, "metra-maze": 16}
PICTURES = {
    "diayn-cartpole": ("skills.gif", "diayn_cartpole.gif"),
    "diayn-maze": ("trajectories.png", "diayn_trajectories.png"),
}


def run_of(name: str, steps: int, seed: int, folder: Path) -> Path:
    method, run = name.partition("-")[0], folder / f"{name}-{seed}"
    return discovered(method, TASKS[name], run, skills=SKILLS[name], steps=steps, seed=seed)


def path(policy: skills.Policy, env: gym.Env, skill: int, seed: int) -> np.ndarray:
    """The states of one episode, which in a maze are its positions."""
    obs, info = env.reset(seed=seed)
    policy.reset(skill=skill)
    states, terminated, truncated = [], False, False
    while not (terminated or truncated):
        obs, _, terminated, truncated, info = env.step(policy.act(obs, info))
        states.append(obs["achieved_goal"] if isinstance(obs, dict) else obs)
    return np.array(states)


def distinct(paths: list[list[np.ndarray]]) -> float:
    """The share of episodes whose mean state is nearest to their own skill's, as the other episodes give it."""
    means = np.array([[states.mean(0) for states in own] for own in paths])
    means /= means.std((0, 1))
    hits = []
    for episode in range(means.shape[1]):
        centres = np.delete(means, episode, axis=1).mean(1)
        hits += [np.square(centres - mean).sum(1).argmin() == skill for skill, mean in enumerate(means[:, episode])]
    return float(np.mean(hits))


def cells(paths: list[list[np.ndarray]], layout: Any) -> int:
    """How many of a maze's cells some skill enters in all of its episodes."""
    entered = [[{tuple(layout.cell_xy_to_rowcol(point)) for point in states} for states in own] for own in paths]
    return len(set.union(*(set.intersection(*own) for own in entered)))


def score(name: str, task: Task, _: str, seed: int, folder: Path) -> dict[str, Any]:
    whole = task == TASKS[name]
    if name == "over-skills":
        base = run_of("metra-maze", TASKS["metra-maze"].steps if whole else task.steps, seed, folder)
        return measure(name, task._replace(conditions=task.conditions | {"over": str(base)}), "ppo", seed, folder)
    run = run_of(name, task.steps, seed, folder)
    policy, seeds = skills.load(run), range(1000 * (seed + 1), 1000 * (seed + 1) + max(2, task.episodes))
    spec = new_spec("train", "ppo", task.conditions | {"env": task.env})
    with contextlib.closing(policy.wrap(make_env(spec))) as env:
        paths = [[path(policy, env, skill, start) for start in seeds] for skill in range(SKILLS[name])]
        figures = {"cells": cells(paths, env.unwrapped.maze)} if task.env == FORK.env else {}
    if whole and seed == 0 and name in PICTURES:
        shutil.copyfile(run / PICTURES[name][0], MEDIA / PICTURES[name][1])
    figures |= {"distinct": round(distinct(paths), 3), "shortest": min(len(states) for own in paths for states in own)}
    return {"task": name, "method": name.partition("-")[0], "seed": seed, "steps": task.steps, **figures}


if __name__ == "__main__":
    score_tasks(__doc__, TASKS, (), RESULTS / "discovery_scores.json", list(TASKS), score=score)
