"""What the skill graph needs to know of an environment."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from skills.core.actions import ActionCodec
from skills.core.errors import InputError
from skills.core.spaces import discrete_values, leaves

_MOST_ACTIONS = 256


class Adapter:
    """The generic adapter, which works from observations alone. Subclass it and override what you know better.

    An adapter is made for one environment object. It may name the environment's variables, never its solution.
    """

    privileged = ""
    """What `abstract` and `features` read beyond the observation. It is printed beside the score."""

    has_layouts = False
    """True if `snapshot` leaves out what `reset` fixes. The episode's reset is then repeated before `restore`."""

    fixed_layout: bool | None = None
    """If set, an installed adapter is used only in runs that have `--layout-seed`, or only in those that do not."""

    idle_action: Any = None
    """The one of `actions` that does nothing, if there is one."""

    _edges_alike = True  # False where each edge is a task of its own, which a DQN for each learns sooner.

    def __init__(self, env: gym.Env):
        self.env = env
        self.unwrapped: Any = env.unwrapped

    @classmethod
    def matches(cls, env: gym.Env) -> bool:
        """Whether this adapter, when installed as a `skills.adapters` entry point, is the one for `env`."""
        return False

    def begin_episode(self) -> None:
        """Called after each reset, before anything else."""

    def default_abstraction(self) -> str | None:
        """An `--abstraction` to use in place of `abstract`, such as "grid:8"."""
        return None

    def abstract(self, obs: Any, info: dict[str, Any]) -> Hashable:
        """The node that the agent is in. Here, a discrete observation with few values is its own node.

        For any other, a run finds its own abstraction unless this is overridden.
        """
        if any(isinstance(leaf, spaces.Box) for _, leaf in leaves(self.env.observation_space)):
            raise InputError(
                "This environment's observations are not discrete, so it needs an abstraction. Pass --abstraction "
                "module:function, a function(obs, info) that returns a tuple of ints, or try --abstraction grid:8."
            )
        return discrete_values(self.env.observation_space, obs)

    def region(self, node: Any) -> Hashable:
        """A coarser name for a node that `abstract` just returned. Search spreads its visits evenly over regions.

        None marks a node that is no place to stop, such as one in mid-air.
        """
        return node

    def name(self, node: Any) -> str:
        """A node of `abstract`, for people."""
        return str(node)

    def distance(self, one: Any, other: Any) -> float | None:
        """Off the graph, a policy acts as in the nearest node, unless all are at infinity. None compares the parts."""
        return None

    def place(self, node: Any) -> tuple[str, float, float] | None:
        """Where a node of `abstract` lies: an area's name, and x and y as fractions of that area's picture.

        Reports draw it there. On long routes, search also shares its steps evenly among areas and retries known ways
        through them, and a policy that is off its graph follows its route by these places.
        """
        return None

    def picture(self) -> np.ndarray | None:
        """The area that the agent is in now, as RGB bytes [height, width, 3]."""
        return None

    def features(self, obs: Any, info: dict[str, Any]) -> np.ndarray | None:
        """What workers see: a vector of values near 1 in size. None has the observation encoded for them."""
        return None

    def position(self, obs: Any, info: dict[str, Any]) -> np.ndarray | None:
        """With continuous actions: the point that the agent steers, in units of about one node. None: its features."""
        return None

    def frame(self, obs: Any, info: dict[str, Any]) -> np.ndarray | None:
        """For an agent that turns: the rotation matrix that takes an offset in `position` to its own axes."""
        return None

    def destination(self, obs: Any, info: dict[str, Any]) -> tuple[Hashable, np.ndarray] | None:
        """With continuous actions: the node and position of the goal, if each episode names its own."""
        return None

    def lives(self, obs: Any, info: dict[str, Any]) -> int:
        """A drop in this number is a death, even if the episode goes on. It is -1 while the agent is dying."""
        return int(info.get("lives", 0))

    def actions(self) -> list[Any]:
        """The actions that workers and search choose from. Of continuous ones, a few for random play."""
        space = self.env.action_space
        if isinstance(space, spaces.Discrete):
            return [int(space.start) + index for index in range(int(space.n))]
        if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
            counts = np.ravel(getattr(space, "nvec", np.full(space.shape, 2))).tolist()
            if math.prod(counts) <= _MOST_ACTIONS:
                combinations = np.array(list(itertools.product(*map(range, counts)))).reshape(-1, *space.shape)
                return list((combinations + getattr(space, "start", 0)).astype(space.dtype))
        if isinstance(space, spaces.Box) and (codec := ActionCodec(space)).bounded:
            return codec.decode(np.random.default_rng(0).integers(-1, 2, (16, codec.size)))
        raise InputError(
            f"The skill graph needs a Box of actions with finite bounds, or at most {_MOST_ACTIONS} discrete ones, and "
            f"this environment has {space}. Wrap it to offer such actions, or use `skills train`."
        )

    def action_mask(self, obs: Any, info: dict[str, Any]) -> Sequence[Any] | None:
        """For each of `actions`, whether it would do anything now. Search mostly keeps to those that would.

        These are hints. The environment's own mask is always obeyed, whatever this returns.
        """
        return info.get("action_mask")

    def snapshot(self) -> Any:
        """The unwrapped environment's state as plain data, without its random generators. None has it copied."""
        return None

    def restore(self, state: Any) -> None:
        """Goes back to a `snapshot`, which must stay unchanged."""
        raise NotImplementedError

    def _has_fallen(self) -> bool:
        """Whether a body has tipped over."""
        return False

    def _is_stopgap(self) -> bool:
        """True if `abstract` is worse than what a run finds by itself."""
        return False

    def _knows_state(self) -> bool:
        """False for a subclass of the environment that `snapshot` was written for, which may have more state."""
        return True

    def allow_steps(self, count: int) -> None:
        """Winds back a clock of the environment's own, if need be, so that `count` more steps fit in the episode."""

    def set_noise(self, on: bool) -> None:
        """Called in training only, before the first reset and each step: switches the environment's own stickiness."""

    def skip_observations(self) -> None:
        """Called in training if `abstract` and `features` are the only readers: stop building what they ignore."""
