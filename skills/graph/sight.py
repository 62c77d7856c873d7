"""Images as workers' features, and as nodes."""

from __future__ import annotations

import numpy as np
from gymnasium import spaces

from skills.core.errors import InputError
from skills.core.pixels import PixelCodec, is_image

_SIDE = 24
PIXELS = 3 * _SIDE**2
# Two convolutions whose patches do not overlap, as (values in a patch, channels out): 3x3 pixels, then 2x2 of those.
# `features` orders the pixels patch by patch, which makes each a plain matrix product that stacks over workers.
CONVOLUTIONS = ((27, 16), (64, 16))
ENCODED = 16 * 16


class Sight:
    def __init__(self, space: spaces.Space):
        self._codec = PixelCodec(space, _SIDE, grey=False)

    def features(self, obs: np.ndarray) -> np.ndarray:
        planes = self._codec.encode(obs)
        colours = planes[np.arange(-3, 0) % len(planes)]  # The last three planes, or a grey one thrice.
        return colours.reshape(3, 4, 2, 3, 4, 2, 3).transpose(1, 4, 2, 5, 3, 6, 0).ravel() / np.float32(64)


class CoarseFrames:
    """The abstraction `pixels:SIDE,LEVELS`: the image in grey, SIDE cells a side, in LEVELS shades."""

    def __init__(self, text: str, space: spaces.Space):
        words = text.partition(":")[2].split(",") if ":" in text else ["8", "16"]
        if len(words) != 2 or not all(word.strip().isdecimal() and 2 <= int(word) <= 32 for word in words):
            raise InputError(f"'{text}' must be pixels, or pixels:SIDE,LEVELS with two numbers from 2 to 32.")
        if not is_image(space):
            raise InputError(
                f"--abstraction pixels needs observations that are images of bytes, and these are {space}. "
                "Wrap the environment, as with gymnasium.wrappers.AddRenderObservation."
            )
        self._codec, self._levels = PixelCodec(space, int(words[0]), grey=True), int(words[1])

    def __call__(self, obs: np.ndarray, info: object) -> tuple[int, ...]:
        return tuple((self._codec.encode(obs)[-1].astype(int) * self._levels // 256).ravel().tolist())
