"""The parts of a skill graph that a user can replace. The fifth, Abstraction, is in skills.abstraction."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from skills.abstraction.auto.abstraction import AutoAbstraction
from skills.abstraction.nodes import Node
from skills.abstraction.observer import Action
from skills.core.state import Stateful
from skills.graph.acting.policies import ExplorationPolicy, RandomActions, WorkerPolicy
from skills.graph.config import GraphConfig
from skills.graph.messages import AttemptResult, FollowRoute, Purpose, Request, Result, Sync, Trial
from skills.graph.model.cell import Cell
from skills.graph.model.edge import Edge, Status
from skills.graph.model.graph import SkillGraph
from skills.graph.model.merging import Rekey
from skills.graph.model.planner import Plan, Planner
from skills.graph.model.rewards import Reward
from skills.graph.options import Option, TaskSpec
from skills.simulator.simulator import RestoreMode, Snapshot

if TYPE_CHECKING:
    from skills.graph.acting.actors import Actors
    from skills.graph.acting.recorder import Recorder

RARE = 1e-4  # An edge that fewer episodes than this would use gets no worker.
WORKING = 0.8  # The share of the optimistic return at which a route counts as working.
_Request = TypeVar("_Request", bound=Request)


@dataclass
class Context:
    """What the parts of one run share."""

    config: GraphConfig
    task: TaskSpec
    seed: int = 0
    restore_mode: RestoreMode = "copy"
    device: str = "cpu"
    scale: float = 1.0  # Of a round. It grows with the processes and environments that have to be kept busy.
    network: Any = None  # The user's Q-network, or what makes one.
    skills: dict[str, Any] | None = None  # Discovered ones to search with, as plain data.
    demonstrations: Sequence[tuple[int, Sequence[Action]]] = ()  # Each one's seed and actions.
    sync: Sync = field(default_factory=Sync)  # Goes to the actors with the next round.
    auto: AutoAbstraction | None = None
    explorer: Explorer = field(init=False)
    builder: GraphBuilder = field(init=False)
    manager: Manager = field(init=False)
    workers: Workers = field(init=False)
    actors: Actors = field(init=False)

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.seed)
        self.graph = SkillGraph(self.config.edge, self.task.step_cost)
        self.planner = Planner(self.graph, self.config.discount)

    @property
    def warning(self) -> int:
        """Steps by which the news of a death may follow the loss of control."""
        return self.auto.description.warning if self.auto else 0

    @property
    def restores(self) -> bool:
        """Whether practice starts from stored states. A replay costs as much as a walk, which also trains workers."""
        return self.restore_mode in ("adapter", "copy") or self.builder._needs_states


class Part(Stateful):
    """A run sets `graph`, `config`, `task` and `rng`, and then calls `setup`.

    Attributes named in `saved` are checkpointed. Draw all chance from `rng`, and a seed fixes the run.
    """

    graph: SkillGraph
    config: GraphConfig
    task: TaskSpec
    rng: np.random.Generator
    _required: tuple[str, ...] = ()  # The methods that a subclass must define.

    def setup(self) -> None:
        """Makes the part's state. A resumed run then loads what was saved."""

    def forget_rewards(self, reward: Reward) -> None:
        """Called once by `transfer`, after the graph has been relabelled with `reward(before, after)`."""

    def _attach(self, context: Context) -> None:
        self._as_given = self.__getstate__()
        self._context = context
        self.graph, self.config, self.task, self.rng = context.graph, context.config, context.task, context.rng

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as one in another process, holds nothing of the run."""
        return dict(vars(self).get("_as_given", vars(self)))

    def _rekey(self, rekey: Rekey) -> None:
        """Called once the graph's nodes have been merged into those that `rekey` gives, and before `_resume`."""

    def _resume(self) -> None:
        """Rebuilds what follows from the saved state, and tells the actors what they need to know of it."""

    def _request(self, kind: type[_Request], purpose: Purpose, start: Snapshot | None, **fields: Any) -> _Request:
        return kind(purpose, start, int(self.rng.integers(2**62)), **fields)

    def _practice_route(self, plan: Plan) -> dict[Node, Option]:
        wanted = (edge for node, edge in plan.choice.items() if edge.current or plan.occupancy[node] > RARE)
        return {edge.source: self._context.workers.option(edge) for edge in wanted}


