"""A user's encoder, and a controller as a torch module."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from control.control_probes import Product, Sign
from gymnasium import spaces
from runtime.toys import QUIET, learned
from torch import nn

import skills

TINY = QUIET | {"hidden": (16,), "eval_episodes": 2}
OFF_POLICY = {"steps": 80, "warmup": 40, "batch_size": 8}


class Mixed(gym.Env):
    observation_space = spaces.Dict(
        camera=spaces.Box(0, 255, (40, 40, 3), np.uint8),
        planes=spaces.MultiBinary((5, 5, 2)),
        speed=spaces.Box(90, 110, (3,)),
        gear=spaces.Discrete(3),
    )

    def __init__(self, actions):
        self.action_space = {
            "box": spaces.Box(np.float32([0, -4]), np.float32([1, 6])),
            "discrete": spaces.Discrete(5, start=2),
            "multi": spaces.MultiDiscrete([3, 4], start=[1, -1]),
        }[actions]

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.time += 1
        return self.observation_space.sample(), float(np.sum(action)), False, self.time == 8, {}


class Joint(nn.Module):
    def __init__(self, camera, planes, numbers):
        super().__init__()
        self.layer = nn.Linear(camera[0] + planes[0] + numbers[0], 6)

    def forward(self, camera, planes, numbers):
        return self.layer(torch.cat((camera.mean((2, 3)), planes.mean((2, 3)), numbers), 1))


@pytest.mark.parametrize("blind", [False, True])
def test_a_policy_knows_what_its_encoder_passes_on_and_no_more(tmp_path, blind):
    encoder = Product((2,), blind)
    before = encoder.layer.weight.clone()
    skills.train("dqn", Sign, encoder=encoder, steps=1500, warmup=100, out=tmp_path, **TINY)
    score = skills.evaluate(tmp_path, episodes=100, env=Sign, encoder=Product((2,), blind))["mean"]
    assert score == (pytest.approx(0.5, abs=0.15) if blind else 1)
    assert torch.equal(encoder.layer.weight, before)


@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "trpo", "sac", "td3", "ddpg", "dqn"])
def test_every_algorithm_trains_an_encoder_and_resumes_exactly(tmp_path, algorithm):
    own = {"steps": 160, "envs": 2, "rollout": 8} if algorithm in ("ppo", "a2c", "trpo") else OFF_POLICY
    given = TINY | own | {"encoder": Product, "env_kwargs": {"continuous": algorithm != "dqn"}}
    weights = []

    def watch(now):
        weights.append(now.policy().module().encoders[0].layer.weight)

    skills.train(algorithm, Sign, out=tmp_path / "whole", callback=watch, **given)
    skills.train(algorithm, Sign, out=tmp_path / "parts", callback=lambda now: now.stop(), **given)
    skills.resume(tmp_path / "parts", env=Sign, encoder=Product)
    assert learned(tmp_path / "parts") == learned(tmp_path / "whole")
    assert not torch.equal(weights[0], weights[-1])


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (nn.Linear(5, 3), r"encoder failed with RuntimeError.*from \[batch, 2\] to \[batch, features\]"),
        (nn.Flatten(0), r"gave the shape \[6\] for a batch of 3"),
        (nn.GRU(2, 2), "gave a tuple"),
    ],
)
def test_an_encoder_that_does_not_fit_is_refused_before_a_run_is_made(tmp_path, encoder, message):
    with pytest.raises(skills.InputError, match=message):
        skills.train("ppo", Sign, encoder=encoder, out=tmp_path / "run", **TINY)
    assert not (tmp_path / "run").exists()


def test_a_run_is_not_opened_with_another_encoder(tmp_path):
    skills.train("dqn", Sign, encoder=nn.Linear(2, 3), out=tmp_path, **TINY | OFF_POLICY)
    with pytest.raises(skills.InputError, match="pass it again"):
        skills.load(tmp_path)
    with pytest.raises(skills.InputError, match="not of the shape"):
        skills.load(tmp_path, encoder=nn.Linear(2, 4))


@pytest.mark.parametrize(
    ("algorithm", "actions", "encoder"),
    [("sac", "box", None), ("dqn", "discrete", None), ("ppo", "multi", None), ("ppo", "box", Joint)],
)
def test_an_exported_module_takes_the_policy_s_actions(algorithm, actions, encoder):
    own = {"steps": 32, "envs": 2, "rollout": 8, "epochs": 1} if algorithm == "ppo" else OFF_POLICY | {"steps": 48}
    policy = skills.train(algorithm, Mixed, env_kwargs={"actions": actions}, encoder=encoder, frames=2, **TINY | own)
    env = policy.wrap(Mixed(actions))
    seen = [env.reset(seed=3)[0], *(env.step(0)[0] for _ in range(7))]
    taken = [policy.act(obs, {}) for obs in seen]
    policy.reset()
    inputs = torch.tensor(np.array([policy.inputs(obs, {}) for obs in seen]))
    exported = torch.export.export(policy.module(), (inputs[:2],), dynamic_shapes=[{0: torch.export.Dim.AUTO}])
    np.testing.assert_allclose(exported.module()(inputs).detach(), taken, atol=1e-4)


def test_a_module_takes_a_vector_as_it_is_and_obeys_a_mask():
    policy = skills.train("dqn", "CartPole-v1", **TINY | OFF_POLICY)
    obs = np.float32([0.1, -1, 0.05, 2])
    assert policy.inputs(obs, {}).tolist() == obs.tolist()
    assert policy.module()(torch.tensor(np.array([obs, obs])), torch.eye(2)).tolist() == [0, 1]
