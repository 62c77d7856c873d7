"""skills train ALGO ENV"""

from __future__ import annotations

from collections.abc import Sequence

from skills.cli.learning import learn
from skills.cli.parsing import Parser


def main(words: Sequence[str]) -> None:
    if not words or words[0].startswith("-"):  # The settings depend on the algorithm, so it comes first.
        parser = Parser("train", "ALGO ENV [settings]")
        parser.add_argument("algorithm", metavar="ALGO", help="ppo, a2c, trpo, sac, td3, ddpg or dqn")
        parser.epilog = "`skills train ALGO --help` lists an algorithm's settings."
        if {"-h", "--help"} & set(words):
            parser.parse_args(["--help"])
        parser.error("name the algorithm first, as in: skills train ppo CartPole-v1")
    learn("train", words[0].lower(), words[1:])
