"""Edges that cross their rooms between the same two points learn together."""

import contextlib

import numpy as np
import pytest
from graph.test_archive_search import Corridor, Rooms

from skills.graph.messages import Segmentation
from skills.graph.model.edge import Status
from skills.graph.workers.learner import Batch
from skills.methods.exploring import GraphLearner
from skills.runtime.rollout.environments import new_spec

BUDGET = 20_000


class LikeRooms(Rooms):
    def features(self, obs, info):
        return np.eye(10, dtype=np.float32)[obs[0] % 10]


@pytest.fixture
def learner():
    """Six rooms, just after the way to the key has been cut. Cuts every three cells would differ from room to room."""
    settings = {"env": Corridor, "env_kwargs": {"keys": (61,)}, "adapter": LikeRooms, "preset": "long", "workers": 1}
    own = GraphLearner(new_spec("explore", "", settings | {"edge.spacing": 3, "edge.still_steps": 1}), None)
    while not own.loop.graph.edges:
        own.advance(BUDGET)
    yield own
    own.close()


def test_every_room_is_cut_at_the_same_points_and_an_edge_that_pays_stands_alone(learner):
    *edges, paying = learner.loop.graph.edges
    assert [edge.target[0] for edge in edges] == [10 * room + x for room in range(6) for x in (3, 6, 9)]
    assert [edge.course for edge in edges] == [1, 2, 3, *[4, 2, 3] * 5]
    assert (paying.reward, paying.course) == (1, 0)


def test_ways_between_like_points_that_leave_by_opposite_doors_are_no_course():
    """Left from 29 to a key at 9, and right to 39. Every cut falls on a room's last cell."""
    settings = {"env": Corridor, "env_kwargs": {"start": 29, "keys": (9,)}, "adapter": LikeRooms, "preset": "long"}
    settings |= {"workers": 1, "edge.spacing": 10, "edge.still_steps": 1}
    with contextlib.closing(GraphLearner(new_spec("explore", "", settings), None)) as own:
        builder = own.loop.context.builder
        cut = Segmentation("search", None, 0, trajectory=bytes([2] * 20 + [1] * 30), stops=frozenset())
        builder.requests = lambda spent, total: [cut]
        own.advance(BUDGET)
        found = [(edge.target[0], edge.course) for edge in own.loop.graph.edges]
    assert found == [(19, 1), (9, 0), (19, 2), (29, 2), (39, 2)]


def test_a_course_trains_one_worker_and_a_reliable_edge_keeps_a_copy_until_it_is_thawed(learner):
    workers, (one, other, *_) = learner.loop.context.workers, [e for e in learner.loop.graph.edges if e.course == 2]
    together = workers.option(one).worker
    assert workers.option(other).worker == together
    one.status = Status.RELIABLE
    assert not workers._trains_alone(one)
    assert list(workers.frozen) == [one.current.worker] != [together]
    assert np.array_equal(workers.weights[one.current.worker].parameters, workers.weights[together].parameters)
    workers._thaw(one)
    assert (one.current.worker, one.kept.worker) == (together, *workers.frozen)


def test_a_course_has_one_set_of_buffers_and_its_later_edges_begin_with_what_it_has_learned(learner):
    workers, edges = learner.loop.context.workers, learner.loop.graph.edges
    while edges[1].success_rate < 0.9 and learner.steps < BUDGET:
        learner.advance(BUDGET)
    assert edges[1].success_rate >= 0.9
    assert set(workers.live) <= {-1, -2, -3, -4}
    assert edges[-3].current is None
    assert workers.option(edges[-3]).worker == edges[1].current.worker


def test_joined_batches_add_their_updates_and_average_their_rates():
    joined = Batch.join([Batch("weights", True, 1, ["a"], 3, 1.0, 1.0), Batch(None, False, 1, ["b"], 4, 0.0, 0.5)])
    assert joined == Batch("weights", True, 1, ["a", "b"], 7, 0.5, 0.75)
