"""Sorts variables by how they answer to actions. Shapes: S states, A actions, T steps, V variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skills.abstraction.auto import bodies, memory
from skills.abstraction.auto.description import Description, Window
from skills.abstraction.auto.variables import Variable

HOLD, REST = 4, 4  # Steps in a branch: of its action, and then of the quietest one.
_MOST_STEERED, _MOST_RELATIVE, _MOST_LEVELS, _FEW_LEVELS = 6, 6, 16, 4
_MANY = 64  # Variables, as in a memory or a picture, where most are copies or are of no use.
_WIDEST = 1000  # Steps that a position spans in the probes. A variable with a wider range was only jolted.
_SWAYED = 0.2  # The share of states in which an action must push a variable, if not always the same way.
_SURE = 3.5  # Standard errors by which a push must stand out.
_FLICKER = 0.08  # A variable that changes at more of the steps than this is not latched.


class Probes(NamedTuple):
    start: np.ndarray  # [V], at a reset.
    branches: np.ndarray  # [S, A, 1 + HOLD + REST, V]. NaN follows a death or an end.
    rests: list[np.ndarray]  # Each [T, V], under the quietest action.
    quiet: int  # That action.
    exact: bool  # Whether the branches of a state began in it, with the same seed.
    strides: np.ndarray  # [S]: the steps between two rows of a state's branches.
    walks: np.ndarray | None = None  # For a body, as `drifters` takes them.


def quietest(branches: np.ndarray) -> int:
    """The action that changes least. What changes by itself counts alike for all."""
    sizes = np.abs(np.diff(branches, axis=2))
    if memory.is_memory(np.nan_to_num(branches[:, 0, 0])):  # A byte's change has no size. The first near-tie wins.
        counts = np.count_nonzero(sizes, axis=(0, 2, 3))
        return int(np.argmax(counts <= 1.03 * counts.min()))
    sizes = np.nan_to_num(sizes / (np.nan_to_num(sizes).max(axis=(0, 1, 2)) + 1e-30), nan=1.0)
    return int(sizes.sum(axis=(0, 2, 3)).round(6).argmin())


def one_hots(seen: np.ndarray, variables: Sequence[Variable]) -> tuple[tuple[int, int], ...]:
    """The runs of flags in seen [N, V] of which exactly one is always set, and at least three have been."""
    flags = np.isin(seen, (0, 1)).all(axis=0) & np.array([not one.name.endswith(")") for one in variables])
    groups, begin = [], 0
    while begin < len(flags):
        end = begin
        while end < len(flags) and flags[end] and seen[:, begin : end + 1].sum(axis=1).max() <= 1:
            end += 1
        whole = seen[:, begin:end].sum(axis=1).min() == 1 and seen[:, begin:end].any(axis=0).sum() >= 3
        groups += [(begin, end)] * bool(whole)
        begin = end if whole else begin + 1
    return tuple(groups)


def analyse(
    probes: Probes, variables: Sequence[Variable], width: float, pinned: Sequence[int], excluded: Sequence[int]
) -> Description:
    """Variables that are `excluded` stay out of nodes, and those that are `pinned` are in them whole."""
    branches, numbers = probes.branches, range(len(variables))
    seen = np.concatenate([branches[~np.isnan(branches[..., 0])], *probes.rests])
    steps = np.diff(branches[probes.strides == 1], axis=2)
    changes = np.concatenate(
        [0 * seen[:1], steps[~np.isnan(steps[..., 0])], *(np.diff(r, axis=0) for r in probes.rests)]
    )
    smooth = memory.smoothness(seen, changes) if memory.is_memory(seen) else None
    steered, units = _steered(probes, seen, {*pinned, *excluded}, smooth)
    if probes.walks is not None and (drifting := bodies.drifters(probes.walks, {*pinned, *excluded}))[0]:
        steered, units = drifting
    at_rest = np.concatenate([changes[:0], *(_while_still(path, steered, units) for path in probes.rests)])
    restless = (at_rest != 0).sum(axis=0) >= 2
    moving = restless | ((changes != 0).mean(axis=0) > _FLICKER)
    levels = [np.unique(column) for column in seen.T]
    # White noise differs from its last value as much as from any other.
    noise = [
        n
        for n in numbers
        if len(levels[n]) > len(seen) / 50 + _MOST_LEVELS and changes[:, n].var() > 1.3 * seen[:, n].var()
    ]
    others = [n for n in numbers if n not in steered]
    # What each reset draws anew, such as a goal, would make every episode's nodes new.
    drawn = [n for n in others if len(levels[n]) > _MOST_LEVELS and (levels[n] % 1).any()]
    latched = [n for n in others if n in pinned or not (moving[n] or variables[n].axis or n in (*excluded, *drawn))]
    shown = [n for n in others if n not in noise and not (variables[n].axis and len(levels[n]) == 1)]
    coded = [code for n in shown if (code := _code(n, variables[n], levels[n], len(variables)))]
    whole = bool((seen % 1 == 0).all())
    scaled = [
        (n, max(float(np.ptp(levels[n])) / 2, 64.0 * (whole and len(variables) > _MANY)) * (n not in latched or whole))
        for n in shown
        if not variables[n].values
    ]
    resting = np.nan_to_num(
        np.abs(np.diff(branches[probes.strides == 1, probes.quiet, : 1 + HOLD][..., steered], axis=1)) / units
    )
    idle = probes.quiet if steered and np.mean(resting.max(axis=2) > 0.5) < 0.5 else None
    duplicates = _duplicates(probes, smooth is not None)
    if smooth is None:
        relative = _relative(variables, steered, sorted(shown, key=lambda n: not moving[n]), levels)
    else:
        gliders = memory.gliders(smooth, [n for n in shown if restless[n]])
        relative = tuple((number, place) for number in gliders for place in range(min(2, len(steered))))
    # A lever stays as it was left. What runs its course, as a jump does, is the worker's to deal with.
    runs_on = restless | np.nan_to_num(np.diff(branches[:, :, HOLD:], axis=2)).any(axis=(0, 1, 2))
    rivals = [n for n in shown if n not in (*latched, *excluded) and not runs_on[n] and len(levels[n]) <= _FEW_LEVELS]
    return Description(
        start=tuple(probes.start.tolist()),
        steered=tuple(steered),
        units=tuple(units),
        width=width,
        latched=tuple(latched),
        pinned=tuple(pinned),
        moving=tuple(n for n in others if moving[n] and n not in noise and n not in latched),
        noise=tuple(n for n in noise if n in others),
        scaled=tuple(scaled),
        coded=tuple(coded),
        relative=relative,
        idle=None if idle is None else idle - sum(action < idle for action in duplicates),
        duplicates=duplicates,
        rivals=tuple(n for n in rivals if smooth is None and not variables[n].axis),
        memory=smooth is not None,
    )


def window(found: Description, variables: Sequence[Variable], grid_starts: Sequence[int]) -> Window | None:
    """Around the first thing in a picture or in planes that is steered, or else all of the first ones."""
    for number, unit in zip(found.steered, found.units, strict=True):
        if axis := variables[number].axis:
            x = number - (axis == "y")
            return Window(int(np.searchsorted(grid_starts, number)) - 1, x, x + 1, max(1.0, unit))
    return Window(0, None, None, 1.0) if grid_starts else None


def _steered(
    probes: Probes, seen: np.ndarray, barred: set[int], smooth: np.ndarray | None
) -> tuple[list[int], list[float]]:
    """Those that some action pushes one way, in small steps, to where they stay. Each comes with its step's size.

    `smooth` is given for a memory, where the best two stand for the screen's axes unless a third is as good.
    """
    moves = probes.branches - probes.branches[:, :, :1]
    # Against the quietest branch, whatever does not depend on the action cancels.
    apart = moves - moves[:, probes.quiet, None]
    for step in range(HOLD, apart.shape[2]):  # An episode that ends at rest leaves things as they last were.
        apart[:, :, step] = np.where(np.isnan(apart[:, :, step]), apart[:, :, step - 1], apart[:, :, step])
    apart = np.nan_to_num(apart)
    apart *= np.abs(apart) > 1e-4 * np.ptp(seen, axis=0)
    pushed, stayed = np.sign(apart[:, :, HOLD]), np.sign(apart[:, :, -1])
    lasts = np.abs(apart[:, :, -1]) >= 0.2 * np.abs(apart[:, :, HOLD])  # A speed fades, and keeps its sign.
    signs = np.where((pushed == stayed) & lasts, stayed, 0)
    sureness = np.abs(signs.sum(axis=0)) / np.sqrt(np.maximum(1, np.abs(pushed).sum(axis=0)))
    # A position goes on changing while the action is held. A flag, such as the way that the agent faces, does not.
    onward = (np.abs(apart[:, :, HOLD]) > 1.2 * np.abs(apart[:, :, HOLD // 2])).sum(axis=(0, 1))
    scores = sureness.max(axis=0) * (onward > 0.2 * np.abs(pushed).sum(axis=(0, 1)))
    # Where branches began apart, chance alone makes differences, so the push is measured against those.
    enough = _SURE if not probes.exact else min(_SURE - 1, 0.4 * len(moves) ** 0.5)
    merits = scores * (scores > enough)
    if smooth is None and probes.exact:
        # Which way an action pushes may depend on the state, as on a heading. Such a variable must hold still at rest,
        # unless nothing else is steered.
        swayed = np.abs(signs).mean(axis=0).max(axis=0) * (onward > 0.2 * np.abs(pushed).sum(axis=(0, 1)))
        still = ~np.nan_to_num(moves[:, probes.quiet]).any(axis=(0, 1))
        merits = np.where(merits, merits, swayed * (swayed > _SWAYED) * (still | (not merits.any())))
    elif smooth is not None:
        shares = onward / np.maximum(1, np.abs(pushed).sum(axis=(0, 1)))
        pushes = pushed.sum(axis=0) / np.sqrt(np.maximum(1, np.abs(pushed).sum(axis=0)))
        both_ways = (pushes.max(axis=0) > enough) & (pushes.min(axis=0) < -enough)
        merits *= smooth * shares * (shares > 0.4) * (1 + both_ways)
    steered: list[int] = []
    units, quick = [], probes.strides == 1
    for number in np.argsort(-merits, kind="stable")[: np.count_nonzero(merits)].tolist():
        if smooth is not None and merits[number] < (0.9 if len(steered) >= 2 else 0.1) * merits.max():
            break
        copies = any(_alike(signs[..., number], signs[..., other], seen.shape[1] > _MANY) for other in steered)
        own = apart if probes.exact and scores[number] > enough else moves
        path = own[quick, sureness[:, number].argmax(), : 1 + HOLD, number]
        sizes = np.abs(np.diff(path)) if smooth is None else np.array([memory.UNIT])
        sizes = sizes[sizes > 0]
        if number in barred or copies or not sizes.size or len(steered) == _MOST_STEERED:
            continue
        unit = float(np.median(sizes[sizes >= 0.3 * np.quantile(sizes, 0.9)]))
        if 2.5 * unit < np.ptp(seen[:, number]) < _WIDEST * unit:
            steered.append(number)
            units.append(unit)
    order = np.argsort(steered) if smooth is None else np.arange(len(steered))
    return [steered[n] for n in order], [units[n] for n in order]


def _alike(one: np.ndarray, other: np.ndarray, among_many: bool) -> bool:
    """Whether the pushes [S, A] of two variables agree. Among many, it is enough that they do for the mean state."""
    if among_many:
        one, other = one.mean(axis=0), other.mean(axis=0)
    return bool(abs(np.vdot(one, other)) > 0.8 * np.linalg.norm(one) * np.linalg.norm(other))


def _while_still(path: np.ndarray, steered: list[int], units: list[float]) -> np.ndarray:
    """The changes along a path, at the steps where the position neither moves nor has just moved."""
    changes = np.diff(path, axis=0)
    still = (np.abs(changes[:, steered]) < np.array(units) / 2).all(axis=1)
    return changes[1:][still[1:] & still[:-1]]


def _code(number: int, variable: Variable, levels: np.ndarray, variables: int) -> tuple[int, float, float, int] | None:
    """A one-hot code for a discrete variable, and among few variables for one that takes a few evenly spaced values."""
    if variable.values:
        return number, variable.values.start, 1, len(variable.values)
    strides = np.diff(levels)
    if (
        2 < len(levels) <= _MOST_LEVELS
        and (variables <= _MANY or variable.axis)
        and np.ptp(strides) < 0.05 * strides.min()
    ):
        return number, float(levels[0]), float(strides.mean()), len(levels)
    return None


def _relative(
    variables: Sequence[Variable], steered: list[int], others: list[int], levels: list[np.ndarray]
) -> tuple[tuple[int, int], ...]:
    """Pairs that may be in the same units: centres on one axis, discrete values of one range, or whole numbers."""

    def alike(one: int, other: int) -> bool:
        if variables[one].axis or variables[one].values or variables[other].axis or variables[other].values:
            return variables[one][1:] == variables[other][1:]
        whole = all((levels[n] % 1 == 0).all() for n in (one, other))
        return (
            whole and len(levels[one]) > 4 and levels[one][0] < levels[other][-1] and levels[other][0] < levels[one][-1]
        )

    return tuple((one, place) for one in others for place, own in enumerate(steered) if alike(one, own))[
        :_MOST_RELATIVE
    ]


def _duplicates(probes: Probes, of_memory: bool) -> tuple[int, ...]:
    """An action that has done nothing so far is kept, since it may act on things that lie further on."""
    branches = probes.branches
    if not probes.exact or len(branches) < 30:
        return ()
    if of_memory:
        return memory.covered_actions(branches, probes.quiet)
    effects = [branches[:, action].tobytes() for action in range(branches.shape[1])]
    return tuple(n for n, effect in enumerate(effects) if effect in effects[:n] and effect != effects[probes.quiet])
