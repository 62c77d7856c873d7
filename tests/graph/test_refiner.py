"""When a variable of a machine's memory stops counting as progress."""

from types import SimpleNamespace

import numpy as np
import pytest

from skills.abstraction.auto.description import Description
from skills.graph.messages import Result, Trace
from skills.graph.options import Option
from skills.graph.refining.refiner import Refiner

ROOM, KEY, PHASE = 1, 2, 3
SOURCE, TARGET = (0, ((PHASE, 1),)), (1, ((KEY, 1), (PHASE, 2)))


def latched_after(attempts, landing, arrivals=0):
    """Each attempt takes one step, to `landing`, and runs out of time."""
    auto = SimpleNamespace(rekey=None, region=None, place=None)
    auto.description = Description(steered=(0,), latched=(ROOM, KEY, PHASE), memory=True, area=ROOM)
    auto.describe = lambda found: setattr(auto, "description", found)
    refiner = Refiner(auto)
    refiner.graph = SimpleNamespace(now=0, edge=lambda *ends: SimpleNamespace(total_successes=arrivals))
    refiner.setup()
    spans = {0: (Option(SOURCE, TARGET, 0, 1, None), "timeout")}
    trace = Trace(np.zeros((2, 1)), [SOURCE, landing], [-1, 0], np.zeros(1), np.zeros(1), np.zeros(1, bool), spans)
    for _ in range(attempts):
        refiner.observe(Result(trace=trace))
    refiner.refine()
    return auto.description.latched


def test_a_variable_that_alone_keeps_a_worker_from_its_target_leaves_the_nodes():
    near = (1, ((KEY, 1), (PHASE, 3)))
    assert latched_after(12, near) == (ROOM, KEY)
    assert latched_after(11, near) == latched_after(12, near, arrivals=12) == (ROOM, KEY, PHASE)


@pytest.mark.parametrize(
    "landing",
    [(2, ((KEY, 1), (PHASE, 3))), (1, ((PHASE, 3),)), (1, ((ROOM, 1), (KEY, 1), (PHASE, 3)))],
    ids=["another place", "without the key", "another room"],
)
def test_a_real_miss_blames_no_variable(landing):
    assert latched_after(50, landing) == (ROOM, KEY, PHASE)
