"""`--abstraction auto` on a small console, whose memory holds its variables among others that mean nothing."""

import gymnasium as gym
import numpy as np
import pytest
from graph import worlds
from gymnasium import spaces
from runtime.toys import QUIET, summary

import skills
from skills.abstraction.auto.description import Description
from skills.abstraction.auto.memory import jitter
from skills.graph.refining.changes import Changes
from skills.graph.refining.digits import showing_score
from skills.graph.refining.tallies import surplus
from skills.methods.findings import inspect
from skills.runtime.rollout.environments import new_spec

X, ROOM, LIVES, SCORE, TIMER, COPY, JOYSTICK, FUEL, CLOCK, FACING = range(10, 20)
FREEZE = 12
LONG = QUIET | {"preset": "long", "workers": 1, "eval_process": False, "edge.still_steps": 10, "edge.wait": 4}


class Console(gym.Env):
    """Three rooms in a row, with a coin in the last. The left wall of the first kills, after a freeze.

    The fourth action is the second again. With `fanfare`, entering the third room freezes the agent as a death does.
    """

    action_space, observation_space = spaces.Discrete(4), spaces.Box(0, 255, (80,), np.uint8)

    def __init__(self, fanfare=False):
        self.fanfare = fanfare

    def reset(self, *, seed=None, options=None):
        self.ram = np.zeros(80, int)
        self.ram[[X, LIVES, 0]] = 30, 3, 200
        return self.observe()

    def step(self, action):
        ram, move, paid = self.ram, (0, 3, -3, 3)[action], False
        ram[CLOCK], ram[JOYSTICK] = ram[CLOCK] + 1, action
        if ram[TIMER]:
            ram[TIMER] -= 1
            if not ram[TIMER] and not ram[ROOM]:
                ram[X], ram[LIVES] = 30, ram[LIVES] - 1
        elif move:
            ram[X] += move
            if ram[ROOM]:  # So the first experiments do not see these change.
                ram[FUEL], ram[FACING] = ram[FUEL] + (ram[X] % 30 == 15), move < 0
            if ram[X] >= 120 and ram[ROOM] < 2:
                ram[X], ram[ROOM], ram[TIMER] = 3, ram[ROOM] + 1, FREEZE * (self.fanfare and ram[ROOM] == 1)
            elif ram[X] <= 0:
                ram[[X, ROOM, TIMER]] = (117, ram[ROOM] - 1, 0) if ram[ROOM] else (0, 0, FREEZE)
            ram[X] = min(ram[X], 120)
            paid = (ram[ROOM], ram[X], ram[SCORE]) == (2, 60, 0)
            ram[SCORE] += paid
        obs, info = self.observe()
        return obs, float(paid), bool(not ram[LIVES]), False, info

    def observe(self):
        self.ram[COPY] = max(3, self.ram[X]) + 7
        return self.ram.astype(np.uint8), {"lives": int(self.ram[LIVES])}


def console(**kwargs):
    return gym.wrappers.TimeLimit(Console(**kwargs), 400)


def test_the_experiments_find_the_position_the_signs_of_death_and_the_spare_action():
    found = inspect(new_spec("explore", "", {"env": console, "steps": 50_000})).auto
    assert (found.memory, found.steered, found.duplicates, found.idle) == (True, (X,), (3,), 0)
    assert (dict(found.signs)[TIMER], found.lag) == (tuple(range(1, FREEZE)), FREEZE - 1)
    assert found.coded == ((CLOCK, 0, 8, 33),)
    assert LIVES not in found.latched
    assert SCORE in found.latched


@pytest.mark.parametrize("fanfare", [False, True])
def test_a_run_finds_the_rooms_drops_what_is_no_progress_and_doubts_the_signs(tmp_path, fanfare):
    policy = skills.explore(
        console, env_kwargs={"fanfare": fanfare}, out=tmp_path, steps=32_000, auto={"probes": 4500}, **LONG
    )
    words = summary(tmp_path)["abstraction"]
    assert words.startswith(f"position: obs[{X}]; area: obs[{ROOM}]; progress: obs[{SCORE}]; ")
    assert ("signs of death" in words) != fanfare
    assert worlds.play(policy, console(fanfare=fanfare))[1] == 1


def test_jitter_counts_small_steps_that_undo_each_other():
    animation, drift, respawn = [3, 15, 11, 7, 3], [9, 8, 7, 6, 5], [50, 50, 0, 50, 50]
    assert jitter([np.array([animation, drift, respawn]).T]).tolist() == [6, 0, 0]


def contexts(**columns):
    numbers = {"key": 1, "door": 2, "wall": 3, "facing": 4, "shadow": 5, "score": 6}
    rows = zip(*columns.values(), strict=True)
    return {tuple((numbers[name], value) for name, value in zip(columns, row, strict=True) if value) for row in rows}


def test_a_variable_that_toggles_whatever_the_progress_stops_making_regions_along_with_its_copy():
    progress = {"key": [0, 1, 0, 1] * 2, "door": [0, 1, 2, 3] * 2}
    seen = contexts(**progress, facing=[0] * 4 + [1] * 4, shadow=[0] * 4 + [7] * 4)
    assert surplus(seen, (), lambda number: number != 2) == (4, 5)
    assert surplus(seen, (), lambda number: number < 2) == ()
    assert surplus(seen, (4,), lambda number: number != 2) == ()


def test_the_area_is_the_rooms_number_and_not_what_the_room_holds():
    changes, holds, room = Changes(), 0, 1
    changes.count.update({holds: 100, room: 100})
    changes.at_doors.update({holds: 100, room: 92})
    changes.eventful = {holds: {(0, 8), (8, 2), (2, 12), (12, 0)}, room: {(0, 1), (1, 2), (2, 7), (7, 6)}}
    assert changes.area(Description(latched=(holds, room), area=holds)) == room


def test_a_crowded_area_loses_the_variable_that_crowds_it_and_not_the_one_with_most_values():
    seen = contexts(
        wall=[*range(9)] * 3, door=[0, 0, 0, 1, 1, 1, 2, 2, 2] * 3, key=[0, 1, 2] * 9, score=sorted([0, 1, 2] * 9)
    )
    assert surplus(seen, (), lambda number: False) == (6,)


@pytest.mark.parametrize(("count", "found"), [(30, {0, 1, 2}), (9, set())])
def test_the_bytes_that_show_the_score_are_told_from_progress_that_goes_with_it(count, found):
    def memory(score):
        packed, glyph, thousands = int(f"{score % 100}", 16), 8 * (score // 100 % 10), score // 1000
        return packed, glyph, thousands, score >= 300, score // 450, score // 110 % 2

    seen = [(score, tuple(enumerate(memory(score)))) for score in range(0, 55 * count, 55)]
    assert showing_score(seen, [0] * 6) == found
