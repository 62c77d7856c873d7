"""Frozen skills as actions: the environment that a controller learns in, and the policy that results."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.masks import KEY
from skills.core.policy import Policy
from skills.core.transitions import REWARDS
from skills.discovery.frozen import FrozenSkills, SkillPolicy
from skills.discovery.guide import GoalGuide


def default_hold(skills: FrozenSkills) -> int:
    return 10 * skills.repeat


class OverSkills(gym.Wrapper):
    """An action is a skill, which acts for `hold` steps or until the episode ends. Its rewards are added up.

    The skills obey the environment's action mask, so the mask that is passed on allows every skill.
    """

    def __init__(self, env: gym.Env, skills: FrozenSkills, hold: int):
        self.hold, self._policy = hold, SkillPolicy(skills)
        super().__init__(self._policy.wrap(env))
        self._obs: Any = None
        self._info: dict[str, Any] = {}
        directions = gym.spaces.Box(-1.0, 1.0, skills.codes[0].shape)
        self.action_space = directions if skills.continuous else gym.spaces.Discrete(skills.count)
        if env.has_wrapper_attr("action_masks"):
            self.action_masks = self._every_skill

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self._obs, self._info = self.env.reset(**kwargs)
        return self._obs, self._outer_info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._obs is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        self._policy.reset(np.asarray(action).tolist())
        rewards = []
        for _ in range(self.hold):
            self._obs, reward, terminated, truncated, self._info = self.env.step(
                self._policy.act(self._obs, self._info)
            )
            rewards.append(float(reward))
            if terminated or truncated:
                break
        return self._obs, sum(rewards), terminated, truncated, self._outer_info() | {REWARDS: tuple(rewards)}

    def _every_skill(self) -> np.ndarray:
        return np.ones(self._policy.num_skills, np.int8)

    def _outer_info(self) -> dict[str, Any]:
        masked = KEY in self._info or (isinstance(self._obs, dict) and KEY in self._obs)
        return self._info | {KEY: self._every_skill()} if masked else self._info


class HierarchicalPolicy(Policy):
    """Plays the plain environment: every `hold` steps the controller picks a skill."""

    def __init__(self, controller: Policy, skills: FrozenSkills, hold: int, guided: bool):
        self._controller, self._policy, self._hold = controller, SkillPolicy(skills), hold
        self._guide = GoalGuide(skills) if guided else None
        self.reset()

    def wrap(self, env: gym.Env) -> gym.Env:
        return self._policy.wrap(super().wrap(env))

    def reset(self) -> None:
        self._controller.reset()
        self._time, self._skill = 0, 0

    def act(self, obs: Any, info: dict[str, Any]) -> Any:
        if self._time % self._hold == 0:
            self._skill = self._controller.act(self._guide.observe(obs) if self._guide else obs, info)
            self._policy.reset(self._skill)
        self._time += 1
        return self._policy.act(obs, info)

    def _caption(self) -> str:
        return f"skill {np.round(self._skill, 2)}"
