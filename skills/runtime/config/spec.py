"""What a run is: its command, its settings, and the method that learns and plays it."""

from __future__ import annotations

import dataclasses
import importlib
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from skills.core import settings
from skills.core.errors import InputError
from skills.core.state import Stateful
from skills.runtime.config import imports
from skills.runtime.config.files import read_settings
from skills.runtime.config.run import RunConfig
from skills.runtime.config.traits import Traits

if TYPE_CHECKING:
    from gymnasium.envs.registration import EnvSpec

    from skills.core.layers import Statistics
    from skills.core.policy import Policy

PathLike = str | os.PathLike[str]
Named = str | Callable[..., Any]  # A function, or its name as module:function.
_MAIN_PROCESS = ("explorer", "builder", "manager")
# Settings that name code. What has no name to import is passed again whenever the run is opened.
CODE_SETTINGS = (
    "env",
    "eval_env",
    "abstraction",
    "adapter",
    "reward",
    *_MAIN_PROCESS,
    "edge_workers",
    "network",
    "encoder",
)
# The module that is each learning command's Method.
_METHODS = {
    "explore": "skills.methods.exploring",
    "train": "skills.methods.training",
    "discover": "skills.methods.discovering",
    "transfer": "skills.methods.transferring",
}


class Learner(Protocol):
    """One method's side of the training loop. It owns its environments, and opens no file."""

    @property
    def steps(self) -> int:
        """Simulator steps that fed learning or planning."""

    @property
    def eval_steps(self) -> int:
        """Simulator steps that did not, such as start-up checks."""

    def advance(self, total: int, most: float = math.inf) -> dict[str, float]:
        """Learns for a fraction of a second, takes at least one step, never passes `total`, and returns metrics.

        Where steps are slow and time is short, it stops after about `most` of them.
        """

    def policy_state(self) -> dict[str, Any]:
        """The current policy as plain data, which later learning does not change."""

    def summary(self) -> dict[str, Any]:
        """Entries for summary.json. Its "notes", a list of sentences, are also printed when the run ends."""

    def state_dict(self) -> dict[str, Any]: ...

    def close(self) -> None: ...


class Method(Protocol):
    """A module with these functions. It may also have `make_evaluator(spec, render)`, to replace the Evaluator.

    With `KEEPS_LATEST` set, the last policy tested is stored beside the best.
    """

    def default_config(self, algorithm: str) -> Any:
        """A frozen dataclass of the method's settings. Raises InputError for an unknown algorithm."""

    def preset(self, algorithm: str, given: Mapping[str, Any], traits: Traits) -> dict[str, Any]:
        """Dotted settings that suit those `given`, which include "env". The user's own win over them."""

    def make_learner(self, spec: Spec, state: dict[str, Any] | None) -> Learner:
        """A new learner, or one that carries on from a `state_dict`. Raises InputError if the parts do not fit."""

    def make_policy(self, spec: Spec, state: dict[str, Any]) -> Policy:
        """The policy of a `policy_state`."""


def method_of(command: str) -> Method:
    if command not in _METHODS:
        raise InputError(f"This version has no command '{command}'. Upgrade hierarchical-skills.")
    return cast(Method, importlib.import_module(_METHODS[command]))


@dataclass(frozen=True)
class Spec:
    command: str
    algorithm: str
    run: RunConfig
    config: Any  # The method's own settings.
    objects: dict[str, Callable[..., Any]] = field(default_factory=dict)  # Settings given as functions, from Python.
    untrusted: Path | None = None  # The run folder that this was read from. No code is imported from there.
    registered: tuple[EnvSpec, ...] | None = None  # The ids that it uses, for processes that have not registered them.
    statistics: Statistics | None = None  # What its NormalizeObservation wrappers are frozen at.

    @property
    def method(self) -> Method:
        return method_of(self.command)

    def function(self, setting: str) -> Callable[..., Any]:
        """The user's function that one of the method's settings names."""
        if setting in self.objects:
            return self.objects[setting]
        return imports.resolve(getattr(self.config, setting), setting, self.untrusted)

    def for_other_processes(self) -> Spec:
        """Without the parts that only the main process uses, which may hold what cannot be sent."""
        return dataclasses.replace(self, objects={k: v for k, v in self.objects.items() if k not in _MAIN_PROCESS})

    def policy(self, state: dict[str, Any]) -> Policy:
        policy = self.method.make_policy(self, state)
        policy._statistics = state.get("statistics")
        return policy

    def to_dict(self) -> dict[str, Any]:
        """What config.json holds. A cluster belongs to the place where a run is trained, and not to the run."""
        values = dataclasses.asdict(self.run) | dataclasses.asdict(self.config)
        del values["ray"]
        return values


def known_settings(command: str, algorithm: str) -> dict[str, settings.Setting]:
    configs = RunConfig(), method_of(command).default_config(algorithm)
    return {name: one for config in configs for name, one in settings.by_name(config).items()}


def make_spec(
    command: str,
    algorithm: str,
    given: Mapping[str, Any],
    file: str | os.PathLike[str] | None = None,
    traits: Traits | None = None,
) -> Spec:
    """Checks and merges settings. Those `given` win over the file's, and the file's over the preset's.

    No environment is made here, so a new run goes through `environments.new_spec`, which finds the `traits`.
    """
    method, known = method_of(command), known_settings(command, algorithm)
    defaults = method.default_config(algorithm)
    flat = settings.flatten(given, known)
    objects = {name: value for name, value in flat.items() if _is_code(value)}
    flat |= {name: imports.name_of(function) for name, function in objects.items()}
    translate = getattr(defaults, "translate", dict)
    flat = translate({name: settings.parse(known[name], value) for name, value in flat.items()})
    flat = (translate(_from_file(Path(file), known)) if file else {}) | flat
    if flat.get("env") in (None, ""):
        raise InputError("No environment is named. Give a Gymnasium id, such as CartPole-v1, or module:factory.")
    if flat.get("stop_at") is not None and command == "discover":
        raise InputError("Discovery has no return for --stop-at to reach. From Python, stop it with a callback.")
    if flat.get("ray") and command in ("train", "discover"):
        raise InputError("--ray spreads a skill graph. To spread runs of other kinds, use skills sweep --ray.")
    preset = method.preset(algorithm, flat, traits or Traits())
    for name in ("env_kwargs", "eval_env_kwargs"):
        if flat.get(name) is not None:
            flat[name] = preset.get("env_kwargs", {}) | flat[name]
    flat = preset | flat
    return Spec(command, algorithm, settings.build(RunConfig(), flat), settings.build(defaults, flat), objects)


def _is_code(value: Any) -> bool:
    return callable(value) or hasattr(value, "step") or isinstance(value, Stateful)


def _from_file(path: Path, known: Mapping[str, settings.Setting]) -> dict[str, Any]:
    values = read_settings(path)
    try:
        return {name: settings.parse(known[name], value) for name, value in settings.flatten(values, known).items()}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
