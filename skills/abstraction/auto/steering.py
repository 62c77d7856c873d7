"""Finds the variables that actions steer. Shapes: S states, A actions, T steps, V variables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skills.abstraction.auto.variables import MANY

HOLD, REST = 4, 4  # Steps in a branch: of its action, and then of the quietest one.
_MOST = 6
_WIDEST = 1000  # Steps that a position spans in the probes. A variable with a wider range was only jolted.
_SWAYED = 0.2  # The share of states in which an action must push a variable, if not always the same way.
_SURE = 3.5  # Standard errors by which a push must stand out.
_LEAP = 3  # In steps' lengths. A longer move is a door or a reset.
_ONWARD = 0.2  # The share of its pushes that must go on while the action is held.


class Probes(NamedTuple):
    start: np.ndarray  # [V], at a reset.
    branches: np.ndarray  # [S, A, 1 + HOLD + REST, V]. NaN follows a death or an end.
    rests: list[np.ndarray]  # Each [T, V], under the quietest action.
    quiet: int  # That action.
    exact: bool  # Whether the branches of a state began in it, with the same seed.
    strides: np.ndarray  # [S]: the steps between two rows of a state's branches.
    walks: np.ndarray | None = None  # For a body, as `drifters` takes them.


class Pushes:
    """How each action moves each variable. Against the quietest branch, whatever does not depend on it cancels."""

    def __init__(self, probes: Probes, seen: np.ndarray):
        self.probes, self._ranges = probes, np.ptp(seen, axis=0)
        self.moves = probes.branches - probes.branches[:, :, :1]
        apart = self.moves - self.moves[:, probes.quiet, None]
        for step in range(HOLD, apart.shape[2]):  # An episode that ends at rest leaves things as they last were.
            apart[:, :, step] = np.where(np.isnan(apart[:, :, step]), apart[:, :, step - 1], apart[:, :, step])
        apart = self._apart = np.nan_to_num(apart)
        apart *= np.abs(apart) > 1e-4 * self._ranges
        self.pushed, stayed = np.sign(apart[:, :, HOLD]), np.sign(apart[:, :, -1])
        lasts = np.abs(apart[:, :, -1]) >= 0.2 * np.abs(apart[:, :, HOLD])  # A speed fades, and keeps its sign.
        self.signs = np.where((self.pushed == stayed) & lasts, stayed, 0)
        counts = np.abs(self.pushed).sum(axis=0)
        self._sureness = np.abs(self.signs.sum(axis=0)) / np.sqrt(np.maximum(1, counts))
        # A position goes on changing while the action is held. A flag, such as the way that the agent faces, does not.
        grows = np.abs(apart[:, :, HOLD]) > 1.2 * np.abs(apart[:, :, HOLD // 2])
        self.onward = grows.sum(axis=(0, 1)) / np.maximum(1, counts.sum(axis=0))
        # Where branches began apart, chance alone makes differences, so the push is measured against those.
        self.enough = min(_SURE - 1, 0.4 * len(apart) ** 0.5) if probes.exact else _SURE
        scores = self._sureness.max(axis=0) * (self.onward > _ONWARD)
        self.merits = scores * (scores > self.enough)

    def ranked(self, merits: np.ndarray, barred: set[int]) -> list[int]:
        return [n for n in np.argsort(-merits, kind="stable")[: np.count_nonzero(merits)].tolist() if n not in barred]

    def unit(self, number: int) -> float:
        """The usual step of a variable under the action that pushes it most surely, or 0."""
        own = self._apart if self.probes.exact and self.merits[number] else self.moves
        sizes = np.abs(np.diff(own[self.probes.strides == 1, self._sureness[:, number].argmax(), : 1 + HOLD, number]))
        sizes = sizes[sizes > 0]
        return float(np.median(sizes[sizes >= 0.3 * np.quantile(sizes, 0.9)])) if sizes.size else 0.0

    def adds_to(self, chosen: list[int], number: int, unit: float) -> bool:
        """Whether a variable spans a few steps or more, and is no copy of one that has been chosen."""
        spans = 2.5 * unit < self._ranges[number] < _WIDEST * unit
        return bool(spans) and len(chosen) < _MOST and not any(self._alike(number, other) for other in chosen)

    def _alike(self, number: int, rival: int) -> bool:
        """Among many variables, it is enough that their pushes agree for the mean state."""
        one, other = self.signs[..., number], self.signs[..., rival]
        if len(self._ranges) > MANY:
            one, other = one.mean(axis=0), other.mean(axis=0)
        return bool(abs(np.vdot(one, other)) > 0.8 * np.linalg.norm(one) * np.linalg.norm(other))


def coasting(probes: Probes, steered: list[int], units: list[float]) -> int:
    """The most steps for which the position goes on, once the agent lets go, before it stops: the rest of a jump."""
    moves = np.diff(probes.branches[probes.strides == 1][..., steered], axis=2) / units
    sizes = np.abs(moves[:, probes.quiet]).max(axis=2, initial=0)
    helpless = (np.ptp(moves[:, :, 0], axis=1) < 0.5).all(axis=1)  # Else it may be a walk that ends at a wall.
    stops = helpless & (sizes[:, -1] < 0.5) & (sizes < _LEAP).all(axis=1) & (sizes[:, 0] >= 0.5)
    counts = np.sort((sizes[stops] >= 0.5).sum(axis=1))
    return int(counts[-2]) if len(counts) > 1 else 0  # One state alone may have been jolted.


def steered(pushes: Pushes, barred: set[int]) -> tuple[list[int], list[float]]:
    """Those that some action pushes one way, in small steps, to where they stay. Each comes with its step's size."""
    merits, probes = pushes.merits, pushes.probes
    if probes.exact:
        # Which way an action pushes may depend on the state, as on a heading. Such a variable must hold still at rest,
        # unless nothing else is steered.
        swayed = np.abs(pushes.signs).mean(axis=0).max(axis=0) * (pushes.onward > _ONWARD)
        still = ~np.nan_to_num(pushes.moves[:, probes.quiet]).any(axis=(0, 1))
        merits = np.where(merits, merits, swayed * (swayed > _SWAYED) * (still | (not merits.any())))
    units: dict[int, float] = {}
    for number in pushes.ranked(merits, barred):
        if pushes.adds_to([*units], number, unit := pushes.unit(number)):
            units[number] = unit
    return sorted(units), [units[number] for number in sorted(units)]
