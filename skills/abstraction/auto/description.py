"""What a run has found out about its observation's variables. It is plain data, and is stored with the policy."""

from __future__ import annotations

from typing import Any, NamedTuple


class Window(NamedTuple):
    """A part of some planes or of a picture, which keeps the agent at its centre."""

    grid: int  # Which of the observation's.
    x: int | None  # The variables of that centre. Without them it is the whole, at up to 12 cells a side.
    y: int | None
    stride: float  # Between two of its cells.


class Description(NamedTuple):
    """Variables go by their numbers. After the observation's own comes one for each of the `one_hots`."""

    one_hots: tuple[tuple[int, int], ...] = ()  # Where each begins and ends.
    start: tuple[float, ...] = ()  # The values at a reset.
    steered: tuple[int, ...] = ()
    units: tuple[float, ...] = ()  # How far each of those moves in a step.
    width: float = 1.0  # Of a node, in such steps.
    latched: tuple[int, ...] = ()  # Whichever of these differ from their start are in the node. Most never will.
    pinned: tuple[int, ...] = ()  # Those of them that the user asked for.
    moving: tuple[int, ...] = ()  # They change by themselves, or at most steps.
    noise: tuple[int, ...] = ()
    # Workers see these from their start, over this spread; if it is 0, by the sign alone.
    scaled: tuple[tuple[int, float], ...] = ()
    coded: tuple[tuple[int, float, float, int], ...] = ()  # And these one-hot: the lowest value, the stride, the count.
    relative: tuple[tuple[int, int], ...] = ()  # And how far each of these is from the steered one at that place.
    idle: int | None = None  # The action that does nothing, among those that are kept.
    duplicates: tuple[int, ...] = ()  # Actions that are dropped.
    window: Window | None = None  # Workers see that too.
    rivals: tuple[int, ...] = ()  # Moving variables that hold still at rest. A failing edge may put one in the node.
    split: tuple[int, ...] = ()  # Those that it has. They are in the node as workers see them.
    memory: bool = False  # Whether the observation is a machine's memory, most of which means nothing.
    area: int | None = None  # The latched variable that names the room.
    tallies: tuple[int, ...] = ()  # Latched ones, such as a score, that search does not tell regions apart by.
    signs: tuple[tuple[int, tuple[float, ...]], ...] = ()  # While each of these has one of its values, the agent dies.
    lag: int = 0  # Steps from those signs to the loss of a life.
    warning: int = 0  # Steps from the loss of control to the first news of a death.
    # Workers see the distance to each: its byte, the place of the steered one, and their difference at a collision.
    hazards: tuple[tuple[int, int, int], ...] = ()
    most_hazards: int = 0  # The features have room for this many.

    @classmethod
    def from_plain(cls, plain: Any) -> Any:
        if plain is None:
            return None
        found = cls(*plain)
        return found._replace(window=found.window and Window(*found.window))
