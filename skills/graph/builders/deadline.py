"""A game may end at a fixed step, by a clock of its own that no restore winds back."""

from __future__ import annotations

from skills.core.state import Stateful
from skills.graph.messages import Request, Result
from skills.graph.model.graph import SkillGraph

_EVIDENCE = 3  # Rollouts that have died at one step, which none has outlived.


class Deadline(Stateful):
    saved = ("step", "deaths")

    def __init__(self) -> None:
        self.step = self.deaths = 0

    def excuse(self, request: Request, result: Result, graph: SkillGraph) -> None:
        """Counts an attempt that the clock ended as cut short, and keeps later ones from starting so late."""
        if result.elapsed > self.step:
            self.step, self.deaths = result.elapsed, 0
        if result.elapsed < self.step or not result.died:
            return
        self.deaths += 1
        if self.deaths < _EVIDENCE or not result.attempts or (last := result.attempts[-1]).outcome.ending != "died":
            return
        experience = last.experience and last.experience._replace(ending="cut")
        outcome = last.outcome._replace(ending="cut")
        result.attempts[-1] = last._replace(outcome=outcome, experience=experience, setback=None)
        if request.start and len(result.attempts) == 1 and (cell := graph.cells.get(last.option.source)):
            cell.arrivals[:] = [one for one in cell.arrivals if one.moment.elapsed < request.start.moment.elapsed]
