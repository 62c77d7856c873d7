"""Tests discovered skills from reset, and has them drawn."""

from __future__ import annotations

import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from PIL import Image

from skills.core.seeding import own_global_seeds
from skills.discovery.frozen import FrozenSkills, SkillPolicy
from skills.report.skill_sheet import SkillSheet
from skills.report.trajectories import draw_on_axes, draw_on_plan
from skills.runtime.config.spec import Spec
from skills.runtime.rollout.environments import make_env
from skills.runtime.rollout.episodes import Episode, play, summarize
from skills.runtime.rollout.evaluation import Test
from skills.runtime.rollout.recordings import TIME_SHARE
from skills.runtime.store.storage import atomic

_DRAWN_TURNS = 3  # Most episodes of each skill in the picture of trajectories.


class _Trial(NamedTuple):
    skill: int
    episode: Episode
    obs: np.ndarray  # [T + 1, L]: rows.


class _Witness(gym.Wrapper):
    """Keeps one episode's observations, and films it if there is a sheet."""

    def __init__(self, env: gym.Env, skills: FrozenSkills, skill: int, sheet: SkillSheet | None):
        super().__init__(env)
        self._encode, self._skill, self._sheet = skills.codec.encode, skill, sheet
        self.seen: list[np.ndarray] = []

    def reset(self, **kwargs: Any) -> Any:
        return self._note(self.env.reset(**kwargs))

    def step(self, action: Any) -> Any:
        return self._note(self.env.step(action))

    def _note(self, result: tuple[Any, ...]) -> tuple[Any, ...]:
        if self._sheet and self._sheet.wants(len(self.seen), last=any(result[2:4])):
            self._sheet.add(self._skill, np.asarray(self.env.render()))
        self.seen.append(self._encode(result[0]))
        return result


def _points(skills: FrozenSkills, trial: _Trial) -> np.ndarray:
    """An episode's path through the first two features. Two pixels say nothing, so there it is the learned ones."""
    if skills.preprocessing.focus.grids:
        return skills.embed(trial.obs)[:, :2]
    return skills.preprocessing.places(trial.obs)[:, :2]


def coverage(points: np.ndarray, cell_size: float) -> int:
    """How many cells of a grid hold one of the points [N, F]."""
    return len(np.unique(np.floor(points / cell_size), axis=0))


class SkillEvaluator:
    """Stands in for the Evaluator. Episodes take the skills in turn."""

    def __init__(self, spec: Spec, render: bool):
        self._spec, self._render, self._env = spec, render, make_env(spec, render, scoring=True)
        self._trials: list[_Trial] = []
        self._began, self._filming = time.monotonic(), 0.0

    def test(self, test: Test) -> dict[str, Any]:
        """As the Evaluator's, in whole turns of all the skills. The GIF shows the first turn, side by side.

        After the first, a GIF is left out while they have taken more than their share of the time.
        """
        state, seeds, allowance, gif, gif_seconds, cut, least, seconds = test
        began, skills = time.monotonic(), FrozenSkills(state)
        gif = gif if self._filming <= TIME_SHARE * (began - self._began) else None
        cut_short: dict[str, Any] = {}
        sheet = SkillSheet(skills.count, self._env.metadata.get("render_fps") or 30, gif_seconds) if gif else None
        trials = self._trials = []
        with own_global_seeds():
            for index, seed in enumerate(seeds):
                turn, skill = divmod(index, skills.count)
                if not skill and allowance <= 0 and index >= least:
                    break
                policy = SkillPolicy(skills, self._spec.config.greedy, seed, skill)
                witness = _Witness(policy.wrap(self._env), skills, skill, None if turn else sheet)
                episode = play(policy, witness, seed, cut=cut, deadline=began + seconds)
                if not episode.whole and episode.length < cut:
                    cut_short = {"dropped_steps": episode.length} if trials else {"unfinished": True}
                if "dropped_steps" not in cut_short:
                    trials.append(_Trial(skill, episode, np.array(witness.seen)))
                allowance -= episode.length
                if cut_short:
                    break
        if gif and sheet:
            gif.parent.mkdir(parents=True, exist_ok=True)
            with atomic(gif) as file:
                sheet.write(file)
            self._filming += time.monotonic() - began
        return self._score(skills) | cut_short

    def portray(self, state: dict[str, Any], folder: Path) -> int:
        """Draws the last test as trajectories.png, and films skills.gif. Returns the steps that this took."""
        skills = FrozenSkills(state)
        with atomic(folder / "trajectories.png") as file:
            self._draw(skills, self._trials[: _DRAWN_TURNS * skills.count]).save(file, "PNG")
        if not self._render:
            return 0
        seeds = [trial.episode.seed for trial in self._trials[: skills.count]]
        self._filming = 0.0  # This one is always worth its time.
        return sum(
            self.test(Test(state, seeds, math.inf, folder / "skills.gif", self._spec.run.gif_seconds))["lengths"]
        )

    def close(self) -> None:
        self._env.close()

    def _draw(self, skills: FrozenSkills, trials: list[_Trial]) -> Image.Image:
        names = skills.preprocessing.names
        if self._env.has_wrapper_attr("floor_plan") and "achieved_goal.0" in names:
            to_pixel, x = self._env.get_wrapper_attr("to_pixel"), names.index("achieved_goal.0")
            places = [skills.codec.vector(trial.obs)[:, x : x + 2] for trial in trials]
            paths = [(t.skill, np.array(list(map(to_pixel, xy)))) for t, xy in zip(trials, places, strict=True)]
            return draw_on_plan(self._env.get_wrapper_attr("floor_plan")(), paths, skills.count)
        labels = [f"feature {names[place]}" for place in skills.preprocessing.chosen[:2]]
        labels = ["embedding 0", "embedding 1"] if skills.preprocessing.focus.grids else labels
        return draw_on_axes(labels, [(trial.skill, _points(skills, trial)) for trial in trials], skills.count)

    def _score(self, skills: FrozenSkills) -> dict[str, Any]:
        def cells(trials: list[_Trial]) -> int:
            points = np.concatenate([_points(skills, trial) for trial in trials])
            return coverage(points, self._spec.config.cell_size)

        table = []
        for skill in range(min(skills.count, len(self._trials))):
            own = self._trials[skill :: skills.count]
            total, length = np.mean([(trial.episode.total, trial.episode.length) for trial in own], axis=0).tolist()
            table.append({"skill": skill, "return": total, "length": length, "coverage": cells(own)})
            if skills.state["algorithm"] == "diayn":
                guesses = np.concatenate([skills.embed(trial.obs[1:]).argmax(1) for trial in own])
                table[-1]["accuracy"] = float(np.mean(guesses == skill))
        best = max(table, key=lambda row: row["return"])
        score = summarize([trial.episode for trial in self._trials]) | {
            "merit": 0,  # All tests tie, so the newest skills are kept. The task's reward must not choose them.
            "skills": table,
            "best_skill": best["skill"],
            "coverage": float(cells(self._trials)),
        }
        remark = f"{len(table)} of {skills.count} skills" if len(table) < skills.count else "The skills"
        remark += f" touch {score['coverage']:.0f} squares of side {self._spec.config.cell_size:g}"
        remark += " in the space that they learned" if skills.preprocessing.focus.grids else ""
        if "accuracy" in best:
            score["accuracy"] = sum(row["accuracy"] for row in table) / len(table)
            remark += f", and the discriminator names {score['accuracy']:.0%} of their states"
        if any(row["return"] < best["return"] for row in table):
            remark += f". Skill {best['skill']} scores best, with {best['return']:.4g}"
        return score | {"remarks": [remark + "."]}
