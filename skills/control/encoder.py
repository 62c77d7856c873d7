"""A user's torch module as the first part of a controller's networks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from skills.core.errors import InputError
from skills.core.networks import CPU, MLP, ConvNet
from skills.core.user_modules import instantiate

Shape = tuple[int, ...]


class EncodedNet(ConvNet):
    """As a ConvNet, with the user's `encoder` for its convolutions. Its trainable parameters are the `filters`.

    The encoder reads the `grids`, and the first `plain` of the numbers. Any others, such as a critic's action, go
    straight to the MLP. It runs in eval mode, so its buffers never change.
    """

    saved = ("fixed",)

    def __init__(
        self,
        encoder: Any,
        grids: Sequence[Sequence[int]],
        plain: int,
        sizes: Sequence[int],
        rng: np.random.Generator,
        device: torch.device = CPU,
        gain: float | None = None,
    ):
        self.grids, self.plain_size, self.sizes = [tuple(grid) for grid in grids], plain, tuple(sizes)
        self.shapes = [*self.grids, *[(plain,)] * bool(plain)]
        self.module, width = _make(encoder, self.shapes, int(rng.integers(2**62)))
        tensors = dict(self.module.to(device).named_parameters()) | dict(self.module.named_buffers())
        self._names = [name for name, tensor in tensors.items() if tensor.requires_grad]
        self.filters = tuple(tensors[name] for name in self._names)
        self.fixed = tuple(tensor.detach() for tensor in tensors.values() if not tensor.requires_grad)
        self.head = MLP([width + sizes[0] - plain, *sizes[1:]], "relu", rng, device, gain)

    def export(self) -> dict[str, Any]:
        filters, fixed = (tuple(one.detach().cpu().clone() for one in own) for own in (self.filters, self.fixed))
        layout = {"grids": self.grids, "plain": self.plain_size, "sizes": self.sizes}
        return layout | {"filters": filters, "fixed": fixed, "head": self.head.export()}

    @classmethod
    def with_encoder(cls, exported: dict[str, Any], encoder: Any) -> Self:
        network = cls(encoder, exported["grids"], exported["plain"], exported["sizes"], np.random.default_rng(0))
        network.load_state_dict(exported)
        return network

    def load_state_dict(self, state: dict[str, Any]) -> None:
        stored, own = (
            [tuple(one.shape) for one in tensors]
            for tensors in ((*state["filters"], *state["fixed"]), (*self.filters, *self.fixed))
        )
        if stored != own or state["head"]["weights"].shape != self.head.weights.shape:
            raise InputError("The encoder is not of the shape that this run learned with. Give the same one.")
        super().load_state_dict(state)

    def _features(self, x: Tensor, frozen: bool) -> Tensor:
        parts, rest = split(x, self.shapes)
        weights = dict(zip(self._names, (one.detach() if frozen else one for one in self.filters), strict=True))
        features = torch.func.functional_call(self.module, weights, tuple(part.detach() for part in parts))
        return torch.cat([features, rest], 1)


def split(x: Tensor, shapes: Sequence[Shape]) -> tuple[list[Tensor], Tensor]:
    """The parts [B, *shape] that inputs [B, I] begin with, and the rest."""
    sizes = [math.prod(shape) for shape in shapes]
    *parts, rest = x.split([*sizes, x.shape[1] - sum(sizes)], 1)
    return [part.unflatten(1, shape).contiguous() for part, shape in zip(parts, shapes, strict=True)], rest


def _make(encoder: Any, shapes: Sequence[Shape], seed: int) -> tuple[nn.Module, int]:
    """A module of its own for one network, and how many features it gives."""
    inputs = " and ".join(str(["batch", *shape]).replace("'", "") for shape in shapes)
    cure = f"Give a torch module from {inputs} to [batch, features], or a class that makes one from each input's shape."
    module, output = instantiate(encoder, shapes, [torch.zeros(3, *shape) for shape in shapes], seed, "encoder", cure)
    if output.ndim != 2 or len(output) != 3 or not output.shape[1]:
        raise InputError(f"The encoder gave the shape {list(output.shape)} for a batch of 3. {cure}")
    trainable = [one for one in module.parameters() if one.requires_grad]
    ones = torch.ones_like(output)
    gradients = torch.autograd.grad(output, trainable, ones, allow_unused=True) if output.requires_grad else ()
    for one, gradient in itertools.zip_longest(trainable, gradients):  # A pretrained module may have a spare head.
        one.requires_grad_(gradient is not None)
    return module, output.shape[1]
