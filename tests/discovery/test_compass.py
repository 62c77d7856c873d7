"""Skills that follow a heading, and a controller that METRA's distances lead to its goal."""

import functools

import numpy as np
import pytest
import torch
from discovery.discovery_probes import QUIET, Plane, Room, end_of, learn, new_learner
from runtime.toys import learned

import skills
from skills.core.errors import InputError
from skills.core.networks import MLP
from skills.discovery.compass import Course, headings
from skills.discovery.frozen import FrozenSkills
from skills.discovery.guide import GoalGuide
from skills.discovery.objective import Episode
from skills.discovery.on_policy import Played
from skills.methods.players import Job, Player
from skills.runtime.rollout.environments import new_spec

COMPASS = {"form": "ppo", "ring": True, "skills": 4, "ppo.compass": True}
PPO = {"gamma": 0.8, "ppo.rollout": 160, "ppo.batch_size": 80, "actor_lr": 3e-3}


def linear(matrix):
    network = MLP([2, 2], "relu", np.random.default_rng(0))
    network.load_state_dict({"weights": torch.tensor([*np.ravel(matrix), 0, 0], dtype=torch.float32)})
    return network


def test_a_heading_is_the_gradient_in_the_features_own_units():
    _, learner = new_learner("metra", Room, **COMPASS)
    preprocessing = learner.preprocessing
    preprocessing.normalizer.update(np.array([[1, 4, 0, 0, 0, 0], [-1, -4, 0, 0, 0, 0]], np.float32))
    # phi is (3 x + 16 y / 4, -x), since y's deviation is 4.
    found = headings(linear([[3, -1], [16, 0]]), preprocessing, np.zeros((2, 6), np.float32), np.eye(2))
    assert found == pytest.approx(np.array([[0.6, 0.8], [-1, 0]]), abs=1e-5)
    assert [preprocessing.names[place] for place in preprocessing.seen] == ["observation.0", "observation.1"]


def test_a_course_turns_at_right_angles_at_its_first_stall_and_ends_at_the_next():
    course, step = Course(np.array([3.0, -0.5])), 1
    while not course.ends_at(np.array([min(step, 40), 0]), np.array([1.0, 0.0])):
        assert (course.detour is not None) == (step >= 67)  # From 37 to 67 it gains 3, a tenth of its best 30.
        step += 1
    assert (step, course.detour.tolist()) == (98, [0, -1])


def test_skills_with_a_compass_go_all_ways_and_take_their_detours():
    learner, policy = learn("metra", 5000, Room, **COMPASS, **PPO)
    ends = np.array([end_of(policy, Room(), skill=skill)["achieved_goal"] for skill in range(4)])
    assert np.linalg.norm(ends - np.roll(ends, 2, axis=0), axis=1).min() > 1.4
    job = Job(learner.objective.codes[0], 0, course=Course(np.array([1.0, 0.3])))
    (episode,) = Player(functools.partial(Room, 1000)).play(learner.policy_state(), [job], 1000, None)
    assert len(episode.action) < 300
    assert episode.headings[0] @ ends[0] > 0.7
    assert episode.headings[-1] == pytest.approx(job.course.detour)


def test_the_reward_s_network_learns_from_the_latest_rollouts(monkeypatch):
    _, learner = new_learner("metra", form="ppo", **{"ppo.rollout": 2, "ppo.fit_rollouts": 2})
    seen = []
    monkeypatch.setattr(learner.objective, "update", lambda x, *_: seen.append(set(x[:, 0].tolist())) or {})
    for place in range(3):
        obs, actions = np.full((3, 2), place, np.float32), np.zeros((2, 2), np.float32)
        learner.form.learn([Episode(learner.objective.codes[0], obs, actions, np.ones(2), False, 0.0)], 1.0)
    assert seen[::2] == [{0}, {0, 1}, {1, 2}]


def test_a_step_is_paid_along_its_heading_and_no_return_is_carried_across_a_turn():
    _, learner = new_learner("metra", Room, **COMPASS)
    model, obs = learner.form.ppo.model, np.outer(np.arange(5), [2, 1, 0, 0, 0, 0]).astype(np.float32)
    model.critic = lambda inputs, frozen: torch.zeros(len(inputs), 1)
    told = np.float32([(1, 0), (1, 0), (0, -1), (0, -1)])
    episode = Episode(learner.objective.codes[0], obs, np.zeros((4, 3)), np.ones(4), False, 0.0, headings=told)
    played = Played([episode], 0.5, learner.preprocessing, model)
    assert played.rollout(played.along_headings().numpy(), 1.0).returns.tolist() == [3, 2, -1.5, -1]


