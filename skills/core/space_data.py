"""Gymnasium spaces as plain data, so that a saved policy needs no environment to load."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import spaces


def space_to_data(space: spaces.Space) -> list[Any]:
    """Nested lists, which compare with ==. Parts that no codec reads, such as text, keep only their place."""
    match space:
        case spaces.Dict():
            return ["dict", [[key, space_to_data(part)] for key, part in space.spaces.items()]]
        case spaces.Tuple():
            return ["tuple", [space_to_data(part) for part in space.spaces]]
        case spaces.Box():
            return ["box", _bound(space.low), _bound(space.high), list(space.shape), str(space.dtype)]
        case spaces.Discrete():
            return ["discrete", int(space.n), int(space.start)]
        case spaces.MultiDiscrete():
            return ["multi-discrete", space.nvec.tolist(), space.start.tolist(), str(space.dtype)]
        case spaces.MultiBinary():
            return ["multi-binary", list(space.shape)]
    return ["text"]


def space_from_data(data: list[Any]) -> spaces.Space:
    match data:
        case ["dict", parts]:
            return spaces.Dict([(key, space_from_data(part)) for key, part in parts])
        case ["tuple", parts]:
            return spaces.Tuple(map(space_from_data, parts))
        case ["box", low, high, shape, dtype]:
            return spaces.Box(np.full(shape, low, dtype), np.full(shape, high, dtype), dtype=dtype)
        case ["discrete", count, start]:
            return spaces.Discrete(count, start=start)
        case ["multi-discrete", counts, start, dtype]:
            return spaces.MultiDiscrete(counts, dtype, start=start)
        case ["multi-binary", shape]:
            return spaces.MultiBinary(shape)
    return spaces.Text(1)


def _bound(values: np.ndarray) -> Any:
    """One number where all are alike, as in an image."""
    distinct = np.unique(values)
    return distinct.item() if len(distinct) == 1 else values.tolist()
