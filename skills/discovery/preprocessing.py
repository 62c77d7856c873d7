"""What skills act on, and what tells them apart."""

from __future__ import annotations

from typing import Any

import numpy as np

from skills.core.errors import InputError
from skills.core.inputs import Reader
from skills.core.normalizers import ObservationNormalizer
from skills.core.rows import RowCodec
from skills.core.state import Stateful


class Preprocessing(Stateful):
    """Picks from the rows [N, L] of a codec, and standardises. `seen` and `chosen` are places among its `names`.

    In a goal environment skills do not see `desired_goal`, which is the task, and `features` defaults to
    `achieved_goal`. Elsewhere both take the whole observation. `blind` skills do not see the features.
    """

    saved = ("normalizer", "seen", "chosen")

    def __init__(self, codec: RowCodec, features: str | None = None, blind: bool = False):
        self.codec, self.normalizer, self.names = codec, ObservationNormalizer(codec.continuous), feature_names(codec)
        self.seen = np.arange(len(self.names))
        if {"achieved_goal", "desired_goal"} <= {path[0] for path in (*codec.rest.places, *codec.cameras) if path}:
            self.seen = np.delete(self.seen, select(self.names, "desired_goal"))
            features = "achieved_goal" if features is None else features
        self.chosen = self.seen if features is None else select(self.names, features)
        if blind:
            self.seen = np.setdiff1d(self.seen, self.chosen)
        self._make_readers()
        if blind and (self.focus.grids or not len(self.seen)):
            raise InputError(
                "A compass needs --features that are a few plain numbers of the observation, such as a position. "
                "Name those, or give --no-ppo.compass."
            )

    def inputs(self, obs: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """A skill's input: what it sees, then its code [N, Z] or heading."""
        return np.concatenate([self.reader(obs, self.normalizer), amplified(codes)], 1)

    def features(self, obs: np.ndarray) -> np.ndarray:
        return self.focus(obs, self.normalizer)

    def places(self, obs: np.ndarray) -> np.ndarray:
        """The features in their own units, where no image is among them."""
        return self.codec.vector(obs)[:, self.chosen]

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._make_readers()

    def _make_readers(self) -> None:
        self.reader, self.focus = Reader(self.codec, places=self.seen), Reader(self.codec, places=self.chosen)


def amplified(codes: np.ndarray) -> np.ndarray:
    """Codes [..., Z] with a mean square of 1, as features have. Any fainter, and all skills learn the same thing."""
    return codes * codes.shape[-1] ** 0.5


def feature_names(codec: RowCodec) -> list[str]:
    """A name for each number of the codec's rest, which is its keys and position joined by dots, and for each image."""
    numbers = [(*path, n) for path, where in codec.rest.places.items() for n in range(where.stop - where.start)]
    return [".".join(map(str, keys)) or "image" for keys in (*numbers, *codec.cameras)]


def select(names: list[str], text: str) -> np.ndarray:
    """The places of the names that `text` lists. A key stands for all that is under it."""
    places: list[int] = []
    for word in text.replace(",", " ").split() or [""]:
        found = [place for place, name in enumerate(names) if name == word or name.startswith(word + ".")]
        if not found:
            ends: dict[str, list[str]] = {}
            for name in names:
                key, _, last = name.rpartition(".")
                ends.setdefault(key if last.isdecimal() else name, [name])[1:] = [name]
            ranges = ", ".join(" to ".join(dict.fromkeys(pair)) for pair in ends.values())
            raise InputError(f"The observation has no feature '{word}'. Choose --features from {ranges}.")
        places += found
    return np.array(list(dict.fromkeys(places)))
