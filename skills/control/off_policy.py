"""What DQN, SAC, TD3 and DDPG share: replayed experience, the pace of updates, and Q-networks over actions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skills.control.agent import AgentConfig, Metrics, Task
from skills.core.networks import Network
from skills.core.noise import CorrelatedNoise
from skills.core.normalizers import ObservationNormalizer, ReturnNormalizer
from skills.core.replay import Replay
from skills.core.returns import n_step
from skills.core.settings import setting
from skills.core.state import Stateful
from skills.core.transitions import Batch, Transition

_LONGEST_WAIT = 64  # Steps wait to be stored together, which costs far less than one by one.


@dataclass(frozen=True)
class OffPolicyConfig(AgentConfig):
    replay_size: int = setting(1_000_000, "most transitions kept; memory follows what is stored", low=1, high=10**8)
    batch_size: int = setting(256, "transitions in a gradient step", low=1, high=2**16)
    warmup: int = setting(1000, "random actions before learning starts", low=0)
    update_every: int = setting(1, "actions between rounds of gradient steps", low=1)
    update_ratio: float = setting(1.0, "gradient steps for each action", above=0)
    n_step: int = setting(1, "rewards summed before a target bootstraps", low=1, high=1000)
    her: bool = setting(False, "also replay each step with goals that its episode went on to achieve")


@dataclass(frozen=True)
class ContinuousConfig(OffPolicyConfig):
    actor_lr: float = setting(1e-3, "the actor's learning rate", above=0)
    critic_lr: float = setting(1e-3, "the critics' learning rate", above=0)
    tau: float = setting(0.005, "how far target networks move at each update", above=0, high=1)
    noise_correlation: float = setting(0.5, "of exploration noise from one step to the next", low=0, high=0.999)


class Experience(Stateful):
    """Stores raw n-step transitions, says when updates are due, and normalises what is drawn."""

    saved = ("replay", "frames", "observations", "rewards", "seen", "updates", "rng")

    def __init__(self, task: Task, config: OffPolicyConfig, rng: np.random.Generator, alpha: float = 0.0):
        self.task, self.config, self.rng = task, config, rng
        self.replay = Replay(config.replay_size, alpha)
        self.observations = ObservationNormalizer(task.continuous & config.normalize_observations)
        self.inputs = task.inputs(self.observations)
        self.frames, self.rewards = self.inputs.frames, ReturnNormalizer()
        self.seen = self.updates = 0
        self._recent: list[Transition] = []

    @property
    def warming_up(self) -> bool:
        return self.seen < self.config.warmup

    def add(self, transition: Transition) -> None:
        self.seen += len(transition.reward)
        if self.config.normalize_returns:
            self.rewards.update(transition.reward, transition.discount(self.config.gamma), transition.ended)
        if self.frames and len(replay := self.replay) == replay.capacity:
            # Another environment's stacks may reach back further than the oldest row, by at most two frames a step.
            oldest = replay.columns["obs"][replay.added % replay.capacity, 0]
            self.frames.forget_before(oldest - 2 * self.task.envs * (self.config.frames + 1))
        self._recent.append(self.inputs.keep(transition))
        if len(self._recent) >= self.config.n_step + _LONGEST_WAIT:
            self._store()

    def due(self) -> range:
        """The gradient steps that the caller must take now, by their number in the run, from 1."""
        config, done = self.config, self.updates
        earned = int((self.seen - config.warmup) // config.update_every * config.update_every * config.update_ratio)
        if earned > done:
            self._store()
            self.updates = earned if len(self.replay) else done
        return range(done + 1, self.updates + 1)

    def sample(self) -> Batch:
        return self.batch(self.replay[self.replay.sample(self.config.batch_size, self.rng)[0]])

    def batch(self, rows: dict[str, np.ndarray]) -> Batch:
        """Rows of the replay, normalised by the present moments, on the device."""
        obs, next_obs = self.inputs(rows["obs"]), self.inputs(rows["next_obs"])
        arrays = obs, rows["action"], rows["reward"] * self.rewards.scale, rows["discount"], next_obs
        return Batch(*(torch.from_numpy(array).to(self.task.device) for array in arrays))

    def normalizers(self) -> dict[str, Any]:
        return {"observations": self.observations.state_dict(), "rewards": self.rewards.state_dict()}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"recent": self._recent}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict({"frames": None} | state)
        self._recent = [Transition(*step) for step in state["recent"]]

    def cut_episodes(self) -> None:
        self._recent[-1:] = [step.cut() for step in self._recent[-1:]]
        if self.frames:
            self.frames.cut_episodes()

    def _store(self) -> None:
        """Moves to the replay each recent step that has its n - 1 successors."""
        config, envs = self.config, self.task.envs
        if (ready := len(self._recent) - config.n_step + 1) < 1:
            return
        columns = [np.concatenate(column) for column in zip(*self._recent, strict=True)]
        window = [Transition(*(c[k * envs : (k + ready) * envs] for c in columns)) for k in range(config.n_step)]
        self.inputs.measure(window[0].obs)
        rows = window[0].obs, window[0].action, *n_step(window, config.gamma)
        self.replay.add(dict(zip(Batch._fields, rows, strict=True)))
        del self._recent[:ready]


class ContinuousAgent(Stateful):
    """An Agent with a squashed `actor`, which gives replayed batches to its `update`."""

    actor: Network

    def __init__(self, task: Task, config: ContinuousConfig, rng: np.random.Generator):
        self.config, self.rng, self.experience = config, rng, Experience(task, config, rng)
        self.noise = CorrelatedNoise((task.envs, task.actions.size), config.noise_correlation, rng)

    def observe(self, transition: Transition, progress: float) -> Metrics:
        self.experience.add(transition)
        self.noise.restart(transition.ended)
        metrics: Metrics = {}
        for _ in self.experience.due():
            metrics |= self.update(self.experience.sample(), self.config.lr_scale(progress))
        return metrics

    def policy_state(self) -> dict[str, Any]:
        return {"network": self.actor.export(), "squash": True} | self.experience.normalizers()

    def update(self, batch: Batch, lr_scale: float = 1.0) -> Metrics:
        raise NotImplementedError

    def _perturbed(self, obs: np.ndarray, scale: float) -> np.ndarray:
        """A deterministic actor's actions, with noise."""
        if self.experience.warming_up:
            return self.noise.uniform()
        action = np.tanh(self.actor.predict(self.experience.inputs.now(obs)))
        return (action + scale * self.noise.normal()).clip(-1, 1)


def make_network(task: Task, config: AgentConfig, rng: np.random.Generator, outputs: int, actions: int = 0) -> Network:
    """A network that reads an observation, followed by `actions` more numbers."""
    return task.network([task.shape[0] + actions, *config.hidden, outputs], config.activation, rng)


def q_values(critics: Sequence[Network], obs: Tensor, action: Tensor, frozen: bool = False) -> list[Tensor]:
    """Each critic's values [B]."""
    pair = torch.cat([obs, action], 1)
    return [critic(pair, frozen).squeeze(1) for critic in critics]
