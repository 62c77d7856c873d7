"""With continuous actions, one worker serves every edge: a PPO controller that is told which point to make for."""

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
from skills.graph.actor import Actor
from skills.graph.attempt import Experience, Rules
from skills.graph.config import PilotConfig
from skills.graph.crew import Crew, Lesson
from skills.graph.network import Weights


class Pilot:
    """It is paid for each step by how much nearer it gets, so its task is the same on every edge."""

    def __init__(self, rules: Rules, config: PilotConfig, seed: int, device: torch.device):
        self._rules, self._config = rules, config
        actions = ActionCodec(spaces.Box(-1, 1, (rules.controls,)))
        task = Task((rules.inputs,), np.ones(rules.inputs, bool), actions, 1, device)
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
        distance = np.linalg.norm(inputs[:, -self._rules.position :], axis=1)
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


class PilotCrew(Crew):
    """The first crew trains the pilot, as worker 0."""

    def __init__(self, actor: Actor, device: torch.device, seed: int):
        super().__init__(actor, device)
        self._pilot, self._trains = Pilot(actor.rules, actor.config.pilot, seed, device), False

    def learn(
        self, lessons: dict[int, Lesson], keep: set[int], seed: int
    ) -> dict[int, tuple[Weights, dict[str, float]]]:
        if not lessons:
            return {}
        self._trains = True
        statistics = self._pilot.learn([experience for experience, _, _ in lessons[0].experiences])
        return {} if statistics is None else {0: (self._pilot.weights, statistics)}

    def state_dict(self) -> dict[int, Any]:
        return {0: self._pilot.state_dict()} if self._trains else {}

    def load_state_dict(self, state: dict[int, Any]) -> None:
        self._trains = bool(state)
        if state:
            self._pilot.load_state_dict(state[0])