class Explorer(Part):
    """Chooses where to return, and how to act there. A subclass needs only `choose`."""

    record_features = False
    """Set it, and `result.features` holds what workers would see after each step of exploration."""

    _required = ("choose",)
    _reset_share = 0.1  # Of rollouts, which find the other start nodes.
    _best_share = 0.7  # Of the rest, which start from their cell's best state and not from a worker's arrival.

    @property
    def cells(self) -> list[Cell]:
        """Those that can be explored from, oldest first."""
        return [cell for cell in self._context.builder.cells.values() if not cell.ended]

    def choose(self, count: int) -> Sequence[Cell]:
        """Up to `count` cells to explore from, with repeats. It is called once there is at least one."""
        raise NotImplementedError

    def select(self, count: int) -> list[Request]:
        """`count` rollouts that explore. A few start from reset."""
        wanted = int(self.rng.binomial(count, 1 - self._reset_share))
        cells = list(self.choose(wanted)) if wanted and self._context.builder.cells else []
        from_reset = [self._request(FollowRoute, "search", None, explores=True) for _ in range(count - len(cells))]
        return [*from_reset, *map(self._return_to, cells)]

    def observe(self, request: Request, result: Result) -> None:
        """Called for each rollout, of any purpose, once the graph has recorded it."""

    def policy(self) -> ExplorationPolicy:
        """How to act from a cell. It is asked for each round, and sent to every process."""
        return RandomActions(self._context.skills)

    def _add(self, cell: Cell) -> None:
        """Called for a cell that is new, or has just been reached with a clearly higher score."""

    def _return_to(self, cell: Cell) -> Request:
        self._count(cell)
        if cell.best:
            start = cell.sample(self.rng, self._best_share)
            return self._request(FollowRoute, "search", start, explores=True, origin=cell.region)
        route = self._practice_route(self._context.planner.plan_toward(cell.node))
        return self._request(FollowRoute, "search", None, explores=True, route=route)

    def _count(self, cell: Cell) -> None:
        cell.visits += 1
        if self._exhausted(cell):
            self._context.sync.exhausted.add(cell.node)

    def _exhausted(self, cell: Cell) -> bool:
        limit = self.config.search.visit_limit
        return limit is not None and cell.visits >= limit

    def _resume(self) -> None:
        self._context.sync.exhausted |= {cell.node for cell in self.cells if self._exhausted(cell)}


class GraphBuilder(Part):
    """Turns experience into nodes and edges."""

    _required = ("observe",)
    _recorder: type[Recorder]  # What each actor writes down for it.
    _needs_states = False
    _time_penalty = 0.0  # What a step on the way to a state costs in its rank.
    _gaining = False  # Whether search should have the whole budget for now.

    @property
    def _has_backlog(self) -> bool:
        """Whether search has found a better route than the graph holds."""
        return False

    @property
    def cells(self) -> Mapping[Node, Cell]:
        """The cells that explorers choose from."""
        return self.graph.cells

    def requests(self, spent: int, total: int) -> list[Request]:
        """Rollouts that it needs before any others, if there are any."""
        return []

    def observe(self, request: Request, result: Result) -> list[Cell]:
        """Records a rollout. Returns the cells that are new, or were reached with a clearly higher score."""
        raise NotImplementedError


class Manager(Part):
    """Chooses which edges to train, and splits the budget. A subclass needs only `requests`."""

    _required = ("requests",)
    _realised = 1.0  # The share of the optimistic plan's return that the workers collect.

    @property
    def _stalled(self) -> bool:
        """Whether practice has long brought no gain."""
        return False

    @property
    def explorer(self) -> Explorer:
        return self._context.explorer

    def requests(self, spent: int, total: int) -> list[Request]:
        """The next round's rollouts, with `spent` of the run's `total` steps gone."""
        raise NotImplementedError

    def observe(self, request: Request, result: Result) -> None:
        """Called for each rollout, once the other parts have seen it."""

    def route(self) -> list[Edge]:
        """The edges from the commonest start that would earn most once trained. Empty until a reward is known."""
        planner = self._context.planner
        planner.latest = planner.optimistic_plan()
        return self._route(planner.latest)

    def practise(self, edge: Edge) -> Request:
        """One attempt at an edge, from which its worker learns. Without snapshots it walks there from reset."""
        option = self._context.workers.option(edge)
        if self._context.restores:
            start = self.graph.cells[edge.source].sample(self.rng, best_share=0.1)
            return self._request(FollowRoute, "practice", start, route={edge.source: option}, attempts=1)
        route = self._practice_route(self._context.planner.plan_toward(edge.source)) | {edge.source: option}
        return self._request(FollowRoute, "practice", None, route=route, last=option)

    def trials(self, count: int) -> list[Request]:
        """Episodes from reset, played as the exported policy would. They measure edges in the states that it meets."""
        return self._trials(self._plan(), [None] * count)

    def _plan(self) -> Plan:
        """What the exported policy follows."""
        return self._context.planner.proven_plan()

    def _length(self, request: Request) -> float:
        """A guess at a rollout's steps, by which rollouts are shared among processes."""
        return 1.0

    def _route(self, plan: Plan) -> list[Edge]:
        return plan.route(self.graph.starts.most_common(1)[0][0]) if self.graph.starts else []

    def _greedy_route(self, plan: Plan) -> dict[Node, Option]:
        return {node: self._context.workers._greedy_option(edge) for node, edge in plan.choice.items() if edge.best}

    def _trials(self, plan: Plan, starts: Iterable[Snapshot | None]) -> list[Request]:
        options = self._greedy_route(plan)
        route = {node: option._replace(script=plan.choice[node].script) for node, option in options.items()}
        landmarks = {(edge.source, edge.target): edge.landmarks for edge in plan.choice.values() if edge.waypoints}
        return [self._request(Trial, "trial", start, route=route, landmarks=landmarks) for start in starts]


