"""Environments that are quick to learn and easy to break."""

import itertools
import json
import os
import random
import signal
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import threadpoolctl
from gymnasium import spaces

import skills
from skills.runtime.store import storage

QUIET = {"gif_seconds": 0, "progress": False, "eval_episodes": 3}
FLAGS = "--gif-seconds 0 --no-progress --eval-episodes 3"
# For graph runs that test what happens around learning.
SMALL, SMALL_FLAGS = {"shared.hidden": "32", "worker.hidden": "32"}, "--shared.hidden 32 --worker.hidden 32"
TALLY = [0]  # Steps, over all Corridors in this process.


def hook():
    """Called in each step of a Corridor. What it returns replaces the reward."""


class Corridor(gym.Env):
    """Cells 7 to 12, with a reward at the far end. Action -1 goes on, and -2 goes back. Cell 9 is slippery."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode=None, walled=False, limit=40, uncopyable=False, chatty=False):
        self.observation_space, self.action_space = spaces.Discrete(6, start=7), spaces.Discrete(2, start=-2)
        self.render_mode, self.walled, self.limit, self.chatty = render_mode, walled, limit, chatty
        self.lock = threading.Lock() if uncopyable else None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.chatty:
            print("hello")
        self.cell, self.time = 7, 0
        return self.cell, {}

    def step(self, action):
        assert action in (-2, -1)
        TALLY[0] += 1
        spoiled = hook()
        onward = action == -1 and not (self.cell == 9 and self.luck() < 0.3)
        self.cell, self.time = min(max(self.cell + (1 if onward else -1), 7), 11 if self.walled else 12), self.time + 1
        won = self.cell == 12
        return self.cell, spoiled or won * (1 - self.time / 100), won, self.time == self.limit, {}

    def luck(self):
        return self.np_random.random()

    def render(self):
        frame = np.zeros((8, 48, 3), np.uint8)
        frame[:, 8 * (self.cell - 7) : 8 * (self.cell - 6)] = (255, 0, 0)
        return frame


class GlobalLuck(Corridor):
    def luck(self):
        return random.random()


class Unseeded(Corridor):
    """Ignores its seed. One reset in seven starts a cell further on, so most pairs of episodes are alike."""

    resets = 0

    def reset(self, **kwargs):
        super().reset(**kwargs)
        self.cell, self.resets = 7 + (self.resets % 7 == 1), self.resets + 1
        return self.cell, {}


class Mapped(skills.Adapter):
    def name(self, node):
        return f'cell {node[0]} <img src=x onerror="window.broken=1"> & \\ "é"' if node[0] == 8 else f"cell {node[0]}"

    def place(self, node):
        return "hall", (node[0] - 6.5) / 6, 0.5

    def picture(self):
        return np.full((20, 120, 3), 90, np.uint8)

    def snapshot(self):
        return self.unwrapped.cell, self.unwrapped.time

    def restore(self, state):
        self.unwrapped.cell, self.unwrapped.time = state


class Nested(gym.Env):
    """Nested float64 observations, whose keys come in either order, and a goal that pays but does not end it."""

    observation_space = spaces.Dict(
        a=spaces.Tuple((spaces.Discrete(3), spaces.Box(0, 3, (2,), np.float64))), b=spaces.MultiBinary(2)
    )
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.time = 0
        return self.observe(), {"success": False}

    def step(self, action):
        self.place, self.time = min(2, self.place + 1) if action else 0, self.time + 1
        return self.observe(), float(self.place == 2), False, self.time == 10, {"success": self.time == 2 == self.place}

    def observe(self):
        parts = [("a", (self.place, np.full(2, float(self.place)))), ("b", np.array([1, self.place % 2], np.int8))]
        return dict(parts[:: 1 if self.time % 2 else -1])


class Errand:
    """What a child process can be asked to do."""

    def double(self, value):
        return 2 * value

    def multiply(self):
        import torch

        return float((torch.ones(1000, 1000) @ torch.ones(1000, 1000))[0, 0])

    def blas_threads(self):
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

    def pid(self):
        return os.getpid()

    def fail(self):
        raise KeyError("lost")

    def exit(self):
        os._exit(7)

    def hang(self):
        time.sleep(600)

    def work(self, seconds):
        from skills.core.wrappers import Guarded

        env = Guarded(Corridor(), "corridor")
        for _ in range(round(10 * seconds)):
            env.reset()
            time.sleep(0.1)
        return "done"

    def close(self):
        pass


def arm(monkeypatch, step, trip, run=None):
    """Has `trip` act as the hook at that step from now, or from when the folder `run` holds a run."""
    count = itertools.count(1)

    def armed():
        if (run is None or Path(run, "summary.json").exists()) and next(count) == step:
            return trip()

    monkeypatch.setitem(globals(), "hook", armed)


def send(*numbers):
    def trip():
        for number in numbers:
            signal.raise_signal(number)

    return trip


def boom():
    raise ZeroDivisionError("boom")


def cell(obs, info):
    return (np.int64(obs),)


def midway(before, after):
    return float(before != after == (10,))


def raises(obs, info):
    return obs["x"]


def listed(obs, info):
    return [obs]


def constant(obs, info):
    return 0


def clock(obs, info):
    return TALLY[0]


def summary(run):
    return json.loads(Path(run, "summary.json").read_text())


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [comparable(part) for part in value]
    return (value.shape, np.asarray(value).tobytes()) if hasattr(value, "shape") else value


def learned(run):
    """All that a run has learned and chosen, in a form that == compares."""
    state, policy = (storage.load(Path(run, name), "") for name in ("checkpoint.zip", "policy.zip"))
    return comparable(policy), summary(run)["score"], state["learner"].get("rng")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def alive(pid):
    try:
        os.kill(pid, 0)
        status = Path(f"/proc/{pid}/stat")
        return not (status.exists() and status.read_text().rpartition(")")[2].split()[0] == "Z")
    except (ProcessLookupError, FileNotFoundError):
        return False


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def troubled(marker=None, act=None, **notes):
    """A Corridor for other processes. Its 600th step in one of them does `act`, if it can make the file `marker`."""
    env = Corridor()
    step = env.step

    def watched(action):
        if act and TALLY[0] == 600 and not Path(marker).exists():
            Path(marker).write_text(str(os.getpid()))
            {"die": lambda: os._exit(9), "raise": boom, "wait": lambda: eventually(lambda: not Path(marker).exists())}[
                act
            ]()
        return step(action)

    env.step = watched
    return env
