"""The explorer for long routes, after Go-Explore (Ecoffet et al., 2021)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from skills.abstraction.nodes import Node
from skills.abstraction.observer import Spot
from skills.core.errors import InputError
from skills.graph.explorers.macros import Macros
from skills.graph.interfaces import Explorer
from skills.graph.messages import GATE, FollowRoute, Replay, Request, Result
from skills.graph.model.cell import Cell
from skills.graph.model.merging import Rekey
from skills.graph.model.rewards import Reward

_WAITING = 0.15  # The share of bursts that begin with a wait, since a stored state has only one phase of a hazard.
_MACROS = 0.25  # The most of its rollouts that try a known macro-action.


def loose_ends(spots: set[Spot]) -> set[Spot]:
    """The spots at which a row of them stops short of its area's edge: before a gap, a hazard or a wall."""
    columns = sorted({x for _, x, _ in spots})
    beside = {x: columns[max(0, index - 1) : index] + columns[index + 1 : index + 2] for index, x in enumerate(columns)}
    return {(area, x, y) for area, x, y in spots if len({(area, other, y) in spots for other in beside[x]}) == 2}


class ArchiveExplorer(Explorer):
    """Returns to regions where few steps have been spent. Half of the weight favours high scores."""

    saved = ("macros",)

    def setup(self) -> None:
        if self.config.search.visit_limit:
            raise InputError("The archive explorer has no visit limit. Pass --search.visit-limit none.")
        if self._context.builder.cells is self.graph.cells:
            raise InputError("The archive explorer needs the archive of --builder trajectory. Pass that too.")
        self.macros = Macros(self._context.builder.cells, self.config.search.period, self.rng)

    def forget_rewards(self, reward: Reward) -> None:
        self.macros.drop_pending()

    def _rekey(self, rekey: Rekey) -> None:
        self.setup()

    def select(self, count: int) -> list[Request]:
        requests: list[Request] = []
        for cell, macro, wait in self.macros.choose(self.rng.binomial(count, _MACROS)):
            requests.append(
                self._request(
                    Replay, "search", cell.best, wait=wait, explores=True, origin=cell.region, actions=macro.actions
                )
            )
        if not self._context.builder.cells:
            return [self._request(FollowRoute, "search", None, explores=True)]
        for cell in self.choose(count - len(requests)):
            cell.visits += 3  # Even if the burst dies at once.
            wait = int(self.rng.integers(self.config.edge.wait + 1)) * (self.rng.random() < _WAITING)
            requests.append(
                self._request(FollowRoute, "search", cell.best, wait=wait, explores=True, origin=cell.region)
            )
        return requests

    def choose(self, count: int) -> Sequence[Cell]:
        cells = [cell for cell in self.cells if not _is_gate(cell.region)]
        if not cells:
            return []
        areas = [cell.spot and cell.spot[0] for cell in cells]
        sizes, frontier = Counter(areas), self.config.search.frontier_weight
        ends = loose_ends({cell.spot for cell in cells if cell.spot})
        visits = np.array([cell.visits / (frontier if cell.spot in ends else 1) for cell in cells])
        # Each area gets as many steps as any other, so one that has only just been entered gets many for its size.
        weights = ((10.0 + visits) * [sizes[area] for area in areas]) ** -2
        if self._context.warning:  # Such an abstraction has cells in mid-fall, from which every burst dies.
            weights *= 0.3 ** np.minimum([cell.quick_deaths for cell in cells], 4)
        scores = np.array([cell.rank[0] if cell.rank else -np.inf for cell in cells], float)
        # Scores within a tenth of each other count as alike.
        magnitudes = np.log1p(100 * (np.maximum(scores, 0) / scores[scores > 0].min(initial=np.inf)))
        tier = np.unique(-np.floor(magnitudes / np.log(1.1)), return_inverse=True)[1]
        leading = weights / np.bincount(tier, weights)[tier] * 0.5**tier
        chances = weights / weights.sum() + leading / leading.sum()
        return [cells[index] for index in self.rng.choice(len(cells), count, p=chances / 2)]

    def observe(self, request: Request, result: Result) -> None:
        for macro in result.macros:
            self.macros.add(macro)
        if isinstance(request, Replay) and result.macros:
            self.macros.settle(request.origin, result.macros[0])
        if self.task.step_cost:  # Even a well-trodden region is then worth leaving by a shorter way.
            return
        # A burst that died counts for less: hazards are where search is stuck, so they should get more of it.
        cells = self._context.builder.cells
        for region, steps in result.dwell.items():
            if region in cells:
                cells[region].visits += steps // (4 if result.died else 1)

    def _add(self, cell: Cell) -> None:
        if _is_gate(cell.region) and cell.best and cell.best.entry:
            self.macros.open(cell.region, cell.best.entry[0])


def _is_gate(key: Node) -> bool:
    return isinstance(key, tuple) and key[:1] == (GATE,)
