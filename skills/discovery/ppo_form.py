"""Skills learned by PPO, from each round's own episodes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from skills.control.agent import Metrics, Task
from skills.control.on_policy import Rollout
from skills.control.ppo import PPO, PPOConfig
from skills.core.normalizers import normalize
from skills.core.returns import generalized_advantages
from skills.core.state import Stateful
from skills.discovery.config import DiscoveryConfig
from skills.discovery.objective import Episode, Later, Objective, steps_left, transitions
from skills.discovery.preprocessing import Preprocessing

_FALL = 2.0  # Its cost, where a usual return is about 1.


class PPOForm(Stateful):
    saved = ("ppo", "updates", "reward_size", "waiting")
    episodes = 16  # In a round, by default.
    noise_correlation = wander = 0.0  # The gradient holds only for actions drawn from the policy itself.

    def __init__(
        self,
        task: Task,
        config: DiscoveryConfig,
        preprocessing: Preprocessing,
        objective: Objective,
        rng: np.random.Generator,
    ):
        self.config, self.preprocessing, self.objective, self.rng = config, preprocessing, objective, rng
        shared = {name: getattr(config, name) for name in ("hidden", "actor_lr", "critic_lr")}
        self.ppo = PPO(task, PPOConfig(**shared, **vars(config.ppo), activation="relu"), rng)
        self.updates, self.reward_size = 0, 0.0  # The last is a running root mean square.
        self.waiting: list[Any] = []  # Episodes, all played with the present weights.
        self._tensor = functools.partial(torch.as_tensor, device=task.device)

    def learn(self, episodes: Sequence[Episode], lr_scale: float) -> Metrics:
        self.waiting += episodes
        episodes = [Episode(*one) for one in self.waiting]
        if sum(len(episode.action) for episode in episodes) < self.config.ppo.rollout:
            return {}
        self.waiting = []
        config, preprocessing, tensor, critic = self.config, self.preprocessing, self._tensor, self.ppo.model.critic
        rows, left = transitions(episodes, config.gamma), steps_left(episodes)
        obs, next_obs = (tensor(preprocessing.inputs(rows[name], rows["code"])) for name in ("obs", "next_obs"))
        features, next_features = (tensor(preprocessing.features(rows[name])) for name in ("obs", "next_obs"))
        code = tensor(rows["code"])

        # Rewards come first: a network fitted to these very episodes would pay for their luck.
        reward = self.objective.reward(features, next_features, code)
        self.updates += 1
        self.reward_size += max(0.05, 1 / self.updates) * (float(reward.square().mean().sqrt()) - self.reward_size)
        scale = max(1 - config.gamma, 1 / config.horizon) ** 0.5 / (self.reward_size + 1e-8)  # For returns near 1.
        value, next_value = (critic(x, frozen=True)[:, 0].cpu().numpy() for x in (obs, next_obs))
        paid = scale * reward.cpu().numpy()
        paid[left == 0] -= _FALL * np.array([episode.fell for episode in episodes])
        gae = generalized_advantages(paid, rows["discount"], left == 0, value, next_value, config.ppo.gae_lambda)
        barred = preprocessing.codec.barred(rows["obs"])
        columns = tensor(rows["action"]), normalize(tensor(gae)), tensor(gae + value)
        metrics = self.ppo.update(Rollout(obs, *columns, None if barred is None else tensor(barred)), lr_scale)

        size, further = config.ppo.batch_size, np.minimum(left, config.span - 1)
        for batch in self.rng.integers(len(obs), size=(2 * -(-len(obs) // size), size)):
            later = Later(next_features[batch + further[batch]], tensor(1 + further[batch]))
            metrics |= self.objective.update(features[batch], next_features[batch], code[batch], lr_scale, later)
        return metrics | {"train/intrinsic_reward": reward}

    def actor_state(self) -> dict[str, Any]:
        model = self.ppo.model
        return {"network": model.actor.export(), "log_std": model.log_std.numpy(force=True).copy(), "form": "ppo"}
