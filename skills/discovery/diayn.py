"""Diversity Is All You Need (Eysenbach et al., 2018): a skill is paid for states that give it away."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from skills.control.agent import Metrics
from skills.core.inputs import Reader
from skills.core.networks import new_network, parameters
from skills.core.optimizer import Optimizer
from skills.core.settings import setting
from skills.core.state import Stateful
from skills.discovery.config import DiscoveryConfig
from skills.discovery.objective import Later


@dataclass(frozen=True)
class DIAYNConfig(DiscoveryConfig):
    discriminator_lr: float = setting(1e-3, "the discriminator's learning rate", above=0)
    discriminator_weight: float = setting(1.0, "weight of the discriminator's loss", low=0)
    discriminator_noise: float = setting(0.3, "on its inputs, in deviations; it falls as learning rates do", low=0)


def diayn_reward(logits: Tensor, code: Tensor) -> Tensor:
    """log q(z | s) - log p(z), for a uniform p. logits, code (one-hot): [B, K]. Returns [B]."""
    return (logits.log_softmax(1) * code).sum(1) + math.log(code.shape[1])


class DIAYN(Stateful):
    """The discriminator reads the state that an action led to."""

    saved = ("network", "optimizer")
    continuous = False

    def __init__(self, features: Reader, config: DIAYNConfig, rng: np.random.Generator, device: torch.device):
        self.config, self.rng, self._plain = config, rng, len(features.flat)
        self.codes = np.eye(config.skills, dtype=np.float32)
        self.network = new_network(
            features.grids, [len(features.flat), *config.hidden, config.skills], "relu", rng, device
        )
        self.optimizer = Optimizer(parameters(self.network), config.discriminator_lr)

    def reward(self, features: Tensor, next_features: Tensor, code: Tensor) -> Tensor:
        return diayn_reward(self.network(next_features, frozen=True), code)

    def update(
        self, features: Tensor, next_features: Tensor, code: Tensor, lr_scale: float, later: Later | None = None
    ) -> Metrics:
        # The paper has no noise. Without it a hair's breadth tells two skills apart, and they stay that close.
        # It fades, so that two skills that came to share a place can still be parted.
        # Pixels get none: noise on them is no distance, and makes pictures unlike those that are rewarded.
        noise = torch.from_numpy(self.rng.standard_normal((len(code), self._plain), np.float32)).to(code.device)
        noise = F.pad(noise, (next_features.shape[1] - self._plain, 0))
        noisy = next_features.add(noise, alpha=self.config.discriminator_noise * lr_scale)
        logits, skill = self.network(noisy), code.argmax(1)
        loss = self.config.discriminator_weight * F.cross_entropy(logits, skill)
        self.optimizer.minimize(loss, lr_scale)
        return {"discriminator/loss": loss, "discriminator/accuracy": (logits.argmax(1) == skill).float()}
