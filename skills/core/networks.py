"""Networks whose weights are one flat tensor, so that an optimiser step or a target update is one call."""

from __future__ import annotations

import copy
import itertools
import math
import os
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, Literal, Self, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from skills.core import dense
from skills.core.errors import RunError
from skills.core.pixels import SMALLEST_SIDE
from skills.core.state import Stateful

Activation = Literal["relu", "tanh"]
Flat = TypeVar("Flat", Tensor, np.ndarray)
CPU = torch.device("cpu")
_NARROW = 50
_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_ONEDNN &= torch.backends.cpu.get_cpu_capability() == "AVX512"
_MATMUL: Any = getattr(torch.backends.mkldnn, "matmul", SimpleNamespace(fp32_precision=None))  # From torch 2.9.
_MATRIX_UNITS = hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("amx_bf16"))
_MATRIX_UNITS &= "ONEDNN_MAX_CPU_ISA" not in os.environ
_MANY_PIXELS = 2**19  # In a batch, from which convolutions gain by bfloat16.


def diverged(what: str) -> RunError:
    return RunError(
        f"Learning diverged: {what} became NaN or infinite, though the environment's values were finite. "
        "Start a run with lower learning rates, or with --normalize-observations and --normalize-returns."
    )


class MLP(Stateful):
    """A multilayer perceptron with a linear last layer. `sizes` runs from the input to the output.

    With `gain`, weights start orthogonal, and the last layer's are scaled by it. Otherwise they start as torch's do.
    """

    saved = ("weights",)

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Activation,
        rng: np.random.Generator,
        device: torch.device = CPU,
        gain: float | None = None,
    ):
        self.sizes, self.activation = tuple(sizes), activation
        pieces = []
        for depth, (inputs, outputs) in enumerate(itertools.pairwise(sizes), 2):
            if gain is None:
                pieces.append(rng.uniform(-1, 1, (inputs + 1) * outputs) / math.sqrt(inputs))
            else:
                scale = gain if depth == len(sizes) else math.sqrt(2)
                pieces += [scale * _orthogonal(inputs, outputs, rng).ravel(), np.zeros(outputs)]
        self._adopt(torch.tensor(np.concatenate(pieces), dtype=torch.float32, device=device, requires_grad=True))

    def __call__(self, x: Tensor, frozen: bool = False) -> Tensor:
        """[B, inputs] to [B, outputs]. With `frozen`, gradients reach `x` but not the weights."""
        weights = self.weights.detach() if frozen else self.weights
        if not x.is_cpu:
            return self._plain(x, weights)
        if torch.is_grad_enabled() and (weights.requires_grad or x.requires_grad):
            return _OneNode.apply(x, weights, self)
        return self._forward(x)[1]

    def plain(self, x: Tensor) -> Tensor:
        """The same function in ordinary operations: slower, but it has second derivatives."""
        return self._plain(x, self.weights)

    def _plain(self, x: Tensor, weights: Tensor) -> Tensor:
        *hidden, (last, last_bias) = self._split(weights)
        for weight, bias in hidden:
            x = getattr(torch, self.activation)(torch.addmm(bias, x, weight))
        return torch.addmm(last_bias, x, last)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The same function in numpy, whose calls cost least on the few rows that acting needs."""
        if self._arrays:
            x = dense.forward(self._arrays, x, self.activation)
        else:
            x = self(torch.as_tensor(x, device=self.weights.device), frozen=True).cpu().numpy()
        if not math.isfinite(x.sum()):
            raise diverged("the action")
        return x

    def frozen_copy(self) -> Self:
        twin = copy.copy(self)
        twin._adopt(self.weights.detach().clone())
        return twin

    def export(self) -> dict[str, Any]:
        """Plain data for `rebuild`, which later learning does not change."""
        return {"sizes": self.sizes, "activation": self.activation, "weights": self.weights.detach().cpu().clone()}

    @classmethod
    def rebuild(cls, exported: dict[str, Any]) -> Self:
        network = cls(exported["sizes"], exported["activation"], np.random.default_rng(0))
        network.load_state_dict(exported)
        return network

    def _adopt(self, weights: Tensor) -> None:
        self.weights = weights
        self._arrays = self._split(weights.detach().numpy()) if weights.is_cpu else []

    def _split(self, flat: Flat) -> list[tuple[Flat, Flat]]:
        """Views of each layer's weight [inputs, outputs] and bias [outputs]."""
        return dense.split(flat, itertools.pairwise(self.sizes))

    def _forward(self, x: Tensor) -> tuple[list[np.ndarray], Tensor]:
        """The input of each layer, and the output. Both passes are in numpy, whose calls cost far less than torch's."""
        inputs = [x.detach().numpy()]
        for weight, bias in self._arrays[:-1]:
            inputs.append(_layer(inputs[-1], weight, bias, self.activation))
        return inputs, torch.from_numpy(_layer(inputs[-1], *self._arrays[-1]))

    def _backward(
        self, inputs: list[np.ndarray], output_grad: Tensor, wants_x: bool, wants_weights: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        """The gradients of the input and of the weights, from each layer's input and the gradient of the output."""
        grad, flat = output_grad.numpy(), np.empty(self.weights.shape, np.float32)
        slots, ones = self._split(flat), np.ones(len(grad), np.float32)
        for depth in reversed(range(len(inputs))):
            x, (weight, _), (weight_grad, bias_grad) = inputs[depth], self._arrays[depth], slots[depth]
            if wants_weights:
                weight_grad[:], bias_grad[:] = _product(x.T, grad), ones.dot(grad)
            if depth or wants_x:
                grad = _product(grad, weight.T)
            if depth:
                grad *= x > 0 if self.activation == "relu" else 1 - x * x
        return torch.from_numpy(grad) if wants_x else None, torch.from_numpy(flat) if wants_weights else None


class _OneNode(torch.autograd.Function):
    """A whole MLP as one node of the autograd graph: at these sizes a node for each operation costs more than it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, network: MLP) -> Tensor:
        ctx.inputs, output = network._forward(x)
        ctx.network = network
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *ctx.network._backward(ctx.inputs, grad, *ctx.needs_input_grad[:2]), None


def _suits_onednn(left: np.ndarray, right: np.ndarray) -> bool:
    """oneDNN costs more to call than numpy, but with AVX-512 is two or three times as fast on large matrices."""
    return _ONEDNN and left.size * right.shape[1] >= 2**22 and min(*left.shape, right.shape[1]) >= 32


def _onednn(left: np.ndarray, right: np.ndarray, bias: Tensor | None, activation: str) -> np.ndarray:
    """A CPU with matrix units may round the factors to bfloat16. Sums, and the weights that are kept, stay float32."""
    linear, usual = torch.ops.mkldnn._linear_pointwise.default, _MATMUL.fp32_precision
    _MATMUL.fp32_precision = "bf16"
    try:
        return linear(torch.from_numpy(left), torch.from_numpy(right.T), bias, activation, [], "").numpy()
    finally:
        _MATMUL.fp32_precision = usual


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return _onednn(left, right, None, "none") if _suits_onednn(left, right) else left.dot(right)


def _layer(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, activation: str = "none") -> np.ndarray:
    if _suits_onednn(x, weight):
        return _onednn(x, weight, torch.from_numpy(bias), activation)
    x = x.dot(weight)
    x += bias
    if activation == "relu":
        torch.from_numpy(x).relu_()  # Several times faster than numpy's maximum.
    return np.tanh(x, out=x) if activation == "tanh" else x


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return q if rows >= columns else q.T


class ConvNet(Stateful):
    """Convolutions for each of the `grids` [C, H, W], under one MLP with ReLUs.

    An input [B, I] is the grids end to end, and then `sizes[0]` plain numbers, which go straight to the MLP. Images get
    the three layers of Mnih et al. (2015), and small planes the one of Young and Tian (2019). `gain` is the MLP's.

    With `narrow`, each grid's features are projected to 50 and normalised (Yarats et al., 2021), and then scaled to a
    length near 1. Any louder, and they drown the plain numbers: a vector, a critic's action, or a skill's code.
    """

    saved: ClassVar[tuple[str, ...]] = ("filters", "head")

    def __init__(
        self,
        grids: Sequence[Sequence[int]],
        sizes: Sequence[int],
        rng: np.random.Generator,
        device: torch.device = CPU,
        gain: float | None = None,
        narrow: bool = True,
    ):
        self.grids, self.sizes, self.narrow = [tuple(grid) for grid in grids], tuple(sizes), narrow
        self.widths = []  # How many features each grid gives.
        shapes: list[tuple[int, ...]] = []
        for channels, height, width in self.grids:
            for outputs, kernel, stride in convolutions(height, width):
                shapes.append((outputs, channels, kernel, kernel))
                channels, height, width = outputs, (height - kernel) // stride + 1, (width - kernel) // stride + 1
            shapes += [(_NARROW, channels * height * width)] if narrow else []
            self.widths.append(_NARROW if narrow else channels * height * width)
        filters = []
        for shape in shapes:
            bound = 1 / math.sqrt(math.prod(shape[1:]))
            weight, bias = rng.uniform(-bound, bound, shape), rng.uniform(-bound, bound, shape[0])
            # With He et al.'s (2015) scale and no bias, what is normalised comes from the picture, however sparse.
            filters += [math.sqrt(6) * weight, 0 * bias] if narrow else [weight, bias]
        self.filters = tuple(torch.tensor(f, dtype=torch.float32, device=device, requires_grad=True) for f in filters)
        self.head = MLP([sum(self.widths) + sizes[0], *sizes[1:]], "relu", rng, device, gain)

    def __call__(self, x: Tensor, frozen: bool = False) -> Tensor:
        """[B, I] to [B, outputs]. With `frozen`, gradients reach the plain numbers of `x` but not the weights."""
        return self.head(self._features(x, frozen), frozen)

    def plain(self, x: Tensor) -> Tensor:
        return self.head.plain(self._features(x, frozen=False))

    def predict(self, x: np.ndarray) -> np.ndarray:
        features = self._features(torch.as_tensor(x, device=self.head.weights.device), frozen=True)
        return self.head.predict(features.cpu().numpy())

    def filters_by_grid(self) -> list[list[Tensor]]:
        """For each grid, the weight and then the bias of each layer."""
        filters = iter(self.filters)
        depths = (len(convolutions(height, width)) + self.narrow for _, height, width in self.grids)
        return [list(itertools.islice(filters, 2 * depth)) for depth in depths]

    def frozen_copy(self) -> Self:
        twin = copy.copy(self)
        twin.filters, twin.head = tuple(f.detach().clone() for f in self.filters), self.head.frozen_copy()
        return twin

    def export(self) -> dict[str, Any]:
        filters = tuple(f.detach().cpu().clone() for f in self.filters)
        layout = {"grids": self.grids, "sizes": self.sizes, "narrow": self.narrow}
        return layout | {"filters": filters, "head": self.head.export()}

    @classmethod
    def rebuild(cls, exported: dict[str, Any]) -> Self:
        if "shape" in exported:  # As first released: one image, and nothing beside it.
            exported = exported | {"grids": [exported["shape"]], "sizes": (0, *exported["head"]["sizes"][1:])}
        network = cls(
            exported["grids"], exported["sizes"], np.random.default_rng(0), narrow=exported.get("narrow", False)
        )
        network.load_state_dict(exported)
        return network

    def _features(self, x: Tensor, frozen: bool) -> Tensor:
        features, end = [], 0
        for grid, filters in zip(self.grids, self.filters_by_grid(), strict=True):
            begin, end = end, end + math.prod(grid)
            weights = (tensor.detach() if frozen else tensor for tensor in filters)
            # Nothing learns from a pixel's gradient. With channels last, convolutions take a third less time.
            seen = x.detach()[:, begin:end].unflatten(1, grid).contiguous(memory_format=torch.channels_last)
            with torch.autocast("cpu", enabled=_MATRIX_UNITS and x.is_cpu and seen.numel() >= _MANY_PIXELS):
                for _, _, stride in convolutions(*grid[1:]):
                    seen = F.conv2d(seen, next(weights), next(weights), stride).relu_()
            seen = seen.float()
            if self.narrow:  # The weights are put in the features' order, since to reorder a large batch costs more.
                weight = next(weights).unflatten(1, seen.shape[1:]).permute(0, 2, 3, 1).flatten(1)
                seen = F.linear(seen.permute(0, 2, 3, 1).flatten(1), weight, next(weights))
                seen = F.layer_norm(seen, [_NARROW]).tanh() / 4
            features.append(seen.flatten(1))
        return torch.cat([*features, x[:, end:]], 1)


def convolutions(height: int, width: int) -> tuple[tuple[int, int, int], ...]:
    """The channels, kernel and stride of each layer."""
    if min(height, width) >= SMALLEST_SIDE:
        return (32, 8, 4), (64, 4, 2), (64, 3, 1)
    return ((16, 3, 1),)


Network = MLP | ConvNet


def new_network(
    grids: Sequence[Sequence[int]],
    sizes: Sequence[int],
    activation: Activation,
    rng: np.random.Generator,
    device: torch.device = CPU,
    gain: float | None = None,
    narrow: bool = True,
) -> Network:
    """A ConvNet if there are `grids`, and otherwise an MLP."""
    return ConvNet(grids, sizes, rng, device, gain, narrow) if grids else MLP(sizes, activation, rng, device, gain)


def rebuild(exported: dict[str, Any]) -> Network:
    return ConvNet.rebuild(exported) if "head" in exported else MLP.rebuild(exported)


def parameters(*networks: Network) -> list[Tensor]:
    return [
        p for net in networks for p in ([net.weights] if isinstance(net, MLP) else [*net.filters, net.head.weights])
    ]


def polyak(targets: Sequence[Network], sources: Sequence[Network], tau: float) -> None:
    """Moves frozen copies a share `tau` of the way to their sources."""
    for target, source in zip(parameters(*targets), parameters(*sources), strict=True):
        target.lerp_(source.detach(), tau)


def with_pullback(network: Network, x: Tensor) -> tuple[Tensor, Callable[[Tensor], Sequence[Any]]]:
    """The network's output, and a function from that output's gradient to those of `parameters(network)`.

    Where a loss has a gradient simple enough to write down, this saves the cost of autograd.
    """
    if isinstance(network, MLP) and x.is_cpu:
        inputs, output = network._forward(x)
        return output, lambda grad: network._backward(inputs, grad, wants_x=False, wants_weights=True)[1:]
    output = network(x)
    return output.detach(), lambda grad: torch.autograd.grad(output, parameters(network), grad)
