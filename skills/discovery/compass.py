"""Skills that are told which way to go, and not where they are.

The skill's network then only walks, the same anywhere, and the layout is left to the reward's network.
"""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from skills.core.networks import Network
from skills.discovery.metra import unit
from skills.discovery.preprocessing import Preprocessing

_PROBE = 0.1  # Half the step of a difference, in the features' usual standard deviation.
_PATIENCE, _STALL = 30, 0.1  # A stall is that many actions which get under that share as far as the best as many did.


def headings(objective: Network, preprocessing: Preprocessing, obs: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For rows [N, L], the unit vectors [N, F] along which `objective(features) · code` rises fastest.

    They are in the features' own units, and not in standardised ones, which would bend them.
    """
    scale = preprocessing.normalizer.scale[preprocessing.chosen]
    steps = np.diag(_PROBE * scale / scale.mean())
    around = preprocessing.features(obs)[:, None] + np.concatenate([steps, -steps])
    ahead, behind = np.split(objective.predict(np.concatenate(around)).reshape(*around.shape[:2], -1), 2, axis=1)
    return unit(np.vecdot(ahead - behind, codes[:, None]))


class Course:
    """Spares a learning episode the time that it would spend against a wall.

    When the skill stalls, its heading turns at a right angle, towards `lean`. At the next stall the episode ends.
    The reward's network puts that detour down to the skill, and so learns where the way goes on. Moves add up along an
    episode, so it would learn nothing from a detour that the skill then undid.
    """

    def __init__(self, lean: np.ndarray):
        self.detour: np.ndarray | None = None
        self._lean, self._best = lean, 0.0
        self._places: deque[np.ndarray] = deque(maxlen=_PATIENCE + 1)

    def ends_at(self, place: np.ndarray, heading: np.ndarray) -> bool:
        """Takes in the features that an action led to."""
        self._places.append(place)
        if len(self._places) <= _PATIENCE:
            return False
        distance = math.dist(self._places[0], place)
        self._best = max(self._best, distance)
        if distance > _STALL * self._best:
            return False
        if self.detour is not None:
            return True
        self.detour, self._best = unit(self._lean - self._lean.dot(heading) * heading), 0.0
        self._places.clear()
        return False
