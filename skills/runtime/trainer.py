"""The one training loop: budgets, progress, tests, logs, checkpoints and Ctrl-C, around any Learner."""

from __future__ import annotations

import contextlib
import functools
import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from skills.core.errors import EnvError, InputError, RunError, describe
from skills.runtime import storage, watchdog
from skills.runtime.environments import stickiness
from skills.runtime.episodes import own_global_seeds, seed_globals
from skills.runtime.evaluation import cannot_render, episode_seeds, make_examiner
from skills.runtime.folder import RunFolder
from skills.runtime.logs import Log
from skills.runtime.processes import TRAFFIC, Child, Host, HostLost, Local
from skills.runtime.recordings import TIME_SHARE
from skills.runtime.signals import stop_requests
from skills.runtime.spec import Learner, Spec

logger = logging.getLogger("skills")
_CHOOSING, _REPORTING = 1, 2  # Streams of test seeds: the score is not taken on those that chose the policy.
_LOG_POINTS = 200
_SAVE_SHARE = 0.05  # A better policy brings a checkpoint forward, unless that takes more than this share of the time.
Candidate = dict[str, Any]  # A "policy" state, the steps that it was taken "at", and its "merit" once it is tested.


@dataclass
class _Progress:
    """The trainer's own part of a checkpoint."""

    best: Candidate | None = None
    interim: Candidate | None = None  # The best of the extra tests at early stops. A finished run forgets it.
    under_test: Candidate | None = None
    tested_at: int = 0
    score: dict[str, Any] | None = None  # On fresh seeds, of the policy taken at `scored_at`.
    scored_at: int | None = None
    test_steps: int = 0
    log_rows: int | None = None
    seconds: float = 0.0


