"""Makes the environment that a run names."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.errors import InputError, describe, nearest
from skills.core.wrappers import Conditions, Guarded
from skills.runtime import imports
from skills.runtime.spec import Spec

# The package that registers each family's ids.
_FAMILIES = {
    ("ale/",): "ale_py",
    ("minigrid", "babyai"): "minigrid",
    ("pointmaze", "antmaze", "fetch", "adroit", "hand", "franka"): "gymnasium_robotics",
}


def make_env(spec: Spec, render: bool = False) -> Guarded:
    """The run's environment, with its sticky actions and fixed layout, a time limit, and a guard against NaN."""
    env = make_plain_env(spec, render)
    if not any(isinstance(layer, gym.wrappers.TimeLimit) for layer in _wrappers(env)):
        env = gym.wrappers.TimeLimit(env, max(spec.run.episode_limit, time_limit(env) or 0))
    if spec.run.sticky or spec.run.layout_seed is not None:
        env = Conditions(env, spec.run.sticky, spec.run.layout_seed)
    return Guarded(env, spec.run.env)


def make_plain_env(spec: Spec, render: bool = False) -> gym.Env:
    """The environment as the user would make it."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # Or pygame prints an error as it looks for a display.
    name = spec.run.env
    factory = spec.objects.get("env") or _factory(name, spec.untrusted)
    kwargs = spec.run.env_kwargs | ({"render_mode": "rgb_array"} if render else {})
    try:
        try:
            env = factory(**kwargs)
        except TypeError:
            if not render:
                raise
            env = factory(**spec.run.env_kwargs)  # A factory that takes no render_mode may set its own.
    except gym.error.DependencyNotInstalled as error:
        cure = imports.install_hint("mujoco") if "mujoco" in str(error).lower() else describe(error)
        raise InputError(f"{name} needs a package that is not installed. {cure}") from None
    except Exception as error:
        cure = " Check --env-kwargs." if spec.run.env_kwargs else ""
        raise InputError(f"Making {name} failed with {describe(error).rstrip('.')}.{cure}") from error
    if not isinstance(env, gym.Env):
        raise InputError(f"{name} returned a {type(env).__name__}. It must return one gymnasium.Env.")
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), gym.Space):
            raise InputError(f"{name} has no {space}. Set it to a Gymnasium space in __init__.")
    if isinstance(frames := getattr(env.unwrapped, "_frameskip", None), int):  # ALE's own figure ignores the skip.
        env.unwrapped.metadata = env.unwrapped.metadata | {"render_fps": 60 / frames}
    # Mazes are drawn from above, which needs no OpenGL. Other environments come back unchanged.
    return importlib.import_module("skills.envs.maze_drawing").from_above(env) if render else env


def stickiness(spec: Spec) -> float:
    """The chance that an action is repeated: by --sticky, or by ALE itself."""
    registered = gym.registry.get(spec.run.env.rpartition(":")[2])
    own = ((registered.kwargs if registered else {}) | spec.run.env_kwargs).get("repeat_action_probability", 0)
    return spec.run.sticky + own * (1 - spec.run.sticky)


def time_limit(env: gym.Env) -> int | None:
    """The steps after which an environment says that it cuts an episode: by TimeLimit, or as MiniGrid or ALE do."""
    limits = [env.get_wrapper_attr(name) for name in ("_max_episode_steps", "max_steps") if env.has_wrapper_attr(name)]
    made_with = env.unwrapped.spec.kwargs if env.unwrapped.spec else {}
    if frames := made_with.get("max_num_frames_per_episode"):
        limits.append(frames // int(np.min(made_with.get("frameskip", 1))))
    return min((int(limit) for limit in limits if isinstance(limit, int | np.integer)), default=None)


def _wrappers(env: gym.Env) -> list[gym.Env]:
    return [env, *_wrappers(env.env)] if isinstance(env, gym.Wrapper) else []


def _factory(name: str, untrusted: Path | None) -> Callable[..., Any]:
    module, colon, env_id = name.rpartition(":")
    if name.startswith("<") or (colon and env_id.isidentifier()):
        return imports.resolve(name, "env", untrusted)
    if colon:
        imports.import_module(module, untrusted)
    for prefixes, package in _FAMILIES.items():
        if env_id.lower().startswith(prefixes):
            with contextlib.redirect_stderr(io.StringIO()):  # Some print notices about other environments.
                imports.import_module(package, untrusted)
    if env_id not in gym.registry:
        versions = [known for known in gym.registry if known.rpartition("-v")[0] == env_id.split("-v")[0]]
        if not versions:
            imports.import_module("minigrid", untrusted)  # The family's prefix may be the misspelt part.
        hint = f" Did you mean '{versions[-1]}'?" if versions else nearest(env_id, gym.registry)
        raise InputError(f"There is no environment '{env_id}'.{hint} Give a Gymnasium id, or module:factory.")

    def make(**kwargs: Any) -> gym.Env:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*(out of date|render_mode).*")
            return gym.make(env_id, **({"disable_env_checker": True} | kwargs))

    return make
