"""`--abstraction auto`, on a yard whose variables are known."""

import runpy

import gymnasium as gym
import numpy as np
import pytest
from graph import worlds
from gymnasium import spaces
from runtime.toys import QUIET, learned, summary

import skills
from skills.abstraction.auto import analysis
from skills.abstraction.auto.abstraction import AutoAbstraction
from skills.abstraction.auto.analysis import analyse
from skills.core.errors import InputError
from skills.methods.findings import inspect
from skills.runtime.rollout.environments import new_spec

MOVES = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 0)]


class Yard(gym.Env):
    """A key in the far corner, and a door beside the start. A wheel turns only once the key is held."""

    action_space = spaces.Discrete(len(MOVES))

    def __init__(self, form="sensors", keyless=False):
        self.form, self.corner = form, 11 + keyless
        self.observation_space = {
            "sensors": spaces.Box(-np.inf, np.inf, (7,), np.float64),
            "one-hot": spaces.Dict(
                place=spaces.MultiBinary(24), rest=spaces.Tuple([spaces.Discrete(2), spaces.Discrete(4)])
            ),
            "planes": spaces.Box(0, 1, (12, 12, 3), bool),
            "picture": spaces.Box(0, 255, (48, 48, 3), np.uint8),
        }[form]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.key, self.time, self.wheel = np.array([3, 3]), 0, 0, 0
        return self.observe(), {}

    def step(self, action):
        self.place, self.time = (self.place + MOVES[action]).clip(0, 11), self.time + 1
        self.key, self.wheel = self.key | (self.place.min() == self.corner), (self.wheel + self.key) % 5
        won = bool(self.key and self.place.max() == 0)
        return self.observe(), float(won), won, False, {}

    def observe(self):
        (x, y), noise = self.place, self.np_random.normal(size=2)
        if self.form == "sensors":
            return np.array(
                [self.time // 9, 40 * (x + 0.03 * noise[0]), noise[1], 7 - y / 100, 3.5 * self.key, self.wheel, 1.0]
            )
        if self.form == "one-hot":
            return {"place": np.eye(12, dtype=np.int8)[[x, y]].ravel(), "rest": (int(self.key), self.time % 4)}
        planes = np.zeros((12, 12, 3), bool)
        planes[y, x, 0], planes[11, 11, 1], planes[6, self.time % 12, 2] = True, not self.key, True
        planes[y, x, 2] = False
        return planes if self.form == "planes" else 255 * planes.repeat(4, 0).repeat(4, 1).astype(np.uint8)


def yard(form="sensors", keyless=False):
    return gym.wrappers.TimeLimit(Yard(form, keyless), 90)


def described(**settings):
    return inspect(new_spec("explore", "", {"env": yard, "steps": 15_000} | settings)).auto


@pytest.mark.parametrize("restore", [True, False])
def test_variables_are_sorted_with_snapshots_or_without(restore):
    found = described(restore=restore, steps=35_000, env_kwargs={"keyless": True})
    assert (found.steered, found.moving, found.noise, found.latched) == ((1, 3), (0,), (2,), (4, 5, 6))
    assert found.units == pytest.approx((40, 0.01), rel=0.03)
    assert (found.idle, found.duplicates) == (0, (5,) if restore else ())


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("one-hot", "position: np.argmax([obs['place'][0], "),
        ("planes", "position: plane(obs, 0, 'x'), plane(obs, 0, 'y');"),
        ("picture", "position: colour(obs, '#e22', 'x'), colour(obs, '#e22', 'y');"),
    ],
)
def test_the_position_is_found_in_any_form_and_its_function_tells_the_same_cells_apart(cli, tmp_path, form, words):
    policy = skills.explore(
        yard,
        env_kwargs={"form": form},
        abstraction="auto",
        steps=6000,
        out="run",
        callback=lambda now: now.stop(),
        **QUIET,
    )
    assert words in cli("graph run").out
    (tmp_path / "found.py").write_text(cli("graph run --python").out)
    abstract, env = runpy.run_path("found.py")["abstract"], policy.wrap(yard(form))
    env.reset(seed=0)
    for action in [1] * 7 + [3] * 7:
        obs, *_, info = env.step(action)
        assert abstract(obs, info)[:2] == info["skills"].view.node[:2]
    assert abstract(obs, info)[:2] == (2, 2)


