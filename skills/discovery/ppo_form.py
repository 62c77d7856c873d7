"""Skills learned by PPO, from each round's own episodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from skills.control.agent import Metrics, Task
from skills.control.ppo import PPO, PPOConfig
from skills.core.state import Stateful
from skills.discovery.config import DiscoveryConfig
from skills.discovery.objective import Episode, Later, Objective
from skills.discovery.on_policy import Played
from skills.discovery.preprocessing import Preprocessing

_FALL = 2.0  # Its least cost, where a usual return is about 1.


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
        own = {name: value for name, value in vars(config.ppo).items() if name != "detours"}
        self.ppo = PPO(task, PPOConfig(**shared, **own, activation="relu"), rng)
        self.updates, self.reward_size = 0, 0.0  # The last is a running root mean square.
        self.waiting: list[Any] = []  # Episodes, all played with the present weights.

    def learn(self, episodes: Sequence[Episode], lr_scale: float) -> Metrics:
        self.waiting += episodes
        episodes = [Episode(*one) for one in self.waiting]
        if sum(len(episode.action) for episode in episodes) < self.config.ppo.rollout:
            return {}
        self.waiting = []
        config, played = self.config, Played(episodes, self.config.gamma, self.preprocessing, self.ppo.model)
        reward = self.objective.reward(*played.moves[:2], played.tensor(played.acting))
        self.updates += 1
        self.reward_size += max(0.05, 1 / self.updates) * (float(reward.square().mean().sqrt()) - self.reward_size)
        scale = max(1 - config.gamma, 1 / config.horizon) ** 0.5 / (self.reward_size + 1e-8)  # For returns near 1.
        paid = scale * reward.cpu().numpy()
        # A fall forfeits half an episode on average, and the discount sees little of that.
        cost = _FALL + max(0.0, float(paid.mean())) * config.horizon / 2
        paid[played.left == 0] -= cost * np.array([episode.fell for episode in episodes])
        metrics = self.ppo.update(played.rollout(paid, config.ppo.gae_lambda), lr_scale)

        size, further = config.ppo.batch_size, np.minimum(played.left, config.span - 1)
        features, next_features, code = played.moves
        for batch in self.rng.integers(len(paid), size=(2 * -(-len(paid) // size), size)):
            later = Later(next_features[batch + further[batch]], played.tensor(1 + further[batch]))
            metrics |= self.objective.update(features[batch], next_features[batch], code[batch], lr_scale, later)
        return metrics | {"train/intrinsic_reward": reward}

    def actor_state(self) -> dict[str, Any]:
        model = self.ppo.model
        return {"network": model.actor.export(), "log_std": model.log_std.numpy(force=True).copy(), "form": "ppo"}
