"""Deep Q-learning (Mnih et al., 2015): double, dueling, n-step and prioritized, on vectors or pixels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from skills.control.agent import Metrics, Task, inherited
from skills.control.off_policy import Experience, OffPolicyConfig
from skills.core.distributions import without
from skills.core.losses import dueling, q_learning_target
from skills.core.networks import parameters, polyak, with_pullback
from skills.core.optimizer import Optimizer
from skills.core.settings import setting
from skills.core.state import Stateful
from skills.core.transitions import Transition

_GROUP = 8  # Most gradient steps whose batches are drawn, and whose targets are found, in one go.


@dataclass(frozen=True)
class DQNConfig(OffPolicyConfig):
    hidden: tuple[int, ...] = inherited(OffPolicyConfig, "hidden", (128, 128))
    max_grad_norm: float | None = inherited(OffPolicyConfig, "max_grad_norm", 10.0)
    replay_size: int = inherited(OffPolicyConfig, "replay_size", 100_000)
    batch_size: int = inherited(OffPolicyConfig, "batch_size", 128)
    update_every: int = inherited(OffPolicyConfig, "update_every", 16)
    update_ratio: float = inherited(OffPolicyConfig, "update_ratio", 0.25)
    n_step: int = inherited(OffPolicyConfig, "n_step", 3)
    lr: float = setting(1e-3, "the learning rate", above=0)
    target_period: int = setting(100, "gradient steps between copies to the target network", low=1)
    double: bool = setting(True, "the online network picks the action that the target network scores")
    dueling: bool = setting(True, "learn a state's value apart from its actions' advantages")
    advantage: float = setting(0.0, "weight of advantage learning, which widens action gaps", low=0, high=0.99)
    final_epsilon: float = setting(0.05, "chance of a random action, once it has fallen from 1", low=0, high=1)
    epsilon_share: float = setting(0.2, "share of the run over which that chance falls", above=0, high=1)
    noise_correlation: float = setting(0.5, "chance that a random action is held for another step", low=0, high=0.999)
    priority_alpha: float = setting(0.0, "how strongly replay favours large errors; 0.6 is usual", low=0, high=1)
    priority_beta: float = setting(0.4, "starting power of the importance weights, which rises to 1", low=0, high=1)


class DQN(Stateful):
    saved = ("experience", "online", "target", "optimizer", "random_actions")

    def __init__(self, task: Task, config: DQNConfig, rng: np.random.Generator):
        self.task, self.config, self.rng = task, config, rng
        self.experience = Experience(task, config, rng, config.priority_alpha)
        (self.choices,) = task.actions.counts
        outputs = self.choices + config.dueling
        sizes = [*task.shape, *config.hidden, outputs]
        # With nothing beside the image, it is the network of Mnih et al.
        self.online = task.network(sizes, config.activation, rng, narrow=task.shape != (0,))
        # Q-values are linear in the network's outputs, dueling or not: Q = output @ readout.
        identity = torch.eye(outputs, device=task.device)
        self.readout = dueling(identity) if config.dueling else identity
        self._action_readouts = self.readout.T.numpy(force=True)
        self.target = self.online.frozen_copy()
        self.optimizer = Optimizer(parameters(self.online), config.lr, config.optimizer, config.max_grad_norm)
        self.random_actions: list[int | None] = rng.integers(self.choices, size=task.envs).tolist()

    def epsilon(self, progress: float) -> float:
        return 1 + (self.config.final_epsilon - 1) * min(1.0, progress / self.config.epsilon_share)

    def act(self, obs: np.ndarray, progress: float) -> np.ndarray:
        epsilon = 1.0 if self.experience.warming_up else self.epsilon(progress)
        # Keeping the last decision, greedy or random, leaves the share of random actions at epsilon.
        for env, (keep, explore) in enumerate(self.rng.random((len(obs), 2)).tolist()):
            if keep >= self.config.noise_correlation:
                self.random_actions[env] = int(self.rng.integers(self.choices)) if explore < epsilon else None
        actions, inputs = self.random_actions, self.experience.inputs
        if (barred := inputs.codec.barred(obs)) is not None:
            for env, action in enumerate(actions):
                if action is not None and barred[env, action]:  # Drawing again leaves the legal ones equally likely.
                    actions[env] = int(self.rng.choice(np.flatnonzero(~barred[env])))
        if None in actions:
            greedy = without(self.online.predict(inputs.now(obs))[:, : self.choices], barred).argmax(1).tolist()
            actions = [best if action is None else action for action, best in zip(actions, greedy, strict=True)]
        return np.array(actions)[:, None]

    def observe(self, transition: Transition, progress: float) -> Metrics:
        config = self.config
        self.experience.add(transition)
        metrics: Metrics = {"replay/epsilon": self.epsilon(progress)}
        beta = config.priority_beta + (1 - config.priority_beta) * progress
        if config.priority_alpha:
            metrics["replay/beta"] = beta
        due = self.experience.due()
        while due:
            until_copy = -due[0] % config.target_period + 1
            count = min(len(due), until_copy, _GROUP)
            metrics |= self.update(count, beta, config.lr_scale(progress))
            if count == until_copy:
                polyak([self.target], [self.online], 1.0)
            due = due[count:]
        return metrics

    def policy_state(self) -> dict[str, Any]:
        return {"network": self.online.export(), "squash": False} | self.experience.normalizers()

    def update(self, count: int, beta: float, lr_scale: float) -> Metrics:
        """`count` gradient steps, each on a batch of its own. All their targets are found before the first."""
        config, replay = self.config, self.experience.replay
        slots, weights = replay.sample(count * config.batch_size, self.rng, beta)
        rows = replay[slots]
        batch, masked = self.experience.batch(rows), self.experience.inputs.barred(rows["next_obs"])
        barred = None if masked is None else torch.from_numpy(masked).to(self.task.device)
        with torch.no_grad():
            next_q_target = self.target(batch.next_obs) @ self.readout
            next_q = self.online(batch.next_obs) @ self.readout if config.double else next_q_target
            wanted = q_learning_target(batch.reward, batch.discount, next_q, next_q_target, barred)

        # From here on the rows are few, so numpy's cheaper calls matter more than the device.
        readouts, targets = self._action_readouts[rows["action"][:, 0]], wanted.numpy(force=True)
        shares, errors = readouts * (weights / config.batch_size)[:, None], np.empty_like(targets)
        ruled_out = self.experience.inputs.barred(rows["obs"]) if config.advantage else None
        for begin in range(0, len(slots), config.batch_size):
            own = slice(begin, begin + config.batch_size)
            output, pullback = with_pullback(self.online, batch.obs[own])
            q = np.vecdot(output.numpy(force=True), readouts[own])
            if config.advantage:  # Bellemare et al. (2016)
                values = output.numpy(force=True).dot(self._action_readouts.T)
                best = without(values, None if ruled_out is None else ruled_out[own]).max(1)
                targets[own] -= config.advantage * np.maximum(best - q, 0)
            errors[own] = error = q - targets[own]
            slope = np.minimum(np.maximum(error, -1), 1)  # Of the Huber loss.
            self.optimizer.step(pullback(torch.from_numpy(slope[:, None] * shares[own]).to(output.device)), lr_scale)
        if config.priority_alpha:  # Divergence is reported, with its cure, at the next action.
            replay.prioritize(slots, np.nan_to_num(errors))
        return {"critic/loss": float(slope.dot(error - slope / 2)) / len(q), "critic/q": torch.from_numpy(q)}
