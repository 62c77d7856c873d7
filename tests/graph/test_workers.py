import dataclasses
import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium import spaces

from skills.abstraction.pixels import ImageFeatures
from skills.core.losses import q_learning_target
from skills.graph.config import SharedPPOConfig, WorkerConfig
from skills.graph.options import Experience
from skills.graph.workers import losses, stack
from skills.graph.workers.dqn import DQN, MOMENTUM, ONLINE, TARGET, epsilon, update_chance
from skills.graph.workers.network import Architecture, QFunction
from skills.graph.workers.ppo_learner import PPOLearner
from skills.runtime.config.presets import read_presets

ARCHITECTURE, CPU = Architecture(4, (32,), 2), torch.device("cpu")
IDLE = slice(96, 128)
PLAIN = WorkerConfig(gamma=0.9, advantage=0.0, imitation=False, averaging=0.0, n_step=1, learning_rate=3e-3)
PUBLISHED = WorkerConfig(
    **{name[7:]: value for name, value in read_presets("skills.graph")["paper"].items() if name.startswith("worker.")}
)


def attempt(states, actions, ending, rewards=None):
    rewards = rewards or [0] * (len(actions) - 1) + [ending == "arrived"]
    inputs, still = np.eye(4, dtype=np.float32)[states], np.zeros(len(actions), bool)
    return Experience(inputs, np.array(actions), still, np.array(rewards, np.float32), states[1:], ending)


def worker_with(config, *attempts, seed=0, hold=1):
    worker = DQN(ARCHITECTURE.initial(np.eye(4, dtype=np.float32), np.random.default_rng(seed)), config)
    for one in attempts:
        worker.store(one, hold)
    return worker


def train(workers, updates):
    return stack.train(workers, [updates] * len(workers), ARCHITECTURE, np.random.default_rng(0), CPU)


def q_table(worker):
    return QFunction(ARCHITECTURE, worker.weights)(np.eye(4, dtype=np.float32))


def test_the_published_epsilon_is_a_sawtooth():
    values = [epsilon(count, 0.0, PUBLISHED) for count in (0, 30, 75, 100, 101, 150, 201, 300)]
    assert values == pytest.approx([1, 0.6, 0, 0, 1 - 101 / 150, 0, 1 - 201 / 300, 0])


def test_success_lowers_epsilon_and_the_chance_of_an_update():
    assert (epsilon(30, 0.25, PUBLISHED), update_chance(0.25, PUBLISHED)) == pytest.approx((0.35, 0.75))
    off = dataclasses.replace(PUBLISHED, epsilon_clipping=False, adaptive_updates=False)
    assert (epsilon(30, 0.25, off), update_chance(0.25, off)) == pytest.approx((0.6, 1))


def test_a_return_stops_before_an_exploring_action():
    total, discount, reached = losses.n_step_returns(np.array([1, 2, 4, 8]), np.array([0, 0, 0, 1], bool), 0.5, 3)
    assert (total.tolist(), discount.tolist(), reached.tolist()) == (
        [3, 4, 4, 8],
        [1 / 8, 1 / 4, 0.5, 0.5],
        [3, 3, 3, 4],
    )


def test_the_online_network_picks_and_the_target_network_values():
    online, target = torch.tensor([[[1.0, 2.0]]]), torch.tensor([[[9.0, 4.0]]])
    assert q_learning_target(torch.tensor([[1.0]]), torch.tensor([[0.5]]), online, target).item() == 3


def test_imitation_losses_pair_each_row_with_its_own_target():
    q, action, returns = torch.tensor([[[1.0, 0.8], [0.0, 2.0]]]), torch.tensor([[0, 1]]), torch.tensor([[2.0, 4.0]])
    margin, regression = losses.imitation_losses(q, action, returns, 0.5)
    assert (margin.item(), regression.item()) == pytest.approx(((0.3 + 0) / 2, (1 + 4) / 2))


def test_the_dueling_head_centres_each_row_alone():
    assert (np.array([[10, 1, 3], [0, 50, 50]]) @ ARCHITECTURE.dueling).tolist() == [[9, 11], [0, 0]]


