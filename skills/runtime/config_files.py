"""Reads config files as people write them."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from skills.core.errors import InputError

_LARGEST_FILE, _DEEPEST, _MOST_VALUES = 1_000_000, 20, 500_000


def read_settings(path: Path) -> dict[str, Any]:
    """The table of settings in a TOML, YAML or JSON file."""
    readers: dict[str, Callable[[str], Any]] = {".toml": tomllib.loads, ".yaml": _yaml, ".yml": _yaml, ".json": _json}
    if (read := readers.get(path.suffix.lower())) is None:
        raise InputError(f"The config file {path} must end in .toml, .yaml, .yml or .json.")
    text = ""
    try:
        with path.open("rb") as file:
            raw = file.read(_LARGEST_FILE + 1)
        if len(raw) > _LARGEST_FILE:
            raise ValueError(f"it is larger than {_LARGEST_FILE:,} bytes")
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")  # Web pages paste such spaces.
        values = read(text)
        _require_small(values)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"Cannot read {path}: its encoding is not known. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"Cannot read {path}: it nests more than {_DEEPEST} deep. Correct the file.") from None
    except ValueError as error:
        lines, number = text.split("\n"), re.search(r"\bline (\d+)", str(error))
        place = int(number[1]) - 1 if number else len(text.rstrip().split("\n")) - 1 if "end of" in str(error) else None
        quote = f", in {lines[place].strip()[:80]!r}" if place is not None and place < len(lines) else ""
        raise InputError(f"Cannot read {path}: {error}{quote}. Correct the file.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold a table of settings, such as steps and seed.")
    return values


def _json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_unique)


def _yaml(text: str) -> Any:
    """Numbers are read as in YAML 1.2. Version 1.1 takes 3e-4 for text, 010 for eight and 1:30 for ninety."""
    import yaml

    class Loader(yaml.SafeLoader):
        def flatten_mapping(self, node: yaml.MappingNode) -> None:
            if node not in checked:  # A merge fills a mapping with keys that its own may then override.
                checked.add(node)
                _unique((str(key.value), None) for key, _ in node.value)
            super().flatten_mapping(node)
            if len(node.value) > _MOST_VALUES:
                raise ValueError(f"it holds more than {_MOST_VALUES:,} values")

    def number(_: Any, node: Any) -> Any:
        for convert in (int, float, lambda word: int(word, 0), lambda word: float(word.replace(".", "", 1))):
            try:
                return convert(str(node.value))
            except ValueError:
                continue
        return str(node.value)

    checked: set[yaml.MappingNode] = set()
    Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"), None)
    Loader.add_constructor("tag:yaml.org,2002:int", number)
    Loader.add_constructor("tag:yaml.org,2002:float", number)
    Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
    try:
        values = yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"{error.problem}{where}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).partition("\n")[0]) from None
    return {} if values is None else values


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key '{key}' is given twice")
        table[key] = value
    return table


def _require_small(values: Any) -> None:
    """Counts as a reader would, so that YAML aliases cannot blow a small file up."""
    pending, count = [(values, 0)], 0
    while pending:
        value, depth = pending.pop()
        if isinstance(value, dict | list):
            if depth >= _DEEPEST:
                raise RecursionError
            if (count := count + len(value)) > _MOST_VALUES:
                raise ValueError(f"it holds more than {_MOST_VALUES:,} values")
            pending += [(part, depth + 1) for part in (value.values() if isinstance(value, dict) else value)]