class Workers(Part):
    """Give each edge a policy, and learn. A subclass needs `observe`, `update`, `parameters` and `policy`."""

    epsilon = 0.2
    """The chance of a random action in a practice attempt, if actions are discrete. Half of attempts are greedy."""

    _required = ("parameters", "policy")
    _traces = False  # Whether it needs every step of every rollout.

    def worker(self, edge: Edge) -> int:
        """The number of the worker that serves an edge. Here all edges share worker 0."""
        return 0

    def option(self, edge: Edge) -> Option:
        """The option by which an edge is practised."""
        if edge.current is None or edge.status is Status.DEAD:
            self.graph.assigned[edge] = None
            edge.assign(self.worker(edge), Status.TRAINING)
        return self._greedy_option(edge)._replace(record=True, epsilon=self.epsilon)

    def observe(self, attempt: AttemptResult) -> None:
        """Called for each attempt. `attempt.experience` holds its steps, if it was practice."""

    def update(self) -> dict[str, float]:
        """Learns from the round's attempts, and returns metrics."""
        return {}

    def parameters(self, worker: int) -> Any:
        """What `WorkerPolicy.load` needs for a worker, as plain data. It is stored with the policy."""
        raise NotImplementedError

    def policy(self) -> WorkerPolicy:
        """What acts, in each process and in a loaded policy. It may use `task` and `config`, but nothing of `setup`."""
        raise NotImplementedError

    def _learn_from(self, request: Request, result: Result) -> None:
        for attempt in result.attempts:
            self._record(attempt)
            self.observe(attempt)

    def _sees_ahead(self, edge: Edge) -> bool:
        """Whether the edge's worker values an arrival by what follows it, and so has no use for shortcuts."""
        return False

    def _record(self, attempt: AttemptResult) -> None:
        """Counts an attempt in its edge's statistics."""
        option = attempt.option
        if not option.aside and (edge := self.graph.edge(option.source, option.target)):
            edge.record(option.worker, attempt.outcome, attempt.greedy)
            if edge.slipping:
                self._thaw(edge)

    def _greedy_option(self, edge: Edge) -> Option:
        return edge.option(edge.best.worker if edge.best else self.worker(edge))

    def _thaw(self, edge: Edge) -> None:
        """Trains a reliable edge again."""
        edge.status = Status.TRAINING

    def _usable(self) -> list[Edge]:
        """The edges that a policy keeps, on its plan or not, for going to any node."""
        return [edge for edge in self.graph.assigned if edge.success_rate >= 0.5]

    def _in_use(self) -> set[int]:
        return {edge.current.worker for edge in self.graph.assigned if edge.current}

    def _always_exported(self) -> set[int]:
        return set()

    def _changes(self) -> dict[int, Any]:
        """The parameters that actors lack."""
        return {worker: copy.deepcopy(self.parameters(worker)) for worker in self._in_use()}

    def _learner(self) -> Callable[[], Callable[[Any], Any]] | None:
        """Makes what answers this part's messages in each process, if it learns there."""
        return None

    def _statistics(self, worker: int) -> dict[str, float]:
        return {}

    def _counts(self) -> dict[str, int]:
        return {"frozen": 0, "unfrozen": len(self._in_use()), "skipped_steps": 0}