def test_each_patch_of_an_image_is_one_run_of_features():
    image = np.zeros((48, 48, 3), np.uint8)
    image[6:12, 12:18] = 64  # At half the size, the patch in row 1 and column 2: block 1, and its third patch.
    features = ImageFeatures(spaces.Box(0, 255, image.shape, np.uint8), 3).features(image)
    assert features.reshape(16, 4, 27)[1, 2].tolist() == [1] * 27
    assert features.sum() == 27


@pytest.mark.parametrize("architecture", [ARCHITECTURE, Architecture(3 * 24**2 + 2, (8,), 2, planes=3)])
def test_acting_agrees_with_the_stacked_network(architecture):
    rng = np.random.default_rng(0)
    inputs = rng.normal(3, 5, (6, architecture.inputs)).astype(np.float32)
    weights = [architecture.initial(inputs, rng) for _ in range(3)]
    scaled = np.stack([(inputs - own.centre) * own.scale for own in weights])
    parameters = torch.tensor(np.stack([own.parameters for own in weights]))
    stacked = architecture.q_values(parameters, torch.tensor(scaled))
    np.testing.assert_allclose(stacked, [QFunction(architecture, own)(inputs) for own in weights], atol=1e-5)


def test_stacked_workers_learn_their_own_known_values():
    def chain(forward):
        stays = [attempt([state, state], [1 - forward], "cut") for state in range(3)]
        return worker_with(PLAIN, attempt([0, 1, 2, 3], [forward] * 3, "arrived"), *stays, seed=forward)

    workers = [chain(0), chain(1)]
    reports = train(workers, 500)
    expected = np.array([[0.81, 0.729], [0.9, 0.81], [1, 0.9]])
    np.testing.assert_allclose(q_table(workers[0])[:3], expected, atol=0.02)
    np.testing.assert_allclose(q_table(workers[1])[:3], expected[:, ::-1], atol=0.02)
    assert reports[0].keys() == {*stack.TD_STATISTICS, "skipped_steps", "max_td_error"}


@pytest.mark.parametrize(("ending", "bounded", "value"), [("timeout", False, 10), ("timeout", True, 1)])
def test_a_time_limit_bootstraps_within_the_value_bounds(ending, bounded, value):
    config = dataclasses.replace(PLAIN, value_bounds=bounded, target_sync=5, learning_rate=1e-2)
    worker = worker_with(config, *(attempt([0, 0], [action], ending, rewards=[1]) for action in (0, 1)))
    train([worker], 500)
    np.testing.assert_allclose(q_table(worker)[0], value, rtol=0.03)


def test_death_costs_more_as_the_worker_succeeds_and_a_bonus_falls_with_arrivals():
    worker = worker_with(dataclasses.replace(PLAIN, count_bonus=0.6), *[attempt([0, 1], [0], "died")] * 4)
    for rate, cost in ((0, 0), (0.5, 2 / 16), (1, 2)):
        worker.mastery = rate
        rows = worker.sample(1, np.random.default_rng(0))[1]
        assert (rows["reward"][0], rows["discount"][0]) == pytest.approx((0.6 / 2 - cost, 0))


@pytest.mark.parametrize(("penalty_cost", "stake", "share"), [(0.1, 20, 0.1), (None, 20, 0.25), (None, 2, 1)])
def test_a_penalty_costs_a_share_of_a_death(penalty_cost, stake, share):
    worker = worker_with(dataclasses.replace(PLAIN, penalty_cost=penalty_cost))
    worker.mastery, worker.stake = 1.0, stake
    worker.store(attempt([0, 1], [0], "arrived")._replace(penalties=np.array([5.0])), 1)
    assert worker.sample(1, np.random.default_rng(0))[1]["reward"][0] == pytest.approx(1 - share * 2)


def test_a_slip_is_charged_to_the_step_that_made_it():
    worker = worker_with(dataclasses.replace(PLAIN, n_step=3))
    worker.slips = {2: 0.25}
    worker.store(attempt([0, 1, 2], [0, 1], "strayed"), 1)
    rows = worker.sample(50, np.random.default_rng(0))[1]
    assert set(zip(rows["action"].tolist(), rows["reward"].tolist(), strict=True)) == {(0, 0), (1, -0.25)}


def test_imitation_alone_prefers_the_shown_action():
    worker = worker_with(WorkerConfig(margin=0.3, imitation_weight=1.0), attempt([0, 1, 2], [1, 0], "arrived"))
    (report,) = train([worker], 200)
    q = q_table(worker)
    assert q[0, 1] - q[0, 0] > 0.25 < q[1, 0] - q[1, 1]
    assert report.keys() >= set(stack.IMITATION_STATISTICS)


