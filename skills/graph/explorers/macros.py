"""Ways through an area that search has found, to be tried again wherever that area is entered.

Each item that is collected makes all regions new. Without these, search would have to cross every area afresh.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from skills.abstraction.nodes import Node
from skills.graph.messages import GATE, Macro
from skills.graph.model.cell import Cell
from skills.graph.model.merging import Rekey
from skills.simulator.simulator import Door, Entry

_Key = tuple[Door, float]  # Where a macro ends, and about what it gains.
_TRIES, _RICH_TRIES = 3, 20  # For a macro that gains nothing, and one that gains as much as any.
_SOONER = 0.03  # The share of its steps that a faster arrival at a gate must save to be carried on.


def is_gate(key: Node) -> bool:
    return isinstance(key, tuple) and key[:1] == (GATE,)


def _key(end: Door, gain: float) -> _Key:
    return end, 2.0 ** round(math.log2(gain)) if gain > 0 else 0.0


class Macros:
    """A gate is the archive's best arrival at a door. Each is paired with the macros from that door."""

    def __init__(self, cells: Mapping[Node, Cell], period: int, rng: np.random.Generator):
        self._cells, self._period, self._rng = cells, period, rng
        self._known: dict[Door, dict[_Key, Macro]] = {}
        self._gates: dict[Door, dict[Node, int | None]] = {}  # Each with its steps from reset when it was last opened.
        self._made: dict[Node, dict[_Key, None]] = {}  # The macros that have worked from each gate.
        self._pending: dict[tuple[Node, Door, _Key], int] = {}  # With the tries so far.

    def add(self, macro: Macro, time_penalty: float = 0.0) -> None:
        known, key = self._known.setdefault(macro.start, {}), _key(macro.end, macro.gain)
        if key not in known:
            self._pending |= {(gate, macro.start, key): 0 for gate in self._gates.get(macro.start, ())}
        rivals = known.get(key, macro), macro
        known[key] = max(rivals, key=lambda one: (one.gain - time_penalty * len(one.actions), -len(one.actions)))
        self._made.setdefault((GATE, macro.gate), {})[key] = None

    def open(self, gate: Node, entry: Entry) -> None:
        """Called for a gate that is new, or has a higher score."""
        self._gates.setdefault(entry.door, {})[gate] = entry.step
        self._made.pop(gate, None)
        self._pending |= {(gate, entry.door, key): 0 for key in self._known.get(entry.door, ())}

    def hasten(self, gate: Node, entry: Entry) -> None:
        """Called for a faster way to a gate. What has worked from there is done again, so all beyond it gains too."""
        gates, known = self._gates.get(entry.door, {}), self._known.get(entry.door, {})
        if entry.step < (1 - _SOONER) * (gates.get(gate) or 0):
            gates[gate] = entry.step
            self._pending |= {(gate, entry.door, key): 0 for key in self._made.get(gate, ()) if key in known}

    def is_open(self, door: Door) -> bool:
        """Whether no way is known on from a door, but back."""
        return all(end[0] == door[1] for end, _ in self._known.get(door, ()))

    def choose(self, count: int) -> list[tuple[Cell, Macro, int]]:
        """Up to `count` gates, each with a macro and the steps to wait first. High scores come first."""
        pairs = list(self._pending)
        scores = np.array([(self._cells[gate].rank or (0.0,))[0] + gain for gate, _, (_, gain) in pairs]).clip(0)
        best = max(1e-9, scores.max(initial=0))
        weights = (0.1 + scores / best) ** 2 / (1 + np.fromiter(self._pending.values(), int))
        richest = max((gain for known in self._known.values() for _, gain in known), default=0.0) or 1.0
        chosen = []
        for index in np.argsort(self._rng.exponential(size=len(pairs)) / weights)[:count]:
            gate, door, key = pair = pairs[index]
            cell, macro, tries = self._cells[gate], self._known[door][key], self._pending[pair]
            assert cell.best is not None
            # Some hazards start afresh with their area, and some keep to the episode's clock.
            waits = 0, (macro.began - len(cell.best.trajectory)) % self._period
            chosen.append((cell, macro, waits[tries] if tries < 2 else int(self._rng.integers(self._period))))
            self._pending[pair] += 1
            # A reward that this gate has never led to may be gone.
            most = _RICH_TRIES * (key[1] / richest) ** 0.5 / (1 if key in self._made.get(gate, ()) else 2)
            if self._pending[pair] >= max(_TRIES, most):
                del self._pending[pair]
        return chosen

    def settle(self, gate: Node, made: Macro) -> None:
        """Notes that a gate's macro has been made, which needs no more tries."""
        self._pending.pop((gate, made.start, _key(made.end, made.gain)), None)

    def drop_pending(self) -> None:
        self._pending = {}

    def rekey(self, rekey: Rekey) -> None:
        """Macros are kept wherever their door still has its name."""
        self._gates, self._pending = {}, {}
        self._made = {rekey.region(rekey(gate)): made for gate, made in self._made.items() if gate[1] is not None}
        for gate, cell in self._cells.items():
            if is_gate(gate) and cell.best and cell.best.entry:
                self._gates.setdefault(cell.best.entry.door, {})[gate] = cell.best.entry.step
        self._known = {door: own for door, own in self._known.items() if door in self._gates}

    def state_dict(self) -> dict[str, Any]:
        known = [macro for own in self._known.values() for macro in own.values()]
        return {"known": known, "gates": self._gates, "pending": self._pending, "made": self._made}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for plain in state["known"]:
            self.add(Macro(*plain))
        self._gates, self._made = state["gates"], state.get("made", {})  # The first release had none.
        self._pending = {(gate, door, _key(*key)): tries for (gate, door, key), tries in state["pending"].items()}
