"""Scores the skill graph, and its rivals at the same steps, from reset.

    pip install ".[atari,mujoco]"
    python experiments/scores_graph.py [TASK ...] [--methods graph paper ppo sac dqn] [--seeds 0 1 2] [--runs DIR]

Give Atari's tasks and the ant an hour or more each. A run that is already in DIR is resumed if need be, and scored.
"""

from __future__ import annotations

import argparse
import itertools
import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from result_files import RESULTS, save_runs

import skills


class Task(NamedTuple):
    env: Any
    steps: int
    conditions: dict[str, Any] = {}  # noqa: RUF012
    graph: dict[str, Any] = {}  # noqa: RUF012
    episodes: int = 100
    fixed_layout: bool = False


def grid(name: str, steps: int, sticky: float) -> Task:
    return Task(f"MiniGrid-{name}", steps, {"sticky": sticky}, fixed_layout=True)


def maze(env: str, steps: int, limit: int, rows: str, episodes: int = 100) -> Task:
    cells = [[{"#": 1, ".": 0}.get(mark, mark) for mark in row] for row in rows.split()]
    kwargs = {"maze_map": cells, "max_episode_steps": limit, "continuing_task": False}
    return Task(env, steps, {"env_kwargs": kwargs}, episodes=episodes)


def pixel_door_key() -> gym.Env:
    """The whole grid as a 48×48 picture, and nothing else."""  # noqa: RUF002
    from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper

    return ImgObsWrapper(RGBImgObsWrapper(gym.make("MiniGrid-DoorKey-6x6-v0", highlight=False), tile_size=8))


SNAKE = "########### #r..#.....# ###.#.###.# #...#...#.# #.#####.#.# #.......#g# ###########"
PIXELS = {"abstraction": "pixels:6,16", "adapter": "skills:Adapter"}
TASKS = {
    "keycorridor": grid("KeyCorridorS4R3-v0", 200_000, 0.25),
    "multiroom": grid("MultiRoom-N6-v0", 250_000, 0.1),
    "obstructed": grid("ObstructedMaze-Full-v1", 1_500_000, 0.25),
    "taxi": Task("Taxi-v4", 300_000, episodes=300),
    "mountaincar": Task("MountainCar-v0", 300_000, graph={"abstraction": "grid:8"}),
    "frozenlake": Task("FrozenLake8x8-v1", 1_000_000, episodes=300),
    "doorkey-unseen": Task("MiniGrid-DoorKey-8x8-v0", 300_000),
    "keycorridor-unseen": Task("MiniGrid-KeyCorridorS3R3-v0", 2_000_000),
    "doorkey-pixels": Task(pixel_door_key, 20_000, {"sticky": 0.1}, PIXELS, fixed_layout=True),
    "pointmaze": maze("PointMaze_UMaze-v3", 500_000, 1200, SNAKE),
    "antmaze": maze("AntMaze_UMaze-v5", 1_000_000, 700, "##### #r..# ###.# #g..# #####", episodes=50),
    "montezuma-1m": Task("ALE/MontezumaRevenge-v5", 250_000, {"env_kwargs": {"obs_type": "ram"}}, episodes=30),
    "montezuma-10m": Task("ALE/MontezumaRevenge-v5", 2_500_000, episodes=30),
    "montezuma-40m": Task("ALE/MontezumaRevenge-v5", 10_000_000, episodes=30),
    "private-eye-10m": Task("ALE/PrivateEye-v5", 2_500_000, episodes=30),
    "private-eye-40m": Task("ALE/PrivateEye-v5", 10_000_000, episodes=30),
    "pitfall-10m": Task("ALE/Pitfall-v5", 2_500_000, episodes=30),
    "pitfall-40m": Task("ALE/Pitfall-v5", 10_000_000, episodes=30),
    "venture-10m": Task("ALE/Venture-v5", 2_500_000, episodes=30),
    "hero-10m": Task("ALE/Hero-v5", 2_500_000, episodes=30),
}
for name, game in (("montezuma", "MontezumaRevenge"), ("private-eye", "PrivateEye"), ("pitfall", "Pitfall")):
    TASKS.setdefault(f"{name}-1m", Task(f"ALE/{game}-v5", 250_000, episodes=30))
    for frames, steps in (("1m", 250_000), ("4m", 1_000_000), ("20m", 5_000_000)):
        TASKS[f"{name}-auto-{frames}"] = Task(f"ALE/{game}-v5", steps, graph={"abstraction": "auto"}, episodes=30)
