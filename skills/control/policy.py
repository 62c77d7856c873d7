"""The policy of a flat controller."""

from __future__ import annotations

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.actions import ActionCodec
from skills.core.errors import InputError
from skills.core.networks import MLP, ConvNet
from skills.core.normalizers import ObservationNormalizer
from skills.core.pixels import PixelCodec
from skills.core.policy import Policy
from skills.core.space_data import space_from_data, space_to_data
from skills.core.spaces import ObservationCodec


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
    """Takes the most likely action, or the one of highest value. Its normaliser no longer moves.

    `state` is an agent's `policy_state`, with "spaces" from `describe_spaces`, and "pixels": None, or the arguments
    of a PixelCodec.
    """

    def __init__(self, state: dict[str, Any]):
        self._spaces, self._squash = state["spaces"], state["squash"]
        observations, actions = map(space_from_data, self._spaces)
        self._actions = ActionCodec(actions)
        self._normalizer = ObservationNormalizer(state["observations"]["mask"])
        self._normalizer.load_state_dict(state["observations"])
        self._codec: ObservationCodec | PixelCodec
        self._network: MLP | ConvNet
        if state["pixels"]:
            self._codec = PixelCodec(observations, *state["pixels"])
            self._network = ConvNet.rebuild(state["network"])
            self._depth = self._network.shape[0] // self._codec.shape[0]
        else:
            self._codec, self._network, self._depth = ObservationCodec(observations), MLP.rebuild(state["network"]), 1
        self._recent: deque[np.ndarray] = deque(maxlen=self._depth)

    def wrap(self, env: gym.Env) -> gym.Env:
        require_spaces(self._spaces, env.observation_space, env.action_space)
        return env

    def reset(self) -> None:
        self._recent.clear()

    def act(self, obs: Any, info: dict[str, Any]) -> Any:
        self._recent.extend([self._codec.encode(obs)] * (1 if self._recent else self._depth))
        output = self._network.predict(self._normalizer(np.concatenate(self._recent)[None]))
        if self._actions.counts:
            return self._actions.decode(self._actions.best(output))[0]
        mean = output[:, : self._actions.size]
        return self._actions.decode(np.tanh(mean) if self._squash else mean)[0]
