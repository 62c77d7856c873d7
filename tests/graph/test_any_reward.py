"""Rewards that no route ends at, which the flat worker serves."""

import gymnasium as gym
import numpy as np
import pytest
from graph import worlds
from graph.worlds import Line
from runtime.toys import QUIET, learned, summary

import skills


@pytest.mark.parametrize(
    ("pay", "best"),
    [
        (lambda at: (at == 5) - 1, -4),
        (lambda at: 1e-3 * (at - 5), -0.01),
        (lambda at: 100 + (at == 3), 2018),
        (lambda at: at == 5, 16),
    ],
    ids=["minus-one", "tiny-distance", "shifted", "repeating"],
)
def test_the_best_return_is_reached(tmp_path, pay, best):
    skills.explore(lambda: gym.wrappers.TimeLimit(Line(pay), 20), out=tmp_path, steps=6000, **QUIET)
    assert summary(tmp_path)["score"]["mean"] == pytest.approx(best, rel=0.01)


def test_continuous_actions_are_served_too_and_a_stop_changes_nothing(tmp_path):
    def make():
        env = gym.wrappers.TimeLimit(worlds.SmoothHall(), 20)
        return gym.wrappers.TransformReward(env, lambda _: -abs(env.unwrapped.x[0] - 6.5))

    settings = QUIET | {"abstraction": worlds.thirds, "steps": 5000, "flat.hidden": "32,32"}
    skills.explore(make, out=tmp_path / "whole", **settings)
    assert summary(tmp_path / "whole")["score"]["mean"] > -12  # The best is -3, and standing still -40.
    skills.explore(make, out=tmp_path / "parts", callback=lambda now: now.steps > 3000 and now.stop(), **settings)
    skills.resume(tmp_path / "parts", env=make)
    assert learned(tmp_path / "parts") == learned(tmp_path / "whole")


def test_a_reward_at_the_end_alone_costs_the_flat_worker_no_step(tmp_path):
    skills.explore(worlds.hall, abstraction=worlds.thirds, out=tmp_path, steps=1500, **QUIET)
    assert summary(tmp_path)["steps/flat"] == 0


def test_past_the_end_of_its_route_a_policy_plays_for_reward(tmp_path):
    def make():
        return gym.wrappers.TimeLimit(Line(lambda at: at), 20)

    policy = skills.explore(make, out=tmp_path, steps=5000, **QUIET)
    first = next(option for option in policy._state["skills"] if option[:2] == ((0,), (1,)))
    policy._state["orders"], policy._flat_first = [first], False
    seen, _ = worlds.play(policy.go_to(None), make())
    assert (len(policy._log), np.mean(np.equal(seen[5:], 5))) == (1, 1)


class Laps(gym.Env):
    action_space, observation_space = gym.spaces.Discrete(2), gym.spaces.Discrete(12)

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return 0, {}

    def step(self, action):
        paid, self.at = divmod(self.at + int(action), 12)
        return self.at, float(paid), False, False, {}


def laps():
    return gym.wrappers.TimeLimit(Laps(), 100)


def test_the_flat_worker_leads_where_one_place_pays_again_and_again(tmp_path):
    skills.explore(laps, out=tmp_path, steps=6000, **QUIET)
    assert (summary(tmp_path)["score"]["mean"], summary(tmp_path)["steps/flat"] > 1500) == (8, True)


def test_it_plays_there_also_when_the_graph_has_no_route(tmp_path):
    class Barren(skills.parts.TransitionBuilder):
        def observe(self, request, result):
            found = super().observe(request, result)
            self.graph.rewarding.clear()
            return found

    skills.explore(laps, builder=Barren, out=tmp_path, steps=6000, **QUIET)
    assert summary(tmp_path)["score"]["mean"] == 8


def test_a_trajectory_whose_rewards_all_lie_in_loops_becomes_a_route(tmp_path):
    settings = {"preset": "long", "workers": 1, "eval_process": False, "flat.share": 0, "edge.spacing": 3}
    policy = skills.explore(laps, out=tmp_path, steps=6000, **settings, **QUIET)
    assert sum(reward for *_, reward in policy.graph.edges(data="reward")) >= 1
    assert summary(tmp_path)["score"]["mean"] >= 7
