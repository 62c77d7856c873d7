"""Each algorithm, on environments whose right answers are known."""

import math

import numpy as np
import pytest
import torch
from control.control_probes import (
    ALGORITHMS,
    CONTINUOUS,
    ON_POLICY,
    ONE,
    Flash,
    Match,
    Steady,
    learn,
    natural_actions,
    new_learner,
    value,
)
from gymnasium import spaces

from skills.control.on_policy import Rollout
from skills.core.transitions import Batch

NO_ENTROPY = {"temperature": 1e-6, "tune_temperature": False}
VARIANTS = [(name, NO_ENTROPY if name == "sac" else {}) for name in ALGORITHMS] + [
    ("ppo", {"advantage": "returns", "normalize_returns": False}),
    ("a2c", {"optimizer": "rmsprop"}),
    ("sac", NO_ENTROPY | {"value_network": True, "n_step": 3}),
    ("dqn", {"priority_alpha": 0.6, "double": False, "n_step": 1, "normalize_returns": True}),
]


@pytest.mark.parametrize(("algorithm", "settings"), VARIANTS)
def test_a_time_limit_bootstraps(algorithm, settings):
    agent, _ = learn(algorithm, lambda: Steady(natural_actions(algorithm)), 2400, gamma=0.9, **settings)
    assert value(agent, ONE) == pytest.approx(10, abs=0.5)  # 1 / (1 - 0.9); four steps alone pay 3.44.


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_termination_does_not_bootstrap_even_at_a_time_limit(algorithm):
    agent, _ = learn(algorithm, lambda: Steady(natural_actions(algorithm), 1, terminated=True), 600)
    assert value(agent, ONE) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("algorithm", ["ppo", "td3", "dqn"])
def test_an_action_that_lasts_is_counted_and_discounted_by_its_duration(algorithm):
    agent, _ = learn(algorithm, lambda: Steady(natural_actions(algorithm), duration=3), 3600, gamma=0.9)
    assert value(agent, ONE) == pytest.approx(10, abs=0.4)  # An undiscounted sum of three gives 11.07.
    assert algorithm == "ppo" or agent.experience.seen == 1200


@pytest.mark.parametrize("algorithm", [*ON_POLICY, "dqn"])
def test_discrete_actions_with_an_offset(algorithm):
    _, policy = learn(algorithm, lambda: Match(spaces.Discrete(4, start=-2), [1, -2]), 800)
    assert [policy.act(cue, {}) for cue in (7, 8)] == [1, -2]


@pytest.mark.parametrize("algorithm", ON_POLICY)
def test_multi_discrete_actions(algorithm):
    answers = [[1, 4], [0, 6]]
    _, policy = learn(algorithm, lambda: Match(spaces.MultiDiscrete([2, 3], start=[0, 4]), answers), 1200)
    assert [policy.act(cue, {}).tolist() for cue in (7, 8)] == answers


@pytest.mark.parametrize("algorithm", ON_POLICY + CONTINUOUS)
def test_continuous_actions_with_uneven_bounds(algorithm):
    box, answers = spaces.Box(np.array([0.0, -30]), np.array([1.0, 10]), dtype=np.float64), [[0.75, -20], [0.3, 0]]
    _, policy = learn(algorithm, lambda: Match(box, answers), 2400)
    misses = np.array([policy.act(cue, {}) for cue in (7, 8)]) - answers
    assert np.abs(misses / (box.high - box.low)).max() < 0.1  # Ignoring the cue misses by 0.22 or more.


@pytest.mark.parametrize("value_network", [False, True])
def test_sac_values_include_the_entropy_to_come(value_network):
    settings = {"gamma": 0.5, "temperature": 1.0, "tune_temperature": False, "value_network": value_network}
    agent, _ = learn("sac", lambda: Steady(natural_actions("sac")), 1200, **settings)
    # The best policy is uniform, with entropy log 2, so Q = 1 + (Q + log 2) / 2.
    assert value(agent, ONE) == pytest.approx(2 + math.log(2), abs=0.08)


