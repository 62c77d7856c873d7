"""Copies of an environment, stepped together, in this process or spread over several."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.actions import ActionCodec
from skills.core.transitions import REWARDS, Transition
from skills.runtime.episodes import seed_globals
from skills.runtime.processes import Child, Host, Local, call_all

Encoder = Callable[[Any], np.ndarray]


class _Group:
    """The environments of one process."""

    def __init__(self, make_env: Callable[[], gym.Env], encode: Encoder, gamma: float, count: int):
        self._envs, self._encode, self._gamma = [make_env() for _ in range(count)], encode, gamma

    def reset(self, seeds: Sequence[int]) -> list[np.ndarray]:
        seed_globals(seeds[0])
        return [self._encode(env.reset(seed=seed)[0]) for env, seed in zip(self._envs, seeds, strict=True)]

    def step(self, actions: Sequence[Any]) -> list[tuple[Any, ...]]:
        rows = []
        for env, action in zip(self._envs, actions, strict=False):
            obs, reward, terminated, truncated, info = env.step(action)
            next_obs = self._encode(obs)
            first_obs = self._encode(env.reset()[0]) if terminated or truncated else None
            discounted, duration = reward, 1
            if parts := info.get(REWARDS):
                discounted, duration = sum(part * self._gamma**time for time, part in enumerate(parts)), len(parts)
            rows.append((next_obs, discounted, terminated, truncated, duration, reward, first_obs))
        return rows

    def set_hold(self, steps: int) -> None:
        for env in self._envs:
            env.set_wrapper_attr("hold", steps)

    def close(self) -> None:
        for env in self._envs:
            env.close()


class Collector:
    """Steps `count` environments, and resets each as its episode ends. The number of workers changes no result.

    `obs` [N, ...] holds the encoded observations to act on. `episodes` gains the return and the length, in simulator
    steps, of each episode that ends, and is the caller's to empty.
    """

    def __init__(
        self,
        make_env: Callable[[], gym.Env],
        encode: Encoder,
        actions: ActionCodec,
        count: int,
        workers: int,
        gamma: float,
    ):
        self._actions = actions
        self._shares = [slice(count * n // workers, count * (n + 1) // workers) for n in range(workers)]
        own, *others = (functools.partial(_Group, make_env, encode, gamma, s.stop - s.start) for s in self._shares)
        self._hosts: list[Host] = [Local(own()), *map(Child, others)]
        self._returns, self._lengths = [0.0] * count, [0] * count
        self.episodes: list[tuple[float, int]] = []
        self.obs = np.zeros(0)

    def reset(self, seeds: Sequence[int]) -> None:
        self.obs = np.array(self._call("reset", seeds))

    def step(self, action: np.ndarray) -> Transition:
        """Takes actions [n, A] in the first n environments."""
        rows = self._call("step", self._actions.decode(action))
        obs, self.obs = self.obs[: len(rows)], self.obs.copy()
        for env, (next_obs, _, _, _, duration, reward, first_obs) in enumerate(rows):
            self._returns[env] += reward
            self._lengths[env] += duration
            self.obs[env] = next_obs if first_obs is None else first_obs
            if first_obs is not None:
                self.episodes.append((self._returns[env], self._lengths[env]))
                self._returns[env], self._lengths[env] = 0.0, 0
        next_obs, reward, terminated, truncated, duration, _, _ = zip(*rows, strict=True)
        over = np.array(terminated, bool)
        outcome = np.array(reward, np.float32), np.array(next_obs), over, over | truncated, np.array(duration)
        return Transition(obs, action, *outcome)

    def set_hold(self, steps: int) -> None:
        """Changes how long a skill lasts, in environments whose actions are skills."""
        call_all(self._hosts, "set_hold", [(steps,)] * len(self._hosts))

    def close(self) -> None:
        for host in self._hosts:
            host.close()

    def _call(self, method: str, values: Sequence[Any]) -> list[Any]:
        parts = call_all(self._hosts, method, [(values[share],) for share in self._shares])
        return [row for part in parts for row in part]
