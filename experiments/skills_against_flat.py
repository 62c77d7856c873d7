"""Compares PPO over METRA's skills with flat PPO and SAC, at equal total steps, on a maze with one far goal.

    pip install ".[mujoco,bench]"
    python experiments/skills_against_flat.py [--quick] [--seeds 0 1 2] [--runs DIR]

Two thirds of the hierarchy's steps go to discovery. Its skills hold each action for five steps, which helps any
explorer, so the flat controllers do too. Flat SAC also has the networks and the update ratio of METRA's SAC.
A run that is already in DIR is scored as it stands.
"""

from __future__ import annotations

import argparse
import csv
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import gymnasium_robotics
import numpy as np
from result_files import MEDIA, RESULTS, read_runs, save_runs

import skills

ENV, REPEAT, SKILLS, STEPS = "PointMaze_UMaze-v3", 5, 16, 600_000
ROWS = ("#######", "#...#.#", "#.#.#.#", "#.#r..#", "#.###.#", "#g..#.#", "#######")
CELLS = [[{"#": 1, ".": 0}.get(mark, mark) for mark in row] for row in ROWS]
MAZE = {"maze_map": CELLS, "max_episode_steps": 300, "continuing_task": False}
FLAT = {
    "ppo": {"gamma": 0.99**REPEAT},
    "sac": {"gamma": 0.99**REPEAT, "hidden": (64, 64), "batch_size": 128, "update_ratio": 0.25, "tau": 0.01},
}
gym.register_envs(gymnasium_robotics)


class Repeat(gym.Wrapper):
    def step(self, action: Any) -> Any:
        for _ in range(REPEAT):
            result = self.env.step(action)
            if result[2] or result[3]:  # Only the step that ends an episode pays.
                break
        return result


def repeating_maze() -> gym.Env:
    return Repeat(gym.make(ENV, disable_env_checker=True, **MAZE))


def measure(method: str, seed: int, total: int, episodes: int, folder: Path) -> dict[str, Any]:
    run, base, shared = folder / f"{method}-{seed}", folder / f"metra-{seed}", {"seed": seed, "progress": False}
    shared |= {"eval_episodes": episodes, "gif_seconds": 0} if total < STEPS else {}
    if method in FLAT:
        env, scale = repeating_maze, REPEAT
        if not run.exists():
            skills.train(method, env, out=run, steps=total // REPEAT, **FLAT[method], **shared | {"gif_seconds": 0})
    else:
        env, scale, shared = ENV, 1, shared | {"env_kwargs": MAZE}
        if not base.exists():
            skills.discover("metra", ENV, out=base, skills=SKILLS, steps=2 * total // 3, **shared)
        if not run.exists():
            skills.train("ppo", ENV, out=run, over=base, steps=total // 3, **shared)
    summary = json.loads((run / "summary.json").read_text())
    with (run / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))

    def logged(name: str) -> list[tuple[int, float]]:
        points = [(int(row["step"]), float(row["value"])) for row in rows if row["name"] == name]
        return [(summary["base_steps"] + scale * step, value) for step, value in points]

    return {
        "method": method,
        "seed": seed,
        "success": skills.evaluate(run, episodes=episodes, seed=1000 + seed, env=env)["success_rate"],
        "steps": summary["base_steps"] + scale * summary["steps"],
        "first_reward_by": next((step for step, value in logged("train/return") if value > 0), None),
        "tests": logged("eval/mean"),
    }


def draw(runs: list[dict[str, Any]], total: int, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 2.8), layout="constrained")
    titles = {"over": "PPO over METRA's skills", "ppo": "Flat PPO", "sac": "Flat SAC"}
    for (method, title), axes in zip(titles.items(), figure.subplots(1, 3, sharey=True), strict=True):
        for run in runs:
            if run["method"] == method:
                steps, success = np.array(run["tests"]).T
                axes.plot(steps / 1000, success, marker="ox+"[run["seed"] % 3], label=f"seed {run['seed']}")
        if method == "over":
            axes.axvspan(0, 2 * total / 3000, color="0.92", label="discovery")
            axes.set(ylabel="success in tests")
            axes.legend(loc="center left")
        axes.set(title=title, xlabel="thousand steps", xlim=(0, 1.02 * total / 1000), ylim=(-0.05, 1.05))
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="try one seed on a tiny budget, and save nothing")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--runs", type=Path, help="keep the runs here")
    args, results = parser.parse_args(), RESULTS / "skills_against_flat.json"
    total, episodes = (3600, 2) if args.quick else (STEPS, 100)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if args.quick else args.runs or Path(scratch)
        for seed in args.seeds[:1] if args.quick else args.seeds:
            for method in ("over", *FLAT):
                run = measure(method, seed, total, episodes, folder)
                print(*(f"{name}={value}" for name, value in list(run.items())[:-1]), flush=True)
                if not args.quick:
                    save_runs(results, [run], ("method", "seed"))
        if not args.quick:
            draw(read_runs(results), total, MEDIA / "skills_against_flat.png")
            for name in ("skills.gif", "trajectories.png"):
                shutil.copyfile(folder / f"metra-{args.seeds[0]}" / name, MEDIA / f"metra_{name}")


if __name__ == "__main__":
    main()
