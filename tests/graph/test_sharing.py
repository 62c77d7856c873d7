"""How a round's work is shared among processes."""

import signal

import pytest
from runtime.toys import QUIET, Corridor, Mapped, learned

import skills
from skills.graph.crew import Lesson
from skills.graph.sharing import budgets, deal, effort
from skills.runtime import storage
from skills.runtime.exploring import GraphLearner


def test_a_stack_pays_its_overhead_once_for_each_update_of_its_busiest_worker():
    assert effort([Lesson(updates=10), Lesson(updates=3)]) == 13 + 8 * 10
    assert effort([]) == 0


@pytest.mark.parametrize(
    ("loads", "shares"),
    [([0, 0], ["ab", "cd"]), ([6, 0], ["ac", "bd"]), ([99, 0], ["", "abcd"])],
)
def test_trips_keep_their_order_and_fill_up_the_lighter_crew(loads, shares):
    assert ["".join(share) for share in deal("abcd", [1, 5, 2, 4], loads)] == shares


def test_a_crew_with_no_trips_gets_no_steps_and_none_are_lost():
    assert budgets([[], ["a"], ["b", "c"]], 7) == [0, 4, 3]
    assert budgets([[], ["a"], ["b"]], 1) == [0, 1, 0]


def test_lessons_that_wait_for_the_next_round_outlive_a_stop(tmp_path, monkeypatch):
    settings = QUIET | {"steps": 3000, "workers": 2, "update_cost": 1, "adapter": Mapped}
    skills.explore(Corridor, out=tmp_path / "whole", **settings)
    assert skills.evaluate(tmp_path / "whole", episodes=10)["mean"] > 0.9
    advance = GraphLearner.advance

    def stop_once_workers_learn(learner, total):
        metrics = advance(learner, total)
        if "worker/epsilon" in metrics:
            signal.raise_signal(signal.SIGINT)
        return metrics

    monkeypatch.setattr(GraphLearner, "advance", stop_once_workers_learn)
    with pytest.raises(KeyboardInterrupt):
        skills.explore(Corridor, out=tmp_path / "stopped", **settings)
    monkeypatch.undo()
    assert storage.load(tmp_path / "stopped" / "checkpoint.zip", "")["learner"]["lessons"]
    skills.resume(tmp_path / "stopped")
    assert learned(tmp_path / "stopped") == learned(tmp_path / "whole")
