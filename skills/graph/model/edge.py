"""An edge, and the bookkeeping that takes it from training to reliable."""

from __future__ import annotations

import enum
import math
from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.abstraction.observer import Spot
from skills.graph.config import EdgeConfig
from skills.graph.options import Option, Outcome
from skills.simulator.simulator import Snapshot

# The sequential test (Wald, 1945) weighs "succeeds at the threshold" against "fails this many times as often".
_CLEARLY_WORSE = 5
_EVIDENCE = 3.0  # Log odds of 20 to 1: 13 successes in a row, or 2 failures, at a threshold of 0.95.
LONGEST_DEMO = 200
TRUSTED = 20  # Outcomes after which a worker's record is taken at face value.


class Status(enum.StrEnum):
    TRAINING = "training"
    EVALUATING = "evaluating"
    RELIABLE = "reliable"
    DEAD = "dead"


class Demo(NamedTuple):
    """T actions that crossed an edge, with their loops cut out."""

    features: np.ndarray  # [T + 1, F]
    actions: np.ndarray  # [T]


@dataclass
class Record:
    """A worker, and how its latest greedy attempts at one edge ended."""

    worker: int
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def success_rate(self) -> float:
        return _rate([outcome.ending == "arrived" for outcome in self.outcomes])


class Edge:
    """Evaluating (greedy, no updates) leads to reliable or to training, and training leads back to evaluating."""

    def __init__(self, source: Node, target: Node, config: EdgeConfig, via: tuple[Node, ...] = (), number: int = 0):
        self.source, self.target, self.via, self.config = source, target, via, config
        self.number = number  # Its place in the order of discovery.
        self.found_at = 0  # The run's step count then.
        self.bridge = False  # A long edge that may take any way. `via` only sets its time and its demos.
        self.status = Status.EVALUATING
        self.train_window: deque[bool] = deque(maxlen=config.window)
        self.eval_window: deque[bool] = deque(maxlen=config.window)
        self.past_window: deque[bool] = deque(maxlen=config.window)
        self.train_count = self.total_successes = 0
        self.reward, self.duration, self.life_lost = 0.0, 1.0, False  # Of a crossing, as running means.
        self.crossings = 0
        self.demos: list[Demo] = []
        self.waypoints: list[Snapshot] = []  # States along the trajectory that it was cut from.
        self.setbacks: list[Snapshot] = []  # States from shortly before its latest deaths.
        self.spots: tuple[Spot | None, Spot | None] = None, None  # Of its ends, if it was cut from a trajectory.
        self.heading: tuple[int, ...] = ()  # As that trajectory's Segment has it.
        self.course = 0  # Above 0, it names the edges that head the same way between the same two points of any areas.
        self.current: Record | None = None
        self.kept: Record | None = None  # The frozen worker that serves while a thawed copy tries to beat it.
        self.former: Record | None = None  # The worker that it was taken from serves until the new one has a record.
        self.tried: list[int] = []  # Other edges' workers that failed here.
        self.thaws = 0
        self.stint = 0  # Training attempts since the last thaw.

    @property
    def degree(self) -> int:
        return len(self.via) + 1

    @property
    def limit(self) -> int:
        """Steps that an attempt may take. A node that takes long to cross gets more."""
        return max(self.config.steps_per_degree * self.degree, math.ceil(2 * self.duration))

    @property
    def move(self) -> Hashable:
        """Edges with the same move can try each other's workers. A bridge's worker has practised from everywhere."""
        if all(self.spots):
            return ("course", self.course) if self.course else self.spots
        return ("bridge", self.target) if self.bridge else nodes.move(self.source, self.target)

    @property
    def script(self) -> bytes:
        """The actions of the trajectory that it was cut from, which a policy replays as a last resort."""
        return self.waypoints[0].trajectory if self.waypoints else b""

    @property
    def landmarks(self) -> list[Node]:
        """Nodes along that trajectory."""
        return list(dict.fromkeys(waypoint.moment.view.node for waypoint in self.waypoints))

    @property
    def best(self) -> Record | None:
        """The worker that a policy should use."""
        current, kept = self.current, self.kept
        if current is None or kept is None:
            return self.former or current
        return current if len(current.outcomes) >= TRUSTED and current.success_rate > kept.success_rate + 0.1 else kept

    @property
    def records(self) -> list[Record]:
        return [record for record in (self.current, self.kept, self.former) if record]

    @property
    def success_rate(self) -> float:
        """Of the latest greedy attempts by the worker that a policy would use; 0 before any."""
        return self.best.success_rate if self.best else 0.0

    @property
    def recent_success_rate(self) -> float:
        return _rate(list(self.past_window)[-self.config.recent :])

    @property
    def mastery(self) -> float:
        """The recent success rate, with some strays forgiven: on slippery ground, the best worker makes them too."""
        recent = self.current.outcomes[-self.config.recent :] if self.current else []
        rate = self.recent_success_rate
        return min(1.0, rate + min(2 * rate, _rate([outcome.ending == "strayed" for outcome in recent])))

    def option(self, worker: int, practice: bool = False, epsilon: float = 0.0) -> Option:
        """Outside practice, the first step on the target is enough."""
        holds = practice and self.status is not Status.RELIABLE and self.source != self.target
        hold = self.config.hold if holds and not nodes.ending_of(self.target) else 1
        via = self.via if self.config.stop_astray and not self.bridge else None
        deadly = bool(self.config.setbacks) and self.life_lost
        option = Option(self.source, self.target, worker, self.limit, via, hold, epsilon, practice)
        return option._replace(deadly=deadly, persistence=self.degree if self.bridge else 1)

    def note_crossing(self, reward: float, duration: int) -> None:
        self.crossings += 1
        weight = 1 / min(self.crossings, 10)
        self.reward += weight * (reward - self.reward)
        self.duration += weight * (duration - self.duration)

    def assign(self, worker: int, status: Status) -> None:
        self.current, self.stint = Record(worker), 0
        self._become(status)

    def thaw(self, copy: int) -> None:
        """Trains a copy of the frozen worker. Each thaw trains for longer, and asks for more evidence."""
        self.kept, self.thaws = self.best, self.thaws + 1
        self.assign(copy, Status.TRAINING)

    def retrain(self) -> None:
        """As `thaw`, for a worker that never stopped learning."""
        self.thaws, self.stint = self.thaws + 1, 0
        self._become(Status.TRAINING)

    def record(self, worker: int, outcome: Outcome, judged: bool) -> None:
        """Counts an attempt. One that is not `judged` took random actions, so it says little about the worker."""
        own = next((record for record in (self.current, self.kept) if record and record.worker == worker), None)
        if own is None or outcome.ending == "cut":
            return
        success = outcome.ending == "arrived"
        self.total_successes += success
        self.life_lost |= outcome.ending == "died"
        if judged:
            own.outcomes = [*own.outcomes[1 - self.config.window :], outcome][-self.config.window :]
            if success:
                self.note_crossing(outcome.reward, outcome.duration)
        if own is self.current:
            self.past_window.append(success)
            if self.status is Status.TRAINING:
                self._trained(success, judged)
            elif self.status is Status.EVALUATING and judged:
                self._evaluated(own, success)
            if success and judged and (len(own.outcomes) >= TRUSTED or self.status is Status.RELIABLE):
                self.former = None

    @property
    def slipping(self) -> bool:
        """Whether a reliable edge's own record now says otherwise."""
        if self.status is not Status.RELIABLE or self.current is None:
            return False
        if not self.config.sequential:
            return not any(self.past_window)
        return self._too_many_failures(outcome.ending == "arrived" for outcome in self.current.outcomes)

    def _trained(self, success: bool, judged: bool) -> None:
        self.train_count += 1
        self.stint += 1
        if judged:
            self.train_window.append(success)
        config, rigour = self.config, 2 ** min(self.thaws, 3)
        passed = self._enough_successes(self.train_window)
        if config.sequential:
            recent = list(self.train_window)[-round(_EVIDENCE / self._evidence([True])) :]
            passed = self.stint >= 40 * (rigour - 1) and (passed or self._evidence(recent) >= _EVIDENCE * 0.9)
        if passed:
            self._become(Status.EVALUATING)
        elif config.give_up and self.stint >= config.give_up and not any(self.past_window):
            self.status = Status.DEAD

    def _evaluated(self, own: Record, success: bool) -> None:
        self.eval_window.append(success)
        evidence = self._evidence(self.eval_window) if self.config.sequential else 0.0
        if self._too_many_failures(self.eval_window) or evidence <= -_EVIDENCE:
            self._become(Status.TRAINING)
        elif self._enough_successes(self.eval_window) or evidence >= _EVIDENCE * 2 ** min(self.thaws, 3):
            self.status = Status.RELIABLE
            own.outcomes = own.outcomes[-len(self.eval_window) :]  # The rest were made by earlier weights.

    def _become(self, status: Status) -> None:
        self.status = status
        self.train_window.clear()
        self.eval_window.clear()

    def _enough_successes(self, window: Iterable[bool]) -> bool:
        return sum(window) >= round(self.config.threshold * self.config.window, 9)

    def _too_many_failures(self, window: Iterable[bool]) -> bool:
        return sum(not success for success in window) > round((1 - self.config.threshold) * self.config.window, 9)

    def _evidence(self, window: Iterable[bool]) -> float:
        good = self.config.threshold
        bad = max(good / 2, 1 - _CLEARLY_WORSE * (1 - good))
        gain, loss = math.log(good / bad), math.log((1 - good) / (1 - bad))
        return sum(gain if success else loss for success in window)

    @property
    def windows(self) -> dict[str, str]:
        windows = {"train": self.train_window, "eval": self.eval_window, "past": self.past_window}
        return {name: f"{sum(window)}/{len(window)}" for name, window in windows.items()}

    def __str__(self) -> str:
        rates = " ".join(f"{name} {text}" for name, text in self.windows.items())
        return (
            f"{self.source} -> {self.target}: {self.status}, degree {self.degree}, {rates}, "
            f"train count {self.train_count}, reward {self.reward:.4g}, total successes {self.total_successes}, "
            f"life lost {'yes' if self.life_lost else 'no'}"
        )

    def state_dict(self) -> dict[str, Any]:
        """Only what differs from a new edge, since most edges are never attempted."""
        state = {name: value for name, blank in _BLANK.items() if (value := getattr(self, name)) != blank}
        for name, value in state.items():
            if name in ("waypoints", "setbacks"):
                state[name] = [snapshot.to_plain() for snapshot in value]
            elif isinstance(value, Record):
                state[name] = value.worker, value.outcomes
            elif isinstance(value, deque):
                state[name] = bytes(value)
            elif isinstance(value, Status):
                state[name] = value.value
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if name in ("current", "kept", "former"):
                value = Record(value[0], [Outcome(*outcome) for outcome in value[1]])
            elif name.endswith("_window"):
                value = deque(map(bool, value), maxlen=self.config.window)
            elif name == "status":
                value = Status(value)
            elif name == "demos":
                value = [Demo(*demo) for demo in value]
            elif name in ("waypoints", "setbacks"):
                value = [Snapshot.from_plain(snapshot) for snapshot in value]
            setattr(self, name, value)


_SAVED = (
    *("via", "found_at", "bridge", "status", "train_window", "eval_window", "past_window", "train_count"),
    *("total_successes", "reward", "duration", "life_lost", "crossings", "demos", "waypoints", "setbacks", "spots"),
    *("heading", "course", "current", "kept", "former", "tried", "thaws", "stint"),
)
_BLANK = {name: getattr(Edge(None, None, EdgeConfig()), name) for name in _SAVED}


def _rate(successes: list[bool]) -> float:
    return sum(successes) / len(successes) if successes else 0.0
