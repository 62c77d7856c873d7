"""Makes rollouts in one simulator: a return to a state, attempts at options, and exploration."""

from __future__ import annotations

import random
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.abstraction.observer import Action, View
from skills.graph.acting.footing import is_doomed
from skills.graph.acting.policies import ExplorationPolicy, RandomActions, Steps, WorkerPolicy
from skills.graph.acting.recorder import Known, Recorder
from skills.graph.acting.segmentation import Segmenter
from skills.graph.config import GraphConfig
from skills.graph.flat.policy import FlatPolicy
from skills.graph.messages import (
    AttemptResult,
    Demonstration,
    FlatPlay,
    FollowRoute,
    Replay,
    Request,
    Result,
    Segmentation,
    Trace,
    Trial,
)
from skills.graph.options import Attempt, Ending, Experience, Option, Outcome, TaskSpec
from skills.graph.policy.follower import PlanFollower
from skills.graph.policy.recovery import Recovery
from skills.simulator.simulator import Moment, Simulator, Snapshot, Step

_MOST_TIMEOUTS = _MOST_BORROWED = 3  # In one rollout.
_DOUBT = 0.03  # The share of search's deaths, told by their signs, that are played to their end.
_LEAD_UP = 5  # States before a harm, which show what was moving then.
_SETBACK_STRIDE, _SETBACKS = 3, 5  # A setback lies one to five strides before a death.


@dataclass
class Shared:
    """What the rollouts of one process have in common."""

    config: GraphConfig
    task: TaskSpec
    workers: WorkerPolicy
    record_features: bool = False
    exploration: ExplorationPolicy = field(default_factory=RandomActions)
    known: Known = field(default_factory=Known)
    flat: FlatPolicy | None = None
    traces: bool = False
    budget: int = 0  # Steps left in the job.


class Mark(NamedTuple):
    """A point that a rollout can go back to."""

    snapshot: Snapshot
    traced: int  # The trace's length there.
    recorded: Any


