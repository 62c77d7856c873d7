"""Cuts a round's trips into jobs. No clock is read, so that a seed and a number of crews fix the run."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

_LEAST = 32  # Steps that make a job worth sending to another process.


def deal(lengths: Sequence[float], crews: int) -> list[list[int]]:
    """One job for each crew, as the trips' indices. The longest are dealt first, each to the crew with least to do."""
    jobs: list[list[int]] = [[] for _ in range(crews)]
    loads = [0.0] * crews
    for index in _longest_first(lengths):
        crew = loads.index(min(loads))
        jobs[crew].append(index)
        loads[crew] += lengths[index]
    return [sorted(job) for job in jobs]


def queue(lengths: Sequence[float], crews: int) -> list[list[int]]:
    """Ever smaller jobs, for whichever crew is free, so that all end together however wrong the lengths prove.

    This is guided self-scheduling (Polychronopoulos and Kuck, 1987).
    """
    jobs: list[list[int]] = []
    left, room = sum(lengths), 0.0
    for index in _longest_first(lengths):
        if room <= 0:
            jobs.append([])
            room = max(_LEAST, left / (2 * crews))
        jobs[-1].append(index)
        left, room = left - lengths[index], room - lengths[index]
    return jobs


def budgets(sizes: Sequence[int], steps: int) -> list[int]:
    """Splits `steps` among jobs, in proportion to their sizes."""
    total = max(1, sum(sizes))
    ends = [-(-steps * size // total) for size in itertools.accumulate(sizes, initial=0)]
    return [end - start for start, end in itertools.pairwise(ends)]


def _longest_first(lengths: Sequence[float]) -> list[int]:
    return sorted(range(len(lengths)), key=lambda index: -lengths[index])
