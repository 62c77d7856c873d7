"""GIFs that are written as they are played, at the environment's real speed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops, ImageDraw, ImageFont, ImageSequence

_SHORTEST_MS = 20  # Browsers play anything shorter at 100 ms.
_SMALLEST_SIDE, _LINE = 240, 18


def join(paths: Sequence[Path], file: IO[bytes]) -> None:
    """Writes short GIFs one after another."""
    frames = []
    for path in paths:
        with Image.open(path, formats=["GIF"]) as gif:
            frames += [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]
    durations = [frame.info.get("duration", 100) for frame in frames]
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)


class GifWriter:
    """Streams frames into a file, with one frame in memory. Above 50 frames a second, some are dropped."""

    def __init__(self, file: IO[bytes], fps: float, largest_side: int = 480):
        self._file, self._frame_ms, self._largest_side = file, 1000 / fps, largest_side
        self._font = ImageFont.load_default(13)
        self._size: tuple[int, int] | None = None
        self._shown: Image.Image | None = None
        self._pending: Image.Image | None = None
        self._frames = self._written_ms = 0

    @property
    def seconds(self) -> float:
        return self._frames * self._frame_ms / 1000

    def add(self, frame: np.ndarray, lines: tuple[str, ...] = ()) -> None:
        """Adds an RGB frame [H, W, 3], with lines of text under it. Every frame must have as many lines."""
        # The format counts in 10 ms. Rounding the running total keeps the errors from adding up.
        due = round(self._frames * self._frame_ms / 10) * 10 - self._written_ms
        if due >= _SHORTEST_MS:
            self._flush(due)
        self._pending = self._compose(frame, lines)
        self._frames += 1

    def finish(self, hold_ms: int = 1000) -> None:
        """Writes the last frame, which stays for `hold_ms`."""
        self._flush(hold_ms)
        self._file.write(b";")

    def _compose(self, frame: np.ndarray, lines: tuple[str, ...]) -> Image.Image:
        picture = Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")
        if self._size is None:
            side = max(picture.size)
            scale = self._largest_side / side if side > self._largest_side else -(-_SMALLEST_SIDE // side)
            self._size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
        smooth = picture.width > self._size[0]
        picture = picture.resize(self._size, Image.Resampling.BOX if smooth else Image.Resampling.NEAREST)
        if not lines:
            return picture
        canvas = Image.new("RGB", (max(picture.width, 400), picture.height + _LINE * len(lines) + 4))
        canvas.paste(picture, ((canvas.width - picture.width) // 2, 0))
        draw = ImageDraw.Draw(canvas)
        for row, line in enumerate(lines):
            draw.text((4, picture.height + 2 + _LINE * row), line, fill="white", font=self._font)
        return canvas

    def _flush(self, milliseconds: int) -> None:
        if (picture := self._pending) is None:
            return
        box = (0, 0, *picture.size)
        if self._shown is not None:  # Only the part that changed is stored.
            box = ImageChops.difference(picture, self._shown).getbbox() or (0, 0, 1, 1)
        patch = picture.crop(box).quantize(method=Image.Quantize.FASTOCTREE)
        if self._shown is None:
            self._file.writelines(GifImagePlugin.getheader(patch, info={"loop": 0})[0])
        self._file.writelines(
            GifImagePlugin.getdata(patch, box[:2], duration=milliseconds, disposal=1, include_color_table=True)
        )
        self._shown, self._written_ms = picture, self._written_ms + milliseconds
