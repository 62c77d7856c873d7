"""The Method of `skills discover`: rounds of whole episodes, each followed by learning."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from skills.control.agent import Task, finite_means
from skills.control.policy import describe_spaces, require_spaces
from skills.core.actions import ActionCodec
from skills.core.adapter import Adapter
from skills.core.errors import InputError, nearest
from skills.core.rows import RowCodec
from skills.core.state import Stateful
from skills.discovery.compass import Course
from skills.discovery.diayn import DIAYN, DIAYNConfig
from skills.discovery.frozen import FrozenSkills, SkillPolicy
from skills.discovery.metra import METRA, METRAConfig, unit
from skills.discovery.objective import Objective
from skills.discovery.ppo_form import PPOForm
from skills.discovery.preprocessing import Preprocessing
from skills.discovery.reinforce import Reinforce
from skills.discovery.sac_form import SACForm
from skills.methods.adapters import installed_adapter
from skills.methods.players import Job, Players
from skills.methods.skill_tests import SkillEvaluator
from skills.runtime.config.presets import find_preset, read_presets
from skills.runtime.config.run import RunConfig
from skills.runtime.config.spec import Spec
from skills.runtime.config.traits import Traits
from skills.runtime.parallel.devices import find_device
from skills.runtime.rollout.environments import make_env

ALGORITHMS: dict[str, tuple[Callable[..., Objective], Any]] = {
    "diayn": (DIAYN, DIAYNConfig()),
    "metra": (METRA, METRAConfig()),
}
# A round's cost hardly depends on its steps. So where episodes average under _BRIEF steps, each of the round's
# environments plays as many of them as make _TURN steps.
_BRIEF, _TURN = 8, 32


def default_config(algorithm: str) -> Any:
    if algorithm not in ALGORITHMS:
        hint = nearest(str(algorithm), ALGORITHMS)
        raise InputError(f"There is no discovery method '{algorithm}'.{hint} Choose from {', '.join(ALGORITHMS)}.")
    return ALGORITHMS[algorithm][1]


def preset(algorithm: str, given: Mapping[str, Any], traits: Traits) -> dict[str, Any]:
    found = find_preset("skills.discovery", algorithm, traits.id)
    # A user who sets how SAC learns wants that form, and the usual settings with it.
    own_form = given.get("form", "ppo") != "ppo" or any(name.startswith(("sac.", "reinforce.")) for name in given)
    if traits.body and not own_form:
        presets, by_goals = read_presets("skills.discovery"), traits.goals and "features" not in given
        found = presets["body"][algorithm] | (presets["body_with_goals"].get(algorithm, {}) if by_goals else {}) | found
    if "episodes" in found:
        found["episodes"] = max(found["episodes"], given.get("workers", 1))
    return found | {
        "eval_episodes": 8 * given.get("skills", default_config(algorithm).skills),
        "eval_every": max(given.get("steps", RunConfig.steps) // 5, 1),  # A test plays every skill, so they are few.
        "eval_share": 0.05,
        "eval_process": True,
    }


def make_learner(spec: Spec, state: dict[str, Any] | None) -> DiscoveryLearner:
    return DiscoveryLearner(spec, state)


def make_policy(spec: Spec, state: dict[str, Any]) -> SkillPolicy:
    return SkillPolicy(FrozenSkills(state), spec.config.greedy, spec.run.seed)


def make_evaluator(spec: Spec, render: bool) -> SkillEvaluator:
    return SkillEvaluator(spec, render)


class DiscoveryLearner(Stateful):
    saved = ("preprocessing", "objective", "form", "rng", "steps", "progress", "played", "longest", "spaces", "pixels")
    eval_steps = 0

    def __init__(self, spec: Spec, state: dict[str, Any] | None):
        self.spec, run, config = spec, spec.run, spec.config
        with contextlib.closing(make_env(spec)) as env:
            observations, actions = env.observation_space, ActionCodec(env.action_space)
            env.reset(seed=run.seed % 2**32)
            mujoco = config.end_at_falls and type(installed_adapter(env, False))._has_fallen is not Adapter._has_fallen
        form = _choose_form(spec, actions)
        self.spaces = describe_spaces(observations, actions.space)
        self.pixels = state.get("pixels") if state else (config.image_size, config.grey, True)
        self.preprocessing = preprocessing = Preprocessing(
            RowCodec(observations, self.pixels, actions), config.features, blind=config.ppo.compass
        )
        self.rng, device = np.random.default_rng(run.seed), find_device(run.device)
        self.objective = ALGORITHMS[spec.algorithm][0](preprocessing.focus, config, self.rng, device)
        orders = len(preprocessing.chosen) if config.ppo.compass else self.objective.codes.shape[1]
        inputs = len(preprocessing.reader.flat) + orders
        task = Task((inputs,), np.zeros(inputs, bool), actions, 1, device, preprocessing.reader)
        self.form = form(task, config, self.preprocessing, self.objective, self.rng)
        self.steps, self.progress, self.played, self.longest = 0, 0.0, 0, 1
        if state:
            require_spaces(state["spaces"], observations, actions.space)
            first_release = {"preprocessing": state.get("senses")}
            self.load_state_dict(first_release | state | {"pixels": self.pixels})
        self._privileged = "whether the body has tipped over, in learning" if mujoco else ""
        self._players = Players(functools.partial(make_env, spec), run.workers, config.end_at_falls)

    def advance(self, total: int, most: float = math.inf) -> dict[str, float]:
        config, left = self.spec.config, total - self.steps
        count = width = config.episodes or max(self.form.episodes, self.spec.run.workers)
        if not config.episodes and self.steps < _BRIEF * self.played:
            count *= _TURN * self.played // self.steps
        # Near the end of the budget a round has fewer episodes, so that they can still be whole.
        room = math.ceil(min(left, most))
        count = min(max(room // self.longest, 1), count)
        jobs, limit = self._draw_jobs(count), min(self._horizon, room // count)
        with np.errstate(over="ignore", invalid="ignore"):  # A NaN in a network has a message of its own.
            episodes = self._players.play(self.policy_state(), jobs, limit, self.form.noise_correlation, width)
            lengths = [int(episode.duration.sum()) for episode in episodes]
            self.steps, self.played = self.steps + sum(lengths), self.played + count
            self.longest = max(self.longest, *lengths)
            self.preprocessing.normalizer.update(
                self.preprocessing.codec.vector(np.concatenate([e.obs for e in episodes]))
            )
            lr_scale = 1 + (config.final_lr_scale - 1) * self.progress
            self.progress += (1 - self.progress) * sum(lengths) / left
            metrics = finite_means(self.form.learn(episodes, lr_scale), self.form.actor_state()["network"])
        task_return = sum(episode.task_return for episode in episodes) / count
        return metrics | {"train/return": task_return, "train/length": sum(lengths) / count, "train/lr_scale": lr_scale}

    @property
    def _horizon(self) -> int:
        """A body that cannot move yet learns nothing from long episodes, and spends them on its back."""
        last = self.spec.config.horizon
        first = min(last, self.spec.config.first_horizon or last)
        return round(first * (last / first) ** min(1.0, 2 * self.progress))

    def policy_state(self) -> dict[str, Any]:
        objective, spec = self.objective, self.spec
        return self.form.actor_state() | {
            "algorithm": spec.algorithm,
            "env": spec.run.env,
            "spaces": self.spaces,
            "pixels": self.pixels,
            "masks": True,
            "senses": copy.deepcopy(self.preprocessing.state_dict()),
            "objective": objective.network.export(),
            "codes": objective.codes,
            "continuous": objective.continuous,
            "repeat": spec.config.action_repeat,
            "steps": self.steps,
        }

    def summary(self) -> dict[str, Any]:
        note = "The run ended before its first update, so the skills are untrained. Raise --steps."
        notes = [] if self.form.updates else [note]
        return {"skills": self.spec.config.skills, "privileged": self._privileged, "notes": notes}

    def close(self) -> None:
        self._players.close()

    def _draw_jobs(self, count: int) -> list[Job]:
        codes, rng = self.objective.codes, self.rng
        if self.objective.continuous:
            codes = unit(rng.standard_normal((count, codes.shape[1])))
        else:  # Numbered skills take turns, which is the uniform prior with none of its luck.
            codes = codes[np.arange(self.played, self.played + count) % len(codes)]
        # A skill that has run into a corner stays there. Only wandering shows that the way goes on round it.
        wander_from = np.where(rng.random(count) < self.form.wander, rng.uniform(0, self.longest, count), np.inf)
        jobs = list(map(Job, codes, rng.integers(2**32, size=count).tolist(), wander_from))
        if self.spec.config.ppo.compass:
            return [job._replace(course=Course(rng.standard_normal(len(self.preprocessing.chosen)))) for job in jobs]
        return jobs


def _choose_form(spec: Spec, actions: ActionCodec) -> type[SACForm | PPOForm | Reinforce]:
    config, fits_sac = spec.config, actions.bounded and not actions.counts
    if config.form == "sac" and not fits_sac:
        raise InputError(
            f"The sac form needs bounded continuous actions, but {spec.run.env} has {actions.space}. "
            "Use --form reinforce."
        )
    if config.episodes and config.episodes < spec.run.workers:
        raise InputError(f"{spec.run.workers} workers cannot share {config.episodes} episodes. Raise --episodes.")
    if config.ppo.compass and config.form != "ppo":
        raise InputError("Only the ppo form has a compass. Add --form ppo, or drop --ppo.compass.")
    if config.form == "ppo":
        return PPOForm
    return SACForm if fits_sac and config.form != "reinforce" else Reinforce
