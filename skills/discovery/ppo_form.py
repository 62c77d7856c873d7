"""Skills learned by PPO, from each round's own episodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from skills.control.agent import Metrics, Task
from skills.control.ppo import PPO, PPOConfig
from skills.core.state import Stateful
from skills.discovery.config import DiscoveryConfig
from skills.discovery.objective import Episode, Later, Objective
from skills.discovery.on_policy import Played
from skills.discovery.preprocessing import Preprocessing

_FALL = 2.0  # Its least cost, where a usual return is about 1.


class PPOForm(Stateful):
    saved = ("ppo", "updates", "reward_size", "waiting", "earlier")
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
        own = {name: value for name, value in vars(config.ppo).items() if name not in ("fit_rollouts", "compass")}
        self.ppo = PPO(task, PPOConfig(**shared, **own, activation="relu"), rng)
        self.updates, self.reward_size = 0, 0.0  # The last is a running root mean square.
        self.waiting: list[Any] = []  # Episodes, all played with the present weights.
        self.earlier: list[Any] = []  # What the objective learned from in the last rollouts.

    def learn(self, episodes: Sequence[Episode], lr_scale: float) -> Metrics:
        self.waiting += episodes
        episodes = [Episode(*one) for one in self.waiting]
        if sum(len(episode.action) for episode in episodes) < self.config.ppo.rollout:
            return {}
        self.waiting = []
        config, played = self.config, Played(episodes, self.config.gamma, self.preprocessing, self.ppo.model)
        reward = played.along_headings() if config.ppo.compass else self.objective.reward(*played.moves)
        self.updates += 1
        self.reward_size += max(0.05, 1 / self.updates) * (float(reward.square().mean().sqrt()) - self.reward_size)
        scale = max(1 - config.gamma, 1 / config.horizon) ** 0.5 / (self.reward_size + 1e-8)  # For returns near 1.
        paid = scale * reward.cpu().numpy()
        # A fall forfeits half an episode on average, and the discount sees little of that.
        cost = _FALL + max(0.0, float(paid.mean())) * config.horizon / 2
        paid[played.left == 0] -= cost * np.array([episode.fell for episode in episodes])
        metrics = self.ppo.update(played.rollout(paid, config.ppo.gae_lambda), lr_scale)

        return metrics | self._fit_objective(played, lr_scale) | {"train/intrinsic_reward": reward}

    def _fit_objective(self, played: Played, lr_scale: float) -> Metrics:
        """As many rows as two passes over this rollout. From one rollout alone, it forgets places that are rare."""
        config, count = self.config.ppo, len(played.left)
        further = np.minimum(played.left, self.config.span - 1)
        later = played.moves[1][np.arange(count) + further], played.tensor(1 + further)
        rollouts = [*self.earlier, (*played.moves, *later)]
        self.earlier = rollouts if len(rollouts) < config.fit_rollouts else rollouts[1:]
        columns = [torch.cat([played.tensor(part) for part in parts]) for parts in zip(*rollouts, strict=True)]
        for batch in self.rng.integers(len(columns[0]), size=(2 * -(-count // config.batch_size), config.batch_size)):
            features, next_features, code, *ahead = (column[batch] for column in columns)
            metrics = self.objective.update(features, next_features, code, lr_scale, Later(*ahead))
        return metrics

    def actor_state(self) -> dict[str, Any]:
        model = self.ppo.model
        state = {"network": model.actor.export(), "log_std": model.log_std.numpy(force=True).copy()}
        return state | {"form": "ppo", "compass": self.config.ppo.compass}
