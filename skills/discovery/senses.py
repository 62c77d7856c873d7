"""What skills act on, and what tells them apart."""

from __future__ import annotations

import numpy as np
from gymnasium import spaces

from skills.core.errors import InputError
from skills.core.normalizers import ObservationNormalizer
from skills.core.spaces import ObservationCodec, leaves
from skills.core.state import Stateful


class Senses(Stateful):
    """Picks from encoded observations [N, D], and standardises.

    In a goal environment skills do not see `desired_goal`, which is the task, and `features` defaults to
    `achieved_goal`. Elsewhere both take the whole observation.
    """

    saved = ("normalizer", "seen", "chosen")

    def __init__(self, space: spaces.Space, features: str | None = None):
        self.codec = ObservationCodec(space)
        self.normalizer = ObservationNormalizer(self.codec.continuous)
        names = feature_names(space)
        has_goals = isinstance(space, spaces.Dict) and {"achieved_goal", "desired_goal"} <= space.keys()
        self.seen = np.arange(len(names))
        if has_goals:
            self.seen = np.delete(self.seen, select(names, "desired_goal"))
            features = "achieved_goal" if features is None else features
        self.chosen = self.seen if features is None else select(names, features)

    def inputs(self, obs: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """A skill's input: what it sees, then its code [N, Z]."""
        return np.concatenate([self.normalizer(obs).take(self.seen, 1), amplified(codes)], 1)

    def features(self, obs: np.ndarray) -> np.ndarray:
        return self.normalizer(obs).take(self.chosen, 1)


def amplified(codes: np.ndarray) -> np.ndarray:
    """Codes [..., Z] with a mean square of 1, as features have. Any fainter, and all skills learn the same thing."""
    return codes * codes.shape[-1] ** 0.5


def feature_names(space: spaces.Space) -> list[str]:
    """A name for each number of an encoded observation: its keys, then its position, joined by dots."""
    return [".".join(map(str, (*path, n))) for path, leaf in leaves(space) for n in range(ObservationCodec(leaf).size)]


def select(names: list[str], text: str) -> np.ndarray:
    """The places of the names that `text` lists. A key stands for all that is under it."""
    places: list[int] = []
    for word in text.replace(",", " ").split() or [""]:
        found = [place for place, name in enumerate(names) if name == word or name.startswith(word + ".")]
        if not found:
            last = {name.rpartition(".")[0]: name for name in names}
            ranges = ", ".join(f"{key}{'.' * bool(key)}0 to {name}" for key, name in last.items())
            raise InputError(f"The observation has no feature '{word}'. Choose --features from {ranges}.")
        places += found
    return np.array(list(dict.fromkeys(places)))
