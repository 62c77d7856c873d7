"""What a run learns of its environment before it starts: value ranges, masks, and the usual reward and its noise."""

from __future__ import annotations

import copy
import dataclasses
import random
import time
from collections import Counter
from typing import Any

import numpy as np

from skills.abstraction.grid import Ranges
from skills.abstraction.observer import ObservationSpec
from skills.abstraction.pixels import count_planes, wants_pixels
from skills.core.errors import InputError
from skills.core.masks import allows, legal_actions, maskable
from skills.core.pixels import images, rest_codec
from skills.core.spaces import ObservationCodec
from skills.core.wrappers import Guarded
from skills.simulator.exactness import random_actions
from skills.simulator.simulator import Simulator

_SAMPLE_STEPS, _TRIAL_STEPS, _LEAST_STEPS = 300, 100, 10
_BAND = 5  # In standard deviations of the reward's noise. One step in 1.7 million falls outside it by chance.


def sample(
    env: Guarded, spec: ObservationSpec, layout_seed: int | None, own_adapter: bool, seconds: float
) -> tuple[ObservationSpec, list[float]]:
    """Plays at random. Returns the spec with what it needs to know of the observations, and the rewards seen."""
    adapter, rng, deadline = spec.adapter(env.env), random.Random(0), time.monotonic() + seconds
    actions, codec = adapter.actions(), maskable(env.action_space)
    observations: list[Any] = []
    rewards, over, masked, action = [], True, False, actions[0]
    for index in range(_SAMPLE_STEPS):
        if over:
            obs, info = env.reset(seed=index if layout_seed is None else layout_seed)
            adapter.begin_episode()
            observations.append(copy.deepcopy(obs))
        mask = legal_actions(codec, obs, info)
        masked |= mask is not None
        if rng.random() < 0.3 or not allows(codec, mask, action):
            action = rng.choice([one for one in actions if allows(codec, mask, one)] or actions)
        obs, reward, terminated, truncated, info = env.step(action)
        observations.append(copy.deepcopy(obs))
        rewards.append(reward)
        over = terminated or truncated
        if index >= _LEAST_STEPS and time.monotonic() > deadline:
            break
    if spec.auto is not None:
        return dataclasses.replace(spec, masked=masked), rewards
    space, encoded = env.observation_space, adapter.features(obs, info) is None
    sees = bool(images(space)) and (encoded or (wants_pixels(spec.abstraction) and not own_adapter))
    gridded = str(spec.abstraction or adapter.default_abstraction()).startswith("grid:")
    if gridded and images(space) and not rest_codec(space).continuous.any():
        raise InputError("A grid has a cell for every pixel of an image. Pass --abstraction pixels.")
    spec = dataclasses.replace(spec, planes=count_planes(space) if sees else 0, masked=masked)
    if gridded or encoded or sees:
        numbers = rest_codec(space) if sees else ObservationCodec(space)
        spec = dataclasses.replace(spec, ranges=Ranges.measure(numbers, observations) if numbers.size else None)
    return spec, rewards


def try_abstraction(simulator: Simulator, seconds: float) -> None:
    """Tries the abstraction on a few states, so that a plain mistake in it shows before a run is made."""
    deadline = time.monotonic() + seconds
    for index, action in zip(range(_TRIAL_STEPS), random_actions(simulator, random.Random(0)), strict=False):
        if simulator.step(action).over:
            simulator.reset(index)
        if time.monotonic() > deadline:
            break


def usual_reward(simulator: Simulator, rewards: list[float], seconds: float) -> tuple[float, float]:
    """The reward of a usual step, and how far from it a reward may lie by noise alone."""
    noisy = Counter(rewards).most_common(1)[0][1] < 0.9 * len(rewards)
    if not (spread := _reward_noise(simulator, time.monotonic() + seconds) if noisy else 0.0):
        # The upper quartile, because random play meets more penalties than a policy does.
        return float(np.quantile(rewards, 0.75, method="higher")), 0.0
    middle = float(np.median(rewards))
    usual = float(np.mean([reward for reward in rewards if abs(reward - middle) <= _BAND * spread] or [middle]))
    return usual if abs(usual) > _BAND * spread / len(rewards) ** 0.5 else 0.0, _BAND * spread


def _reward_noise(simulator: Simulator, deadline: float) -> float:
    """The standard deviation of the reward, from pairs of episodes that differ only in their generators' seeds."""
    differences: list[float] = []
    for episode in range(20):
        pair = []
        for seed in (2 * episode, 2 * episode + 1):
            simulator.reset(episode)
            simulator.reseed(seed)
            steps = []
            for _, action in zip(range(8), random_actions(simulator, random.Random(episode)), strict=False):
                if (step := simulator.step(action, sticky=False)).over:
                    break
                steps.append(step)
            pair.append(steps)
        for one, other in zip(*pair, strict=False):
            if one.place != other.place:
                break
            differences.append(one.reward - other.reward)
        rare = len(differences) >= 20 and np.count_nonzero(differences) < len(differences) / 4
        if rare or time.monotonic() > deadline:
            break
    if np.count_nonzero(differences) <= len(differences) / 4:
        return 0.0
    sizes = np.abs(differences)
    return float(np.sqrt(np.mean(np.minimum(sizes, np.quantile(sizes, 0.98)) ** 2) / 2))
