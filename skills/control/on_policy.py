"""What PPO, A2C and TRPO share: a stochastic actor, a state-value critic, and rollouts with their advantages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from skills.control.agent import AgentConfig, Metrics, Task, inherited
from skills.core.distributions import Categorical, Gaussian, without
from skills.core.networks import Activation, parameters, with_pullback
from skills.core.normalizers import ObservationNormalizer, ReturnNormalizer, normalize
from skills.core.optimizer import Optimizer
from skills.core.returns import generalized_advantages
from skills.core.settings import setting
from skills.core.state import Stateful
from skills.core.transitions import Transition


@dataclass(frozen=True)
class OnPolicyConfig(AgentConfig):
    envs: int = inherited(AgentConfig, "envs", 8)
    hidden: tuple[int, ...] = inherited(AgentConfig, "hidden", (64, 64))
    activation: Activation = inherited(AgentConfig, "activation", "tanh")
    max_grad_norm: float | None = inherited(AgentConfig, "max_grad_norm", 0.5)
    normalize_returns: bool = inherited(AgentConfig, "normalize_returns", True)
    rollout: int = setting(128, "steps in each environment between updates", low=1)
    advantage: Literal["gae", "returns"] = setting("gae", "GAE, or plain returns with no baseline")
    gae_lambda: float = setting(0.95, "0 trusts the critic, 1 trusts the rewards", low=0, high=1)
    normalize_advantages: bool = setting(True, "standardise the advantages of each rollout")
    critic_lr: float = setting(1e-3, "the critic's learning rate", above=0)
    log_std: float = setting(-0.5, "starting log standard deviation of continuous actions", low=-10, high=3)


class Rollout(NamedTuple):
    """obs (normalised): [B, D]. action: [B, A]. advantage, returns: [B]. barred, if any action is: [B, C]."""

    obs: Tensor
    action: Tensor
    advantage: Tensor
    returns: Tensor
    barred: Tensor | None = None


class ActorCritic(Stateful):
    """Acts, gathers rollouts and fits the critic. How the actor learns is left to the algorithm."""

    saved = ("actor", "log_std", "critic", "critic_optimizer", "frames", "observations", "rewards", "rng")

    def __init__(self, task: Task, config: OnPolicyConfig, rng: np.random.Generator):
        self.task, self.config, self.rng = task, config, rng
        actions, sizes = task.actions, [*task.shape, *config.hidden]
        outputs = sum(actions.counts) or actions.size
        self.actor: Any = task.network([*sizes, outputs], config.activation, rng, gain=0.01)
        self.log_std = torch.full([actions.size], config.log_std, device=task.device, requires_grad=True)
        self.spread = [] if actions.counts else [self.log_std]  # What the actor learns beside its network.
        self.actor_parameters = [*parameters(self.actor), *self.spread]
        self.critic = task.network([*sizes, 1], config.activation, rng, gain=1.0)
        self.critic_optimizer = self.optimizer(parameters(self.critic), config.critic_lr)
        self.observations = ObservationNormalizer(task.continuous & config.normalize_observations)
        self.inputs = task.inputs(self.observations)
        self.frames, self.rewards = self.inputs.frames, ReturnNormalizer()
        self._steps: list[Transition] = []

    def optimizer(self, tensors: Sequence[Tensor], lr: float) -> Optimizer:
        return Optimizer(tensors, lr, self.config.optimizer, self.config.max_grad_norm)

    def act(self, obs: np.ndarray) -> np.ndarray:
        output = self.actor.predict(self.inputs.now(obs))
        if self.task.actions.counts:  # The largest of logits plus Gumbel noise is a draw from their softmax.
            drawn = output + self.rng.gumbel(size=output.shape)
            return self.task.actions.best(without(drawn, self.inputs.codec.barred(obs)))
        return output + np.exp(self.log_std.numpy(force=True)) * self.rng.standard_normal(output.shape, np.float32)

    def distribution(self, output: Tensor, barred: Tensor | None = None) -> Any:
        """The Categorical or Gaussian that an output of the actor stands for."""
        counts = self.task.actions.counts
        return Categorical.from_logits(output, counts, barred) if counts else Gaussian(output, self.log_std.clone())

    def gather(self, transition: Transition) -> Rollout | None:
        """Stores a step, and returns the rollout once it is full."""
        self._steps.append(self.inputs.keep(transition))
        if len(self._steps) < self.config.rollout:
            return None
        config, steps = self.config, Transition(*map(np.array, zip(*self._steps, strict=True)))
        self._steps = []
        discount = steps.discount(config.gamma)
        if config.normalize_returns:
            for step in zip(steps.reward, discount, steps.ended, strict=True):
                self.rewards.update(*step)
        # The actor learns on the inputs that it acted on, so the moments move only afterwards. The exception is the
        # first rollout: there are no moments yet, and the new actor all but ignores its input.
        raw, first = np.concatenate(steps.obs), not self.observations.count
        if first:
            self.inputs.measure(raw)
        last = steps.ended.copy()  # Where a step's next observation is not the following step's own.
        last[-1] = True
        obs, last_obs = (self._tensor(self.inputs(x)) for x in (raw, steps.next_obs[last]))
        if not first:
            self.inputs.measure(raw)
        value, last_value = (self.critic(x, frozen=True)[:, 0].cpu().numpy() for x in (obs, last_obs))
        value = value.reshape(discount.shape)
        next_value = np.roll(value, -1, axis=0)
        next_value[last] = last_value
        gae_lambda = config.gae_lambda if config.advantage == "gae" else 1.0
        reward = steps.reward * self.rewards.scale
        gae = generalized_advantages(reward, discount, steps.ended, value, next_value, gae_lambda)
        returns = self._tensor((gae + value).ravel())
        advantage = self._tensor(gae.ravel()) if config.advantage == "gae" else returns
        advantage = normalize(advantage) if config.normalize_advantages else advantage
        action, barred = self._tensor(np.concatenate(steps.action)), self.inputs.barred(raw)
        if self.frames:
            self.frames.forget_before(steps.next_obs[-1].min())
        return Rollout(obs, action, advantage, returns, None if barred is None else self._tensor(barred))

    def minibatches(self, count: int, size: int) -> Sequence[Tensor | slice]:
        """One pass over `count` rows, in shuffled parts of nearly equal length, at most `size`."""
        if size >= count:
            return [slice(None)]
        return self._tensor(self.rng.permutation(count)).tensor_split(-(-count // size))

    def fit_critic(self, rollout: Rollout, epochs: int, batch_size: int, lr_scale: float) -> Metrics:
        returns = rollout.returns[:, None]
        for _ in range(epochs):
            for rows in self.minibatches(len(returns), batch_size):
                value, pullback = with_pullback(self.critic, rollout.obs[rows])
                error = value - returns[rows]
                self.critic_optimizer.step(pullback(error * (2 / len(error))), lr_scale)  # Of the mean squared error.
        return {"critic/loss": error.square(), "critic/return": returns / self.rewards.scale}

    def policy_state(self) -> dict[str, Any]:
        normalizers = {"observations": self.observations.state_dict(), "rewards": self.rewards.state_dict()}
        return {"network": self.actor.export(), "squash": False} | normalizers

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"steps": self._steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict({"frames": None} | state)
        self._steps = [Transition(*step) for step in state["steps"]]

    def cut_episodes(self) -> None:
        self._steps[-1:] = [step.cut() for step in self._steps[-1:]]
        if self.frames:
            self.frames.cut_episodes()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.task.device)


class OnPolicyAgent(Stateful):
    """An Agent that gives each full rollout to its `update`."""

    model: ActorCritic

    def act(self, obs: np.ndarray, progress: float) -> np.ndarray:
        return self.model.act(obs)

    def observe(self, transition: Transition, progress: float) -> Metrics:
        rollout = self.model.gather(transition)
        return {} if rollout is None else self.update(rollout, self.model.config.lr_scale(progress))

    def policy_state(self) -> dict[str, Any]:
        return self.model.policy_state()

    def update(self, rollout: Rollout, lr_scale: float = 1.0) -> Metrics:
        raise NotImplementedError
