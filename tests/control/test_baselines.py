"""The exploration baselines, on worlds that plain learners fail."""

import numpy as np
import pytest
from control.control_probes import bits
from gymnasium import spaces
from runtime.toys import QUIET, learned, summary

import skills
from skills.control.agent import Task
from skills.control.rnd import RND
from skills.core.actions import ActionCodec
from skills.core.inputs import Reader
from skills.core.rows import RowCodec


def test_hindsight_solves_bit_flipping(tmp_path):
    skills.train("dqn", bits, her=True, n_step=1, gamma=0.9, steps=16_000, out=tmp_path, **QUIET)
    assert skills.evaluate(tmp_path, episodes=50, env=bits)["success_rate"] > 0.8  # Chance wins 1 in 400.


def test_the_bonus_is_small_where_the_agent_has_been_and_large_elsewhere():
    reader, rng = Reader(RowCodec(spaces.Discrete(4))), np.random.default_rng(0)
    rnd = RND(Task((4,), np.zeros(4, bool), ActionCodec(spaces.Discrete(2)), 1), reader, rng)
    for _ in range(200):
        rnd.bonus(np.eye(4, dtype=np.float32)[rng.integers(3, size=128)])
    *known, new = rnd.bonus(np.eye(4, dtype=np.float32))
    assert (max(known) < 0.1, new) == (True, 5)


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("ppo", {"bonus": "rnd", "rollout": 16}), ("dqn", {"bonus": "rnd", "her": True, "warmup": 100})],
)
def test_a_bonus_stays_out_of_the_score_and_a_stop_changes_nothing(tmp_path, algorithm, settings):
    settings = QUIET | settings | {"steps": 1200, "hidden": "16"}
    skills.train(algorithm, bits, out=tmp_path / "whole", **settings)
    score = summary(tmp_path / "whole")["score"]
    assert all(-length <= total <= 1 - length for total, length in zip(score["returns"], score["lengths"], strict=True))
    assert "train/bonus" in (tmp_path / "whole" / "metrics.csv").read_text()
    skills.train(
        algorithm, bits, out=tmp_path / "parts", callback=lambda now: now.steps > 300 and now.stop(), **settings
    )
    skills.resume(tmp_path / "parts", env=bits)
    assert learned(tmp_path / "parts") == learned(tmp_path / "whole")


def test_hindsight_without_goals_is_refused(refused):
    assert "needs a goal environment" in refused("train sac Pendulum-v1 --her")
    assert "no setting --her" in refused("train ppo CartPole-v1 --her")
