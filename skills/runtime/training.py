"""The Method of `skills train`: a flat controller, joined to its environments."""

from __future__ import annotations

import contextlib
import functools
import math
import re
import tomllib
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from skills.control.a2c import A2C, A2CConfig
from skills.control.agent import Agent, Metrics, Task
from skills.control.ddpg import DDPG, DDPGConfig
from skills.control.dqn import DQN, DQNConfig
from skills.control.off_policy import ContinuousConfig
from skills.control.policy import ControllerPolicy, describe_spaces, require_spaces
from skills.control.ppo import PPO, PPOConfig
from skills.control.sac import SAC, SACConfig
from skills.control.td3 import TD3, TD3Config
from skills.control.trpo import TRPO, TRPOConfig
from skills.core.actions import ActionCodec
from skills.core.errors import InputError, nearest
from skills.core.networks import diverged
from skills.core.pixels import PixelCodec, is_image
from skills.core.spaces import ObservationCodec
from skills.runtime.collector import Collector
from skills.runtime.config import RunConfig
from skills.runtime.devices import find_device
from skills.runtime.environments import make_env
from skills.runtime.evaluation import episode_seeds
from skills.runtime.spec import Spec

ALGORITHMS: dict[str, tuple[Callable[[Task, Any, np.random.Generator], Agent], Any]] = {
    "ppo": (PPO, PPOConfig()),
    "a2c": (A2C, A2CConfig()),
    "trpo": (TRPO, TRPOConfig()),
    "sac": (SAC, SACConfig()),
    "td3": (TD3, TD3Config()),
    "ddpg": (DDPG, DDPGConfig()),
    "dqn": (DQN, DQNConfig()),
}
_STRETCH = 50  # Actions in each environment for one `advance`. A count, because the clock must not shape a run.
_FIRST_STREAM = 3  # Of reset seeds. Tests use those below.


def default_config(algorithm: str) -> Any:
    if algorithm not in ALGORITHMS:
        hint = nearest(str(algorithm), ALGORITHMS)
        raise InputError(f"There is no algorithm '{algorithm}'.{hint} Choose from {', '.join(ALGORITHMS)}.")
    return ALGORITHMS[algorithm][1]


def read_presets() -> dict[str, dict[str, dict[str, Any]]]:
    return tomllib.loads(resources.files("skills.control").joinpath("presets.toml").read_text("utf-8"))


