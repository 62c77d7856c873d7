"""Shares a round's work among crews. No clock is read, so that a seed and a number of crews fix the run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from skills.graph.crew import Lesson
from skills.graph.trips import Trip

_OVERHEAD = 8  # The fixed part of a stacked update takes as long as this many workers' own parts.


def effort(lessons: Iterable[Lesson]) -> int:
    """The time that lessons take in one stack, in single workers' updates."""
    updates = [lesson.updates for lesson in lessons]
    return sum(updates) + _OVERHEAD * max(updates, default=0)


def deal(trips: Sequence[Trip], lengths: Sequence[float], loads: Sequence[float]) -> list[list[Trip]]:
    """Each crew's trips, in their order. The longest are dealt first, each to the crew with least to do."""
    owners, loads = [0] * len(trips), list(loads)
    for index in sorted(range(len(trips)), key=lambda index: -lengths[index]):
        owners[index] = loads.index(min(loads))
        loads[owners[index]] += lengths[index]
    return [[trip for trip, owner in zip(trips, owners, strict=True) if owner == crew] for crew in range(len(loads))]


def budgets(shares: Sequence[Sequence[Trip]], steps: int) -> list[int]:
    """Splits `steps` evenly among the crews that have trips."""
    busy = [crew for crew, trips in enumerate(shares) if trips]
    parts = {crew: (steps + len(busy) - 1 - rank) // len(busy) for rank, crew in enumerate(busy)}
    return [parts.get(crew, 0) for crew in range(len(shares))]
