"""Ways through an area that search has found, to be tried again wherever that area is entered.

Each key or treasure makes all regions new. Without this, random actions would have to cross every room once more.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from skills.graph.graph import Site
from skills.graph.nodes import Node
from skills.graph.perception import Spot
from skills.graph.trips import Passage

_Key = tuple[Spot, float]  # Where a passage ends, and what it gains.
_TRIES = 6
_PERIOD = 64  # Steps in which most hazards repeat, since a game's clocks count in powers of two.


def _key(passage: Passage) -> _Key:
    return passage.end, max(0.0, passage.gain)


class Passages:
    """A gate is the archive's best arrival at an entrance. Each is paired with the passages from that entrance."""

    def __init__(self, sites: dict[Node, Site], rng: np.random.Generator):
        self._sites, self._rng = sites, rng
        self._known: dict[Spot, dict[_Key, Passage]] = {}
        self._gates: dict[Spot, dict[Node, None]] = {}
        self._pending: dict[tuple[Node, Spot, _Key], int] = {}  # With the tries so far.

    def add(self, passage: Passage) -> None:
        known, key = self._known.setdefault(passage.start, {}), _key(passage)
        if key not in known:
            self._pending |= {(gate, passage.start, key): 0 for gate in self._gates.get(passage.start, ())}
        known[key] = max(known.get(key, passage), passage, key=lambda one: (one.gain, -len(one.actions)))

    def open(self, gate: Node, entrance: Spot) -> None:
        """Called for a gate that is new, or has a higher score."""
        self._gates.setdefault(entrance, {})[gate] = None
        self._pending |= {(gate, entrance, key): 0 for key in self._known.get(entrance, ())}

    def choose(self, count: int) -> list[tuple[Site, Passage, int]]:
        """Up to `count` gates, each with a passage and the steps to wait first. High scores come first."""
        pairs = list(self._pending)
        scores = np.array([(self._sites[gate].merit or (0.0,))[0] + gain for gate, _, (_, gain) in pairs]).clip(0)
        weights = (0.1 + scores / max(1e-9, scores.max(initial=0))) ** 4 / (
            1 + np.fromiter(self._pending.values(), int)
        )
        chosen = []
        for index in np.argsort(self._rng.exponential(size=len(pairs)) / weights)[:count]:
            gate, entrance, key = pair = pairs[index]
            site, passage, tries = self._sites[gate], self._known[entrance][key], self._pending[pair]
            assert site.anchor is not None
            # Some hazards start afresh with their room, and some keep to the game's clock.
            waits = 0, (passage.began - len(site.anchor.trail)) % _PERIOD
            chosen.append((site, passage, waits[tries] if tries < 2 else int(self._rng.integers(_PERIOD))))
            self._pending[pair] += 1
            if self._pending[pair] == _TRIES:
                del self._pending[pair]
        return chosen

    def settle(self, gate: Node, made: Passage) -> None:
        """Notes that a gate's passage has been made, which needs no more tries."""
        self._pending.pop((gate, made.start, _key(made)), None)

    def state_dict(self) -> dict[str, Any]:
        known = [passage for own in self._known.values() for passage in own.values()]
        return {"known": known, "gates": self._gates, "pending": self._pending}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for plain in state["known"]:
            self.add(Passage(*plain))
        self._gates, self._pending = state["gates"], state["pending"]
