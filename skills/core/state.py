"""Saving and restoring objects that learn."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import torch


class Stateful:
    """Gives `state_dict` and `load_state_dict` to a class that names its changing attributes in `saved`.

    An attribute may be a tensor, a numpy generator, anything with those two methods, a tuple of such, or plain data.
    As in torch, a state shares memory with its object.
    """

    saved: ClassVar[tuple[str, ...]]

    def state_dict(self) -> dict[str, Any]:
        return {name: _state(getattr(self, name)) for name in self.saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self.saved:
            setattr(self, name, _restore(getattr(self, name), state[name]))


def _state(part: Any) -> Any:
    if isinstance(part, tuple):
        return tuple(map(_state, part))
    if isinstance(part, np.random.Generator):
        return part.bit_generator.state
    return part.state_dict() if hasattr(part, "state_dict") else part


def _restore(part: Any, state: Any) -> Any:
    if isinstance(part, tuple):
        return tuple(_restore(*pair) for pair in zip(part, state, strict=True))
    if isinstance(part, np.random.Generator):
        part.bit_generator.state = state
    elif isinstance(part, torch.Tensor):
        part.detach().copy_(state)  # In place, because optimisers and views hold on to it.
    elif hasattr(part, "load_state_dict"):
        part.load_state_dict(state)
    else:
        return state
    return part
