"""A controller as a plain torch module, which needs nothing of a run."""

from __future__ import annotations

import copy

import numpy as np
import torch
from torch import Tensor, nn

from skills.control.encoder import EncodedNet, split
from skills.core.actions import ActionCodec
from skills.core.networks import MLP, ConvNet, Network, convolutions


class ControllerModule(nn.Module):
    """From a batch of `policy.inputs` to the environment's actions. `legal` [B, choices] is an action mask."""

    shift: Tensor
    scale: Tensor
    limit: Tensor
    low: Tensor
    high: Tensor
    centre: Tensor
    radius: Tensor

    def __init__(self, network: Network, moments: np.ndarray, actions: ActionCodec, squash: bool):
        """`moments` [3, I] holds each input's shift, scale and limit."""
        super().__init__()
        self.axes, self.shape, self.squash, self.size = actions.axes, actions.space.shape, squash, actions.size
        self.whole = np.dtype(actions.space.dtype).kind != "f"
        names = "shift", "scale", "limit", "centre", "radius", "low", "high"
        for name, values in zip(names, (*moments, *actions.affine()), strict=True):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.shapes: list[tuple[int, ...]] = []
        self.joint = isinstance(network, EncodedNet)  # Whether one encoder reads all the parts.
        self.encoders = nn.ModuleList()
        if isinstance(network, EncodedNet):
            self.shapes = network.shapes
            self.encoders.append(copy.deepcopy(network.module))
        elif isinstance(network, ConvNet):
            self.shapes = network.grids
            for grid, filters in zip(network.grids, network.filters_by_grid(), strict=True):
                self.encoders.append(_convolutions(grid, filters))
        self.head = _dense(network if isinstance(network, MLP) else network.head)
        self.eval()

    def forward(self, inputs: Tensor, legal: Tensor | None = None) -> Tensor:
        parts, rest = split(((inputs - self.shift) * self.scale).clamp(-self.limit, self.limit), self.shapes)
        if self.joint:
            parts = [self.encoders[0](*parts)]
        else:
            parts = [encoder(part) for encoder, part in zip(self.encoders, parts, strict=True)]
        output = self.head(torch.cat([*parts, rest], 1))
        if self.axes:
            scores = output[:, : self.axes[-1][1]]
            scores = scores if legal is None else scores.masked_fill(legal == 0, -torch.inf)
            action = torch.stack([scores[:, begin:end].argmax(1) for begin, end in self.axes], 1)
        else:
            action = output[:, : self.size].tanh() if self.squash else output[:, : self.size]
        action = (self.centre + self.radius * action).clamp(self.low, self.high).reshape(-1, *self.shape)
        return action.round().long() if self.whole else action


class _Quartered(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.tanh() / 4


def _holding(layer: nn.Module, weight: Tensor, bias: Tensor) -> nn.Module:
    layer.load_state_dict({"weight": weight.detach().clone().contiguous(), "bias": bias.detach().clone()}, assign=True)
    return layer


def _dense(network: MLP) -> nn.Sequential:
    layers: list[nn.Module] = []
    for weight, bias in network._split(network.weights):
        layers += [_holding(nn.Linear(len(weight), len(bias), device="meta"), weight.T, bias)]
        layers += [nn.ReLU() if network.activation == "relu" else nn.Tanh()]
    return nn.Sequential(*layers[:-1])


def _convolutions(grid: tuple[int, ...], filters: list[Tensor]) -> nn.Sequential:
    layers: list[nn.Module] = []
    pairs = iter(zip(filters[::2], filters[1::2], strict=True))
    for (outputs, kernel, stride), (weight, bias) in zip(convolutions(*grid[1:]), pairs, strict=False):
        layers += [
            _holding(nn.Conv2d(weight.shape[1], outputs, kernel, stride, device="meta"), weight, bias),
            nn.ReLU(),
        ]
    layers.append(nn.Flatten())
    for weight, bias in pairs:
        layers.append(_holding(nn.Linear(weight.shape[1], len(weight), device="meta"), weight, bias))
        layers += [nn.LayerNorm(len(weight), elementwise_affine=False), _Quartered()]
    return nn.Sequential(*layers)
