"""One GIF of all skills, side by side."""

from __future__ import annotations

import math
import zlib
from typing import IO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from skills.report.gif import GifWriter
from skills.report.trajectories import colour

_SIDE, _LARGEST_TILE, _LABEL, _GAP = 840, 320, 18, 4  # Pixels.
_FPS = 12.5


class SkillSheet:
    """Takes each skill's frames in turn, and keeps them small and compressed. One that ends early stands still."""

    def __init__(self, count: int, fps: float, seconds: float):
        self._count, self._columns = count, math.ceil(math.sqrt(count))
        self._stride = max(1, round(fps / _FPS))
        self._fps, self._last_step = fps / self._stride, fps * seconds
        self._films: dict[int, list[bytes]] = {}
        self._tile: tuple[int, int] | None = None

    def wants(self, step: int, last: bool) -> bool:
        """Whether the state after `step` steps is shown."""
        return step <= self._last_step and (last or step % self._stride == 0)

    def add(self, skill: int, frame: np.ndarray) -> None:
        picture = Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")
        if self._tile is None:
            scale = min(_SIDE / self._columns, _LARGEST_TILE) / max(picture.size)
            self._tile = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
        tile = picture.resize(self._tile, Image.Resampling.BOX)
        self._films.setdefault(skill, []).append(zlib.compress(tile.tobytes(), 1))

    def write(self, file: IO[bytes]) -> None:
        assert self._tile is not None
        width, height = self._tile[0] + _GAP, self._tile[1] + _LABEL + _GAP
        rows = -(-len(self._films) // self._columns)
        sheet = Image.new("RGB", (width * min(self._columns, len(self._films)) + _GAP, height * rows + _GAP), "white")
        draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
        corners = {k: (_GAP + k % self._columns * width, _GAP + k // self._columns * height) for k in self._films}
        for skill, (x, y) in corners.items():
            draw.rectangle([x, y, x + self._tile[0] - 1, y + _LABEL - 1], colour(skill, self._count))
            draw.text((x + 4, y + 1), f"skill {skill}", "white", font)
        writer = GifWriter(file, self._fps, largest_side=max(sheet.size))
        for index in range(max(map(len, self._films.values()))):
            for skill, film in self._films.items():
                if index < len(film):
                    x, y = corners[skill]
                    sheet.paste(Image.frombytes("RGB", self._tile, zlib.decompress(film[index])), (x, y + _LABEL))
            writer.add(np.asarray(sheet))
        writer.finish()
