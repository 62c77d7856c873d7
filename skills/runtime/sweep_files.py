"""From a sweep file to its runs, every one of them checked."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from skills.core import settings
from skills.core.errors import InputError
from skills.runtime.config_files import read_settings
from skills.runtime.spec import Spec, known_settings, make_spec

_MOST_RUNS = 10_000
_COMMANDS = ("explore", "train", "discover")
_OWN = ("command", "algorithm", "seeds", "vary")


def read_sweep(path: Path) -> dict[str, list[Spec]]:
    """For each combination of the varied settings: a name that can be a folder's, and a spec for each seed."""
    values = read_settings(path)
    try:
        return _expand(values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _expand(values: Mapping[str, Any]) -> dict[str, list[Spec]]:
    own = {str(key).lower(): value for key, value in values.items() if str(key).lower() in _OWN}
    shared = {key: value for key, value in values.items() if str(key).lower() not in _OWN}
    seeds = settings.parse(settings.Setting("seeds", tuple[int, ...], (), {"low": 0}), own.get("seeds", [0]))
    if not seeds or len(set(seeds)) < len(seeds) or isinstance(own.get("seeds"), int):
        raise InputError("'seeds' must list different seeds, as in [0, 1, 2].")
    if not isinstance(own.get("vary") or {}, dict):
        raise InputError("'vary' must be a table of settings, each with a list of values.")
    varied = list(_lists(own.get("vary") or {}))
    if len(dict(varied)) < len(varied):
        raise InputError("'vary' names a setting twice. Keep one.")
    if (count := len(seeds) * math.prod(len(options) for _, options in varied)) > _MOST_RUNS:
        raise InputError(f"It makes {count:,} runs, and the limit is {_MOST_RUNS:,}. Split it.")
    groups: dict[str, list[Spec]] = {}
    for combination in itertools.product(*(options for _, options in varied)):
        chosen = {name: value for (name, _), value in zip(varied, combination, strict=True)}
        specs = [_spec(own, shared, chosen, seed) for seed in seeds]
        label = ",".join(f"{name}={_brief(value)}" for name, value in chosen.items())[:200]
        if label in groups:
            raise InputError(f"'vary' gives {label} twice. Keep one.")
        groups[label or specs[0].algorithm or specs[0].command] = specs
    return groups


def _spec(own: Mapping[str, Any], shared: Mapping[str, Any], chosen: Mapping[str, Any], seed: int) -> Spec:
    chosen = dict(chosen)
    command = str(chosen.pop("command", own.get("command", "explore"))).lower()
    algorithm = str(chosen.pop("algorithm", own.get("algorithm", ""))).lower()
    if command not in _COMMANDS:
        raise InputError(f"'command' must be one of {', '.join(_COMMANDS)}, not '{command}'.")
    if bool(algorithm) == (command == "explore"):
        raise InputError("'algorithm' goes with the commands train and discover, and they need one. Set both.")
    known = known_settings(command, algorithm)
    arguments = {name.partition(".")[2]: chosen.pop(name) for name in list(chosen) if name.startswith("env_kwargs.")}
    given = settings.flatten(shared, known) | settings.flatten(chosen, known)
    for name, cure in (("seed", "List them under 'seeds'"), ("ray", "Pass --ray ADDRESS")):
        if name in given:
            raise InputError(f"A sweep sets its runs' '{name}' itself. {cure}.")
    given["env_kwargs"] = settings.parse(known["env_kwargs"], given.get("env_kwargs")) | arguments
    if str(given.get("layout_seed")).lower() == "seed":
        given["layout_seed"] = seed
    return make_spec(command, algorithm, given | {"seed": seed, "progress": False})


def _lists(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in table.items():
        name = prefix + str(key)
        head, dot, rest = name.partition(".")
        head = head.lower().replace("-", "_")  # An environment's own arguments keep their spelling.
        name = head + dot + (rest if head == "env_kwargs" else rest.lower().replace("-", "_"))
        if isinstance(value, dict):
            yield from _lists(value, name + ".")
        elif isinstance(value, list) and value:
            yield name, value
        else:
            raise InputError(f"'vary.{name}' must be a list of the values to try.")


def _brief(value: Any) -> str:
    return re.sub(r"[^\w.+-]+", "_", value if isinstance(value, str) else json.dumps(value, default=str)).strip("_")
