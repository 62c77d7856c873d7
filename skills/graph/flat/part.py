"""Gives the flat worker its share of the steps, and finds out whether it or the plan does better from reset."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from skills.graph.interfaces import Part
from skills.graph.messages import FlatPlay, Request, Result, Trace, Trial
from skills.graph.model.rewards import Reward

if TYPE_CHECKING:
    from skills.graph.flat.learner import FlatLearner

_ROUND, _LONGEST, _BURST = 500, 3000, 200  # Steps: in a round, in a rollout from reset, and in one from a cell.
_DENSE = 0.2  # The share of steps with a reward from which rewards count as dense.
_LEAST, _LEAST_DENSE, _FIRST = 0.02, 0.2, 0.05  # Shares of the run's steps.
_REPEATS, _APART, _LEAST_RECURRING = 4, 10, 0.6  # Rewards that recur: how many, their least gap, and its share then.
_CONTESTS = 0.2  # The share of its own steps that go to playing against the plan.
_MEMORY = 0.06  # The share of the budget over which a comparison fades.
_EPSILONS, _HOLDS = (0.02, 0.05, 0.1, 0.2, 1.0), (1, 3, 10, 20)


class FlatWorker(Part):
    """It is at work once a reward has come before an episode's end, as with dense, negative and repeating rewards.

    Its share of the steps grows while it beats the plan, or while rewards are dense and the plan fails.
    """

    saved = (
        "seen",
        "rewarded",
        "varied",
        "recurs",
        "credit",
        "contest_credit",
        "owed",
        "share",
        "lead",
        "earns",
        "plan_fails",
        "compared_at",
        "adapted_at",
    )

    def setup(self) -> None:
        self.learner: FlatLearner | None = None
        self.seen = self.rewarded = self.adapted_at = self.compared_at = 0  # All are counts of steps.
        self.credit = self.contest_credit = self.owed = 0.0  # The last is of updates.
        self.share = 0.0  # Until there is a route.
        self.lead: float | None = None  # Of its return over the plan's on the same seeds, as a running mean.
        self.varied = False  # Whether any reward has been other than the usual cost of a step.
        self.recurs = False  # Whether one place has paid again and again, so that no route ends at a last reward.
        self.earns = False  # Whether it has ever been paid in a greedy episode.
        self.plan_fails = False  # Whether its last return was far below the best found.
        self._returns: dict[int, list[float]] = {}
        self._metrics: dict[str, float] = {}
        self._total = 1

    @property
    def active(self) -> bool:
        return (self.rewarded > 0 or self._alone) and self.config.flat.share > 0

    def forget_rewards(self, reward: Reward) -> None:
        self.setup()

    def exported(self) -> dict[str, Any] | None:
        """With "first" set, the policy leaves the whole episode to it."""
        if not (self.learner and self.learner.updates and (self._dense or self.recurs or self.earns)):
            return None
        return self.learner.policy_state | {"first": not self._has_route or (self.lead or 0) > 0}

    def requests(self, spent: int, total: int) -> list[Request]:
        self._total, size = total, _ROUND * self._context.scale
        if not self.active or self.credit < size:
            return []
        if self.contest_credit > 0 and self._has_route and self.learner and self.learner.updates:
            (trial,) = self._context.manager.trials(1)
            assert isinstance(trial, Trial)
            return [dataclasses.replace(trial, whole=_LONGEST), FlatPlay("flat", None, trial.seed, most=_LONGEST)]
        count = math.ceil(size / _BURST / 2)
        starts = [one.start for one in self._context.explorer.select(count)] if self._context.restores else []
        return [self._play(start) for start in (*starts, *[None] * round(self._context.scale))]

    def observe(self, request: Request, result: Result) -> None:
        self.seen, self.rewarded = self.seen + result.steps, self.rewarded + result.rewarded
        if not self.active:
            return
        self.varied |= result.varied
        self.recurs = self.recurs or bool(result.trace and result.rewarded >= _REPEATS and self._recurs(result.trace))
        share, own = self._share(), isinstance(request, FlatPlay)
        contest = (isinstance(request, FlatPlay) and not request.epsilon) or (
            isinstance(request, Trial) and request.whole > 0
        )
        self.credit += result.steps * (share - (own or contest))
        self.contest_credit += result.steps * (_CONTESTS * (own or contest) - contest)
        if result.trace and (own or share > 2 * _FIRST or result.rewarded):
            self._learner().add(result.trace)
        self.owed += result.steps * self.config.flat.updates_per_step * min(1.0, 2 * share)
        if contest and len(pair := self._returns.setdefault(request.seed, [])) < 2:
            self._metrics["flat_return" if own else "plan_return"] = result.score
            self.earns |= own and result.score > 0
            if not own:
                best = self.graph.best_found or 0.0
                self.plan_fails = result.score < best - 0.8 * abs(best)
            pair.append(result.score if own else -result.score)
            if len(pair) == 2:
                weight = (
                    1.0 if self.lead is None else 1 - math.exp((self.compared_at - self.seen) / (_MEMORY * self._total))
                )
                self.lead, self.compared_at = (1 - weight) * (self.lead or 0) + weight * sum(pair), self.seen

    def update(self) -> dict[str, float]:
        metrics, self._metrics, self._returns = self._metrics, {}, {}
        if self.lead is not None and self.seen - self.adapted_at > self._total / 30:
            grows, self.adapted_at = self.lead > 0 or (self._dense and self.plan_fails), self.seen
            self.share = self._share() * (1.6 if grows else 1 / 1.4)
        if not self.learner or self.learner.stored < min(_ROUND, self._total // 10) or self.owed < 16:
            return metrics
        updates = int(self.owed) // 8 * 8
        self.owed -= updates
        metrics |= self.learner.train(updates, 1 - 0.9 * min(1.0, self.seen / self._total))
        self._resume()
        return metrics | {"flat_share": self._share()}

    @property
    def _has_route(self) -> bool:
        return bool(self.graph.rewarding and self.graph.assigned)

    @property
    def _dense(self) -> bool:
        return self.rewarded > _DENSE * self.seen or self._alone

    @property
    def _alone(self) -> bool:
        """Whether an automatic abstraction found nothing to build a graph on."""
        return bool(self._context.auto and not self._context.auto.description.steered)

    def _recurs(self, trace: Trace) -> bool:
        """An automatic abstraction's node may hold the score, so there only the position counts."""
        paid = np.flatnonzero(trace.rewards > 0)
        places = [trace.places[step] for step in paid[np.diff(paid, prepend=-_APART) >= _APART]]
        counts = Counter(place[:-1] if self._context.auto else place for place in places)
        return max(counts.values(), default=0) >= max(_REPEATS, len(places) / 2)

    def _share(self) -> float:
        most, dense = self.config.flat.share, self._dense
        if self.recurs:
            return min(most, max(self.share, _LEAST_RECURRING))
        if not self.graph.rewarding:
            return min(most, most * 0.7 if dense and (self.varied or self._alone) else _LEAST)
        return min(most, max(self.share or (0.5 if dense else _FIRST), _LEAST_DENSE if dense else _LEAST))

    def _play(self, start: Any) -> Request:
        epsilon, hold = float(self.rng.choice(_EPSILONS)), int(self.rng.choice(_HOLDS))
        most = _BURST if start or epsilon == 1 else _LONGEST
        return self._request(FlatPlay, "flat", start, most=most, epsilon=epsilon, persistence=hold)

    def _learner(self) -> FlatLearner:
        if self.learner is None:
            from skills.graph.flat.learner import FlatLearner

            self.learner = FlatLearner(self.task, self.config.flat, self._context.seed, self._context.device)
        return self.learner

    def _resume(self) -> None:
        if self.learner and self.learner.updates:
            self._context.sync.flat = self.learner.policy_state

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"learner": self.learner and self.learner.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state:  # The first release had none.
            super().load_state_dict(state)
            if state["learner"]:
                self._learner().load_state_dict(state["learner"])
