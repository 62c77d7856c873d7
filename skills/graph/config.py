"""The skill graph's settings."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from skills.core.settings import setting


@dataclass(frozen=True)
class SearchConfig:
    burst: int = setting(100, "random steps in one visit", low=1)
    repeat: int = setting(20, "most steps for which a random action is held", low=1)
    vary_repeat: bool = setting(True, "draw each burst's longest hold from repeat and its roots")
    self_avoiding: bool = setting(
        True, "in half of the bursts, try another action and shorten holds in a state met before"
    )
    momentum: float = setting(0.0, "chance that a burst first keeps to the action that led to its start", low=0, high=1)
    skip_idle: bool = setting(True, "keep to the adapter's action mask, and let go of an action that leads nowhere new")
    visit_limit: int | None = setting(None, "visits after which a node is no longer explored", low=1)
    quiet: bool = setting(True, "search without the sticky actions of --sticky")
    demos: int = setting(4, "discovering action sequences kept for each edge, to seed its worker", low=0)
    share: float = setting(0.15, "share of steps for search, once a reward is known", low=0, high=0.9)
    skills: str | None = setting(None, "a discovery run, whose skills search in place of random actions")
    period: int = setting(64, "archive explorer: steps in which most hazards repeat", low=1)
    frontier_weight: float = setting(4.0, "archive explorer: weight of cells at which known ground ends", low=1)


@dataclass(frozen=True)
class AutoConfig:
    pin: tuple[str, ...] = setting((), "a variable to keep in the node whole, such as obs[3]; may be repeated")
    exclude: tuple[str, ...] = setting((), "a variable to keep out of the node; may be repeated")
    width: float | None = setting(
        None, "steps that cross a node; if unset 3, two jumps, or 10 for a Box of actions", above=0
    )
    probes: int | None = setting(None, "most steps of the experiments; if unset 7,000, or 30,000 on Atari", low=1)


@dataclass(frozen=True)
class EdgeConfig:
    window: int = setting(100, "attempts in each success window", low=1)
    threshold: float = setting(0.95, "success rate at which an edge is reliable", low=0.5, high=0.999)
    sequential: bool = setting(True, "settle clear cases early, and thaw a reliable edge that slips")
    steps_per_degree: int = setting(30, "an attempt's time limit, for each degree of its edge", low=1)
    max_degree: int = setting(3, "most crossings that a shortcut edge spans", low=1)
    bridge_steps: int = setting(200, "longest bridge over nodes that hide what matters; 0: none", low=0)
    hold: int = setting(1, "steps in the target node that make a success", low=1)
    stop_astray: bool = setting(True, "end an attempt that enters a node off its edge")
    penalties: Literal["any", "unusual", "none"] = setting("none", "the negative rewards that end an attempt")
    blame_steps: int = setting(2, "a death this soon after an arrival also counts against the arrival", low=0)
    patience: int = setting(200, "failed attempts after which shortcuts are added round an edge", low=1)
    give_up: int | None = setting(600, "training attempts after which an edge with no recent success is dead", low=1)
    arrivals: int = setting(32, "recent arrivals kept in each node, for attempts to start from", low=1)
    recent: int = setting(10, "attempts in the success rate that steers a worker's learning", low=1)
    wait: int = setting(0, "most idle steps before an attempt, which then meets hazards at other phases", low=0)
    setbacks: float = setting(0.0, "further attempts from just before a death, for each usual one", low=0, high=1)
    spacing: int = setting(5, "trajectory builder: fewest nodes that an edge crosses", low=1)
    still_steps: int = setting(80, "trajectory builder: idle steps that show a node to be safe", low=1)


@dataclass(frozen=True)
class WorkerConfig:
    hidden: tuple[int, ...] = setting((64, 64), "sizes of the hidden layers", low=1)
    gamma: float = setting(0.95, "discount inside an attempt; a long edge gets one nearer 1", above=0, high=1)
    learning_rate: float = setting(2e-3, "Adam's step size", above=0)
    weight_decay: float = setting(0.0, "a step shrinks the weights by this times the step size", low=0, high=10)
    batch: int = setting(32, "transitions in a gradient step", low=1)
    capacity: int = setting(5000, "transitions in the replay, and in the imitation buffer", low=1)
    min_replay: int = setting(1, "transitions stored before updates begin", low=1)
    updates_per_step: float = setting(0.5, "updates offered for each transition", above=0)
    gradient_steps: int = setting(1, "gradient steps in an update", low=1)
    adaptive_updates: bool = setting(True, "take an offered update with chance 1 - success rate")
    min_update_chance: float = setting(0.3, "the least that this chance can be", low=0, high=1)
    epsilon_period: int = setting(20, "training attempts in the first tooth of the epsilon schedule", low=1)
    epsilon_clipping: bool = setting(True, "subtract the success rate from epsilon")
    min_epsilon: float = setting(0.15, "the least epsilon in an exploring attempt", low=0, high=1)
    greedy_share: float = setting(0.5, "share of training attempts made greedily; 0 judges by all", low=0, high=0.9)
    count_bonus: float = setting(0.0, "reward of this over the root of the arrivals in the next node", low=0)
    value_bounds: bool = setting(True, "clamp targets to the values that an attempt can have")
    death_cost: float = setting(2.0, "cost of a death, scaled by the success rate to the fourth power", low=0)
    penalty_cost: float | None = setting(
        None,
        "cost of a penalty that ends no attempt, as a share of a death's; if unset, its share of the return",
        low=0,
    )
    n_step: int = setting(3, "steps in a return, which is cut at an exploring action", low=1)
    advantage: float = setting(0.5, "weight of advantage learning, which widens action gaps", low=0, high=0.99)
    target_sync: int = setting(20, "gradient steps between copies to the target network", low=1)
    averaging: float = setting(0.9, "decay of the running average of weights that acts", low=0, high=0.9999)
    imitation: bool = setting(True, "also learn from successful attempts, by margin and regression losses")
    margin: float = setting(0.05, "the lead in value that an imitated action should have", low=0)
    imitation_weight: float = setting(0.1, "weight of both imitation losses", low=0)
    imitation_fades: bool = setting(True, "scale that weight by 1 - success rate")
    imitate_tails: bool = setting(True, "imitate a success only from its last exploring action on")
    prioritized: bool = setting(True, "draw transitions by their TD error")
    priority_alpha: float = setting(0.6, "exponent of the priorities", above=0, high=1)
    priority_beta: float = setting(0.6, "exponent of the importance weights", low=0, high=1)
    gradient_clip: float = setting(3.0, "largest gradient norm", above=0)
    freeze: bool = setting(True, "stop training a worker once its edge is reliable")
    reuse: bool = setting(True, "try frozen workers of the same move before training a new one")
    reuse_tries: int | None = setting(3, "most frozen workers that an edge tries", low=1)
    large_td_error: float = setting(100.0, "warn of a TD error above this", above=0)


@dataclass(frozen=True)
class SharedDQNConfig:
    """The DQN that all edges share when actions are discrete."""

    hidden: tuple[int, ...] = setting((128, 128), "sizes of the hidden layers", low=1)
    haste: float = setting(0.25, "what a step costs in the log odds of arriving; less on long edges", above=0)
    learning_rate: float = setting(2e-3, "Adam's first step size, which falls to a fifth", above=0)
    weight_decay: float = setting(0.1, "a step shrinks the weights by this times the step size", low=0, high=10)
    batch: int = setting(128, "transitions in a gradient step", low=1)
    capacity: int = setting(300_000, "most transitions in the replay, which also keeps within 200 MB", low=2)
    updates_per_step: float = setting(0.125, "gradient steps for each transition", above=0)
    epsilon: float = setting(0.15, "chance of a random action in an exploring attempt", low=0, high=1)
    advantage: float = setting(0.5, "weight of advantage learning, which widens action gaps", low=0, high=0.99)
    target_sync: int = setting(24, "gradient steps between copies to the target network", low=1)
    averaging: float = setting(0.99, "decay of the running average of weights that acts", low=0, high=0.9999)
    priority_alpha: float = setting(0.6, "exponent of the priorities", low=0, high=1)
    priority_beta: float = setting(0.3, "exponent of the importance weights", low=0, high=1)
    patience: int = setting(150, "training attempts after which an edge that it fails at gets a DQN of its own", low=1)


@dataclass(frozen=True)
class FlatConfig:
    """The worker that plays for the return itself."""

    share: float = setting(0.8, "its largest share of the steps; 0 does without it", low=0, high=0.95)
    hidden: tuple[int, ...] = setting((128, 128), "sizes of the hidden layers", low=1)
    gamma: float = setting(0.99, "discount", above=0, high=1)
    advantage: float = setting(
        0.8, "weight of advantage learning, which widens its DQN's action gaps", low=0, high=0.99
    )
    n_step: int = setting(3, "rewards summed before a target bootstraps", low=1, high=1000)
    capacity: int = setting(200_000, "most transitions in the replay, which also keeps within 200 MB", low=1)
    updates_per_step: float = setting(
        0.2, "gradient steps for each step of the run, at half the steps or more", above=0
    )


@dataclass(frozen=True)
class SharedPPOConfig:
    """The PPO worker that all edges share when actions are continuous."""

    hidden: tuple[int, ...] = setting((128, 128), "sizes of the hidden layers", low=1)
    gamma: float = setting(0.97, "discount", above=0, high=1)
    learning_rate: float = setting(3e-4, "the actor's step size", above=0)
    log_std: float = setting(-1.3, "starting log standard deviation of its actions", low=-10, high=3)
    rollout: int = setting(2048, "fewest steps in an update", low=2)
    epochs: int = setting(6, "passes over them", low=1)
    batch_size: int = setting(256, "most rows in a gradient step", low=1)
    kl_stop: float = setting(0.04, "the actor stops after an epoch that ends above this KL", above=0)
    death_cost: float = setting(
        0.5, "in nodes of distance, on top of those that it now covers in an attempt's limit", low=0
    )
    limit: int = setting(150, "an attempt's time limit", low=1)
    search_share: float = setting(0.3, "share of steps for search, once a goal is known", low=0, high=1)


@dataclass(frozen=True)
class GraphConfig:
    preset: Literal["default", "long", "paper"] = setting(
        "default", "long suits routes of thousands of steps, and is Atari's default; paper is the published method"
    )
    abstraction: str | None = setting(None, "auto, module:function of (obs, info), grid:BINS or pixels")
    adapter: str | None = setting(None, "module:class, a subclass of skills.Adapter; else found for the environment")
    demo: tuple[str, ...] = setting((), "a demonstration, as FILE.npz with actions and seed; may be given repeatedly")
    explorer: str | None = setting(None, "counts, archive, goals or module:Class; else the preset's")
    builder: str | None = setting(None, "transitions, trajectory or module:Class; else the preset's")
    manager: str | None = setting(None, "value, long, queues, goal or module:Class; else the preset's")
    edge_workers: str | None = setting(None, "shared, dqn, ppo or module:Class; else the preset's")
    network: str | None = setting(None, "the DQNs' torch module, as module:Class or a function of (inputs, actions)")
    envs: int = setting(1, "environments that each process steps in lock-step", low=1, high=1024)
    image_size: int = setting(24, "workers see images at this many pixels a side; a multiple of 6", low=6, high=96)
    most_nodes: int = setting(200_000, "nodes at which the run stops, as its abstraction is too fine", low=1)
    restore: bool = setting(True, "return to nodes by snapshot or by replay, where the environment allows it")
    success_weight: float = setting(100.0, "queues manager: score of each past success", low=0)
    discount: float = setting(0.999, "the planner's discount for each step", above=0, high=0.999999)
    trial_share: float = setting(0.2, "share of steps for trials from reset, which measure the route", low=0, high=0.9)
    stack: int = setting(32, "most edges practised in a round, whose workers train as one batch", low=1)
    live_workers: int = setting(96, "most workers that keep their buffers", low=1)
    overlap: bool = setting(False, "half of the --workers learn while the rest act, and jobs go to whichever is free")
    auto: AutoConfig = AutoConfig()
    search: SearchConfig = SearchConfig()
    edge: EdgeConfig = EdgeConfig()
    worker: WorkerConfig = WorkerConfig()
    shared: SharedDQNConfig = SharedDQNConfig()
    flat: FlatConfig = FlatConfig()
    ppo: SharedPPOConfig = SharedPPOConfig()

    # Keys of the first release.
    aliases: ClassVar[dict[str, str]] = {"walk_share": "trial_share", "pilot": "ppo"}
    # The settings that --help shows.
    common: ClassVar[tuple[str, ...]] = ("preset", "abstraction", "adapter", "demo")

    @staticmethod
    def translate(given: dict[str, Any]) -> dict[str, Any]:
        """The first release named a discovery run as the explorer, and chose three parts by the manager's name."""
        given = dict(given)
        whole = "builder" in given  # As a stored config is.
        if _names_a_run(explorer := given.get("explorer", ""), whole) or (explorer is None and not whole):
            given["search.skills"] = given.pop("explorer") or given.get("search.skills")
        if parts := _OLD_MANAGERS.get(str(given.get("manager")).strip().lower()):
            chosen = {name: value for name, value in given.items() if value is not None or name not in parts}
            return parts | chosen | {"manager": parts["manager"]}
        return given


_OLD_MANAGERS: dict[str, dict[str, str | None]] = {
    "route": {"explorer": None, "builder": None, "manager": None},
    "trail": {"explorer": "archive", "builder": "trajectory", "manager": "long"},
    "queue": {"explorer": None, "builder": None, "manager": "queues"},
}


def _names_a_run(text: str | None, whole: bool) -> bool:
    if not text:
        return False
    a_part = text.lower() in ("counts", "archive", "goals") or re.fullmatch(r"[\w.]+:\w+|<.*>", text)
    return not a_part or (not whole and Path(text, "run.json").is_file())
