"""`skills check`: finds out in seconds what works on an environment, and what to supply."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import os
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from skills.core.adapter import Adapter
from skills.core.errors import EnvError, InputError
from skills.runtime import exploring, training, watchdog
from skills.runtime.adapters import senses_of
from skills.runtime.environments import make_env, make_plain_env, time_limit
from skills.runtime.episodes import own_global_seeds, seed_globals
from skills.runtime.evaluation import cannot_render
from skills.runtime.spec import Spec, make_spec
from skills.runtime.threads import one_thread

_PLAY_STEPS, _PLAY_SECONDS = 1000, 1.0
_SEARCH_STEPS, _SEARCH_SECONDS = 10_000, 5.0
_TOO_FINE = 0.2  # New nodes for each step, in the second half of the search.
_TOO_FEW = 3


def check(
    env: str | Callable[..., Any], *, config: str | os.PathLike[str] | None = None, **settings: Any
) -> dict[str, Any]:
    """What works on `env`, as the plain data that `skills check --json` prints. `advice` says what to supply.

    The arguments are as for `explore`. `steps` is the length of the search that previews the abstraction.
    """
    spec = make_spec("explore", "", settings | {"env": env}, config)
    spec = dataclasses.replace(spec, run=dataclasses.replace(spec.run, workers=1))
    steps, seconds = (spec.run.steps, np.inf) if "steps" in settings else (_SEARCH_STEPS, _SEARCH_SECONDS)
    advice: list[str] = []
    try:
        with one_thread(), own_global_seeds(), watchdog.watching(spec.run.hang_seconds):
            found = {
                "env": spec.run.env,
                "env_kwargs": spec.run.env_kwargs,
                **_play(spec, advice),
                **_chance(spec, advice),
            }
            if obstacle := cannot_render(spec):
                advice.append(f"There will be no GIFs: {obstacle}")
            found |= {"renders": not obstacle, "controllers": _controllers(spec, advice), **_graph(spec, advice)}
            # This manager makes a node of every abstract state that search finds.
            changes = {"manager": "route", "restore": spec.config.restore and bool(found["snapshots"])}
            spec = dataclasses.replace(spec, config=dataclasses.replace(spec.config, **changes))
            found["search"] = _search(spec, steps, seconds, found, advice)
    except EnvError as error:
        raise InputError(str(error)) from error
    return found | {"advice": advice}


def _play(spec: Spec, advice: list[str]) -> dict[str, Any]:
    """Spaces, the time limit, and what random play shows."""
    with contextlib.closing(make_plain_env(spec)) as env:
        limit, registered = time_limit(env), env.unwrapped.spec
    if registered and registered.kwargs.get("obs_type") == "rgb":
        advice.append("""Of all the learners only dqn takes pictures. For RAM: --env-kwargs '{"obs_type": "ram"}'""")
    if limit is None:
        advice.append(f"No time limit was found, so episodes are cut at --episode-limit ({spec.run.episode_limit:,}).")
    with contextlib.closing(make_env(spec)) as env:
        env.action_space.seed(spec.run.seed)
        observations, seconds = [env.reset(seed=spec.run.seed)[0]], 0.0
        rewards: list[float] = []
        while len(rewards) < _PLAY_STEPS and seconds < _PLAY_SECONDS:
            action, began = env.action_space.sample(), time.perf_counter()
            obs, reward, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
            seconds += time.perf_counter() - began
            rewards.append(reward)
            if len(rewards) % 10 == 1:
                observations.append(copy.deepcopy(obs))
        if stray := [obs for obs in observations if not env.observation_space.contains(obs)]:
            shown = " ".join(repr(stray[0]).split())
            advice.append(f"The observation {shown:.160} is not in observation_space. Correct its bounds or its dtype.")
        return {
            "observations": _describe(env.observation_space),
            "actions": _describe(env.action_space),
            "time_limit": limit,
            "steps_per_second": len(rewards) / max(seconds, 1e-9),
            "random_play": {"steps": len(rewards), "lowest_reward": min(rewards), "highest_reward": max(rewards)},
        }


def _chance(spec: Spec, advice: list[str]) -> dict[str, bool]:
    """Plays one list of actions several times, and compares."""
    with contextlib.closing(make_plain_env(spec)) as plain:
        plain.action_space.seed(0)
        actions = [plain.action_space.sample() for _ in range(100)]

    def trace(env: gym.Env, seed: int, luck: int | None = None) -> list[Any]:
        seed_globals(seed)
        seen = [copy.deepcopy(env.reset(seed=seed)[0])]
        if luck is not None:
            seed_globals(luck)
            env.unwrapped.np_random = np.random.default_rng(luck)
        for action in actions:
            obs, reward, terminated, truncated, _ = env.step(action)
            seen.append((copy.deepcopy(obs), reward))
            if terminated or truncated:
                break
        return seen

    def alike(traces: list[Any]) -> bool:
        return all(data_equivalence(traces[0], other, exact=True) for other in traces[1:])

    with contextlib.closing(make_env(spec)) as env:
        by_seed = [trace(env, seed) for seed in range(5)]
        repeatable = all(alike([by_seed[seed], trace(env, seed)]) for seed in range(5))
        same_start = alike([seen[0] for seen in by_seed])
        noisy = not alike([trace(env, 0, luck) for luck in range(3)]) or (same_start and not alike(by_seed))
    if not repeatable:
        advice.append("A seed does not fix an episode, so runs will not repeat. Draw all chance from self.np_random.")
    return {"repeatable": repeatable, "starts_vary": not same_start, "noisy": noisy or bool(spec.run.sticky)}


def _controllers(spec: Spec, advice: list[str]) -> list[str]:
    """The algorithms of `skills train` that accept the environment."""
    fitting, obstacle = [], ""
    for algorithm in training.ALGORITHMS:
        config = dataclasses.replace(training.default_config(algorithm), envs=1)
        try:
            training.make_learner(Spec("train", algorithm, spec.run, config, spec.objects), None).close()
            fitting.append(algorithm)
        except InputError as error:
            obstacle = obstacle or str(error)
    if not fitting:
        advice.append(f"For skills train: {obstacle}")
    return fitting


def _graph(spec: Spec, advice: list[str]) -> dict[str, Any]:
    """The adapter, and its snapshots. These are tried even where the graph cannot yet see or act."""
    with contextlib.closing(make_env(spec)) as env:
        kind: Any = type(senses_of(spec).adapter(env.env))

    class Blind(kind):
        def actions(self) -> list[Any]:
            self.env.action_space.seed(0)
            return [self.env.action_space.sample() for _ in range(16)]

        def features(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
            return np.zeros(1)

        position = features

    config = dataclasses.replace(exploring.default_config(""), adapter="<blind>", abstraction="<blind>")
    objects = spec.objects | {"adapter": Blind, "abstraction": lambda obs, info: 0}
    found = exploring.inspect(dataclasses.replace(spec, config=config, objects=objects))
    if found.why_walk:
        advice.append(
            f"There are no snapshots, as {found.why_walk}. A skill graph walks back to nodes, at a cost in steps. "
            "To spare those, pass an --adapter that defines snapshot() and restore()."
        )
    return {
        "adapter": "generic" if kind is Adapter else kind.__name__,
        "privileged": kind.privileged,
        "snapshots": None if found.why_walk else found.way_back,
    }


def _search(
    spec: Spec, most_steps: int, seconds: float, found: dict[str, Any], advice: list[str]
) -> dict[str, Any] | None:
    """The start of a real run, which is not kept. None if there can be no such run."""
    try:
        learner = exploring.make_learner(spec, None)
    except InputError as error:
        if spec.config.abstraction and _can_act(spec):
            raise
        advice.append(f"For skills explore: {error}")
        return None
    growth, deadline = [(0, 0.0)], time.monotonic() + seconds
    with contextlib.closing(learner):
        while learner.steps < most_steps and time.monotonic() < deadline:
            stride = max(100, min(most_steps // 4, round(found["steps_per_second"])))
            metrics = learner.advance(min(most_steps, learner.steps + stride))
            growth.append((round(metrics["steps/search"]), metrics["graph/nodes"]))
        summary = learner.summary()
    searched, nodes, best = growth[-1][0], summary["graph/nodes"], summary["best_found"]
    half_steps, half_nodes = max(point for point in growth if point[0] <= searched / 2)
    rate = (nodes - half_nodes) / max(1, searched - half_steps)
    if rate > _TOO_FINE:
        advice.append(
            f"The abstraction is too fine: {rate:.0%} of late search steps still made a new node. Leave out clocks, "
            "counters and things that move by themselves, and divide positions into larger cells."
        )
    elif nodes <= _TOO_FEW:
        advice.append(
            f"The abstraction is too coarse: search found only {nodes} node{'s' * (nodes > 1)}. Add the agent's "
            "position, in cells a few steps wide, and what it has collected or opened."
        )
    elif best is None and found["random_play"]["lowest_reward"] < found["random_play"]["highest_reward"] < 0:
        advice.append(
            "Rewards vary but are never positive, and a skill graph plans toward a positive reward or an episode's "
            "end. Search found neither, so `skills train` may suit this task better."
        )
    elif best is None and rate == 0 and spec.config.restore:
        advice.append(
            "Search found no reward, and no new node in its second half. If more --steps do no better, the abstraction "
            "is too coarse: make the cells smaller, and add whatever marks progress, such as a key or an open door."
        )
    return {"steps": learner.steps, "nodes": nodes, "edges": summary["graph/edges"], "best_found": best}


def _can_act(spec: Spec) -> bool:
    with contextlib.closing(make_env(spec)) as env:
        try:
            return bool(senses_of(spec).adapter(env.env).actions())
        except InputError:
            return False


def _describe(space: gym.Space) -> str:
    """On one line, however many bounds a Box has."""
    if isinstance(space, gym.spaces.Dict):
        return f"Dict({', '.join(f'{key}: {_describe(part)}' for key, part in space.items())})"
    if isinstance(space, gym.spaces.Tuple):
        return f"Tuple({', '.join(map(_describe, space))})"
    if isinstance(space, gym.spaces.Box):
        alike = np.all(space.low == space.low.min()) and np.all(space.high == space.high.max())
        bounds = f"{'' if alike else 'within '}{space.low.min():.3g} to {space.high.max():.3g}"
        return f"Box({bounds}, {space.shape}, {space.dtype})"
    text = " ".join(str(space).split())
    return text if len(text) <= 60 else type(space).__name__
