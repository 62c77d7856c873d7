"""An observation as a list of named numbers, among which a run looks for its position and its progress."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from skills.core.errors import EnvError, InputError
from skills.core.pixels import PixelCodec, as_planes, is_image, is_planes
from skills.core.spaces import Keys, leaves, part_at

COLOURS = 64  # An image's are cut to four levels of red, green and blue.
MEASURES = ("count", "x", "y")
MANY = 64  # Variables, as in a memory or a picture, where most are copies or are of no use.
_MOST = 4096


class Variable(NamedTuple):
    name: str  # A Python expression of `obs`. The functions `colour` and `plane` are those of `words._HELPERS`.
    values: range | None = None  # If its space is discrete.
    axis: str = ""  # "x" or "y", for the centre of something in a picture.


class Variables:
    """A picture gives three for each colour, and planes three for each plane: its cells' count, and their centre."""

    def __init__(self, space: spaces.Space):
        self.all: list[Variable] = []
        self._parts: list[tuple[Keys, PixelCodec | bool]] = []  # True stands for planes.
        self.grid_starts: list[int] = []  # The first variable of each picture, and of each set of planes.
        for path, leaf in leaves(space):
            name = "obs" + "".join(f"[{key!r}]" for key in path)
            self.grid_starts += [len(self.all)] * (is_image(leaf) or is_planes(leaf))
            if is_image(leaf):
                self._parts.append((path, PixelCodec(leaf, 128, grey=False)))
                self.all += _measures(f"colour({name}, '{colour_name(colour)}'" for colour in range(COLOURS))
            elif is_planes(leaf):
                self._parts.append((path, True))
                self.all += _measures(f"plane({name}, {n}" for n in range(len(as_planes(np.zeros(leaf.shape or ())))))
            else:
                self._parts.append((path, False))
                self.all += _numbers(name, leaf)
        if not 0 < len(self.all) <= _MOST:
            raise InputError(
                f"--abstraction auto reads from 1 to {_MOST:,} numbers, and an observation has {len(self.all):,}. "
                "Wrap the environment, or pass an abstraction of your own."
            )

    def read(self, obs: Any) -> tuple[np.ndarray, list[np.ndarray]]:
        """The values, and each picture or set of planes as [C, H, W]."""
        parts, grids = [], []
        for path, kind in self._parts:
            value = part_at(obs, path)
            if kind is True:
                grids.append(as_planes(np.asarray(value)))
                parts.append(_of_planes(grids[-1]))
            elif kind:
                frame = kind.encode(value)  # Of a stack, the last is read.
                grids.append(frame[-3:] >> 6 if len(frame) % 3 == 0 else frame[[-1] * 3] >> 6)
                parts.append(_of_colours(*grids[-1]))
            else:
                parts.append(np.ravel(value))
        values = np.concatenate(parts, dtype=np.float64)
        if len(values) != len(self.all):
            raise EnvError(
                f"The environment gave the observation {obs!r:.200}, which is outside its observation_space."
            )
        return values, grids


def colour_name(colour: int) -> str:
    return "#" + "".join("26ae"[colour >> shift & 3] for shift in (4, 2, 0))


def _measures(calls: Any) -> list[Variable]:
    return [Variable(f"{call}, '{what}')", axis=what * (what != "count")) for call in calls for what in MEASURES]


def _numbers(name: str, leaf: Any) -> list[Variable]:
    if not isinstance(leaf, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        raise InputError(
            f"Observations of type {type(leaf).__name__} are not supported. Wrap the environment to give numbers."
        )
    names = [name + (str(list(index)) if index else "") for index in np.ndindex(leaf.shape or ())]
    if isinstance(leaf, spaces.Box):
        return [Variable(own) for own in names]
    counts = np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else getattr(leaf, "nvec", np.full(leaf.shape, 2)))
    starts = np.broadcast_to(np.ravel(getattr(leaf, "start", 0)), counts.shape)
    return [Variable(own, range(start, start + count)) for own, start, count in zip(names, starts, counts, strict=True)]


def _of_colours(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    colours = (red * 16 + green * 4 + blue).ravel().astype(np.intp)
    return _centres(np.array([np.bincount(colours, weights, COLOURS) for weights in _moments(red.shape)]).T)


def _of_planes(planes: np.ndarray) -> np.ndarray:
    return _centres(planes.reshape(len(planes), -1).dot(_moments(planes.shape[1:]).T))


@functools.cache
def _moments(shape: tuple[int, ...]) -> np.ndarray:
    """[3, H * W]: for each cell 1, its column and its row."""
    rows, columns = np.indices(shape, float).reshape(2, -1)
    return np.array((np.ones_like(rows), columns, rows))


def _centres(sums: np.ndarray) -> np.ndarray:
    """From each thing's sums of the moments [N, 3], its count and its centre."""
    sums[:, 1:] /= sums[:, :1] + (sums[:, :1] == 0)
    return sums.ravel()
