"""Scores a policy: whole episodes from reset, on an environment of their own, with no restore."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.errors import describe
from skills.core.policy import Policy
from skills.report.gif import GifWriter
from skills.runtime.environments import make_env
from skills.runtime.spec import Spec
from skills.runtime.storage import atomic


def episode_seeds(seed: int, stream: int, count: int) -> list[int]:
    """Reset seeds. Different seeds and streams share none, and a longer list extends a shorter one."""
    return np.random.SeedSequence([seed, stream]).generate_state(count).tolist()


def cannot_render(spec: Spec) -> str | None:
    """Why no GIF can be made of this environment, with the cure; None if one can."""
    try:
        with contextlib.closing(make_env(spec, render=True)) as env:
            env.reset(seed=0)
            frame = env.render()
    except NotImplementedError:
        frame = None
    except Exception as error:
        cure = ""
        if any(word in f"{type(error).__module__} {error}".lower() for word in ("mujoco", "opengl", "glfw")):
            cure = " Without a display, set MUJOCO_GL=egl or MUJOCO_GL=osmesa."
        return f"rendering failed with {describe(error).rstrip('.')}.{cure}"
    if not isinstance(frame, np.ndarray) or frame.ndim != 3:
        return 'it gave no picture. Accept render_mode="rgb_array", and return an RGB array from render().'
    return None


class Examiner:
    """Plays test episodes. It can live in a child process."""

    def __init__(self, spec: Spec, render: bool):
        self._spec, self._env = spec, make_env(spec, render)

    def test(
        self,
        state: dict[str, Any],
        seeds: Iterable[int],
        allowance: float = math.inf,
        gif: Path | None = None,
        gif_seconds: float = math.inf,
    ) -> dict[str, Any]:
        """Plays an episode for each seed, but starts none past `allowance` steps. The GIF shows the first."""
        policy = self._spec.method.make_policy(self._spec, state)
        env = policy.wrap(self._env)
        episodes: list[tuple[float, int, bool, bool | None]] = []
        for seed in seeds:
            if gif is None or episodes:
                episodes.append(_play(policy, env, seed))
            else:
                episodes.append(_record(policy, env, seed, gif, gif_seconds))
            if sum(length for _, length, _, _ in episodes) >= allowance:
                break
        returns, lengths, cut, successes = map(list, zip(*episodes, strict=True))
        score = {"mean": float(np.mean(returns)), "std": float(np.std(returns)), "returns": returns, "lengths": lengths}
        score["truncated"] = sum(cut)
        if any(success is not None for success in successes):
            score["success_rate"] = float(np.mean([bool(success) for success in successes]))
        return score

    def close(self) -> None:
        self._env.close()


def _play(
    policy: Policy, env: gym.Env, seed: int, watch: Callable[[float, int], None] | None = None
) -> tuple[float, int, bool, bool | None]:
    """The return, the length, whether time ran out, and whether info["success"] was ever true, if it is there."""
    obs, info = env.reset(seed=seed)
    policy.reset()
    total, length, terminated, truncated, success = 0.0, 0, False, False, None
    while not (terminated or truncated):
        action = policy.act(obs, info)
        if watch:
            watch(total, length)
        obs, reward, terminated, truncated, info = env.step(action)
        total, length = total + float(reward), length + 1
        if "success" in info:
            success = success or bool(info["success"])
    if watch:
        watch(total, length)
    return total, length, not terminated, success


def _record(
    policy: Policy, env: gym.Env, seed: int, path: Path, seconds: float
) -> tuple[float, int, bool, bool | None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as file:
        writer = GifWriter(file, env.metadata.get("render_fps") or 30)

        def watch(total: float, length: int) -> None:
            if writer.seconds < seconds:
                first, _, second = policy._caption().partition("\n")
                writer.add(np.asarray(env.render()), (f"step {length}    score {total:.6g}", first, second))

        episode = _play(policy, env, seed, watch)
        writer.finish()
    return episode
