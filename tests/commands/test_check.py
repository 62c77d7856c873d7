import json

import pytest
from runtime import toys

import skills


def test_the_report_names_each_finding_and_writes_nothing(cli, tmp_path):
    status, out, _ = cli("check runtime.toys:Corridor --steps 600")
    assert status == 0
    for line in (
        "actions         Discrete(2, start=-2)",
        "determinism     a seed fixes the episode; the first observation is fixed; steps are noisy",
        "rendering       works",
        "snapshots       exact, by copy",
        "skills train    ppo, a2c, trpo, dqn",
        "skills explore  600 steps found 6 nodes, 9 edges and a return of 0.95",
        "No time limit was found",
    ):
        assert line in out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("abstraction", "warnings"), [("constant", ["coarse"]), ("clock", ["fine"]), ("cell", [])])
def test_an_abstraction_is_judged_by_a_short_search(abstraction, warnings):
    advice = " ".join(skills.check(toys.Corridor, abstraction=getattr(toys, abstraction), steps=600)["advice"])
    assert [word for word in ("coarse", "fine") if f"too {word}" in advice] == warnings


def test_an_environment_that_cannot_be_copied_or_seeded_is_told_so(cli):
    kwargs = """--env-kwargs '{"uncopyable": true, "chatty": true}'"""
    found = json.loads(cli(f"check runtime.toys:Unseeded --steps 200 --json {kwargs}").out)
    assert (found["snapshots"], found["repeatable"], found["search"]["steps"]) == (None, False, 200)
    assert "cannot pickle '_thread.lock'" in " ".join(found["advice"])


def test_box_observations_get_an_automatic_abstraction():
    found = skills.check(toys.Nested, steps=1000)
    assert (found["renders"], found["noisy"], found["snapshots"]) == (False, False, "copy")
    assert found["search"]["abstraction"]


@pytest.mark.parametrize(
    ("env", "package", "limit", "controller"),
    [
        ("Pendulum-v1", "gymnasium", 200, "sac"),
        ("Hopper-v5", "mujoco", 1000, "td3"),
        ("ALE/Pong-v5", "ale_py", 27_000, "dqn"),
    ],
)
def test_other_families_get_a_report(env, package, limit, controller):
    pytest.importorskip(package)
    found = skills.check(env, steps=200)
    assert (found["time_limit"], found["repeatable"]) == (limit, True)
    assert controller in found["controllers"]
    assert found["snapshots"] == "adapter"
    assert found["search"] or any(advice.startswith("For skills explore") for advice in found["advice"])


def test_any_mujoco_task_has_snapshots():
    pytest.importorskip("mujoco")
    for _ in range(2):  # With no display, a second try at rendering would abort the process.
        found = skills.check("Hopper-v5", adapter=skills.Adapter, steps=100)
    assert found["snapshots"] == "copy"


def test_text_that_is_not_read_is_named():
    found = skills.check("BabyAI-UnlockPickup-v0", steps=100)
    assert "ppo" in found["controllers"]
    assert "The text in observation['mission'] is not read" in " ".join(found["advice"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("CartPol-v1", "Did you mean 'CartPole-v1'"),
        ("runtime.toys:Corridor --abstraction runtime.toys:raises", "raised TypeError"),
        ("runtime.toys:Nested --abstraction grid:0", "whole number above 0"),
    ],
)
def test_bad_input_is_refused(words, message, refused):
    assert message in refused(f"check {words}")


def test_a_nan_is_found(refused, monkeypatch):
    toys.arm(monkeypatch, 23, lambda: float("nan"))
    assert "NaN or infinity in its reward at its step" in refused("check runtime.toys:Corridor")