def test_metra_has_a_compass_by_default_on_a_body_with_goals():
    given = ("metra", {}), ("metra", {"features": "observation"}), ("metra", {"form": "sac"}), ("diayn", {})
    found = [new_spec("discover", method, own | {"env": Room}).config.ppo.compass for method, own in given]
    assert found == [True, False, False, False]


@pytest.mark.parametrize(("given", "words"), [({"form": "sac"}, "--form ppo"), ({}, "--features")])
def test_a_compass_that_cannot_work_is_refused(given, words):
    with pytest.raises(InputError, match=words):
        new_learner("metra", Plane, **COMPASS | given)


def test_skills_with_a_compass_resume_exactly_and_can_be_fine_tuned(tmp_path):
    given = QUIET | {"skills": 4, "hidden": (8,), "eval_episodes": 4, "steps": 600, "ppo.rollout": 200, "workers": 2}
    policy = skills.discover("metra", Room, out=tmp_path / "whole", **given)
    skills.discover("metra", Room, out=tmp_path / "parts", callback=lambda now: now.stop(), **given)
    skills.resume(tmp_path / "parts", env=Room)
    assert learned(tmp_path / "parts") == learned(tmp_path / "whole")
    heir = skills.train("ppo", Room, finetune=tmp_path / "whole", skill=1, steps=8, eval_episodes=1, **QUIET)
    obs, info = Room().reset()
    policy.reset(skill=1)
    assert heir.act(obs, info) == pytest.approx(policy.act(obs, info), abs=1e-5)


def test_shaping_pays_the_fall_in_distance_over_the_most_that_a_hold_can_give():
    _, learner = new_learner("metra", Room, **COMPASS)
    frozen = FrozenSkills(learner.policy_state() | {"objective": linear([[10, 0], [0, 10]]).export()})
    before, after = np.float32([[0, 0, 0.3, 0.4, 0, 0]]), np.float32([[0.3, 0.2, -1, -1, 0, 0]])
    assert GoalGuide(frozen).reward(frozen.codec, before, after, hold=2) == pytest.approx([(5 - 2) / (2 * 2**0.5)])


def test_a_controller_sees_the_goal_s_direction_in_phi():
    _, learner = new_learner("metra", Room, **COMPASS)
    frozen = FrozenSkills(learner.policy_state() | {"objective": linear([[3, 0], [0, -8]]).export()})
    env = GoalGuide(frozen).wrap(Room(goal=(1, 0.5)))
    obs, _ = env.reset()
    assert obs["skills/bearing"] == pytest.approx([0.6, -0.8])
    assert obs in env.observation_space


@pytest.mark.parametrize(
    ("method", "env", "given", "suits"),
    [
        ("metra", Room, {}, True),
        ("diayn", Room, {}, False),
        ("metra", Plane, {}, False),
        ("metra", Room, {"features": "observation"}, False),
    ],
)
def test_a_guide_needs_metra_s_distances_between_goals(method, env, given, suits):
    assert GoalGuide.suits(FrozenSkills(new_learner(method, env, **given)[1].policy_state())) == suits


def test_shaping_leads_a_controller_to_a_goal_that_never_pays(tmp_path):
    small = QUIET | {"hidden": (32,), "eval_episodes": 4}
    skills.discover("metra", Room, out=tmp_path, skills=8, steps=5000, span=5, **PPO, **small)
    given = small | {"over": tmp_path, "hold": 1, "gamma": 0.8, "steps": 4000}

    def miss(goal, shaping):
        env = functools.partial(Room, 16, goal)
        end = end_of(skills.train("ppo", env, shaping=shaping, **given), env())
        return np.linalg.norm(end["achieved_goal"] - end["desired_goal"])

    corners = (9, -9), (-9, 9)  # Two, since an untrained controller may pick a skill that runs into one.
    assert max(miss(goal, 0.1) for goal in corners) < 0.15
    assert max(miss(goal, 0) for goal in corners) > 1
