"""Rows of plain data: filtered, sorted and printed."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from skills.core.errors import InputError, nearest
from skills.report.figures import figure

Row = Mapping[str, Any]
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "~": operator.contains,
}


def select(rows: Sequence[Row], conditions: Sequence[str], sort: str | None, descending: bool) -> list[Row]:
    """The rows that meet every condition, such as success<0.9. One that lacks the column fails it, and sorts last."""
    chosen = list(rows)
    for condition in conditions:
        if not (parts := re.fullmatch(rf"\s*([\w-]+)\s*({'|'.join(_TESTS)})\s*(.*?)\s*", condition)):
            raise InputError(f"Cannot read --where '{condition}'. Write it as in success<0.9, status=dead or name~key.")
        column, test, word = _column(parts[1], rows), parts[2], parts[3].lower()
        chosen = [row for row in chosen if row.get(column) is not None and _meets(row[column], test, word, column)]
    if sort is None:
        return chosen[::-1] if descending else chosen
    column = _column(sort, rows)
    having = sorted(
        (row for row in chosen if row.get(column) is not None), key=lambda row: row[column], reverse=descending
    )
    return having + [row for row in chosen if row.get(column) is None]


def print_table(rows: Sequence[Row], columns: Sequence[str], indent: str = "") -> None:
    cells = [list(columns), *([show(row.get(column), column) for column in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(type(row.get(column)) in (int, float) for row in rows) for column in columns]
    for line in cells:
        padded = (t.rjust(w) if right else t.ljust(w) for t, w, right in zip(line, widths, numeric, strict=True))
        print(indent + "  ".join(padded).rstrip())


def show(value: Any, column: str = "") -> str:
    from skills.report.exports import printable

    if value is None or isinstance(value, bool):
        return {None: "-", True: "yes", False: "no"}[value]
    if isinstance(value, float):
        return f"{value:.1%}" if column == "success" else figure(value)
    return (
        f"{value:,}" if isinstance(value, int) and column not in ("id", "source", "target") else printable(str(value))
    )


def _column(name: str, rows: Sequence[Row]) -> str:
    name, known = name.lower().replace("-", "_"), dict.fromkeys(column for row in rows for column in row)
    if rows and name not in known:
        raise InputError(
            f"There is no column '{name}'.{nearest(name, known) or ' There are ' + ', '.join(known) + '.'}"
        )
    return name


def _meets(value: Any, test: str, word: str, column: str) -> bool:
    if isinstance(value, bool):
        word = {"yes": "1", "true": "1", "no": "0", "false": "0"}.get(word, word)
    if isinstance(value, str) or test == "~":
        return _TESTS[test](str(value).lower(), word)
    try:
        return _TESTS[test](value, float(word[:-1]) / 100 if word.endswith("%") else float(word))
    except ValueError:
        kind = "yes or no" if isinstance(value, bool) else "a number"
        raise InputError(f"The column '{column}' is compared with {kind}, not with '{word}'.") from None
