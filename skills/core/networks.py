"""Networks whose weights are one flat tensor, so that an optimiser step or a target update is one call."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from skills.core.errors import RunError
from skills.core.state import Stateful

Activation = Literal["relu", "tanh"]
Flat = TypeVar("Flat", Tensor, np.ndarray)
CPU = torch.device("cpu")
_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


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
            return self.plain(x, weights)
        if torch.is_grad_enabled() and (weights.requires_grad or x.requires_grad):
            return _OneNode.apply(x, weights, self)
        return self._forward(x)[1]

    def plain(self, x: Tensor, weights: Tensor) -> Tensor:
        """The same function of any `weights`, in ordinary operations: slower, but it has second derivatives."""
        *hidden, (last, last_bias) = self._split(weights)
        for weight, bias in hidden:
            x = getattr(torch, self.activation)(torch.addmm(bias, x, weight))
        return torch.addmm(last_bias, x, last)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The same function in numpy, whose calls cost least on the few rows that acting needs."""
        if self._arrays:
            *hidden, (last, last_bias) = self._arrays
            for weight, bias in hidden:
                x = x.dot(weight) + bias
                x = np.tanh(x) if self.activation == "tanh" else np.maximum(x, 0)
            x = x.dot(last) + last_bias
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
        layers, end = [], 0
        for inputs, outputs in itertools.pairwise(self.sizes):
            begin, end = end, end + (inputs + 1) * outputs
            layers.append((flat[begin : end - outputs].reshape(inputs, outputs), flat[end - outputs : end]))
        return layers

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
    """oneDNN costs more to call than numpy, but on large matrices is up to twice as fast."""
    return _ONEDNN and left.size * right.shape[1] >= 2**21 and min(*left.shape, right.shape[1]) >= 32


def _onednn(left: np.ndarray, right: np.ndarray, bias: Tensor | None, activation: str) -> np.ndarray:
    linear = torch.ops.mkldnn._linear_pointwise.default
    return linear(torch.from_numpy(left), torch.from_numpy(right.T), bias, activation, [], "").numpy()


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
    """The convolutions of Mnih et al. (2015) under an MLP, for uint8 images [B, C, H, W] at least 36 pixels a side."""

    saved = ("filters", "head")
    _LAYERS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # Channels, kernel, stride.

    def __init__(
        self, shape: Sequence[int], sizes: Sequence[int], rng: np.random.Generator, device: torch.device = CPU
    ):
        self.shape = channels, height, width = tuple(shape)
        filters = []
        for outputs, kernel, stride in self._LAYERS:
            bound = 1 / math.sqrt(channels * kernel**2)
            filters += [rng.uniform(-bound, bound, size) for size in ((outputs, channels, kernel, kernel), outputs)]
            channels, height, width = outputs, (height - kernel) // stride + 1, (width - kernel) // stride + 1
        self.filters = tuple(torch.tensor(f, dtype=torch.float32, device=device, requires_grad=True) for f in filters)
        self.head = MLP([channels * height * width, *sizes], "relu", rng, device)

    def __call__(self, images: Tensor) -> Tensor:
        return self.head(self._features(images))

    def predict(self, images: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            features = self._features(torch.as_tensor(images, device=self.filters[0].device))
        return self.head.predict(features.cpu().numpy())

    def frozen_copy(self) -> Self:
        twin = copy.copy(self)
        twin.filters, twin.head = tuple(f.detach().clone() for f in self.filters), self.head.frozen_copy()
        return twin

    def export(self) -> dict[str, Any]:
        filters = tuple(f.detach().cpu().clone() for f in self.filters)
        return {"shape": self.shape, "filters": filters, "head": self.head.export()}

    @classmethod
    def rebuild(cls, exported: dict[str, Any]) -> Self:
        network = cls(exported["shape"], exported["head"]["sizes"][1:], np.random.default_rng(0))
        network.load_state_dict(exported)
        return network

    def _features(self, images: Tensor) -> Tensor:
        x = images / 255
        for weight, bias, (_, _, stride) in zip(self.filters[::2], self.filters[1::2], self._LAYERS, strict=True):
            x = F.conv2d(x, weight, bias, stride).relu_()
        return x.flatten(1)


def parameters(*networks: MLP | ConvNet) -> list[Tensor]:
    return [
        p for net in networks for p in ([net.weights] if isinstance(net, MLP) else [*net.filters, net.head.weights])
    ]


def polyak(targets: Sequence[MLP | ConvNet], sources: Sequence[MLP | ConvNet], tau: float) -> None:
    """Moves frozen copies a share `tau` of the way to their sources."""
    for target, source in zip(parameters(*targets), parameters(*sources), strict=True):
        target.lerp_(source.detach(), tau)


def with_pullback(network: MLP | ConvNet, x: Tensor) -> tuple[Tensor, Callable[[Tensor], Sequence[Any]]]:
    """The network's output, and a function from that output's gradient to those of `parameters(network)`.

    Where a loss has a gradient simple enough to write down, this saves the cost of autograd.
    """
    if isinstance(network, MLP) and x.is_cpu:
        inputs, output = network._forward(x)
        return output, lambda grad: network._backward(inputs, grad, wants_x=False, wants_weights=True)[1:]
    output = network(x)
    return output.detach(), lambda grad: torch.autograd.grad(output, parameters(network), grad)
