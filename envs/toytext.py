"""Gymnasium's Taxi, FrozenLake and CliffWalking."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.adapter import Adapter

_MODULES = tuple(f"gymnasium.envs.toy_text.{name}" for name in ("taxi", "frozen_lake", "cliffwalking"))


class ToyText(Adapter):
    """Every state is a node. Its number is decoded, so that the same move has the same name all over the map."""

    privileged = "the map's shape"

    def __init__(self, env: gym.Env):
        super().__init__(env)
        game = self.unwrapped
        self._shape = (5, 5, 5, 4) if hasattr(game, "decode") else getattr(game, "shape", None) or game.desc.shape
        self._offsets = np.cumsum((0, *self._shape[:-1]))

    @classmethod
    def matches(cls, env: gym.Env) -> bool:
        return type(env.unwrapped).__module__ in _MODULES and env.observation_space == env.unwrapped.observation_space

    def abstract(self, obs: Any, info: dict[str, Any]) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(obs, self._shape)))

    def name(self, node: tuple[int, ...]) -> str:
        labels = ("row", "column", "passenger", "destination")
        return ", ".join(f"{label} {value}" for label, value in zip(labels, node, strict=False))

    def place(self, node: tuple[int, ...]) -> tuple[str, float, float]:
        return "grid", (node[1] + 0.5) / self._shape[1], (node[0] + 0.5) / self._shape[0]

    def features(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
        one_hot = np.zeros(sum(self._shape), np.float32)
        one_hot[self._offsets + np.unravel_index(obs, self._shape)] = 1.0
        return one_hot

    def snapshot(self) -> tuple[int, bool]:
        return int(self.unwrapped.s), bool(getattr(self.unwrapped, "fickle_step", False))

    def restore(self, state: tuple[int, bool]) -> None:
        self.unwrapped.s, self.unwrapped.fickle_step = state
