"""Frames per second while a Montezuma run trains, as a share of the bare game's. Run it on an idle machine.

python experiments/benchmark_atari.py [--quick]
"""

from __future__ import annotations

import csv
import json
import shutil
import tempfile
import time
from pathlib import Path

import gymnasium as gym
from result_files import make_parser, write_results

import skills
from skills.runtime.parallel.processes import Child, call_all

GAME, FRAMES, REPEATS = "ALE/MontezumaRevenge-v5", 4, 3


class _Bare:
    def __init__(self) -> None:
        self.env = gym.make(f"ale_py:{GAME}", obs_type="ram")
        self.env.reset(seed=0)
        self.env.action_space.seed(0)

    def rate(self, steps: int) -> float:
        began = time.perf_counter()
        for _ in range(steps):
            if any(self.env.step(self.env.action_space.sample())[2:4]):
                self.env.reset()
        return FRAMES * steps / (time.perf_counter() - began)

    def close(self) -> None:
        self.env.close()


def bare(steps: int, count: int) -> float:
    """What this machine gives so many games at once, which may be less than so many times one."""
    children = [Child(_Bare) for _ in range(count)]
    try:
        call_all(children, "rate", [(10,)] * count)
        return sum(call_all(children, "rate", [(steps,)] * count))
    finally:
        for child in children:
            child.close()


def training(run: Path, steps: int, workers: int) -> float:
    """From the run's own log, between the first and last entries of this stretch, so that start-up is left out."""
    before = json.loads((run / "summary.json").read_text())["steps"]
    skills.resume(run, steps=before + steps, workers=workers)
    with (run / "metrics.csv").open() as file:
        rows = [row for row in csv.reader(file) if "time/steps_per_second" in row and int(row[0]) > before]
    if len(rows) == 1:  # A short stretch can be a single round.
        return FRAMES * float(rows[0][3])
    return FRAMES * (int(rows[-1][0]) - int(rows[0][0])) / (float(rows[-1][1]) - float(rows[0][1]))


def main() -> None:
    options = make_parser(__doc__).parse_args()
    lead, steps, counts = (100, 3000, (1,)) if options.quick else (100_000, 40_000, (1, 2) * REPEATS)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        base = Path(folder, "base")  # By its end a route is known, so most later steps train workers.
        skills.explore(GAME, out=base, steps=lead, eval_every=10**7, eval_episodes=1, gif_seconds=0, progress=False)
        for trial, workers in enumerate(counts):
            before = bare(steps // 4, workers)
            ours = training(Path(shutil.copytree(base, Path(folder, str(trial)))), steps, workers)
            floor = (before + bare(steps // 4, workers)) / 2  # On both sides, since a shared machine's speed drifts.
            results.append(
                {"workers": workers, "ours": round(ours), "bare": round(floor), "share": round(ours / floor, 2)}
            )
            print(results[-1])
    write_results("benchmark_atari.json", results, options)


if __name__ == "__main__":
    main()
