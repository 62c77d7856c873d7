"""Small worlds with known answers."""

import threading

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import skills


class Hall(gym.Env):
    """A key at the left end opens the door at the right. The shortest way, from cell 3, takes 3 + 8 steps."""

    taken = 0  # By every instance in this process.

    def __init__(self, slip=0.0, door=True):
        self.slip, self.door = slip, door
        self.action_space = spaces.Discrete(3, start=-1)
        self.observation_space = spaces.Dict(x=spaces.Box(0, 8, (1,), np.float64), key=spaces.Discrete(2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.key = 3, 0
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        Hall.taken += 1
        if self.np_random.random() >= self.slip:
            self.x = min(8, max(0, self.x + int(action)))
        self.key |= self.x == 0
        won = self.door and self.x == 8 and self.key == 1
        return self.observe(), float(won), won, False, {}

    def observe(self):
        return {"x": np.array([self.x], np.float64), "key": int(self.key)}


def hall(**kwargs):
    return gym.wrappers.TimeLimit(Hall(**kwargs), 40)


def locked_hall(**kwargs):
    env = hall(**kwargs)
    env.unwrapped.connection = threading.Lock()
    return env


def painted_hall():
    def paint(obs):
        image = np.zeros((36, 36, 3), np.uint8)
        image[8:28, 4 * int(obs["x"][0]) :][:, :4] = (255, 255 * obs["key"], 0)
        return image

    return gym.wrappers.TransformObservation(hall(), paint, spaces.Box(0, 255, (36, 36, 3), np.uint8))


class SmoothHall(gym.Env):
    """A point on a line from 0 to 9, pushed by up to 0.5 a step. The key lies below 2, and the door above 7."""

    action_space = spaces.Box(-0.5, 0.5, (1,))
    observation_space = spaces.Dict(x=spaces.Box(0, 8.9, (1,), np.float64), key=spaces.Discrete(2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.key = np.array([4.5]), 0
        return {"x": self.x, "key": self.key}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.x = np.clip(self.x + action, 0, 8.9)
        self.key |= int(self.x[0] < 2)
        won = bool(self.key and self.x[0] > 7)
        return {"x": self.x, "key": self.key}, float(won), won, False, {}


def smooth_hall():
    return gym.wrappers.TimeLimit(SmoothHall(), 200)


def thirds(obs, info):
    return int(obs["x"][0]) // 3, obs["key"]


def right_end_without_key(before, after):
    return float(after == (2, 0) and before != (2, 0))


class Gates(gym.Env):
    """A corridor of 30 cells. Cells 10 and 20 kill for four steps in every eight, and cells 15 and 29 hold a coin."""

    action_space = spaces.Discrete(3)  # Stay, right, left.
    observation_space = spaces.MultiDiscrete([30, 8, 3])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.clock = self.coins = 0
        return np.array([0, 0, 0]), {"lives": 1}

    def step(self, action):
        self.x, self.clock = min(29, max(0, self.x + (0, 1, -1)[action])), (self.clock + 1) % 8
        paid = (self.x, self.coins) in ((15, 0), (29, 1))
        self.coins += paid
        dead = self.x in (10, 20) and self.clock < 4
        return np.array([self.x, self.clock, self.coins]), float(paid), dead, False, {"lives": 1 - dead}


def gates():
    return gym.wrappers.TimeLimit(Gates(), 120)


class GatesAdapter(skills.Adapter):
    idle_action = 0

    def abstract(self, obs, info):
        return int(obs[0]), int(obs[2])

    def snapshot(self):
        return self.unwrapped.x, self.unwrapped.clock, self.unwrapped.coins

    def restore(self, state):
        self.unwrapped.x, self.unwrapped.clock, self.unwrapped.coins = state


def play(policy, env, seed=0):
    """An episode's observations and its return."""
    env = policy.wrap(env)
    obs, info = env.reset(seed=seed)
    policy.reset()
    seen, total, over = [obs], 0.0, False
    while not over:
        obs, reward, terminated, truncated, info = env.step(policy.act(obs, info))
        seen.append(obs)
        total, over = total + reward, terminated or truncated
    return seen, total


class Line(gym.Env):
    """Six cells, and only a time limit. `pay` is a function of the cell."""

    action_space, observation_space = gym.spaces.Discrete(3), gym.spaces.Discrete(6)

    def __init__(self, pay):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return 0, {}

    def step(self, action):
        self.at = min(5, max(0, self.at + int(action) - 1))
        return self.at, float(self.pay(self.at)), False, False, {}
