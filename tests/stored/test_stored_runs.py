"""Runs that earlier versions stored must open, whole."""

import json
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from stored.make_runs import KINDS, first_actions

from skills.runtime.store import storage
from skills.runtime.store.folder import FORMAT


def archive(version):
    return Path(__file__).with_name(f"format-{version}.zip")


def kinds(version):
    return json.loads(zipfile.Path(archive(version), "actions.json").read_text())


def values(tree):
    """Every value in a state, wherever it is kept and whatever it is called."""
    if isinstance(tree, dict):
        return values([*tree.values(), *(key for key in tree if not isinstance(key, str))])
    if isinstance(tree, list | tuple | set):
        return [value for branch in tree for value in values(branch)]
    return [np.asarray(tree).tobytes() if hasattr(tree, "shape") else tree] if tree is not None else []


def learned(run):
    state = storage.load(Path(run, "checkpoint.zip"), "")["learner"]
    if (
        run == "guided"
    ):  # Its skills' actions are continuous. Another CPU rounds them otherwise, so episodes start anew.
        del state["episodes"]
    return Counter(value for value in values(state) if value)


def test_the_latest_format_has_a_run_of_every_kind():
    assert set(kinds(FORMAT)) == set(KINDS)


@pytest.mark.parametrize(("version", "kind"), [(one, kind) for one in range(1, FORMAT + 1) for kind in kinds(one)])
def test_a_stored_run_plays_as_it_did_and_resumes_with_all_its_state(cli, version, kind):
    shutil.unpack_archive(archive(version))
    stored, before = json.loads(Path(kind, "summary.json").read_text()), learned(kind)
    np.testing.assert_allclose(first_actions(kind), json.loads(Path("actions.json").read_text())[kind], atol=1e-4)
    status, out, _ = cli(f"eval {kind} --episodes 2 --json")
    assert (status, json.loads(out)["steps"]) == (0, stored["steps"])
    assert cli(f"report {kind}").status == 0

    Path(kind, "summary.json").unlink()
    assert cli(f"resume {kind}").status == 0  # With no steps left, it loads its state and saves it again.
    # The PPO worker's count of workers, always 1, is not kept. PPO marks the episodes that a resume cuts as ended.
    assert (before - learned(kind)).total() <= (kind in ("pilot", "ppo", "guided"))
    assert cli(f"resume {kind} --steps {stored['steps'] + 300}").status == 0
    assert json.loads(Path(kind, "summary.json").read_text())["steps"] > stored["steps"]
