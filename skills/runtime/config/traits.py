"""What an environment is, as its object shows. Its name is never read."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    id: str = ""  # The id that the environment inside all wrappers was registered under.
    atari: bool = False
    offers_ram: bool = False  # Whether the argument obs_type="ram" would make the RAM its observation.
    sticky: float = 0.0  # The chance that it repeats an action by itself.
    planes: bool = False  # Whether it is seen through small grids, and no image.
    body: bool = False  # Whether it has many continuous actions, as a body with joints does.
    goals: bool = False  # Whether it gives an achieved_goal and a desired_goal, as vectors.
    scales_rewards: bool = False  # Whether it has a NormalizeReward, which a run switches off.
