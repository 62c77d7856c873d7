"""Search under the long preset: where it spends its steps, how it passes hazards, and which arrivals it keeps."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import skills
from skills.abstraction.observer import View
from skills.graph.acting.policies import RandomActions
from skills.graph.explorers.shares import gaps, loose_ends, shares
from skills.graph.model.cell import Cell
from skills.methods.exploring import GraphLearner
from skills.runtime.rollout.environments import new_spec
from skills.simulator.simulator import Entry, Moment, Snapshot


class Corridor(gym.Env):
    """Rooms of ten cells in a row. The actions are wait, right and left. The observation is the cell and the keys."""

    action_space, observation_space = spaces.Discrete(3), spaces.MultiDiscrete([200, 3])

    def __init__(self, start=0, beams=(), keys=(), pit=None):
        self.start, self.beams, self.keys, self.pit = start, beams, keys, pit

    def reset(self, *, seed=None, options=None):
        self.x, self.clock, self.held = self.start, 0, frozenset()
        return np.array([self.x, 0]), {}

    def step(self, action):
        self.x, self.clock = min(199, max(0, self.x + (0, 1, -1)[action])), self.clock + 1
        paid = self.x in self.keys and self.x not in self.held
        self.held |= {self.x} if paid else set()
        dead = self.x == self.pit or (self.x in self.beams and (self.clock + self.x * self.x) % 16 < 12)
        return np.array([self.x, len(self.held)]), float(paid), dead, False, {}


class Rooms(skills.Adapter):
    idle_action = 0

    def abstract(self, obs, info):
        return int(obs[0]), int(obs[1])

    def place(self, node):
        return f"room {node[0] // 10}", node[0] % 10 / 10, 0.5

    def snapshot(self):
        return self.unwrapped.x, self.unwrapped.clock, sorted(self.unwrapped.held)

    def restore(self, state):
        self.unwrapped.x, self.unwrapped.clock, self.unwrapped.held = *state[:2], frozenset(state[2])


class Unpushing(skills.parts.ArchiveExplorer):
    def policy(self):
        return RandomActions()


def searched(steps, seed=0, explorer=None, **world):
    """The archive's living arrivals after this much search."""
    settings = {"env": Corridor, "env_kwargs": world, "adapter": Rooms, "explorer": explorer, "seed": seed}
    learner = GraphLearner(new_spec("explore", "", settings | {"preset": "long", "workers": 1}), None)
    while learner.steps < steps:
        learner.advance(10**9, steps - learner.steps)
    learner.close()
    return [cell.best for cell in learner.loop.context.explorer.cells]


def furthest(arrivals):
    return max(arrival.moment.view.node[0] for arrival in arrivals)


@pytest.mark.parametrize("seed", range(3))
def test_pushing_passes_more_hazards_than_random_actions_and_its_trajectories_replay(seed):
    beams = tuple(range(3, 200, 3))
    arrivals = searched(8000, seed, beams=beams)
    assert furthest(arrivals) > 1.5 * furthest(searched(8000, seed, Unpushing, beams=beams))
    for arrival in arrivals:
        env = Corridor(beams=beams)
        env.reset()
        assert not any(env.step(action)[2] for action in arrival.trajectory)
        assert (env.x, env.clock) == (arrival.moment.view.node[0], arrival.moment.elapsed)


def test_keys_that_look_alike_each_keep_their_own_way_through_every_room():
    arrivals = searched(20_000, start=25, keys=(2, 47), pit=50)
    origins = {arrival.entry.origin for arrival in arrivals if arrival.moment.view.node == (25, 1)}
    assert origins == {("room 0", 1.0), ("room 4", 1.0)}


def test_a_reward_just_before_a_death_is_kept():
    class Slide(Corridor):
        def step(self, action):
            return super().step(1 if self.held else action)

    spec = new_spec(
        "explore", "", {"env": lambda: Slide(keys=(5,), pit=7), "adapter": Rooms, "preset": "long"} | {"workers": 1}
    )
    learner = GraphLearner(spec, None)
    learner.advance(10**9)
    learner.close()
    assert learner.loop.context.builder.found == 1


def test_loose_ends_are_beside_holes_but_not_on_ladders_or_at_the_edge():
    floor = {("a", x, 0) for x in (0, 1, 2, 4, 5)}
    others = {("a", 1, 1), ("a", 1, 2), *(("b", x, 0) for x in range(6))}
    assert loose_ends(floor | others) == {("a", 2, 0), ("a", 4, 0)}


def test_a_gap_is_where_an_origin_or_a_score_has_yet_to_enter_known_ground():
    spots = [("a", x, 0) for x in (0, 1, 2, 3, 0, 1)]
    origins, scores = [None] * 4 + ["key"] * 2, [9, 9, 1, 1, 5, 5]
    assert gaps(spots, origins, scores).tolist() == [False, True, False, False, False, True]


def test_a_door_that_leads_nowhere_yet_draws_search_whatever_its_score():
    def cell(area, score):
        best = Snapshot(Moment(View(area, np.zeros(1), 0), 0), None, entry=Entry((area, None), 0, 0.0))
        return Cell(area, area, area, 0, (area, 0.0, 0.0), rank=(score, 0), best=best)

    own = shares([cell("rich", 9.0), cell("poor", 0.0), cell("open", 0.0)], 4.0, 0.0, lambda door: door[0] == "open")
    lead = np.array([1 / 20, *[(1 / 21 + 1 / 22) / 2] * 2])
    assert own == pytest.approx(1.2 * lead / lead.sum() + 1 / 3 + [0, 0, 1.2])
