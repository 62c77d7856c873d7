"""A user's torch module, given as an instance or as whatever makes one."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from skills.core.errors import InputError, describe


def instantiate(
    source: Any, arguments: Sequence[Any], examples: Sequence[Tensor], seed: int, name: str, cure: str
) -> tuple[nn.Module, Tensor]:
    """A module of its own, on the CPU and in eval mode, and its output on `examples`, which also size lazy layers."""
    with torch.random.fork_rng(devices=()), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        try:
            module = copy.deepcopy(source) if isinstance(source, nn.Module) else source(*arguments)
            output = module.cpu().float().eval()(*examples)
        except Exception as error:
            raise InputError(f"The {name} failed with {describe(error).rstrip('.')}. {cure}") from error
    if not isinstance(output, Tensor) or output.dtype != torch.float32:
        raise InputError(f"The {name} gave a {getattr(output, 'dtype', type(output).__name__)}, not floats. {cure}")
    return module, output
