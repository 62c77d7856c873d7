"""The manager for routes of hundreds of edges: it trains from the front, and retries a trial where it failed."""

from __future__ import annotations

import math

from skills.abstraction.nodes import Node
from skills.graph.builders.trajectory import LATE
from skills.graph.managers.retries import Retries
from skills.graph.managers.value import ValueManager
from skills.graph.messages import Request, Result, Segmentation
from skills.graph.model.edge import Edge
from skills.graph.model.merging import Rekey
from skills.graph.model.planner import Plan
from skills.graph.model.rewards import Reward
from skills.simulator.simulator import Snapshot

_ROUND = 1000  # Steps in a round of search alone.
_STALL = 150_000  # Steps of practice with no gain, after which search has its largest share.
_FALL, _FAR = 0.15, 0.02  # Of an edge's worth for each untrained one before it, and the least at which it is practised.
_MENDING = 60_000  # With this many steps left, that fall is at its steepest.


class LongRouteManager(ValueManager):
    saved = ("retries", "peak", "faults", "idle_practice")

    def setup(self) -> None:
        super().setup()
        self.retries = Retries(self.graph, self.config.edge.arrivals)
        # At training's last gain: the share realised, and the sum of the route's failure rates. Then its steps since.
        self.peak, self.faults, self.idle_practice = 0.0, math.inf, 0
        self._left, self._late = 0, False

    def forget_rewards(self, reward: Reward) -> None:
        super().forget_rewards(reward)
        self.peak = 0.0

    def requests(self, spent: int, total: int) -> list[Request]:
        self._left, self._late = total - spent, spent >= LATE * total
        if self._context.builder._gaining:
            steps = max(_ROUND * self._scale, len(self._context.builder.cells) / 4)  # Each round weighs every cell.
            return self.explorer.select(max(1, self._afford("search", steps)))
        requests = super().requests(spent, total)
        self._note_gains()
        return requests

    def observe(self, request: Request, result: Result) -> None:
        super().observe(request, result)
        if isinstance(request, Segmentation):
            self.peak, self.faults, self.idle_practice = 0.0, math.inf, 0
        elif request.purpose == "trial":
            self.retries.observe(request, result)
        elif request.purpose == "practice" and self._realised > 0.2:
            self.idle_practice += result.steps

    @property
    def _stalled(self) -> bool:
        return self.idle_practice > _STALL

    def _rekey(self, rekey: Rekey) -> None:
        super()._rekey(rekey)
        self.retries = Retries(self.graph, self.config.edge.arrivals)

    def _note_gains(self) -> None:
        """Edges that are being mended count as a gain, since the next reward may lie dozens of them ahead."""
        faults = sum(1 - edge.success_rate for edge in self._route(self._planner.latest))
        if self._realised > 1.1 * self.peak:
            self.peak, self.idle_practice = self._realised, 0
        if faults < 0.9 * self.faults:
            self.faults, self.idle_practice = faults, 0

    def _gains(self, plan: Plan) -> dict[Edge, float]:
        """A route pays only as far as it works, so an edge counts for less with each weak one before it.

        The fall is steeper toward the end of the budget, which leaves less time to mend those.
        """
        fall, share = min(1.0, max(_FALL, _MENDING / max(1, self._left))), 1.0
        shares: dict[Node, float] = {}
        for edge in self._route(plan):
            shares[edge.source] = share
            share *= math.exp(-fall * (1 - edge.success_rate))
        own = {edge: shares.get(edge.source, shares.get(edge.target, share)) for edge in plan.choice.values()}
        return {edge: gain * own[edge] for edge, gain in super()._gains(plan).items() if own[edge] > _FAR}

    def _search_share(self) -> float:
        """Training has less to gain as the policy collects more of the known reward, or when it has stalled."""
        least = self.config.search.share
        if self._late or self._context.builder._has_backlog:
            return least
        return least + max(0.0, 0.8 - least) * max(self._realised, min(1.0, self.idle_practice / _STALL)) ** 3

    def _trial_start(self) -> Snapshot | None:
        return self.retries.take()
