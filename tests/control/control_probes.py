"""Tiny environments whose values and best actions are known, and ways to train on them."""

import contextlib

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from skills.control.off_policy import q_values
from skills.core.losses import dueling
from skills.core.transitions import REWARDS
from skills.runtime.config.spec import make_spec
from skills.runtime.parallel.threads import one_thread

ON_POLICY, CONTINUOUS = ["ppo", "a2c", "trpo"], ["sac", "td3", "ddpg"]
ALGORITHMS = [*ON_POLICY, *CONTINUOUS, "dqn"]
ONE = np.ones(1, np.float32)


def natural_actions(algorithm):
    return spaces.Box(-1.0, 1.0, (1,)) if algorithm in CONTINUOUS else spaces.Discrete(2)


def small(algorithm):
    """Settings under which a probe is learned in a few hundred updates."""
    if algorithm in ON_POLICY:
        rates = {"critic_lr": 0.01} | ({} if algorithm == "trpo" else {"actor_lr": 0.01})
        return {"hidden": (16,), "envs": 4, "rollout": 8} | rates
    shared = {"hidden": (32,), "envs": 4, "warmup": 100, "batch_size": 64, "update_ratio": 0.25}
    if algorithm == "dqn":
        return shared | {"lr": 0.02, "target_period": 5, "update_every": 8}
    return shared | {"actor_lr": 0.01, "critic_lr": 0.02, "tau": 0.3}


def quiet(**settings):
    """Run settings with no GIF or progress bar."""
    return {"gif_seconds": 0, "progress": False, "eval_episodes": 2, "eval_every": 10**6} | settings


def new_learner(algorithm, env, state=None, **settings):
    spec = make_spec("train", algorithm, small(algorithm) | settings | {"env": env})
    return spec, spec.method.make_learner(spec, state)


@one_thread()
def learn(algorithm, env, steps, **settings):
    """The agent and its last policy, from the real learner with no run folder."""
    spec, learner = new_learner(algorithm, env, **settings)
    with contextlib.closing(learner):
        while learner.steps < steps:
            learner.advance(steps)
    return learner.agent, spec.method.make_policy(spec, learner.policy_state())


def value(agent, obs):
    """The agent's estimate for an observation, in the environment's own units, taking action 0 where that matters."""
    parts = agent.model if hasattr(agent, "model") else agent.experience
    x = torch.from_numpy(parts.observations(obs[None]))
    if hasattr(agent, "model"):
        estimate = parts.critic(x)
    elif hasattr(agent, "online"):
        estimate = dueling(agent.online(x))[0, 0]
    else:
        estimate = q_values(getattr(agent, "critics", None) or [agent.critic], x, torch.zeros(1, 1))[0]
    return estimate.item() / parts.rewards.scale


class Steady(gym.Env):
    """One state and a reward of 1 a step. After `length` actions the episode ends with the given flags."""

    observation_space = spaces.Box(0.0, 1.0, (1,))

    def __init__(self, actions, length=4, terminated=False, truncated=True, duration=1):
        self.action_space, self.length, self.flags, self.duration = actions, length, (terminated, truncated), duration

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return ONE, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        flags = self.flags if self.time == self.length else (False, False)
        return ONE, float(self.duration), *flags, {REWARDS: (1.0,) * self.duration}


class Match(gym.Env):
    """One step. The observation, 7 or 8, says which of two `answers` is right, and the reward falls with the miss."""

    observation_space = spaces.Discrete(2, start=7)

    def __init__(self, actions, answers):
        self.action_space, self.answers = actions, answers

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return 7 + self.cue, {}

    def step(self, action):
        space = self.action_space
        assert space.contains(action)
        assert isinstance(space, spaces.Discrete) or action.dtype == space.dtype
        miss = np.asarray(action, float) - self.answers[self.cue]
        cost = (2 * miss / (space.high - space.low)) ** 2 if isinstance(space, spaces.Box) else miss != 0
        return 7, -float(np.sum(cost)), True, False, {}


class Counter(gym.Env):
    """Observes 0, 1, ... and ends at a length of 3 or 5, drawn once. At step `fails_at`, `fault` is not finite."""

    observation_space = spaces.Box(0.0, 5.0, (1,), np.float64)

    def __init__(self, actions=None, fault=None, fails_at=23):
        self.action_space, self.fault, self.fails_at, self.steps = actions or spaces.Discrete(2), fault, fails_at, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if not hasattr(self, "length"):
            self.length = 3 + 2 * (seed % 2)
        self.count = 0
        return np.zeros(1), {}

    def step(self, action):
        self.count, self.steps = self.count + 1, self.steps + 1
        fault = self.fault if self.steps == self.fails_at else None
        obs = np.full(1, np.nan if fault == "observation" else float(self.count))
        return obs, np.inf if fault == "reward" else float(np.sum(action)), self.count == self.length, False, {}


