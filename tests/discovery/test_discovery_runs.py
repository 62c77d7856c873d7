"""`skills discover` from end to end: runs, pictures, processes and bad input."""

import csv
import functools
import json
import multiprocessing
import operator
import os

import gymnasium as gym
import numpy as np
import pytest
import torch
from discovery.discovery_probes import QUIET, SMALL, Plane, end_of, new_learner
from PIL import Image, ImageSequence

import skills
from skills.cli import main
from skills.report.trajectories import colour
from skills.runtime.config.presets import read_presets
from skills.runtime.rollout.environments import new_spec
from skills.runtime.store import storage

PLANE = "discovery.discovery_probes:Plane"


def colours(picture):
    return {rgb for _, rgb in picture.convert("RGB").getcolors(2**24)}


def test_the_command_leaves_skills_logs_and_pictures(tmp_path, capsys):
    words = f"discover diayn {PLANE} --skills 3 --steps 1203 --episodes 3 --hidden 32 --sac.warmup 100 --workers 2"
    assert main([*words.split(), "--out", str(tmp_path)]) == 0
    assert "the discriminator names" in capsys.readouterr().out
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["steps"], summary["best_at"], skills.load(tmp_path).num_skills) == (1203, 1203, 3)
    with (tmp_path / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {"discriminator/accuracy", "eval/coverage", "time/steps_per_second"} <= {row["name"] for row in rows}
    # The evaluator's answers come late, but are logged at the steps of their weights.
    assert [int(row["step"]) for row in rows if row["name"] == "eval/accuracy"] == [240, 480, 720, 960, 1200, 1203]

    with Image.open(tmp_path / "trajectories.png") as picture:
        assert {colour(k, 3) for k in range(3)} <= colours(picture.crop((0, 0, 500, picture.height)))  # Not the key.
    with Image.open(tmp_path / "skills.gif") as gif:
        assert sum(frame.info["duration"] for frame in ImageSequence.Iterator(gif)) == 2000  # Ten steps, and a pause.
        last = np.asarray(gif.convert("RGB"), int)
    for skill, (x, y) in enumerate([(4, 4), (328, 4), (4, 346)]):
        assert abs(last[y + 2, x + 200] - colour(skill, 3)).max() < 16
        rows, columns = np.nonzero(last[y + 18 : y + 338, x : x + 320, 0] > 128)
        end = end_of(skills.load(tmp_path), Plane(), skill=skill)
        assert np.array([columns.mean(), rows.mean()]) / 8 == pytest.approx(20 + 15 * end, abs=1.5)

    assert main(["eval", str(tmp_path), "--episodes", "4", "--json"]) == 0
    score = json.loads(capsys.readouterr().out)
    ends = [end_of(skills.load(tmp_path), Plane(), skill=k)[0] for k in (0, 1, 2, 0)]
    assert score["returns"] == pytest.approx(ends, abs=1e-5)
    assert score["best_skill"] == np.argmax(ends)


def test_a_maze_is_drawn_from_above_with_no_display(tmp_path, monkeypatch):
    pytest.importorskip("gymnasium_robotics")
    for name in ("DISPLAY", "MUJOCO_GL"):
        monkeypatch.delenv(name, raising=False)
    kwargs = {"maze_map": [[1, 1, 1, 1], [1, "r", "g", 1], [1, 1, 1, 1]], "max_episode_steps": 10}
    settings = QUIET | {"gif_seconds": 1, "env_kwargs": kwargs}
    skills.discover("metra", "PointMaze_UMaze-v3", out=tmp_path, skills=2, steps=40, **settings)
    assert json.loads((tmp_path / "config.json").read_text())["action_repeat"] == 5
    assert (tmp_path / "skills.gif").exists()
    with Image.open(tmp_path / "trajectories.png") as picture:
        start, goal = (colours(picture.crop((105 * n, 105, 105 * (n + 1), 210))) for n in (1, 2))
    assert colour(1, 2) in start
    assert len(goal) == 1


def test_one_feature_is_drawn_against_time_even_without_rendering(tmp_path):
    skills.discover("diayn", Plane, out=tmp_path, skills=2, steps=20, features="1", **QUIET)
    with Image.open(tmp_path / "trajectories.png") as picture:
        assert colour(1, 2) in colours(picture.crop((300, 0, 500, picture.height)))
    assert not (tmp_path / "skills.gif").exists()


@pytest.mark.parametrize(
    ("algorithm", "discrete", "settings"),
    [("diayn", True, {}), ("diayn", False, {}), ("metra", False, {"dimensions": 3})],
)
def test_a_run_resumes_exactly(algorithm, discrete, settings, tmp_path):
    spec, whole = new_learner(algorithm, functools.partial(Plane, discrete), **settings, **{"sac.replay_size": 100})
    for _ in range(2):
        whole.advance(1000)
    storage.save(tmp_path / "half.zip", whole.state_dict())
    resumed = spec.method.make_learner(spec, storage.load(tmp_path / "half.zip", ""))
    for _ in range(2):
        assert whole.advance(1000) == resumed.advance(1000)
    assert torch.equal(whole.policy_state()["network"]["weights"], resumed.policy_state()["network"]["weights"])


def test_minutes_bound_a_run_and_resume_carries_it_on(tmp_path):
    skills.discover("diayn", PLANE, out=tmp_path, steps=10**9, minutes=0.001, **SMALL, **QUIET)
    stopped = json.loads((tmp_path / "summary.json").read_text())
    assert stopped["status"] == "interrupted"
    skills.resume(tmp_path, steps=stopped["steps"] + 15)
    assert json.loads((tmp_path / "summary.json").read_text())["steps"] == stopped["steps"] + 15


@pytest.mark.parametrize(("role", "settings"), [("worker", {"workers": 2}), ("evaluator", {"eval_process": True})])
def test_a_process_that_dies_is_reported(role, settings, tmp_path):
    def env():
        return os._exit(3) if multiprocessing.parent_process() else Plane(True)

    with pytest.raises(skills.RunError, match=f"{role} process died, with exit status 3"):
        skills.discover("diayn", env, out=tmp_path, steps=10**9, **SMALL, **QUIET | settings | {"eval_every": 80})


def test_divergence_is_reported_and_not_saved(tmp_path):
    with pytest.raises(skills.RunError, match="diverged"):
        skills.discover("metra", Plane, out=tmp_path, steps=2000, **SMALL | {"critic_lr": 1e30}, **QUIET)
    assert np.isfinite(end_of(skills.load(tmp_path), Plane(), skill=0)).all()


def test_every_preset_is_valid():
    pytest.importorskip("gymnasium_robotics")
    presets = read_presets("skills.discovery")
    for algorithm, settings in presets.pop("over").items():
        config = new_spec("train", algorithm, {"env": "CartPole-v1", "over": "run"}).to_dict()
        assert json.loads(json.dumps(config)).items() >= settings.items()
    for kind, body in (("body", "Hopper-v5"), ("body_with_goals", "AntMaze_UMaze-v5")):
        for algorithm, settings in presets.pop(kind).items():
            config = new_spec("discover", algorithm, {"env": body}).config
            assert {name: operator.attrgetter(name)(config) for name in settings} == settings
    for algorithm, table in presets.items():
        for family, settings in table.items():
            env = next(name for name in gym.registry if name.startswith(family))
            assert new_spec("discover", algorithm, {"env": env}) == new_spec(
                "discover", algorithm, {"env": env} | settings
            )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Name the algorithm first"),
        ("dyan CartPole-v1", "Choose from diayn, metra"),
        ("diayn CartPole-v1 --skills 1", "'skills' must be at least 2"),
        ("diayn CartPole-v1 --form sac", "Use --form reinforce"),
        ("diayn CartPole-v1 --features 4", "Choose --features from 0 to 3"),
        ("diayn CartPole-v1 --dimensions 2", "no setting --dimensions"),
        ("metra CartPole-v1 --workers 3 --episodes 2", "Raise --episodes"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(words, message, tmp_path, capsys):
    assert main(["discover", *words.split(), "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()
