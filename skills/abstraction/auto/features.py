"""What workers see of an observation's variables, by a Description."""

from __future__ import annotations

import numpy as np

from skills.abstraction.auto.description import Description, Window

_FINE, _COARSE, _NEAR = 16, 8, 6  # Places in a position's two codes, and steps within which a distance is coded.
_SIGHT, _WHOLE = np.arange(-3, 4), 12  # The cells of a window, from its centre; and the most a side, with no centre.
_KNOTS = np.r_[-32:-16:4, -16:16:2, 16:33:4]  # Of a hazard's distance. Each feature rises from one to the next.
_RAMPS = ((np.roll(np.arange(-128, 128), 128)[:, None] - _KNOTS[:-1]) / np.diff(_KNOTS)).clip(0, 1)


class Features:
    """In order: the position in tens of steps, scaled variables, one-hot codes, rings, hazards, a window, and 1."""

    def __init__(self, found: Description):
        self._found = found
        self._start, self._units = np.array(found.start), np.array(found.units)
        self._steered = np.array(found.steered, int)
        scaled, coded, relative = (
            np.reshape(rows, (-1, n)).T for rows, n in ((found.scaled, 2), (found.coded, 4), (found.relative, 2))
        )
        self._scaled = scaled[0].astype(int)
        self._signed, self._divisors = np.flatnonzero(scaled[1] == 0), np.where(scaled[1], scaled[1], 1)
        self._coded, self._lowest, self._strides, self._counts = coded[0].astype(int), coded[1], coded[2], coded[3]
        self._slots = np.append(0, self._counts.cumsum()).astype(int)
        self._others, own = relative.astype(int)
        self._own, self._own_units = self._steered[own], self._units[own]
        sizes = np.repeat([_FINE, _COARSE, 2 * _NEAR + 1], [len(found.steered), len(found.steered), len(own)])
        self._rings = _Rings(sizes)
        self._hazards = np.reshape(found.hazards, (-1, 3)).T.astype(int)
        self._hazard_places = np.searchsorted(self._scaled, self._hazards[0])
        ends = np.cumsum([len(found.steered), len(self._scaled), self._slots[-1], sizes.sum(), len(found.hazards)])
        self._plain, self._codes, _, self._ways = map(slice, ends[:-1], ends[1:])

    def __call__(
        self, values: np.ndarray, steps: np.ndarray, grids: list[np.ndarray], before: np.ndarray | None
    ) -> np.ndarray:
        """`steps` is the position, and `before` holds the last step's features, if there was one."""
        found, coded = self._found, np.zeros(self._slots[-1])
        plain = (values - self._start)[self._scaled] / self._divisors
        if len(self._signed):
            plain[self._signed] = np.sign(plain[self._signed])
        if len(coded):
            levels = np.rint((values[self._coded] - self._lowest) / self._strides)
            coded[(self._slots[:-1] + levels)[(levels >= 0) & (levels < self._counts)].astype(int)] = 1
        gaps = (values[self._others] - values[self._own]) / self._own_units
        # In a memory two coordinates may differ by any offset, so the code of their distance wraps round.
        gaps = gaps if found.memory else _within(gaps, _NEAR) + _NEAR
        parts = [steps / 10, _within(plain, 5), coded, self._rings(np.concatenate((steps, steps / _FINE, gaps)))]
        if found.most_hazards:
            parts.append(self._hazard_codes(values, plain, before))
        if found.window:
            parts.append(_seen_through(found.window, values, grids[found.window.grid]))
        return np.concatenate((*parts, [1.0]), dtype=np.float32)

    def change(self, features: np.ndarray, number: int) -> float:
        """A variable's change since reset, as far as the features show it."""
        for place in np.flatnonzero(self._scaled == number):
            return round(float(features[self._plain][place] * self._divisors[place]), 4)
        (place,) = np.flatnonzero(self._coded == number)
        level = features[self._codes][self._slots[place] : self._slots[place + 1]].argmax()
        return float(self._lowest[place] + level * self._strides[place] - self._start[number])

    def memories(self, features: np.ndarray) -> np.ndarray:
        """The bytes [N, V] that features [N, F] show. The rest keep their values at the start."""
        changes = np.zeros((len(features), len(self._start)))
        changes[:, self._steered] = features[:, : len(self._steered)] * 10 * self._units
        changes[:, self._scaled] = features[:, self._plain] * self._divisors
        return np.rint(self._start + changes).astype(int)

    def _hazard_codes(self, values: np.ndarray, plain: np.ndarray, before: np.ndarray | None) -> np.ndarray:
        """The way that each hazard last moved, and then a thermometer code of each one's distance."""
        (numbers, axes, offsets), most = self._hazards, self._found.most_hazards
        codes, count = np.zeros(most * len(_KNOTS)), len(numbers)
        gaps = values[numbers] - values[self._steered[axes]] - offsets
        codes[most : most + count * _RAMPS.shape[1]] = _RAMPS[gaps.astype(int) % 256].ravel()
        if before is not None:
            moves = np.sign((plain.astype(np.float32) - before[self._plain])[self._hazard_places])
            codes[:count] = np.where(moves, moves, before[self._ways])
        return codes


class _Rings:
    """For each value, a one-hot code that wraps round, and that is shared between two places in between."""

    def __init__(self, sizes: np.ndarray):
        self._sizes, self._offsets, self._total = sizes, sizes.cumsum() - sizes, int(sizes.sum())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        codes, below = np.zeros(self._total), np.floor(values)
        share, place = values - below, below.astype(int)
        codes[self._offsets + place % self._sizes] = 1 - share
        codes[self._offsets + (place + 1) % self._sizes] = share
        return codes


def _seen_through(window: Window, values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    rows, columns = (
        np.linspace(0, side - 1, min(side, _WHOLE)) if n is None else values[n] + window.stride * _SIGHT
        for n, side in zip((window.y, window.x), grid.shape[1:], strict=True)
    )
    rows, columns = rows.round().astype(int), columns.round().astype(int)
    seen = grid.take(rows, 1, mode="wrap").take(columns, 2, mode="wrap").ravel()
    return seen if seen.dtype == bool else np.arcsinh(seen, dtype=np.float32)


def _within(values: np.ndarray, limit: float) -> np.ndarray:
    return np.minimum(np.maximum(values, -limit), limit)