def test_a_variable_that_starts_to_move_later_is_merged_away_and_the_run_resumes_exactly(tmp_path):
    policy = skills.explore(yard, out=tmp_path / "whole", steps=16_000, auto={"probes": 1200}, **QUIET)
    assert worlds.play(policy, yard())[1] == 1
    assert 5 in described(auto={"probes": 1200}).latched
    assert summary(tmp_path / "whole")["abstraction"].startswith(
        "position: obs[1], obs[3]; progress: obs[4]; ignored as clocks or hazards: obs[0], obs[5];"
    )
    assert summary(tmp_path / "whole")["graph/nodes"] == 2 * 4 * 5 + 1
    assert "obs[1] in cell 2, obs[3] in cell -3, obs[4] = 3.5" in dict(policy.graph.nodes(data="name")).values()
    skills.explore(
        yard,
        out=tmp_path / "parts",
        steps=16_000,
        auto={"probes": 1200},
        callback=lambda now: now.steps > 9000 and now.stop(),
        **QUIET,
    )
    skills.resume(tmp_path / "parts", env=yard)
    assert learned(tmp_path / "parts") == learned(tmp_path / "whole")


def test_the_archive_is_re_keyed_too(tmp_path):
    settings = {"preset": "long", "workers": 1, "eval_process": False, "edge.still_steps": 10}
    skills.explore(yard, out=tmp_path, steps=14_000, auto={"probes": 1200}, **QUIET | settings)
    assert (summary(tmp_path)["best_found"], "progress: obs[4];" in summary(tmp_path)["abstraction"]) == (1, True)


def test_probes_count_as_steps(tmp_path):
    before = worlds.Hall.taken
    skills.explore(worlds.hall, out=tmp_path, steps=1000, **QUIET)
    found = summary(tmp_path)
    assert (found["steps"], found["steps"] + found["eval_steps"]) == (1000, worlds.Hall.taken - before)


def test_variables_can_be_pinned_or_excluded():
    found = described(auto={"pin": "obs[0]", "exclude": ["obs[ 3 ]", "obs[4]"]}, env_kwargs={"keyless": True})
    assert (found.steered, found.latched) == ((1,), (0, 5, 6))
    with pytest.raises(skills.InputError, match=r"no variable obs\[70\]. Did you mean"):
        described(auto={"pin": "obs[70]"})


def test_where_nothing_is_steered_it_says_so_and_learns_flat(tmp_path):
    class Quiz(gym.Env):
        action_space, observation_space = spaces.Discrete(2), spaces.Box(-1, 1, (1,))

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.sign = np.float32(self.np_random.choice([-1, 1], 1))
            return self.sign, {}

        def step(self, action):
            return self.sign, float(action == (self.sign[0] > 0)), True, False, {}

    skills.explore(Quiz, out=tmp_path, steps=2000, **QUIET)
    assert (summary(tmp_path)["abstraction"][:7], summary(tmp_path)["score"]["mean"]) == ("nothing", 1)


def test_on_a_game_with_an_adapter_it_uses_only_the_console():
    pytest.importorskip("ale_py")
    found = inspect(
        new_spec("explore", "", {"env": "ALE/MontezumaRevenge-v5", "abstraction": "auto", "steps": 100_000})
    )
    assert (found.auto.steered, found.privileged) == ((42, 43), "the console's RAM")
    assert found.task.actions + len(found.auto.duplicates) == 18


@pytest.mark.parametrize(("game", "axes"), [("Hero", [27, 31]), ("PrivateEye", [63, 86])])  # As in AtariARI's table.
def test_a_game_s_two_axes_are_chosen_from_more_steered_bytes(game, axes):
    pytest.importorskip("ale_py")
    assert sorted(described(env=f"ALE/{game}-v5", abstraction="auto", steps=60_000).steered) == axes


def test_a_policy_that_learned_from_ram_plays_the_game_as_it_is_usually_made(tmp_path):
    pytest.importorskip("ale_py")
    short = {"workers": 1, "eval_process": False, "eval_episodes": 1, "env_kwargs": {"max_episode_steps": 50}}
    policy = skills.explore("ALE/Freeway-v5", out=tmp_path, steps=3000, **QUIET | short)

    def views(**kwargs):
        env = policy.wrap(gym.make("ALE/Freeway-v5", **kwargs))
        env.reset(seed=0)
        seen = [env.step(1)[-1]["skills"].view for _ in range(20)]
        return [(view.node, view.features.tolist()) for view in seen]

    by_ram = views(obs_type="ram")
    assert by_ram[0][0] != by_ram[-1][0]
    assert views() == views(obs_type="grayscale") == by_ram
    with pytest.raises(InputError, match="the environment that it was trained on"):
        policy.wrap(gym.make("CartPole-v1"))


