"""Sorts variables by how they answer to actions. Shapes: S states, A actions, T steps, V variables."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from skills.abstraction.auto import bodies, memory, steering
from skills.abstraction.auto.description import Description, Window
from skills.abstraction.auto.steering import HOLD, Probes
from skills.abstraction.auto.variables import MANY, Variable

_MOST_RELATIVE, _MOST_LEVELS, _FEW_LEVELS = 6, 16, 4
_WIDTH = 3  # Of a node, in steps.
_FLICKER = 0.08  # A variable that changes at more of the steps than this is not latched.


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
    probes: Probes, variables: Sequence[Variable], width: float | None, pinned: Sequence[int], excluded: Sequence[int]
) -> Description:
    """Variables that are `excluded` stay out of nodes, and those that are `pinned` are in them whole."""
    branches, numbers = probes.branches, range(len(variables))
    seen = np.concatenate([branches[~np.isnan(branches[..., 0])], *probes.rests])
    steps = np.diff(branches[probes.strides == 1], axis=2)
    changes = np.concatenate(
        [0 * seen[:1], steps[~np.isnan(steps[..., 0])], *(np.diff(r, axis=0) for r in probes.rests)]
    )
    smooth = memory.smoothness(seen, changes) if memory.is_memory(seen) else None
    pushes, barred = steering.Pushes(probes, seen), {*pinned, *excluded}
    steered, units = steering.steered(pushes, barred) if smooth is None else memory.axes(pushes, smooth, barred)
    if probes.walks is not None and (drifting := bodies.drifters(probes.walks, barred))[0]:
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
        (n, max(float(np.ptp(levels[n])) / 2, 64.0 * (whole and len(variables) > MANY)) * (n not in latched or whole))
        for n in shown
        if not variables[n].values
    ]
    resting = np.nan_to_num(
        np.abs(np.diff(branches[probes.strides == 1, probes.quiet, : 1 + HOLD][..., steered], axis=1)) / units
    )
    idle = probes.quiet if steered and np.mean(resting.max(axis=2) > 0.5) < 0.5 else None
    if width is None:  # The shared DQN looks two nodes ahead, and must see a jump's end and a repeat of it from there.
        coasts = idle is not None and smooth is None  # With no idle action, the agent cannot let go.
        width = max(_WIDTH, 2 + 2 * steering.coasting(probes, steered, units)) if coasts else _WIDTH
    duplicates = _duplicates(probes, smooth is not None)
    if smooth is None:
        relative = _relative(variables, steered, sorted(shown, key=lambda n: not moving[n]), levels)
    else:
        coded += memory.clock_codes(changes)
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
        most_hazards=memory.HAZARDS * (smooth is not None and bool(steered)),
    )


def window(found: Description, variables: Sequence[Variable], grid_starts: Sequence[int]) -> Window | None:
    """Around the first thing in a picture or in planes that is steered, or else all of the first ones."""
    for number, unit in zip(found.steered, found.units, strict=True):
        if axis := variables[number].axis:
            x = number - (axis == "y")
            return Window(int(np.searchsorted(grid_starts, number)) - 1, x, x + 1, max(1.0, unit))
    return Window(0, None, None, 1.0) if grid_starts else None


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
        and (variables <= MANY or variable.axis)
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
