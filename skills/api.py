"""The functions that `skills` exports. Each command is a thin call to one of them."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from skills.core import settings as _settings
from skills.core.errors import InputError
from skills.core.policy import Policy
from skills.runtime.config.run import RESUME_SETTINGS
from skills.runtime.config.spec import CODE_SETTINGS, Named, PathLike, Spec
from skills.runtime.loop import trainer
from skills.runtime.loop.callbacks import Callback
from skills.runtime.loop.waiting import showing
from skills.runtime.rollout.environments import new_spec, portable
from skills.runtime.rollout.evaluation import Test, cannot_render, episode_seeds, make_evaluator
from skills.runtime.store.folder import RunFolder

logger = logging.getLogger("skills")
Env = Named | gym.Env  # Also a Gymnasium id.


def explore(
    env: Env,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Policy:
    """Grows a skill graph on `env`, and returns its best policy.

    `env` is a Gymnasium id, a function that makes an environment, or one that can be copied.
    `out` is the run folder, and `config` a file of settings. Every flag of `skills explore` is a keyword here.
    `callback` is called after each round of learning, with a `skills.Round`.
    """
    return _best_policy(*start("explore", "", settings | {"env": env}, out, config, callback))


def train(
    algorithm: str,
    env: Env,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Policy:
    """Trains a flat controller (ppo, a2c, trpo, sac, td3, ddpg or dqn) and returns its best policy.

    The other arguments are as for `explore`. Every flag of `skills train ALGO` is a keyword here.
    """
    return _best_policy(*start("train", algorithm, settings | {"env": env}, out, config, callback))


def discover(
    algorithm: str,
    env: Env,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Policy:
    """Learns skills without reward (diayn or metra) and returns the policy that plays them.

    The other arguments are as for `explore`. Every flag of `skills discover ALGO` is a keyword here.
    """
    return _best_policy(*start("discover", algorithm, settings | {"env": env}, out, config, callback))


def resume(
    run: PathLike,
    *,
    steps: int | str | None = None,
    minutes: float | str | None = None,
    callback: Callback | None = None,
    **changes: Any,
) -> Policy:
    """Carries a run on, to a new total of `steps` or for `minutes` more, and returns its best policy.

    `changes` are functions, as for `load`, and the other flags of `skills resume`, such as `device`.
    """
    return _best_policy(*carry_on(run, changes | {"steps": steps, "minutes": minutes}, callback))


def load(run: PathLike, **functions: Any) -> Policy:
    """The best policy so far of a finished, interrupted or running run.

    This imports the functions that the run's config names. Those that cannot be imported, such as a lambda, are
    passed again as `functions`: `env=...`, `abstraction=...`, `network=...` or `encoder=...`.
    """
    folder = RunFolder(run)
    policy = _best_policy(_reopen(folder, functions), folder)
    with contextlib.suppress(InputError):  # The policy does not need the summary.
        if folder.read_summary().get("best_at") == 0:
            logger.warning("%s has not learned anything yet, so its policy is untrained.", folder.path)
    return policy


def evaluate(
    run: PathLike, *, episodes: int | str = 20, seed: int | str = 0, gif: PathLike | None = None, **functions: Any
) -> dict[str, Any]:
    """Scores a run's best policy from reset: `mean`, `std`, `returns`, `lengths`, and the conditions beside them.

    `gif` records the first episode. `functions` are as for `load`.
    """
    count = _settings.parse(_settings.Setting("episodes", int, 20, {"low": 1, "high": 10**7}), episodes)
    first = _settings.parse(_settings.Setting("seed", int, 0, {"low": 0}), seed)
    folder = RunFolder(run)
    spec, state, summary = _reopen(folder, functions), folder.read_policy(), folder.read_summary()
    if gif is not None and folder.owns(Path(gif)):
        raise InputError(f"{gif} is one of the run's own files. Choose another --gif.")
    spec = dataclasses.replace(portable(spec), statistics=state.get("statistics"))
    path = None if gif is None else _gif_path(Path(gif), spec)
    with contextlib.closing(make_evaluator(spec, render=path is not None)) as evaluator, showing("Scoring", True):
        score = evaluator.test(Test(state, episode_seeds(first, 0, count), gif=path))
    conditions = "steps", "base_steps", "sticky", "layout_seed", "privileged", "eval_env"
    return score | {name: summary.get(name) for name in conditions}


def start(
    command: str,
    algorithm: str,
    given: Mapping[str, Any],
    out: PathLike | None,
    config: PathLike | None,
    callback: Callback | None = None,
) -> tuple[Spec, RunFolder]:
    spec = new_spec(command, algorithm, given, config)
    folder = RunFolder.vacant(out, spec)
    trainer.train(spec, folder, resuming=False, callback=callback)
    return spec, folder


def carry_on(run: PathLike, changes: Mapping[str, Any], callback: Callback | None = None) -> tuple[Spec, RunFolder]:
    folder = RunFolder(run)
    spec = _reopen(folder, changes, RESUME_SETTINGS)
    if changes.get("minutes") is None:  # The time limit of the last stretch does not bind this one.
        spec = dataclasses.replace(spec, run=dataclasses.replace(spec.run, minutes=None))
    trainer.train(spec, folder, resuming=True, callback=callback)
    return spec, folder


def _reopen(folder: RunFolder, changes: Mapping[str, Any], settings: tuple[str, ...] = ()) -> Spec:
    allowed = (*CODE_SETTINGS, *settings)
    if unknown := sorted(changes.keys() - allowed):
        raise InputError(f"A run's '{unknown[0]}' cannot be changed. Only these can be passed: {', '.join(allowed)}.")
    return folder.read_spec(changes)


def _best_policy(spec: Spec, folder: RunFolder) -> Policy:
    return spec.policy(folder.read_policy())


def _gif_path(path: Path, spec: Spec) -> Path:
    if path.suffix.lower() != ".gif" or path.is_dir():
        raise InputError(f"--gif must name a file that ends in .gif, not {path}.")
    if obstacle := cannot_render(spec):
        raise InputError(f"Cannot record {spec.run.env}: {obstacle}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {path.parent}: {error.strerror}. Choose another --gif.") from None
    return path