class Flash(gym.Env):
    """Two steps on RGB images. The first shows a bright half, the second nothing; naming that half then pays 1."""

    observation_space, action_space = spaces.Box(0, 255, (40, 48, 3), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.asked = int(self.np_random.integers(2)), False
        image = np.zeros((40, 48, 3), np.uint8)
        image[:, 24 * self.side : 24 * (self.side + 1)] = 255
        return image, {}

    def step(self, action):
        over, self.asked = self.asked, True
        return np.zeros((40, 48, 3), np.uint8), float(over and action == self.side), over, False, {}


class Nested(gym.Env):
    """A Dict of a Tuple and a MultiBinary, whose keys come in changing order."""

    def __init__(self, actions):
        inner = spaces.Tuple([spaces.Discrete(3), spaces.Box(-1.0, 1.0, (2,), np.float64)])
        self.observation_space, self.action_space = spaces.Dict(a=inner, b=spaces.MultiBinary(2)), actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample(), {}

    def step(self, action):
        items = list(self.observation_space.sample().items())
        return dict(items[:: self.np_random.choice([1, -1])]), 0.5, self.np_random.random() < 0.2, False, {}


class Signs(gym.Env):
    """One step. The picture shows one sign and the vector another, and each axis of the action must name its own."""

    def __init__(self, actions, picture=None):
        self.picture = picture or spaces.Box(0.0, 1.0, (1, 36, 36))
        self.observation_space = spaces.Dict(eye=spaces.Tuple([self.picture]), sign=spaces.Box(-1.0, 1.0, (1,)))
        self.action_space = actions

    def show(self, signs):
        self.signs, picture = np.array(signs), np.zeros(self.picture.shape, self.picture.dtype)
        np.array_split(picture, 2, axis=1)[int(signs[0] > 0)][:] = self.picture.high.max()
        return {"eye": (picture,), "sign": np.float32(signs[1:])}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(self.np_random.choice([-1, 1], 2)), {}

    def step(self, action):
        named = action if isinstance(self.action_space, spaces.Box) else 2 * np.array(divmod(action, 2)) - 1
        return self.show(self.signs), float(self.signs @ named) / 2, True, False, {}


class Turns(gym.Env):
    """Six steps, in which the even and the odd actions take turns to be legal. The observation does not tell which.

    An action pays its number, and an illegal one raises. The mask is given in the "info", the "obs" or by a "method".
    """

    action_space = spaces.Discrete(4)

    def __init__(self, where="info"):
        self.where, self.observation_space = where, spaces.Dict(one=Steady.observation_space)
        if where == "obs":
            self.observation_space["action_mask"] = spaces.MultiBinary(4)
        if where == "method":
            self.action_masks = self.legal

    def legal(self):
        return np.int8([self.time < 6 and (action + self.time) % 2 for action in range(4)])

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show()

    def step(self, action):
        assert self.legal()[action], f"{action} is masked"
        self.time += 1
        obs, info = self.show()
        return obs, float(action), self.time == 6, False, info

    def show(self):
        mask = {"action_mask": self.legal()}
        return {"one": ONE} | (mask if self.where == "obs" else {}), mask if self.where == "info" else {}


def total(policy, env):
    """The return of one episode."""
    env, rewards, over = policy.wrap(env), 0.0, False
    obs, info = env.reset(seed=0)
    policy.reset()
    while not over:
        obs, reward, terminated, truncated, info = env.step(policy.act(obs, info))
        rewards, over = rewards + reward, terminated or truncated
    return rewards


class Bits(gym.Env):
    """The bit flipping of Andrychowicz et al. (2017)."""

    size = 12
    action_space = spaces.Discrete(size)
    observation_space = spaces.Dict(achieved_goal=spaces.MultiBinary(size), desired_goal=spaces.MultiBinary(size))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, self.goal = self.np_random.integers(2, size=(2, self.size), dtype=np.int8)
        return {"achieved_goal": self.bits.copy(), "desired_goal": self.goal}, {}

    def step(self, action):
        self.bits[action] ^= 1
        won = self.compute_terminated(self.bits, self.goal, {})
        return {"achieved_goal": self.bits.copy(), "desired_goal": self.goal}, won - 1.0, won, False, {"success": won}

    def compute_terminated(self, achieved, desired, info):
        return bool((achieved == desired).all())

    def compute_reward(self, achieved, desired, info):
        return self.compute_terminated(achieved, desired, info) - 1.0


def bits():
    return gym.wrappers.TimeLimit(Bits(), Bits.size)


class Sign(gym.Env):
    """The right action is the sign of the product of two numbers."""

    observation_space = spaces.Box(-1, 1, (2,))

    def __init__(self, continuous=False):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = self.np_random.choice([-1, 1], 2).astype(np.float32)
        return self.obs, {}

    def step(self, action):
        return self.obs, float((np.sum(action) > 0) == (self.obs.prod() > 0)), True, False, {}


class Product(nn.Module):
    def __init__(self, shape, blind=False):
        super().__init__()
        self.layer, self.blind = nn.Linear(1, 4), blind
        self.spare = nn.Linear(4, 1)
        self.register_buffer("offset", torch.randn(4))

    def forward(self, numbers):
        return self.layer(numbers[:, :1] if self.blind else numbers.prod(1, keepdim=True)) + self.offset
