"""Search under the long preset: ways through areas that are tried again."""

import numpy as np
from graph.loops import long_loop

from skills.abstraction.observer import View
from skills.graph.messages import GATE, Macro, Request, Result, Visit
from skills.runtime.store import storage
from skills.simulator.simulator import Entry, Moment, Snapshot

DOOR, EXIT, BACK = ("hall", "porch"), ("yard", "hall"), ("porch", "hall")
ACROSS = Macro(DOOR, EXIT, gain=0.0, began=70, actions=b"\1\1\1")


def arrive(context, keys, score, steps=10):
    entry = Entry(DOOR, steps, score, keys)
    snapshot = Snapshot(Moment(View(keys, np.zeros(1), 0), 0), None, trajectory=bytes(steps), entry=entry)
    result = Result(finds=[Visit(keys, "", (GATE, keys), ("hall", 0.0, 0.5), (score, -steps), snapshot)])
    found = context.builder.observe(request := Request("search", None, 0), result)
    context.explorer.observe(request, result)
    for cell in found:
        context.explorer._add(cell)


def all_tries(context):
    return [(macro, wait) for _ in range(30) for _, macro, wait in context.explorer.macros.choose(3)]


def test_a_macro_is_tried_at_once_then_in_phase_then_at_random_and_then_given_up():
    context = long_loop().context
    context.explorer.macros.add(ACROSS._replace(actions=b"\1\0\1\1"))
    arrive(context, keys=1, score=5)
    context.explorer.macros.add(ACROSS)
    macros, waits = zip(*all_tries(context), strict=True)
    assert (macros, waits[:2]) == ((ACROSS,) * 3, (0, 60))


def test_a_macro_that_was_made_waits_for_a_richer_arrival(tmp_path):
    context = long_loop().context
    arrive(context, keys=1, score=5, steps=100)
    context.explorer.macros.add(made := ACROSS._replace(gate=1))
    context.explorer.macros.settle((GATE, 1), made)
    arrive(context, keys=1, score=5, steps=99)
    assert context.explorer.macros.choose(3) == []

    storage.save(
        tmp_path / "archive.zip", {name: getattr(context, name).state_dict() for name in ("builder", "explorer")}
    )
    context = long_loop().context
    for name, state in storage.load(tmp_path / "archive.zip", "").items():
        getattr(context, name).load_state_dict(state)
    arrive(context, keys=1, score=9)
    assert [(cell.rank[0], macro) for cell, macro, _ in context.explorer.macros.choose(3)] == [(9, made)]


def test_a_faster_arrival_repeats_what_has_worked_from_its_gate_and_persists_where_that_paid():
    context = long_loop().context
    rich = ACROSS._replace(gain=8.0, gate=1)
    context.explorer.macros.add(ACROSS._replace(end=BACK, gate=2))
    arrive(context, keys=1, score=5, steps=100)
    context.explorer.macros.add(rich)
    context.explorer.macros.drop_pending()
    arrive(context, keys=1, score=5, steps=90)
    assert [macro for macro, _ in all_tries(context)] == [rich] * 20


def test_a_door_is_open_until_a_way_on_from_it_is_known():
    macros = long_loop().context.explorer.macros
    macros.add(ACROSS._replace(end=BACK))
    assert macros.is_open(DOOR)
    macros.add(ACROSS)
    assert not macros.is_open(DOOR)
