"""This checkout's speed against another release's, on KeyCorridorS4R3. Run it on an idle machine.

    python experiments/benchmark_release.py --against "OTHER_VENV/bin/python" [--quick]

The two run side by side, one on each of two cores, so that both meet the same machine.
"""

from __future__ import annotations

import csv
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from result_files import make_parser, write_results

STEPS, SOLVED = 150_000, 0.88  # About 95% of what an episode that is won returns.


def start(python: str, run: Path, seed: int, steps: int) -> subprocess.Popen[bytes]:
    words = f"""explore MiniGrid-KeyCorridorS4R3-v0 --layout-seed {seed} --seed {seed} --sticky 0.25 --steps {steps}
        --eval-every 2500 --eval-share 0.1 --eval-episodes {10 if steps == STEPS else 1}
        --gif-seconds 0 --no-progress --out {run.name}"""
    return subprocess.Popen(
        [*shlex.split(python), "-m", "skills", *words.split()], cwd=run.parent, stdout=subprocess.DEVNULL
    )


def read(run: Path) -> dict[str, Any]:
    summary = json.loads((run / "summary.json").read_text())
    with (run / "metrics.csv").open() as file:
        passed = [row for row in csv.reader(file) if row[2] == "eval/mean" and float(row[3]) >= SOLVED]
    steps, seconds = (int(passed[0][0]), float(passed[0][1])) if passed else (None, None)
    return {
        "steps_per_second": round(summary["steps"] / summary["seconds"]),
        "solved_at": steps,
        "seconds_to_solve": seconds,
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "--against", default=shlex.quote(sys.executable), help="the command of a Python that has the other release"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    options, results = parser.parse_args(), []
    own, steps = shlex.quote(sys.executable), 300 if options.quick else STEPS
    for seed in options.seeds[:1] if options.quick else options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            runs = {"this": (own, Path(folder, "this")), "other": (options.against, Path(folder, "other"))}
            processes = [start(python, run, seed, steps) for python, run in runs.values()]
            if any([process.wait() for process in processes]):  # noqa: C419
                raise SystemExit("A run failed.")
            results += [{"release": name, "seed": seed, **read(run)} for name, (_, run) in runs.items()]
        print(*results[-2:], sep="\n", flush=True)
    write_results("benchmark_release.json", results, options)


if __name__ == "__main__":
    main()
