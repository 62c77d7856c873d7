"""A round's episodes as tensors, for the forms that learn on-policy."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
import torch

from skills.control.on_policy import ActorCritic, Rollout
from skills.core.normalizers import normalize
from skills.core.returns import generalized_advantages
from skills.discovery.objective import Episode, steps_left, transitions
from skills.discovery.preprocessing import Preprocessing


class Played:
    """`moves` holds what an Objective takes: the features before and after each step, and the skill's code.

    Take their rewards before fitting the objective to them, or it would pay for these episodes' luck. On a detour,
    the skill that `acting` names is paid, while the objective puts the move down to the episode's own.
    """

    def __init__(self, episodes: Sequence[Episode], gamma: float, preprocessing: Preprocessing, model: ActorCritic):
        self._model, self._preprocessing = model, preprocessing
        self.tensor = functools.partial(torch.as_tensor, device=model.task.device)
        rows = self._rows = transitions(episodes, gamma)
        before, after = (self.tensor(preprocessing.features(rows[name])) for name in ("obs", "next_obs"))
        self.moves, self.left = (before, after, self.tensor(rows["code"])), steps_left(episodes)
        self.acting = np.concatenate([episode.acting for episode in episodes])

    def rollout(self, rewards: np.ndarray, gae_lambda: float) -> Rollout:
        rows, tensor, preprocessing = self._rows, self.tensor, self._preprocessing
        obs, next_obs = (tensor(preprocessing.inputs(rows[name], self.acting)) for name in ("obs", "next_obs"))
        value, next_value = (self._model.critic(x, frozen=True)[:, 0].cpu().numpy() for x in (obs, next_obs))
        last = (self.left == 0) | (self.acting != np.roll(self.acting, -1, axis=0)).any(axis=1)
        gae = generalized_advantages(rewards, rows["discount"], last, value, next_value, gae_lambda)
        barred = preprocessing.codec.barred(rows["obs"])
        columns = tensor(rows["action"]), normalize(tensor(gae)), tensor(gae + value)
        return Rollout(obs, *columns, None if barred is None else tensor(barred))
