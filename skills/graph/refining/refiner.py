"""The part that revises an automatic abstraction, and has the graph re-keyed."""

from __future__ import annotations

from collections import Counter
from typing import Any

from skills.abstraction import nodes
from skills.abstraction.auto.abstraction import AutoAbstraction
from skills.abstraction.auto.description import Description
from skills.abstraction.base import name_of
from skills.abstraction.nodes import Node
from skills.graph.interfaces import Part
from skills.graph.messages import Result, Trace
from skills.graph.model.merging import Rekey
from skills.graph.refining import digits, splitting, tallies
from skills.graph.refining.changes import Changes
from skills.graph.refining.hazards import Hazards

_NEAR_MISSES = 12  # At one edge, and more than its arrivals.
_PERIOD = 5000  # Steps between looks at the whole graph.
_SELDOM = 1.3  # Hazards are weighed anew when the steps have grown by this factor.


class Refiner(Part):
    """A variable that has never changed counts as latched, until it is seen to be no progress."""

    saved = ("changes", "near_misses", "revived", "looked_at", "hazards", "weighed_at")

    def __init__(self, auto: AutoAbstraction | None):
        self.auto = auto

    def setup(self) -> None:
        self.changes = Changes()
        self.near_misses: Counter[tuple[Node, Node, int]] = Counter()  # By an edge's ends and a variable.
        self.revived = False  # Whether the agent has outlived the signs of death.
        self.hazards = Hazards()
        self.looked_at = self.weighed_at = 0  # The second is of the hazards.

    def observe(self, result: Result) -> None:
        if self.auto and result.trace:
            self.changes.add(result.trace, self.auto.description)
            self.revived |= result.revived
            if self.auto.description.memory:
                self._note_near_misses(result.trace)
            if self._seeks_hazards:
                self.hazards.add(result.harms, self.auto)

    def refine(self) -> Rekey | None:
        """If the abstraction has changed, how the graph and its parts must be re-keyed."""
        if (auto := self.auto) is None:
            return None
        old = auto.description
        found, renamed = self._without_fleeting(old), {}
        if self.revived and found.signs:
            found = found._replace(signs=(), lag=0, warning=found.warning + found.lag)
        if found == old and self.graph.now >= self.looked_at + _PERIOD:
            self.looked_at = self.graph.now
            if found.memory:
                found = self._without(found, self._score_digits(found))
                found = self._with_tally(found._replace(area=self.changes.area(found)))
                found = self._with_hazards(found)
            elif self._may_split and (number := splitting.hidden_variable(self.graph, auto)) is not None:
                renamed = splitting.split(self.graph, auto, number)
                rivals, moving = (tuple(n for n in kind if n != number) for kind in (found.rivals, found.moving))
                found = found._replace(split=(*found.split, number), rivals=rivals, moving=moving)
        if found == old:
            return None
        auto.describe(found)
        return Rekey(lambda node: auto.rekey(renamed.get(node, node)), auto.region, auto.place)

    @property
    def _may_split(self) -> bool:
        return self._context.restores and self._context.builder.cells is self.graph.cells

    @property
    def _seeks_hazards(self) -> bool:
        """Only until there are workers, whose inputs must keep their meaning."""
        return bool(self.auto and self.auto.description.most_hazards and not self.graph.assigned)

    def _with_hazards(self, found: Description) -> Description:
        if not self._seeks_hazards or self.graph.now < _SELDOM * self.weighed_at:
            return found
        self.weighed_at = self.graph.now
        return found._replace(hazards=self.hazards.likeliest(found.steered, found.most_hazards))

    def _without_fleeting(self, found: Description) -> Description:
        changes, suspects = self.changes, {*found.latched} & {*self.changes.count} - {*found.pinned}
        gone = {number for number in suspects if changes.is_fleeting(number, found.memory)}
        for (source, target, number), count in self.near_misses.items():
            edge = count >= _NEAR_MISSES and number in suspects and self.graph.edge(source, target)
            gone |= {number} if edge and count > edge.total_successes else set()
        return self._without(found, gone)

    def _score_digits(self, found: Description) -> set[int]:
        moments = (cell.best.moment for cell in self._context.builder.cells.values() if cell.best)
        seen = {(moment.score, moment.view.node[-1]) for moment in moments}
        return digits.showing_score(sorted(seen), found.start) & {*found.latched} - {*found.pinned}

    def _without(self, found: Description, gone: set[int]) -> Description:
        if not gone:
            return found
        rivals = () if found.memory else sorted(number for number in gone if self.changes.stays_put(number))
        return found._replace(
            latched=tuple(number for number in found.latched if number not in gone),
            moving=(*found.moving, *sorted(gone)),
            rivals=(*found.rivals, *rivals),
            area=None if found.area in gone else found.area,
        )

    def _with_tally(self, found: Description) -> Description:
        areas: dict[Any, set[Any]] = {}
        for cell in self._context.builder.cells.values():
            context = tuple(pair for pair in nodes.state_of(cell.node)[-1] if pair[0] not in found.tallies)
            areas.setdefault(dict(context).get(found.area), set()).add(context)
        more = tallies.surplus(max(areas.values(), key=len, default=()), found.pinned, self.changes.toggles)
        return found._replace(tallies=tuple(number for number in (*found.tallies, *more) if number != found.area))

    def _note_near_misses(self, trace: Trace) -> None:
        """An attempt that stood in its target's place, but for variables whose values neither end of its edge has."""
        assert self.auto
        missed: set[tuple[Node, Node, int]] = set()
        for step, (option, ending) in trace.spans.items():
            here, target = trace.places[step + 1], option.target
            if here != target and here[:-1] == target[:-1] and not (nodes.ending_of(here) or trace.harmful[step]):
                now, before, wanted = (dict(node[-1]) for node in (here, option.source, target))
                wrong = [number for number in now | wanted if now.get(number) != wanted.get(number)]
                if self.auto.description.area not in wrong and all(now.get(n) != before.get(n) for n in wrong):
                    missed |= {(option.source, target, number) for number in wrong}
            if ending:
                self.near_misses.update(sorted(missed, key=repr) if ending != "arrived" else ())
                missed = set()

    def _rekey(self, rekey: Rekey) -> None:
        assert self.auto
        self.near_misses.clear()
        for cell in self.graph.cells.values():
            cell.name = name_of(self.auto, cell.node)

    def _resume(self) -> None:
        self._context.sync.description = self.auto.description if self.auto else None

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state:  # The first release had no automatic abstraction.
            super().load_state_dict(state)
