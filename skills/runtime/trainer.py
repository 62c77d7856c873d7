"""The one training loop: budgets, progress, tests, logs, checkpoints and Ctrl-C, around any Learner."""

from __future__ import annotations

import contextlib
import functools
import logging
import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from tqdm import tqdm

from skills.core.errors import EnvError, InputError, RunError
from skills.runtime import storage
from skills.runtime.evaluation import Examiner, cannot_render, episode_seeds
from skills.runtime.folder import RunFolder
from skills.runtime.logs import Log
from skills.runtime.processes import Child, Host, Local
from skills.runtime.spec import Learner, Spec

logger = logging.getLogger("skills")
_CHOOSING, _REPORTING = 1, 2  # Streams of test seeds: the score is not taken on those that chose the policy.
_LOG_POINTS = 200
_GIF_SHARE = 0.1  # A test records no GIF while those that did have taken more than this share of the time.


@dataclass
class _Progress:
    """The trainer's own part of a checkpoint."""

    best_policy: dict[str, Any]
    best_mean: float | None = None
    best_at: int = 0
    score: dict[str, Any] | None = None  # Of the best policy, on fresh seeds.
    tested_at: int = 0
    test_steps: int = 0
    seconds: float = 0.0


def train(spec: Spec, folder: RunFolder, resuming: bool) -> None:
    """Starts or resumes a run. A new folder is made only once every start-up check has passed."""
    began = time.monotonic()
    with contextlib.ExitStack() as stack:
        stack.enter_context(_one_torch_thread())
        checkpoint = None
        if resuming:
            stack.enter_context(folder.locked())
            checkpoint = folder.read_checkpoint()
        try:
            learner = spec.method.make_learner(spec, checkpoint["learner"] if checkpoint else None)
        except EnvError as error:
            raise InputError(str(error)) from error
        stack.callback(learner.close)
        if learner.steps > spec.run.steps:
            raise InputError(f"The run has spent {learner.steps:,} steps already. --steps is the new total: raise it.")
        obstacle = cannot_render(spec) if spec.run.gif_seconds else None
        if obstacle:
            logger.warning("There will be no GIFs of %s: %s", spec.run.env, obstacle)
        render = bool(spec.run.gif_seconds) and not obstacle
        make_examiner = functools.partial(Examiner, spec, render)
        examiner: Host = Child(make_examiner, "evaluator") if spec.run.eval_process else Local(make_examiner())
        stack.callback(examiner.close)
        stop = stack.enter_context(_stop_requests())
        if resuming:
            folder.write_config(spec)
        else:
            folder.create(spec)
            stack.enter_context(folder.locked())
        progress = _Progress(**checkpoint["trainer"]) if checkpoint else _Progress(learner.policy_state())
        del checkpoint
        log = stack.enter_context(contextlib.closing(Log(folder.path, learner.steps)))
        _Loop(spec, folder, learner, examiner, render, log, progress, began).run(stop)


