"""Other people's environments, with no more than it takes to give them Gymnasium's interface."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np


def minatar(game: str) -> gym.Env:
    from minatar.gym import BaseEnv

    return BaseEnv(game, use_minimal_action_set=True)


class DeepSea(gym.Env):
    """bsuite's (Osband et al., 2020). Each cell has its own meaning of the two actions, and only always-right pays."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, size: int = 20):
        from bsuite.environments import deep_sea

        self.sea = deep_sea.DeepSea(size, mapping_seed=0)
        self.observation_space = gym.spaces.Box(0, 1, (size, size))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        return self.sea.reset().observation, {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        step = self.sea.step(action)
        return step.observation, step.reward, step.last(), False, {}


class Crafter(gym.Env):
    """Hafner (2022). Each reset makes a new world."""

    action_space, observation_space = gym.spaces.Discrete(17), gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        import crafter

        super().reset(seed=seed)
        self.game = crafter.Env(seed=int(self.np_random.integers(2**31)))
        return self.game.reset(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        obs, reward, over, _ = self.game.step(action)
        return obs, reward, over, False, {}
