"""Pits and moving hazards in a console's memory, with no adapter to name them."""

import contextlib

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from skills.abstraction.auto.abstraction import AutoAbstraction
from skills.abstraction.auto.description import Description
from skills.abstraction.observer import ObservationSpec
from skills.core.adapter import Adapter
from skills.core.wrappers import Guarded
from skills.graph.acting.footing import is_doomed
from skills.graph.acting.policies import WorkerPolicy
from skills.graph.acting.rollout import Rollout, Shared
from skills.graph.acting.segmentation import Segmenter
from skills.graph.builders.trajectory_recorder import TrajectoryRecorder
from skills.graph.config import EdgeConfig, GraphConfig
from skills.graph.messages import Result, Segmentation
from skills.graph.options import Option, TaskSpec
from skills.methods.exploring import GraphLearner
from skills.runtime.rollout.environments import new_spec
from skills.simulator.simulator import Simulator

X, FLIGHT, BALL, CLOUD, LIVES = range(10, 15)
WAIT, RIGHT, LEFT, JUMP = range(4)
OFFSET = 70


class Ledges(gym.Env):
    """A jump goes 18 to the right in six steps. A pit kills, and so may a ball, whose byte is its x plus OFFSET."""

    action_space, observation_space = spaces.Discrete(4), spaces.Box(0, 255, (80,), np.uint8)

    def __init__(self, pit=(), ball=False, belt=(), flight=6):
        self.pit, self.ball, self.belt, self.flight = pit, ball, belt, flight

    def reset(self, *, seed=None, options=None):
        self.ram, self.time = np.zeros(80, int), 0
        self.ram[[0, LIVES]] = 200, 3
        return self.observe()

    def step(self, action):
        ram, self.time = self.ram, self.time + 1
        ram[FLIGHT] = ram[FLIGHT] or self.flight * (action == JUMP)
        move = 3 if ram[FLIGHT] else (3 * (ram[X] in self.belt), 3, -3)[action]
        ram[X], ram[FLIGHT] = np.clip(ram[X] + move, 0, 150), max(0, ram[FLIGHT] - 1)
        obs, _ = self.observe()
        if not ram[FLIGHT] and (ram[X] in self.pit or (self.ball and abs(ram[BALL] - OFFSET - ram[X]) < 4)):
            ram[X], ram[LIVES] = 0, ram[LIVES] - 1
        obs, info = self.observe()
        return obs, 0.0, bool(not ram[LIVES]), False, info

    def observe(self):
        self.ram[BALL], self.ram[CLOUD] = OFFSET + 20 + abs(2 * self.time % 220 - 110), abs(7 * self.time % 322 - 161)
        return self.ram.astype(np.uint8), {"lives": int(self.ram[LIVES])}


def described(**more):
    start, shown = tuple(Ledges().reset()[0].astype(float)), tuple((number, 64.0) for number in (FLIGHT, BALL, CLOUD))
    return Description(start=start, steered=(X,), units=(3.0,), width=3, scaled=shown, idle=WAIT, memory=True, **more)


def rollout_after(actions, spacing=2, **world):
    spec = ObservationSpec(Adapter, "auto", None, auto=described())
    simulator = Simulator(Guarded(Ledges(**world), "ledges"), spec, 0.0, 0, "copy")
    task = TaskSpec(simulator.moment.view.features.size, 4, 1, 0.0, "none")
    shared = Shared(GraphConfig(edge=EdgeConfig(spacing=spacing, still_steps=10)), task, Scripted(task), budget=10_000)
    rollout = Rollout(simulator, TrajectoryRecorder, shared)
    rollout.recorder.begin(Segmentation("search", None, 0), Result())
    for action in actions:
        simulator.step(action)
    return rollout


class Scripted(WorkerPolicy):
    def __call__(self, workers, inputs):
        raise AssertionError

    def inputs(self, attempt, features, previous):
        return features


