"""Reinforcement learning with skills. These names are the public API; every module below is private."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skills.core.errors import InputError, RunError
    from skills.core.normalizers import normalize
    from skills.core.policy import Policy
    from skills.runtime.api import evaluate, explore, load, resume, train

__all__ = ["InputError", "Policy", "RunError", "evaluate", "explore", "load", "normalize", "resume", "train"]

# Imported on first use, so that `skills --help` waits for no heavy library. The rest live in skills.runtime.api.
_HOMES = {"InputError": "core.errors", "RunError": "core.errors", "Policy": "core.policy", "normalize": "core.normalizers"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'skills' has no attribute '{name}'")
    return getattr(importlib.import_module("skills." + _HOMES.get(name, "runtime.api")), name)


def __dir__() -> list[str]:
    return __all__
