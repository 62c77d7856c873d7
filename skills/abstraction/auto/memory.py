"""What differs where the variables are a machine's memory. Shapes: S states, A actions, T steps, V variables.

A memory holds each thing several times over, among scratch values, counters and the parts of animations.
"""

from __future__ import annotations

import numpy as np

from skills.abstraction.auto.steering import Pushes
from skills.abstraction.auto.variables import MANY

_UNIT = 3.0  # In pixels. A game may move its agent at another speed in each room, so no measured step would do.
_LEVELS = 12  # The fewest that a coordinate is seen at.
_SMALL = 16  # The largest step of a coordinate.
HAZARDS, _GLIDERS, _CLOCKS = 6, 3, 2
_PHASE = 8  # Values of a clock that workers see as one.


def is_memory(seen: np.ndarray) -> bool:
    """Whether the rows seen [N, V] are many bytes, and not just flags."""
    return seen.shape[1] > MANY and bool((seen % 1 == 0).all()) and seen.min() >= 0 and 127 < seen.max() <= 255


def smoothness(seen: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """How much each variable is like a coordinate [V]: it takes many values, and goes both ways in small steps."""
    levels = np.array([len(np.unique(column)) for column in seen.T])
    small = changes * (np.abs(changes) <= _SMALL)
    up, down = small.clip(min=0).sum(axis=0), -small.clip(max=0).sum(axis=0)
    share = np.count_nonzero(small, axis=0) / np.maximum(1, np.count_nonzero(changes, axis=0))
    both_ways = np.minimum(up, down) > 0.1 * np.maximum(up, down)
    return np.log(levels) * share**4 * (levels >= _LEVELS) * both_ways


def jitter(rests: list[np.ndarray]) -> np.ndarray:
    """How far each variable goes to and fro in a step at rest [V], as a part of an animation does."""
    steps = [np.diff(path, axis=0) for path in rests]
    small = [one * (np.abs(one) <= _SMALL) for one in steps]
    wasted = np.sum([np.abs(one).sum(axis=0) - np.abs(one.sum(axis=0)) for one in small], axis=0)
    return wasted / max(1, sum(map(len, steps)))


def axes(pushes: Pushes, smooth: np.ndarray, barred: set[int]) -> tuple[list[int], list[float]]:
    """The best two steered bytes stand for the screen's axes, unless a third is as good. Each comes with its unit."""
    surety = pushes.pushed.sum(axis=0) / np.sqrt(np.maximum(1, np.abs(pushes.pushed).sum(axis=0)))
    both_ways = (surety.max(axis=0) > pushes.enough) & (surety.min(axis=0) < -pushes.enough)
    merits = pushes.merits * smooth * pushes.onward * (pushes.onward > 0.4) * (1 + both_ways)
    merits /= 1 + jitter(pushes.probes.rests)
    chosen: list[int] = []
    for number in pushes.ranked(merits, barred):
        good = merits[number] >= (0.9 if len(chosen) >= 2 else 0.1) * merits.max()
        if good and pushes.adds_to(chosen, number, _UNIT):
            chosen.append(number)
    return chosen, [_UNIT] * len(chosen)


def gliders(smooth: np.ndarray, moving: list[int]) -> list[int]:
    """Those of the variables that move by themselves which are most like the coordinates of hazards."""
    return sorted((number for number in moving if smooth[number] > 1), key=lambda number: -smooth[number])[:_GLIDERS]


def clock_codes(changes: np.ndarray) -> list[tuple[int, float, float, int]]:
    """One-hot codes of the bytes that go round at an even pace. Hazards keep time by them."""
    ticks = changes % 256
    usual = np.median(ticks, axis=0)
    even = (usual != 0) & ((ticks == usual).mean(axis=0) > 0.9)
    return [(number, 0.0, _PHASE, 256 // _PHASE + 1) for number in np.flatnonzero(even)[:_CLOCKS].tolist()]


def covered_actions(branches: np.ndarray, quiet: int) -> tuple[int, ...]:
    """Those that in each state ended as some earlier one did, as up-and-right does on a floor and on a ladder."""
    first, ends = np.nan_to_num(branches[:, :, 1], nan=-1), np.nan_to_num(branches[:, :, -1], nan=-1)
    # The memory keeps a copy of the joystick.
    echo = ((first == np.median(first, axis=0)).mean(axis=(0, 1)) > 0.9) & (np.ptp(first, axis=1).mean(axis=0) > 0)
    echo &= (first != first[:, :1]).any(axis=1).mean(axis=0) > 0.8
    same = (ends[:, :, None, ~echo] == ends[:, None, :, ~echo]).all(axis=3)
    kept: list[int] = []
    for action in range(same.shape[1]):
        # A button that has done nothing so far may act on things that lie further on.
        unused = same[:, action, quiet].all()
        if unused or not same[:, action, kept].any(axis=1).all():
            kept.append(action)
    return tuple(action for action in range(same.shape[1]) if action not in kept)
