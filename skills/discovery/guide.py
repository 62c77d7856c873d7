"""What METRA's distances tell a controller about the way to a goal."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.rows import RowCodec
from skills.core.spaces import has_goals
from skills.discovery.frozen import FrozenSkills
from skills.discovery.metra import unit
from skills.discovery.preprocessing import select

_BEARING = "skills/bearing"


class GoalGuide:
    """Compares `achieved_goal` with `desired_goal` in phi, where distance is time."""

    def __init__(self, skills: FrozenSkills):
        self._skills = skills

    @staticmethod
    def suits(skills: FrozenSkills) -> bool:
        if skills.state["algorithm"] != "metra" or not has_goals(skills.observation_space):
            return False
        return np.array_equal(skills.preprocessing.chosen, select(skills.preprocessing.names, "achieved_goal"))

    def wrap(self, env: gym.Env) -> gym.Env:
        assert isinstance(env.observation_space, gym.spaces.Dict)
        bearings = gym.spaces.Box(-1.0, 1.0, self._skills.codes[0].shape)
        space = gym.spaces.Dict({**env.observation_space.spaces, _BEARING: bearings})
        return gym.wrappers.TransformObservation(env, self.observe, space)

    def observe(self, obs: Any) -> dict[str, Any]:
        """With the goal's direction, which is the code of the skill that heads straight for it."""
        here, there = self._skills.embed_places(np.array([obs["achieved_goal"], obs["desired_goal"]]))
        return {**obs, _BEARING: unit(there - here)}

    def reward(self, codec: RowCodec, before: np.ndarray, after: np.ndarray, hold: int) -> np.ndarray:
        """How much nearer `hold` steps got, between rows [N, L]: about 1 at top speed. A new goal does not count."""
        achieved, desired = codec.rest.places["achieved_goal",], codec.rest.places["desired_goal",]
        before, after, skills = codec.vector(before), codec.vector(after), self._skills
        places = before[:, achieved], after[:, achieved], before[:, desired]
        *ends, target = np.split(skills.embed_places(np.concatenate(places)), 3)
        first, last = np.linalg.norm(np.array(ends) - target, axis=2)
        return (first - last) / (hold / skills.repeat * skills.codes.shape[1] ** 0.5)
