"""METRA (Park et al., 2023): a skill is paid for moving its own way in a space where distance is time."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from skills.control.agent import Metrics
from skills.core.inputs import Reader
from skills.core.networks import new_network, parameters
from skills.core.optimizer import Optimizer
from skills.core.settings import setting
from skills.core.state import Stateful
from skills.discovery.config import DiscoveryConfig, SACFormConfig
from skills.discovery.objective import Later


@dataclass(frozen=True)
class METRAConfig(DiscoveryConfig):
    sac: SACFormConfig = field(default_factory=lambda: SACFormConfig(tune_temperature=True, wander=0.8))
    dimensions: int | None = setting(
        None, "learn continuous skills of this many dimensions; --skills of them get numbers", low=2, high=256
    )
    ring: bool = setting(False, "numbered skills are evenly spaced directions in a plane, and not each an axis")
    encoder_lr: float = setting(1e-3, "the learning rate of the encoder and of the dual variable", above=0)
    dual: float = setting(30.0, "starting weight of the constraint on a step's length", above=0)
    slack: float = setting(1e-3, "how far inside the constraint a step still gains", above=0)


def centred(code: Tensor) -> Tensor:
    """One-hot rows [B, K] with -1 / (K - 1) in place of 0, so that the skills' directions add up to nothing."""
    return (code * code.shape[1] - 1) / (code.shape[1] - 1)


def encoder_loss(
    move: Tensor, direction: Tensor, dual: Tensor, slack: float, pace: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Minus the encoder's objective, and the mean constraint, which is negative where steps are too long.

    move, which is phi(s') - phi(s), and direction: [B, D]. As in the authors' code, squares are averaged over D.
    `pace` [B, D] is the mean move over more steps, which is then what the direction is compared with.
    """
    constraint = (1 - move.square().mean(1)).clamp(max=slack).mean()
    return -(((move if pace is None else pace) * direction).sum(1).mean() + dual * constraint), constraint.detach()


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scaled to length 1 along the last axis. Zero stays zero."""
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)).astype(np.float32)


class METRA(Stateful):
    saved = ("network", "optimizer", "log_dual", "dual_optimizer", "codes")

    def __init__(self, features: Reader, config: METRAConfig, rng: np.random.Generator, device: torch.device):
        self.config, self.continuous = config, config.dimensions is not None
        if config.dimensions is None and not config.ring:
            self.codes = np.eye(config.skills, dtype=np.float32)
        elif config.dimensions in (None, 2):
            angles = np.linspace(0, 2 * math.pi, config.skills, endpoint=False)
            self.codes = unit(np.stack([np.cos(angles), np.sin(angles)], 1))
        else:
            self.codes = unit(rng.standard_normal((config.skills, config.dimensions)))
        sizes = [len(features.flat), *config.hidden, self.codes.shape[1]]
        self.network = new_network(features.grids, sizes, "relu", rng, device)
        self.log_dual = torch.tensor([math.log(config.dual)], device=device)
        self.optimizer = Optimizer(parameters(self.network), config.encoder_lr)
        self.dual_optimizer = Optimizer([self.log_dual], config.encoder_lr)

    def reward(self, features: Tensor, next_features: Tensor, code: Tensor) -> Tensor:
        before, after = self.network(torch.cat([features, next_features]), frozen=True).chunk(2)
        return ((after - before) * self._direction(code)).sum(1)

    def update(
        self, features: Tensor, next_features: Tensor, code: Tensor, lr_scale: float, later: Later | None = None
    ) -> Metrics:
        """Moves add up along an episode, so their mean over many steps is the same objective with less noise."""
        states = (features, next_features, *(later[:1] if later else ()))
        before, after, *further = self.network(torch.cat(states)).chunk(len(states))
        pace, dual = (further[0] - before) / later.steps[:, None] if later else None, self.log_dual[0].exp()
        loss, constraint = encoder_loss(after - before, self._direction(code), dual, self.config.slack, pace)
        self.optimizer.minimize(loss, lr_scale)
        self.dual_optimizer.step([constraint[None]], lr_scale)  # This is the gradient of log_dual * constraint.
        return {"encoder/loss": loss, "encoder/constraint": constraint, "encoder/dual": dual}

    def _direction(self, code: Tensor) -> Tensor:
        return code if self.continuous or self.config.ring else centred(code)
