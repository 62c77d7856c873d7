"""Skills learned by REINFORCE with a baseline (Williams, 1992), from whole episodes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from skills.control.agent import Metrics, Task
from skills.control.on_policy import ActorCritic, OnPolicyConfig
from skills.core.normalizers import normalize
from skills.core.returns import generalized_advantages
from skills.core.state import Stateful
from skills.discovery.config import DiscoveryConfig
from skills.discovery.objective import Episode, Objective, steps_left, transitions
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
        self.task, self.config, self.preprocessing, self.objective, self.rng = (
            task,
            config,
            preprocessing,
            objective,
            rng,
        )
        self.model = ActorCritic(task, OnPolicyConfig(hidden=config.hidden, critic_lr=config.critic_lr), rng)
        self.optimizer = self.model.optimizer(self.model.actor_parameters, config.actor_lr)
        self.updates = 0

    def learn(self, episodes: Sequence[Episode], lr_scale: float) -> Metrics:
        """One step of the policy, then a few of the baseline and of the reward's network."""
        config, model, preprocessing = self.config.reinforce, self.model, self.preprocessing
        rows = transitions(episodes, self.config.gamma)
        tensor = functools.partial(torch.as_tensor, device=self.task.device)
        obs, next_obs = (tensor(preprocessing.inputs(rows[name], rows["code"])) for name in ("obs", "next_obs"))
        moves = [*(tensor(preprocessing.features(rows[name])) for name in ("obs", "next_obs")), tensor(rows["code"])]

        # Rewards come first: a network fitted to these very episodes would pay for their luck.
        reward = self.objective.reward(*moves)
        ended = steps_left(episodes) == 0
        value, next_value = (model.critic(x, frozen=True)[:, 0].cpu().numpy() for x in (obs, next_obs))
        scale = max(1 - self.config.gamma, 1 / self.config.horizon)  # Keeps returns near 1 in size, for the baseline.
        gae = generalized_advantages(
            scale * reward.cpu().numpy(), rows["discount"], ended, value, next_value, config.gae_lambda
        )
        returns = tensor(gae + value)

        barred = preprocessing.codec.barred(rows["obs"])
        policy = model.distribution(model.actor(obs), None if barred is None else tensor(barred))
        policy_loss = -config.policy_weight * (policy.log_prob(tensor(rows["action"])) * normalize(tensor(gae))).mean()
        entropy = policy.entropy().mean()
        entropy_loss = -config.entropy_weight * entropy
        self.optimizer.minimize(policy_loss + entropy_loss, lr_scale)
        self.updates += 1

        for batch in tensor(self.rng.integers(len(obs), size=(config.fit_steps, config.batch_size))):
            baseline_loss = config.baseline_weight * F.mse_loss(model.critic(obs[batch])[:, 0], returns[batch])
            model.critic_optimizer.minimize(baseline_loss, lr_scale)
            features, next_features, code = (part[batch] for part in moves)
            metrics = self.objective.update(features, next_features, code, lr_scale)
        actor: Metrics = {"actor/loss": policy_loss, "actor/entropy_loss": entropy_loss, "actor/entropy": entropy}
        return metrics | actor | {"baseline/loss": baseline_loss, "train/intrinsic_reward": reward}

    def actor_state(self) -> dict[str, Any]:
        return {"network": self.model.actor.export(), "log_std": self.model.log_std.numpy(force=True).copy()}
