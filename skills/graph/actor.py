"""Makes trips in one world: attempts at edges, then random search. Plain data in, plain data out."""

from __future__ import annotations

import random
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from skills.graph import nodes
from skills.graph.attempt import Attempt, Ending, Experience, Order, Outcome, Rules
from skills.graph.config import GraphConfig
from skills.graph.edge import Demo
from skills.graph.network import Architecture, QFunction, Weights
from skills.graph.nodes import Node
from skills.graph.world import Snapshot, Step, World

Purpose = Literal["search", "practice", "walk"]
_MOST_TIMEOUTS = 3
_LONGEST_DEMO = 200


class Trip(NamedTuple):
    """Follows `route` while it has an order for the node at hand, and then searches, if asked to."""

    purpose: Purpose
    start: Snapshot | None  # None starts from reset.
    route: dict[Node, Order]
    seed: int
    attempts: int | None = None  # The most to make.
    search: bool = False
    last: Order | None = None  # An order after which the route is left.


@dataclass
class Briefing:
    """What has changed since an actor's last job."""

    weights: dict[int, Weights | None] = field(default_factory=dict)  # None for a worker that is gone.
    merits: dict[Node, tuple[float, int] | None] = field(default_factory=dict)  # Only better arrivals are reported.
    documented: set[tuple[Node, Node]] = field(default_factory=set)  # Edges that need no more demos.
    exhausted: set[Node] = field(default_factory=set)  # Nodes at their visit limit.


class Sighting(NamedTuple):
    node: Node
    name: str
    region: Node
    spot: tuple[str, float, float] | None
    merit: tuple[float, int]
    snapshot: Snapshot | None


class Crossing(NamedTuple):
    source: Node
    target: Node
    reward: float
    paid: bool  # Whether its last step had a positive reward.
    demo: Demo


class Try(NamedTuple):
    order: Order
    outcome: Outcome
    greedy: bool  # And from the edge's own source, so that it shows what a policy would meet.
    experience: Experience | None
    arrival: Snapshot | None


@dataclass
class Report:
    """What happened on a trip."""

    steps: int = 0
    start: Node = None  # Set if the trip began with a reset.
    sightings: list[Sighting] = field(default_factory=list)
    crossings: list[Crossing] = field(default_factory=list)
    tries: list[Try] = field(default_factory=list)
    bursts: list[Node] = field(default_factory=list)  # Where each burst of search began.
    pictures: dict[str, np.ndarray | None] = field(default_factory=dict)  # Of areas that this actor had not seen.
    died: bool = False
    best_score: float | None = None  # The highest score at a reward, or at an end worth having.


