"""A run loses nothing, whatever stops it."""

import contextlib
import errno
import functools
import itertools
import json
import multiprocessing
import os
import random
import signal
import time

import pytest
from runtime import toys
from runtime.toys import FLAGS, QUIET, SMALL, SMALL_FLAGS, Corridor, arm, contents, learned, send, summary

import skills
from skills.runtime.config.spec import make_spec
from skills.runtime.store import storage
from skills.runtime.store.folder import RunFolder
from skills.sweep.members import Member

BUDGET = QUIET | {"steps": 700, "eval_every": 200, "eval_process": False}
SETTINGS = BUDGET | SMALL | {"adapter": toys.Mapped}
EXPLORE = f"explore runtime.toys:Corridor --adapter runtime.toys:Mapped --out run --steps 700 --eval-every 200 {FLAGS}"
EXPLORE += f" {SMALL_FLAGS}"
KINDS = {
    "explore": lambda out: skills.explore(Corridor, out=out, checkpoint_minutes=0, **SETTINGS),
    "train": lambda out: skills.train("a2c", Corridor, out=out, checkpoint_minutes=0, **BUDGET),
    "discover": lambda out: skills.discover("diayn", Corridor, out=out, skills=2, checkpoint_minutes=0, **BUDGET),
    "transfer": lambda out: skills.transfer(out.with_name("base"), toys.midway, out=out, steps=200),
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    run = tmp_path_factory.mktemp("whole")
    skills.explore(Corridor, out=run, **SETTINGS)
    return learned(run)


def killed(start, out, write):
    """Trains in a forked process, which dies halfway through writing its file number `write`."""

    def target():
        count = itertools.count()

        def fsync(descriptor):
            if next(count) == write:
                os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
                os.kill(os.getpid(), signal.SIGKILL)

        os.fsync = fsync
        start(out)

    process = multiprocessing.get_context("fork").Process(target=target)
    process.start()
    process.join()
    return process.exitcode == -signal.SIGKILL


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_killed_in_any_write_carries_on(kind, whole, tmp_path, monkeypatch):
    writes = []
    if kind == "transfer":
        KINDS["explore"](tmp_path / "base")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", writes.append)
        KINDS[kind](tmp_path / "counted")
    first = range(5) if kind == "explore" else []  # Those that make the folder.
    for write in [*first, *random.Random(0).sample(range(5, len(writes) * 3 // 4), 3)]:
        run = tmp_path / str(write)
        assert killed(KINDS[kind], run, write)
        skills.resume(run) if (run / "run.json").exists() else KINDS[kind](run)
        assert (summary(run)["status"], summary(run)["steps"]) == ("finished", summary(tmp_path / "counted")["steps"])
        assert not list(run.rglob("*.partial"))
        rows = [line.split(",")[::2] for line in (run / "metrics.csv").read_text().splitlines()]
        assert len(set(map(tuple, rows))) == len(rows)
        assert learned(run) == (whole if kind == "explore" else learned(tmp_path / "counted"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_run_ends_as_if_it_had_not_come(number, whole, cli, monkeypatch):
    handler = signal.getsignal(number)
    arm(monkeypatch, 500, send(number, signal.SIGTERM), "run")
    status, _, err = cli(EXPLORE)
    assert (status, err) == (130, "Stopped and saved. To carry on: skills resume run\n")
    assert signal.getsignal(number) is handler
    assert summary("run")["status"] == "interrupted"
    assert 0 < summary("run")["steps"] < 700
    assert cli("eval run").status == 0
    assert cli("resume run").status == 0
    assert learned("run") == whole


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2, signal.SIGURG])
def test_other_signals_reach_the_users_own_handler_and_the_run_goes_on(number, tmp_path, monkeypatch, request):
    heard = []

    def handler(number, frame):
        heard.append(number)

    request.addfinalizer(functools.partial(signal.signal, number, signal.signal(number, handler)))
    arm(monkeypatch, 10, send(number), tmp_path)
    skills.train("a2c", Corridor, out=tmp_path, steps=100, eval_process=False, **QUIET)
    assert (heard, summary(tmp_path)["status"]) == ([number], "finished")
    assert signal.getsignal(number) is handler


def test_a_sweeps_run_saves_at_a_stop_where_terminate_would_kill_it(tmp_path, monkeypatch):
    process = multiprocessing.process.BaseProcess
    monkeypatch.setattr(process, "terminate", process.kill)  # As on Windows.
    spec = make_spec("train", "a2c", {"env": "CartPole-v1", "steps": 10**6, "eval_process": False} | QUIET, None)
    with contextlib.closing(Member(spec, tmp_path, {})) as member:
        while not (news := member.poll(stop=True)).ended:  # The first request comes before the run can hear it.
            time.sleep(0.05)
    assert (news.error, summary(tmp_path)["status"]) == (None, "interrupted")


def test_stretches_of_minutes_end_as_one_run_does(whole, cli):
    assert "Score from reset" in cli(f"{EXPLORE} --minutes 1e-5").out
    assert cli("resume run --minutes 1e-5").status == 0
    assert (summary("run")["status"], summary("run")["steps"] < 700) == ("interrupted", True)
    assert cli("resume run").status == 0
    assert learned("run") == whole


def test_snapshots_that_are_deep_copies_resume_exactly_too(tmp_path, monkeypatch):
    skills.explore(Corridor, out=tmp_path / "whole", **BUDGET | SMALL)
    arm(monkeypatch, 500, send(signal.SIGINT), tmp_path / "parts")
    with pytest.raises(KeyboardInterrupt):
        skills.explore(Corridor, out=tmp_path / "parts", **BUDGET | SMALL)
    skills.resume(tmp_path / "parts")
    assert learned(tmp_path / "parts") == learned(tmp_path / "whole")


def test_a_second_ctrl_c_stops_at_once(whole, cli, monkeypatch):
    arm(monkeypatch, 500, send(signal.SIGINT, signal.SIGINT), "run")
    assert cli(EXPLORE)[::2] == (130, "Stopped at once. The last checkpoint is whole.\n")
    assert summary("run")["status"] == "interrupted"
    assert cli("resume run").status == 0
    assert learned("run") == whole


@pytest.mark.parametrize(
    ("trip", "message"),
    [
        (toys.boom, "ZeroDivisionError: boom"),
        (lambda: float("nan"), "NaN or infinity in its reward"),
        (lambda: time.sleep(600), "has been in one call, now at .*test_survival.py"),
    ],
)
def test_an_environment_that_fails_leaves_a_run_to_resume(trip, message, tmp_path, monkeypatch):
    arm(monkeypatch, 500, trip, tmp_path)
    with pytest.raises(skills.RunError, match=f"(?s)toys:Corridor .*{message}.*To carry on: skills resume"):
        skills.explore(Corridor, out=tmp_path, hang_seconds=1, **SETTINGS)
    assert (summary(tmp_path)["status"], summary(tmp_path)["steps"] > 0) == ("failed", True)
    skills.resume(tmp_path)
    assert summary(tmp_path)["score"]["mean"] > 0.8


def test_an_abstraction_that_hangs_is_reported(tmp_path):
    def cell(obs, info):
        time.sleep(600 * (tmp_path / "summary.json").exists())
        return obs

    with pytest.raises(skills.RunError, match=r"abstraction or adapter has been in one call, now at .*test_survival"):
        skills.explore(Corridor, out=tmp_path, abstraction=cell, hang_seconds=1, **SETTINGS)


@pytest.mark.parametrize(("flag", "name"), [("--workers 2", "worker"), ("--eval-process", "evaluator")])
def test_a_process_that_dies_is_reported_and_the_run_resumes(flag, name, cli, monkeypatch):
    def kill():
        (child,) = multiprocessing.active_children()
        child.kill()
        child.join()

    arm(monkeypatch, 10, kill, "run")
    status, _, err = cli(f"train a2c runtime.toys:Corridor --out run --steps 2000 --eval-every 2000 {FLAGS} {flag}")
    assert (status, summary("run")["status"], summary("run")["steps"]) == (1, "failed", 0)
    assert err.startswith(f"error: The {name} process died")
    if name == "worker":
        assert cli("resume run --workers 1").status == 0


def test_a_full_disk_leaves_the_previous_checkpoint(whole, cli, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        arm(patch, 500, lambda: patch.setattr(os, "fsync", full), "run")
        status, _, err = cli(f"{EXPLORE} --checkpoint-minutes 0")
    assert status == 1
    assert "No space left on device" in err
    assert "The checkpoint is kept" in err
    assert cli("resume run").status == 0
    assert learned("run") == whole


def test_a_run_past_its_memory_saves_and_stops(whole, cli):
    status, _, err = cli(f"{EXPLORE} --memory-gb 0.01")
    assert (status, summary("run")["steps"] > 0) == (1, True)
    assert "its limit is 0.01 GB. Raise --memory-gb" in err
    assert all(words in err for words in ("Snapshots", "snapshot_exclude", "adapter", "--no-restore"))
    assert cli("resume run --memory-gb 1000").status == 0
    assert learned("run") == whole


def test_a_run_being_trained_can_be_read_but_not_trained_again(tmp_path, monkeypatch):
    seen = []

    def meddle():
        with pytest.raises(skills.InputError, match="Another process is training"):
            skills.resume(tmp_path)
        seen.append((summary(tmp_path)["status"], skills.load(tmp_path).graph.number_of_nodes()))

    arm(monkeypatch, 500, meddle, tmp_path)
    skills.explore(Corridor, out=tmp_path, **SETTINGS)
    assert seen == [("running", 6)]


def test_an_untested_run_offers_its_current_policy(tmp_path, monkeypatch):
    arm(monkeypatch, 500, toys.boom, tmp_path)
    with pytest.raises(skills.RunError):
        skills.explore(Corridor, out=tmp_path, **SETTINGS | {"eval_every": 10**6})
    assert skills.load(tmp_path).graph.number_of_nodes() == 6


def test_a_run_with_no_steps_loads_with_a_warning(tmp_path, caplog):
    skills.explore(Corridor, out=tmp_path, minutes=1e-12, **SETTINGS)
    assert skills.evaluate(tmp_path, episodes=2)["steps"] == 0
    assert skills.load(tmp_path).graph.number_of_edges() == 0
    assert "has not learned anything yet" in caplog.text


@pytest.mark.parametrize("damage", ["empty", "half", "text", "policy", "gone"])
def test_a_damaged_checkpoint_is_refused_and_the_policy_still_plays(damage, corridor_run, cli, refused):
    path = corridor_run / "checkpoint.zip"
    data = {"half": path.read_bytes()[:1000], "text": b"text", "policy": (corridor_run / "policy.zip").read_bytes()}
    path.unlink() if damage == "gone" else path.write_bytes(data.get(damage, b""))
    before = contents(corridor_run)
    assert "checkpoint.zip is" in refused("resume run --steps 5000")
    assert contents(corridor_run) == before
    assert cli("eval run").status == 0


@pytest.mark.parametrize("name", ["policy.zip", "summary.json"])
def test_resume_writes_a_damaged_policy_or_summary_anew(name, corridor_run, cli, refused):
    before = cli("eval run --json").out
    (corridor_run / name).write_text("[")
    assert "skills resume run" in refused("eval run")
    assert cli("resume run").status == 0
    assert cli("eval run --json").out == before


def test_a_run_from_a_gpu_resumes_on_a_cpu(corridor_run, cli, refused):
    config = corridor_run / "config.json"
    storage.write_json(config, json.loads(config.read_text()) | {"device": "cuda:99"})
    assert cli("eval run").status == 0
    assert "Use --device cpu" in refused("resume run --steps 4100")
    assert cli("resume run --steps 4100 --device cpu").status == 0
    assert summary("run")["steps"] == 4100


def test_kept_checkpoints_can_be_gone_back_to(whole, tmp_path):
    skills.explore(Corridor, out=tmp_path, keep_checkpoints=True, checkpoint_minutes=0, **SETTINGS)
    sorted((tmp_path / "checkpoints").iterdir())[1].replace(RunFolder(tmp_path).checkpoint)
    skills.resume(tmp_path)
    assert learned(tmp_path) == whole
