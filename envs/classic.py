"""Gymnasium's classic control tasks."""

from __future__ import annotations

import copy
from typing import Any

import gymnasium as gym

from skills.core.adapter import Adapter


class ClassicControl(Adapter):
    """Nodes are cells of a grid over the observation, coarser where it has more dimensions."""

    @classmethod
    def matches(cls, env: gym.Env) -> bool:
        return type(env.unwrapped).__module__.startswith("gymnasium.envs.classic_control.")

    def default_abstraction(self) -> str:
        return "grid:8" if gym.spaces.flatdim(self.env.observation_space) <= 2 else "grid:3"

    def snapshot(self) -> Any:
        return copy.copy(self.unwrapped.state)

    def restore(self, state: Any) -> None:
        self.unwrapped.state = copy.copy(state)
        self.unwrapped.steps_beyond_terminated = None  # CartPole pays nothing once it believes that it has fallen.
