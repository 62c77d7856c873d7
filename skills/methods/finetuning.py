"""Starts a flat controller from the discovered skill that best suits its task."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from skills.control.on_policy import ActorCritic
from skills.control.sac import SAC
from skills.core.errors import InputError
from skills.core.inputs import Reader
from skills.core.networks import MLP, ConvNet, Network, rebuild
from skills.discovery.frozen import FrozenSkills
from skills.discovery.preprocessing import amplified
from skills.methods.players import Job, Player
from skills.methods.skill_env import read_skills
from skills.runtime.config.spec import Spec
from skills.runtime.rollout.environments import make_env

INHERITED = {"hidden", "activation", "normalize_observations"}
_TRIALS = 3  # Episodes for each skill.


def start_from_skill(spec: Spec, agent: Any, reader: Reader) -> tuple[int, dict[str, int]]:
    """Gives the agent's actor a skill's weights. Returns the steps spent on choosing it, and summary entries."""
    with contextlib.closing(make_env(spec)) as env:
        skills = FrozenSkills(read_skills(spec.config.finetune, env))
        start = skills.codec.encode(env.reset(seed=spec.run.seed % 2**32)[0])
    _require_heir(skills, spec.algorithm, spec.config)
    skill, steps = spec.config.skill, 0
    if skill is None:
        skill, steps = _best_skill(skills, functools.partial(make_env, spec), spec.run.seed, spec.run.steps // 2)
    (order,) = skills.orders(start[None], skills.code(skill)[None])  # A compass stays as it points at the start.
    _implant(skills, order, agent if isinstance(agent, SAC) else agent.model, reader)
    return steps, {"base_steps": skills.steps, "skill": skill}


def inherited_settings(state: dict[str, Any]) -> dict[str, Any]:
    """What a controller must share with the skills, to take their weights."""
    network = state["network"].get("head", state["network"])
    settings = {"hidden": tuple(network["sizes"][1:-1]), "activation": network["activation"]}
    if FrozenSkills(state).codec.cameras:
        settings |= {"frames": 1, "image_size": state["pixels"][0], "grey": state["pixels"][1]}
    return settings | {"normalize_observations": True}


def _require_heir(skills: FrozenSkills, algorithm: str, config: Any) -> None:
    form = "sac" if skills.state["log_std"] is None else skills.state.get("form", "reinforce")
    heirs = ["ppo", "a2c", "trpo"] * (form != "sac") + ["sac"] * (form != "reinforce" and not skills.actions.counts)
    if algorithm not in heirs:
        raise InputError(f"{algorithm} cannot fine-tune skills of the {form} form. Use {' or '.join(heirs)}.")
    for name, value in inherited_settings(skills.state).items():
        if getattr(config, name) != value:
            raise InputError(f"Fine-tuning keeps the skills' network, whose '{name}' is {value}. Leave it unset.")


def _best_skill(skills: FrozenSkills, factory: Callable[[], gym.Env], seed: int, budget: int) -> tuple[int, int]:
    """The skill with the highest return, all from the same starts, and the steps spent: at most `budget`."""
    if (limit := budget // (_TRIALS * skills.count)) < 1:
        raise InputError(f"There are too few steps to try {skills.count} skills. Raise --steps, or name a --skill.")
    seeds, returns, steps = np.random.default_rng(seed).integers(2**32, size=_TRIALS).tolist(), [], 0
    with contextlib.closing(Player(factory)) as player:
        for code in skills.codes:
            episodes = player.play(skills.state, [Job(code, seed) for seed in seeds], limit, None)
            returns.append(sum(episode.task_return for episode in episodes))
            steps += sum(int(episode.duration.sum()) for episode in episodes)
    return int(np.argmax(returns)), steps


def _implant(skills: FrozenSkills, order: np.ndarray, learner: SAC | ActorCritic, reader: Reader) -> None:
    """Makes the learner's actor the skill with that order. What the skill did not see starts with weights of zero."""
    source, preprocessing = rebuild(skills.state["network"]), skills.preprocessing
    (head, seen), (own_head, own) = _head_inputs(source, preprocessing.reader), _head_inputs(learner.actor, reader)
    inputs, width = head.sizes[:2]
    first, bias, rest = head.weights.detach().tensor_split([inputs * width, (inputs + 1) * width])
    from_obs, from_code = first.view(inputs, width).tensor_split([len(seen)])
    widened, places = torch.zeros(len(own), width), {name: place for place, name in enumerate(own)}
    widened[[places[name] for name in seen]] = from_obs
    weights = torch.cat([widened.ravel(), bias + torch.from_numpy(amplified(order)) @ from_code, rest])
    if isinstance(learner, SAC) and skills.state["log_std"] is not None:
        weights = _with_log_std(weights, head.sizes[-2], torch.from_numpy(skills.state["log_std"]))
    own_head.load_state_dict({"weights": weights})
    if isinstance(source, ConvNet) and isinstance(learner.actor, ConvNet):
        own_filters = dict(zip(reader.paths, learner.actor.filters_by_grid(), strict=True))
        for path, filters in zip(preprocessing.reader.paths, source.filters_by_grid(), strict=True):
            for target, values in zip(own_filters[path], filters, strict=True):
                target.detach().copy_(values.detach())
    if isinstance(learner, SAC):
        learner.experience.observations.load_state_dict(preprocessing.normalizer.state_dict())
    else:
        learner.observations.load_state_dict(preprocessing.normalizer.state_dict())
        learner.log_std.detach().copy_(torch.from_numpy(skills.state["log_std"]))


def _with_log_std(weights: torch.Tensor, width: int, log_std: torch.Tensor) -> torch.Tensor:
    """SAC's last layer also gives the log standard deviations, which start the same in every state."""
    size = len(log_std)
    earlier, last, bias = weights.tensor_split([len(weights) - (width + 1) * size, len(weights) - size])
    return torch.cat([earlier, torch.nn.functional.pad(last.view(width, size), (0, size)).ravel(), bias, log_std])


def _head_inputs(network: Network, reader: Reader) -> tuple[MLP, list[Any]]:
    """The network's MLP, and a name for each of its inputs that comes from the observation."""
    if isinstance(network, MLP):
        return network, reader.flat.tolist()
    features = [(path, n) for path, width in zip(reader.paths, network.widths, strict=True) for n in range(width)]
    return network.head, [*features, *reader.flat.tolist()]
