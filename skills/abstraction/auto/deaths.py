"""Finds early signs of death. A game plays out a death, with the agent frozen, long before it takes a life away."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skills.abstraction.auto.description import Description

_FEWEST_DEATHS, _MOST_SIGNS = 3, 4
_UNSETTLED = 90  # Steps at the end of a play, where a death may be under way.
_FROZEN = 4  # The fewest steps that count as a freeze.


class Play(NamedTuple):
    """T steps of random play, which goes on through lost lives."""

    values: np.ndarray  # [T, V]
    deaths: list[int]  # The first rows with a life fewer.
    uncontrolled: list[int]  # For some of those deaths, the steps before it at which no action made a difference.


def _freezes(play: Play, steered: Sequence[int]) -> list[tuple[int, int, int]]:
    """For each death: the first row of the freeze before it, its own, and the row after the freeze that follows."""
    moved = np.flatnonzero(np.append(True, np.diff(play.values[:, steered], axis=0).any(axis=1)))
    moved = np.append(moved, len(play.values) + 2)
    return [(moved[moved < at][-1] + 1, at, moved[moved >= at + 2][0]) for at in play.deaths]


def living(play: Play, steered: Sequence[int]) -> np.ndarray:
    """Which rows [T] are surely no part of a death."""
    alive = np.arange(len(play.values)) < len(play.values) - _UNSETTLED
    for begin, _, end in _freezes(play, steered):
        alive[begin - 1 : end + 1] = False
    return alive


def with_deaths(found: Description, plays: Sequence[Play]) -> Description:
    """Adds the signs, and takes out of the node whatever a death changes, such as the count of lives."""
    deaths = [(play.values, *freeze) for play in plays for freeze in _freezes(play, found.steered)]
    if len(deaths) < _FEWEST_DEATHS:
        return found
    lag = int(np.median([at - begin for _, begin, at, _ in deaths]))
    lag *= lag >= _FROZEN  # Else the life goes first, and the freeze follows.
    dying = np.concatenate(
        [values[max(begin, at - lag) : at] if lag else values[at + 2 : end] for values, begin, at, end in deaths]
    )
    alive = np.concatenate([play.values[living(play, found.steered)] for play in plays])
    signs = []
    for number in range(alive.shape[1]) if len(dying) and len(alive) > len(dying) / 4 else ():
        own = dying[~np.isin(dying[:, number], alive[:, number]), number]
        if number not in found.steered and len(own) >= 0.9 * len(dying):
            signs.append((len(own), number, tuple(np.unique(own).tolist())))
    chosen = tuple(sign[1:] for sign in sorted(signs, reverse=True)[:_MOST_SIGNS])
    survived = [values[begin - 1] != values[end] for values, begin, _, end in deaths if end < len(values)]
    touched = set(np.flatnonzero(np.mean(survived, axis=0) > 0.9).tolist()) - {*found.pinned} if survived else set()
    uncontrolled = int(np.median([steps for play in plays for steps in play.uncontrolled] or [lag]))
    return found._replace(
        latched=tuple(number for number in found.latched if number not in touched),
        signs=chosen,
        lag=lag * bool(chosen),
        warning=max(0, uncontrolled - lag * bool(chosen)),
    )
