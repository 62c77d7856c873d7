"""What every flat controller is, and the settings that all of them have."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from skills.control.encoder import EncodedNet
from skills.core.actions import ActionCodec
from skills.core.inputs import Inputs, Reader
from skills.core.networks import CPU, Activation, Network, diverged, new_network
from skills.core.normalizers import ObservationNormalizer
from skills.core.optimizer import Rule
from skills.core.pixels import SMALLEST_SIDE
from skills.core.rows import RowCodec
from skills.core.settings import setting
from skills.core.transitions import Transition

# A tensor stands for its mean, which is taken only if it is logged.
Metrics = dict[str, Tensor | float]


def finite_means(metrics: Metrics, network: dict[str, Any]) -> dict[str, float]:
    """The metrics as numbers. Raises if one is not finite, or a weight of the exported network, before it is saved."""
    means = {name: _mean(value) for name, value in metrics.items()}
    for name, value in (means | {"the policy's weights": _mean(network.get("head", network)["weights"])}).items():
        if not math.isfinite(value):
            raise diverged(name)
    return means


def _mean(value: Tensor | float) -> float:
    return value.detach().mean().item() if isinstance(value, Tensor) else value


@dataclass(frozen=True)
class AgentConfig:
    envs: int = setting(1, "copies of the environment; at least --workers", low=1, high=4096)
    gamma: float = setting(0.99, "discount for each simulator step", low=0, high=1)
    hidden: tuple[int, ...] = setting((256, 256), "widths of the hidden layers", low=1, high=8192)
    activation: Activation = setting("relu", "of the hidden layers; over images or planes it is always relu")
    optimizer: Rule = setting("adam", "for every network")
    final_lr_scale: float = setting(0.1, "learning rates fall linearly to this share of their start", above=0, high=1)
    max_grad_norm: float | None = setting(None, "cut each gradient to this length", above=0)
    normalize_observations: bool = setting(True, "standardise Box features by their running mean and variance")
    normalize_returns: bool = setting(False, "scale rewards so that discounted returns are about 1 in size")
    frames: int = setting(4, "images: how many of the latest the network sees", low=1, high=64)
    image_size: int = setting(84, "images: longer sides are shrunk to this", low=SMALLEST_SIDE)
    grey: bool = setting(True, "images: turn RGB to grey")
    encoder: str | None = setting(None, "a torch module that reads the observation first, as module:Class")
    bonus: Literal["none", "rnd"] = setting("none", "a reward for novelty, which stays out of tests and the score")
    bonus_weight: float = setting(0.5, "the bonus of a usual step; it falls to 0 over the run", above=0)
    over: str | None = setting(None, "a discovery run, whose frozen skills are the actions")
    hold: int | None = setting(None, "with --over: steps that a skill lasts; ten of its own actions if unset", low=1)
    shaping: float = setting(0.1, "with --over METRA's skills: the most paid for nearing a desired_goal", low=0)
    finetune: str | None = setting(None, "a discovery run; start from its skill that scores best here")
    skill: int | None = setting(None, "with --finetune: start from this skill, and try no others", low=0)

    def lr_scale(self, progress: float) -> float:
        return 1 + (self.final_lr_scale - 1) * progress


def inherited(config: Any, name: str, default: Any) -> Any:
    """A setting of the dataclass `config`, with another default."""
    return dataclasses.field(default=default, metadata=config.__dataclass_fields__[name].metadata)


class Task(NamedTuple):
    """What an agent is told of its environments."""

    shape: tuple[int]  # How many plain numbers a network reads, after any grids.
    continuous: np.ndarray  # [D]: which features may be standardised.
    actions: ActionCodec
    envs: int
    device: torch.device = CPU
    reader: Reader | None = None  # Of the rows that observations come in. Without one, a row is the plain numbers.
    encoder: Any = None  # The user's, as EncodedNet takes it.

    @property
    def grids(self) -> list[tuple[int, int, int]]:
        return self.reader.grids if self.reader else []

    def network(
        self,
        sizes: Sequence[int],
        activation: Activation,
        rng: np.random.Generator,
        gain: float | None = None,
        narrow: bool = True,
    ) -> Network:
        """One that reads an observation, and whatever else `sizes[0]` counts."""
        if self.encoder is not None:
            return EncodedNet(self.encoder, self.grids, self.shape[0], sizes, rng, self.device, gain)
        return new_network(self.grids, sizes, activation, rng, self.device, gain, narrow)

    def inputs(self, normalizer: ObservationNormalizer) -> Inputs:
        reader = self.reader or Reader(RowCodec(spaces.Box(-np.inf, np.inf, self.shape)))
        return Inputs(reader, normalizer, self.envs)


class Agent(Protocol):
    """Built from a Task, a config and a numpy generator. It steps no environment and opens no file."""

    def act(self, obs: np.ndarray, progress: float) -> np.ndarray:
        """Legal exploring actions [N, A], as ActionCodec has them. `progress` runs from 0 to 1, for schedules."""

    def observe(self, transition: Transition, progress: float) -> Metrics:
        """Takes in what followed the last `act`, and learns if it is time to."""

    def policy_state(self) -> dict[str, Any]:
        """Its part of a ControllerPolicy's state."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def cut_episodes(agent: Agent) -> None:
    """Tells the agent's parts that the episodes under way will not go on, as if a time limit had ended them."""
    for part in vars(agent).values():
        if hasattr(part, "cut_episodes"):
            part.cut_episodes()
