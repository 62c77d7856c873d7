"""Every controller on images, planes and a camera beside a vector."""

import functools
import itertools

import numpy as np
import pytest
import torch
from control.control_probes import ALGORITHMS, CONTINUOUS, ON_POLICY, Flash, Signs, learn, new_learner
from gymnasium import spaces

from skills.core.actions import ActionCodec
from skills.core.inputs import Reader
from skills.core.networks import ConvNet, parameters
from skills.core.optimizer import Optimizer
from skills.core.rows import RowCodec
from skills.runtime.parallel.threads import one_thread
from skills.runtime.store import storage

PLANES = spaces.Box(0, 1, (6, 6, 2), bool)


def signs(algorithm, picture=None):
    actions = spaces.Box(-1.0, 1.0, (2,)) if algorithm in CONTINUOUS else spaces.Discrete(4)
    return functools.partial(Signs, actions, picture)


def gentle(algorithm):
    """Convolutions need lower learning rates than the other probes have."""
    rates = {"critic_lr": 1e-3} | ({} if algorithm == "trpo" else {"actor_lr": 1e-3})
    own = {"ppo": {"epochs": 3}, "a2c": {"critic_steps": 1}, "trpo": {"critic_epochs": 1, "cg_steps": 3, "max_kl": 0.1}}
    if algorithm in ON_POLICY:
        return rates | own[algorithm] | {"hidden": (64, 64)}
    return {"batch_size": 16, "hidden": (128, 128), "update_ratio": 0.2} | (
        {"lr": 1e-3} if algorithm == "dqn" else rates
    )


@pytest.mark.parametrize(("algorithm", "picture"), [*((name, None) for name in ALGORITHMS), ("ppo", PLANES)])
def test_a_controller_reads_both_the_picture_and_the_vector(algorithm, picture):
    make = signs(algorithm, picture)
    agent, policy = learn(algorithm, make, 640, frames=1, **gentle(algorithm))
    assert agent.policy_state()["network"]["grids"] == [(2, 6, 6) if picture else (1, 36, 36)]
    for shown in itertools.product([-1, 1], repeat=2):
        env = make()
        policy.reset()
        action = policy.act(env.show(shown), {})
        assert env.step(np.sign(action) if algorithm in CONTINUOUS else action)[1] == 1


def test_a_row_holds_bytes_and_is_read_as_grids_and_then_numbers():
    camera, planes = spaces.Box(0, 255, (36, 36), np.uint8), spaces.Box(0, 9, (3, 3, 2), np.int64)
    space = spaces.Dict(a=spaces.Box(-9, 9, (1,)), b=planes, c=camera)
    codec, cells = RowCodec(space, (84, True), ActionCodec(spaces.Discrete(9))), np.arange(18).reshape(3, 3, 2)
    first, second = (
        codec.encode({"a": [-1.5 * n], "b": n * cells, "c": np.full((36, 36), 51 * n, np.uint8)}, np.arange(9) != 8 * n)
        for n in (0, 1)
    )
    assert (second.dtype, len(second)) == (np.uint8, 36 * 36 + 4 * 19 + 2)
    assert np.argwhere(codec.barred(np.stack([first, second]))).tolist() == [[0, 0], [1, 8]]
    reader = Reader(codec, depth=2)
    (inputs,) = reader(np.stack([first, second])[None], lambda vector: vector)
    assert reader.grids == [(2, 36, 36), (2, 3, 3)]
    assert inputs == pytest.approx([0] * 1296 + [0.2] * 1296 + [*range(0, 18, 2), *range(1, 18, 2), -1.5])


def test_a_frozen_network_passes_gradients_to_its_plain_inputs_alone():
    network = ConvNet([(1, 3, 3)], [2, 8, 1], np.random.default_rng(0))
    x = torch.ones(4, 11, requires_grad=True)
    network(x, frozen=True).sum().backward()
    assert [weights.grad for weights in parameters(network)] == [None] * 5
    assert (x.grad[0] != 0).tolist() == [False] * 9 + [True] * 2


@one_thread()
@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_a_run_on_images_resumes_exactly_and_drops_old_frames(algorithm, tmp_path):
    settings = {"rollout": 16, "epochs": 1} if algorithm == "ppo" else {"replay_size": 20, "update_ratio": 0.1}
    spec, whole = new_learner(algorithm, signs(algorithm), envs=2, **gentle(algorithm) | settings)
    whole.advance(140)
    storage.save(tmp_path / "half.zip", whole.state_dict())
    resumed = spec.method.make_learner(spec, storage.load(tmp_path / "half.zip", ""))
    metrics = whole.advance(140)
    assert "critic/loss" in metrics
    assert metrics == resumed.advance(140)
    kept = whole.agent.model if algorithm == "ppo" else whole.agent.experience
    assert len(kept.frames.frames) < 100  # Of 280.


def test_ppo_remembers_a_past_frame():
    _, policy = learn("ppo", Flash, 640, frames=2, image_size=36, **gentle("ppo"))
    env = Flash()
    for seed in range(6):
        policy.reset()
        obs = env.step(policy.act(*env.reset(seed=seed)))[0]
        assert policy.act(obs, {}) == env.side


@one_thread()
@pytest.mark.parametrize(("algorithm", "pixels"), [("ppo", None), ("dqn", (84, True))])
def test_a_run_in_the_first_releases_form_plays_and_resumes_as_it_began(algorithm, pixels, monkeypatch, tmp_path):
    """That release flattened a camera in a Dict, and gave DQN a bare image."""
    make = Flash if pixels else signs(algorithm)
    with monkeypatch.context() as patch:
        patch.setattr("skills.methods.training._choose_reading", lambda config: {"pixels": pixels, "masks": False})
        spec, whole = new_learner(algorithm, make, envs=1, **gentle(algorithm) | ({"warmup": 30} if pixels else {}))
    whole.advance(100)
    storage.save(tmp_path / "old.zip", {"state": whole.state_dict(), "policy": whole.policy_state()})
    state, policy = storage.load(tmp_path / "old.zip", "").values()
    del state["reading"], policy["masks"]
    if frames := state["agent"]["experience" if pixels else "model"].pop("frames"):
        frames["frames"] = {number: frame.reshape(1, 40, 48) for number, frame in frames["frames"].items()}
        state["agent"]["frames"], state["episodes"]["obs"] = frames, state["episodes"]["obs"].reshape(1, 1, 40, 48)
        policy["network"] = {"shape": (4, 40, 48)} | {name: policy["network"][name] for name in ("filters", "head")}
    old, new = (spec.method.make_policy(spec, saved) for saved in (policy, whole.policy_state()))
    for seed in range(4):
        obs, _ = make().reset(seed=seed)
        assert old.act(obs, {"action_mask": np.arange(make().action_space.n) == seed % 2}) == new.act(obs, {})
    assert spec.method.make_learner(spec, state).advance(100) == whole.advance(100)


def test_a_gradient_s_layout_in_memory_changes_nothing():
    gradient, weights = torch.arange(-12.0, 12).view(2, 3, 2, 2), torch.zeros(2, 3, 2, 2)
    Optimizer([weights], lr=1.0).step([gradient.contiguous(memory_format=torch.channels_last)])
    assert torch.allclose(weights, -gradient.sign())
