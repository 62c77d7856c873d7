"""The settings that every run has, and config files."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skills.core.errors import InputError
from skills.core.settings import setting

_LARGEST_FILE = 1_000_000
# What `resume` may change: the budget, and what depends on the machine.
RESUME_SETTINGS = ("steps", "minutes", "workers", "device", "hang_seconds", "memory_gb", "progress")


@dataclass(frozen=True)
class RunConfig:
    env: str = setting("", "a Gymnasium id, or module:factory")
    env_kwargs: dict[str, Any] = setting({}, "keyword arguments for the environment, as a JSON object")
    sticky: float = setting(0.0, "chance that the previous action runs again", low=0, high=0.99)
    layout_seed: int | None = setting(None, "reset every episode with this seed, for one fixed layout", low=0)
    seed: int = setting(0, "seeds everything in the run", low=0, high=2**32 - 1)
    steps: int = setting(200_000, "most simulator steps to learn from", low=1)
    minutes: float | None = setting(None, "stop after this much wall time", above=0)
    workers: int = setting(1, "processes that step environments", low=1, high=256)
    device: str = setting("cpu", "where networks train: cpu, cuda, cuda:N, mps or auto")
    eval_every: int | None = setting(None, "steps between tests; a tenth of the steps if unset", low=1)
    eval_episodes: int = setting(100, "most episodes in a test", low=1)
    eval_share: float = setting(0.1, "a test starts no episode past this share of eval_every", above=0)
    eval_process: bool = setting(False, "test in another process, while learning goes on")
    episode_limit: int = setting(10_000, "steps at which an episode is cut, if it has no TimeLimit", low=1)
    gif_seconds: float = setting(30.0, "longest GIF of a test; 0 records none", low=0)
    checkpoint_minutes: float = setting(2.0, "wall time between checkpoints", low=0)
    keep_checkpoints: bool = setting(False, "keep every checkpoint, not just the last")
    hang_seconds: float | None = setting(300.0, "stop if an environment or a worker is silent for this long", low=1)
    memory_gb: float | None = setting(None, "save and stop past this much memory; 3/4 of the machine's", above=0)
    progress: bool = setting(True, "show a progress bar")


def read_settings(path: Path) -> dict[str, Any]:
    """The table of settings in a TOML, YAML or JSON file."""
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            _unique((str(key.value), None) for key, _ in node.value)
            return super().construct_mapping(node, deep)

    # YAML 1.1 reads 3e-4 as text, which would reach the environment as text inside env_kwargs.
    Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), None)

    suffix = path.suffix.lower()
    if suffix not in (".toml", ".yaml", ".yml", ".json"):
        raise InputError(f"The config file {path} must end in .toml, .yaml, .yml or .json.")
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError(f"it is larger than {_LARGEST_FILE:,} bytes")
        raw = path.read_bytes()
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        if suffix == ".toml":
            values = tomllib.loads(text)
        elif suffix == ".json":
            values = json.loads(text, object_pairs_hook=_unique)
        else:
            values = yaml.load(text, Loader) or {}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {' '.join(str(error).split())}. Correct the file.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold a table of settings, such as steps and seed.")
    return values


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key '{key}' is given twice")
        table[key] = value
    return table
