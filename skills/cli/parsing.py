"""Flags, made from the settings dataclasses. Values stay text here: `settings.build` converts and checks them."""

from __future__ import annotations

import argparse
import re
import typing
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

from skills.cli import COMMANDS
from skills.core import settings
from skills.core.errors import InputError, nearest


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, usage: str):
        description = COMMANDS[command][0].upper() + COMMANDS[command][1:] + "."
        super().__init__(f"skills {command}", f"skills {command} {usage}", description, allow_abbrev=False)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # argparse's own takes -1e-3 for a flag.

    def add_settings(self, title: str, config: Any, only: Collection[str] | None = None, defaults: bool = True) -> None:
        """A flag for each setting of a dataclass instance. One that is not given is absent from the result."""
        group = self.add_argument_group(title)
        for one in settings.walk(config):
            if one.name == "env" or (only is not None and one.name not in only):
                continue
            shown = ",".join(map(str, one.default)) if isinstance(one.default, tuple) else one.default
            text = one.metadata["help"] + ("" if shown in (None, "", {}) or not defaults else f" (default: {shown})")
            options: dict[str, Any] = {"dest": one.name, "default": argparse.SUPPRESS, "help": text.replace("%", "%%")}
            if one.type is bool:
                options["action"] = argparse.BooleanOptionalAction
            elif typing.get_origin(one.type) is typing.Literal:
                options["metavar"] = "|".join(typing.get_args(one.type))
            else:
                options["metavar"] = "N" if one.type in (int, int | None) else "X"
            group.add_argument("--" + one.name.replace("_", "-"), **options)

    def read(self, words: Sequence[str]) -> dict[str, Any]:
        dashed = []
        for word in words:
            flag, equals, value = word.partition("=")
            if flag.startswith("--") and (flag := flag.replace("_", "-")) not in self._option_string_actions:
                inside = [known for known in self._option_string_actions if known.endswith("." + flag[2:])]
                hint = f" Did you mean '{inside[0]}'?" if inside else nearest(flag, self._option_string_actions)
                self.error(f"there is no setting {flag}.{hint}")
            dashed.append(flag + equals + value)
        return vars(self.parse_args(dashed))

    def error(self, message: str) -> NoReturn:
        stop = "" if message.endswith((".", "?")) else "."
        raise InputError(f"{message[0].upper()}{message[1:]}{stop} See {self.prog} --help.")
