"""The explorer for long routes, after Go-Explore (Ecoffet et al., 2021)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from skills.core.errors import InputError
from skills.graph.acting.policies import ExplorationPolicy
from skills.graph.explorers.macros import Macros, is_gate
from skills.graph.explorers.pushing import Pushing
from skills.graph.explorers.shares import shares
from skills.graph.interfaces import Explorer
from skills.graph.messages import FollowRoute, Replay, Request, Result
from skills.graph.model.cell import Cell
from skills.graph.model.merging import Rekey
from skills.graph.model.rewards import Reward

_WAITING = 0.15  # The share of bursts that begin with a wait, since a stored state has only one phase of a hazard.
_MACROS = 0.25  # The most of its rollouts that try a known macro-action.


class ArchiveExplorer(Explorer):
    """Returns to the regions that have had the fewest steps for their share."""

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
        self.macros.rekey(rekey)

    def policy(self) -> ExplorationPolicy:
        return Pushing(self._context.skills)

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
        cells = [cell for cell in self.cells if not is_gate(cell.region)]
        if not (cells and count):
            return []
        own = shares(
            cells, self.config.search.frontier_weight, self._context.builder._time_penalty, self.macros.is_open
        )
        own *= 0.5 ** np.minimum([cell.quick_deaths for cell in cells], 4)
        visits, chosen = np.array([10.0 + cell.visits for cell in cells]), []
        weights = own * (own / visits) ** 2
        for _ in range(count):
            sums = weights.cumsum()
            index = int(sums.searchsorted(self.rng.random() * sums[-1]))
            chosen.append(cells[index])
            visits[index] += self.config.search.burst / 4  # Or one new cell would take the whole round.
            weights[index] = own[index] * (own[index] / visits[index]) ** 2
        return chosen

    def observe(self, request: Request, result: Result) -> None:
        builder = self._context.builder
        for macro in result.macros:
            self.macros.add(macro, builder._time_penalty)
        if isinstance(request, Replay) and result.macros:
            self.macros.settle(request.origin, result.macros[0])
        for find in result.finds:
            if is_gate(find.region) and (best := builder.cells[find.region].best) and best.entry:
                self.macros.hasten(find.region, best.entry)
        if self.task.step_cost:  # Even a well-trodden region is then worth leaving by a shorter way.
            return
        # A burst that died counts for less: hazards are where search is stuck, so they should get more of it.
        for region, steps in result.dwell.items():
            if region in builder.cells:
                builder.cells[region].visits += steps // (4 if result.died else 1)

    def _add(self, cell: Cell) -> None:
        if is_gate(cell.region) and cell.best and cell.best.entry:
            self.macros.open(cell.region, cell.best.entry)
