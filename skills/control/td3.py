"""Twin Delayed DDPG (Fujimoto et al., 2018)."""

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
class TD3Config(ContinuousConfig):
    noise: float = setting(0.2, "standard deviation of exploration, where an axis runs from -1 to 1", low=0)
    actor_delay: int = setting(2, "critic updates for each update of the actor and the targets", low=1)
    target_noise: float = setting(0.2, "standard deviation of the noise that smooths target actions", low=0)
    target_noise_clip: float = setting(0.5, "largest size of that noise", low=0)


class TD3(ContinuousAgent):
    config: TD3Config
    saved = ("experience", "noise", "actor", "critics", "targets", "actor_optimizer", "critic_optimizer")

    def __init__(self, task: Task, config: TD3Config, rng: np.random.Generator):
        super().__init__(task, config, rng)
        size, rule = task.actions.size, (config.optimizer, config.max_grad_norm)
        self.actor = make_network(task, config, rng, size)
        self.critics = tuple(make_network(task, config, rng, 1, size) for _ in range(2))
        self.targets = tuple(network.frozen_copy() for network in (self.actor, *self.critics))
        self.actor_optimizer = Optimizer(parameters(self.actor), config.actor_lr, *rule)
        self.critic_optimizer = Optimizer(parameters(*self.critics), config.critic_lr, *rule)

    def act(self, obs: np.ndarray, progress: float) -> np.ndarray:
        return self._perturbed(obs, self.config.noise)

    def update(self, batch: Batch, lr_scale: float = 1.0) -> Metrics:
        metrics = self.update_critics(batch, lr_scale)
        if self.critic_optimizer.steps % self.config.actor_delay == 0:
            metrics |= self.update_actor(batch, lr_scale)
        return metrics

    def update_critics(self, batch: Batch, lr_scale: float = 1.0) -> Metrics:
        config, (target_actor, *target_critics) = self.config, self.targets
        noise = config.target_noise * self.rng.standard_normal(batch.action.shape, np.float32)
        smoothing = torch.from_numpy(noise.clip(-config.target_noise_clip, config.target_noise_clip))
        next_action = (target_actor(batch.next_obs).tanh() + smoothing.to(batch.action.device)).clamp(-1, 1)
        next_q = torch.minimum(*q_values(target_critics, batch.next_obs, next_action))
        target = torch.addcmul(batch.reward, batch.discount, next_q)
        first, second = q_values(self.critics, batch.obs, batch.action)
        loss = F.mse_loss(first, target) + F.mse_loss(second, target)
        self.critic_optimizer.minimize(loss, lr_scale)
        return {"critic/loss": loss, "critic/q": first}

    def update_actor(self, batch: Batch, lr_scale: float = 1.0) -> Metrics:
        loss = -q_values(self.critics[:1], batch.obs, self.actor(batch.obs).tanh(), frozen=True)[0].mean()
        self.actor_optimizer.minimize(loss, lr_scale)
        polyak(self.targets, [self.actor, *self.critics], self.config.tau)
        return {"actor/loss": loss}
