"""Images as observations: shrinking them, stacking them, and storing each once."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import spaces
from PIL import Image

from skills.core.errors import EnvError
from skills.core.state import Stateful

SMALLEST_SIDE = 36  # What the convolutions need. MiniGrid's 7x7 array of codes stays well below it.


def is_image(space: spaces.Space) -> bool:
    """Whether this is bytes of shape [H, W], [H, W, C] or [C, H, W]."""
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8 or len(space.shape) not in (2, 3):
        return False
    return min(space.shape[:2] if _channels_last(space.shape) else space.shape[-2:]) >= SMALLEST_SIDE


def _channels_last(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] < shape[0]


class PixelCodec:
    """Makes an image a uint8 frame of `shape` [C, H, W], no side above `side`. With `grey`, RGB becomes one plane."""

    def __init__(self, space: spaces.Space, side: int, grey: bool):
        self._given = given = tuple(space.shape or ())
        self._grey = grey and given[2:] == (3,)
        channels, height, width = self._planes(np.zeros(given, np.uint8)).shape
        self.shape = channels, min(height, side), min(width, side)

    def encode(self, obs: Any) -> np.ndarray:
        if np.shape(obs) != self._given:
            raise EnvError(f"The environment gave an image of shape {np.shape(obs)}, not {self._given}. Correct it.")
        planes, size = self._planes(np.asarray(obs, np.uint8)), (self.shape[2], self.shape[1])
        return np.stack([np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BOX)) for plane in planes])

    def _planes(self, image: np.ndarray) -> np.ndarray:
        if self._grey:
            image = np.asarray(Image.fromarray(image).convert("L"))
        return image.transpose(2, 0, 1) if _channels_last(image.shape) else image.reshape(-1, *image.shape[-2:])


class Frames(Stateful):
    """Holds each frame once, under a number. A stack of an episode's last `depth` frames is a row of such numbers."""

    saved = ("frames", "oldest", "_stacks", "_starting")

    def __init__(self, envs: int, depth: int):
        self.frames: dict[int, np.ndarray] = {}
        self.oldest = 0
        self._stacks, self._starting = np.zeros((envs, depth), np.int64), np.ones(envs, bool)

    def __getitem__(self, stacks: np.ndarray) -> np.ndarray:
        """The images [B, depth * C, H, W] of stacks [B, depth]."""
        images = np.stack([self.frames[number] for number in stacks.ravel().tolist()])
        return images.reshape(len(stacks), -1, *images.shape[2:])

    def current(self, obs: np.ndarray) -> np.ndarray:
        """The stacks that end in `obs` [N, C, H, W]. An episode's first frame fills its stack."""
        for env in np.flatnonzero(self._starting):
            self._stacks[env], self._starting[env] = self._add(obs[env]), False
        return self._stacks.copy()

    def advance(self, next_obs: np.ndarray, ended: np.ndarray) -> np.ndarray:
        """The stacks one step on."""
        self._stacks = np.column_stack([self._stacks[:, 1:], [self._add(frame) for frame in next_obs]])
        self._starting = ended.copy()
        return self._stacks.copy()

    def cut_episodes(self) -> None:
        self._starting = np.ones_like(self._starting)

    def forget_before(self, number: int) -> None:
        while self.oldest < number:
            del self.frames[self.oldest]
            self.oldest += 1

    def _add(self, frame: np.ndarray) -> int:
        number = self.oldest + len(self.frames)
        self.frames[number] = frame.copy()
        return number
