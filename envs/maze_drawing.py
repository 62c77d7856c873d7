"""Gymnasium-Robotics' Point and Ant mazes, drawn from above with Pillow, which needs no display and no GL."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw

_SIDE = 420  # Pixels along the longer side of the maze.
_WALL, _FLOOR, _GOAL, _TRAIL, _AGENT = "#3b4252", "#f7f7f4", "#a8dcb0", "#f0b49a", "#d1451b"
_GOAL_RADIUS = 0.45  # The mazes' own, whatever the size of their cells.


def is_maze(env: gym.Env) -> bool:
    return any(kind.__module__.startswith("gymnasium_robotics.envs.maze.") for kind in type(env.unwrapped).__mro__)


def from_above(env: gym.Env) -> gym.Env:
    """`env`, drawn from above if it is a maze."""
    return MazeFromAbove(env) if is_maze(env) else env


class MazeFromAbove(gym.Wrapper):
    """`render` shows the walls, the goal, the agent and its path since the reset."""

    def __init__(self, env: gym.Env):
        super().__init__(env)
        inner: Any = env.unwrapped
        self._inner, self._maze = inner, (maze := inner.maze)
        self._cell = max(1, _SIDE // max(maze.map_width, maze.map_length))
        self._walls = Image.new("RGB", (maze.map_width * self._cell, maze.map_length * self._cell), _FLOOR)
        for row, column in zip(*np.nonzero([[cell == 1 for cell in row] for row in maze.maze_map]), strict=True):
            left, top = int(column) * self._cell, int(row) * self._cell
            self._walls.paste(_WALL, (left, top, left + self._cell, top + self._cell))
        self._trail: list[tuple[float, float]] = []

    def floor_plan(self) -> Image.Image:
        """A new picture of the walls alone."""
        return self._walls.copy()

    def to_pixel(self, xy: Any) -> tuple[float, float]:
        """Where a position lies on the floor plan."""
        scale = self._cell / self._maze.maze_size_scaling
        return float((xy[0] + self._maze.x_map_center) * scale), float((self._maze.y_map_center - xy[1]) * scale)

    def agent_pixel(self) -> tuple[float, float]:
        body = getattr(self._inner, "point_env", None) or self._inner.ant_env
        return self.to_pixel(body.data.qpos)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._trail = [self.agent_pixel()]
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._trail.append(self.agent_pixel())
        return result

    def render(self) -> Any:
        picture = self.floor_plan()
        draw = ImageDraw.Draw(picture)

        def disc(centre: tuple[float, float], radius: float, colour: str) -> None:
            draw.ellipse([centre[0] - radius, centre[1] - radius, centre[0] + radius, centre[1] + radius], colour)

        disc(self.to_pixel(self._inner.goal), _GOAL_RADIUS * self._cell / self._maze.maze_size_scaling, _GOAL)
        draw.line(self._trail, _TRAIL, max(2, self._cell // 10))
        disc(self.agent_pixel(), max(3, self._cell / 6), _AGENT)
        return np.asarray(picture)