def preset(algorithm: str, given: Mapping[str, Any]) -> dict[str, Any]:
    found = read_presets().get(algorithm, {}).get(re.sub(r"-v\d+$", "", given.get("env", "")), {})
    envs = max(found.get("envs", default_config(algorithm).envs), given.get("workers", 1))
    # A short run has fewer tests, so that each has enough episodes to tell a better policy from a luckier one.
    steps = given.get("steps", RunConfig.steps)
    return found | {"envs": envs, "eval_every": max(steps // 10, min(steps // 4, 10_000), 1)}


def make_learner(spec: Spec, state: dict[str, Any] | None) -> ControllerLearner:
    return ControllerLearner(spec, functools.partial(make_env, spec), state)


def make_policy(spec: Spec, state: dict[str, Any]) -> ControllerPolicy:
    return ControllerPolicy(state)


class ControllerLearner:
    """Trains the spec's algorithm on environments from `factory`."""

    eval_steps = 0

    def __init__(self, spec: Spec, factory: Callable[[], gym.Env], state: dict[str, Any] | None):
        run, config = spec.run, spec.config
        with contextlib.closing(factory()) as env:
            observations, actions = env.observation_space, ActionCodec(env.action_space)
        _require_fit(spec, observations, actions)
        self._spaces = describe_spaces(observations, actions.space)
        self._pixels = (config.image_size, config.grey) if is_image(observations) else None
        codec = PixelCodec(observations, *self._pixels) if self._pixels else ObservationCodec(observations)
        shape, mask = (
            (codec.shape, np.zeros(0, bool)) if isinstance(codec, PixelCodec) else ((codec.size,), codec.continuous)
        )
        task = Task(shape, mask, actions, config.envs, find_device(run.device))
        self.agent = ALGORITHMS[spec.algorithm][0](task, config, np.random.default_rng(run.seed))
        self.steps, self.progress, self._learned = 0, 0.0, False
        if state:
            require_spaces(state["spaces"], observations, actions.space)
            self.agent.load_state_dict(state["agent"])
            self.steps, self.progress, self._learned = state["steps"], state["progress"], state["learned"]
        self._config = config
        self._collector = Collector(factory, codec.encode, actions, config.envs, run.workers)
        try:
            self._collector.reset(episode_seeds(run.seed, _FIRST_STREAM + self.steps, config.envs))
        except BaseException:
            self.close()
            raise

    def advance(self, total: int) -> dict[str, float]:
        agent, collector = self.agent, self._collector
        actions: list[np.ndarray] = []
        latest: Metrics = {}
        with np.errstate(over="ignore", invalid="ignore"):  # A NaN in a network has a message of its own.
            while len(actions) < _STRETCH and (left := total - self.steps):
                actions.append(agent.act(collector.obs, self.progress)[:left])
                transition = collector.step(actions[-1])
                cost = sum(transition.duration.tolist())
                self.steps += cost
                # What is left of the schedules is spread over what is left of the budget, which `resume` may raise.
                self.progress += (1 - self.progress) * min(1.0, cost / left)
                if left >= self._config.envs:  # Agents take whole steps, and the budget's last may not be one.
                    latest |= agent.observe(transition, self.progress)
            metrics = {name: _mean(value) for name, value in latest.items()}
            if "critic/loss" in metrics:
                self._learned = True
                self._require_finite(metrics)
        taken = np.concatenate(actions)
        metrics |= {"action/mean": taken.mean(), "action/std": taken.std(), "train/progress": self.progress}
        metrics["train/lr_scale"] = self._config.lr_scale(self.progress)
        if collector.episodes:
            metrics["train/return"], metrics["train/length"] = np.mean(collector.episodes, axis=0)
            collector.episodes.clear()
        return {name: float(value) for name, value in metrics.items()}

    def policy_state(self) -> dict[str, Any]:
        return self.agent.policy_state() | {"spaces": self._spaces, "pixels": self._pixels}

    def summary(self) -> dict[str, Any]:
        cure = "warmup" if hasattr(self._config, "warmup") else "rollout"
        note = f"The run ended before its first update, so the policy is untrained. Raise --steps, or lower --{cure}."
        return {"notes": [] if self._learned else [note]}

    def state_dict(self) -> dict[str, Any]:
        counts = {"steps": self.steps, "progress": self.progress, "learned": self._learned}
        return counts | {"agent": self.agent.state_dict(), "spaces": self._spaces}

    def close(self) -> None:
        self._collector.close()

    def _require_finite(self, metrics: Mapping[str, float]) -> None:
        """Keeps a network that has diverged out of the next checkpoint."""
        network = self.agent.policy_state()["network"]
        for name, value in {**metrics, "the policy's weights": _mean(network.get("head", network)["weights"])}.items():
            if not math.isfinite(value):
                raise diverged(name)


def _mean(value: torch.Tensor | float) -> float:
    return value.detach().mean().item() if isinstance(value, torch.Tensor) else value


def _require_fit(spec: Spec, observations: gym.Space, actions: ActionCodec) -> None:
    name, config, has = spec.algorithm, spec.config, f"{spec.run.env} has {actions.space}"
    if isinstance(config, ContinuousConfig) and actions.counts:
        raise InputError(f"{name} needs continuous actions, but {has}. Use ppo, a2c, trpo or dqn.")
    if isinstance(config, ContinuousConfig) and not actions.bounded:
        raise InputError(f"{name} needs bounded actions, but {has}. Give every axis finite bounds, or use ppo.")
    if name == "dqn" and len(actions.counts) != 1:
        raise InputError(f"dqn needs Discrete actions, but {has}. Use {'ppo' if actions.counts else 'sac or ppo'}.")
    if name != "dqn" and is_image(observations):
        raise InputError(f"{spec.run.env} gives images, which only dqn takes. Use dqn, or give a vector of features.")
    if config.envs < spec.run.workers:
        raise InputError(f"{spec.run.workers} workers cannot share {config.envs} environments. Raise --envs.")
