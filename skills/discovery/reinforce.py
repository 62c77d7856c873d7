"""Skills learned by REINFORCE with a baseline (Williams, 1992), from whole episodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch.nn.functional as F

from skills.control.agent import Metrics, Task
from skills.control.on_policy import ActorCritic, OnPolicyConfig
from skills.core.state import Stateful
from skills.discovery.config import DiscoveryConfig
from skills.discovery.objective import Episode, Objective
from skills.discovery.on_policy import Played
from skills.discovery.preprocessing import Preprocessing


class Reinforce(Stateful):
    saved = ("model", "optimizer", "updates")
    episodes = 8  # In a round, by default.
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
        self.model = ActorCritic(task, OnPolicyConfig(hidden=config.hidden, critic_lr=config.critic_lr), rng)
        self.optimizer = self.model.optimizer(self.model.actor_parameters, config.actor_lr)
        self.updates = 0

    def learn(self, episodes: Sequence[Episode], lr_scale: float) -> Metrics:
        """One step of the policy, then a few of the baseline and of the reward's network."""
        config, model = self.config.reinforce, self.model
        played = Played(episodes, self.config.gamma, self.preprocessing, model)
        reward = self.objective.reward(*played.moves)
        scale = max(1 - self.config.gamma, 1 / self.config.horizon)  # Keeps returns near 1 in size, for the baseline.
        obs, action, advantage, returns, barred = played.rollout(scale * reward.cpu().numpy(), config.gae_lambda)

        policy = model.distribution(model.actor(obs), barred)
        policy_loss = -config.policy_weight * (policy.log_prob(action) * advantage).mean()
        entropy = policy.entropy().mean()
        entropy_loss = -config.entropy_weight * entropy
        self.optimizer.minimize(policy_loss + entropy_loss, lr_scale)
        self.updates += 1

        for batch in played.tensor(self.rng.integers(len(obs), size=(config.fit_steps, config.batch_size))):
            baseline_loss = config.baseline_weight * F.mse_loss(model.critic(obs[batch])[:, 0], returns[batch])
            model.critic_optimizer.minimize(baseline_loss, lr_scale)
            features, next_features, code = (part[batch] for part in played.moves)
            metrics = self.objective.update(features, next_features, code, lr_scale)
        actor: Metrics = {"actor/loss": policy_loss, "actor/entropy_loss": entropy_loss, "actor/entropy": entropy}
        return metrics | actor | {"baseline/loss": baseline_loss, "train/intrinsic_reward": reward}

    def actor_state(self) -> dict[str, Any]:
        return {"network": self.model.actor.export(), "log_std": self.model.log_std.numpy(force=True).copy()}
