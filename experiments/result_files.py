"""Where the experiments' results go: files that are written whole, and files that runs are added to."""

from __future__ import annotations

import argparse
import json
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

RESULTS, MEDIA = Path(__file__).parent / "results", Path(__file__).parent.parent / "docs" / "media"


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """For a script that writes its file whole."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a tiny run, to see that it works")
    parser.add_argument("--out", type=Path, default=RESULTS)
    return parser


def write_results(path: Path, results: Sequence[dict[str, Any]]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n")


def read_runs(path: Path) -> list[dict[str, Any]]:
    return json.loads(path.read_text())["runs"] if path.exists() else []


def save_runs(path: Path, runs: Sequence[dict[str, Any]], identity: Sequence[str]) -> None:
    """Adds runs to a file. Each replaces an older one that agrees with it on the `identity` keys."""
    merged = {tuple(run[key] for key in identity): run for run in [*read_runs(path), *runs]}
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    lines = ",\n".join(json.dumps(merged[key]) for key in sorted(merged))
    partial = path.with_suffix(".partial")
    partial.write_text(f'{{"cpu": {json.dumps(model[1] if model else platform.machine())}, "runs": [\n{lines}\n]}}\n')
    partial.replace(path)
