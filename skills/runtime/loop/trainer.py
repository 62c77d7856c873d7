"""The one training loop: budgets, progress, tests, logs, checkpoints and Ctrl-C, around any Learner."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import math
import threading
import time
from collections import defaultdict
from typing import Any

from skills.core.errors import EnvError, InputError, RunError, describe
from skills.core.seeding import own_global_seeds, seed_globals
from skills.report.figures import figure
from skills.runtime.config.spec import Learner, Spec
from skills.runtime.loop import watchdog
from skills.runtime.loop.callbacks import Callback, Round
from skills.runtime.loop.selection import Candidate, Progress, Selection
from skills.runtime.loop.signals import stop_requests
from skills.runtime.loop.waiting import progress_bar, showing
from skills.runtime.parallel.processes import TRAFFIC, Child, Host, Local
from skills.runtime.parallel.threads import one_thread
from skills.runtime.rollout.environments import portable, traits_of
from skills.runtime.rollout.evaluation import cannot_render, make_evaluator
from skills.runtime.rollout.first_steps import FirstSteps, take_first_steps
from skills.runtime.store import storage
from skills.runtime.store.folder import RunFolder
from skills.runtime.store.logs import Log

logger = logging.getLogger("skills")
_LOG_POINTS = 200
_COUNTS = ("graph/", "workers/", "steps/", "search/")  # Metrics that are logged as they stand, and not as means.
_OVERRUN_SECONDS = 5.0  # A round that would pass --minutes by more than this is cut short.
_SAVE_SHARE = 0.05  # A better policy brings a checkpoint forward, unless that takes more than this share of the time.


def train(spec: Spec, folder: RunFolder, resuming: bool, callback: Callback | None = None) -> None:
    """Starts or resumes a run. A new folder is made only once every start-up check has passed."""
    if not (callback is None or callable(callback)):
        raise InputError(f"The callback must be a function of one argument, not {callback!r:.80}.")
    began = time.monotonic()
    with contextlib.ExitStack() as stack:
        stack.enter_context(one_thread())
        stack.enter_context(own_global_seeds())
        stack.enter_context(watchdog.watching(spec.run.hang_seconds))
        checkpoint = None
        if resuming:
            stack.enter_context(folder.locked())
            checkpoint = folder.read_checkpoint()
        progress = Progress(**checkpoint["trainer"]) if checkpoint else Progress()
        with showing("Checking the environment", spec.run.progress):
            spec, learner, step_seconds = _start(spec, checkpoint, progress)
        del checkpoint
        stack.callback(learner.close)
        if learner.steps > spec.run.steps:
            raise InputError(f"The run has spent {learner.steps:,} steps already. --steps is the new total: raise it.")
        obstacle = cannot_render(spec) if spec.run.gif_seconds else None
        if obstacle:
            logger.warning("There will be no GIFs of %s: %s", spec.run.env, obstacle)
        render = bool(spec.run.gif_seconds) and not obstacle
        factory = functools.partial(make_evaluator, spec.for_other_processes(), render)
        evaluator: Host = Child(factory, "evaluator") if spec.run.eval_process else Local(factory())
        stack.callback(evaluator.close)
        stop = stack.enter_context(stop_requests())
        if resuming:
            folder.mark_format()
            folder.write_config(spec)
        else:
            stack.enter_context(folder.created(spec))
        try:
            with contextlib.closing(Log(folder.home, learner.steps, progress.log_rows)) as log:
                _Loop(spec, folder, learner, evaluator, render, log, progress, began, callback).run(stop, step_seconds)
        except (RunError, InputError, OSError, MemoryError) as error:
            cause = error if isinstance(error, RunError | InputError) else f"The run failed with {describe(error)}."
            cause = str(cause).replace(str(folder.home), str(folder.path))
            raise RunError(f"{cause}\nThe checkpoint is kept. To carry on: {folder.resume_command}") from error
        if stop.is_set():
            raise KeyboardInterrupt(f"Stopped and saved. To carry on: {folder.resume_command}")


def _start(spec: Spec, checkpoint: dict[str, Any] | None, progress: Progress) -> tuple[Spec, Learner, float]:
    """The spec as it is trained, its learner, and the seconds that a step takes."""
    try:
        spec = dataclasses.replace(portable(spec), statistics=progress.statistics)
        first = FirstSteps(spec.statistics, 0, 0.0)
        if progress.tested_at < spec.run.steps:  # Else it has nothing left to learn.
            first = take_first_steps(spec, checkpoint is None, time.monotonic() + spec.run.spare_seconds)
        progress.test_steps += first.steps
        progress.statistics = first.statistics
        spec = dataclasses.replace(spec, statistics=first.statistics)
        seed_globals(spec.run.seed)
        return spec, spec.method.make_learner(spec, checkpoint["learner"] if checkpoint else None), first.step_seconds
    except EnvError as error:
        raise InputError(str(error)) from error


class _Loop:
    def __init__(
        self,
        spec: Spec,
        folder: RunFolder,
        learner: Learner,
        evaluator: Host,
        render: bool,
        log: Log,
        progress: Progress,
        began: float,
        callback: Callback | None,
    ):
        self.config, self.folder, self.learner, self.log, self.progress = spec.run, folder, learner, log, progress
        self.selection = Selection(spec, folder, evaluator, render, progress, self.write_test)
        self.spec, self.callback = spec, callback
        self.news: dict[str, float] = {}  # Metrics that the callback has not seen.
        self.stopped_by: str | None = None
        self.began, self.earlier_seconds = began, progress.seconds
        self.conditions = {name: getattr(spec.run, name) for name in ("env", "eval_env", "seed", "layout_seed")}
        self.conditions["sticky"] = spec.run.sticky + traits_of(spec, scoring=True).sticky * (1 - spec.run.sticky)
        self.metrics: defaultdict[str, list[float]] = defaultdict(list)
        self.logged_at, self.logged_time = learner.steps, time.monotonic()
        self.saved_time, self.save_seconds = began, 0.0
        self.published_at: int | None = None  # Which policy policy.zip holds.
        self.bar = progress_bar(
            total=spec.run.steps, initial=learner.steps, unit="step", unit_scale=True, disable=not spec.run.progress
        )

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.began

    def run(self, stop: threading.Event, step_seconds: float) -> None:
        try:
            with self.bar:
                if self.folder.checkpoint.exists():
                    self.publish("running")
                else:
                    self.save("running")
                self.learn(stop, step_seconds)
            with showing("Scoring", self.config.progress):
                self.finish(stop)
        except BaseException as error:
            with contextlib.suppress(RunError, InputError, OSError):  # The first failure is the one to report.
                if isinstance(error, EnvError):  # After any other, the learner's state may be unsound.
                    self.save("failed")
                else:
                    status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
                    storage.write_json(self.folder.summary, self.folder.read_summary() | {"status": status})
            raise

    def learn(self, stop: threading.Event, step_seconds: float) -> None:
        config, learner, progress = self.config, self.learner, self.progress
        deadline = time.monotonic() + 60 * (config.minutes or math.inf)
        if progress.under_test:
            self.selection.start_test(progress.under_test)
        try:
            while learner.steps < config.steps and time.monotonic() < deadline and not stop.is_set():
                self.advance(max(deadline - time.monotonic(), _OVERRUN_SECONDS) / max(step_seconds, 1e-9))
                self.bar.update(learner.steps - self.bar.n)
                if learner.steps - self.logged_at >= min(config.steps / _LOG_POINTS, self.selection.period):
                    self.write_metrics()
                if self.selection.due(learner.steps):
                    self.start_test()
                if self.selection.ready():
                    self.end_test()
                self.call_back()
                if self.stopped_by:
                    return
                if overrun := watchdog.memory_overrun(config.memory_gb):
                    self.save("running")
                    raise RunError(overrun)
                if time.monotonic() - self.saved_time >= 60 * config.checkpoint_minutes:
                    self.save("running")
        finally:
            self.write_metrics()

    def advance(self, most: float) -> None:
        steps, began, shared, sent = self.learner.steps, time.monotonic(), TRAFFIC.seconds, TRAFFIC.bytes
        self.news = self.learner.advance(self.config.steps, most)
        for name, value in self.news.items():
            self.metrics[name].append(value)
        self.metrics["time/serial_share"].append(1 - (TRAFFIC.seconds - shared) / max(time.monotonic() - began, 1e-9))
        if self.config.workers > 1:
            self.metrics["time/bytes_per_step"].append((TRAFFIC.bytes - sent) / max(1, self.learner.steps - steps))

    def call_back(self) -> None:
        if self.callback is None:
            return
        told = Round(self.learner.steps, self.news, lambda: self.spec.policy(self.current()["policy"]))
        try:
            with own_global_seeds():
                self.callback(told)
        except Exception:
            self.save("failed")
            raise
        for name, value in told._logged:
            self.metrics[name].append(value)
        if told._stopped:
            self.stopped_by = self.stopped_by or "callback"

    def finish(self, stop: threading.Event) -> None:
        """Gives the last policy its chance to be the best, then scores the best one, unless the user is waiting."""
        config, progress, steps = self.config, self.progress, self.learner.steps
        if stop.is_set():  # A scheduler's SIGKILL may follow.
            self.save("interrupted")
            if progress.tested_at == steps and not progress.under_test:
                return
        if steps >= config.steps and progress.tested_at < steps and self.stopped_by != "stop_at":
            self.start_test()
        if progress.under_test:
            self.end_test(may_save=False)
        if steps >= config.steps or self.stopped_by == "stop_at":
            progress.interim = None
        elif progress.tested_at < steps:
            self.selection.test_early(self.current())
        if progress.chosen and self.selection.needs_score(progress.chosen) and not stop.is_set():
            self.publish("running")
            self.selection.take_score(progress.chosen, steps)
        self.save("finished" if (steps >= config.steps or self.stopped_by) and not stop.is_set() else "interrupted")

    def write(self, step: int, metrics: dict[str, float]) -> None:
        self.log.write(step, self.seconds, metrics)

    def write_test(self, step: int, metrics: dict[str, float]) -> None:
        self.news = self.news | metrics
        self.write(step, metrics)

    def write_metrics(self) -> None:
        steps, now = self.learner.steps, time.monotonic()
        if steps > self.logged_at:
            means = {name: sum(values) / len(values) for name, values in self.metrics.items()}
            means |= {name: values[-1] for name, values in self.metrics.items() if name.startswith(_COUNTS)}
            # A short last stretch is no measure of speed.
            if steps - self.logged_at >= min(self.config.steps / _LOG_POINTS, self.selection.period):
                means["time/steps_per_second"] = (steps - self.logged_at) / max(now - self.logged_time, 1e-9)
            self.write(steps, means)
            self.metrics.clear()
            self.logged_at, self.logged_time = steps, now

    def current(self) -> Candidate:
        policy = self.learner.policy_state() | {"statistics": self.progress.statistics}
        return {"policy": policy, "at": self.learner.steps}

    def start_test(self) -> None:
        if self.progress.under_test:  # Waiting for the evaluator keeps the clock from choosing what is tested.
            self.end_test()
        if not self.stopped_by:
            self.selection.start_test(self.current())

    def end_test(self, may_save: bool = True) -> None:
        tested = self.selection.end_test()
        if self.learner.steps < self.config.steps and self.selection.confirms(tested):
            self.stopped_by = "stop_at"
        best = self.progress.best
        assert best is not None
        self.bar.set_postfix_str(f"test {figure(tested['merit'])}, best {figure(best['merit'])}", refresh=False)
        cheap = self.save_seconds <= _SAVE_SHARE * (time.monotonic() - self.saved_time)
        if best is tested and cheap and may_save and self.learner.steps < self.config.steps:
            self.save("running")
        else:
            self.publish("running")

    def save(self, status: str) -> None:
        began, self.progress.seconds, self.progress.log_rows = time.monotonic(), self.seconds, self.log.rows
        state = {"learner": self.learner.state_dict(), "trainer": vars(self.progress)}
        self.folder.write_checkpoint(state, self.learner.steps, self.config.keep_checkpoints)
        self.publish(status)
        self.saved_time = time.monotonic()
        self.save_seconds = self.saved_time - began

    def publish(self, status: str) -> None:
        """Writes the best policy, or the current one while none has been tested, and the summary."""
        learner, progress = self.learner, self.progress
        chosen = progress.chosen or self.current()
        scored = progress.scored_at == chosen["at"]
        if chosen["at"] != self.published_at:
            if not scored:
                self.folder.drop_pictures()
            storage.save(self.folder.policy, chosen["policy"])
            self.published_at = chosen["at"]
        summary = {
            "status": status,
            "steps": learner.steps,
            "eval_steps": learner.eval_steps + progress.test_steps,
            "base_steps": 0,
            "seconds": round(self.seconds, 2),
            "score": progress.score if scored else None,
            "best_at": chosen["at"],
            **({"stopped_by": self.stopped_by} if self.stopped_by else {}),
        }
        storage.write_json(self.folder.summary, summary | self.conditions | learner.summary())
