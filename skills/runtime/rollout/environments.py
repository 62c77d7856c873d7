"""Makes the environments of a run. Every command and every process gets them from here."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from skills.core import layers
from skills.core.errors import InputError, describe
from skills.core.masks import with_masks
from skills.core.pixels import images, is_planes
from skills.core.spaces import has_goals, leaves
from skills.core.wrappers import SHIMMY, Conditions, Guarded, with_modern_resets
from skills.runtime.config import imports
from skills.runtime.config.spec import Spec, make_spec
from skills.runtime.config.traits import Traits
from skills.runtime.rollout import sources

_JOINTS = 3  # The fewest continuous actions of a body.


def new_spec(
    command: str, algorithm: str, given: Mapping[str, Any], file: str | os.PathLike[str] | None = None
) -> Spec:
    """As `make_spec`, with the presets that suit what the environment turns out to be."""
    plain = portable(make_spec(command, algorithm, given, file))
    spec = make_spec(command, algorithm, given, file, traits_of(plain))
    return dataclasses.replace(spec, objects=plain.objects, registered=plain.registered)


def portable(spec: Spec) -> Spec:
    """`spec`, with all that any process needs to make environments of its own.

    An instance, or a factory that hands out the same one each time, gives way to copies of it.
    """
    if spec.registered is not None:
        return spec
    objects = dict(spec.objects)
    registered: list[EnvSpec] = []
    for scoring in (False, True) if spec.run.eval_env else (False,):
        setting, name, kwargs = _named(spec, scoring)
        if hasattr(given := objects.get(setting), "step") and not callable(given):
            if kwargs:
                raise InputError(f"{name} is made already, so it takes no arguments. Drop {setting}_kwargs.")
            objects[setting] = sources.Copies(_checked(given, name), name)
            continue
        factory = _factory(spec, scoring)
        first = _call(factory, name, kwargs)
        second = first if _is_id(factory) else _call(factory, name, kwargs)
        registered += filter(None, [sources.registration_of(first)])
        if second is not first and second.unwrapped is not first.unwrapped:
            first.close()
            second.close()
        elif _is_id(factory):
            first.close()
        else:
            objects[setting] = sources.Copies(first, name)
    return dataclasses.replace(spec, objects=objects, registered=tuple(registered))


def traits_of(spec: Spec, scoring: bool = False) -> Traits:
    with contextlib.closing(make_plain_env(spec, scoring=scoring)) as env:
        core, atari = env.unwrapped, layers.is_atari(env)
        by_id = all(_is_id(_factory(spec, either)) for either in (False, True))
        return Traits(
            id=getattr(core.spec, "id", ""),
            atari=atari,
            offers_ram=atari and by_id and env.observation_space == core.observation_space,
            sticky=layers.stickiness(env),
            planes=any(is_planes(leaf) for _, leaf in leaves(env.observation_space))
            and not images(env.observation_space),
            body=not atari
            and isinstance(env.action_space, gym.spaces.Box)
            and np.prod(env.action_space.shape).item() >= _JOINTS,
            goals=has_goals(env.observation_space),
            scales_rewards=layers.unscale_rewards(env),
        )


def make_env(spec: Spec, render: bool = False, scoring: bool = False) -> Guarded:
    """The run's environment, with its sticky actions and fixed layout, a time limit, and a guard against NaN.

    With `scoring`, it is the one that tests and the score use.
    """
    env = make_plain_env(spec, render, scoring)
    layers.freeze(env, spec.statistics)
    layers.unscale_rewards(env)
    env = with_masks(env)
    if not any(isinstance(layer, gym.wrappers.TimeLimit) for layer in layers.layers(env)):
        env = gym.wrappers.TimeLimit(env, max(spec.run.episode_limit, layers.time_limit(env) or 0))
    if spec.run.sticky or spec.run.layout_seed is not None:
        env = Conditions(env, spec.run.sticky, spec.run.layout_seed)
    return Guarded(env, _named(spec, scoring)[1])


def make_plain_env(spec: Spec, render: bool = False, scoring: bool = False) -> gym.Env:
    """The environment as the user would make it."""
    _, name, kwargs = _named(spec, scoring)
    env = with_modern_resets(_call(_factory(spec, scoring), name, kwargs, render))
    layers.silence_checkers(env)
    if not render:
        return env
    core = env.unwrapped
    if core.render_mode is None and "rgb_array" in core.metadata.get("render_modes", ()):
        core.render_mode = "rgb_array"  # Its factory took no such argument.
    env.metadata = env.metadata | {"render_fps": layers.steps_per_second(env)}
    # Mazes are drawn from above, which needs no OpenGL. Other environments come back unchanged.
    return importlib.import_module("skills.envs.maze_drawing").from_above(env)


def _named(spec: Spec, scoring: bool) -> tuple[str, str, dict[str, Any]]:
    """The setting that names the environment, its value, and the arguments."""
    run = spec.run
    kwargs = run.eval_env_kwargs if scoring and run.eval_env_kwargs is not None else run.env_kwargs
    return ("eval_env", run.eval_env, kwargs) if scoring and run.eval_env else ("env", run.env, kwargs)


def _factory(spec: Spec, scoring: bool) -> Callable[..., Any]:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # Or pygame prints an error as it looks for a display.
    for entry in spec.registered or ():
        gym.registry.setdefault(entry.id, entry)
    setting, name, _ = _named(spec, scoring)
    return spec.objects[setting] if setting in spec.objects else sources.find_factory(name, setting, spec.untrusted)


def _is_id(factory: Callable[..., Any]) -> bool:
    return getattr(factory, "func", None) is sources.make_by_id


def _call(factory: Callable[..., Any], name: str, kwargs: dict[str, Any], render: bool = False) -> gym.Env:
    try:
        try:
            env = factory(**kwargs | ({"render_mode": "rgb_array"} if render else {}))
        except TypeError:
            if not render:
                raise
            env = factory(**kwargs)
    except Exception as error:
        package = "mujoco" if "mujoco" in str(error).lower() else str(getattr(error, "name", "")).partition(".")[0]
        if isinstance(error, gym.error.DependencyNotInstalled | ModuleNotFoundError):
            cure = imports.install_hint(imports.EXTRAS[package]) if package in imports.EXTRAS else describe(error)
            raise InputError(f"{name} needs a package that is not installed. {cure}") from None
        cure = " Check --env-kwargs." if kwargs else ""
        cure = f" {SHIMMY}" if "Gym is incompatible" in str(error) else cure
        raise InputError(f"Making {name} failed with {describe(error).rstrip('.')}.{cure}") from error
    return _checked(env, name)


def _checked(env: Any, name: str) -> gym.Env:
    if not isinstance(env, gym.Env):
        older = any(kind.__module__.startswith("gym.") for kind in type(env).__mro__)
        cure = SHIMMY if older else "It must return one gymnasium.Env."
        raise InputError(f"{name} returned a {type(env).__name__}. {cure}")
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), gym.Space):
            raise InputError(f"{name} has no {space}. Set it to a Gymnasium space in __init__.")
    return env
