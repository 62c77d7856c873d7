"""Decides whether a run finds its own abstraction, and has it found."""

from __future__ import annotations

import math
from collections.abc import Sequence

import gymnasium as gym
import numpy as np

from skills.abstraction.auto import analysis, deaths
from skills.abstraction.auto.abstraction import AutoAbstraction
from skills.abstraction.auto.description import Description
from skills.abstraction.auto.variables import Variables
from skills.core.adapter import Adapter
from skills.core.errors import InputError, nearest
from skills.core.layers import is_atari
from skills.core.spaces import leaves
from skills.runtime.config.spec import Spec
from skills.simulator.branching import Prober
from skills.simulator.simulator import Simulator

_FEW_STATES = 20_000  # A discrete observation with no more values than this is its own node.
_PROBES = 7000, 30_000  # Their usual steps, and the most on a console.
_BUDGET_SHARE = 5  # Probes take at most a fifth of the steps.


def is_automatic(spec: Spec, adapter: Adapter) -> bool:
    if spec.config.abstraction is not None or adapter.default_abstraction():
        return (spec.config.abstraction or adapter.default_abstraction()) == "auto"
    if type(adapter).abstract is not Adapter.abstract:
        return not spec.config.adapter and adapter._is_stopgap()
    space = adapter.env.observation_space
    if any(isinstance(leaf, gym.spaces.Box) for _, leaf in leaves(space)):
        return True
    sizes = [len(variable.values or range(_FEW_STATES)) for variable in Variables(space).all]
    return len(sizes) > 1 and math.prod(sizes) > _FEW_STATES


def find_description(spec: Spec, simulator: Simulator, seconds: float) -> Description:
    config, space = spec.config.auto, simulator.env.observation_space
    variables = (reader := Variables(space)).all
    names = [variable.name for variable in variables]
    pinned, excluded = _numbers(config.pin, names), _numbers(config.exclude, names)
    if both := {*pinned} & {*excluded}:
        raise InputError(f"{names[both.pop()]} is both pinned and excluded. Keep one.")
    steps = config.probes or int(np.clip(spec.run.steps // 8, *_PROBES) if is_atari(simulator.env) else _PROBES[0])
    prober = Prober(simulator, min(steps, spec.run.steps // _BUDGET_SHARE), seconds)
    probes = prober.probe()
    seen = probes.branches.reshape(-1, len(names))
    groups = analysis.one_hots(seen[~np.isnan(seen[:, 0])], variables)

    def extended(values: np.ndarray) -> np.ndarray:
        codes = (values[..., begin:end].argmax(-1, keepdims=True) + 0 * values[..., :1] for begin, end in groups)
        return np.concatenate((values, *codes), axis=-1)

    probes = probes._replace(
        walks=None if probes.walks is None else extended(probes.walks),
        start=extended(probes.start),
        branches=extended(probes.branches),
        rests=[*map(extended, probes.rests)],
    )
    excluded += [number for begin, end in groups for number in range(begin, end)]
    width = config.width or (10 if simulator.observer.continuous else None)
    variables = AutoAbstraction(space, Description(groups)).variables
    found = analysis.analyse(probes, variables, width, pinned, excluded)
    if real := [number for number in found.steered if number < len(names)]:
        plays = [play._replace(values=extended(play.values)) for play in prober.play(real)]
        found = deaths.with_deaths(found, plays)
    if simulator.observer.continuous or spec.config.demo:  # A demonstration may use any action.
        found = found._replace(
            duplicates=(), idle=None if simulator.observer.continuous or found.idle is None else probes.quiet
        )
    return found._replace(one_hots=groups, window=analysis.window(found, variables, reader.grid_starts))


def _numbers(given: Sequence[str], names: list[str]) -> list[int]:
    def plain(name: str) -> str:
        return "".join(name.split()).replace('"', "").replace("'", "")

    known = {plain(name): number for number, name in enumerate(names)}
    for name in given:
        if plain(name) not in known:
            hint = nearest(name, names) or f" They are named like {names[0]}."
            raise InputError(f"The observation has no variable {name}.{hint}")
    return [known[plain(name)] for name in given]
