import json
import re
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from ordinary import ladders
from PIL import Image
from runtime import toys
from runtime.toys import FLAGS, QUIET, learned, summary

import skills
from skills.core.intervals import mean_interval
from skills.methods import findings
from skills.runtime.rollout.environments import make_env, new_spec, traits_of

COMMANDS = ["explore {} --abstraction ordinary.ladders:rung", "train ppo {}", "discover diayn {}"]
HERE = "ordinary.test_way_in"


class FourValues(ladders.Ladder):
    def step(self, action):
        obs, reward, done, _, info = super().step(action)
        return obs, reward, done, info


class BareReset(ladders.Ladder):
    def reset(self):
        return super().reset()[0]


class Faulty(ladders.Ladder):
    def rises(self, action):
        return {}["rung"]


def pong(**kwargs):
    pytest.importorskip("cv2")
    game = gym.make("ale_py:PongNoFrameskip-v4", max_num_frames_per_episode=200)
    game = gym.wrappers.AtariPreprocessing(game, noop_max=0, screen_size=42)
    return gym.wrappers.StickyAction(gym.wrappers.FrameStackObservation(game, 4), 0.5)


@pytest.mark.parametrize("command", [*COMMANDS, "check {}"])
@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("FourValues", "Shimmy"),
        ("BareReset", "Shimmy"),
        ("Faulty", f"(at {__file__}, line {Faulty.rises.__code__.co_firstlineno + 1})"),
    ],
)
def test_a_fault_in_the_first_steps_is_refused_before_a_folder_is_made(command, env, message, refused, tmp_path):
    assert message in refused(command.format(f"{HERE}:{env}"))
    assert not list(tmp_path.iterdir())


def test_a_factory_that_calls_make_gives_the_same_run_as_the_id(tmp_path):
    made = lambda: gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1"))  # noqa: E731
    for name, env in (("id", "FrozenLake-v1"), ("made", made)):
        skills.explore(env, out=tmp_path / name, steps=1500, **QUIET)
    assert learned(tmp_path / "id") == learned(tmp_path / "made")


def test_whatever_make_takes_is_an_environment(monkeypatch):
    for env_id in ("Handball-v0", "Handball-v2"):
        monkeypatch.setitem(gym.registry, env_id, gym.envs.registration.EnvSpec(env_id, ladders.Ladder))
    for name, found in {
        "Handball-v0": "Handball-v0",
        "Handball": "Handball-v2",
        "ordinary.ladders:Handball": "Handball-v2",
        "PongNoFrameskip-v4": "PongNoFrameskip-v4",
    }.items():
        assert traits_of(new_spec("train", "ppo", {"env": name})).id == found


def test_presets_follow_the_object():
    by_id, made = (new_spec("train", "ppo", {"env": env}) for env in ("Pendulum-v1", lambda: gym.make("Pendulum-v1")))
    assert by_id.config == made.config != new_spec("train", "ppo", {"env": ladders.plain}).config


def test_atari_is_known_by_its_object_and_arguments_merge():
    spec = new_spec("explore", "", {"env": "ALE/Pong-v5", "env_kwargs": {"difficulty": 1}})
    assert (spec.run.env_kwargs, spec.config.preset) == ({"obs_type": "ram", "difficulty": 1}, "long")
    assert traits_of(spec).sticky == 0.25
    spec = new_spec("explore", "", {"env": pong})
    assert (spec.run.env_kwargs, spec.config.preset, traits_of(spec).sticky) == ({}, "long", 0.5)


def test_atari_pixels_reach_the_workers_and_play_at_real_speed(tmp_path):
    settings = {"workers": 1, "eval_process": False, "eval_episodes": 1, "progress": False, "sticky": 0.2}
    skills.explore(pong, abstraction="pixels", out=tmp_path, steps=100, **settings)
    found = summary(tmp_path)
    assert (found["way_back"], found["privileged"], found["sticky"]) == ("adapter", "", pytest.approx(1 - 0.5 * 0.8))
    assert skills.load(tmp_path)._task.planes == 4
    with Image.open(tmp_path / "best.gif") as gif:
        durations = [gif.seek(index) or gif.info["duration"] for index in range(gif.n_frames - 1)]
    assert sum(durations) == pytest.approx(1000 * 200 / 60, rel=0.05)  # 200 frames, at 60 a second.


