"""Trains the flat worker: the DQN of `skills train`, or its SAC where actions are continuous."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from skills.abstraction import nodes
from skills.control.agent import Task
from skills.control.dqn import DQN, DQNConfig
from skills.control.sac import SAC, SACConfig
from skills.core.actions import ActionCodec
from skills.core.inputs import Reader
from skills.core.networks import polyak
from skills.core.rows import RowCodec
from skills.core.state import Stateful
from skills.graph.config import FlatConfig
from skills.graph.messages import Trace
from skills.graph.options import TaskSpec
from skills.graph.workers.losses import n_step_returns

_GROUP, _TARGET_PERIOD = 8, 48  # In updates.
_REPLAY_BYTES = 200_000_000


class FlatLearner(Stateful):
    saved = ("agent", "average", "rng", "updates", "paid", "squares", "centre", "scale")

    def __init__(self, task: TaskSpec, config: FlatConfig, seed: int, device: str):
        self._task, self._config, self.rng = task, config, np.random.default_rng([seed, 2])
        size = self._size = task.features - task.masked * task.actions
        actions = ActionCodec(spaces.Box(-1, 1, (task.controls,)) if task.controls else spaces.Discrete(task.actions))
        reader = Reader(RowCodec(spaces.Box(-np.inf, np.inf, (size,)), None, actions if task.masked else None))
        own = Task((size,), np.zeros(size, bool), actions, 1, torch.device(device), reader)
        shared: dict[str, Any] = {"hidden": config.hidden, "batch_size": 128}
        shared["replay_size"] = min(config.capacity, _REPLAY_BYTES // (8 * size + 32))
        self.agent: Any = (
            SAC(own, SACConfig(**shared, tau=0.01), self.rng)
            if task.controls
            else DQN(own, DQNConfig(**shared, advantage=config.advantage), self.rng)
        )
        self._acting: Any = getattr(self.agent, "actor" if task.controls else "online")
        self.average = self._acting.frozen_copy()
        self.updates, self.paid, self.squares = 0, 0, 0.0  # The last two are of the rewards that are not 0.
        self.centre, self.scale = np.zeros(size, np.float32), np.ones(size, np.float32)

    @property
    def stored(self) -> int:
        return len(self.agent.experience.replay)

    @property
    def policy_state(self) -> dict[str, Any]:
        shapes, weights = list(itertools.pairwise(self.average.sizes)), self.average.weights.cpu().numpy().copy()
        return {"shapes": shapes, "weights": weights, "centre": self.centre, "scale": self.scale}

    def add(self, trace: Trace) -> None:
        task, count, config = self._task, len(trace.actions), self._config
        rows, rewards = trace.features[:, : self._size], trace.rewards
        if (legal := task.legal(trace.features)) is not None:
            rows = np.hstack((rows, np.packbits(~legal & legal.any(axis=1, keepdims=True), axis=1)), dtype=np.float32)
        # Where steps cost, to count a lost life as the end would make it a relief.
        final = trace.harmful * (task.step_cost == 0)
        final[-1] |= bool(nodes.ending_of(trace.places[-1]))
        cuts = np.append(False, final[:-1])
        if self.updates and not task.controls:  # What follows an action that it would not take says little of its own.
            values = self.average.predict((trace.features[:-1, : self._size] - self.centre) * self.scale)[
                :, : task.actions
            ]
            cuts |= trace.actions != (values if legal is None else np.where(legal[:-1], values, -np.inf)).argmax(1)
        total, discount, reached = n_step_returns(rewards, cuts, config.gamma, config.n_step)
        actions = trace.actions.reshape(count, -1)
        columns = {
            "obs": rows[:-1],
            "action": actions.clip(-1, 1).astype(np.float32) if task.controls else actions.astype(np.int64),
            "reward": total,
            "discount": discount * ~final[reached - 1],
            "next_obs": rows[reached],
        }
        replay = self.agent.experience.replay
        replay.add({name: column[-replay.capacity :] for name, column in columns.items()})
        self.paid, self.squares = self.paid + int(np.count_nonzero(rewards)), self.squares + float(rewards.dot(rewards))

    def train(self, updates: int, lr_scale: float) -> dict[str, float]:
        agent, metrics = self.agent, {}
        self._normalize()
        for _ in range(updates // _GROUP):
            self.updates += _GROUP
            if self._task.controls:
                for _ in range(_GROUP):
                    metrics = agent.update(agent.experience.sample(), lr_scale)
            else:
                metrics = agent.update(_GROUP, 1.0, lr_scale)
                if self.updates % _TARGET_PERIOD == 0:
                    polyak([agent.target], [agent.online], 1.0)
            polyak([self.average], [self._acting], max(0.05, _GROUP / self.updates))
        return {"flat_q": float(metrics["critic/q"].detach().mean())} if metrics else {}

    def _normalize(self) -> None:
        """Rewards that are not 0 get a size of about 1, and no feature a spread above 1."""
        experience = self.agent.experience
        rows = experience.replay.columns["obs"][self.rng.integers(self.stored, size=512), : self._size]
        share = max(0.02, _GROUP / (self.updates + _GROUP))
        self.centre = (self.centre + share * (rows.mean(0) - self.centre)).astype(np.float32)
        self.scale = (self.scale + share * (1 / np.maximum(rows.std(0), 1) - self.scale)).astype(np.float32)
        observations, rewards = experience.observations, experience.rewards
        observations.count, observations.shift, observations.scale = 1, self.centre, self.scale
        rewards.count, rewards.sum_of_squares = self.paid, self.squares
