"""Finds the bytes of a memory that only show the score. An episode that earns a little more would leave the graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from skills.graph.refining.tallies import Context

_FEWEST_SCORES = 10  # With fewer different ones, real progress may match a digit by chance.
_AGREEMENT = 0.95  # A display may lag behind its score.


def showing_score(seen: Sequence[tuple[float, Context]], start: Sequence[float]) -> set[int]:
    """Of the variables in pairs of a score and its context, those that stand for a decimal digit of it, or for two."""
    scores, rows = np.array([abs(round(score)) for score, _ in seen]), [dict(context) for _, context in seen]
    if len({*scores}) < _FEWEST_SCORES:
        return set()
    digits = [scores // 10**place % 10 for place in range(len(str(scores.max())))]

    def is_digit(values: np.ndarray) -> bool:
        return any(_one_to_one(values, digit) for digit in digits)

    found = set()
    for number in {number for row in rows for number in row}:
        values = np.array([start[number] + row.get(number, 0) for row in rows], int)
        halves = [half for half in divmod(values, 16) if np.ptp(half)]
        if halves and (is_digit(values) or all(map(is_digit, halves))):
            found.add(number)
    return found


def _one_to_one(values: np.ndarray, digit: np.ndarray) -> bool:
    matched: dict[int, int] = {}  # Each digit's usual value.
    agreeing = 0
    for (own, value), count in Counter(zip(digit.tolist(), values.tolist(), strict=True)).most_common():
        agreeing += count * (matched.setdefault(own, value) == value)
    return agreeing >= _AGREEMENT * len(values) and 1 < len(matched) == len({*matched.values()})
