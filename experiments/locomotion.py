"""METRA and DIAYN on bodies, by the protocol of Park et al. (2023), with the default settings.

    pip install ".[mujoco]"
    python experiments/locomotion.py [--bodies cheetah ant] [--methods metra diayn] [--seeds 0 1 2] [--runs DIR]

Coverage is the number of 1 m cells of the floor that 48 episodes of 200 steps touch, with the skills taken in turn.
"""

from __future__ import annotations

import argparse
import itertools
import json
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from result_files import MEDIA, RESULTS, read_runs, save_runs

import skills

BODIES = {"cheetah": ("HalfCheetah-v5", 2_000_000), "ant": ("Ant-v5", 600_000)}
KWARGS = {"max_episode_steps": 200, "exclude_current_positions_from_observation": False}
SKILLS, POINTS = 16, 4


def paths(policy: Any, body: str, episodes: int) -> list[np.ndarray]:
    env, found = policy.wrap(gym.make(BODIES[body][0], **KWARGS)), []
    for episode in range(episodes):
        (obs, info), path, over = env.reset(seed=10**6 + episode), [], False
        policy.reset(skill=episode % SKILLS)
        while not over:
            obs, _, terminated, truncated, info = env.step(policy.act(obs, info))
            path.append((info["x_position"], info.get("y_position", 0.0)))
            over = terminated or truncated
        found.append(np.array(path))
    return found


def coverage(found: list[np.ndarray]) -> int:
    return len(np.unique(np.floor(np.concatenate(found)), axis=0))


def measure(body: str, method: str, seed: int, folder: Path, quick: bool) -> dict[str, Any]:
    (env, steps), episodes, curve = BODIES[body], 2 if quick else 3 * SKILLS, []
    steps, run = 400 if quick else steps, folder / f"{body}-{method}-{seed}"

    def watch(now: Any) -> None:
        if steps > now.steps >= (len(curve) + 1) * steps / POINTS:
            curve.append((now.steps, coverage(paths(now.policy(), body, episodes))))

    settings = {"skills": SKILLS, "env_kwargs": KWARGS, "gif_seconds": 0, "progress": False, "eval_every": steps}
    settings |= {"eval_episodes": 2, "eval_process": False} if quick else {}
    found = paths(
        skills.discover(method, env, out=run, seed=seed, steps=steps, callback=watch, **settings), body, episodes
    )
    seconds = json.loads((run / "summary.json").read_text())["seconds"]
    result = {"body": body, "method": method, "seed": seed, "curve": [*curve, (steps, coverage(found))]}
    shown = [[*path[::10], path[-1]] for path in found[:SKILLS]] if body == "ant" and not seed else []
    return result | {"seconds": seconds, "paths": [np.round(path, 1).tolist() for path in shown]}


def draw(runs: list[dict[str, Any]], path: Path) -> None:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    bodies = [body for body in BODIES if any(run["body"] == body for run in runs)]
    drawn = [run["paths"] for run in runs if run["method"] == "metra" and run["paths"]]
    figure = Figure(figsize=(4 * len(bodies + drawn) + 1, 3.4), layout="constrained")
    panels = figure.subplots(1, len(bodies + drawn), squeeze=False)[0]
    for body, axes in zip(bodies, panels, strict=False):
        lines = {}
        for run in runs:
            if run["body"] == body:
                steps, cells = np.array(run["curve"]).T
                (lines[run["method"].upper()],) = axes.plot(steps / 1e6, cells, f"C{int(run['method'] == 'diayn')}.-")
        axes.set(title=BODIES[body][0], xlabel="million steps", ylabel="cells covered", xlim=(0, None), ylim=(0, None))
        axes.legend(lines.values(), lines.keys())
    for above, walked in zip(panels[len(bodies) :], drawn, strict=True):
        for skill, points in enumerate(walked):
            above.plot(*np.array(points).T, color=colormaps["hsv"](skill / SKILLS))
        above.set(title="METRA's skills on the ant, from above", xlabel="x, in metres", ylabel="y")
        above.set_aspect("equal", "datalim")
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="try one tiny run, and save nothing")
    parser.add_argument("--bodies", nargs="*", choices=BODIES, default=list(BODIES))
    parser.add_argument("--methods", nargs="+", choices=("metra", "diayn"), default=["metra", "diayn"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--runs", type=Path, help="keep the runs here")
    args, results = parser.parse_args(), RESULTS / "locomotion.json"
    with tempfile.TemporaryDirectory() as scratch:
        for body, method, seed in list(itertools.product(args.bodies, args.methods, args.seeds))[: args.quick or None]:
            run = measure(body, method, seed, Path(scratch) if args.quick else args.runs or Path(scratch), args.quick)
            print(body, method, "seed", seed, "covers", run["curve"], flush=True)
            if not args.quick:
                save_runs(results, [run], ("body", "method", "seed"))
    if not args.quick:
        draw(read_runs(results), MEDIA / "locomotion.png")


if __name__ == "__main__":
    main()