METHODS = ("graph", "paper", "ppo", "sac", "dqn", "ppo-rnd", "dqn-rnd", "sac-her")
RIVALS: dict[str, dict[str, Any]] = {
    "ppo": {"entropy_weight": 0.01},  # Without it, PPO settles on noise before it has met a sparse reward.
    "ppo-rnd": {"entropy_weight": 0.01, "bonus": "rnd"},
    "dqn-rnd": {"bonus": "rnd"},
    "sac-sparing": {"update_ratio": 1 / 32},  # As in METRA's paper, which makes millions of steps affordable.
    "sac-her": {"her": True, "update_ratio": 0.1},
}


def measure(name: str, task: Task, method: str, seed: int, folder: Path) -> dict[str, Any]:
    run = folder / (f"{name}-{seed}" if method == "graph" else f"{name}-{method}-{seed}")
    settings = task.conditions | {"out": run, "seed": seed, "steps": task.steps, "progress": False}
    settings |= {"layout_seed": seed} if task.fixed_layout else {}
    if run.exists():
        if json.loads((run / "summary.json").read_text())["status"] != "finished":
            skills.resume(run, env=task.env)
    elif method in ("graph", "paper"):
        skills.explore(task.env, **settings, **task.graph, **({"preset": "paper"} if method == "paper" else {}))
    else:
        skills.train(method.partition("-")[0], task.env, gif_seconds=0, **settings, **RIVALS.get(method, {}))
    summary = json.loads((run / "summary.json").read_text())
    score = skills.evaluate(run, episodes=task.episodes, seed=1000 + seed, env=task.env)
    return {
        "task": name,
        "method": method,
        "seed": seed,
        "mean": round(score["mean"], 3),
        "std": round(score["std"], 3),
        "median": round(float(np.median(score["returns"])), 3),
        "success": round(float(np.mean(np.array(score["returns"]) > 0)), 3),
        **{key: summary.get(key) for key in ("best_found", "steps", "eval_steps", "seconds", "abstraction")},
        "nodes": summary.get("graph/nodes"),
        "workers": json.loads((run / "config.json").read_text())["workers"],
    }


def discovered(method: str, task: Task, run: Path, **settings: Any) -> Path:
    """Learns skills in `run`, unless it is there already."""
    if not run.exists():
        skills.discover(method, task.env, out=run, progress=False, **task.conditions, **settings)
    return run


def score_tasks(
    description: str | None,
    tasks: dict[str, Task],
    methods: Sequence[str],
    results: Path,
    names: Sequence[str],
    rivals: Sequence[str] = (),
    score: Callable[[str, Task, str, int, Path], dict[str, Any]] = measure,
) -> None:
    """The command line of a script that scores `tasks`. By default it runs the graph and `rivals` on `names`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=names, metavar="TASK", help=", ".join(tasks))
    parser.add_argument("--quick", action="store_true", help="try tiny runs of the first task, and save nothing")
    parser.set_defaults(methods=["graph", *rivals])
    if methods:
        parser.add_argument("--methods", nargs="+", choices=methods)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--runs", type=Path, help="keep the runs here")
    args = parser.parse_args()
    if unknown := set(args.tasks) - set(tasks):
        parser.error(f"no such task: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if args.quick else args.runs or Path(scratch)
        for name, method, seed in itertools.product(args.tasks[: args.quick or None], args.methods, args.seeds):
            task = tasks[name]
            if args.quick:
                task = task._replace(steps=300, episodes=1, conditions=task.conditions | {"eval_episodes": 1})
            run = score(name, task, method, seed, folder)
            print(*(f"{key}={value}" for key, value in run.items()), flush=True)
            if not args.quick:
                save_runs(results, [run], ("task", "method", "seed"))


if __name__ == "__main__":
    score_tasks(__doc__, TASKS, METHODS, RESULTS / "graph_scores.json", ["keycorridor"])