def test_workers_see_what_is_near_the_agent_in_planes():
    found = described(env_kwargs={"form": "planes"})
    planes = np.zeros((12, 12, 3), bool)
    planes[5, 8, 0] = planes[6, 6, 2] = planes[0, 0, 2] = True
    features = AutoAbstraction(yard("planes").observation_space, found).see(planes)[1]
    assert np.argwhere(features[-1 - 3 * 49 : -1].reshape(3, 7, 7)).tolist() == [[0, 3, 3], [2, 4, 1]]


class Lever(gym.Env):
    """Pulling at cell 0 lowers a bridge into cell 13, and pulling anywhere else raises it."""

    action_space, observation_space = spaces.Discrete(4), spaces.Box(0, 20, (2,))

    def reset(self, *, seed=None, options=None):
        self.x, self.down = 4, 0
        return np.float32([self.x, self.down]), {}

    def step(self, action):
        self.down = (self.x == 0) if action == 3 else self.down
        self.x = min(max(self.x + (0, 1, -1, 0)[action], 0), 17 if self.down or self.x > 12 else 12)
        return np.float32([self.x, self.down]), float(self.x == 17), self.x == 17, False, {}


def test_a_node_is_split_by_the_variable_that_an_edge_fails_for(tmp_path, monkeypatch):
    def without_the_lever(*arguments):
        return analyse(*arguments)._replace(latched=(), moving=(1,), rivals=(1,))

    monkeypatch.setattr(analysis, "analyse", without_the_lever)
    env = gym.wrappers.TimeLimit(Lever(), 60)
    policy = skills.explore(env, out=tmp_path, steps=20_000, auto={"probes": 1000}, **QUIET)
    assert summary(tmp_path)["abstraction"] == "position: obs[0]; progress: obs[1]"
    assert worlds.play(policy, env)[1] == 1


def test_a_body_s_position_is_where_it_drifts_to_and_not_its_joints_or_its_heading():
    pytest.importorskip("mujoco")
    kwargs = {"exclude_current_positions_from_observation": False, "include_cfrc_ext_in_observation": False}
    assert described(env="Ant-v5", env_kwargs=kwargs, steps=25_000).steered == (0, 1)


def test_a_position_is_found_where_the_agent_turns_and_walks_forward():
    class Walker(gym.Env):
        action_space, observation_space = spaces.Discrete(3), spaces.Box(0, 30, (3,))

        def reset(self, *, seed=None, options=None):
            self.state = np.float32([0, 15, 15])
            return self.state.copy(), {}

        def step(self, action):
            self.state[0] = (self.state[0] + (action == 1)) % 4
            self.state[1:] = (self.state[1:] + (action == 2) * np.array(MOVES[1 + int(self.state[0])])).clip(0, 30)
            return self.state.copy(), 0.0, False, False, {}

    found = described(env=Walker)
    assert (found.steered, found.rivals) == ((1, 2), (0,))


@pytest.mark.parametrize(("jump", "given", "width"), [(1, None, 3), (3, None, 6), (3, 4, 4)])
def test_a_node_is_two_jumps_wide(jump, given, width):
    class Hopper(gym.Env):
        action_space, observation_space = spaces.Discrete(4), spaces.Box(-500, 500, (2,))

        def reset(self, *, seed=None, options=None):
            self.x = self.air = 0
            return np.zeros(2, np.float32), {}

        def step(self, action):
            self.air = self.air or jump * (action == 3)
            self.x, self.air = self.x + (1 if self.air else (0, 1, -1)[action]), max(0, self.air - 1)
            return np.float32([self.x, self.air]), 0.0, False, False, {}

    assert described(env=gym.wrappers.TimeLimit(Hopper(), 200), auto={"width": given}).width == width


def test_what_runs_its_course_is_no_ground_for_a_split():
    class Hopper(gym.Env):
        action_space, observation_space = spaces.Discrete(3), spaces.Box(0, 200, (2,))

        def reset(self, *, seed=None, options=None):
            self.x = self.air = 0
            return np.float32([0, 0]), {}

        def step(self, action):
            self.x = min(200, self.x + bool(self.air or action))
            self.air = self.air - 1 if self.air else 2 * (action == 2)
            return np.float32([self.x, self.air]), 0.0, self.x == 200, False, {}

    found = described(env=Hopper)
    assert (found.steered, found.moving, found.rivals) == ((0,), (1,), ())
