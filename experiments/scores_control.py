"""Trains each flat controller on the standard tasks with its default settings, scores it, and draws the curves.

    pip install ".[mujoco,bench]"
    python experiments/scores_control.py [--quick] [--seeds 0 1 2] [--runs DIR]

The MuJoCo tasks take the first seed alone. A run that is already in DIR is scored as it stands.
"""

from __future__ import annotations

import argparse
import csv
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from result_files import MEDIA, RESULTS, read_runs, save_runs

import skills

# Name: environment, steps, test episodes.
TASKS = {
    "ppo-cartpole": ("CartPole-v1", 100_000, 100),
    "a2c-cartpole": ("CartPole-v1", 300_000, 100),
    "trpo-cartpole": ("CartPole-v1", 100_000, 100),
    "dqn-cartpole": ("CartPole-v1", 50_000, 100),
    "dqn-mountaincar": ("MountainCar-v0", 120_000, 100),
    "ppo-pendulum": ("Pendulum-v1", 100_000, 100),
    "trpo-pendulum": ("Pendulum-v1", 100_000, 100),
    "sac-pendulum": ("Pendulum-v1", 20_000, 100),
    "td3-pendulum": ("Pendulum-v1", 20_000, 100),
    "ddpg-pendulum": ("Pendulum-v1", 20_000, 100),
    "sac-mountaincar": ("MountainCarContinuous-v0", 50_000, 100),
    "ppo-hopper": ("Hopper-v5", 1_000_000, 20),
    "sac-halfcheetah": ("HalfCheetah-v5", 200_000, 10),
}
ONE_SEED = ("ppo-hopper", "sac-halfcheetah")
POINTS = 20


def training_curve(run: Path) -> list[list[float]]:
    """Steps, and the return of the training episodes, averaged down to a few points."""
    with (run / "metrics.csv").open() as file:
        rows = [
            (int(row["step"]), float(row["value"])) for row in csv.DictReader(file) if row["name"] == "train/return"
        ]
    return [part.mean(0).round(1).tolist() for part in np.array_split(np.array(rows), min(POINTS, len(rows)))]


def measure(name: str, seed: int, folder: Path, quick: bool) -> dict[str, Any]:
    (env, steps, episodes), run = TASKS[name], folder / f"{name}-{seed}"
    if not run.exists():
        algorithm = name.partition("-")[0]
        skills.train(algorithm, env, out=run, seed=seed, steps=2000 if quick else steps, gif_seconds=0, progress=False)
    summary = json.loads((run / "summary.json").read_text())
    score = skills.evaluate(run, episodes=2 if quick else episodes, seed=1000 + seed)
    result = {"task": name, "seed": seed, "mean": round(score["mean"], 1), "std": round(score["std"], 1)}
    return result | {"steps": summary["steps"], "eval_steps": summary["eval_steps"], "curve": training_curve(run)}


def draw(runs: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 6), layout="constrained")
    envs = list(dict.fromkeys(env for env, _, _ in TASKS.values()))
    algorithms = sorted({name.partition("-")[0] for name in TASKS})
    for env, axes in zip(envs, figure.subplots(2, 3).flat, strict=True):
        lines = {}
        for run in runs:
            if TASKS[run["task"]][0] == env:
                algorithm, (steps, returns) = run["task"].partition("-")[0], np.array(run["curve"]).T
                (lines[algorithm],) = axes.plot(steps / 1000, returns, f"C{algorithms.index(algorithm)}", linewidth=1)
        axes.set(title=env, xlabel="thousand steps", ylabel="return in training")
        axes.legend(lines.values(), lines.keys(), loc="lower right")
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="try one short run of one task, and save nothing")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--runs", type=Path, help="keep the runs here")
    args, results = parser.parse_args(), RESULTS / "control_scores.json"
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.tasks[:1] if args.quick else args.tasks:
            for seed in args.seeds[:1] if args.quick or name in ONE_SEED else args.seeds:
                run = measure(name, seed, Path(scratch) if args.quick else args.runs or Path(scratch), args.quick)
                print(f"{name} seed {seed}: {run['mean']} (std {run['std']}) after {run['steps']:,} steps", flush=True)
                if not args.quick:
                    save_runs(results, [run], ("task", "seed"))
    if not args.quick:
        draw(read_runs(results), MEDIA / "controller_curves.png")


if __name__ == "__main__":
    main()
