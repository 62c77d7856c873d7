"""A picture of where skills go, with a colour for each."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Paths = Sequence[tuple[int, np.ndarray]]  # A skill's number, and its points [T, 2].
_ZOOM = 2  # Pillow's lines are jagged, so they are drawn larger and then shrunk.
_PLOT, _MARGIN, _ROW, _COLUMN = 420, 60, 20, 84  # Pixels.


def colour(skill: int, count: int) -> tuple[int, int, int]:
    """Hues round the circle. Neighbours differ in brightness too."""
    red, green, blue = colorsys.hsv_to_rgb(skill / count, 0.85, 0.58 if skill % 2 else 0.85)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_on_plan(plan: Image.Image, paths: Paths, count: int) -> Image.Image:
    """Paths in the plan's pixels, each with a dot at its end, and a key beside them."""
    large = plan.resize((plan.width * _ZOOM, plan.height * _ZOOM), Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(large)
    for skill, points in paths:
        draw.line((_ZOOM * points).ravel().tolist(), colour(skill, count), 2 * _ZOOM)
    for skill, points in paths:
        end = _ZOOM * points[-1]
        draw.ellipse([*(end - 5 * _ZOOM), *(end + 5 * _ZOOM)], colour(skill, count), "white", _ZOOM)

    rows = max(1, plan.height // _ROW)
    picture = Image.new("RGB", (plan.width + 8 + _COLUMN * -(-count // rows), plan.height), "white")
    picture.paste(large.reduce(_ZOOM))
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    for skill in range(count):
        x, y = plan.width + 10 + skill // rows * _COLUMN, skill % rows * _ROW + 2
        draw.rectangle([x, y + 2, x + 12, y + 14], colour(skill, count))
        draw.text((x + 18, y), f"skill {skill}", "black", font)
    return picture


def draw_on_axes(labels: Sequence[str], paths: Paths, count: int) -> Image.Image:
    """Paths through two named features. With one, it is drawn against time."""
    if len(labels) == 1:
        labels, paths = ["step", *labels], [(k, np.column_stack([np.arange(len(p)), p])) for k, p in paths]
    every = np.concatenate([points for _, points in paths]).astype(float)
    span = np.where(np.ptp(every, axis=0) > 0, np.ptp(every, axis=0), 1.0)
    low, high = every.min(0) - 0.04 * span, every.min(0) + 1.04 * span

    left, top, right, bottom = _MARGIN, 30, _MARGIN + _PLOT, 30 + _PLOT
    plan = Image.new("RGB", (right + 24, bottom + 44), "white")
    draw, font = ImageDraw.Draw(plan), ImageFont.load_default(13)
    draw.rectangle([left, top, right, bottom], outline="gray")
    for share in (0.0, 0.5, 1.0):
        x, y = low + share * (high - low)
        draw.text((left + share * _PLOT, bottom + 4), f"{x:.3g}", "black", font, "mt")
        draw.text((left - 4, bottom - share * _PLOT), f"{y:.3g}", "black", font, "rm")
    draw.text((left + _PLOT / 2, bottom + 24), labels[0], "black", font, "mt")
    draw.text((left, top - 8), labels[1], "black", font, "ls")
    scale = _PLOT * np.array([1, -1]) / (high - low)
    return draw_on_plan(plan, [(k, (points - low) * scale + (left, bottom)) for k, points in paths], count)
