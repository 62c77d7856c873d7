"""How a burst of the default search chooses its actions."""

import gymnasium as gym
import pytest
from gymnasium import spaces

import skills

LOG = []  # Of every copy.


class Lock(gym.Env):
    """In each state, one action of ten leads to the next, and the others do nothing."""

    action_space, observation_space = spaces.Discrete(10), spaces.Discrete(1000)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        LOG.append((self.state, int(action)))
        self.state += int(action) == 7 * self.state % 10
        return self.state, 0.0, False, False, {}


@pytest.mark.parametrize("avoiding", [True, False])
def test_a_burst_tries_no_action_twice_in_a_state_that_has_others_left(tmp_path, avoiding):
    LOG.clear()
    settings = {
        "search.self_avoiding": avoiding,
        "flat.share": 0,
        "abstraction": lambda obs, info: obs,
    }
    skills.explore(
        gym.wrappers.TimeLimit(Lock(), 500), steps=600, out=tmp_path / "run", progress=False, gif_seconds=0, **settings
    )
    assert any(len(set(LOG[start : start + 100])) == 100 for start in range(len(LOG))) == avoiding
