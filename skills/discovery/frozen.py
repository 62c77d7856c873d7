"""Skills that no longer learn, and the policy that plays them."""

from __future__ import annotations

import numbers
from typing import Any

import gymnasium as gym
import numpy as np

from skills.control.sac import LOG_STD_RANGE
from skills.core.actions import ActionCodec
from skills.core.distributions import without
from skills.core.errors import EnvError, InputError
from skills.core.masks import allows
from skills.core.networks import rebuild
from skills.core.policy import Policy
from skills.core.rows import RowCodec
from skills.core.space_data import space_from_data, space_to_data
from skills.discovery.compass import headings
from skills.discovery.metra import unit
from skills.discovery.preprocessing import Preprocessing


class FrozenSkills:
    """Rebuilt from `state`, the plain data that is a discovery run's policy.

    There are `count` numbered skills, which cost `steps` to learn. Each holds an action for `repeat` steps.
    """

    def __init__(self, state: dict[str, Any]):
        self.state, self.codes, self.continuous = state, state["codes"], state["continuous"]
        self.count, self.repeat, self.steps = len(self.codes), state["repeat"], state["steps"]
        self.compass = state.get("compass", False)
        self.observation_space, self.action_space = map(space_from_data, state["spaces"])
        self.actions = ActionCodec(self.action_space)
        self.codec = RowCodec(self.observation_space, state.get("pixels"), self.actions if state.get("masks") else None)
        self.preprocessing = Preprocessing(self.codec)
        self.preprocessing.load_state_dict(state["senses"])
        self._actor, self._objective = rebuild(state["network"]), rebuild(state["objective"])

    def require_fit(self, env: gym.Env) -> None:
        for kind, own in (("observation", self.observation_space), ("action", self.action_space)):
            if space_to_data(space := getattr(env, f"{kind}_space")) != space_to_data(own):
                raise InputError(
                    f"The skills were learned on {self.state['env']}, with the {kind} space {own}, but this "
                    f"environment has {space}. Use an environment with the same spaces, or discover skills on this one."
                )

    def code(self, skill: Any) -> np.ndarray:
        """The code [Z] of a skill's number or, if skills are continuous, of a direction."""
        if isinstance(skill, numbers.Integral) and not isinstance(skill, bool) and 0 <= int(skill) < self.count:
            return self.codes[skill]
        vector = np.asarray(skill)
        is_direction = vector.shape == self.codes[0].shape and vector.dtype.kind in "iuf" and np.isfinite(vector).all()
        if self.continuous and is_direction:
            return unit(vector)
        vectors = f", or a direction of {self.codes.shape[1]} numbers" if self.continuous else ""
        raise InputError(f"There is no skill {skill!r}. Choose a whole number from 0 to {self.count - 1}{vectors}.")

    def act(self, obs: Any, skill: Any, rng: np.random.Generator | None = None, mask: np.ndarray | None = None) -> Any:
        """The skill's most likely action on an observation of the environment, or with `rng` a drawn one.

        It is one that the `mask`, from `legal_actions`, allows.
        """
        noise, barred = None if rng is None else self.noise(rng, 1), None if mask is None else ~mask[None]
        rows = self.codec.encode(obs)[None]
        return self.actions.decode(self.choose(rows, self.orders(rows, self.code(skill)[None]), noise, barred))[0]

    def orders(self, obs: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """What the network is told at rows [N, L]: the skills' codes or, with a compass, their headings."""
        return headings(self._objective, self.preprocessing, obs, codes) if self.compass else codes

    def noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """With this, `choose` draws from the skills' distribution."""
        if self.actions.counts:
            return rng.gumbel(size=(count, sum(self.actions.counts)))
        return rng.standard_normal((count, self.actions.size), np.float32)

    def choose(
        self, obs: np.ndarray, orders: np.ndarray, noise: np.ndarray | None, barred: np.ndarray | None
    ) -> np.ndarray:
        """Actions [N, A], as ActionCodec has them, for rows [N, L]."""
        output, size = self._actor.predict(self.preprocessing.inputs(obs, orders)), self.actions.size
        if self.actions.counts:
            return self.actions.best(without(output if noise is None else output + noise, barred))
        squash = self.state["log_std"] is None  # SAC's network gives its own, after the means.
        log_std = output[:, size:].clip(*LOG_STD_RANGE) if squash else self.state["log_std"]
        action = output[:, :size] if noise is None else output[:, :size] + np.exp(log_std) * noise
        return np.tanh(action) if squash else action

    def embed(self, obs: np.ndarray) -> np.ndarray:
        """DIAYN's logits or METRA's phi [N, Z], for rows [N, L]."""
        return self._objective.predict(self.preprocessing.features(obs))

    def embed_places(self, places: np.ndarray) -> np.ndarray:
        """The same from the features [N, F] in their own units, where no image is among them."""
        vector = np.zeros((len(places), self.codec.rest.size), np.float32)
        vector[:, self.preprocessing.chosen] = places
        return self._objective.predict(self.preprocessing.focus.arrange(self.preprocessing.normalizer(vector)))


class SkillPolicy(Policy):
    """Plays the skill that `reset` names."""

    def __init__(self, skills: FrozenSkills, greedy: bool = True, seed: int = 0, default: int = 0):
        self.num_skills, self._default = skills.count, default
        self._skills, self._rng = skills, None if greedy else np.random.default_rng(seed)
        self._statistics = skills.state.get("statistics")  # Skills keep their own, whatever run builds on them.
        self.reset()

    def wrap(self, env: gym.Env) -> gym.Env:
        env = super().wrap(env)
        self._skills.require_fit(env)
        return env

    def reset(self, skill: Any = None, *, goal: Any = None) -> None:
        """Starts an episode with a skill, which is 0 unless given, or for METRA a `goal` to steer for.

        A skill is a number below `num_skills` or, if skills are continuous, a direction. A goal gives a value for each
        of the run's `features`: in a maze, x and y. If an image is among them, it is a whole observation.
        """
        if goal is not None and skill is not None:
            raise InputError("Give a skill or a goal, not both.")
        self._skill = self._default if skill is None else skill
        self._skills.code(self._skill)
        self._goal = None if goal is None else self._embed_goal(goal)
        self._action: Any = None
        self._left = 0  # Steps for which the action is still held.

    def act(self, obs: Any, info: dict[str, Any]) -> Any:
        skills = self._skills
        mask = skills.codec.mask(obs, info)
        if not self._left or not allows(skills.actions, mask, self._action):
            if self._goal is not None:
                way = self._goal - skills.embed(skills.codec.encode(obs)[None])[0]
                self._skill = way if skills.continuous else int(skills.codes.dot(way).argmax())
            self._action, self._left = skills.act(obs, self._skill, self._rng, mask), skills.repeat
        self._left -= 1
        return self._action

    def _embed_goal(self, goal: Any) -> np.ndarray:
        skills, chosen = self._skills, self._skills.preprocessing.chosen
        if skills.state["algorithm"] != "metra":
            raise InputError("Only METRA's skills can steer for a goal. Give a skill, or run: skills discover metra")
        if skills.preprocessing.focus.cameras:
            try:
                return skills.embed(skills.codec.encode(goal)[None])[0]
            except EnvError:
                raise InputError("These skills tell states apart by images. Give an observation as the goal.") from None
        values = np.ravel(goal)
        if len(values) != len(chosen) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError(f"A goal must be {len(chosen)} finite numbers, one for each feature, not {goal!r:.200}.")
        return skills.embed_places(values[None])[0]
