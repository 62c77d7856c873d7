"""The run folder. docs/runs.md describes its files."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from skills.core.errors import InputError
from skills.runtime import storage
from skills.runtime.spec import Spec, make_spec

FORMAT = 1
_PACKAGES = ("hierarchical-skills", "torch", "numpy", "gymnasium", "networkx", "minigrid", "ale-py", "mujoco")


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]):
        self.path = Path(path)
        self.checkpoint, self.policy = self.path / "checkpoint.zip", self.path / "policy.zip"

    @classmethod
    def vacant(cls, out: str | os.PathLike[str] | None, spec: Spec) -> RunFolder:
        """The place for a new run, checked but not yet made. With no `out`, a free name under runs/."""
        if out is None:
            name = re.sub(r"[^\w.]+", "-", f"{spec.algorithm or spec.command}-{spec.run.env}").strip("-")
            out = next(path for n in itertools.count(1) if not (path := Path("runs", f"{name}-{n}")).exists())
        path = Path(out)
        if (path / "run.json").exists():
            raise InputError(f"{path} already holds a run. Choose another --out, or carry on: skills resume {path}")
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path} is not an empty folder. Choose another --out.")
        return cls(path)

    def create(self, spec: Spec) -> None:
        versions = {"python": platform.python_version()}
        for package in _PACKAGES:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        about = {"format": FORMAT, "command": spec.command, "algorithm": spec.algorithm, "versions": versions}
        self.vacant(self.path, spec)  # Another run may have taken it during this one's start-up checks.
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self.write_config(spec)
            storage.write_json(self.path / "run.json", about)
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}. Choose another --out.") from None

    def write_config(self, spec: Spec) -> None:
        storage.write_json(self.path / "config.json", spec.to_dict())

    def read_spec(self, changes: Mapping[str, Any]) -> Spec:
        """The run's spec, with those of `changes` that are not None."""
        try:
            about = json.loads((self.path / "run.json").read_bytes())
            newer, command, algorithm = about["format"] > FORMAT, str(about["command"]), str(about["algorithm"])
        except OSError:
            raise InputError(f"{self.path} holds no run. Give the folder that was the run's --out.") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.path / 'run.json'} is damaged. Restore it from a copy.") from None
        if newer:
            raise InputError(f"{self.path} has run format {about['format']}. Upgrade hierarchical-skills to open it.")
        given = {name: value for name, value in changes.items() if value is not None}
        spec = make_spec(command, algorithm, given, self.path / "config.json")
        return dataclasses.replace(spec, untrusted=self.path)

    def read_summary(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / "summary.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            raise InputError(f"{self.path} has no whole summary.json. Write it anew: skills resume RUN") from None

    def read_policy(self) -> dict[str, Any]:
        return storage.load(self.policy, f"Write it anew from the checkpoint: skills resume {self.path}")

    def read_checkpoint(self) -> dict[str, Any]:
        cure = "Restore it from a copy, or start a new run. The best policy is stored apart, for `skills eval`."
        return storage.load(self.checkpoint, cure)

    def write_checkpoint(self, state: dict[str, Any], steps: int, keep: bool) -> None:
        storage.save(self.checkpoint, state)
        if keep:
            (self.path / "checkpoints").mkdir(exist_ok=True)
            kept = self.path / "checkpoints" / f"{steps:010d}.zip"
            with self.checkpoint.open("rb") as source, storage.atomic(kept) as copy:
                shutil.copyfileobj(source, copy)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes from training this run. The system drops the lock when its holder dies."""
        with (self.path / "run.json").open("rb") as file:
            if sys.platform != "win32":
                import fcntl

                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise InputError(f"Another process is training {self.path}. Wait for it, or stop it.") from None
            yield
