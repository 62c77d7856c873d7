"""Where the experiments' results go: files that are written whole, and files that runs are added to."""

from __future__ import annotations

import argparse
import json
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skills.runtime.storage import atomic

RESULTS, MEDIA = Path(__file__).parent / "results", Path(__file__).parent.parent / "docs" / "media"


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """For a script that writes its file whole."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="try a tiny run, and save nothing")
    return parser


def write_results(name: str, results: Sequence[dict[str, Any]], options: argparse.Namespace) -> None:
    if not options.quick:
        lines = ",\n".join(map(json.dumps, results))
        with atomic(RESULTS / name) as file:
            file.write(f"[\n{lines}\n]\n".encode())


def read_runs(path: Path) -> list[dict[str, Any]]:
    return json.loads(path.read_text())["runs"] if path.exists() else []


def save_runs(path: Path, runs: Sequence[dict[str, Any]], identity: Sequence[str]) -> None:
    """Adds runs to a file. Each replaces an older one that agrees with it on the `identity` keys."""
    merged = {tuple(run[key] for key in identity): run for run in [*read_runs(path), *runs]}
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    lines = ",\n".join(json.dumps(merged[key]) for key in sorted(merged))
    cpu = json.dumps(model[1] if model else platform.machine())
    with atomic(path) as file:
        file.write(f'{{"cpu": {cpu}, "runs": [\n{lines}\n]}}\n'.encode())
