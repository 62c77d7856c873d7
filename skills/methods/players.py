"""Whole episodes of frozen skills, played in this process or spread over several."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from skills.core.adapter import Adapter
from skills.core.masks import allows
from skills.core.noise import CorrelatedNoise
from skills.discovery.compass import Course
from skills.discovery.frozen import FrozenSkills
from skills.discovery.objective import Episode
from skills.methods.adapters import installed_adapter
from skills.runtime.parallel.processes import Child, Host, Local, call_all
from skills.runtime.rollout.episodes import seed_globals


class Job(NamedTuple):
    code: np.ndarray  # Of the skill to play.
    seed: int
    wander_from: float = math.inf  # The step from which continuous actions are noise alone.
    course: Course | None = None


class Player:
    """Plays episodes side by side, so that one pass of the network serves them all."""

    def __init__(self, make_env: Callable[[], gym.Env], end_at_falls: bool = False):
        self._make_env, self._end_at_falls = make_env, end_at_falls
        self._adapters: list[Adapter] = []
        self._envs: list[gym.Env] = []

    def play(
        self, state: dict[str, Any], jobs: Sequence[Job], limit: int, correlation: float | None, width: int = 0
    ) -> list[Episode]:
        """An episode for each job, cut at `limit` steps. With `width`, no more than that many are played at once.

        Actions are drawn, continuous ones with noise of the given `correlation`. None takes the most likely.
        """
        if not jobs:
            return []
        skills, width = FrozenSkills(state), width or len(jobs)
        turns = (jobs[begin : begin + width] for begin in range(0, len(jobs), width))
        return [episode for turn in turns for episode in self._play(skills, turn, limit, correlation)]

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _play(self, skills: FrozenSkills, jobs: Sequence[Job], limit: int, correlation: float | None) -> list[Episode]:
        seeds, wander_from = [job.seed for job in jobs], np.array([job.wander_from for job in jobs])
        codec, count, rng = skills.codec, len(jobs), np.random.default_rng([*seeds, 0])
        self._envs += [self._make_env() for _ in range(count - len(self._envs))]
        if self._end_at_falls:
            self._adapters += [installed_adapter(env, False) for env in self._envs[len(self._adapters) :]]
        seed_globals(seeds[0])
        starts = (env.reset(seed=seed) for env, seed in zip(self._envs, seeds, strict=False))
        obs = [[codec.encode(first, codec.mask(first, info))] for first, info in starts]
        draw: Callable[[], np.ndarray] = functools.partial(skills.noise, rng, count)
        if correlation:
            draw = CorrelatedNoise((count, skills.actions.size), correlation, rng).normal
        taken: list[list[tuple[np.ndarray, int, np.ndarray]]] = [[] for _ in seeds]
        returns, terminated, live = [0.0] * count, [False] * count, list(range(count))
        time, fell = np.zeros(count, int), [False] * count
        while live:
            noise, latest = None if correlation is None else draw()[live], np.array([obs[n][-1] for n in live])
            orders = skills.orders(latest, np.array([jobs[n].code for n in live]))
            for n, order in zip(live, orders, strict=True):
                if (course := jobs[n].course) and course.detour is not None:
                    order[:] = course.detour
            rows = skills.choose(latest, orders, noise, codec.barred(latest))
            if noise is not None and (wandering := wander_from[live] <= time[live]).any():
                rows[wandering] = np.tanh(noise[wandering])
            for n, order, row, action in zip(live.copy(), orders, rows, skills.actions.decode(rows), strict=True):
                duration, ended, mask, hold = 0, False, None, min(skills.repeat, limit - time[n])
                while duration < hold and not ended and allows(skills.actions, mask, action):
                    last, reward, terminated[n], truncated, info = self._envs[n].step(action)
                    duration, ended, returns[n] = duration + 1, terminated[n] or truncated, returns[n] + float(reward)
                    mask = codec.mask(last, info, ended)
                obs[n].append(codec.encode(last, mask))
                taken[n].append((row, duration, order))
                time[n] += duration
                fell[n] = self._end_at_falls and self._adapters[n]._has_fallen()
                if course := jobs[n].course:
                    ended |= course.ends_at(skills.preprocessing.places(obs[n][-1][None])[0], order)
                if ended or fell[n] or time[n] == limit:
                    live.remove(n)
        episodes = []
        for n in range(count):
            actions, durations, orders = map(np.array, zip(*taken[n], strict=True))
            ends = terminated[n] or fell[n], returns[n], fell[n], orders if skills.compass else None
            episodes.append(Episode(jobs[n].code, np.array(obs[n]), actions, durations, *ends))
        return episodes


class Players:
    """A Player in this process, and `workers` - 1 in others. Episodes come back in the order asked for."""

    def __init__(self, make_env: Callable[[], gym.Env], workers: int, end_at_falls: bool):
        factory = functools.partial(Player, make_env, end_at_falls)
        self._hosts: list[Host] = [Local(factory()), *(Child(factory) for _ in range(workers - 1))]

    def play(
        self, state: dict[str, Any], jobs: Sequence[Job], limit: int, correlation: float | None, width: int
    ) -> list[Episode]:
        """As `Player.play`, with about `width` environments in all."""
        count, workers = len(jobs), len(self._hosts)
        shares = [jobs[count * n // workers : count * (n + 1) // workers] for n in range(workers)]
        each = -(-width // workers)
        parts = call_all(self._hosts, "play", [(state, share, limit, correlation, each) for share in shares])
        return [episode for part in parts for episode in part]

    def close(self) -> None:
        for host in self._hosts:
            host.close()
