"""Tiny environments in which skills are easy to see, and ways to learn on them."""

import contextlib

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from skills.runtime.config.spec import make_spec
from skills.runtime.parallel.threads import one_thread

SMALL = {"episodes": 8, "hidden": (32,), "actor_lr": 0.01, "critic_lr": 0.01, "sac.warmup": 100, "sac.batch_size": 64}
QUIET = {"gif_seconds": 0, "progress": False, "eval_process": False, "eval_every": 10**6}


class Plane(gym.Env):
    """A point that starts at the origin, and moves 0.1 a step on each axis. The reward is its move along `pays`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = spaces.Box(-np.inf, np.inf, (2,))

    def __init__(self, discrete=False, length=10, pays=(1.0, 0.0), terminates=False, render_mode=None):
        self.action_space = spaces.Discrete(4, start=-2) if discrete else spaces.Box(-1.0, 1.0, (2,))
        self.length, self.pays, self.terminates, self.render_mode = length, np.array(pays), terminates, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = np.zeros(2, np.float32), 0
        return self.place, {}

    def step(self, action):
        assert self.action_space.contains(action)
        assert self.time < self.length
        if isinstance(self.action_space, spaces.Discrete):
            action = np.float32([(1, 0), (0, 1), (-1, 0), (0, -1)][action])
        self.place, self.time = self.place + 0.1 * action, self.time + 1
        over = self.time == self.length
        return self.place, float(0.1 * action @ self.pays), over and self.terminates, over and not self.terminates, {}

    def render(self):
        frame = np.zeros((40, 40, 3), np.uint8)
        x, y = (18 + 15 * self.place).astype(int).clip(0, 36)
        frame[y : y + 4, x : x + 4] = 255
        return frame


class Room(gym.Env):
    """A point between walls at -1 and 1, with a third action that does nothing. Only reaching the goal pays."""

    action_space = spaces.Box(-1.0, 1.0, (3,))
    observation_space = spaces.Dict(
        dict.fromkeys(("observation", "achieved_goal", "desired_goal"), spaces.Box(-1.0, 1.0, (2,)))
    )

    def __init__(self, length=10, goal=(9.0, 9.0)):
        self.length, self.goal = length, np.float32(goal)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = np.zeros(2, np.float32), 0
        return self.seen(), {}

    def step(self, action):
        self.place, self.time = (self.place + 0.1 * action[:2]).clip(-1, 1), self.time + 1
        there = bool(np.linalg.norm(self.place - self.goal) < 0.15)
        return self.seen(), float(there), there, self.time == self.length, {}

    def seen(self):
        goal = self.goal.clip(-1, 1)
        return {"observation": np.zeros(2, np.float32), "achieved_goal": self.place, "desired_goal": goal}


def new_learner(algorithm, env=Plane, state=None, **settings):
    spec = make_spec("discover", algorithm, SMALL | settings | {"env": env})
    return spec, spec.method.make_learner(spec, state)


@one_thread()
def learn(algorithm, steps, env=Plane, **settings):
    """The learner and its last policy, with no run folder."""
    spec, learner = new_learner(algorithm, env, **settings)
    with contextlib.closing(learner):
        while learner.steps < steps:
            learner.advance(steps)
    return learner, spec.method.make_policy(spec, learner.policy_state())


def end_of(policy, env, **reset):
    """Where an episode ends."""
    obs, info = env.reset(seed=0)
    policy.reset(**reset)
    over = False
    while not over:
        obs, _, terminated, truncated, info = env.step(policy.act(obs, info))
        over = terminated or truncated
    return obs
