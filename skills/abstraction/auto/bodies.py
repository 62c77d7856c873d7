"""Finds where a body is. No action, held for a moment, pushes that one way, but it drifts under random ones."""

from __future__ import annotations

import numpy as np

FEWEST_JOINTS = 5
WALK, _EARLY = 100, 10  # Steps.
_GROWTH, _MOST = 3.0, 3


def drifters(walks: np.ndarray, barred: set[int]) -> tuple[list[int], list[float]]:
    """Variables that go on spreading along walks [S, N, 1 + WALK, V] from the same states, and a step's size for each.

    A joint's angle soon has all the spread that it can have. A heading has not, and is told by its constant length.
    """
    whole = [own[~np.isnan(own[:, -1, 0])] for own in walks]
    if not (whole := [own for own in whole if len(own) > 1]):
        return [], []
    variances = np.mean([own.var(axis=0) for own in whole], axis=0)
    early, late = np.sqrt(variances[_EARLY - 2 : _EARLY + 3].mean(axis=0)), np.sqrt(variances[-10:].mean(axis=0))
    growth = late / np.maximum(early, 1e-3 * late + 1e-30)
    growth[[*barred, *_headings(np.concatenate(whole).reshape(-1, walks.shape[-1]))]] = 0
    found = sorted(np.argsort(-growth)[: min(_MOST, np.count_nonzero(growth > _GROWTH))].tolist())
    return found, [float(late[number]) / 5 for number in found]


def _headings(seen: np.ndarray) -> list[int]:
    """The members of quaternions, and of pairs of a sine and a cosine."""
    return [
        number
        for size in (2, 4)
        for begin in range(seen.shape[1] - size + 1)
        if np.allclose(np.square(seen[:, begin : begin + size]).sum(axis=1), 1, atol=0.02)
        for number in range(begin, begin + size)
    ]
