"""`skills sweep`: trains the runs of a sweep file side by side, and sums them up."""

from __future__ import annotations

import contextlib
import csv
import functools
import io
import logging
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from skills.core.errors import InputError, RunError
from skills.methods import inspecting
from skills.report.curves import interval, pooled
from skills.runtime.config.spec import Spec
from skills.runtime.loop.signals import stop_requests
from skills.runtime.loop.waiting import progress_bar
from skills.runtime.parallel import cluster
from skills.runtime.parallel.processes import TICK, Host, HostLost, Local
from skills.runtime.store import storage
from skills.runtime.store.folder import RunFolder
from skills.sweep.files import read_sweep
from skills.sweep.folders import differences, name_folders
from skills.sweep.members import Member, News, read_files, write_files

logger = logging.getLogger("skills")
_TRIES = 3  # For a run whose process or node is lost.
_STOP_SECONDS = 60  # How long a stop waits for a node that has not answered.


def sweep(file: Path, out: Path, jobs: int | None, ray: str | None) -> tuple[list[dict[str, Any]], dict[Path, str]]:
    """Trains what is unfinished. Returns a row for each combination of settings, and the runs that failed, with why."""
    groups = {
        label: {out / label / f"seed-{spec.run.seed}": spec for spec in specs}
        for label, specs in name_folders(read_sweep(file, bool(ray)), out).items()
    }
    specs = {path: spec for members in groups.values() for path, spec in members.items()}
    if not (out / ".lock").exists() or (out / "run.json").exists():
        RunFolder.vacant(out, next(iter(specs.values())))
    unfinished = {path: spec for path, spec in specs.items() if not _finished(RunFolder(path), spec)}
    workers = max(spec.run.workers for spec in specs.values())
    if ray:
        cpus = cluster.cpus(ray)
    else:
        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with RunFolder(out).locked():
        with stop_requests() as stop:
            failures = _train(unfinished, jobs or max(1, cpus // workers), ray, stop)
        if stop.is_set():
            raise KeyboardInterrupt("Stopped and saved. The same command carries on.")
        return _sum_up({label: list(members) for label, members in groups.items()}, out), failures


def _finished(folder: RunFolder, spec: Spec) -> bool:
    """Refuses a folder that holds something other than this run."""
    if not (folder.path / "run.json").exists():
        RunFolder.vacant(folder.path, spec)
        return False
    if changed := differences(folder, spec):
        raise InputError(f"{folder.path} was trained with another '{changed[0]}'. Choose another --out.")
    summary = _summary(folder.path)
    reached = summary.get("stopped_by") == "stop_at" and folder.read_spec({}).run.stop_at == spec.run.stop_at
    return summary.get("status") == "finished" and (summary["steps"] == spec.run.steps or reached)


def _train(specs: Mapping[Path, Spec], jobs: int, ray: str | None, stop: threading.Event) -> dict[Path, str]:
    waiting, tries, failures = deque(specs), Counter[Path](), {}
    running: dict[Path, tuple[Host, contextlib.ExitStack]] = {}
    steps = {path: _summary(path).get("steps", 0) for path in specs}
    total, heard = sum(spec.run.steps for spec in specs.values()), time.monotonic()
    with contextlib.ExitStack() as stack:
        bar = stack.enter_context(progress_bar(total=total, initial=sum(steps.values()), unit="step", unit_scale=True))
        while running or (waiting and not stop.is_set()):
            while waiting and len(running) < jobs and not stop.is_set():
                path, own = waiting.popleft(), stack.enter_context(contextlib.ExitStack())
                running[path] = _start(specs[path], path, ray, own), own
            time.sleep(4 * TICK if ray else TICK)
            if not stop.is_set():
                heard = time.monotonic()
            elif time.monotonic() - heard > _STOP_SECONDS:
                break
            for path, (host, own) in list(running.items()):
                if not host.ready():
                    continue
                news, heard = _hear(host), time.monotonic()
                write_files(path, news.files)
                steps[path] = _summary(path).get("steps", 0)
                if not news.ended:
                    host.send("poll", stop.is_set())
                    continue
                own.close()
                del running[path]
                tries[path] += 1
                if isinstance(news.error, HostLost) and tries[path] < _TRIES:
                    logger.warning("%s will go on from its checkpoint. %s", path, news.error)
                    waiting.appendleft(path)
                elif news.error:
                    failures[path] = str(news.error)
            bar.set_postfix_str(f"{len(running)} running, {len(waiting)} waiting, {len(failures)} failed", False)
            bar.update(sum(steps.values()) - bar.n)
    return failures


def _start(spec: Spec, path: Path, ray: str | None, stack: contextlib.ExitStack) -> Host:
    host: Host
    if ray:
        stack.enter_context(RunFolder(path).locked())
        factory = functools.partial(Member, spec, None, read_files(path))
        host = cluster.Remote(factory, ray, spec.run.workers, gpus=int(spec.run.device.startswith("cuda")))
    else:
        host = Local(Member(spec, path, {}))
    stack.callback(host.close)
    host.send("poll", False)
    return host


def _hear(host: Host) -> News:
    try:
        return host.receive()
    except (InputError, RunError) as error:
        return News(True, error, {})


def _sum_up(groups: Mapping[str, list[Path]], out: Path) -> list[dict[str, Any]]:
    """Writes results.csv, with a row for each run, and curves.png."""
    text, rows = io.StringIO(), []
    table = csv.writer(text, lineterminator="\n")
    columns = ("seed", "status", "steps", "eval_steps", "seconds")
    table.writerow(("settings", *columns, "score", "std", "low", "high"))
    for label, paths in groups.items():
        summaries = [_summary(path) for path in paths]
        for summary in filter(None, summaries):
            score = summary["score"] or {}
            figures = (score.get("mean"), score.get("std"), *interval(score))
            table.writerow((label, *(summary[name] for name in columns), *figures))
        scored = [summary for summary in summaries if summary.get("score") and summary["status"] != "failed"]
        rows.append({"settings": label, "runs": f"{len(scored)}/{len(paths)}"})
        if scored:
            rows[-1] |= pooled([summary["score"] for summary in scored])
            rows[-1] |= {name: round(np.mean([summary[name] for summary in scored])) for name in ("steps", "seconds")}
    with storage.atomic(out / "results.csv") as file:
        file.write(text.getvalue().encode())
    if any("score" in row for row in rows):
        started = {label: [path for path in paths if _summary(path)] for label, paths in groups.items()}
        try:
            inspecting.plot("", started, "eval/mean", False, out / "curves.png")
        except InputError as error:
            logger.warning("%s was not drawn. %s", out / "curves.png", error)
    return rows


def _summary(run: Path) -> dict[str, Any]:
    try:
        return RunFolder(run).read_summary()
    except InputError:
        return {}