def batch_of(reward, discount=0.0):
    obs, action = torch.ones(256, 1), torch.linspace(-1, 1, 256)[:, None]
    return Batch(obs, action, reward(action[:, 0]), torch.full([256], discount), obs)


def test_sac_learns_from_the_callers_rewards_and_tunes_its_entropy():
    agent = new_learner("sac", lambda: Steady(natural_actions("sac")), target_entropy=-0.5)[1].agent
    batch = batch_of(lambda action: -4 * (action - 0.3) ** 2)
    entropies = [agent.update(batch)["actor/entropy"].item() for _ in range(400)]
    assert np.mean(entropies[-50:]) == pytest.approx(-0.5, abs=0.1)
    assert np.tanh(agent.actor.predict(ONE[None])[0, 0]) == pytest.approx(0.3, abs=0.07)


def test_td3_bootstraps_from_the_lower_critic_at_a_smoothed_action():
    agent = new_learner("td3", lambda: Steady(natural_actions("td3")), hidden=(1,), target_noise=1e6)[1].agent
    actor, low, high = agent.targets
    for network in (actor, *agent.critics):
        network.weights.detach().zero_()
    low.weights.copy_(torch.tensor([0.0, 1, 1, 1, -1]))  # relu(action + 1) - 1, which is the action.
    high.weights.copy_(torch.tensor([0.0, 0, 0, 0, 9]))
    # The noise is always cut to 0.5 or -0.5, and each of two critics misses by that much.
    assert agent.update_critics(batch_of(torch.zeros_like, discount=1.0))["critic/loss"].item() == 2 * 0.25


def test_td3_delays_its_actor():
    agent, _ = learn("td3", lambda: Steady(natural_actions("td3")), 148, actor_delay=3)
    assert (agent.critic_optimizer.steps, agent.actor_optimizer.steps) == (12, 4)  # 48 actions past the warm-up.


def test_dqn_steps_down_the_weighted_huber_loss():
    settings = {"hidden": (), "dueling": False, "normalize_observations": False, "batch_size": 2}
    agent = new_learner("dqn", lambda: Steady(spaces.Discrete(2)), **settings)[1].agent
    agent.online.weights.detach().zero_()
    obs, steps = np.float32([[2], [1]]), []
    rows = obs, np.array([[0], [1]]), np.float32([-0.5, 4]), np.zeros(2, np.float32), obs
    agent.experience.replay.add(dict(zip(Batch._fields, rows, strict=True)))
    agent.experience.replay.sample = lambda *_: (np.arange(2), np.float32([1, 0.5]))
    agent.optimizer.step = lambda grads, _: steps.append(grads[0].tolist())
    agent.update(1, beta=1.0, lr_scale=1.0)
    # Errors of 0.5 and -4 have slopes of 0.5 and -1. Weighted and averaged, they are the biases' gradient.
    assert steps == [[2 * 0.25, -0.25, 0.25, -0.25]]


def test_advantage_learning_takes_a_share_of_the_action_gap_off_the_target():
    settings = {"hidden": (), "dueling": False, "normalize_observations": False, "batch_size": 2, "advantage": 0.5}
    agent = new_learner("dqn", lambda: Steady(spaces.Discrete(2)), **settings)[1].agent
    agent.online.weights.detach().copy_(torch.tensor([0.0, 0, 1, 0]))
    obs, steps = np.zeros((2, 1), np.float32), []
    rows = obs, np.array([[0], [1]]), np.float32([1, 0.25]), np.zeros(2, np.float32), obs
    agent.experience.replay.add(dict(zip(Batch._fields, rows, strict=True)))
    agent.experience.replay.sample = lambda *_: (np.arange(2), np.ones(2, np.float32))
    agent.optimizer.step = lambda grads, _: steps.append(grads[0].tolist())
    agent.update(1, beta=1.0, lr_scale=1.0)
    # The best action keeps its target of 1. The other's falls from 0.25 by half of the gap of 1.
    assert steps == [[0, 0, 0, 0.25 / 2]]


