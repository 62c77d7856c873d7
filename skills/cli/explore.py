"""skills explore ENV"""

from __future__ import annotations

from collections.abc import Sequence

from skills.cli.learning import learn


def main(words: Sequence[str]) -> None:
    learn("explore", "", words)
