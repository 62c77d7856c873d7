"""When a variable of a machine's memory stops counting as progress."""

from types import SimpleNamespace

import numpy as np
import pytest

from skills.abstraction.auto.description import Description
from skills.graph.messages import Result, Trace
from skills.graph.options import Option
from skills.graph.refining.changes import Changes
from skills.graph.refining.refiner import Refiner

ROOM, KEY, PHASE = 1, 2, 3
SOURCE, TARGET = (0, ((PHASE, 1),)), (1, ((KEY, 1), (PHASE, 2)))


def latched_after(attempts, landing, arrivals=0):
    """Each attempt takes one step, to `landing`, and runs out of time."""
    auto = SimpleNamespace(rekey=None, region=None, place=None)
    auto.description = Description(steered=(0,), latched=(ROOM, KEY, PHASE), scaled=((0, 1.0),), memory=True, area=ROOM)
    auto.describe = lambda found: setattr(auto, "description", found)
    refiner = Refiner(auto)
    refiner.graph = SimpleNamespace(now=0, edge=lambda *ends: SimpleNamespace(total_successes=arrivals))
    refiner.setup()
    spans = {0: (Option(SOURCE, TARGET, 0, 1, None), "timeout")}
    trace = Trace(np.zeros((2, 2)), [SOURCE, landing], [-1, 0], np.zeros(1), np.zeros(1), np.zeros(1, bool), spans)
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


@pytest.mark.parametrize(("usual", "at_change", "fleeting"), [(2, 8, False), (2, 3, True), (8, 8, True)])
def test_a_byte_that_changes_as_much_of_the_memory_does_names_a_room_with_no_jump(usual, at_change, fleeting):
    found = Description(steered=(0,), latched=(ROOM,), scaled=((0, 1.0),) * 10, memory=True)
    rooms = np.repeat([0, 1, 0], 6)
    changed = np.arange(10) < np.where(np.diff(rooms), at_change, usual)[:, None]
    features = np.pad(changed.cumsum(axis=0), ((1, 0), (1, 0)))
    places, nothing = [(0, ((ROOM, 1),) * room) for room in rooms.tolist()], np.zeros(17, int)
    changes = Changes()
    for _ in range(3):
        changes.add(Trace(features, places, [-1] * 18, nothing, nothing, nothing > 0, {}), found)
    assert changes.is_fleeting(ROOM, memory=True) == fleeting


@pytest.mark.parametrize(
    ("action", "reward", "fleeting"), [(0, 0, True), (1, 0, False), (0, 1, False)], ids=["idle", "acting", "paid"]
)
def test_a_byte_that_changes_once_at_rest_is_no_progress_unless_a_reward_comes_with_it(action, reward, fleeting):
    found = Description(steered=(0,), latched=(KEY,), scaled=((0, 1.0),), memory=True, idle=0)
    places, rewards = [(0, ())] * 5 + [(0, ((KEY, 1),))] * 5, reward * (np.arange(9) == 5)
    changes = Changes()
    for _ in range(3):
        changes.add(Trace(np.zeros((10, 2)), places, [-1] * 10, np.full(9, action), rewards, rewards < 0, {}), found)
    assert changes.is_fleeting(KEY, memory=True) == fleeting
