"""The `skills` command: picks a subcommand, and turns failures into one message and an exit status."""

from __future__ import annotations

import importlib
import logging
import os
import sys
from collections.abc import Sequence

from skills.core.errors import InputError, RunError, nearest

# Each is a module of this package with a main(words). Only the one that runs is imported.
COMMANDS = {
    "explore": "grow a skill graph and train its workers",
    "train": "train a flat controller",
    "discover": "learn skills without reward",
    "transfer": "serve a new reward with a graph's skills",
    "resume": "carry a run on",
    "eval": "score a run from reset",
    "graph": "list, query and export a run's skill graph",
    "report": "write one HTML page about a run",
    "plot": "draw learning curves across runs",
    "check": "say what works on an environment, and what to supply",
    "sweep": "train over seeds and settings, here or on a Ray cluster",
}


def main(argv: Sequence[str] | None = None) -> int:
    command, *words = (sys.argv[1:] if argv is None else argv) or ["--help"]
    logging.basicConfig(format="warning: %(message)s")
    try:
        if command in ("-h", "--help"):
            listing = "\n".join(f"  {name:10}{purpose}" for name, purpose in COMMANDS.items())
            print(f"usage: skills COMMAND ...\n\n{listing}\n\n`skills COMMAND --help` lists a command's settings.")
        elif command in COMMANDS:
            importlib.import_module(f"skills.cli.{command}").main(words)
        else:
            raise InputError(f"There is no command '{command}'.{nearest(command, COMMANDS)} See skills --help.")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as interruption:
        print(str(interruption) or "Stopped.", file=sys.stderr)
        return 130
    return 0
