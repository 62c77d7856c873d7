"""Results files that runs are added to: the processor, and one run a line."""

from __future__ import annotations

import json
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

RESULTS, MEDIA = Path(__file__).parent / "results", Path(__file__).parent.parent / "docs" / "media"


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
