"""Every ordinary environment goes through every command."""

import gymnasium as gym
import pytest
from ordinary import ladders
from runtime.toys import SMALL, summary

import skills

QUIET = {"gif_seconds": 0, "progress": False, "eval_episodes": 10, "episode_limit": 12, "eval_every": 10_000}
# Each row gives what is passed as the environment, and the way back that a graph should find.
TABLE = {
    "registered id": (ladders.registered, "copy"),
    "factory that calls make": (ladders.made, "copy"),
    "instance": (ladders.plain, "copy"),
    "factory of one instance": (ladders.shared, "copy"),
    **{
        name: (lambda name=name: f"ordinary.ladders:{name}", "copy")
        for name in ("float_image", "camera_and_vector", "boolean_planes", "stacked", "masked", "older", "greasy")
    },
    "locked": (lambda: ladders.locked, "replay"),
}


def users_own(env):
    if isinstance(env, str):
        return getattr(ladders, env.partition(":")[2])() if ":" in env else gym.make(env)
    return env() if callable(env) else env


def reaches_top(policy, env):
    env = policy.wrap(env)
    obs, info = env.reset(seed=7)
    policy.reset()
    for _ in range(40):
        obs, _, terminated, truncated, info = env.step(policy.act(obs, info))
        if terminated or truncated:
            break
    return info["is_success"]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("row", TABLE)
def test_an_ordinary_environment_works_with_every_command(row, workers, tmp_path):
    give, restore_mode = TABLE[row]
    env, settings = give(), QUIET | {"workers": workers}
    again = {} if isinstance(env, str) else {"env": env}
    graph, flat, found = (tmp_path / name for name in ("graph", "flat", "found"))
    if workers == 1:
        report = skills.check(env, abstraction=ladders.rung, steps=200)
        assert (report["snapshots"], report["search"]["nodes"], report["repeatable"]) == (restore_mode, 4, True)
        assert "ppo" in report["controllers"]
    skills.explore(env, abstraction=ladders.rung, out=graph, steps=800, **settings | SMALL)
    skills.train("ppo", env, out=flat, steps=480, envs=2, rollout=40, actor_lr=3e-3, hidden="16", **settings)
    skills.discover("diayn", env, out=found, steps=150, skills=2, hidden="8", **settings)
    assert (summary(graph)["way_back"], summary(found)["steps"]) == (restore_mode, 150)
    for run in (graph, flat):
        score = skills.evaluate(run, episodes=5, **again)
        assert (score["mean"], score["success_rate"]) == pytest.approx((1, 1))
        assert reaches_top(skills.load(run), users_own(env))
    assert len(skills.evaluate(found, episodes=2, **again)["returns"]) == 2
