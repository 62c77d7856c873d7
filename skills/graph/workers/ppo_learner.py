"""Trains the worker that all edges share when actions are continuous."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from skills.control.agent import Task
from skills.control.ppo import PPO, PPOConfig
from skills.core.actions import ActionCodec
from skills.core.transitions import Transition
from skills.graph.config import SharedPPOConfig
from skills.graph.options import Experience
from skills.graph.workers.network import Weights


class PPOLearner:
    """It is paid for each step by how much nearer it gets, so its task is the same on every edge."""

    def __init__(self, inputs: int, controls: int, position: int, config: SharedPPOConfig, seed: int, device: str):
        """The last `position` inputs are the offset to the point that it makes for."""
        self._position, self._config = position, config
        actions = ActionCodec(spaces.Box(-1, 1, (controls,)))
        task = Task((inputs,), np.ones(inputs, bool), actions, 1, torch.device(device))
        own = {name: getattr(config, name) for name in ("hidden", "gamma", "epochs", "batch_size", "log_std")}
        settings = PPOConfig(**own, actor_lr=config.learning_rate, kl_stop=config.kl_stop)
        self._ppo = PPO(task, settings, np.random.default_rng(seed))
        self._waiting: list[Transition] = []

    @property
    def weights(self) -> Weights:
        model = self._ppo.model
        parameters = torch.cat((model.actor.weights, model.log_std)).numpy(force=True)
        return Weights(parameters, model.observations.shift, model.observations.scale)

    def learn(self, experiences: list[Experience]) -> dict[str, float] | None:
        """Updates once enough steps are waiting, on all of them, since all were made with the present weights."""
        self._waiting += map(self._transitions, experiences)
        count = sum(len(steps.reward) for steps in self._waiting)
        if count < self._config.rollout:
            return None
        columns = [np.concatenate(column)[:, None] for column in zip(*self._waiting, strict=True)]
        # A death also forfeits progress beyond the discount's reach. Charging that at the present pace lets a worker
        # that cannot yet move take risks, and makes one that can careful.
        rewards, deaths = columns[2], columns[4]
        rewards -= deaths * self._config.limit * max(0.0, float(np.mean(rewards * ~deaths)))
        self._waiting, model = [], self._ppo.model
        model.config = dataclasses.replace(model.config, rollout=count)
        for step in zip(*columns, strict=True):
            metrics = self._ppo.observe(Transition(*step), 0.0)
        means = {
            name.replace("/", "_"): float(torch.as_tensor(value).detach().float().mean())
            for name, value in metrics.items()
        }
        return means | {"progress": float(columns[2].mean()), "skipped_steps": 0.0, "max_td_error": 0.0}

    def _transitions(self, experience: Experience) -> Transition:
        inputs, count = experience.inputs, len(experience.actions)
        distance = np.linalg.norm(inputs[:, -self._position :], axis=1)
        last = np.arange(count) == count - 1
        died = last & (experience.ending == "died")
        reward = distance[:-1] - distance[1:] - np.float32(self._config.death_cost) * died
        return Transition(
            inputs[:-1], experience.actions.astype(np.float32), reward, inputs[1:], died, last, np.ones(count)
        )

    def state_dict(self) -> dict[str, Any]:
        return {"ppo": self._ppo.state_dict(), "waiting": self._waiting}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._ppo.load_state_dict(state["ppo"])
        self._waiting = [Transition(*steps) for steps in state["waiting"]]
