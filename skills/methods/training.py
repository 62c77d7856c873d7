"""The Method of `skills train`: a controller, joined to its environments or to frozen skills in them."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from skills.control.a2c import A2C, A2CConfig
from skills.control.agent import Agent, AgentConfig, Metrics, Task, cut_episodes, finite_means
from skills.control.ddpg import DDPG, DDPGConfig
from skills.control.dqn import DQN, DQNConfig
from skills.control.hindsight import Hindsight
from skills.control.off_policy import ContinuousConfig
from skills.control.policy import ControllerPolicy, describe_spaces, require_spaces
from skills.control.ppo import PPO, PPOConfig
from skills.control.rnd import RND
from skills.control.sac import SAC, SACConfig
from skills.control.td3 import TD3, TD3Config
from skills.control.trpo import TRPO, TRPOConfig
from skills.core.actions import ActionCodec
from skills.core.errors import InputError, nearest
from skills.core.inputs import Reader
from skills.core.policy import Policy
from skills.core.rows import RowCodec
from skills.core.state import Stateful
from skills.core.transitions import Transition
from skills.discovery.frozen import FrozenSkills
from skills.discovery.guide import GoalGuide
from skills.discovery.hierarchy import HierarchicalPolicy, OverSkills, default_hold
from skills.methods import finetuning
from skills.methods.skill_env import read_skills
from skills.runtime.config.presets import find_preset, read_presets
from skills.runtime.config.run import RunConfig
from skills.runtime.config.spec import Spec
from skills.runtime.config.traits import Traits
from skills.runtime.parallel.devices import find_device
from skills.runtime.rollout.collector import Collector
from skills.runtime.rollout.environments import make_env
from skills.runtime.rollout.evaluation import episode_seeds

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
_LONG_RUN = 100_000  # Steps from which there are enough updates for the large rollouts that suit planes.
_FIRST_STREAM = 3  # Of reset seeds. Tests use those below.


def default_config(algorithm: str) -> Any:
    if algorithm not in ALGORITHMS:
        hint = nearest(str(algorithm), ALGORITHMS)
        raise InputError(f"There is no algorithm '{algorithm}'.{hint} Choose from {', '.join(ALGORITHMS)}.")
    return ALGORITHMS[algorithm][1]


def preset(algorithm: str, given: Mapping[str, Any], traits: Traits) -> dict[str, Any]:
    found = find_preset("skills.control", algorithm, traits.id)
    steps = given.get("steps", RunConfig.steps)
    if traits.planes and steps >= _LONG_RUN:
        found = read_presets("skills.control")["planes"].get(algorithm, {}) | found
    if given.get("over"):  # Over skills it is another problem, with far fewer actions in it.
        found = read_presets("skills.discovery")["over"].get(algorithm, {})
    elif given.get("finetune") and not given.keys() >= finetuning.INHERITED:  # A saved config needs no other run.
        found = found | finetuning.inherited_settings(read_skills(given["finetune"]))
    if traits.scales_rewards:
        found = found | {"normalize_returns": True}
    envs = max(found.get("envs", default_config(algorithm).envs), given.get("workers", 1))
    # A short run has fewer tests, so that each has enough episodes to tell a better policy from a luckier one.
    return found | {"envs": envs, "eval_every": max(steps // 10, min(steps // 4, 10_000), 1)}


def make_learner(spec: Spec, state: dict[str, Any] | None) -> ControllerLearner:
    return ControllerLearner(spec, state)


def make_policy(spec: Spec, state: dict[str, Any]) -> Policy:
    policy, over = ControllerPolicy(state, _encoder(spec)), state.get("over")
    if not over:
        return policy
    return HierarchicalPolicy(policy, FrozenSkills(over["skills"]), over["hold"], over.get("guided", False))


def _encoder(spec: Spec) -> Any:
    return spec.function("encoder") if spec.config.encoder else None


def _make_env(spec: Spec, over: dict[str, Any] | None) -> gym.Env:
    if not over:
        return make_env(spec)
    skills = FrozenSkills(over["skills"])
    env = OverSkills(make_env(spec), skills, over["hold"])
    return GoalGuide(skills).wrap(env) if over.get("guided") else env


def _read_over(config: AgentConfig) -> dict[str, Any] | None:
    """The skills that are the actions, and their hold. The run keeps its own copy of them."""
    if config.over and config.finetune:
        raise InputError("--over keeps skills frozen, and --finetune changes one. Give only one of them.")
    for name, parent in (("hold", "over"), ("skill", "finetune")):
        if getattr(config, name) is not None and not getattr(config, parent):
            raise InputError(f"--{name} has no meaning without --{parent} RUN. Give both, or neither.")
    if not config.over:
        return None
    skills = read_skills(config.over)
    frozen = FrozenSkills(skills)
    return {"skills": skills, "hold": config.hold or default_hold(frozen), "guided": GoalGuide.suits(frozen)}


def _choose_reading(config: AgentConfig) -> dict[str, Any]:
    """How a new run encodes its rows. It keeps to this for good, and so does its policy."""
    pixels = read_skills(config.finetune).get("pixels") if config.finetune else (config.image_size, config.grey, True)
    return {"pixels": pixels, "masks": not config.over}  # Any skill may be picked: it is the skill that obeys a mask.


def _upgrade(state: dict[str, Any], config: AgentConfig) -> dict[str, Any]:
    """A checkpoint of the first release, which read no masks, and kept images for DQN alone, as [C, H, W]."""
    agent, episodes, pixels = state["agent"], state["episodes"], None
    if frames := agent.get("frames"):
        frames = frames | {"frames": {number: frame.ravel() for number, frame in frames["frames"].items()}}
        agent = agent | {"experience": agent["experience"] | {"frames": frames}}
        episodes = episodes and episodes | {"obs": episodes["obs"].reshape(config.envs, -1)}
        pixels = config.image_size, config.grey
    return state | {"agent": agent, "episodes": episodes, "reading": {"pixels": pixels, "masks": False}}


class ControllerLearner:
    def __init__(self, spec: Spec, state: dict[str, Any] | None):
        run, config = spec.run, spec.config
        self._over = state["over"] if state else _read_over(config)
        self._hold = self._over["hold"] if self._over else 1
        factory = functools.partial(_make_env, spec, self._over)
        with contextlib.closing(factory()) as env:
            observations, actions = env.observation_space, ActionCodec(env.action_space)
        _require_fit(spec, actions)
        self._spaces = describe_spaces(observations, actions.space)
        if state and "reading" not in state:
            state = _upgrade(state, config)
        self._reading = state["reading"] if state else _choose_reading(config)
        codec = RowCodec(observations, self._reading["pixels"], actions if self._reading["masks"] else None)
        reader = Reader(codec, config.frames)
        device = find_device(run.device)
        task = Task((len(reader.flat),), codec.continuous, actions, config.envs, device, reader, _encoder(spec))
        self.agent = ALGORITHMS[spec.algorithm][0](task, config, np.random.default_rng(run.seed))
        self._rnd = RND(task, reader, np.random.default_rng([run.seed, 1])) if config.bonus == "rnd" else None
        self._hindsight = Hindsight(env, codec, self.agent.experience) if getattr(config, "her", False) else None  # type: ignore[attr-defined]
        self._guide = GoalGuide(FrozenSkills(self._over["skills"])) if self._over and self._over.get("guided") else None
        self._codec = codec
        self.steps, self.eval_steps, self.progress, self._learned = 0, 0, 0.0, False
        self._whole = True  # Whether the agent has seen every step so far.
        self._base = {"base_steps": self._over["skills"]["steps"]} if self._over else {}
        if state:
            require_spaces(state["spaces"], observations, actions.space)
            self.agent.load_state_dict(state["agent"])
            for name, extra in self._extras.items():
                extra.load_state_dict(state[name])
            self.steps, self.progress, self._learned = state["steps"], state["progress"], state["learned"]
            self._base, self.eval_steps = state["base"], state["eval_steps"]
        elif config.finetune:
            self.steps, self._base = finetuning.start_from_skill(spec, self.agent, reader)
        self._config = config
        self._collector = Collector(factory, codec, actions, config.envs, run.workers, config.gamma)
        try:
            episodes = state and state["episodes"]
            self.eval_steps += sum(episodes["lengths"]) if episodes else 0
            if not (episodes and self._collector.replay(episodes)):
                cut_episodes(self.agent)
                if self._hindsight:
                    self._hindsight.cut_episodes()
                self._collector.reset(episode_seeds(run.seed, _FIRST_STREAM + self.steps, config.envs))
        except BaseException:
            self.close()
            raise

    @property
    def _extras(self) -> dict[str, Stateful]:
        return {name: extra for name, extra in (("rnd", self._rnd), ("hindsight", self._hindsight)) if extra}

    def advance(self, total: int, most: float = math.inf) -> dict[str, float]:
        agent, collector = self.agent, self._collector
        actions: list[np.ndarray] = []
        latest: Metrics = {}
        enough = self.steps + most
        with np.errstate(over="ignore", invalid="ignore"):  # A NaN in a network has a message of its own.
            while len(actions) < _STRETCH and self.steps < enough and (left := total - self.steps):
                # Agents take whole actions in every environment. What is left after the last is spent step by step.
                self._whole = whole = left >= self._config.envs * self._hold
                if self._over:
                    collector.set_hold(self._hold if whole else 1)
                actions.append(agent.act(collector.obs, self.progress)[:left])
                transition = collector.step(actions[-1])
                cost = sum(transition.duration.tolist())
                self.steps += cost
                # What is left of the schedules is spread over what is left of the budget, which `resume` may raise.
                self.progress += (1 - self.progress) * min(1.0, cost / left)
                if whole and (self._rnd or self._guide):
                    transition = self._with_bonuses(transition, latest)
                if whole and self._hindsight:
                    self._hindsight.observe(transition)
                if whole:
                    latest |= agent.observe(transition, self.progress)
        self._learned |= "critic/loss" in latest
        metrics = finite_means(latest, agent.policy_state()["network"])
        taken = np.concatenate(actions)
        metrics |= {"action/mean": taken.mean(), "action/std": taken.std(), "train/progress": self.progress}
        metrics["train/lr_scale"] = self._config.lr_scale(self.progress)
        if collector.episodes:
            metrics["train/return"], metrics["train/length"] = np.mean(collector.episodes, axis=0)
            collector.episodes.clear()
        return {name: float(value) for name, value in metrics.items()}

    def _with_bonuses(self, transition: Transition, metrics: Metrics) -> Transition:
        """They fade over the run, so that in the end the agent learns from the environment's reward alone."""
        reward, share = transition.reward, 1 - self.progress
        if self._rnd:
            metrics["train/bonus"] = float((bonus := self._rnd.bonus(transition.next_obs)).mean())
            reward = reward + self._config.bonus_weight * share * bonus
        if self._guide:
            nearer = self._guide.reward(self._codec, transition.obs, transition.next_obs, self._hold)
            reward = reward + self._config.shaping * share * nearer
        return transition._replace(reward=reward.astype(np.float32))

    def policy_state(self) -> dict[str, Any]:
        return self.agent.policy_state() | self._reading | {"spaces": self._spaces, "over": self._over}

    def summary(self) -> dict[str, Any]:
        cure = "warmup" if hasattr(self._config, "warmup") else "rollout"
        note = f"The run ended before its first update, so the policy is untrained. Raise --steps, or lower --{cure}."
        notes = [f"Fine-tuned from skill {self._base['skill']}."] if "skill" in self._base else []
        return self._base | {"notes": notes if self._learned else [*notes, note]}

    def state_dict(self) -> dict[str, Any]:
        counts = {"steps": self.steps, "progress": self.progress, "learned": self._learned}
        return counts | {
            "agent": self.agent.state_dict(),
            **{name: extra.state_dict() for name, extra in self._extras.items()},
            "episodes": self._collector.state_dict() if self._whole else None,
            "eval_steps": self.eval_steps,
            "spaces": self._spaces,
            "reading": self._reading,
            "over": self._over,
            "base": self._base,
        }

    def close(self) -> None:
        self._collector.close()


def _require_fit(spec: Spec, actions: ActionCodec) -> None:
    name, config, has = spec.algorithm, spec.config, f"{spec.run.env} has {actions.space}"
    if config.over:
        has = f"the skills of {config.over} offer {actions.space}"
    if isinstance(config, ContinuousConfig) and actions.counts:
        raise InputError(f"{name} needs continuous actions, but {has}. Use ppo, a2c, trpo or dqn.")
    if isinstance(config, ContinuousConfig) and not actions.bounded:
        raise InputError(f"{name} needs bounded actions, but {has}. Give every axis finite bounds, or use ppo.")
    if name == "dqn" and len(actions.counts) != 1:
        raise InputError(f"dqn needs Discrete actions, but {has}. Use {'ppo' if actions.counts else 'sac or ppo'}.")
    if config.over and getattr(config, "her", False):
        raise InputError("--her relabels single steps, and --over takes many at once. Give only one of them.")
    if config.encoder and config.finetune:
        raise InputError("--finetune keeps a skill's own network, so it takes no --encoder. Give only one of them.")
    if config.envs < spec.run.workers:
        raise InputError(f"{spec.run.workers} workers cannot share {config.envs} environments. Raise --envs.")
