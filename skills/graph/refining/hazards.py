"""Finds the bytes of a memory that say where hazards are. Shapes: N harms, V variables, X axes, G gaps.

Wherever a moving hazard harms the agent, their coordinates are about the same distance apart.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from skills.abstraction.auto.abstraction import AutoAbstraction
from skills.core.state import Stateful
from skills.graph.messages import LEAD_UP, Result

_BIN, _WINDOW = 4, 5  # Values of a byte that count as one, and such bins within which a hazard reaches.
_BINS = 256 // _BIN
_SMALL = 8  # A byte glides if it has just changed, by at most this much a step.
_MOST_HARMS = 4000
_EVIDENCE, _PLACES = 6.0, 4  # A log likelihood ratio, and the bins of both coordinates at which harms must have come.


class Hazards(Stateful):
    saved = ("harms", "usual")

    def __init__(self) -> None:
        self.harms: dict[bytes, np.ndarray] = {}  # By where it came about, what `_gliding` made of each.
        self.usual: Any = None  # [V, X, G]: how often each gap was seen at other times.

    def add(self, result: Result, auto: AutoAbstraction) -> None:
        steered = auto.description.steered
        if self.usual is None:
            self.usual = np.zeros((len(auto.variables), len(steered), _BINS), np.int32)
        if result.trace and len(features := result.trace.features) >= LEAD_UP:
            numbers, gaps = _gaps(_gliding(features[(len(features) - LEAD_UP) // 2 :][:LEAD_UP], auto), steered)
            self.usual[numbers[:, None], range(len(steered)), gaps] += 1
        for lead_up in result.harms[: _MOST_HARMS - len(self.harms)]:
            row = _gliding(lead_up, auto)
            self.harms.setdefault((row[[*steered]] // 2).tobytes() + np.packbits(row < 0).tobytes(), row)

    def likeliest(self, steered: tuple[int, ...], most: int) -> tuple[tuple[int, int, int], ...]:
        """As a Description has them. Like harms count once, or whatever moves during a fall would pass for a hazard."""
        if not self.harms:
            return ()
        by_own, by_byte = np.zeros((2, *self.usual.shape, _BINS), bool)
        for row in self.harms.values():
            (numbers, gaps), axes = _gaps(row, steered), range(len(steered))
            by_own[numbers[:, None], axes, gaps, row[[*steered]] // _BIN] = True
            by_byte[numbers[:, None], axes, gaps, row[numbers, None] // _BIN] = True
        harms, usual = by_own.sum(axis=3), self.usual + 0.3
        near, total = _windowed(harms), harms.sum(axis=2, keepdims=True)
        expected = total * _windowed(usual) / usual.sum(axis=2, keepdims=True)
        evidence = (_surprise(near, expected) + _surprise(total - near, total - expected)) * (near > expected)
        for met in by_own, by_byte:
            evidence *= np.count_nonzero(_windowed(met), axis=3) >= _PLACES
        best = evidence.max(axis=2)
        pairs = sorted(np.argwhere(best > _EVIDENCE).tolist(), key=lambda pair: -best[*pair])[:most]
        return tuple((n, axis, int(evidence[n, axis].argmax()) * _BIN + _BIN // 2) for n, axis in sorted(pairs))


def _gliding(features: np.ndarray, auto: AutoAbstraction) -> np.ndarray:
    """The memory [V] in the last of some states, with -1 for all but the position and the bytes that glide."""
    rows = auto.features.memories(features)
    sizes = np.abs(np.diff(rows, axis=0)).max(axis=0)
    sizes[[*auto.description.steered]] = 1
    return np.where((sizes > 0) & (sizes <= _SMALL), rows[-1], -1).astype(np.int16)


def _gaps(row: np.ndarray, steered: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The gliding bytes, and for each the bins [X] of its distances from the position."""
    numbers = np.setdiff1d(np.flatnonzero(row >= 0), steered)
    return numbers, (row[numbers, None] - row[[*steered]]) % 256 // _BIN


def _surprise(count: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return count * np.log(np.maximum(count, 1) / np.maximum(expected, 1e-9))


def _windowed(counts: np.ndarray) -> np.ndarray:
    return functools.reduce(np.add, (np.roll(counts, shift - _WINDOW // 2, axis=2) for shift in range(_WINDOW)))
