"""What a run learns of its environment before it starts: value ranges, the usual reward, and the way back."""

from __future__ import annotations

import copy
import dataclasses
import random
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.utils import EzPickle

from skills.core.errors import InputError, describe
from skills.core.pixels import is_image
from skills.core.spaces import ObservationCodec
from skills.core.wrappers import Guarded
from skills.graph.perception import Ranges, Senses
from skills.graph.world import WayBack, World


def sample(env: Guarded, senses: Senses, layout_seed: int | None, steps: int = 300) -> tuple[Senses, float]:
    """Plays at random. Returns `senses` with the ranges that they need, and the cost of a usual step: 0 or less."""
    adapter, rng = senses.adapter(env.env), random.Random(0)
    actions = adapter.actions()
    observations, rewards, over, action = [], [], True, actions[0]
    for index in range(steps):
        if over:
            obs, info = env.reset(seed=index if layout_seed is None else layout_seed)
            adapter.begin_episode()
            observations.append(obs)
        action = rng.choice(actions) if rng.random() < 0.3 else action
        obs, reward, terminated, truncated, info = env.step(action)
        observations.append(obs)
        rewards.append(reward)
        over = terminated or truncated
    gridded = str(senses.abstraction or adapter.default_abstraction()).startswith("grid:")
    if gridded and is_image(env.observation_space):
        raise InputError("A grid has a cell for every pixel of an image. Pass --abstraction pixels.")
    if gridded or (adapter.features(obs, info) is None and not is_image(env.observation_space)):
        ranges = Ranges.measure(ObservationCodec(env.observation_space), observations)
        senses = dataclasses.replace(senses, ranges=ranges)
    # The upper quartile, because random play meets more penalties than a policy does.
    return senses, min(0.0, float(np.quantile(rewards, 0.75)))


def wander(world: World, steps: int = 100) -> None:
    """Tries the abstraction on a few states, so that a plain mistake in it shows before a run is made."""
    rng = random.Random(0)
    for index in range(steps):
        if world.step(rng.randrange(len(world.actions))).over:
            world.reset(index)


def find_way_back(make_world: Callable[[WayBack], World]) -> tuple[WayBack, str]:
    """The fastest kind of snapshot that proves exact. If none does, "walk", and the reason."""
    reason = ""
    for way in ("adapter", "copy"):
        world = make_world(way)
        try:
            if way == "adapter" and world.perception.adapter.snapshot() is None:
                continue
            if way == "copy" and isinstance(world.env.unwrapped, EzPickle):
                reason = "a copy of it starts afresh"
            elif all(_continues_alike(world, seed) for seed in range(3)):
                return way, ""
            else:
                reason = "a restored copy does not continue as the original did"
        except Exception as error:
            reason = f"copying it fails with {describe(error.__cause__ or error)}"
        finally:
            world.env.close()
    return "walk", reason


def _continues_alike(world: World, seed: int) -> bool:
    """Compares an uninterrupted stretch with the same stretch after a detour and a restore, given the same luck."""
    rng = random.Random(seed)

    def play(actions: list[int]) -> list[Any]:
        seen: list[Any] = []
        for action in actions:
            step = world.step(action, sticky=False)
            seen.append((step, world.moment.view.features, copy.deepcopy(world.observation)))
            if step.over:
                break
        return seen

    def draw(count: int) -> list[int]:
        return [action for _ in range(count // 2) for action in [rng.randrange(len(world.actions))] * 2]

    for length in (24, 12, 6, 2, 0):  # Some episodes are too short for the longer leads.
        world.reset(seed)
        if not any(world.step(action, sticky=False).over for action in draw(length)):
            break
    snapshot, actions = world.snapshot(), draw(20)
    assert snapshot is not None
    world.reseed(seed + 100)
    original = play(actions)
    world.reset(seed + 50)
    play(draw(10))
    world.restore(snapshot, seed + 100)
    restored = play(actions)
    try:
        np.testing.assert_equal(restored, original)
    except AssertionError:
        return False
    return True
