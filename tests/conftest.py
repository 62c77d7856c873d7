import multiprocessing.forkserver
import os
import shlex
import shutil
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest

import skills
from skills.cli import main
from skills.runtime.parallel import processes
from skills.runtime.parallel.threads import one_thread

PRELOADED = [
    *(f"skills.methods.{name}" for name in ("exploring", "training", "discovering")),
    *(point.module for point in metadata.entry_points(group="skills.adapters")),
]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """Idle threads spin, which beside the other test process makes small products tens of times slower."""
    with one_thread():
        yield


@pytest.fixture(scope="session")
def _fork_server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "networkx", *PRELOADED])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        multiprocessing.forkserver.ensure_running()
    return context


@pytest.fixture(autouse=True)
def _quick_children(request, monkeypatch):
    """Children start with their imports done, which spares each some seconds. The runtime's tests really spawn them."""
    if request.path.parent.name != "runtime":
        context = request.getfixturevalue("_fork_server")
        stand_in = SimpleNamespace(**vars(multiprocessing) | {"get_context": lambda method: context})
        monkeypatch.setattr(processes, "multiprocessing", stand_in)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parent)  # So that the path is put back after a command adds to it.

    def run(line):
        capsys.readouterr()
        return Outcome(main(shlex.split(line)), *capsys.readouterr())

    return run


@pytest.fixture
def refused(cli):
    """Runs a command line that is bad input, and returns its one line of complaint."""

    def run(line):
        status, out, err = cli(line)
        assert (status, out, err.count("\n")) == (2, "", 1), err
        return err

    return run


@pytest.fixture
def child_environ():
    """Variables with which another Python finds the tests' environments."""
    return os.environ | {"PYTHONPATH": str(Path(__file__).parent)}


@pytest.fixture(scope="session")
def _corridor_run(tmp_path_factory):
    run = tmp_path_factory.mktemp("corridor") / "run"
    settings = {"steps": 4000, "eval_every": 1000, "eval_share": 0.2, "progress": False}
    skills.explore("runtime.toys:Corridor", adapter="runtime.toys:Mapped", out=run, **settings)
    return run


@pytest.fixture
def corridor_run(_corridor_run, tmp_path):
    """A finished graph run, with a map and GIFs, in the test's own folder as `run`."""
    return Path(shutil.copytree(_corridor_run, tmp_path / "run"))