class Actor:
    def __init__(self, world: World, rules: Rules, config: GraphConfig):
        self.world, self.rules, self.config = world, rules, config
        self._architecture = Architecture(rules.inputs, config.worker.hidden, rules.actions)
        self._blame, self._known = config.edge.blame_steps, Briefing()
        self._workers: dict[int, QFunction] = {}
        self._rng, self._report, self._budget, self._over = random.Random(), Report(), 0, False
        self._merits: dict[Node, tuple[float, int]] = {}  # Of the arrivals that this job has reported.
        self._stretch = _Stretch(None, np.zeros(0))
        self._pictured: set[str] = set()

    def act(self, briefing: Briefing, trips: list[Trip], budget: int) -> list[Report]:
        """Makes the trips in order, in at most `budget` steps. Those that do not fit get no report."""
        for worker, weights in briefing.weights.items():
            self._workers.pop(worker, None)
            if weights is not None:
                self._workers[worker] = QFunction(self._architecture, weights)
        self._known.merits |= briefing.merits
        self._known.documented |= briefing.documented
        self._known.exhausted |= briefing.exhausted
        self._budget, self._merits = budget, {}
        return [self._travel(trip) for trip in trips if self._budget > 0]

    def _travel(self, trip: Trip) -> Report:
        world, self._report, self._over = self.world, Report(), False
        self._rng.seed(-1 - trip.seed)
        if trip.start is None:
            world.reset(trip.seed)
            self._report.start = world.moment.view.node
        else:
            order = trip.route.get(trip.start.moment.view.node)
            world.restore(trip.start, trip.seed, (order.limit if order else 0) + trip.search * self.config.search.burst)
        self._sight(world.moment.view.node)
        self._stretch = _Stretch(world.moment.view.node, world.moment.view.features)

        tries, timeouts = self._report.tries, 0
        while not self._over and len(tries) != trip.attempts and timeouts < _MOST_TIMEOUTS:
            if (order := trip.route.get(world.moment.view.node)) is None:
                break
            tries.append(self._attempt(order))
            timeouts += tries[-1].outcome.ending == "timeout"
            if len(tries) > 1 and tries[-1].outcome.ending == "died" and tries[-1].outcome.duration <= self._blame:
                tries[-2] = _blamed(tries[-2], tries[-1].outcome)
            if order == trip.last:
                break
        if trip.search or not self._report.steps:
            self._search()
        return self._report

    def _attempt(self, order: Order) -> Try:
        world, rng, attempt = self.world, self._rng, Attempt(order, self.rules)
        epsilon = 0.0 if rng.random() < self.config.worker.greedy_share else order.epsilon
        from_source = world.moment.view.node == order.source
        inputs = [attempt.inputs(world.moment.view.features, world.moment.chosen)]
        steps: list[tuple[int, bool, bool, Node]] = []
        ending: Ending | None = None
        while ending is None:
            action = greedy = int(self._workers[order.worker](inputs[-1]).argmax())
            if rng.random() < epsilon:
                action = rng.randrange(self.rules.actions)
            step = self._step(action, sticky=True)
            ending = attempt.advance(step.place, step.reward, step.life_lost) or ("cut" if self._over else None)
            inputs.append(attempt.inputs(world.moment.view.features, action))
            steps.append((action, action != greedy, attempt.on_target, step.place))
        if ending == "cut" and step.over and attempt.steps >= self.config.edge.steps_per_degree:
            ending = "timeout"  # It had its chance, or an edge longer than the episode could never fail.
        experience = None
        if order.record:
            actions, exploring, rewards, places = zip(*steps, strict=True)
            experience = Experience(
                np.array(inputs),
                np.array(actions),
                np.array(exploring),
                np.array(rewards, np.float32),
                [*places],
                ending,
            )
        entered = not epsilon and not self._over and ending in ("arrived", "strayed")
        outcome = Outcome(ending, step.place, attempt.reward, attempt.steps)
        return Try(order, outcome, from_source and not epsilon, experience, world.snapshot() if entered else None)

    def _search(self) -> None:
        """A burst of random actions, each held for a while. Under a visit limit, bursts chain until they meet it."""
        config, rng = self.config.search, self._rng
        while not self._over and (node := self.world.moment.view.node) is not None:
            if node in self._known.exhausted and self._report.steps:
                break
            self._report.bursts.append(node)
            longest = round(config.repeat ** rng.choice((0.25, 0.5, 1))) if config.vary_repeat else config.repeat
            action = held = 0
            for _ in range(config.burst):
                if held <= 0 or (config.skip_idle and self._stretch.looped):
                    masked = config.skip_idle and rng.random() < 0.9  # A mask may be wrong.
                    action = rng.choice(self.world.useful_actions() if masked else range(self.rules.actions))
                    held = rng.randint(1, longest)
                held -= 1
                self._step(action, sticky=not config.quiet)
                if self._over:
                    break
            if config.visit_limit is None:
                break

    def _step(self, action: int, sticky: bool) -> Step:
        """Steps the world, and notes any new node, better arrival or crossing."""
        report, stretch = self._report, self._stretch
        step = self.world.step(action, sticky)
        report.steps += 1
        self._budget -= 1
        self._over = step.over or self._budget <= 0
        view, score = self.world.moment.view, self.world.moment.score
        harmful = self.rules.harmful(step.place, step.reward, step.life_lost)
        report.died |= harmful and step.over
        moved = step.place != stretch.node or step.reward > 0
        stretch.add(action, step.reward, view.features, keep=moved)
        if moved or harmful:
            self._sight(step.place)
            if not harmful and (stretch.node, step.place) not in self._known.documented:
                crossing = Crossing(stretch.node, step.place, sum(stretch.rewards), step.reward > 0, stretch.demo())
                report.crossings.append(crossing)
            if step.reward > 0 or (not harmful and nodes.ending_of(step.place)):
                report.best_score = score if report.best_score is None else max(score, report.best_score)
            self._stretch = _Stretch(view.node, view.features)
        return step

    def _sight(self, node: Node) -> None:
        moment, perception = self.world.moment, self.world.perception
        merit = (round(moment.score - self.rules.step_cost * moment.elapsed, 9), -moment.elapsed)
        best = self._merits.get(node) or self._known.merits.get(node)
        if best is None or merit > best:
            self._merits[node] = merit
            ended = nodes.ending_of(node)
            region, snapshot = (node, None) if ended else (perception.region(node), self.world.snapshot())
            spot = perception.spot(node)
            self._report.sightings.append(Sighting(node, perception.name(node), region, spot, merit, snapshot))
            if spot and spot[0] not in self._pictured:
                self._pictured.add(spot[0])
                self._report.pictures[spot[0]] = perception.adapter.picture()


def _blamed(attempt: Try, death: Outcome) -> Try:
    """An arrival that left the next worker no time to save itself is a death of the worker that made it."""
    if attempt.outcome.ending != "arrived":
        return attempt
    experience = attempt.experience
    if experience is not None:
        experience = experience._replace(rewards=np.zeros_like(experience.rewards), ending="died")
    outcome = attempt.outcome._replace(ending="died", landing=death.landing)
    return attempt._replace(outcome=outcome, experience=experience)


class _Stretch:
    """The steps taken since entering a node. Coming back to a state cuts out the loop that led there."""

    def __init__(self, node: Node, features: np.ndarray):
        self.node, self.features = node, [features]
        self.actions: list[int] = []
        self.rewards: list[float] = []
        self.looped = False  # Whether the last step came back to a state.
        self._seen = {features.tobytes(): 0}

    def add(self, action: int, reward: float, features: np.ndarray, keep: bool) -> None:
        index = self._seen.setdefault(features.tobytes(), len(self.features))
        self.looped = not keep and index < len(self.features)
        if not self.looped:
            self.features.append(features)
            self.actions.append(action)
            self.rewards.append(reward)
            return
        for _ in range(len(self.actions) - index):
            self._seen.popitem()
        del self.features[index + 1 :], self.actions[index:], self.rewards[index:]

    def demo(self) -> Demo:
        features = np.array(self.features[-_LONGEST_DEMO - 1 :])
        return Demo(features, np.array(self.actions[-_LONGEST_DEMO:], np.int16))
