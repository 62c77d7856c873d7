"""Gymnasium's MuJoCo tasks, and the Point and Ant mazes of Gymnasium-Robotics."""

from __future__ import annotations

import math
from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.adapter import Adapter

from .maze_drawing import MazeFromAbove, is_maze

_ANT_BODY = 27  # The values of an ant's observation that are not contact forces.


class MuJoCo(Adapter):
    """Exact snapshots. Nodes need an abstraction."""

    @classmethod
    def matches(cls, env: gym.Env) -> bool:
        return type(env.unwrapped).__module__.startswith("gymnasium.envs.mujoco.")

    @property
    def _simulator(self) -> Any:
        return self.unwrapped

    def _has_fallen(self) -> bool:
        return bool(self._simulator.data.xmat[1, -1] < 0.5)  # The first body leans by over 60 degrees.

    def snapshot(self) -> tuple[np.ndarray, ...]:
        import mujoco

        model, data, parts = self._simulator.model, self._simulator.data, mujoco.mjtState.mjSTATE_INTEGRATION
        state = np.empty(mujoco.mj_stateSize(model, parts))
        mujoco.mj_getState(model, data, state, parts)
        # Rewards compare these with the next step's, and they lag the state by one substep.
        return state, data.xpos.copy(), data.xipos.copy()

    def restore(self, state: tuple[np.ndarray, ...]) -> None:
        import mujoco

        model, data = self._simulator.model, self._simulator.data
        mujoco.mj_setState(model, data, state[0], mujoco.mjtState.mjSTATE_INTEGRATION)
        mujoco.mj_forward(model, data)
        data.xpos[:], data.xipos[:] = state[1:3]


class Maze(MuJoCo):
    """A node is the row and column of a square as large as a maze's cell. Which squares are walls is never read."""

    def __init__(self, env: gym.Env):
        super().__init__(env)
        ant = ", the ant's own axes, and a flip as a death" * self._is_ant
        self.privileged = f"the size and alignment of the maze's cells{ant}"

    @classmethod
    def matches(cls, env: gym.Env) -> bool:
        return is_maze(env)

    @property
    def _simulator(self) -> Any:
        return getattr(self.unwrapped, "point_env", None) or self.unwrapped.ant_env

    @property
    def _is_ant(self) -> bool:
        return hasattr(self.unwrapped, "ant_env")

    def abstract(self, obs: Any, info: dict[str, Any]) -> tuple[int, int]:
        row, column = self._in_cells(obs["achieved_goal"])
        return int(row // 1), int(column // 1)

    def name(self, node: tuple[int, int]) -> str:
        return "row {}, column {}".format(*node)

    def position(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
        return np.array(self._in_cells(obs["achieved_goal"]))

    def destination(self, obs: Any, info: dict[str, Any]) -> tuple[tuple[int, int], np.ndarray]:
        there = {"achieved_goal": obs["desired_goal"]}
        return self.abstract(there, info), self.position(there, info)

    def features(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
        """An ant's tilt and speed are in its own axes, so that one gait serves every heading."""
        if not self._is_ant:
            return obs["observation"]
        body = obs["observation"][:_ANT_BODY].copy()
        half = math.atan2(body[4], body[1])
        (w, x, y, z), (along, across), cos, sin = body[1:5], body[13:15], math.cos(half), math.sin(half)
        body[1:5] = cos * w + sin * z, cos * x + sin * y, cos * y - sin * x, 0
        cos, sin = math.cos(2 * half), math.sin(2 * half)
        body[13:15] = cos * along + sin * across, cos * across - sin * along
        return body

    def frame(self, obs: Any, info: dict[str, Any]) -> np.ndarray | None:
        if not self._is_ant:
            return None
        heading = 2 * math.atan2(obs["observation"][4], obs["observation"][1])
        cos, sin = math.cos(heading), math.sin(heading)
        return np.array([(-sin, cos), (-cos, -sin)])  # Rows run against y, and columns along x.

    def lives(self, obs: Any, info: dict[str, Any]) -> int:
        """An ant on its back cannot get up."""
        if not self._is_ant:
            return 0
        x, y = obs["observation"][2:4]  # Of the torso's quaternion.
        return -1 if x * x + y * y > 0.6 else 0

    def place(self, node: tuple[int, int]) -> tuple[str, float, float]:
        maze = self.unwrapped.maze
        return "maze", (node[1] + 0.5) / maze.map_width, (node[0] + 0.5) / maze.map_length

    def picture(self) -> np.ndarray:
        return np.asarray(MazeFromAbove(self.env).floor_plan())

    def _knows_state(self) -> bool:
        return type(self.unwrapped).__module__.startswith("gymnasium_robotics.")

    def snapshot(self) -> tuple[np.ndarray, ...]:
        return *super().snapshot(), self.unwrapped.goal.copy()

    def restore(self, state: tuple[np.ndarray, ...]) -> None:
        super().restore(state)
        self.unwrapped.goal = state[-1].copy()

    def _in_cells(self, xy: np.ndarray) -> tuple[float, float]:
        maze = self.unwrapped.maze
        return (maze.y_map_center - xy[1]) / maze.maze_size_scaling, (
            xy[0] + maze.x_map_center
        ) / maze.maze_size_scaling
