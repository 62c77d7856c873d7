"""Callbacks, and --stop-at."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from runtime.toys import QUIET, SMALL, Corridor, Mapped, learned, summary

import skills
from skills.runtime.rollout.evaluation import episode_seeds

LEARNERS = {
    "explore": functools.partial(skills.explore, Corridor, adapter=Mapped, **SMALL),
    "train": functools.partial(skills.train, "ppo", "CartPole-v1", rollout=16),
    "discover": functools.partial(skills.discover, "diayn", "CartPole-v1", skills=2),
}


@pytest.mark.parametrize("command", LEARNERS)
def test_a_callback_sees_each_round_logs_and_stops_a_run_that_is_then_scored(tmp_path, command):
    def callback(now):
        seen.append(now.steps)
        now.log("own, metric", np.float32(3))
        assert isinstance(now.policy(), skills.Policy)
        if len(seen) == 2:
            now.stop()

    seen = []
    LEARNERS[command](out=tmp_path, steps=10**6, callback=callback, **QUIET)
    found = summary(tmp_path)
    assert 0 < seen[0] < seen[1] == found["steps"]
    assert (found["status"], found["stopped_by"], bool(found["score"])) == ("finished", "callback", True)
    assert '"own, metric",3\n' in (tmp_path / "metrics.csv").read_text()


def test_a_callback_that_fails_loses_nothing_and_one_that_draws_chance_changes_nothing(tmp_path):
    def callback(now):
        np.random.seed(now.steps)  # noqa: NPY002
        if now.steps > 1000:
            raise KeyError("mine")

    LEARNERS["explore"](out=tmp_path / "whole", steps=3000, **QUIET)
    with pytest.raises(KeyError, match="mine"):
        LEARNERS["explore"](out=tmp_path / "parts", steps=3000, callback=callback, **QUIET)
    assert summary(tmp_path / "parts")["steps"] > 1000
    tests = []
    skills.resume(tmp_path / "parts", callback=lambda now: tests.append("eval/mean" in now.metrics))
    assert any(tests)
    assert learned(tmp_path / "parts") == learned(tmp_path / "whole")


@pytest.mark.parametrize("apart", [False, True])
def test_a_run_stops_at_a_score_and_can_go_on(tmp_path, apart):
    LEARNERS["explore"](out=tmp_path, steps=50_000, eval_every=500, stop_at=0.9, eval_process=apart, **QUIET)
    found = summary(tmp_path)
    assert (found["status"], found["stopped_by"]) == ("finished", "stop_at")
    assert (found["steps"] < 25_000, found["score"]["mean"] >= 0.9) == (True, True)
    skills.resume(tmp_path, steps=found["steps"] + 1500, stop_at="none")
    assert summary(tmp_path)["steps"] == found["steps"] + 1500


def test_a_test_that_passed_by_its_seeds_alone_does_not_stop_a_run(tmp_path):
    lucky = set(episode_seeds(0, 1, 100))

    class Lottery(gym.Env):
        action_space = observation_space = gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.prize = float(seed in lucky)
            return 0, {}

        def step(self, action):
            return 0, self.prize, True, False, {}

    best = []
    skills.train(
        "ppo",
        Lottery,
        out=tmp_path,
        steps=400,
        rollout=8,
        stop_at=1,
        callback=lambda now: best.append(now.metrics.get("eval/mean")),
        **QUIET,
    )
    assert (1 in best, summary(tmp_path)["steps"], "stopped_by" in summary(tmp_path)) == (True, 400, False)


def test_bad_ways_to_stop_are_refused(refused, tmp_path):
    assert "no return" in refused("discover diayn CartPole-v1 --stop-at 3")
    with pytest.raises(skills.InputError, match="function of one argument"):
        LEARNERS["train"](callback="print")
    assert not (tmp_path / "runs").exists()
