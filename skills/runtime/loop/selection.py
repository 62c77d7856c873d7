"""Tests a run's policies as it goes, keeps the best, and scores that one at the end."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from skills.core.layers import Statistics
from skills.runtime.config.spec import Spec
from skills.runtime.parallel.processes import Host, HostLost
from skills.runtime.rollout.evaluation import Test, episode_seeds
from skills.runtime.rollout.recordings import TIME_SHARE
from skills.runtime.store import storage
from skills.runtime.store.folder import RunFolder

# Streams of test seeds: the score is not taken on those that chose the policy.
_CHOOSING, _REPORTING, _CONFIRMING = 1, 2, 3
_LEAST_EPISODES = 10  # In a score, unless the user asks for fewer.
Candidate = dict[str, Any]  # A "policy" state, the steps that it was taken "at", and its "merit" once it is tested.


@dataclass
class Progress:
    """The part of a checkpoint that is not the learner's."""

    best: Candidate | None = None
    interim: Candidate | None = None  # The best of the extra tests at early stops. A finished run forgets it.
    under_test: Candidate | None = None
    tested_at: int = 0
    score: dict[str, Any] | None = None  # On fresh seeds, of the policy taken at `scored_at`.
    scored_at: int | None = None
    test_steps: int = 0
    log_rows: int | None = None
    seconds: float = 0.0
    statistics: Statistics | None = None

    @property
    def chosen(self) -> Candidate | None:
        return _better(self.best, self.interim)


class Selection:
    """`evaluator` hosts an Evaluator, and `log` takes a step and its metrics."""

    def __init__(
        self,
        spec: Spec,
        folder: RunFolder,
        evaluator: Host,
        render: bool,
        progress: Progress,
        log: Callable[[int, dict[str, float]], None],
    ):
        config, self._keeps_latest = spec.run, getattr(spec.method, "KEEPS_LATEST", False)
        self._config, self._folder, self._evaluator, self._render = config, folder, evaluator, render
        self._progress, self._log = progress, log
        self._began, self._recording, self._gif_time = time.monotonic(), False, 0.0
        self.period = config.eval_every or max(1, config.steps // 10)

    def due(self, steps: int) -> bool:
        return steps // self.period > self._progress.tested_at // self.period

    def ready(self) -> bool:
        return self._evaluator.ready()

    def start_test(self, candidate: Candidate) -> None:
        self._progress.under_test, self._progress.tested_at = candidate, candidate["at"]
        self._send(candidate, self.period, self._gif_time <= TIME_SHARE * (time.monotonic() - self._began))

    def end_test(self) -> Candidate:
        progress = self._progress
        if progress.under_test is None:
            raise HostLost("The evaluator process died between tests.")
        tested, progress.under_test = self._receive(progress.under_test), None
        progress.best = _better(progress.best, tested)
        return tested

    def confirms(self, tested: Candidate) -> bool:
        """Whether a policy reached `stop_at` in its test, and does so again on new seeds. It is then the best."""
        config = self._config
        if config.stop_at is None or tested["merit"] < config.stop_at:
            return False
        seeds = episode_seeds(config.seed, _CONFIRMING + tested["at"], config.eval_episodes)
        score = self._test(Test(tested["policy"], seeds, config.eval_share * self.period, least=_LEAST_EPISODES))
        if score["mean"] >= config.stop_at:
            self._progress.best = tested
        return bool(score["mean"] >= config.stop_at)

    def test_early(self, candidate: Candidate) -> None:
        """A test off the schedule, which leaves no mark on how the run ends."""
        self._send(candidate, min(self.period, candidate["at"]), record=False)
        self._progress.interim = _better(self._progress.interim, self._receive(candidate))

    def needs_score(self, chosen: Candidate) -> bool:
        progress = self._progress
        return progress.scored_at != chosen["at"] or not progress.score or "short" in progress.score

    def take_score(self, chosen: Candidate, steps: int) -> None:
        """Scores and films a policy, at a cost in proportion to the run's `steps`. Before its last, time binds too."""
        config, progress, began = self._config, self._progress, time.monotonic()
        seeds = episode_seeds(config.seed, _REPORTING, config.eval_episodes)
        allowance = config.eval_share * max(self.period, steps / 2)
        seconds = 2 * config.spare_seconds if steps < config.steps else math.inf
        score = self._test(Test(chosen["policy"], seeds, allowance, least=_LEAST_EPISODES, seconds=seconds))
        if len(score["returns"]) < min(_LEAST_EPISODES, config.eval_episodes):
            score["short"] = True
        progress.score, progress.scored_at = None if "unfinished" in score else score, chosen["at"]
        self._folder.drop_pictures()
        if time.monotonic() - began < seconds / 2:
            self._evaluator.send("portray", chosen["policy"], self._folder.home)
            progress.test_steps += self._evaluator.receive()

    def _test(self, test: Test) -> dict[str, Any]:
        self._evaluator.send("test", test)
        score = self._evaluator.receive()
        self._progress.test_steps += sum(score["lengths"]) + score.pop("dropped_steps", 0)
        return score

    def _send(self, candidate: Candidate, period: int, record: bool) -> None:
        config = self._config
        self._recording = self._render and record
        gif = self._folder.home / "gifs" / f"{candidate['at']:010d}.gif" if self._recording else None
        seeds = episode_seeds(config.seed, _CHOOSING, config.eval_episodes)
        allowance = config.eval_share * period
        # Else one endless episode may be the whole test, and its luck would choose the policy.
        cut = max(config.eval_cut, allowance / 4) if config.eval_cut else math.inf
        test = Test(candidate["policy"], seeds, allowance, gif, config.gif_seconds, cut, seconds=config.spare_seconds)
        self._evaluator.send("test", test)

    def _receive(self, candidate: Candidate) -> Candidate:
        asked = time.monotonic()
        score = self._evaluator.receive()
        self._gif_time += self._recording * (time.monotonic() - asked)
        lengths = score["lengths"]
        self._progress.test_steps += sum(lengths) + score.get("dropped_steps", 0)
        metrics = {f"eval/{name}": value for name, value in score.items() if isinstance(value, float)}
        self._log(
            candidate["at"], metrics | {"eval/episodes": len(lengths), "eval/length": sum(lengths) / len(lengths)}
        )
        if self._keeps_latest:
            storage.save(self._folder.latest, candidate)
        tested = candidate | {"merit": score.get("merit", score["mean"])}
        # Episodes so long that they are cut leave room for few, and one lucky return would then choose the policy.
        return tested | {"floor": _floor(score)} if self._config.eval_cut and "merit" not in score else tested


def _floor(score: dict[str, Any]) -> float:
    """The low end of the mean's 95% interval, or the worst return if that is higher."""
    return max(min(score["returns"]), score["interval"][0] if score["interval"] else -math.inf)


def _better(one: Candidate | None, other: Candidate | None) -> Candidate | None:
    """The later wins a tie, since it knows more. It need only reach the earlier one's floor, if that has one."""
    if one is None or other is None:
        return one or other
    earlier, later = sorted((one, other), key=lambda tested: tested["at"])
    return later if later["merit"] >= earlier.get("floor", earlier["merit"]) else earlier
