"""skills discover ALGO ENV"""

from __future__ import annotations

from collections.abc import Sequence

from skills.cli.train import learn_with_algorithm


def main(words: Sequence[str]) -> None:
    learn_with_algorithm("discover", "diayn or metra", "diayn CartPole-v1 --skills 4", words)
