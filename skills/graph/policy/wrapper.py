"""The wrapper through which a graph policy sees its environment."""

from __future__ import annotations

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from skills.abstraction import nodes
from skills.abstraction.nodes import Node
from skills.abstraction.observer import Observer, View
from skills.core.actions import ActionCodec
from skills.core.errors import InputError
from skills.core.wrappers import as_number
from skills.graph.options import TaskSpec

_KEY = "skills"
_CURE = "Give it the environment that it was trained on."


class Percept(NamedTuple):
    """A step or a reset, as the graph takes it."""

    view: View
    place: Node  # Its node, or a terminal one.
    reward: float = 0.0  # The run's own, which after a transfer is not the environment's.
    life_lost: bool = False
    action: Any = None  # That led here.


def percept_of(info: dict[str, Any]) -> Percept:
    if _KEY not in info:
        raise InputError("A graph policy plays a wrapped environment. First do: env = policy.wrap(env)")
    return info[_KEY]


class Observed(gym.Wrapper):
    """Adds a Percept to each info."""

    def __init__(self, env: gym.Env, observer: Observer, task: TaskSpec):
        super().__init__(env)
        self._observer, self._task, space = observer, task, env.action_space
        if task.controls and not (observer.continuous and ActionCodec(space).size == task.controls):
            raise InputError(
                f"This policy learned {task.controls} continuous actions, and the environment has {space}. {_CURE}"
            )
        if len(observer.actions) != task.actions:
            raise InputError(f"This policy learned {task.actions} actions, and the environment has {space}. {_CURE}")

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(**arguments)
        self._observer.adapter.begin_episode()
        view = self._view = self._observer.see(obs, info)
        if (size := np.size(view.features)) != self._task.features:
            raise InputError(
                f"This policy's workers take {self._task.features} features, and the environment gives {size}. {_CURE}"
            )
        return obs, {**info, _KEY: Percept(view, view.node)}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        before, own = self._view, as_number(reward)
        view = self._observer.see(obs, info, terminated or truncated, before)
        place, self._view = nodes.terminal(view.node, own) if terminated else view.node, view
        paid = self._observer.pay(before.node, view.node, own, terminated)
        percept = Percept(view, place, paid, view.lives < before.lives, action)
        return obs, reward, terminated, truncated, {**info, _KEY: percept}
