"""The settings that DIAYN and METRA share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from skills.core.pixels import SMALLEST_SIDE
from skills.core.settings import setting


@dataclass(frozen=True)
class SACFormConfig:
    replay_size: int = setting(1_000_000, "most transitions kept; memory follows what is stored", low=1, high=10**8)
    batch_size: int = setting(256, "transitions in a gradient step", low=1, high=2**16)
    warmup: int = setting(1000, "actions before learning starts", low=0)
    update_ratio: float = setting(0.25, "gradient steps for each action", above=0)
    tau: float = setting(0.01, "how far target networks move at each update", above=0, high=1)
    temperature: float = setting(0.1, "weight of the entropy; where it starts, if it is tuned", above=0)
    tune_temperature: bool = setting(False, "tune the temperature to hold target_entropy")
    target_entropy: float = setting(-0.5, "for each axis of the action", high=0.69)
    noise_correlation: float = setting(0.5, "of exploration noise from one action to the next", low=0, high=0.999)
    wander: float = setting(0.0, "share of episodes that turn to random actions part way through", low=0, high=1)


@dataclass(frozen=True)
class PPOFormConfig:
    rollout: int = setting(3000, "fewest actions in an update", low=1)
    epochs: int = setting(5, "passes over them", low=1)
    batch_size: int = setting(256, "most rows in a gradient step", low=1, high=2**16)
    gae_lambda: float = setting(0.9, "0 trusts the critic, 1 trusts the rewards", low=0, high=1)
    kl_stop: float = setting(0.04, "the actor stops after an epoch that ends above this KL", above=0)
    entropy_weight: float = setting(0.0, "weight of the entropy bonus", low=0)
    log_std: float = setting(-1.2, "starting log standard deviation of continuous actions", low=-10, high=3)
    fit_rollouts: int = setting(1, "the reward's network learns from this many of the latest updates' actions", low=1)
    compass: bool = setting(False, "skills see the way in which their reward rises, in place of the features")


@dataclass(frozen=True)
class ReinforceConfig:
    policy_weight: float = setting(1.0, "weight of the policy-gradient loss", low=0)
    entropy_weight: float = setting(0.02, "weight of the entropy bonus", low=0)
    baseline_weight: float = setting(1.0, "weight of the baseline's loss", low=0)
    gae_lambda: float = setting(1.0, "1 takes whole returns; less trusts the baseline more", low=0, high=1)
    fit_steps: int = setting(16, "gradient steps of the baseline and of the reward's network in a round", low=1)
    batch_size: int = setting(256, "states in each of those steps", low=1, high=2**16)


@dataclass(frozen=True)
class DiscoveryConfig:
    skills: int = setting(8, "how many skills to learn", low=2, high=256)
    form: Literal["auto", "sac", "ppo", "reinforce"] = setting(
        "auto", "auto is sac for bounded Box actions, else reinforce"
    )
    features: str | None = setting(
        None, "what tells skills apart: positions or keys of the observation, as in 0,1 or observation.2"
    )
    greedy: bool = setting(True, "tests and the loaded policy take the most likely action, and do not draw one")
    action_repeat: int = setting(1, "steps for which a skill holds each of its actions", low=1, high=1000)
    episodes: int | None = setting(
        None,
        "episodes in a round; if unset, 2 for sac, 8 for reinforce and 16 for ppo, or more if they are brief",
        low=1,
        high=4096,
    )
    horizon: int = setting(1000, "steps at which a skill's episode is cut, in learning", low=1)
    first_horizon: int | None = setting(None, "if set, that cut grows from this to --horizon over half the run", low=1)
    end_at_falls: bool = setting(False, "MuJoCo: a learning episode ends, at a cost under ppo, if the body tips over")
    span: int = setting(1, "METRA by sac or ppo: most actions over which its encoder sees a skill move", low=1)
    cell_size: float = setting(1.0, "side of the cells that coverage counts, over the first two features", above=0)
    gamma: float = setting(0.99, "discount for each simulator step", low=0, high=1)
    hidden: tuple[int, ...] = setting((128, 128), "widths of the hidden layers of every network", low=1, high=8192)
    image_size: int = setting(84, "images: longer sides are shrunk to this", low=SMALLEST_SIDE)
    grey: bool = setting(True, "images: turn RGB to grey")
    actor_lr: float = setting(1e-3, "the skills' learning rate", above=0)
    critic_lr: float = setting(1e-3, "the learning rate of the critics, or of the baseline", above=0)
    final_lr_scale: float = setting(0.1, "learning rates fall linearly to this share of their start", above=0, high=1)
    sac: SACFormConfig = field(default_factory=SACFormConfig)
    ppo: PPOFormConfig = field(default_factory=PPOFormConfig)
    reinforce: ReinforceConfig = field(default_factory=ReinforceConfig)
