"""Any game of the Arcade Learning Environment. Nodes and worker inputs are read from the console's RAM."""

from __future__ import annotations

import weakref
from typing import Any

import gymnasium as gym
import numpy as np

from skills.core.adapter import Adapter

_KNOWN_GAMES = ("montezuma_revenge", "pitfall", "private_eye")  # They have adapters of their own.
_GROUPS, _COARSENESS = 4, 256


class Atari(Adapter):
    """A node is the lives left and a coarse sum of each quarter of the RAM. Workers see all 128 bytes."""

    privileged = "the console's RAM"
    idle_action = 0

    @classmethod
    def matches(cls, env: gym.Env) -> bool:
        return game_of(env) not in (None, *_KNOWN_GAMES)

    def abstract(self, obs: Any, info: dict[str, Any]) -> tuple[int, ...]:
        sums = self.unwrapped.ale.getRAM().reshape(_GROUPS, -1).sum(axis=1) // _COARSENESS
        return self.unwrapped.ale.lives(), *sums.tolist()

    def features(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
        return self.unwrapped.ale.getRAM() / np.float32(128)

    def picture(self) -> np.ndarray:
        return self.unwrapped.ale.getScreenRGB()

    def set_noise(self, on: bool) -> None:
        if not isinstance(self.unwrapped.ale, _Console):
            self.unwrapped.ale = _Console(self.unwrapped)
        self.unwrapped.ale.noisy = on

    def snapshot(self) -> tuple[Any, ...]:
        console = self.unwrapped.ale
        return console.cloneState().serialize(), console.held

    def restore(self, state: tuple[Any, ...]) -> None:
        from ale_py import ALEState

        console = self.unwrapped.ale
        console.restoreState(ALEState(state[0]))
        console.held = state[1]


def game_of(env: gym.Env) -> str | None:
    is_atari = any(base.__name__ == "AtariEnv" for base in type(env.unwrapped).__mro__)
    return getattr(env.unwrapped, "_game", None) if is_atari else None


class _Console:
    """Stands in for the emulator in training, and makes actions stick, frame by frame, as it would.

    The emulator's own snapshots leave out the action that may stick, and its stickiness cannot be switched in a game.
    """

    def __init__(self, game: Any):
        self._game, self._ale = weakref.proxy(game), game.ale
        self._chance = self._ale.getFloat("repeat_action_probability")
        self._ale.setFloat("repeat_action_probability", 0.0)
        game.load_game()
        self._ale.reset_game()
        self._start = self._ale.cloneState()
        self.noisy, self.held = True, 0
        for name in ("getRAM", "lives", "game_over", "game_truncated", "getFrameNumber", "getEpisodeFrameNumber"):
            setattr(self, name, getattr(self._ale, name))  # Asked for at each step, so spared the detour below.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ale, name)

    def act(self, action: Any, strength: float = 1.0) -> int:
        if not self.noisy or self._game.np_random.random() >= self._chance:
            self.held = action.value
        return int(self._ale.act(self.held))

    def reset_game(self) -> None:
        self._ale.restoreState(self._start)
        self.held = 0

    def loadROM(self, path: Any) -> None:
        """A seeded reset would load the game again, which takes as long as 300 steps and changes nothing."""
