"""What a discovery method supplies, and the episodes that it learns from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from skills.control.agent import Metrics
from skills.core.networks import Network


class Episode(NamedTuple):
    """One skill's T actions from a reset."""

    code: np.ndarray  # [Z]: one-hot, or a unit vector.
    obs: np.ndarray  # [T + 1, L]: rows.
    action: np.ndarray  # [T, A]
    duration: np.ndarray  # [T]: simulator steps.
    terminated: bool
    task_return: float  # For logs, and to pick a skill for a task. Discovery never learns from it.
    fell: bool = False  # Whether it was ended since the body turned over.
    headings: np.ndarray | None = None  # [T, F]: with a compass, where each action was told to go.


class Later(NamedTuple):
    """For each of a batch's steps, a state that its episode went on to."""

    features: Tensor  # [B, F]
    steps: Tensor  # [B]: how many led there.


def transitions(episodes: Sequence[Episode], gamma: float) -> dict[str, np.ndarray]:
    """The episodes' steps, end to end. `discount` is zero after a termination, but a cut episode bootstraps."""
    rows = []
    for episode in episodes:
        discount = (gamma**episode.duration).astype(np.float32)
        discount[-1] *= not episode.terminated
        code = np.tile(episode.code, (len(discount), 1))
        rows.append((episode.obs[:-1], code, episode.action, discount, episode.obs[1:]))
    columns = map(np.concatenate, zip(*rows, strict=True))
    return dict(zip(("obs", "code", "action", "discount", "next_obs"), columns, strict=True))


def steps_left(episodes: Sequence[Episode]) -> np.ndarray:
    """For each row of `transitions`, how many more its episode has."""
    return np.concatenate([np.arange(len(episode.action))[::-1] for episode in episodes])


class Objective(Protocol):
    """A learned reward. features, next_features: [B, F]. code: [B, Z]."""

    network: Network
    codes: np.ndarray  # [skills, Z]: the numbered skills.
    continuous: bool  # Whether every unit vector is a skill too.

    def reward(self, features: Tensor, next_features: Tensor, code: Tensor) -> Tensor:
        """[B], with no gradient."""

    def update(
        self, features: Tensor, next_features: Tensor, code: Tensor, lr_scale: float, later: Later | None = None
    ) -> Metrics:
        """One gradient step."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
