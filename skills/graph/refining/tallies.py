"""Finds the variables of a memory that multiply search's regions and tell it nothing, as a score's digits do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection

Context = tuple[tuple[int, float], ...]
_CROWDED, _BUSY = 24, 8  # Contexts in one area.
_FREE = 0.35  # The share of them that a variable must account for alone, to count as independent of the rest.


def surplus(contexts: Collection[Context], kept: Collection[int], toggles: Callable[[int], bool]) -> tuple[int, ...]:
    """The variables that should stop telling an area's contexts apart, if any. Those that are `kept` may not.

    Progress shows in several bytes at once, so to leave out one of them merges few contexts. Junk goes its own way.
    """
    if len(contexts) < _BUSY:
        return ()
    rows = [dict(context) for context in sorted(contexts)]
    copies: dict[tuple[int, ...], list[int]] = {}  # Variables, by how they part the contexts.
    for number in sorted({number for row in rows for number in row} - {*kept}):
        values: dict[float, int] = {}
        copies.setdefault(tuple(values.setdefault(row.get(number, 0), len(values)) for row in rows), []).append(number)
    merged = Counter(
        {
            tuple(group): 1 - len({tuple(pair for pair in own if pair[0] not in group) for own in contexts}) / len(rows)
            for parts, group in copies.items()
            if max(parts)
        }
    )
    for group, share in merged.most_common():
        if share >= _FREE and all(map(toggles, group)):
            return group
    if len(contexts) <= _CROWDED or not merged:
        return ()
    levels = {tuple(group): max(parts) for parts, group in copies.items()}
    return max(merged, key=lambda group: (merged[group], levels[group]))