@pytest.mark.parametrize(
    ("world", "actions", "doomed"),
    [
        ({"pit": range(15, 21)}, [JUMP, WAIT], True),
        ({"pit": range(6, 12)}, [JUMP, WAIT], False),
        ({"pit": range(15, 21)}, [RIGHT] * 4, False),
        ({"pit": range(15, 21), "belt": range(6, 15)}, [RIGHT] * 3, False),
    ],
    ids=["into a pit", "over it", "on its edge", "on a belt that runs to it"],
)
def test_a_state_is_doomed_only_if_no_action_saves_the_agent(world, actions, doomed):
    rollout = rollout_after(actions, **world)
    before, steps = rollout.simulator.moment, rollout.simulator.env.steps
    assert is_doomed(rollout) == doomed
    assert rollout.simulator.moment is before
    assert rollout.result.steps == 10_000 - rollout.shared.budget == rollout.simulator.env.steps - steps > 0


@pytest.mark.parametrize(("pit", "ending"), [(range(15, 21), "died"), (range(30, 36), "arrived")])
def test_a_jump_through_the_target_is_no_arrival_if_it_ends_in_a_pit(pit, ending):
    option = Option((0, ()), (1, ()), 0, 10, None, script=bytes([JUMP] + [WAIT] * 9))
    with pytest.raises(StopIteration) as stop:
        next(rollout_after([], pit=pit).attempt(option))
    assert stop.value.value.outcome.ending == ending


@pytest.mark.parametrize(("belt", "cuts"), [((), [6, 8]), (range(151), [4, 8])])
def test_a_trajectory_is_cut_in_motion_only_where_the_agent_cannot_stand_soon(belt, cuts):
    """The jump lands in cell 6."""
    actions = [JUMP] + [WAIT] * 17 + [RIGHT] * 6
    request = Segmentation("search", None, 0, trajectory=bytes(actions))
    assert [one.crossing.target[0] for one in Segmenter(rollout_after([], belt=belt, flight=18)).cut(request)] == cuts


@pytest.mark.parametrize(("waits", "cuts"), [(0, [7]), (3, [3, 6, 7])])
def test_a_slow_trajectory_is_cut_by_its_steps(waits, cuts):
    """With the waits a cell takes 12 steps to cross, so the third is the first that lies 20 steps on."""
    request = Segmentation("search", None, 0, trajectory=bytes(([RIGHT] + [WAIT] * waits) * 21))
    assert [one.crossing.target[0] for one in Segmenter(rollout_after([], spacing=50)).cut(request)] == cuts


def test_workers_see_how_far_a_hazard_is_and_which_way_it_last_moved():
    auto = AutoAbstraction(Ledges.observation_space, described(hazards=((BALL, 0, OFFSET),), most_hazards=2))
    obs, features, ways = Ledges().reset()[0], None, []
    for ball in (100, 98, 98, 99):
        obs[[X, BALL]] = 42, ball
        features = auto.see(obs, features)[1]
        ways.append(features[-51:-49].tolist())
    assert ways == [[0, 0], [-1, 0], [-1, 0], [1, 0]]
    # It is 13 to the left. The knots are -32, -28, -24, -20, -16, -14, -12 and so on.
    assert features[-49:-1].tolist() == [1] * 5 + [0.5] + [0] * 42
    assert auto.features.memories(features[None]).tolist() == [obs.tolist()]


@pytest.mark.parametrize("ball", [True, False])
def test_search_finds_the_byte_of_what_kills_and_not_of_what_only_moves(ball):
    settings = {"env": lambda: gym.wrappers.TimeLimit(Ledges(range(120, 126), ball), 400), "preset": "long"}
    settings |= {"workers": 1, "steps": 20_000, "auto.probes": 2500}
    with contextlib.closing(GraphLearner(new_spec("explore", "", settings), None)) as learner:
        while learner.loop.steps < 9000:
            learner.advance(20_000)
        hazards = learner.loop.context.auto.description.hazards
    assert [number for number, _, _ in hazards] == [BALL] * ball
    assert all(abs(offset - OFFSET) <= 6 for _, _, offset in hazards)
