"""Skills that no longer learn, and the policy that plays them."""

from __future__ import annotations

import numbers
from typing import Any

import gymnasium as gym
import numpy as np

from skills.control.sac import LOG_STD_RANGE
from skills.core.actions import ActionCodec
from skills.core.errors import InputError
from skills.core.networks import MLP
from skills.core.policy import Policy
from skills.core.space_data import space_from_data, space_to_data
from skills.discovery.metra import unit
from skills.discovery.senses import Senses


class FrozenSkills:
    """Rebuilt from `state`, the plain data that is a discovery run's policy.

    There are `count` numbered skills, which cost `steps` to learn. Each holds an action for `repeat` steps.
    """

    def __init__(self, state: dict[str, Any]):
        self.state, self.codes, self.continuous = state, state["codes"], state["continuous"]
        self.count, self.repeat, self.steps = len(self.codes), state["repeat"], state["steps"]
        self.observation_space, self.action_space = map(space_from_data, state["spaces"])
        self.senses, self.actions = Senses(self.observation_space), ActionCodec(self.action_space)
        self.senses.load_state_dict(state["senses"])
        self._actor, self._objective = MLP.rebuild(state["network"]), MLP.rebuild(state["objective"])

    def require_fit(self, env: gym.Env) -> None:
        for kind, own in (("observation", self.observation_space), ("action", self.action_space)):
            if space_to_data(space := getattr(env, f"{kind}_space")) != space_to_data(own):
                raise InputError(
                    f"The skills were learned on {self.state['env']}, with the {kind} space {own}, but this "
                    f"environment has {space}. Use an environment with the same spaces, or discover skills on this one."
                )

    def code(self, skill: Any) -> np.ndarray:
        """What the network is told [Z], for a skill's number or, if skills are continuous, for a direction."""
        if isinstance(skill, numbers.Integral) and not isinstance(skill, bool) and 0 <= int(skill) < self.count:
            return self.codes[skill]
        vector = np.asarray(skill)
        is_direction = vector.shape == self.codes[0].shape and vector.dtype.kind in "iuf" and np.isfinite(vector).all()
        if self.continuous and is_direction:
            return unit(vector)
        vectors = f", or a direction of {self.codes.shape[1]} numbers" if self.continuous else ""
        raise InputError(f"There is no skill {skill!r}. Choose a whole number from 0 to {self.count - 1}{vectors}.")

    def act(self, obs: Any, skill: Any, rng: np.random.Generator | None = None) -> Any:
        """The skill's most likely action on an observation of the environment, or with `rng` a drawn one."""
        noise = None if rng is None else self.noise(rng, 1)
        return self.actions.decode(self.choose(self.senses.codec.encode(obs)[None], self.code(skill)[None], noise))[0]

    def noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """With this, `choose` draws from the skills' distribution."""
        if self.actions.counts:
            return rng.gumbel(size=(count, sum(self.actions.counts)))
        return rng.standard_normal((count, self.actions.size), np.float32)

    def choose(self, obs: np.ndarray, codes: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
        """Actions [N, A], as ActionCodec has them, for encoded observations [N, D]."""
        output, size = self._actor.predict(self.senses.inputs(obs, codes)), self.actions.size
        if self.actions.counts:
            return self.actions.best(output if noise is None else output + noise)
        squash = self.state["log_std"] is None  # SAC's network gives its own, after the means.
        log_std = output[:, size:].clip(*LOG_STD_RANGE) if squash else self.state["log_std"]
        action = output[:, :size] if noise is None else output[:, :size] + np.exp(log_std) * noise
        return np.tanh(action) if squash else action

    def embed(self, obs: np.ndarray) -> np.ndarray:
        """DIAYN's logits or METRA's phi [N, Z], for encoded observations [N, D]."""
        return self._objective.predict(self.senses.features(obs))


class SkillPolicy(Policy):
    """Plays the skill that `reset` names."""

    def __init__(self, skills: FrozenSkills, greedy: bool = True, seed: int = 0, default: int = 0):
        self.num_skills, self._default = skills.count, default
        self._skills, self._rng = skills, None if greedy else np.random.default_rng(seed)
        self.reset()

    def wrap(self, env: gym.Env) -> gym.Env:
        self._skills.require_fit(env)
        return env

    def reset(self, skill: Any = None, *, goal: Any = None) -> None:
        """Starts an episode with a skill, which is 0 unless given, or for METRA a `goal` to steer for.

        A skill is a number below `num_skills` or, if skills are continuous, a direction. A goal gives a value for each
        of the run's `features`: in a maze, x and y.
        """
        if goal is not None and skill is not None:
            raise InputError("Give a skill or a goal, not both.")
        self._skill = self._default if skill is None else skill
        self._skills.code(self._skill)
        self._goal = None if goal is None else self._embed_goal(goal)
        self._time = 0

    def act(self, obs: Any, info: dict[str, Any]) -> Any:
        skills = self._skills
        if self._time % skills.repeat == 0:
            if self._goal is not None:
                way = self._goal - skills.embed(skills.senses.codec.encode(obs)[None])[0]
                self._skill = way if skills.continuous else int(way.argmax())
            self._action = skills.act(obs, self._skill, self._rng)
        self._time += 1
        return self._action

    def _embed_goal(self, goal: Any) -> np.ndarray:
        skills, chosen, values = self._skills, self._skills.senses.chosen, np.ravel(goal)
        if skills.state["algorithm"] != "metra":
            raise InputError("Only METRA's skills can steer for a goal. Give a skill, or run: skills discover metra")
        if len(values) != len(chosen) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError(f"A goal must be {len(chosen)} finite numbers, one for each feature, not {goal!r:.200}.")
        obs = np.zeros((1, skills.senses.codec.size), np.float32)
        obs[0, chosen] = values
        return skills.embed(obs)[0]
