"""Wrappers that stand between a learner and the user's environment."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.errors import EnvError, describe

Step = tuple[Any, float, bool, bool, dict[str, Any]]
PULSE = SimpleNamespace(count=0)  # Rises with each call to an environment in this process, so that a hang can be seen.


def non_finite(value: Any) -> str | None:
    """The keys that lead to the first NaN or infinity in `value`, such as "['speed']"; None if there is none."""
    if isinstance(value, np.ndarray):
        return "" if value.dtype.kind == "f" and np.count_nonzero(np.isfinite(value)) < value.size else None
    if isinstance(value, float | np.floating):
        return None if math.isfinite(value) else ""
    if isinstance(value, dict | tuple | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if (found := non_finite(part)) is not None:
                return f"[{key!r}]{found}"
    return None


def _require_dict(info: Any) -> None:
    if not isinstance(info, dict):
        raise TypeError(f"its info is a {type(info).__name__}, where Gymnasium asks for a dict")


class Guarded(gym.Wrapper):
    """Turns an exception, a NaN or an infinity from the environment into one message, before anything learns it."""

    def __init__(self, env: gym.Env, name: str):
        super().__init__(env)
        self.name, self.steps = name, 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        PULSE.count += 1
        try:
            obs, info = self.env.reset(seed=seed, options=options)
            _require_dict(info)
        except Exception as error:
            raise EnvError(f"{self.name} failed in reset(), with {describe(error)}") from error
        if (field := non_finite(obs)) is not None:
            raise self._not_finite(f"observation{field}", "at reset")
        return obs, info

    def step(self, action: Any) -> Step:
        self.steps += 1
        PULSE.count += 1
        try:
            obs, raw_reward, terminated, truncated, info = self.env.step(action)
            reward, terminated, truncated = float(raw_reward), bool(terminated), bool(truncated)
            _require_dict(info)
        except Exception as error:
            raise EnvError(f"{self.name} failed at its step {self.steps:,}, with {describe(error)}") from error
        if (field := non_finite(obs)) is not None:
            raise self._not_finite(f"observation{field}", f"at its step {self.steps:,}")
        if not math.isfinite(reward):
            raise self._not_finite("reward", f"at its step {self.steps:,}")
        return obs, reward, terminated, truncated, info

    def _not_finite(self, field: str, when: str) -> EnvError:
        return EnvError(f"{self.name} gave NaN or infinity in its {field} {when}. Make the environment keep it finite.")


class Conditions(gym.Wrapper):
    """Sticky actions and a fixed layout. The seed given to `reset` sets the luck, which a fixed layout does not fix."""

    def __init__(self, env: gym.Env, sticky: float, layout_seed: int | None):
        super().__init__(env)
        self.sticky, self.layout_seed = sticky, layout_seed
        self.previous: Any = None
        self._luck = np.random.default_rng(0)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.previous = None
        if seed is not None:
            self._luck = np.random.default_rng([seed, 1])  # Apart from the stream that the environment draws.
        if self.layout_seed is None:
            return self.env.reset(seed=seed, options=options)
        result = self.env.reset(seed=self.layout_seed, options=options)
        self.unwrapped.np_random = np.random.default_rng(self._luck.integers(2**63))
        return result

    def step(self, action: Any) -> Any:
        if self.previous is None or not self.sticky or self._luck.random() >= self.sticky:
            self.previous = action
        return self.env.step(self.previous)