def test_continuous_atari_is_refused(refused):
    assert "discrete actions" in refused("""explore ALE/Pong-v5 --env-kwargs '{"continuous": true}'""")


def test_a_single_environment_that_cannot_be_copied_is_refused():
    locked = ladders.plain()
    locked.unwrapped.lock = threading.Lock()
    changed = gym.make("Hopper-v5")
    changed.unwrapped._reset_noise_scale = 0.1
    for env in (locked, lambda: locked, changed):
        with pytest.raises(skills.InputError, match="a function that makes a new one"):
            new_spec("train", "ppo", {"env": env})


def test_copies_of_a_shared_instance_are_apart():
    spec = new_spec("train", "ppo", {"env": ladders.shared()})
    one, other = make_env(spec), make_env(spec)
    one.reset(), other.reset(), one.step(1)
    assert (one.unwrapped.rung, other.unwrapped.rung) == (1, 0)


def test_no_masked_action_sticks(tmp_path):
    skills.explore(ladders.masked, abstraction=ladders.rung, sticky=0.5, out=tmp_path, steps=600, **QUIET)
    assert summary(tmp_path)["score"]["mean"] == 1


def test_a_bonus_stays_out_of_the_score_and_its_counts_out_of_snapshots(tmp_path):
    curious = lambda: ladders.Curious(ladders.plain())  # noqa: E731
    skills.explore(curious, eval_env=ladders.plain, abstraction=ladders.rung, out=tmp_path, steps=2500, **QUIET)
    found = summary(tmp_path)
    assert (found["way_back"], found["eval_env"], found["score"]["mean"]) == ("copy", "ordinary.ladders:plain", 1)
    assert found["best_found"] > 1
    assert skills.evaluate(tmp_path, env=curious)["mean"] == 1
    spec = new_spec("explore", "", {"env": curious, "abstraction": ladders.rung})
    world = findings.inspect(spec).simulator(spec)
    snapshot, counter = world.snapshot(), world.env.env
    world.step(1)
    world.restore(snapshot, 0)
    assert (counter.visits, counter.unwrapped.rung) == ({1: 1}, 0)


def test_an_eval_env_with_other_spaces_is_refused(refused):
    assert "give them the same" in refused("train ppo ordinary.ladders:plain --eval-env CartPole-v1")


def test_frozen_statistics_survive_a_resume(tmp_path):
    skills.train("ppo", ladders.stacked, out=tmp_path, steps=100, **QUIET)
    first = skills.load(tmp_path).wrap(ladders.stacked())
    again = skills.resume(tmp_path, steps=300).wrap(ladders.stacked())
    again.reset(), again.step(1), again.step(0)
    assert np.array_equal(first.reset()[0], again.reset()[0])
    assert not np.array_equal(first.reset()[0], ladders.stacked().reset()[0])


@pytest.mark.parametrize("command", COMMANDS)
def test_a_slow_environment_takes_few_steps_in_a_short_time(command, cli, monkeypatch):
    """The clock here is the count of steps, each of 50 ms."""
    began = ladders.Ladder.taken
    monkeypatch.setattr(time, "monotonic", lambda: 0.05 * ladders.Ladder.taken)
    flags = "--minutes 0.05 --out run --gif-seconds 0 --no-eval-process"  # A wait on a pipe needs the true clock.
    assert cli(f"{command.format('ordinary.ladders:plain')} {flags}").status == 0
    assert 0.05 * (ladders.Ladder.taken - began) < 35
    assert 60 <= summary("run")["steps"] <= 170


