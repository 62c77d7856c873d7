"""Each script in experiments/ runs, in its quick mode."""

import os
import runpy
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "experiments"
# A script's further arguments, and something that it prints.
SCRIPTS = {
    "ant_skills": ("", "task=over-skills"),
    "benchmark_atari": ("", "'share'"),
    "benchmark_control": ("--algorithms dqn-small --libraries skills", "steps_per_second="),
    "benchmark_growth": ("", "'microseconds_a_step'"),
    "benchmark_release": ("", "'seconds_to_solve'"),
    "benchmark_stack": ("", "'ratios'"),
    "locomotion": ("", "covers"),
    "outside": ("", "method=random"),
    "rooms": ("", "variant=shared"),
    "scores_control": ("", "after 2,000 steps"),
    "scores_discovery": ("", "distinct="),
    "scores_graph": ("taxi --methods graph ppo", "method=ppo"),
    "skills_against_flat": ("", "method=sac"),
    "transfer": ("", "'scratch'"),
}


def test_every_script_is_listed():
    assert {path.stem for path in FOLDER.glob("*.py")} == {*SCRIPTS, "outside_worlds", "result_files"}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_runs(name, tmp_path, monkeypatch, capsys):
    arguments, expected = SCRIPTS[name]
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(os, "sched_setaffinity", lambda *_: None, raising=False)
    monkeypatch.setattr(sys, "argv", [name, "--quick", *arguments.split()])
    runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out
