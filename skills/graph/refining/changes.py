"""How latched variables have changed in rollouts, and what that shows them to be."""

from __future__ import annotations

from collections import Counter

import numpy as np

from skills.abstraction import nodes
from skills.abstraction.auto.description import Description
from skills.core.state import Stateful
from skills.graph.messages import Trace

_EVIDENCE = 3  # Changes at rest, or rollouts with a flicker.
_FLICKERS = 5  # Changes in one rollout, none of them at a jump in position.
_JUMP, _DOOR = 4, 10  # In steps' lengths: a jump, and one that leads to another room.
_REDRAWN = 0.4  # The share of a memory that a new room rewrites at once, however short the jump into it.
_NEAR = 2  # Steps within which a change goes with a jump or a reward.
_TICKS = 4  # Different changes, with no such event, that show a counter.


class Changes(Stateful):
    saved = (
        "count",
        "idling",
        "at_rest",
        "unprompted",
        "flickers",
        "returns",
        "at_doors",
        "eventful",
        "uneventful",
        "steps",
        "resting",
    )

    def __init__(self) -> None:
        self.count: Counter[int] = Counter()
        self.idling: Counter[int] = Counter()  # Changes under the idle action, whether or not the agent moved.
        self.at_rest: Counter[int] = Counter()
        self.unprompted: Counter[int] = Counter()  # Changes at rest, with no event.
        self.flickers: Counter[int] = Counter()
        self.returns: Counter[int] = Counter()  # Rollouts in which it went back to a value, with no event.
        self.at_doors: Counter[int] = Counter()
        self.eventful: dict[int, set[tuple[float, float]]] = {}  # Each change, from one value to another.
        self.uneventful: dict[int, set[tuple[float, float]]] = {}
        self.steps = self.resting = 0

    def add(self, trace: Trace, found: Description) -> None:
        contexts = [nodes.state_of(place)[-1] for place in trace.places]
        moves = 10 * np.abs(np.diff(trace.features[:, : len(found.steered)], axis=0)).max(axis=1, initial=0)
        still = (moves < 0.3) & (found.idle is None or trace.actions == found.idle)
        still &= np.append(False, still[:-1]) & (trace.rewards <= 0)
        # What comes just before a death may be a part of it.
        last = len(moves) - bool(trace.harmful[-1]) * (1 + found.warning) * found.memory
        doors = _doors(trace, found, moves) if found.memory else None
        own, left, returned = Counter[int](), dict[int, set[float]](), set[int]()
        for step in range(last):
            if contexts[step] == contexts[step + 1]:
                continue
            before, after, near = dict(contexts[step]), dict(contexts[step + 1]), _around(step)
            changed = [number for number in before | after if before.get(number) != after.get(number)]
            self.count.update(changed)
            self.idling.update(changed if found.idle is not None and trace.actions[step] == found.idle else ())
            self.at_rest.update(changed if still[step] else ())
            own.update(changed if moves[step] < _JUMP else ())
            if doors is None:
                continue
            door, paid = doors[near].any(), trace.rewards[near].max() > 0
            self.at_doors.update(changed if door else ())
            for number in changed:
                change = before.get(number, 0), after.get(number, 0)
                if door or paid:
                    self.eventful.setdefault(number, set()).add(change)
                    left.pop(number, None)
                elif _NEAR <= step < len(moves) - _NEAR:  # Else its event may lie outside the rollout.
                    self.uneventful.setdefault(number, set()).add(change)
                    self.unprompted[number] += bool(still[step])
                    left.setdefault(number, set()).add(change[0])
                    returned |= {number} if change[1] in left[number] else set()
        self.returns.update(returned)
        self.flickers.update(number for number, count in own.items() if count >= _FLICKERS)
        self.steps, self.resting = self.steps + len(moves), self.resting + int(still.sum())

    def moves_by_itself(self, number: int) -> bool:
        """It changes nearly as readily at rest as at other times."""
        return self.at_rest[number] >= self._enough_at_rest(number)

    def stays_put(self, number: int) -> bool:
        return not (self.idling[number] or self.moves_by_itself(number))

    def is_fleeting(self, number: int, memory: bool) -> bool:
        """Most of a memory means nothing, so there progress must mostly come with a new room or a reward."""
        if not memory:
            return self.moves_by_itself(number) or self.flickers[number] >= _EVIDENCE
        ticks, events = (len(kind.get(number, ())) for kind in (self.uneventful, self.eventful))
        drifts = self.unprompted[number] >= self._enough_at_rest(number) or ticks > max(_TICKS, events)
        return not self._goes_with_doors(number) and (self.returns[number] >= _EVIDENCE or drifts)

    def toggles(self, number: int) -> bool:
        """Whether it has undone a change."""
        seen = self.eventful.get(number, set()) | self.uneventful.get(number, set())
        return any((after, before) in seen for before, after in seen)

    def area(self, found: Description) -> int | None:
        """The variable that changes most, and most variously, at doors and seldom elsewhere. It is hard to oust.

        What a room holds changes at doors as well. But rooms are mostly numbered in order, so steps of 1 count more.
        """
        rooms = [n for n in found.latched if self.at_doors[n] >= 2 * _EVIDENCE and self._goes_with_doors(n)]

        def merit(number: int) -> float:
            doors, seen = self.at_doors[number], self.eventful[number]
            in_order = sum(abs(after - before) == 1 for before, after in seen) / len(seen)
            variety = len({after for _, after in seen}) ** 0.5 * (1 + in_order)
            return doors * (doors / self.count[number]) ** 2 * variety * (1.1 if number == found.area else 1)

        return max(rooms, key=merit, default=None)

    def _enough_at_rest(self, number: int) -> float:
        return max(_EVIDENCE, 0.3 * self.count[number] * self.resting / max(1, self.steps))

    def _goes_with_doors(self, number: int) -> bool:
        return self.at_doors[number] >= 0.7 * self.count[number]


def _doors(trace: Trace, found: Description, moves: np.ndarray) -> np.ndarray:
    """The steps [T] that jumped far, or changed much of a memory and far more than the others did."""
    shown = trace.features[:, len(found.steered) :][:, : len(found.scaled)]
    shares = (np.diff(shown, axis=0) != 0).mean(axis=1)
    return (moves >= _DOOR) | (shares >= max(_REDRAWN, 1.5 * np.median(shares)))


def _around(step: int) -> slice:
    return slice(max(0, step - _NEAR), step + _NEAR + 1)
