"""What workers see of a game's RAM. Stored policies depend on each value and its place."""

import gymnasium as gym
import numpy as np
import pytest

from skills.envs.atari_games import MontezumaRevenge


def test_montezumas_features_by_hand():
    env = gym.make("ale_py:ALE/MontezumaRevenge-v5")
    env.reset(seed=0)
    adapter, ale = MontezumaRevenge(env), env.unwrapped.ale

    def features(ram):
        for byte in range(128):
            ale.setRAM(byte, ram.get(byte, 0))
        return adapter.features(None, {})

    features({44: 200})
    seen = features({42: 10, 43: 139, 44: 7, 47: 100, 0: 64, 3: 5, 86: 255})
    x, y, near, far, others, phases, room, own = np.split(seen, np.cumsum([38, 30, 16, 16, 9, 8, 8]))
    assert x.tolist() == [1, 1, 0.5] + [0] * 35
    assert y.tolist() == [1, 0.25] + [0] * 28
    assert near.tolist() == [1] * 7 + [0.25] + [0] * 8  # Three pixels to the left, on a scale from -32.
    assert far.tolist() == [1] * 16
    assert (others * 256).tolist() == [0, 7, 0, 0, 100, 0, 0, 255, 0]
    assert phases == pytest.approx([1, 0, 0, -1, 0, 1, 0, 1], abs=1e-6)  # A quarter turn, and its doublings.
    assert room.tolist() == [0, 0, 0, 0, 0, 1, 0, 1]
    assert own.tolist() == [0, -1, 1]  # On the ground, with one hazard moving left and the other right.
