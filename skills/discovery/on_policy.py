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

_SAME_WAY = 0.95  # The cosine under which a heading has turned, so that no return is carried across.


class Played:
    """`moves` holds what an Objective takes: the features before and after each step, and the skill's code.

    Take their rewards before fitting the objective to them, or it would pay for these episodes' luck.
    """

    def __init__(self, episodes: Sequence[Episode], gamma: float, preprocessing: Preprocessing, model: ActorCritic):
        self._model, self._preprocessing = model, preprocessing
        self.tensor = functools.partial(torch.as_tensor, device=model.task.device)
        rows = self._rows = transitions(episodes, gamma)
        before, after = (self.tensor(preprocessing.features(rows[name])) for name in ("obs", "next_obs"))
        self.moves, self.left = (before, after, self.tensor(rows["code"])), steps_left(episodes)
        headings = [episode.headings for episode in episodes if episode.headings is not None]
        self._orders = np.concatenate(headings) if headings else rows["code"]

    def along_headings(self) -> torch.Tensor:
        """How far each step went the way that it was told to."""
        before, after = (self._preprocessing.places(self._rows[name]) for name in ("obs", "next_obs"))
        return self.tensor(np.vecdot(after - before, self._orders))

    def rollout(self, rewards: np.ndarray, gae_lambda: float) -> Rollout:
        rows, tensor, preprocessing = self._rows, self.tensor, self._preprocessing
        obs, next_obs = (tensor(preprocessing.inputs(rows[name], self._orders)) for name in ("obs", "next_obs"))
        value, next_value = (self._model.critic(x, frozen=True)[:, 0].cpu().numpy() for x in (obs, next_obs))
        last = (self.left == 0) | (np.vecdot(self._orders, np.roll(self._orders, -1, axis=0)) < _SAME_WAY)
        gae = generalized_advantages(rewards, rows["discount"], last, value, next_value, gae_lambda)
        barred = preprocessing.codec.barred(rows["obs"])
        columns = tensor(rows["action"]), normalize(tensor(gae)), tensor(gae + value)
        return Rollout(obs, *columns, None if barred is None else tensor(barred))
