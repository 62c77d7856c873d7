"""Deep Deterministic Policy Gradient (Lillicrap et al., 2016)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from skills.control.agent import Metrics, Task
from skills.control.off_policy import ContinuousAgent, ContinuousConfig, make_network, q_values
from skills.core.networks import parameters, polyak
from skills.core.optimizer import Optimizer
from skills.core.settings import setting
from skills.core.transitions import Batch


@dataclass(frozen=True)
class DDPGConfig(ContinuousConfig):
    noise: float = setting(0.2, "standard deviation of exploration, where an axis runs from -1 to 1", low=0)


class DDPG(ContinuousAgent):
    config: DDPGConfig
    saved = ("experience", "noise", "actor", "critic", "targets", "actor_optimizer", "critic_optimizer")

    def __init__(self, task: Task, config: DDPGConfig, rng: np.random.Generator):
        super().__init__(task, config, rng)
        size, rule = task.actions.size, (config.optimizer, config.max_grad_norm)
        self.actor, self.critic = make_network(task, config, rng, size), make_network(task, config, rng, 1, size)
        self.targets = self.actor.frozen_copy(), self.critic.frozen_copy()
        self.actor_optimizer = Optimizer(parameters(self.actor), config.actor_lr, *rule)
        self.critic_optimizer = Optimizer(parameters(self.critic), config.critic_lr, *rule)

    def act(self, obs: np.ndarray, progress: float) -> np.ndarray:
        return self._perturbed(obs, self.config.noise)

    def update(self, batch: Batch, lr_scale: float = 1.0) -> Metrics:
        target_actor, target_critic = self.targets
        (next_q,) = q_values([target_critic], batch.next_obs, target_actor(batch.next_obs).tanh())
        (q,) = q_values([self.critic], batch.obs, batch.action)
        critic_loss = F.mse_loss(q, torch.addcmul(batch.reward, batch.discount, next_q))
        self.critic_optimizer.minimize(critic_loss, lr_scale)

        actor_loss = -q_values([self.critic], batch.obs, self.actor(batch.obs).tanh(), frozen=True)[0].mean()
        self.actor_optimizer.minimize(actor_loss, lr_scale)
        polyak(self.targets, [self.actor, self.critic], self.config.tau)
        return {"critic/loss": critic_loss, "critic/q": q, "actor/loss": actor_loss}
