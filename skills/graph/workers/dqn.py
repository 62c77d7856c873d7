"""A DQN that is still learning: its networks, its optimiser's state and its two buffers."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from skills.abstraction.nodes import Node
from skills.core.replay import Replay
from skills.graph.config import WorkerConfig
from skills.graph.options import Experience
from skills.graph.workers.losses import n_step_returns
from skills.graph.workers.network import Weights

# The rows of DQN.matrix.
ONLINE, TARGET, AVERAGE, MOMENTUM, VARIANCE = range(5)


def epsilon(train_count: int, success_rate: float, config: WorkerConfig) -> float:
    """A sawtooth: from 1 to 0 in the first period, and back to a third each time that the attempts double."""
    periods = max(1, math.ceil(train_count / config.epsilon_period))
    tooth = 0.75 * config.epsilon_period * 2 ** math.ceil(math.log2(periods))
    scheduled = 1 - train_count / tooth
    return max(config.min_epsilon, scheduled - config.epsilon_clipping * success_rate)


def update_chance(success_rate: float, config: WorkerConfig) -> float:
    return max(config.min_update_chance, 1 - success_rate) if config.adaptive_updates else 1.0


class DQN:
    def __init__(self, weights: Weights, config: WorkerConfig, span: int = 1):
        """The worker of a bridge over `span` edges looks further ahead, and remembers more."""
        self.config, self.centre, self.scale, self.span = config, weights.centre, weights.scale, span
        self.gamma, capacity = 1 - (1 - config.gamma) / min(span, 4), config.capacity * min(span, 10)
        self.matrix = np.zeros((5, len(weights.parameters)), np.float32)
        self.matrix[[ONLINE, TARGET, AVERAGE]] = weights.parameters
        self.replay = Replay(capacity, config.priority_alpha if config.prioritized else 0.0)
        self.successes = Replay(config.capacity)
        self.arrivals: Counter[Node] = Counter()
        self._places: dict[Node, int] = {}  # Each node's position in `arrivals`.
        self.success_rate = self.mastery = 0.0  # As Edge has them.
        self.slips: dict[Node, float] = {}  # On slippery ground, the cost of a step into each node off its edge.
        self.stake = math.inf  # What a death loses, in the environment's reward.
        self.updates = self.adam_steps = 0

    @property
    def weights(self) -> Weights:
        return Weights(self.matrix[AVERAGE].copy(), self.centre, self.scale)

    def adopt(self, weights: Weights) -> None:
        self.matrix[[ONLINE, TARGET, AVERAGE]] = weights.parameters

    def store(
        self, experience: Experience, hold: int, steps_after: float = 0.0, legal: np.ndarray | None = None
    ) -> None:
        """Keeps an attempt. `steps_after` is for a demo of part of an edge, which ends that far from the target.

        `legal` [T + 1, A] holds the action masks, if there are any.
        """
        config, rewards, ending = self.config, experience.rewards * self.gamma**steps_after, experience.ending
        inputs = ((experience.inputs - self.centre) * self.scale).clip(-1e4, 1e4).astype(np.float16)
        n_step = 1 if self.slips else config.n_step * min(self.span, 3)  # A slip's cost falls on a row's first step.
        total, discount, reached = n_step_returns(rewards, experience.exploring, self.gamma, n_step)
        last = reached == len(rewards)
        # A time limit bootstraps, unless the worker sees the clock, as it does where targets are held.
        final = ending not in ("cut", "timeout") or (ending == "timeout" and hold > 1)
        for place in experience.places:
            self._places.setdefault(place, len(self._places))
        self.arrivals.update(experience.places)
        deaths = discount / self.gamma * (last & (ending == "died"))
        if ending != "died" and experience.penalties is not None and experience.penalties.any():
            if config.penalty_cost is None:
                shares = np.minimum(1.0, experience.penalties / self.stake)
            else:
                shares = config.penalty_cost * (experience.penalties > 0)
            deaths += n_step_returns(shares, experience.exploring, self.gamma, n_step)[0]
        rows = {
            "inputs": inputs[:-1],
            "action": experience.actions.astype(np.int64),
            "reward": total,
            "death": deaths,
            "discount": discount * ~(last & final),
            "next_inputs": inputs[reached],
            "ceiling": (hold - np.cumsum(experience.rewards) + experience.rewards).astype(np.float32),
            "place": np.array([self._places[place] for place in experience.places]),
        }
        self.replay.add(rows if legal is None else rows | {"legal": legal[:-1], "next_legal": legal[reached]})
        if ending == "arrived" and config.imitation:
            returns = n_step_returns(rewards, np.zeros(len(rewards), bool), self.gamma, len(rewards))[0]
            # A worker that stood still until an exploring action moved it on must not learn to stand still.
            first = np.flatnonzero(experience.exploring).max(initial=0) * config.imitate_tails
            shown = {"inputs": rows["inputs"], "action": rows["action"], "returns": returns}
            self.successes.add({name: column[first:] for name, column in shown.items()})

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Slots, and their transitions, with the rewards that depend on how the worker is doing now."""
        config = self.config
        slots, weight = self.replay.sample(count, rng, config.priority_beta)
        rows = self.replay[slots]
        # A worker that fears death before it can succeed learns to stand still, and never practises.
        death_cost = config.death_cost * self.mastery**4
        rows["reward"] -= death_cost * rows.pop("death")
        place = rows.pop("place")
        if self.slips:
            rows["reward"] -= np.array([self.slips.get(node, 0.0) for node in self._places], np.float32)[place]
        if config.count_bonus:
            rows["reward"] += config.count_bonus / np.sqrt(np.fromiter(self.arrivals.values(), np.float32))[place]
        return slots, rows | {"weight": weight}

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": self.weights,
            "span": self.span,
            "matrix": self.matrix,
            "replay": self.replay.state_dict(),
            "successes": self.successes.state_dict(),
            "arrivals": dict(self.arrivals),
            "counts": (self.updates, self.adam_steps),
        }

    @classmethod
    def from_state_dict(cls, state: dict[str, Any], config: WorkerConfig) -> DQN:
        worker = cls(Weights(*state["weights"]), config, state["span"])
        worker.matrix, worker.arrivals = state["matrix"], Counter(state["arrivals"])
        worker._places = {place: index for index, place in enumerate(worker.arrivals)}
        worker.replay.load_state_dict(state["replay"])
        worker.successes.load_state_dict(state["successes"])
        worker.updates, worker.adam_steps = state["counts"]
        return worker
