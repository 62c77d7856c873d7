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
    config = GraphConfig(manager="trail", discount=0.99)
    manager = Coordinator(config, Rules(1, 2, 1, 0.0, "none"), True, 0, None, 1).manager
    for score, steps in trails:
        find(manager, score, steps)
    return manager


def find(manager, score, steps):
    snapshot = Snapshot(Moment(View(steps, np.zeros(1), 0), 0), None, trail=bytes(steps))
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


# After 0.99 for each step, 10 at 50 steps is worth 6.05, 15 at 100 is 5.49, 20 at 100 is 7.32, and 10.2 at 60 is 5.58.
@pytest.mark.parametrize(("richest", "first"), [((15, 100), 50), ((20, 100), 100), ((10.2, 60), 60)])
def test_the_first_trail_is_the_best_after_discount_unless_it_scores_much_the_same(richest, first):
    assert surveyed(manager_with((1, 20), (10, 50), richest)) == first


@pytest.mark.parametrize("settled", [{"_realised": 0.9}, {"_idle_practice": 10**6}])
def test_a_trail_that_was_passed_over_waits_until_the_first_works_or_stalls(settled):
    manager = manager_with((10, 50), (15, 100))
    assert surveyed(manager) == 50
    resumed = manager_with()
    resumed.load_state_dict(manager.state_dict())
    give_prize(resumed.graph)
    assert surveyed(resumed, _realised=0.5) is None
    assert surveyed(resumed, **settled) == 100
    assert surveyed(resumed, **settled) is None


def test_a_richer_trail_found_later_is_taken_up_once_the_first_begins_to_pay():
    manager = manager_with((10, 50))
    assert surveyed(manager) == 50
    find(manager, 15, 100)
    assert surveyed(manager, _realised=0.1) is None
    assert surveyed(manager, _realised=0.3) == 100
