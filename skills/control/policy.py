"""The policy of a flat controller."""

from __future__ import annotations

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from skills.control.encoder import EncodedNet
from skills.control.module import ControllerModule
from skills.core.actions import ActionCodec
from skills.core.distributions import without
from skills.core.errors import InputError
from skills.core.inputs import Reader
from skills.core.networks import ConvNet, rebuild
from skills.core.normalizers import ObservationNormalizer
from skills.core.policy import Policy
from skills.core.rows import RowCodec
from skills.core.space_data import space_from_data, space_to_data


def describe_spaces(observations: gym.Space, actions: gym.Space) -> list[Any]:
    return [space_to_data(observations), space_to_data(actions)]


def require_spaces(described: list[Any], observations: gym.Space, actions: gym.Space) -> None:
    """Refuses an environment whose spaces are not those that `describe_spaces` was given."""
    for name, data, space in zip(("observation", "action"), described, (observations, actions), strict=True):
        if space_to_data(space) != data:
            raise InputError(
                f"The run learned with the {name} space {space_from_data(data)}, but this environment has {space}. "
                "Make the environment as the run did."
            )


class ControllerPolicy(Policy):
    """Takes the legal action that is most likely, or of highest value. Its normaliser no longer moves.

    `state` is an agent's `policy_state`, with "spaces" from `describe_spaces`, and the run's "pixels" and "masks".
    """

    def __init__(self, state: dict[str, Any], encoder: Any = None):
        self._spaces, self._squash = state["spaces"], state["squash"]
        observations, actions = map(space_from_data, self._spaces)
        self._actions = ActionCodec(actions)
        self._normalizer = ObservationNormalizer(state["observations"]["mask"])
        self._normalizer.load_state_dict(state["observations"])
        self._codec = codec = RowCodec(observations, state["pixels"], self._actions if state.get("masks") else None)
        stored, depth = state["network"], 1
        self._network = rebuild(stored) if encoder is None else EncodedNet.with_encoder(stored, encoder)
        if codec.cameras and isinstance(self._network, ConvNet):
            depth = self._network.grids[0][0] // next(iter(codec.cameras.values())).shape[0]
        self._reader = Reader(codec, depth)
        self._recent: deque[np.ndarray] = deque(maxlen=depth)

    def wrap(self, env: gym.Env) -> gym.Env:
        env = super().wrap(env)
        require_spaces(self._spaces, env.observation_space, env.action_space)
        return env

    def reset(self) -> None:
        self._recent.clear()

    def act(self, obs: Any, info: dict[str, Any]) -> Any:
        output = self._network.predict(self._reader(self._stack(obs, info), self._normalizer))
        if counts := self._actions.counts:
            scores = without(output[:, : sum(counts)], self._codec.barred(self._recent[-1][None]))
            return self._actions.decode(self._actions.best(scores))[0]
        mean = output[:, : self._actions.size]
        return self._actions.decode(np.tanh(mean) if self._squash else mean)[0]

    def inputs(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
        """The vector that `module` takes. Call it once a step, in place of `act`, since it stacks the last frames."""
        return self._reader(self._stack(obs, info), lambda vector: vector)[0]

    def module(self) -> torch.nn.Module:
        """A copy of the policy in plain torch, from a batch of `inputs`, and a mask if any, to a batch of actions."""
        normalizer = self._normalizer
        limit = normalizer.limit if normalizer.count else np.full_like(normalizer.limit, np.inf)
        moments = self._reader.arrange(np.array([normalizer.shift, normalizer.scale, limit]))
        pixels = self._reader.depth * sum(place.stop - place.start for place in self._reader.cameras)
        moments = np.hstack((np.repeat([[0], [1], [np.inf]], pixels, axis=1), moments))
        return ControllerModule(self._network, moments, self._actions, self._squash)

    def _stack(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
        row = self._codec.encode(obs, self._codec.mask(obs, info))
        self._recent.extend([row] * (1 if self._recent else self._reader.depth))
        return np.array(self._recent)[None]
