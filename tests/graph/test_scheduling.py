"""How a round's work is shared among processes."""

import signal

import pytest
from runtime.toys import QUIET, SMALL, Corridor, Mapped, learned

import skills
from skills.graph.acting.scheduling import budgets, deal, queue
from skills.methods import exploring
from skills.methods.exploring import GraphLearner
from skills.runtime.parallel.processes import call_all
from skills.runtime.store import storage


def test_dealt_requests_keep_their_order_and_fill_up_the_lighter_process():
    assert deal([1, 5, 2, 4], 2) == [[0, 1], [2, 3]]
    assert deal([3], 2) == [[0], []]


def test_a_queue_starts_with_the_longest_requests_and_its_jobs_shrink():
    # A job is closed once it holds a quarter of what was left: 200 of 800, 100 of 400, 70 of 280, 50 of 200, ...
    assert queue([40] * 10 + [400], 2) == [[10], [0, 1, 2], [3, 4], [5, 6], [7], [8], [9]]
    assert queue([1] * 40, 2) == [list(range(32)), list(range(32, 40))]


def test_budgets_follow_the_sizes_and_no_step_is_lost():
    assert budgets([0, 10, 10], 7) == [0, 4, 3]
    assert budgets([0, 1, 99], 1) == [0, 1, 0]
    assert budgets([30, 10, 0], 100) == [75, 25, 0]


def test_a_run_is_the_same_whichever_process_takes_each_job(tmp_path, monkeypatch):
    def run(name, taker):
        def call(hosts, method, arguments, then=()):
            own = call_all(hosts, method, arguments)
            return own + [call_all([hosts[taker]], method, [rest])[0] for method, *rest in then]

        monkeypatch.setattr(exploring, "call_all", call)
        skills.explore("graph.worlds:gates", out=tmp_path / name, **QUIET | SMALL | settings)
        return learned(tmp_path / name)

    settings = {"adapter": "graph.worlds:GatesAdapter", "preset": "long", "workers": 2, "steps": 5000, "sticky": 0.25}
    assert run("first", 0) == run("second", 1)


def test_batches_that_wait_for_the_next_round_outlive_a_stop(tmp_path, monkeypatch):
    settings = QUIET | SMALL | {"steps": 2000, "workers": 2, "overlap": True, "adapter": Mapped}
    skills.explore(Corridor, out=tmp_path / "whole", **settings)
    assert skills.evaluate(tmp_path / "whole", episodes=10)["mean"] > 0.9
    advance = GraphLearner.advance

    def stop_once_workers_learn(learner, *limits):
        metrics = advance(learner, *limits)
        if "worker/epsilon" in metrics:
            signal.raise_signal(signal.SIGINT)
        return metrics

    monkeypatch.setattr(GraphLearner, "advance", stop_once_workers_learn)
    with pytest.raises(KeyboardInterrupt):
        skills.explore(Corridor, out=tmp_path / "stopped", **settings)
    monkeypatch.undo()
    assert storage.load(tmp_path / "stopped" / "checkpoint.zip", "")["learner"]["workers"]["pending"]
    skills.resume(tmp_path / "stopped")
    assert learned(tmp_path / "stopped") == learned(tmp_path / "whole")
