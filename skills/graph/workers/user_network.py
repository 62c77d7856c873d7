"""A user's torch module as the network of every DQN. Each worker's trainable parameters are one flat vector."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skills.core.errors import InputError
from skills.core.user_modules import instantiate
from skills.graph.workers.network import Weights


class UserArchitecture:
    """`network` is a module, from whose weights every worker starts, or makes one from (inputs, actions).

    It runs in eval mode, and its buffers and frozen parameters are the same for all workers.
    """

    def __init__(self, network: Any, inputs: int, actions: int):
        self._network, self._inputs, self._actions = network, inputs, actions
        self._module = self._make(0)
        self._shapes = {name: value.shape for name, value in self._module.named_parameters() if value.requires_grad}
        if not self._shapes:
            raise InputError("The network has no parameter to train. Set requires_grad on those that should learn.")

    def initial(self, examples: np.ndarray, rng: np.random.Generator) -> Weights:
        module = self._make(int(rng.integers(2**62)))
        flat = torch.cat([module.get_parameter(name).detach().flatten() for name in self._shapes])
        return Weights.around(flat.numpy(), examples)

    def q_function(self, weights: Weights) -> Callable[[np.ndarray], np.ndarray]:
        module = copy.deepcopy(self._module).cpu().requires_grad_(False)
        module.load_state_dict(self._named(torch.from_numpy(weights.parameters)), strict=False)
        return lambda inputs: module(torch.from_numpy((inputs - weights.centre) * weights.scale)).numpy()

    def q_values(self, parameters: Tensor, inputs: Tensor) -> Tensor:
        module = self._module.to(inputs.device)
        pairs = zip(parameters, inputs, strict=True)
        return torch.stack([torch.func.functional_call(module, self._named(own), (rows,)) for own, rows in pairs])

    def _named(self, flat: Tensor) -> dict[str, Tensor]:
        parts = flat.split([shape.numel() for shape in self._shapes.values()])
        return {name: part.view(shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=True)}

    def _make(self, seed: int) -> nn.Module:
        network, inputs, actions = self._network, self._inputs, self._actions
        cure = (
            f"Give a torch module from [batch, {inputs}] to [batch, {actions}], "
            "or a class or function that makes one from (inputs, actions)."
        )
        module, output = instantiate(network, (inputs, actions), [torch.zeros(2, inputs)], seed, "network", cure)
        if (shape := list(output.shape)) != [2, actions]:
            raise InputError(f"The network gave the shape {shape} for a batch of 2. {cure}")
        return module
