"""The PPO form, and the defaults for a body with joints."""

import functools

import gymnasium as gym
import numpy as np
import pytest
import torch
from discovery.discovery_probes import QUIET, Plane, end_of, learn, new_learner
from runtime.toys import learned, summary

import skills
from skills.discovery.metra import METRA, METRAConfig
from skills.discovery.objective import Episode, Later
from skills.discovery.on_policy import Played
from skills.methods.players import Job, Player
from skills.runtime.rollout.environments import new_spec

PPO = {"form": "ppo", "gamma": 0.8, "ppo.rollout": 160, "ppo.batch_size": 80, "actor_lr": 3e-3}
TINY = QUIET | {"skills": 4, "hidden": (8,), "eval_episodes": 4, "env_kwargs": {"max_episode_steps": 20}}


@pytest.mark.parametrize(("algorithm", "discrete"), [("diayn", False), ("diayn", True), ("metra", False)])
def test_skills_part_ways_under_ppo(algorithm, discrete):
    env = functools.partial(Plane, discrete)
    _, policy = learn(algorithm, 5000, env, skills=2, **PPO)
    assert np.linalg.norm(end_of(policy, env(), skill=0) - end_of(policy, env(), skill=1)) > 0.8


def test_a_ring_of_skills_goes_all_ways_and_steers_for_a_goal():
    _, policy = learn("metra", 8000, skills=4, ring=True, span=5, **PPO)
    ends = np.array([end_of(policy, Plane(), skill=skill) for skill in range(4)])
    assert np.linalg.norm(ends - np.roll(ends, 2, axis=0), axis=1).min() > 1.4
    assert np.linalg.norm(end_of(policy, Plane(length=20), goal=(0.5, -0.5)) - (0.5, -0.5)) < 0.3


def test_a_span_reaches_no_further_than_its_own_episode():
    _, learner = new_learner("metra", span=3, **{"sac.warmup": 10**6})
    for first, length in ((0, 5), (100, 2)):
        obs = np.repeat(np.arange(first, first + length + 1, dtype=np.float32)[:, None], 2, axis=1)
        episode = Episode(np.eye(8, dtype=np.float32)[0], obs, np.zeros((length, 2)), np.ones(length), False, 0.0)
        learner.form.learn([episode], 1.0)
    rows = learner.form._sample()
    drawn = set(zip(rows["obs"][:, 0], rows["later_obs"][:, 0], rows["steps"], strict=True))
    assert drawn == {(0, 3, 3), (1, 4, 3), (2, 5, 3), (3, 5, 2), (4, 5, 1), (100, 102, 2), (101, 102, 1)}
    learner.close()


def test_the_encoder_is_paid_for_the_mean_move_over_a_span():
    _, learner = new_learner("metra")
    metra = METRA(learner.preprocessing.focus, METRAConfig(skills=4, ring=True), np.random.default_rng(0), "cpu")
    here, later, code = torch.zeros(1, 2), torch.ones(1, 2), torch.tensor([[0.0, 1.0]])
    move = (metra.network(later) - metra.network(here))[0, 1].item()
    loss = metra.update(here, here, code, 1.0, Later(later, torch.tensor([4.0])))["encoder/loss"].item()
    assert loss == pytest.approx(-move / 4 - 30 * 1e-3, abs=1e-6)
    learner.close()


def test_a_body_gets_the_ppo_form_unless_the_user_sets_how_sac_learns():
    pytest.importorskip("mujoco")
    given = {"env": "HalfCheetah-v5"}, {"env": "HalfCheetah-v5", "sac.tau": 0.1}, {"env": "Pendulum-v1"}
    assert [new_spec("discover", "metra", own).config.form for own in given] == ["ppo", "auto", "auto"]


def test_a_learning_episode_ends_as_the_body_tips_over():
    pytest.importorskip("mujoco")

    class Tipped(gym.Wrapper):
        def step(self, action):
            self.unwrapped.data.qpos[1:3] = 1, self.unwrapped.data.time * 8  # Up in the air, at 0.4 radians a step.
            return self.env.step(0 * action)

    def env():
        return Tipped(gym.make("HalfCheetah-v5"))

    _, learner = new_learner("metra", env)
    job = Job(learner.objective.codes[0], 0)
    played = [Player(env, ends).play(learner.policy_state(), [job], 9, None)[0] for ends in (True, False)]
    assert [(len(one.action), one.fell, one.terminated) for one in played] == [(4, True, True), (9, False, False)]
    learner.close()


@pytest.mark.parametrize(("reward", "paid"), [(3, [0.1, -6.9]), (-3, [-0.1, -2.1])])
def test_a_fall_costs_what_half_an_episode_pays_and_never_gains(monkeypatch, reward, paid):
    _, learner = new_learner("metra", form="ppo", horizon=100, gamma=0.99, **{"ppo.rollout": 2})
    seen, rollout = [], Played.rollout
    monkeypatch.setattr(learner.objective, "reward", lambda *_: torch.full((2,), float(reward)))
    monkeypatch.setattr(Played, "rollout", lambda *given: seen.extend(given[1]) or rollout(*given))
    obs, actions = np.zeros((3, 2), np.float32), np.zeros((2, 2), np.float32)
    learner.form.learn([Episode(learner.objective.codes[0], obs, actions, np.ones(2), True, 0.0, True)], 1.0)
    assert seen == pytest.approx(paid)
    learner.close()


def test_a_body_s_skills_resume_exactly_and_serve_every_controller_that_they_did(tmp_path):
    pytest.importorskip("mujoco")
    given = TINY | {"steps": 1200, "ppo.rollout": 400}
    policy = skills.discover("metra", "HalfCheetah-v5", out=tmp_path / "whole", **given)
    skills.discover("metra", "HalfCheetah-v5", out=tmp_path / "parts", callback=lambda now: now.stop(), **given)
    skills.resume(tmp_path / "parts")
    assert learned(tmp_path / "parts") == learned(tmp_path / "whole")
    assert "tipped over" in summary(tmp_path / "whole")["privileged"]
    short = QUIET | {"steps": 40, "eval_episodes": 1, "env_kwargs": TINY["env_kwargs"]}
    skills.train("dqn", "HalfCheetah-v5", over=tmp_path / "whole", **short)
    heir = skills.train("sac", "HalfCheetah-v5", finetune=tmp_path / "whole", skill=1, **short)
    obs = np.linspace(-0.1, 0.1, 17)
    policy.reset(skill=1)
    assert heir.act(obs, {}) == pytest.approx(np.tanh(policy.act(obs, {})), abs=1e-4)
