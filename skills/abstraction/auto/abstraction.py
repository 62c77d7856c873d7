"""Nodes and features, by a Description."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from skills.abstraction import nodes
from skills.abstraction.auto.description import Description
from skills.abstraction.auto.variables import Variable, Variables
from skills.abstraction.base import Abstraction
from skills.abstraction.nodes import Node

_FINE, _COARSE, _NEAR = 16, 8, 6  # Places in a position's two codes, and steps within which a distance is coded.
_SIGHT = np.arange(-3, 4)  # The cells of a window, from its centre.
_KNOTS = np.r_[-32:-16:4, -16:16:2, 16:33:4]  # Of a hazard's distance. Each feature rises from one to the next.
_RAMPS = ((np.roll(np.arange(-128, 128), 128)[:, None] - _KNOTS[:-1]) / np.diff(_KNOTS)).clip(0, 1)
_WHOLE, _MOST_NAMED = 12, 5
_ELSEWHERE = 5  # How many cells away a node counts as, for each latched variable that differs.


class AutoAbstraction(Abstraction):
    """A node is the cell of each steered variable, and then pairs of a latched variable and its change since reset.

    With an empty description, as in the probes, the node is all the variables' bytes, and there is one feature.
    """

    def __init__(self, space: spaces.Space, description: Description):
        self._reader = Variables(space)
        self.variables = [*self._reader.all]
        for begin, end in description.one_hots:
            members = ", ".join(variable.name for variable in self.variables[begin:end])
            self.variables.append(Variable(f"np.argmax([{members}])", range(end - begin)))
        self.describe(description)

    def describe(self, description: Description) -> None:
        found = self.description = description
        self._start, self._units = np.array(found.start), np.array(found.units)
        self._steered, self._latched = np.array(found.steered, int), np.array(found.latched, int)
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
        self._hazard_columns = len(found.steered) + np.searchsorted(self._scaled, self._hazards[0])
        self._ways_at = len(found.steered) + len(self._scaled) + self._slots[-1] + sizes.sum()
        self._signs = [(number, set(values)) for number, values in found.signs]
        self._last: tuple[bytes, tuple[tuple[int, float], ...]] = b"", ()  # Latched values, and their context.

    def see(self, obs: Any, before: np.ndarray | None = None) -> tuple[Node, np.ndarray, np.ndarray]:
        """The node, the workers' features and the variables. Features begin with the position, in tens of steps.

        `before` holds the features of the last step, if there was one.
        """
        (values, grids), found = self._reader.read(obs), self.description
        if found.one_hots:
            values = np.append(values, [values[begin:end].argmax() for begin, end in found.one_hots])
        if not found.start:
            return (values.tobytes(),), np.zeros(1, np.float32), values
        changes = values - self._start
        steps = changes[self._steered] / self._units
        features = self._features(values, changes, steps, grids, before)
        node = *(math.floor((step + 0.5) / found.width) for step in steps.tolist()), self._context(changes)
        for number in found.split:
            node = self.with_value(node, number, self.reading(features, number))
        return node, features, values

    def __call__(self, obs: Any, info: dict[str, Any]) -> Node:
        return self.see(obs)[0]

    def position(self, values: np.ndarray) -> np.ndarray:
        """In cells. Their borders lie half a step from where the agent can stand, out of the reach of noise."""
        if not self.description.start:
            return np.zeros(0)
        return ((values - self._start)[self._steered] / self._units + 0.5) / self.description.width

    def is_dying(self, values: np.ndarray) -> bool:
        return bool(self._signs) and all(values[number] in own for number, own in self._signs)

    def reading(self, features: np.ndarray, number: int) -> int | float:
        """A variable's change since reset, as far as the features show it."""
        begin = len(self._steered)
        for place in np.flatnonzero(self._scaled == number):
            return _rounded(round(float(features[begin + place] * self._divisors[place]), 4))
        (place,), begin = np.flatnonzero(self._coded == number), begin + len(self._scaled)
        level = features[begin + self._slots[place] : begin + self._slots[place + 1]].argmax()
        return _rounded(self._lowest[place] + level * self._strides[place] - self._start[number])

    def memories(self, features: np.ndarray) -> np.ndarray:
        """The bytes [N, V] that features [N, F] show. The rest keep their values at the start."""
        axes, changes = len(self._steered), np.zeros((len(features), len(self._start)))
        changes[:, self._steered] = features[:, :axes] * 10 * self._units
        changes[:, self._scaled] = features[:, axes : axes + len(self._scaled)] * self._divisors
        return np.rint(self._start + changes).astype(int)

    def with_value(self, node: Any, number: int, change: float) -> Node:
        return (*node[:-1], tuple(sorted((*node[-1], (number, change))))) if change else node

    def rekey(self, node: Node) -> Node:
        """A node of an earlier description, less the variables that have left it."""
        if isinstance(node[0], str):  # A terminal node, or a key of the archive.
            return node[0], self.rekey(node[1])
        found = self.description
        return *node[:-1], tuple(pair for pair in node[-1] if pair[0] in found.latched or pair[0] in found.split)

    def region(self, node: Any) -> Node:
        if not (tallies := self.description.tallies) or nodes.ending_of(node):
            return node
        if isinstance(node[0], str):
            return node[0], self.region(node[1])
        return *node[:-1], tuple(pair for pair in node[-1] if pair[0] not in tallies)

    def place(self, node: Any) -> tuple[str, float, float] | None:
        """In a memory, the first two steered variables are taken to span a screen."""
        found = self.description
        if not (found.memory and found.steered):
            return None
        spans = zip(found.steered, node, found.units, strict=False)
        x, y, *_ = *((found.start[n] + (cell + 0.5) * found.width * unit) / 256 for n, cell, unit in spans), 0.5
        if found.area is None:
            return "anywhere", x, y
        return self._named(found.area, dict(node[-1]).get(found.area, 0)), x, y

    def name(self, node: Any) -> str:
        cells = [f"{self.variables[n].name} in cell {cell}" for n, cell in zip(self._steered, node, strict=False)]
        pairs = sorted(node[-1], key=lambda pair: pair[0] != self.description.area)
        more = [f"and {len(pairs) - _MOST_NAMED} more"] * (len(pairs) > _MOST_NAMED)
        return ", ".join(cells + [self._named(*pair) for pair in pairs[:_MOST_NAMED]] + more) or "anywhere"

    def distance(self, one: Any, other: Any) -> float:
        cells = sum(abs(first - second) for first, second in zip(one[:-1], other[:-1], strict=True))
        if self.description.memory:  # A policy then finds its way by places.
            return cells if one[-1] == other[-1] else math.inf
        return cells + _ELSEWHERE * self.unlikeness(one, other)

    def unlikeness(self, one: Any, other: Any) -> int:
        return len({number for number, _ in {*one[-1]} ^ {*other[-1]}})

    def _named(self, number: int, change: float) -> str:
        return f"{self.variables[number].name} = {self._start[number] + change:.4g}"

    def _context(self, changes: np.ndarray) -> tuple[tuple[int, float], ...]:
        own = changes[self._latched]
        if own.tobytes() != self._last[0]:
            self._last = own.tobytes(), tuple((int(self._latched[n]), _rounded(own[n])) for n in np.flatnonzero(own))
        return self._last[1]

    def _features(
        self, values: np.ndarray, changes: np.ndarray, steps: np.ndarray, grids: list[np.ndarray], before: Any
    ) -> np.ndarray:
        plain, coded = changes[self._scaled] / self._divisors, np.zeros(self._slots[-1])
        if len(self._signed):
            plain[self._signed] = np.sign(plain[self._signed])
        if len(coded):
            levels = np.rint((values[self._coded] - self._lowest) / self._strides)
            coded[(self._slots[:-1] + levels)[(levels >= 0) & (levels < self._counts)].astype(int)] = 1
        gaps = (values[self._others] - values[self._own]) / self._own_units
        # In a memory two coordinates may differ by any offset, so the code of their distance wraps round.
        gaps = gaps if self.description.memory else _within(gaps, _NEAR) + _NEAR
        parts = [steps / 10, _within(plain, 5), coded, self._rings(np.concatenate((steps, steps / _FINE, gaps)))]
        if self.description.most_hazards:
            parts.append(self._hazard_codes(values, plain, before))
        if window := self.description.window:
            rows, columns = (
                np.linspace(0, side - 1, min(side, _WHOLE)) if n is None else values[n] + window.stride * _SIGHT
                for n, side in zip((window.y, window.x), grids[window.grid].shape[1:], strict=True)
            )
            rows, columns = rows.round().astype(int), columns.round().astype(int)
            seen = grids[window.grid].take(rows, 1, mode="wrap").take(columns, 2, mode="wrap").ravel()
            parts.append(seen if seen.dtype == bool else np.arcsinh(seen, dtype=np.float32))
        return np.concatenate((*parts, [1.0]), dtype=np.float32)

    def _hazard_codes(self, values: np.ndarray, plain: np.ndarray, before: np.ndarray | None) -> np.ndarray:
        """The way that each hazard last moved, and then a thermometer code of each one's distance."""
        (numbers, axes, offsets), most = self._hazards, self.description.most_hazards
        codes, count = np.zeros(most * len(_KNOTS)), len(numbers)
        if count:
            gaps = values[numbers] - values[self._steered[axes]] - offsets
            codes[most : most + count * _RAMPS.shape[1]] = _RAMPS[gaps.astype(int) % 256].ravel()
        if count and before is not None:
            now = plain[self._hazard_columns - len(self._steered)].astype(np.float32)
            moves = np.sign(now - before[self._hazard_columns])
            codes[:count] = np.where(moves, moves, before[self._ways_at : self._ways_at + count])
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


def _within(values: np.ndarray, limit: float) -> np.ndarray:
    return np.minimum(np.maximum(values, -limit), limit)


def _rounded(change: float) -> int | float:
    return int(change) if change % 1 == 0 else float(f"{change:.3g}")
