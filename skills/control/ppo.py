"""Proximal Policy Optimization (Schulman et al., 2017)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from skills.control.agent import Metrics, Task
from skills.control.on_policy import ActorCritic, OnPolicyConfig, Rollout
from skills.core.losses import adapt_kl_weight, clipped_surrogate_loss
from skills.core.settings import setting
from skills.core.state import Stateful
from skills.core.transitions import Transition


@dataclass(frozen=True)
class PPOConfig(OnPolicyConfig):
    actor_lr: float = setting(5e-4, "the actor's learning rate", above=0)
    epochs: int = setting(10, "passes over each rollout", low=1)
    batch_size: int = setting(256, "most rows in a gradient step", low=1)
    clip: float = setting(0.2, "how far from 1 a probability ratio may gain", above=0)
    entropy_weight: float = setting(0.0, "weight of the entropy bonus", low=0)
    kl_stop: float | None = setting(None, "the actor stops after an epoch that ends above this KL", above=0)
    kl_target: float | None = setting(None, "add a KL penalty, whose weight adapts to hold this KL", above=0)


class PPO(Stateful):
    saved = ("model", "optimizer", "kl_weight")

    def __init__(self, task: Task, config: PPOConfig, rng: np.random.Generator):
        self.config, self.model = config, ActorCritic(task, config, rng)
        self.optimizer = self.model.optimizer(self.model.actor_parameters, config.actor_lr)
        self.kl_weight = 1.0

    def act(self, obs: np.ndarray, progress: float) -> np.ndarray:
        return self.model.act(obs)

    def observe(self, transition: Transition, progress: float) -> Metrics:
        rollout = self.model.gather(transition)
        return {} if rollout is None else self.update(rollout, self.config.lr_scale(progress))

    def policy_state(self) -> dict[str, Any]:
        return self.model.policy_state()

    def update(self, rollout: Rollout, lr_scale: float = 1.0) -> Metrics:
        config, model, (obs, action, advantage, _) = self.config, self.model, rollout
        with torch.no_grad():
            old = model.distribution(model.actor(obs))
            old_log_prob = old.log_prob(action)

        @torch.no_grad()
        def divergence() -> float:
            return old.kl(model.distribution(model.actor(obs))).mean().item()

        epochs = 0
        while epochs < config.epochs and not (epochs and config.kl_stop and divergence() > config.kl_stop):
            epochs += 1
            for rows in model.minibatches(len(obs), config.batch_size):
                new = model.distribution(model.actor(obs[rows]))
                log_prob = new.log_prob(action[rows])
                loss = clipped_surrogate_loss(log_prob, old_log_prob[rows], advantage[rows], config.clip)
                if config.entropy_weight:
                    loss = loss - config.entropy_weight * new.entropy().mean()
                if config.kl_target:
                    loss = loss + self.kl_weight * old.rows(rows).kl(new).mean()
                self.optimizer.minimize(loss, lr_scale)

        kl = divergence()
        metrics: Metrics = {"actor/loss": loss, "actor/entropy": old.entropy(), "actor/kl": kl, "actor/epochs": epochs}
        if config.kl_target:
            metrics["actor/kl_weight"] = self.kl_weight = adapt_kl_weight(self.kl_weight, kl, config.kl_target)
        return metrics | model.fit_critic(rollout, config.epochs, config.batch_size, lr_scale)
