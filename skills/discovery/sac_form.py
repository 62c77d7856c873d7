"""Skills learned by SAC from replay, with rewards found anew for each batch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from skills.control.agent import Metrics, Task
from skills.control.sac import SAC, SACConfig
from skills.core.replay import Replay
from skills.core.state import Stateful
from skills.core.transitions import Batch
from skills.discovery.config import DiscoveryConfig
from skills.discovery.objective import Episode, Later, Objective, steps_left, transitions
from skills.discovery.preprocessing import Preprocessing


class SACForm(Stateful):
    saved = ("sac", "replay", "updates")
    episodes = 2  # In a round, by default.

    def __init__(
        self,
        task: Task,
        config: DiscoveryConfig,
        preprocessing: Preprocessing,
        objective: Objective,
        rng: np.random.Generator,
    ):
        self.task, self.config, self.preprocessing, self.objective, self.rng = (
            task,
            config,
            preprocessing,
            objective,
            rng,
        )
        shared = {name: getattr(config, name) for name in ("hidden", "actor_lr", "critic_lr")}
        own = {name: value for name, value in asdict(config.sac).items() if name != "wander"}
        self.sac = SAC(task, SACConfig(**shared, **own), rng)
        self.replay = Replay(config.sac.replay_size)
        self.noise_correlation, self.wander, self.updates = config.sac.noise_correlation, config.sac.wander, 0

    def learn(self, episodes: Sequence[Episode], lr_scale: float) -> Metrics:
        config = self.config.sac
        left = {"left": steps_left(episodes)} if self.config.span > 1 else {}
        self.replay.add(transitions(episodes, self.config.gamma) | left)
        metrics: Metrics = {}
        while self.updates < int((self.replay.added - config.warmup) * config.update_ratio):
            metrics = self.update(self._sample(), lr_scale)
            self.updates += 1
        return metrics

    def _sample(self) -> dict[str, np.ndarray]:
        """With a `span`, each row also gets a later state of its episode, and the steps to it."""
        config, replay = self.config, self.replay
        rows = replay[slots := replay.sample(config.sac.batch_size, self.rng)[0]]
        if config.span > 1:
            further = np.minimum(rows["left"], config.span - 1)
            rows["later_obs"] = replay.columns["next_obs"][(slots + further) % replay.capacity]
            rows["steps"] = (1 + further).astype(np.float32)
        return rows

    def update(self, rows: dict[str, np.ndarray], lr_scale: float) -> Metrics:
        preprocessing, ends = self.preprocessing, (rows["obs"], rows["next_obs"])
        arrays = *map(preprocessing.features, ends), *(preprocessing.inputs(obs, rows["code"]) for obs in ends)
        features, next_features, obs, next_obs, code, action, discount = (
            torch.from_numpy(array).to(self.task.device)
            for array in (*arrays, rows["code"], rows["action"], rows["discount"])
        )
        later = None
        if "later_obs" in rows:
            arrays = preprocessing.features(rows["later_obs"]), rows["steps"]
            later = Later(*(torch.from_numpy(array).to(self.task.device) for array in arrays))
        metrics = self.objective.update(features, next_features, code, lr_scale, later)
        reward = self.objective.reward(features, next_features, code)
        batch = Batch(obs, action, reward, discount, next_obs)
        return metrics | self.sac.update(batch, lr_scale) | {"train/intrinsic_reward": reward}

    def actor_state(self) -> dict[str, Any]:
        return {"network": self.sac.actor.export(), "log_std": None}
