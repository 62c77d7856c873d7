"""Deaths that come from a game's own clock."""

import numpy as np
import pytest

from skills.abstraction.observer import View
from skills.graph.builders.deadline import Deadline
from skills.graph.config import EdgeConfig
from skills.graph.messages import AttemptResult, Request, Result
from skills.graph.model.graph import Cell, SkillGraph
from skills.graph.options import Option, Outcome
from skills.simulator.simulator import Moment, Snapshot


@pytest.mark.parametrize(
    ("deaths", "ending", "left"),
    [
        ((100, 100, 100), "cut", [50]),
        ((100, 100), "died", [50, 90, 95]),
        ((100, 100, 101, 100), "died", [50, 90, 95]),
        ((100, 100, 100, 99), "died", [50, 90, 95]),
    ],
)
def test_only_deaths_at_a_step_that_none_outlives_are_excused_and_their_late_starts_dropped(deaths, ending, left):
    graph, deadline = SkillGraph(EdgeConfig(), 0.0), Deadline()
    pool = [Snapshot(Moment(View(0, np.zeros(1), 0), 0, elapsed=steps), None) for steps in (50, 90, 95)]
    graph.add_node(Cell(0, "", 0, 0, arrivals=pool))
    attempt = AttemptResult(Option(0, 1, 0, 9, None), Outcome("died", 0, 0, 1), True, None, None)
    results = [Result(died=True, elapsed=steps) for steps in deaths]
    results[-1].attempts.append(attempt)
    for result in results:
        deadline.excuse(Request("practice", pool[1], 0), result, graph)
    assert results[-1].attempts[0].outcome.ending == ending
    assert [one.moment.elapsed for one in pool] == left
