"""What workers see of a game's RAM. Stored policies depend on each value and its place."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

from skills.envs.atari_games import MontezumaRevenge, Pitfall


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
    x, y, near, far, others, phases, room, own = np.split(seen, np.cumsum([38, 30, 40, 40, 9, 8, 8]))
    assert x.tolist() == [1, 1, 0.5] + [0] * 35
    assert y.tolist() == [1, 0.25] + [0] * 28
    assert near.tolist() == [1] * 17 + [0] * 23  # Three pixels to the left: four steps from -32 to -16, and 13 more.
    assert far.tolist() == [1] * 40
    assert (others * 256).tolist() == [0, 7, 0, 0, 100, 0, 0, 255, 0]
    assert phases == pytest.approx([1, 0, 0, -1, 0, 1, 0, 1], abs=1e-6)  # A quarter turn, and its doublings.
    assert room.tolist() == [0, 0, 0, 0, 0, 1, 0, 1]
    assert own.tolist() == [0, -1, 1]  # On the ground, with one hazard moving left and the other right.
    assert features({42: 10, 44: 31})[68:108].tolist() == [1] * 37 + [0.25, 0, 0]  # 21 pixels to the right.


def pitfall():
    env = gym.make("ale_py:ALE/Pitfall-v5", obs_type="ram", repeat_action_probability=0)
    env.reset(seed=0)
    return env, Pitfall(env)


def test_pitfalls_workers_can_tell_where_the_vine_will_swing():
    """The angle alone is the same at four points of a swing. The game's clock is held, so that it cannot help."""
    env, adapter = pitfall()
    features, swing = [], []
    for _ in range(220):
        ram = env.step(0)[0]
        env.unwrapped.ale.setRAM(83, 0)
        features.append(adapter.features(None, {}))
        swing.append(ram[92] / 128 * (1 if ram[93] < 128 else -1))
    # Each state of the third swing, and the one most like it in the first two, are alike a quarter of a swing later.
    features, ahead = np.array(features[:-18]), np.array(swing[18:])
    alike = np.linalg.norm(features[142:, None] - features[:142], axis=2).argmin(axis=1)
    assert np.abs(ahead[alike] - ahead[142:]).max() < 0.2


def test_a_life_in_pitfall_begins_once_it_is_on_the_screen():
    env, adapter = pitfall()
    seen = []
    for _ in range(80):  # Leftward, into the next room's pit.
        env.step(4)
        seen.append((adapter.lives(None, {}), adapter.abstract(None, {})[2]))
    assert [lives for lives, _ in itertools.groupby(lives for lives, _ in seen)] == [3, -1, 2]
    assert {y for lives, y in seen if lives == 2} == {0, 1, 2, 3, 4}
