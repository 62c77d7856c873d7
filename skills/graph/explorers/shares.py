"""How search shares its steps among the cells of the archive."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from skills.abstraction.observer import Spot
from skills.graph.model.cell import Cell
from skills.simulator.simulator import Door

_ALIKE = 0.98  # A score that is this share of another counts as the same.
_LEADERS = 20  # About this many cells share the first rank.


def shares(cells: Sequence[Cell], weight: float, time_penalty: float, is_open: Callable[[Door], bool]) -> np.ndarray:
    """The sum of four ways to share. A cell at a loose end or a gap has this `weight`, and any other has 1."""
    entries = [cell.best.entry if cell.best else None for cell in cells]
    scores = np.array([max(0.0, cell.rank[0]) if cell.rank else 0.0 for cell in cells])
    origins, doors = ([entry and getattr(entry, name) for entry in entries] for name in ("origin", "door"))
    spots = [cell.spot for cell in cells]
    ends, gap = loose_ends({*filter(None, spots)}), gaps(spots, origins, scores.tolist())
    own = np.where(gap | [spot in ends for spot in spots], weight, 1.0)
    steps = np.array([-cell.rank[1] if cell.rank else 0 for cell in cells])
    lead = _by_rank(scores) + _by_rank(np.maximum(0, scores - time_penalty * steps))
    open_doors = {door for door in set(doors) if door and is_open(door)}
    beyond = own * lead * [door in open_doors for door in doors]
    ways = (
        (1.2, own * lead),  # High scores, and those that are high for their steps.
        (1.0, own / _totals(own, [spot and spot[0] for spot in spots]) ** 0.5),  # Every area, and small ones more.
        (1.2, beyond / _totals(beyond, doors)),  # Every door that nothing is known to lie beyond.
        (0.6, gap * lead**0.3 / (_totals(gap, origins) + 3)),  # Every origin's way into known ground.
    )
    return np.sum([share * way / (way.sum() or 1) for share, way in ways], axis=0)


def loose_ends(spots: set[Spot]) -> set[Spot]:
    """The spots at which a row of them stops short of its area's edge: before a gap, a hazard or a wall."""
    beside = _neighbours({x for _, x, _ in spots})
    return {(area, x, y) for area, x, y in spots if len({(area, other, y) in spots for other in beside[x]}) == 2}


def gaps(spots: Sequence[Spot | None], origins: Sequence[Hashable], scores: Sequence[float]) -> np.ndarray:
    """Which arrivals lie next to a known spot that none of their origin has reached with about their score."""
    known = {*filter(None, spots)}
    columns, rows = _neighbours({x for _, x, _ in known}), _neighbours({y for _, _, y in known})
    near: dict[Spot | None, set[Spot]] = {
        (area, x, y): known & {*((area, one, y) for one in columns[x]), *((area, x, one) for one in rows[y])}
        for area, x, y in known
    }
    arrivals = list(zip(origins, spots, scores, strict=True))
    reached: dict[tuple[Hashable, Spot | None], float] = {}
    for origin, spot, score in arrivals:
        reached[origin, spot] = max(score, reached.get((origin, spot), 0.0))
    return np.array(
        [
            any(reached.get((origin, other), -1.0) < _ALIKE * score for other in near.get(spot, ()))
            for origin, spot, score in arrivals
        ]
    )


def _neighbours(values: set[float]) -> dict[float, list[float]]:
    ordered = sorted(values)
    return {x: ordered[max(0, index - 1) : index] + ordered[index + 1 : index + 2] for index, x in enumerate(ordered)}


def _by_rank(scores: np.ndarray) -> np.ndarray:
    """One over the rank. Equal scores share theirs."""
    _, tier, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    return (np.add.reduceat(1 / (_LEADERS + np.arange(len(scores))), sizes.cumsum() - sizes) / sizes)[tier]


def _totals(values: np.ndarray, groups: Sequence[Hashable]) -> np.ndarray:
    """For each value, the sum over its group, or next to nothing."""
    numbers: dict[Hashable, int] = {}
    numbered = np.array([numbers.setdefault(group, len(numbers)) for group in groups])
    return np.bincount(numbered, values)[numbered] + 1e-300
