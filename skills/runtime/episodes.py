"""Plays one episode from reset, and films parts of it."""

from __future__ import annotations

import contextlib
import logging
import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from skills.core.errors import describe
from skills.core.policy import Policy
from skills.report.gif import GifWriter
from skills.runtime.storage import atomic

logger = logging.getLogger("skills")


class Episode(NamedTuple):
    seed: int
    total: float
    length: int
    truncated: bool  # And not terminated.
    success: bool | None  # Whether info["success"] was ever true, if it is there.
    attempts: list[tuple[Any, Any, str, int, int]]  # As Policy._attempts gives them.


class Shot(NamedTuple):
    """A GIF of the states after `first` to `last` steps."""

    path: Path
    first: int = 0
    last: float = math.inf
    seconds: float = math.inf
    title: tuple[str, ...] = ()  # Lines to draw in place of the policy's own.
    verdict: str = ""  # Drawn on the last frame.


def play(policy: Policy, env: gym.Env, seed: int, shots: Sequence[Shot] = (), cut: float = math.inf) -> Episode:
    seed_globals(seed)
    obs, info = env.reset(seed=seed)
    policy.reset()
    total, length, terminated, truncated, success = 0.0, 0, False, False, None
    with contextlib.ExitStack() as stack:
        camera = _Camera(policy, env, shots, stack)
        while not (terminated or truncated) and length < cut:
            action = policy.act(obs, info)
            camera.watch(total, length)
            obs, reward, terminated, truncated, info = env.step(action)
            total, length = total + policy._reward(float(reward), info), length + 1
            if "success" in info:
                success = success or bool(info["success"])
        camera.watch(total, length)
    return Episode(seed, total, length, not terminated, success, policy._attempts(info, terminated))


def summarize(episodes: Sequence[Episode]) -> dict[str, Any]:
    returns, lengths = [episode.total for episode in episodes], [episode.length for episode in episodes]
    score = {"mean": float(np.mean(returns)), "std": float(np.std(returns)), "returns": returns, "lengths": lengths}
    score["truncated"] = sum(episode.truncated for episode in episodes)
    if any(episode.success is not None for episode in episodes):
        score["success_rate"] = float(np.mean([bool(episode.success) for episode in episodes]))
    return score


def seed_globals(seed: int) -> None:
    """Many home-made environments draw from these, whatever seed `reset` is given."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002


@contextlib.contextmanager
def own_global_seeds() -> Iterator[None]:
    """Puts the global generators back afterwards."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


class _Camera:
    """Streams each shot to its file, which `stack` completes."""

    def __init__(self, policy: Policy, env: gym.Env, shots: Sequence[Shot], stack: contextlib.ExitStack):
        self._policy, self._env, self._shots, self._stack = policy, env, shots, stack
        self._fps = env.metadata.get("render_fps") or 30
        self._writers: dict[Shot, GifWriter] = {}

    def watch(self, total: float, length: int) -> None:
        due = [
            shot
            for shot in self._shots
            if shot.first <= length <= shot.last and length - shot.first < shot.seconds * self._fps
        ]
        if not due:
            return
        try:
            frame = np.asarray(self._env.render(), np.uint8)
        except Exception as error:  # A picture is not worth a run.
            logger.warning("A GIF ends early, at step %d: rendering failed with %s", length, describe(error))
            self._shots = ()
            return
        for shot in due:
            if shot not in self._writers:
                shot.path.parent.mkdir(parents=True, exist_ok=True)
                self._writers[shot] = GifWriter(self._stack.enter_context(atomic(shot.path)), self._fps)
                self._stack.callback(self._writers[shot].finish)
            status = f"step {length}    score {total:.6g}    {shot.verdict if length == shot.last else ''}"
            self._writers[shot].add(frame, (status, *(shot.title or self._policy._caption().partition("\n")[::2])))
