"""A worker's network as one flat vector, and acting with it. This needs numpy alone; `stack.py` trains it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Weights(NamedTuple):
    """The network sees (inputs - centre) * scale. Centred on its own edge, what never changes there drops out."""

    parameters: np.ndarray
    centre: np.ndarray
    scale: np.ndarray


class Architecture:
    """A ReLU network whose last layer gives a state value and each action's advantage (Wang et al., 2016)."""

    def __init__(self, inputs: int, hidden: Sequence[int], actions: int):
        self.inputs, self.actions = inputs, actions
        self.shapes = list(itertools.pairwise((inputs, *hidden, 1 + actions)))
        self.sizes = [size for rows, columns in self.shapes for size in (rows * columns, columns)]
        # Q = value + advantage - the row's mean advantage, as a matrix of shape [1 + actions, actions].
        self.dueling = np.vstack((np.ones(actions), np.eye(actions) - 1 / actions)).astype(np.float32)

    def initial(self, examples: np.ndarray, rng: np.random.Generator) -> Weights:
        """Random weights for inputs like `examples` [N, inputs]."""
        parts = []
        for rows, columns in self.shapes:
            parts += [rng.uniform(-1, 1, rows * columns) * (6 / rows) ** 0.5, np.zeros(columns)]
        parts[-2] *= 0.05  # So that the first lessons, and not chance, decide the greedy action.
        return Weights(np.concatenate(parts, dtype=np.float32), examples.mean(0), 1 / np.maximum(examples.std(0), 1))


class QFunction:
    def __init__(self, architecture: Architecture, weights: Weights):
        parts = np.split(weights.parameters, np.cumsum(architecture.sizes)[:-1])
        layers = [(parts[2 * i].reshape(shape), parts[2 * i + 1]) for i, shape in enumerate(architecture.shapes)]
        # The input scaling and the dueling head are linear, so they fold into the first and last layers.
        first = layers[0][0] * weights.scale[:, None]
        layers[0] = first, layers[0][1] - weights.centre @ first
        *self._hidden, (weight, bias) = layers
        self._weight, self._bias = weight @ architecture.dueling, bias @ architecture.dueling

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        for weight, bias in self._hidden:
            inputs = np.maximum(inputs.dot(weight) + bias, 0)
        return inputs.dot(self._weight) + self._bias