@pytest.mark.parametrize(("tails", "action"), [(True, 1), (False, 0)])
def test_standing_still_until_an_exploring_action_is_not_learned(tails, action):
    dawdling = attempt([0] * 31 + [1, 2], [0] * 30 + [1, 1], "arrived")
    dawdling.exploring[30] = True
    worker = worker_with(WorkerConfig(gamma=0.99, imitate_tails=tails), dawdling)
    assert len(worker.successes) == (2 if tails else 32)
    train([worker], 200)
    assert q_table(worker)[0].argmax() == action


def test_a_gradient_that_is_not_finite_is_skipped_for_that_worker_alone():
    workers = [worker_with(PLAIN, attempt([0, 1], [0], "arrived"), seed=seed) for seed in (0, 1)]
    workers[0].replay.columns["inputs"][:] = np.nan
    before = [worker.matrix[ONLINE].copy() for worker in workers]
    assert [report["skipped_steps"] for report in train(workers, 3)] == [3, 0]
    assert [np.array_equal(old, new.matrix[ONLINE]) for old, new in zip(before, workers, strict=True)] == [True, False]


def idle_input_worker(config):
    """The last input is always at its centre, so its 32 weights, at IDLE, get no gradient."""
    worker = DQN(ARCHITECTURE.initial(np.eye(4, dtype=np.float32)[:2], np.random.default_rng(0)), config)
    worker.store(attempt([0, 1], [0], "arrived"), 1)
    return worker


@pytest.mark.parametrize(("decay", "left"), [(0.0, 1.0), (5.0, 0.95**3)])
def test_weights_that_nothing_teaches_decay(decay, left):
    worker = idle_input_worker(dataclasses.replace(PLAIN, learning_rate=0.01, weight_decay=decay))
    before = worker.matrix[ONLINE, IDLE].copy()
    train([worker], 3)
    assert worker.matrix[ONLINE, IDLE] == pytest.approx(left * before, rel=1e-5)


def test_a_fading_momentum_never_becomes_subnormal():
    worker = idle_input_worker(PLAIN)
    worker.matrix[MOMENTUM, IDLE] = 1e-29  # 300 steps would leave 1.9e-43.
    train([worker], 300)
    assert worker.matrix[MOMENTUM, IDLE].tolist() == [0] * 32


def test_the_target_is_copied_on_schedule_and_gradients_are_clipped():
    worker = worker_with(dataclasses.replace(PLAIN, target_sync=3, gradient_clip=1e-3), attempt([0, 1], [0], "arrived"))
    synced = []
    for step in range(4):
        (report,) = train([worker], 1)
        synced.append(np.array_equal(worker.matrix[ONLINE], worker.matrix[TARGET]))
        if step == 0:  # Adam's momentum is then a tenth of the clipped gradient.
            assert report["td_gradient_norm"] > 0.1
            assert np.linalg.norm(worker.matrix[MOMENTUM]) == pytest.approx(1e-4, rel=1e-3)
    assert synced == [False, False, True, False]


@pytest.mark.parametrize(
    ("offsets", "paid"), [((1.0, 0.9, 0.8, 0.7), (0.1, 0.1, -2.4)), ((1.0, 1.1, 1.2, 1.3), (-0.1, -0.1, -0.6))]
)
def test_a_continuous_workers_death_costs_more_once_it_makes_progress(offsets, paid):
    """The first has covered 0.2 in three steps, so it forfeits 2 in thirty, beside the fixed 0.5."""
    learner, seen = PPOLearner(1, 1, 1, SharedPPOConfig(rollout=3, limit=30), 0, "cpu"), []
    learner._ppo.observe = lambda step, _: seen.append(step.reward.item()) or {}
    inputs = np.array(offsets, np.float32)[:, None]
    learner.learn([Experience(inputs, np.zeros((3, 1)), np.zeros(3, bool), np.zeros(3), [0] * 3, "died")])
    assert seen == pytest.approx(paid, abs=1e-5)


def test_a_process_that_only_acts_does_not_import_torch():
    modules = "sys, skills.graph.acting.actor, skills.graph.workers.learner"
    subprocess.run([sys.executable, "-c", f"import {modules}; assert 'torch' not in sys.modules"], check=True)
