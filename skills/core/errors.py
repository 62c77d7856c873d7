"""The failures that reach a user as one message, and help with wording them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause and the cure. Exit status 2."""


class RunError(RuntimeError):
    """A run failed while it was going. Its last checkpoint is whole. Exit status 1."""


class EnvError(RunError):
    """The user's environment or abstraction failed. What was learned until then is sound, and is saved."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known name closest to `name`, with a leading space; empty if none is close."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return f" Did you mean '{by_lower[matches[0]]}'?" if matches else ""


def describe(error: BaseException) -> str:
    """An exception from the user's code, on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())
