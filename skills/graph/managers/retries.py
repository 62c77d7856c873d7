"""Takes a failed trial up again, from the start of the attempt that failed.

On a long route few trials from reset get far. A retry either carries the trial on to the later edges, or shows that a
worker is weak in a state that its practice left out.
"""

from __future__ import annotations

from typing import Any

from skills.graph.messages import Request, Result
from skills.graph.model.graph import SkillGraph
from skills.simulator.simulator import Snapshot

_MOST_FAILURES = 4  # From one state. They are enough for a reliable edge of the long preset to slip.
_WEIGHT = 1 / 16  # The share of its node's pool that a state gains with each failure after the first.


class Retries:
    def __init__(self, graph: SkillGraph, pool_size: int):
        self._graph, self._pool_size = graph, pool_size
        self._waiting: list[tuple[Snapshot, int]] = []  # Each with its failures so far.
        self._under_way: dict[int, int] = {}  # The same counts, by the ids of this round's starts.

    def take(self) -> Snapshot | None:
        """Where the next trial starts, if not at a reset."""
        if not self._waiting:
            return None
        start, failures = self._waiting.pop(0)
        self._under_way[id(start)] = failures
        return start

    def observe(self, trial: Request, result: Result) -> None:
        start, failures = trial.start, self._under_way.pop(id(trial.start), 0)
        last = result.attempts[-1].outcome if result.attempts else None
        # One that was paid and then timed out is in a node that the graph lacks, which no practice would mend.
        if not last or not (last.ending == "died" or (last.ending == "timeout" and last.reward <= 0)):
            return
        for attempt in result.attempts:
            if attempt.outcome.ending == "arrived":
                start, failures = attempt.arrival, 0
        if start is None or start.moment.view.node not in self._graph:
            return
        if failures:
            pool = self._graph.cells[start.moment.view.node].arrivals
            pool[:] = [*pool, *[start] * int(_WEIGHT * self._pool_size)][-self._pool_size :]
        if failures + 1 < _MOST_FAILURES:
            self._waiting.append((start, failures + 1))

    def state_dict(self) -> list[Any]:
        return [(start.to_plain(), failures) for start, failures in self._waiting]

    def load_state_dict(self, state: list[Any]) -> None:
        self._waiting = [(Snapshot.from_plain(start), failures) for start, failures in state]
