"""Finds the adapter and the abstraction that a run uses."""

from __future__ import annotations

import dataclasses
import functools
import logging
from collections.abc import Callable
from importlib import metadata

import gymnasium as gym

from skills.abstraction.auto.description import Description
from skills.abstraction.base import Abstraction
from skills.abstraction.grid import Ranges
from skills.abstraction.observer import ObservationSpec, paid_by
from skills.core.adapter import Adapter
from skills.core.errors import InputError, describe
from skills.core.layers import is_atari
from skills.graph.options import TaskSpec
from skills.runtime.config.spec import Spec

logger = logging.getLogger("skills")


@functools.cache  # A run makes many environments, and one warning is enough.
def _load(point: metadata.EntryPoint) -> type[Adapter] | None:
    try:
        return point.load()
    except Exception as error:
        logger.warning("The adapter %s is passed over: loading it failed with %s", point.value, describe(error))
        return None


def installed_adapter(env: gym.Env, fixed_layout: bool) -> Adapter:
    """The first installed adapter that matches, with other packages' before ours, or else the generic one."""
    points = metadata.entry_points(group="skills.adapters")
    for point in sorted(points, key=lambda point: (point.module.startswith("skills.envs."), point.name)):
        if (kind := _load(point)) and kind.fixed_layout in (None, fixed_layout) and kind.matches(env):
            return kind(env)
    return Adapter(env)


def _for_snapshots_alone(find: Callable[[gym.Env], Adapter], env: gym.Env) -> Adapter:
    """The installed adapter, with all that it knows of the task taken away."""
    kind = type(find(env))
    names = "abstract", "features", "lives", "actions", "action_mask", "idle_action", "destination", "picture"
    blind = {name: getattr(Adapter, name) for name in (*names, "skip_observations")} | {
        "privileged": "the console's RAM" * is_atari(env)
    }
    return type(kind.__name__, (kind,), blind)(env)


def observation_spec_of(
    spec: Spec, ranges: Ranges | None = None, task: TaskSpec | None = None, auto: Description | None = None
) -> ObservationSpec:
    adapter: Callable[..., Adapter] = functools.partial(
        installed_adapter, fixed_layout=spec.run.layout_seed is not None
    )
    abstraction = spec.config.abstraction
    if spec.config.adapter:
        adapter = spec.function("adapter")
        if not (isinstance(adapter, type) and issubclass(adapter, Adapter)):
            raise InputError(f"The adapter '{spec.config.adapter}' must be a subclass of skills.Adapter.")
    elif auto is not None:
        adapter = functools.partial(_for_snapshots_alone, adapter)
    if abstraction not in (None, "auto"):
        module, _, name = abstraction.partition(":")
        if module not in ("grid", "pixels") or name.isidentifier():
            abstraction = spec.function("abstraction")
    if isinstance(abstraction, type) and issubclass(abstraction, Abstraction):
        abstraction = abstraction()
    reward = paid_by(spec.function("reward")) if spec.command == "transfer" else None
    found = (task.planes, task.masked, task.noise) if task else ()
    return dataclasses.replace(
        ObservationSpec(adapter, abstraction, ranges, reward, *found), side=spec.config.image_size, auto=auto
    )
