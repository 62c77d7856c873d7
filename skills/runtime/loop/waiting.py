"""Shows that a run, or a long stretch such as its start-up checks, is still going."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from skills.core.wrappers import PULSE

_DELAY = 2.0  # Seconds before anything is shown.
_LOGGED = 30.0  # Seconds between a bar's lines in a file or a pipe, which keeps them all.


def progress_bar(**options: Any) -> tqdm[Any]:
    interval = 0.1 if sys.stderr.isatty() else _LOGGED
    return tqdm(mininterval=interval, maxinterval=2 * _LOGGED, miniters=1, **options)


@contextlib.contextmanager
def showing(activity: str, enabled: bool) -> Iterator[None]:
    done, first = threading.Event(), PULSE.count

    def tick() -> None:
        if done.wait(_DELAY):
            return
        line = "{desc}: {n_fmt} calls to the environment"
        with progress_bar(desc=activity, bar_format=line, initial=PULSE.count - first, leave=False) as bar:
            while not done.wait(0.25):
                bar.update(PULSE.count - first - bar.n)

    thread = threading.Thread(target=tick if enabled else None, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