def train(spec: Spec, folder: RunFolder, resuming: bool) -> None:
    """Starts or resumes a run. A new folder is made only once every start-up check has passed."""
    began = time.monotonic()
    with contextlib.ExitStack() as stack:
        stack.enter_context(one_torch_thread())
        stack.enter_context(own_global_seeds())
        stack.enter_context(watchdog.watching(spec.run.hang_seconds))
        seed_globals(spec.run.seed)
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
        factory = functools.partial(make_examiner, spec, render)
        examiner: Host = Child(factory, "evaluator") if spec.run.eval_process else Local(factory())
        stack.callback(examiner.close)
        stop = stack.enter_context(stop_requests())
        if resuming:
            folder.write_config(spec)
        else:
            stack.enter_context(folder.created(spec))
        progress = _Progress(**checkpoint["trainer"]) if checkpoint else _Progress()
        del checkpoint
        try:
            with contextlib.closing(Log(folder.path, learner.steps, progress.log_rows)) as log:
                _Loop(spec, folder, learner, examiner, render, log, progress, began).run(stop)
        except (RunError, InputError, OSError, MemoryError) as error:
            cause = error if isinstance(error, RunError | InputError) else f"The run failed with {describe(error)}."
            raise RunError(f"{cause}\nThe checkpoint is kept. To carry on: skills resume {folder.path}") from error
        if stop.is_set():
            raise KeyboardInterrupt(f"Stopped and saved. To carry on: skills resume {folder.path}")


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
        self.conditions = {name: getattr(spec.run, name) for name in ("env", "seed", "layout_seed")}
        self.conditions["sticky"] = stickiness(spec)
        self.recording, self.gif_time = False, 0.0
        self.metrics: defaultdict[str, list[float]] = defaultdict(list)
        self.logged_at, self.logged_time = learner.steps, time.monotonic()
        self.saved_time, self.save_seconds = began, 0.0
        self.published_at: int | None = None  # Which policy policy.zip holds.
        self.bar = tqdm(
            total=spec.run.steps, initial=learner.steps, unit="step", unit_scale=True, disable=not spec.run.progress
        )

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.began

    def run(self, stop: threading.Event) -> None:
        try:
            with self.bar:
                if self.folder.checkpoint.exists():
                    self.publish("running")
                else:
                    self.save("running")
                self.learn(stop)
            self.finish(stop)
        except BaseException as error:
            with contextlib.suppress(RunError, InputError, OSError):  # The first failure is the one to report.
                if isinstance(error, EnvError):  # After any other, the learner's state may be unsound.
                    self.save("failed")
                else:
                    status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
                    storage.write_json(self.folder.summary, self.folder.read_summary() | {"status": status})
            raise

    def learn(self, stop: threading.Event) -> None:
        config, learner, progress = self.config, self.learner, self.progress
        deadline = time.monotonic() + 60 * (config.minutes or math.inf)
        if progress.under_test:
            self.start_test(progress.under_test)
        try:
            while learner.steps < config.steps and time.monotonic() < deadline and not stop.is_set():
                self.advance()
                self.bar.update(learner.steps - self.bar.n)
                if learner.steps - self.logged_at >= min(config.steps / _LOG_POINTS, self.eval_every):
                    self.write_metrics()
                if learner.steps // self.eval_every > progress.tested_at // self.eval_every:
                    self.start_scheduled_test()
                if self.examiner.ready():
                    self.end_test()
                if overrun := watchdog.memory_overrun(config.memory_gb):
                    self.save("running")
                    raise RunError(overrun)
                if time.monotonic() - self.saved_time >= 60 * config.checkpoint_minutes:
                    self.save("running")
        finally:
            self.write_metrics()

    def advance(self) -> None:
        steps, began, shared, sent = self.learner.steps, time.monotonic(), TRAFFIC.seconds, TRAFFIC.bytes
        for name, value in self.learner.advance(self.config.steps).items():
            self.metrics[name].append(value)
        self.metrics["time/serial_share"].append(1 - (TRAFFIC.seconds - shared) / max(time.monotonic() - began, 1e-9))
        if self.config.workers > 1:
            self.metrics["time/bytes_per_step"].append((TRAFFIC.bytes - sent) / max(1, self.learner.steps - steps))

    def finish(self, stop: threading.Event) -> None:
        """Gives the last policy its chance to be the best, then scores the best one, unless the user is waiting."""
        config, progress, steps = self.config, self.progress, self.learner.steps
        if stop.is_set():  # A scheduler's SIGKILL may follow.
            self.save("interrupted")
            if progress.tested_at == steps and not progress.under_test:
                return
        if steps >= config.steps and progress.tested_at < steps:
            self.start_scheduled_test()
        if progress.under_test:
            self.end_test(may_save=False)
        if steps >= config.steps:
            progress.interim = None
        elif progress.tested_at < steps:
            candidate = {"policy": self.learner.policy_state(), "at": steps}
            self.send_test(candidate, min(self.eval_every, steps), record=False)
            progress.interim = _better(progress.interim, self.receive_test(candidate))
        chosen = _better(progress.best, progress.interim)
        if chosen and progress.scored_at != chosen["at"] and not stop.is_set():
            self.publish("running")
            self.take_score(chosen)
        self.save("finished" if steps >= config.steps and not stop.is_set() else "interrupted")

    def take_score(self, chosen: Candidate) -> None:
        config, progress = self.config, self.progress
        seeds = episode_seeds(config.seed, _REPORTING, config.eval_episodes)
        allowance = config.eval_share * max(self.eval_every, self.learner.steps / 2)
        self.examiner.send("test", chosen["policy"], seeds, allowance)
        progress.score = score = self.examiner.receive()
        progress.scored_at = chosen["at"]
        progress.test_steps += sum(score["lengths"])
        self.folder.drop_pictures()
        self.examiner.send("portray", chosen["policy"], self.folder.path)
        progress.test_steps += self.examiner.receive()

    def write_metrics(self) -> None:
        steps, now = self.learner.steps, time.monotonic()
        if steps > self.logged_at:
            means = {name: sum(values) / len(values) for name, values in self.metrics.items()}
            means["time/steps_per_second"] = (steps - self.logged_at) / max(now - self.logged_time, 1e-9)
            self.log.write(steps, self.seconds, means)
            self.metrics.clear()
            self.logged_at, self.logged_time = steps, now

    def start_scheduled_test(self) -> None:
        if self.progress.under_test:  # Waiting for the evaluator keeps the clock from choosing what is tested.
            self.end_test()
        self.start_test({"policy": self.learner.policy_state(), "at": self.learner.steps})

    def start_test(self, candidate: Candidate) -> None:
        self.progress.under_test, self.progress.tested_at = candidate, candidate["at"]
        self.send_test(candidate, self.eval_every, self.gif_time <= TIME_SHARE * (time.monotonic() - self.began))

    def end_test(self, may_save: bool = True) -> None:
        progress = self.progress
        if progress.under_test is None:
            raise HostLost("The evaluator process died between tests.")
        tested, progress.under_test = self.receive_test(progress.under_test), None
        progress.best = best = _better(progress.best, tested)
        assert best is not None
        self.bar.set_postfix_str(f"test {tested['merit']:.4g}, best {best['merit']:.4g}", refresh=False)
        cheap = self.save_seconds <= _SAVE_SHARE * (time.monotonic() - self.saved_time)
        if best is tested and cheap and may_save and self.learner.steps < self.config.steps:
            self.save("running")
        else:
            self.publish("running")

    def send_test(self, candidate: Candidate, period: int, record: bool) -> None:
        config = self.config
        self.recording = self.render and record
        gif = self.folder.path / "gifs" / f"{candidate['at']:010d}.gif" if self.recording else None
        seeds = episode_seeds(config.seed, _CHOOSING, config.eval_episodes)
        self.examiner.send("test", candidate["policy"], seeds, config.eval_share * period, gif, config.gif_seconds)

    def receive_test(self, candidate: Candidate) -> Candidate:
        asked = time.monotonic()
        score = self.examiner.receive()
        self.gif_time += self.recording * (time.monotonic() - asked)
        lengths = score["lengths"]
        self.progress.test_steps += sum(lengths)
        metrics = {f"eval/{name}": value for name, value in score.items() if isinstance(value, float)}
        metrics |= {"eval/episodes": len(lengths), "eval/length": sum(lengths) / len(lengths)}
        self.log.write(candidate["at"], self.seconds, metrics)
        if "edges" in candidate["policy"]:  # A graph is worth inspecting even when its policy is not the best.
            storage.save(self.folder.latest, candidate)
        return candidate | {"merit": score.get("merit", score["mean"])}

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
        chosen = _better(progress.best, progress.interim) or {"policy": learner.policy_state(), "at": learner.steps}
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
        }
        storage.write_json(self.folder.summary, summary | self.conditions | learner.summary())


def _better(one: Candidate | None, other: Candidate | None) -> Candidate | None:
    """The later wins a tie, since it knows more."""
    return max(filter(None, (one, other)), key=lambda tested: (tested["merit"], tested["at"]), default=None)


@contextlib.contextmanager
def one_torch_thread() -> Iterator[None]:
    """Networks this small lose time to threads, and more of them would change the rounding, and so the run."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
