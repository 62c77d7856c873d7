"""Which of search's trails becomes edges, and when."""

import numpy as np
import pytest

from skills.graph.attempt import Rules
from skills.graph.config import GraphConfig
from skills.graph.coordinator import Coordinator
from skills.graph.graph import Site
from skills.graph.perception import View
from skills.graph.trips import Briefing, Report, Sighting, Trip
from skills.graph.world import Moment, Snapshot

BUDGET = 10_000


def manager_with(*trails):
    config = GraphConfig(manager="trail")
    manager = Coordinator(config, Rules(1, 2, 1, 0.0, "none"), True, 0, None, 1).manager
    for trail in trails:
        find(manager, *trail)
    return manager


def find(manager, score, steps, paid_at=None):
    moment = Moment(View(steps, np.zeros(1), 0), 0, paid_at=steps if paid_at is None else paid_at)
    snapshot = Snapshot(moment, None, trail=bytes(steps))
    report = Report(finds=[Sighting(steps, "", steps, None, (score, -steps), snapshot)])
    manager.hear(Trip("search", None, {}, 0, search=True), report, Briefing())


def give_prize(graph):
    if not graph.prizes:
        graph.add_node("prize", Site("prize", "prize", 0))
        graph.prizes["prize"] = None


def surveyed(manager, **progress):
    """The length of the trail that is surveyed next, if any."""
    vars(manager).update(progress)
    survey = manager.trips(0, BUDGET)[0].survey
    give_prize(manager.graph)
    return survey and len(survey.trail)


@pytest.mark.parametrize(
    ("other", "first"),
    [
        ((15, 3000, 1020), 3000),  # It is long, but begins to pay only 1,000 steps after the earliest.
        ((15, 3000, 1021), 50),
        ((10.2, 3000, 3000), 3000),  # A second route would not be worth learning for so little more.
    ],
)
def test_the_first_trail_is_the_richest_of_those_that_begin_to_pay_early(other, first):
    assert surveyed(manager_with((0, 5, 0), (1, 20), (10, 50), other)) == first


@pytest.mark.parametrize("settled", [{"_realised": 0.9}, {"_idle_practice": 10**6}])
def test_a_trail_that_was_passed_over_waits_until_the_first_works_or_stalls(settled):
    manager = manager_with((10, 50), (15, 3000))
    assert surveyed(manager) == 50
    resumed = manager_with()
    resumed.load_state_dict(manager.state_dict())
    give_prize(resumed.graph)
    assert surveyed(resumed, _realised=0.5) is None
    assert surveyed(resumed, **settled) == 3000
    assert surveyed(resumed, **settled) is None


def test_a_richer_trail_found_later_is_taken_up_once_the_first_begins_to_pay():
    manager = manager_with((10, 50))
    assert surveyed(manager) == 50
    find(manager, 15, 100)
    assert surveyed(manager, _realised=0.1) is None
    assert surveyed(manager, _realised=0.3) == 100
