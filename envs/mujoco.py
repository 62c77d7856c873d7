"""Gymnasium's MuJoCo tasks, and the Point and Ant mazes of Gymnasium-Robotics."""

from __future__ import annotations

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

    @classmethod
    def matches(cls, env: gym.Env) -> bool:
        return is_maze(env)

    @property
    def _simulator(self) -> Any:
        return getattr(self.unwrapped, "point_env", None) or self.unwrapped.ant_env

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
        return obs["observation"][:_ANT_BODY]

    def lives(self, obs: Any, info: dict[str, Any]) -> int:
        """An ant on its back cannot get up."""
        if not hasattr(self.unwrapped, "ant_env"):
            return 0
        x, y = obs["observation"][2:4]  # Of the torso's quaternion.
        return -1 if x * x + y * y > 0.6 else 0

    def place(self, node: tuple[int, int]) -> tuple[str, float, float]:
        maze = self.unwrapped.maze
        return "maze", (node[1] + 0.5) / maze.map_width, (node[0] + 0.5) / maze.map_length

    def picture(self) -> np.ndarray:
        return np.asarray(MazeFromAbove(self.env).floor_plan())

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