class _Loop:
    def __init__(
        self,
        spec: Spec,
        folder: RunFolder,
        learner: Learner,
        examiner: Host,
        render: bool,
        log: Log,
        progress: _Progress,
        began: float,
    ):
        self.config, self.folder, self.learner, self.examiner = spec.run, folder, learner, examiner
        self.render, self.log, self.progress = render, log, progress
        self.began, self.earlier_seconds = began, progress.seconds
        self.eval_every = spec.run.eval_every or max(1, spec.run.steps // 10)
        self.under_test: tuple[int, dict[str, Any]] | None = None
        self.recording, self.gif_time = False, 0.0
        self.metrics: defaultdict[str, list[float]] = defaultdict(list)
        self.logged_at, self.logged_time, self.saved_time = learner.steps, time.monotonic(), began
        self.bar = tqdm(
            total=spec.run.steps, initial=learner.steps, unit="step", unit_scale=True, disable=not spec.run.progress
        )

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.began

    def run(self, stop: threading.Event) -> None:
        storage.save(self.folder.policy, self.progress.best_policy)
        self.save("running")
        try:
            with self.bar:
                self.learn(stop)
            self.finish(stop)
        except (RunError, InputError) as error:
            if isinstance(error, EnvError):
                self.save("failed")
            raise RunError(f"{error}\nThe checkpoint is kept. To carry on: skills resume {self.folder.path}") from error
        if stop.is_set():
            raise KeyboardInterrupt(f"Stopped and saved. To carry on: skills resume {self.folder.path}")

    def learn(self, stop: threading.Event) -> None:
        config, learner = self.config, self.learner
        deadline = time.monotonic() + 60 * (config.minutes or math.inf)
        try:
            while learner.steps < config.steps and time.monotonic() < deadline and not stop.is_set():
                for name, value in learner.advance(config.steps).items():
                    self.metrics[name].append(value)
                self.bar.update(learner.steps - self.bar.n)
                if learner.steps - self.logged_at >= min(config.steps / _LOG_POINTS, self.eval_every):
                    self.write_metrics()
                due = learner.steps // self.eval_every > self.progress.tested_at // self.eval_every
                if due and self.under_test is None:
                    self.start_test()
                if self.under_test and self.examiner.ready():
                    self.end_test()
                if time.monotonic() - self.saved_time >= 60 * config.checkpoint_minutes:
                    self.save("running")
        finally:
            self.write_metrics()

    def finish(self, stop: threading.Event) -> None:
        """Gives the last policy its chance to be the best, then scores the best one, unless the user is waiting."""
        config, progress = self.config, self.progress
        self.save("interrupted" if stop.is_set() else "running")
        if self.under_test:
            self.end_test()
        if progress.tested_at < self.learner.steps:
            self.start_test(record=not stop.is_set())
            self.end_test()
        if progress.score is None and not stop.is_set():
            seeds = episode_seeds(config.seed, _REPORTING, config.eval_episodes)
            allowance = config.eval_share * max(self.eval_every, self.learner.steps / 2)
            gif = self.folder.path / "best.gif" if self.render else None
            self.examiner.send("test", progress.best_policy, seeds, allowance, gif, config.gif_seconds)
            progress.score = score = self.examiner.receive()
            progress.test_steps += sum(score["lengths"])
        self.save("finished" if self.learner.steps >= config.steps and progress.score else "interrupted")

    def write_metrics(self) -> None:
        steps, now = self.learner.steps, time.monotonic()
        if steps > self.logged_at:
            means = {name: sum(values) / len(values) for name, values in self.metrics.items()}
            means["time/steps_per_second"] = (steps - self.logged_at) / max(now - self.logged_time, 1e-9)
            self.log.write(steps, self.seconds, means)
            self.metrics.clear()
            self.logged_at, self.logged_time = steps, now

    def start_test(self, record: bool = True) -> None:
        config, steps, policy = self.config, self.learner.steps, self.learner.policy_state()
        self.recording = self.render and record and self.gif_time <= _GIF_SHARE * (time.monotonic() - self.began)
        gif = self.folder.path / "gifs" / f"{steps:010d}.gif" if self.recording else None
        seeds = episode_seeds(config.seed, _CHOOSING, config.eval_episodes)
        self.examiner.send("test", policy, seeds, config.eval_share * self.eval_every, gif, config.gif_seconds)
        self.under_test = steps, policy

    def end_test(self) -> None:
        assert self.under_test is not None
        (steps, policy), self.under_test = self.under_test, None
        asked = time.monotonic()
        score, progress = self.examiner.receive(), self.progress
        self.gif_time += self.recording * (time.monotonic() - asked)
        progress.tested_at = steps
        progress.test_steps += sum(score["lengths"])
        metrics = {f"eval/{name}": value for name, value in score.items() if isinstance(value, float)}
        metrics |= {
            "eval/episodes": len(score["lengths"]),
            "eval/length": sum(score["lengths"]) / len(score["lengths"]),
        }
        self.log.write(steps, self.seconds, metrics)
        if progress.best_mean is None or score["mean"] >= progress.best_mean:
            progress.best_policy, progress.best_mean, progress.best_at = policy, score["mean"], steps
            progress.score = None
            storage.save(self.folder.policy, policy)
            self.save("running")  # Or a resume after a crash would put an older policy back.
        self.bar.set_postfix_str(f"test {score['mean']:.4g}, best {progress.best_mean:.4g}", refresh=False)

    def save(self, status: str) -> None:
        config, learner, progress = self.config, self.learner, self.progress
        progress.seconds = self.seconds
        state = {"learner": learner.state_dict(), "trainer": vars(progress)}
        self.folder.write_checkpoint(state, learner.steps, config.keep_checkpoints)
        summary = {
            "status": status,
            "steps": learner.steps,
            "eval_steps": learner.eval_steps + progress.test_steps,
            "base_steps": 0,
            "seconds": round(progress.seconds, 2),
            "score": progress.score,
            "best_at": progress.best_at,
        }
        conditions = {name: asdict(config)[name] for name in ("env", "seed", "sticky", "layout_seed")}
        storage.write_json(self.folder.path / "summary.json", summary | conditions | learner.summary())
        self.saved_time = time.monotonic()


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM sets the event, so that the loop stops at a clean point. A second stops now."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt("Stopped at once. The last checkpoint is whole.")
        stop.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Networks this small lose time to threads, and more of them would change the rounding, and so the run."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
