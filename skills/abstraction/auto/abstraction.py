"""Nodes, by a Description."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from skills.abstraction import nodes
from skills.abstraction.auto.description import Description
from skills.abstraction.auto.features import Features
from skills.abstraction.auto.variables import Variable, Variables
from skills.abstraction.base import Abstraction
from skills.abstraction.nodes import Node
from skills.core.errors import InputError

_MOST_NAMED = 5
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
        if description.start and len(description.start) != len(self.variables):
            raise InputError(
                f"This run's nodes were not found in observations of {space}. "
                "Give it the environment that it was trained on."
            )
        self.describe(description)

    def describe(self, description: Description) -> None:
        found = self.description = description
        self._start, self._units = np.array(found.start), np.array(found.units)
        self._steered, self._latched = np.array(found.steered, int), np.array(found.latched, int)
        self.features = Features(found)
        self._signs = [(number, set(values)) for number, values in found.signs]
        self._last: tuple[bytes, tuple[tuple[int, float], ...]] = b"", ()  # Latched values, and their context.

    def see(self, obs: Any, before: np.ndarray | None = None) -> tuple[Node, np.ndarray, np.ndarray]:
        """The node, the workers' features and the variables. `before` holds the last step's features."""
        (values, grids), found = self._reader.read(obs), self.description
        if found.one_hots:
            values = np.append(values, [values[begin:end].argmax() for begin, end in found.one_hots])
        if not found.start:
            return (values.tobytes(),), np.zeros(1, np.float32), values
        changes = values - self._start
        steps = changes[self._steered] / self._units
        features = self.features(values, steps, grids, before)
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
        return _rounded(self.features.change(features, number))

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


def _rounded(change: float) -> int | float:
    return int(change) if change % 1 == 0 else float(f"{change:.3g}")
