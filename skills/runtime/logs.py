"""Metrics, to a CSV file and to TensorBoard."""

from __future__ import annotations

import csv
import uuid
from collections.abc import Mapping
from pathlib import Path

from skills.runtime.storage import atomic


class Log:
    """Writes one row for each value: step, seconds, name, value. Rows past `from_step` belong to lost work, and go."""

    def __init__(self, folder: Path, from_step: int):
        from tensorboardX import SummaryWriter

        path = folder / "metrics.csv"
        lines = path.read_bytes().splitlines(keepends=True)[1:] if path.exists() else []
        whole = [line for line in lines if line.endswith(b"\n") and line.split(b",")[0].isdigit()]
        kept = [line for line in whole if int(line.split(b",")[0]) <= from_step]
        with atomic(path) as file:
            file.writelines([b"step,seconds,name,value\n", *kept])
        self._file = path.open("a", newline="", encoding="utf-8")
        self._rows = csv.writer(self._file, lineterminator="\n")
        # Event files are named by the second, so without the suffix a quick resume would overwrite the last one.
        self._events = SummaryWriter(
            str(folder / "tensorboard"),
            purge_step=from_step + 1 if len(kept) < len(lines) else None,
            flush_secs=10,
            filename_suffix=f".{uuid.uuid4().hex[:8]}",
        )

    def write(self, step: int, seconds: float, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._rows.writerow((step, f"{seconds:.2f}", name, f"{value:.6g}"))
            self._events.add_scalar(name, value, step)
        self._file.flush()

    def close(self) -> None:
        self._file.close()
        self._events.close()  # flush() does not wait for the writer's queue.
