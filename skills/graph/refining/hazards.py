"""Finds the bytes of a memory that say where hazards are.

Wherever a moving hazard harms the agent, their coordinates are about the same distance apart. So that distance is
more common among the harms than it would be if the byte's values and the agent's places were paired at random.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from skills.abstraction.auto.abstraction import AutoAbstraction
from skills.core.state import Stateful

_REACH = 10  # How far from a hazard's centre it may harm.
_SMALL = 8  # A byte glides if it has just changed, by at most this much a step.
_MOST_HARMS = 4000
_EVIDENCE = 6.0  # As a log likelihood ratio.
_APART = np.abs((np.arange(256)[:, None] - np.arange(256) + 128) % 256 - 128)  # Between two bytes, the short way round.


class Hazards(Stateful):
    saved = ("harms",)

    def __init__(self) -> None:
        # The memory at each, with -1 for all but the position and the bytes that glide. Like ones count once.
        self.harms: dict[bytes, np.ndarray] = {}

    def add(self, lead_ups: Sequence[np.ndarray], auto: AutoAbstraction) -> None:
        """Each holds the features of the last states before a harm."""
        steered = [*auto.description.steered]
        for features in lead_ups[: _MOST_HARMS - len(self.harms)]:
            rows = auto.features.memories(features)
            sizes = np.abs(np.diff(rows, axis=0)).max(axis=0)
            sizes[steered] = 1
            row = np.where((sizes > 0) & (sizes <= _SMALL), rows[-1], -1).astype(np.int16)
            self.harms.setdefault((row[steered] // 2).tobytes() + np.packbits(row < 0).tobytes(), row)

    def likeliest(self, steered: tuple[int, ...], most: int) -> tuple[tuple[int, int, int], ...]:
        """As a Description has them. One byte may serve several things, each with an offset of its own."""
        if not self.harms:
            return ()
        harms, found = np.array([*self.harms.values()]), []
        gliding = np.setdiff1d(np.flatnonzero((harms >= 0).any(axis=0)), steered).tolist()
        for number, (axis, own) in itertools.product(gliding, enumerate(steered)):
            evidence = _evidence(harms[harms[:, number] >= 0][:, [number, own]])
            while evidence[offset := int(evidence.argmax())] > _EVIDENCE:
                found.append((evidence[offset], (number, axis, offset)))
                evidence[_APART[offset] <= 2 * _REACH] = 0
        return tuple(sorted(hazard for _, hazard in sorted(found, reverse=True)[:most]))


def _evidence(pairs: np.ndarray) -> np.ndarray:
    """For each offset [256], from pairs [N, 2] of a byte's value and the agent's coordinate."""
    values, places = np.unique(pairs // 2 * 2, axis=0).T
    near, total = _APART <= _REACH, len(values)
    seen = near @ np.bincount((values - places) % 256, minlength=256)
    by_chance = near @ np.bincount((values[:, None] - places).ravel() % 256, minlength=256) / total
    return (_surprise(seen, by_chance) + _surprise(total - seen, total - by_chance)) * (seen > by_chance)


def _surprise(count: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return count * np.log(np.maximum(count, 1) / np.maximum(expected, 1e-9))
