"""Whole episodes of frozen skills, played in this process or spread over several."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from skills.core.noise import CorrelatedNoise
from skills.discovery.frozen import FrozenSkills
from skills.discovery.objective import Episode
from skills.runtime.episodes import seed_globals
from skills.runtime.processes import Child, Host, Local, call_all


class Job(NamedTuple):
    code: np.ndarray  # Of the skill to play.
    seed: int
    wander_from: float = math.inf  # The step from which continuous actions are noise alone.


class Player:
    """Plays episodes side by side, so that one pass of the network serves them all."""

    def __init__(self, make_env: Callable[[], gym.Env]):
        self._make_env = make_env
        self._envs: list[gym.Env] = []

    def play(self, state: dict[str, Any], jobs: Sequence[Job], limit: int, correlation: float | None) -> list[Episode]:
        """An episode for each job, cut at `limit` steps.

        Actions are drawn, continuous ones with noise of the given `correlation`. None takes the most likely.
        """
        if not jobs:
            return []
        codes, seeds = np.array([job.code for job in jobs]), [job.seed for job in jobs]
        wander_from = np.array([job.wander_from for job in jobs])
        skills, count, rng = FrozenSkills(state), len(jobs), np.random.default_rng([*seeds, 0])
        self._envs += [self._make_env() for _ in range(count - len(self._envs))]
        seed_globals(seeds[0])
        encode = skills.senses.codec.encode
        obs = [[encode(env.reset(seed=seed)[0])] for env, seed in zip(self._envs, seeds, strict=False)]
        draw: Callable[[], np.ndarray] = functools.partial(skills.noise, rng, count)
        if correlation:
            draw = CorrelatedNoise((count, skills.actions.size), correlation, rng).normal
        taken: list[list[tuple[np.ndarray, int]]] = [[] for _ in seeds]
        returns, terminated, live = [0.0] * count, [False] * count, list(range(count))
        for time in range(0, limit, skills.repeat):
            if not live:
                break
            noise = None if correlation is None else draw()[live]
            rows = skills.choose(np.array([obs[n][-1] for n in live]), codes[live], noise)
            if noise is not None and (wandering := wander_from[live] <= time).any():
                rows[wandering] = np.tanh(noise[wandering])
            for n, row, action in zip(live.copy(), rows, skills.actions.decode(rows), strict=True):
                duration, ended = 0, False
                while duration < min(skills.repeat, limit - time) and not ended:
                    last, reward, terminated[n], truncated, _ = self._envs[n].step(action)
                    duration, ended, returns[n] = duration + 1, terminated[n] or truncated, returns[n] + float(reward)
                obs[n].append(encode(last))
                taken[n].append((row, duration))
                if ended:
                    live.remove(n)
        episodes = []
        for n in range(count):
            actions, durations = map(np.array, zip(*taken[n], strict=True))
            episodes.append(Episode(codes[n], np.array(obs[n]), actions, durations, terminated[n], returns[n]))
        return episodes

    def close(self) -> None:
        for env in self._envs:
            env.close()


class Players:
    """A Player in this process, and `workers` - 1 in others. Episodes come back in the order asked for."""

    def __init__(self, make_env: Callable[[], gym.Env], workers: int):
        factory = functools.partial(Player, make_env)
        self._hosts: list[Host] = [Local(factory()), *(Child(factory) for _ in range(workers - 1))]

    def play(self, state: dict[str, Any], jobs: Sequence[Job], limit: int, correlation: float | None) -> list[Episode]:
        count, workers = len(jobs), len(self._hosts)
        shares = [jobs[count * n // workers : count * (n + 1) // workers] for n in range(workers)]
        parts = call_all(self._hosts, "play", [(state, share, limit, correlation) for share in shares])
        return [episode for part in parts for episode in part]

    def close(self) -> None:
        for host in self._hosts:
            host.close()