def prepared(algorithm, actions=None, **settings):
    """An agent, and a rollout in which action 1 is good and action 0 bad."""
    agent = new_learner(algorithm, lambda: Steady(actions or spaces.Discrete(2)), **settings)[1].agent
    action = torch.tensor([[0], [1]] * 8, dtype=torch.float32 if actions else torch.int64)
    return agent, Rollout(torch.ones(16, 1), action, 2.0 * action[:, 0] - 1, torch.full([16], 5.0))


def test_ppo_stops_its_actor_on_kl_while_the_critic_goes_on():
    agent, rollout = prepared("ppo", kl_stop=1e-6, epochs=7)
    agent.update(rollout)
    assert (agent.optimizer.steps, agent.model.critic_optimizer.steps) == (1, 7)


def test_ppo_kl_penalty_has_a_gradient():
    agent, rollout = prepared("ppo", kl_target=1e-3, clip=100, epochs=200, actor_lr=1e-3)
    agent.kl_weight = 4.0
    metrics = agent.update(rollout)
    # Maximising 2p - 1 - 4 KL(1/2 || p) gives 2p(1 - p) = 4(p - 1/2): p = 0.618.
    assert agent.model.actor(rollout.obs).softmax(1)[0, 1].item() == pytest.approx((math.sqrt(5) - 1) / 2, abs=0.01)
    assert metrics["actor/kl_weight"] == 8


def test_ppo_entropy_bonus_widens_a_gaussian():
    agent, rollout = prepared("ppo", spaces.Box(-1.0, 1.0, (1,)), entropy_weight=1.0, epochs=3, log_std=0.0)
    agent.update(rollout._replace(advantage=torch.zeros(16)))
    assert agent.model.log_std.item() == pytest.approx(0.03)  # Three steps of Adam up a constant slope.


def test_a2c_takes_one_actor_step_and_several_critic_steps():
    agent, rollout = prepared("a2c", critic_steps=5)
    agent.update(rollout)
    assert (agent.optimizer.steps, agent.model.critic_optimizer.steps) == (1, 5)


@pytest.mark.parametrize("actions", [None, spaces.Box(-1.0, 1.0, (1,))])
@pytest.mark.parametrize("max_kl", [0.01, 0.5])
def test_trpo_steps_up_to_its_kl_bound(actions, max_kl):
    agent, rollout = prepared("trpo", actions, max_kl=max_kl)
    before = agent.model.distribution(agent.model.actor(rollout.obs))
    agent.update(rollout)
    after = agent.model.distribution(agent.model.actor(rollout.obs))
    assert 0.4 * max_kl < before.kl(after).mean() <= max_kl
    assert after.log_prob(rollout.action)[1] > before.log_prob(rollout.action)[1]


@pytest.mark.parametrize("degenerate", ["advantages", "logits"])
def test_trpo_skips_a_degenerate_step(degenerate):
    agent, rollout = prepared("trpo")
    if degenerate == "advantages":
        rollout.advantage.zero_()
    else:  # Sure of action 0, and so only ever seen to take it.
        agent.model.actor.weights.detach()[-2:] = torch.tensor([50.0, -50.0])
        rollout.action.zero_()
    before = agent.model.actor.weights.clone()
    assert agent.update(rollout)["actor/accepted"] == 0
    assert torch.equal(agent.model.actor.weights, before)


def test_dqn_remembers_a_past_frame_and_stores_each_once_as_bytes():
    settings = {"frames": 2, "lr": 1e-3, "batch_size": 16, "replay_size": 200, "image_size": 36}
    agent, policy = learn("dqn", Flash, 600, **settings)
    env = Flash()
    for seed in range(6):
        policy.reset()
        obs = env.step(policy.act(*env.reset(seed=seed)))[0]
        assert policy.act(obs, {}) == env.side
    frames = agent.experience.frames.frames.values()
    assert {(frame.shape, str(frame.dtype)) for frame in frames} == {((36 * 36 + 1,), "uint8")}  # And the mask.
    assert 300 <= len(frames) < 360  # Three for each two-step episode in the replay, and a margin.
