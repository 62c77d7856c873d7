"""skills train ALGO ENV"""

from __future__ import annotations

from collections.abc import Sequence

from skills.cli.learning import learn
from skills.cli.parsing import Parser


def main(words: Sequence[str]) -> None:
    learn_with_algorithm("train", "ppo, a2c, trpo, sac, td3, ddpg or dqn", "ppo CartPole-v1", words)


def learn_with_algorithm(command: str, choices: str, example: str, words: Sequence[str]) -> None:
    if not words or words[0].startswith("-"):  # The settings depend on the algorithm, so it comes first.
        parser = Parser(command, "ALGO ENV [settings]")
        parser.add_argument("algorithm", metavar="ALGO", help=choices)
        parser.epilog = f"`skills {command} ALGO --help` lists an algorithm's settings."
        if {"-h", "--help"} & set(words):
            parser.parse_args(["--help"])
        parser.error(f"name the algorithm first, as in: skills {command} {example}")
    learn(command, words[0].lower(), words[1:])