class Rollout:
    def __init__(self, simulator: Simulator, recorder: type[Recorder], shared: Shared):
        self.simulator, self.shared = simulator, shared
        self.config, self.task, self.known = shared.config, shared.task, shared.known
        self.recorder = recorder(simulator, shared.task, shared.known)
        self.rng, self.result = random.Random(), Result()
        self.over = False  # Whether the episode or the budget has run out.
        self._seed, self._keeps_features = 0, False
        self._noise: np.random.Generator | None = None
        self._traced: list[tuple[Moment, Node, float, bool]] = []  # The start, and then each step.
        self._spans: dict[int, tuple[Option, Ending | None]] = {}

    @property
    def view(self) -> View:
        return self.simulator.moment.view

    @property
    def noise(self) -> np.random.Generator:
        self._noise = self._noise or np.random.default_rng(self._seed)  # Few rollouts need one, and it is slow to make.
        return self._noise

    def play(self, request: Request) -> Steps[Result]:
        self.result, self._traced, self._spans = Result(), [], {}
        yield from self._play(request, self.result)
        self.result.score, self.result.elapsed = self.simulator.moment.score, self.simulator.moment.elapsed
        if len(self._traced) > 1:
            moments, places, rewards, harmful = zip(*self._traced, strict=True)
            features = np.array([moment.view.features for moment in moments])
            ran = np.array([moment.executed for moment in moments[1:]])
            steps = ran, np.array(rewards[1:]), np.array(harmful[1:]), self._spans
            self.result.trace = Trace(features, [*places], [moment.chosen for moment in moments], *steps)
        return self.result

    def _play(self, request: Request, result: Result) -> Steps[None]:
        self.over, self._keeps_features, self._seed, self._noise = False, False, request.seed, None
        self.rng.seed(-1 - request.seed)
        if not self._start(request):
            return
        returning = result.steps
        self.recorder.begin(request, result)
        if self.shared.traces and not isinstance(request, Segmentation):
            self._traced.append((self.simulator.moment, self.view.node, 0.0, False))
        if not self._wait(request):
            return
        match request:
            case Segmentation():
                result.segments = Segmenter(self).cut(request)
                return
            case Replay() if len(request.actions):
                self.shared.exploration._replay(self, request)
                return
            case FlatPlay():
                self._play_flat(request.most, request.epsilon, request.persistence)
            case Trial():
                yield from self._try_policy(request)
            case FollowRoute():
                yield from self._follow(request)
        # A rollout with nothing to do explores, so that every round takes a step.
        if (request.explores or result.steps == returning) and self.view.lives >= 0 and not self.over:
            self._keeps_features = self.shared.record_features
            yield from self.shared.exploration._explore(self)
            if self.view.lives < 0 and self.simulator.observer.auto and self.rng.random() < _DOUBT:
                self._see_death_out()

    def _see_death_out(self) -> None:
        """Signs of death that were found by experiment may also come with something else, such as a level's end."""
        simulator, auto = self.simulator, self.simulator.observer.auto
        lives, over = simulator.lives_shown, self.over
        while auto and auto.description.lag and not over and self.view.lives < 0 and self.shared.budget > 0:
            over = self.step_aside(simulator.idle or 0, sticky=False).over
            self.result.revived = self.view.lives >= lives and not over

    def restore(self, snapshot: Snapshot, room: int, seed: int = 0) -> bool:
        """Returns whether any of the budget is left, since a replay costs steps."""
        steps = self.simulator.restore(snapshot, seed, room, self.shared.budget)
        self.result.steps += steps
        self.shared.budget -= steps
        return self.shared.budget > 0

    def mark(self) -> Mark:
        snapshot = self.simulator.snapshot()
        assert snapshot is not None
        return Mark(snapshot, len(self._traced), self.recorder.mark())

    def rewind(self, mark: Mark) -> None:
        """Goes on as if the steps since had not been taken, but for what they found."""
        self.result.taken_back += self.simulator.moment.elapsed - mark.snapshot.moment.elapsed
        self.over = not self.restore(mark.snapshot, self.config.search.burst, self.rng.getrandbits(32))
        self.result.died = False
        self.recorder.rewind(mark.recorded)
        del self._traced[mark.traced :]

    def step_aside(self, action: Action, sticky: bool) -> Step:
        """A step of an experiment. It is charged, and nothing learns from it."""
        self.result.steps += 1
        self.shared.budget -= 1
        return self.simulator.step(action, sticky)

    def step(self, action: Action, sticky: bool) -> Step:
        result, simulator, before = self.result, self.simulator, self.simulator.moment.score
        step, moment = self.step_aside(action, sticky), simulator.moment
        self.over = step.over or self.shared.budget <= 0
        harmful = self.task.harmful(step.place, step.reward, step.life_lost)
        result.died |= step.life_lost or (harmful and step.over)
        result.rewarded += step.reward != 0 and not nodes.ending_of(step.place)
        result.varied |= step.reward != self.task.step_cost
        result.penalised |= step.reward < self.task.step_cost
        worth_having = moment.score > before or (not harmful and nodes.ending_of(step.place))
        if worth_having and moment.elapsed <= simulator.limit:
            result.best_score = moment.score if result.best_score is None else max(moment.score, result.best_score)
        if self._keeps_features:
            result.features.append(moment.view.features)
        if self._traced and (harmful or step.reward < self.task.step_cost):
            self._note_harm(step)
        if self._traced:
            self._traced.append((moment, step.place, step.reward, harmful))
        self.recorder.add(action, step, harmful)
        return step

    def _note_harm(self, step: Step) -> None:
        """With no signs of death, its cause lies further back than its news."""
        if (auto := self.simulator.observer.auto) and (found := auto.description).most_hazards:
            end = len(self._traced) - found.warning * (step.life_lost and not found.signs)
            if end >= _LEAD_UP:
                self.result.harms.append(np.array([one[0].view.features for one in self._traced[end - _LEAD_UP : end]]))

    def attempt(self, option: Option, follower: PlanFollower | None = None) -> Steps[AttemptResult]:
        simulator, workers, attempt = self.simulator, self.shared.workers, Attempt(option, self.task, self.view.node)
        epsilon = 0.0 if self.rng.random() < self.config.worker.greedy_share else option.epsilon
        inputs = [workers.inputs(attempt, self.view.features, simulator.moment.chosen)]
        steps: list[tuple[Action, bool, bool, Node, float]] = []
        recent: deque[Snapshot | None] = deque(maxlen=_SETBACKS)
        ending: Ending | None = None
        action: Action
        while ending is None:
            if option.deadly and attempt.steps % _SETBACK_STRIDE == 0:
                recent.append(simulator.snapshot())
            if attempt.steps < len(option.script):
                action, exploring = option.script[attempt.steps], False
            else:
                output = yield option.worker, inputs[-1]
                action, exploring = self._choose(attempt, output, epsilon, follower)
            step = self.step(action, sticky=True)
            place = follower.landing(step.place, option) if follower else step.place
            if place == option.target != option.source and step.reward <= 0 and not self.over and is_doomed(self):
                place = option.source
            ending = attempt.advance(place, step.reward, step.life_lost) or ("cut" if self.over else None)
            if self._traced and option.via != () and option.target is not None:
                self._spans[len(self._traced) - 2] = option, ending
            inputs.append(workers.inputs(attempt, simulator.moment.view.features, action))
            penalty = max(0.0, self.task.step_cost - step.reward)
            steps.append((action, exploring, attempt.on_target, step.place, penalty))
        if ending == "cut" and step.over and attempt.steps >= self.config.edge.steps_per_degree:
            ending = "timeout"  # It had its chance, or an edge longer than the episode could never fail.
        experience = None
        if option.record:
            actions, explored, rewards, places, penalties = zip(*steps, strict=True)
            columns = np.array(inputs), np.array(actions), np.array(explored), np.array(rewards, np.float32)
            experience = Experience(*columns, [*places], ending, np.array(penalties))
        entered = not (epsilon or option.aside or option.peek or self.over) and ending != "died"
        entered &= ending in ("arrived", "strayed") or option.target is None
        # The last stride is often past saving.
        setback = self.rng.choice(list(recent)[:-1]) if ending == "died" and len(recent) > 1 else None
        outcome = Outcome(ending, step.place, attempt.reward, attempt.steps)
        return AttemptResult(
            option, outcome, not epsilon, experience, simulator.snapshot() if entered else None, setback
        )

    def _start(self, request: Request) -> bool:
        simulator = self.simulator
        if request.start is None:
            simulator.reset(request.seed, reseed=not isinstance(request, Demonstration))
            self.result.start, self.result.destination = self.view.node, simulator.destination
            return True
        if isinstance(request, FlatPlay):
            return self.restore(request.start, 0, request.seed)
        first = request.route.get(request.start.moment.view.node) if isinstance(request, FollowRoute | Trial) else None
        room = request.wait + (first.limit if first else 0) + request.explores * self.config.search.burst
        return self.restore(request.start, room, request.seed)

    def _wait(self, request: Request) -> bool:
        if (idle := self.simulator.idle) is not None:
            for _ in range(request.wait):
                if self.step(idle, sticky=not request.explores).life_lost or self.over:
                    return False
        return True

    def _follow(self, request: FollowRoute) -> Steps[None]:
        attempts: list[AttemptResult] = []
        timeouts = 0
        while not self.over and len(attempts) != request.attempts and timeouts < _MOST_TIMEOUTS:
            if (option := request.route.get(self.view.node)) is None:
                break
            self._add(attempts, (yield from self.attempt(option)))
            timeouts += attempts[-1].outcome.ending == "timeout"
            if option == request.last or self.view.lives < 0:
                break
        self.result.attempts += [one for one in attempts if not one.option.peek]

    def _try_policy(self, request: Trial) -> Steps[None]:
        """It ends early where it would measure little more: after a death, or once it is stuck or lost."""
        recovery = Recovery(request.route.values(), request.landmarks)
        follower = PlanFollower(recovery, self.simulator.observer, self.task)
        attempts: list[AttemptResult] = []
        timeouts = borrowed = 0
        while not self.over and (self.result.steps < request.whole or not request.whole):
            if not request.whole and (timeouts >= _MOST_TIMEOUTS or borrowed >= _MOST_BORROWED or self.view.lives < 0):
                break
            if self.view.lives < 0:
                self.step(self.simulator.idle or 0, sticky=True)
                continue
            if follower.random_steps:
                self.step(follower.random_action(self.view), sticky=True)
                continue
            if (option := follower.option(self.view.node)) is None:
                self._play_flat(request.whole - self.result.steps)
                break
            own = option.source in request.route and not option.script
            self._add(attempts, (yield from self.attempt(option._replace(aside=not own), follower)))
            ending = attempts[-1].outcome.ending
            follower.finish(option, ending)
            timeouts, borrowed = timeouts + (ending == "timeout"), borrowed + (not own)
        self.result.attempts += [one for one in attempts if not one.option.aside]

    def _play_flat(self, most: int, epsilon: float = 0.0, persistence: int = 1) -> None:
        """Until it has been trained, the flat worker acts at random."""
        flat, held = self.shared.flat, None
        for _ in range(most):
            if self.over:
                return
            if held is None or self.rng.random() * persistence < 1 or not self.view.allows(held):
                held = self._random_action() if not flat or _explores(epsilon, persistence, self.rng) else None
            action = flat(self.view) if flat and held is None else held
            assert action is not None
            if self.task.controls and epsilon:
                action = tuple((action + 0.2 * self.noise.standard_normal(self.task.controls)).clip(-1, 1).tolist())
            self.step(action, sticky=True)

    def _random_action(self) -> Action:
        if self.task.controls:
            return tuple(self.noise.standard_normal(self.task.controls).clip(-1, 1).tolist())
        return self.rng.choice(self.view.choices(self.task.actions))

    def _add(self, attempts: list[AttemptResult], attempt: AttemptResult) -> None:
        """An arrival that left the next worker no time to save itself is a death of the worker that made it."""
        death = attempt.outcome
        soon = death.ending == "died" and death.duration <= self.config.edge.blame_steps
        if soon and attempts and (before := attempts[-1]).outcome.ending == "arrived":
            experience = before.experience
            if experience is not None:
                experience = experience._replace(rewards=np.zeros_like(experience.rewards), ending="died")
            outcome = before.outcome._replace(ending="died", landing=death.landing)
            attempts[-1] = before._replace(outcome=outcome, experience=experience)
        attempts.append(attempt)

    def _choose(
        self, attempt: Attempt, output: np.ndarray, epsilon: float, follower: PlanFollower | None
    ) -> tuple[Action, bool]:
        """An action, and whether it was a random one in place of the worker's own."""
        if self.task.controls:
            noisy = not follower or follower.stuck
            noise = self.shared.workers.spread * self.noise.standard_normal(len(output)) if noisy else 0.0
            return tuple((output + noise).tolist()), False
        if follower:
            return follower.choose(self.view, output), False
        moment, rng, hold = self.simulator.moment, self.rng, attempt.option.persistence
        greedy, choices, action = moment.view.best(output), moment.view.choices(self.task.actions), moment.chosen
        if not (attempt.exploring and hold > 1 and rng.random() > 1 / hold and action in choices):
            attempt.exploring = _explores(epsilon, hold, rng)
            action = rng.choice(choices) if attempt.exploring else greedy
        return action, action != greedy


def _explores(epsilon: float, hold: int, rng: random.Random) -> bool:
    """Long holds begin more rarely, so that the share of exploring steps is still epsilon."""
    return rng.random() < epsilon / (epsilon + hold * (1 - epsilon))