def test_the_check_of_a_slow_environment_takes_few_steps(monkeypatch):
    began = ladders.Ladder.taken
    for clock in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: 0.05 * ladders.Ladder.taken)
    found = skills.check(ladders.plain, abstraction=ladders.rung)
    assert (found["snapshots"], found["steps_per_second"]) == ("copy", pytest.approx(20))
    assert 0.05 * (ladders.Ladder.taken - began) < 16


def test_a_long_wait_shows_progress(monkeypatch, capsys):
    from skills.runtime.loop import waiting

    monkeypatch.setattr(waiting, "_DELAY", 0)
    with waiting.showing("Scoring", True):
        toys.eventually(lambda: "Scoring" in capsys.readouterr().err)


def test_a_bar_does_not_fill_a_log(monkeypatch, capsys):
    from skills.runtime.loop import waiting

    now = [0]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    with waiting.progress_bar(total=100) as bar:
        for now[0] in range(1, 101):
            bar.update()
    assert re.findall(r"(\d+)/100", capsys.readouterr().err) == ["0", "30", "60", "90", "100"]


def test_a_score_rests_on_ten_episodes_and_has_an_interval(cli):
    _, out, _ = cli("train ppo CartPole-v1 --steps 64 --gif-seconds 0 --no-progress --out run")
    score = summary("run")["score"]
    assert len(score["returns"]) == 10
    assert score["interval"] == pytest.approx(mean_interval(score["returns"]))
    assert re.search(r"\(95% interval [\d.]+ to [\d.]+, std [\d.]+, 10 episodes", out)


@pytest.mark.parametrize(("count", "critical"), [(2, 12.706), (10, 2.262), (1002, 1.962)])  # From a table of t.
def test_the_interval_is_students(count, critical):
    values = [4.0, 6.0] * (count // 2)  # The standard error is 1 / sqrt(count - 1).
    half = critical / (count - 1) ** 0.5
    assert mean_interval(values) == pytest.approx([5 - half, 5 + half], abs=1e-3 * half)
    assert mean_interval([3.0]) is None


def test_a_folder_that_is_renamed_in_training_holds_the_whole_run(cli, monkeypatch):
    toys.arm(monkeypatch, 300, lambda: Path("run").rename("my run") and None, run="run")
    status, out, _ = cli("explore runtime.toys:Corridor --steps 1500 --out run --no-progress")
    assert (status, Path("run").exists(), summary("my run")["steps"]) == (0, False, 1500)
    assert "my run/best.gif" in out
    assert "1500," in Path("my run/metrics.csv").read_text()
    assert "skills resume 'my run'" in cli("explore runtime.toys:Corridor --out 'my run'").err


@pytest.mark.parametrize("preset", ["default", "long", "paper"])
@pytest.mark.parametrize("manager", ["route", "trail", "queue"])
@pytest.mark.parametrize("more", ["--search.visit-limit 5", "--search.visit-limit none", "--no-restore"])
def test_every_combination_runs_or_is_refused(preset, manager, more, cli):
    flags = f"--preset {preset} --manager {manager} {more} --workers 1 --no-eval-process --steps 400 --out run"
    status, _, err = cli(f"explore runtime.toys:Corridor {FLAGS} {flags}")
    impossible = manager == "trail" and "none" not in more
    assert (status, Path("run").exists()) == ((2, False) if impossible else (0, True)), err


def test_the_long_preset_refuses_too_many_actions():
    many = lambda: gym.wrappers.TransformAction(ladders.plain(), lambda a: a % 2, gym.spaces.Discrete(300))  # noqa: E731
    with pytest.raises(skills.InputError, match="at most 256 actions"):
        skills.explore(many, abstraction=ladders.rung, preset="long")


def test_a_sweep_of_atari_keeps_the_ram(tmp_path):
    from skills.sweep.files import read_sweep

    (file := tmp_path / "sweep.json").write_text(json.dumps({"env": "ALE/Pong-v5"}))
    assert read_sweep(file)[0].specs[0].run.env_kwargs == {"obs_type": "ram"}
