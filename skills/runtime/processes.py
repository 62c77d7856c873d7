"""An object in this process or in a child, behind one interface: send a call, then receive its result."""

from __future__ import annotations

import contextlib
import multiprocessing
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any, Protocol

import cloudpickle

from skills.core.errors import InputError, RunError, describe


class Host(Protocol):
    """Takes one call at a time."""

    def send(self, method: str, *arguments: Any) -> None: ...

    def ready(self) -> bool:
        """Whether `receive` would return, or raise, without waiting."""

    def receive(self) -> Any: ...

    def close(self) -> None: ...


class Local:
    """Runs a call when its result is asked for, so that children sent theirs later are already at work."""

    def __init__(self, target: Any):
        self.target = target
        self._call: tuple[str, tuple[Any, ...]] = ("", ())

    def send(self, method: str, *arguments: Any) -> None:
        self._call = method, arguments

    def ready(self) -> bool:
        return True

    def receive(self) -> Any:
        method, arguments = self._call
        return getattr(self.target, method)(*arguments)

    def close(self) -> None:
        self.target.close()


class Child:
    """Builds `factory()` in a spawned process, which ends when this one closes it or dies."""

    def __init__(self, factory: Callable[[], Any], name: str = "worker"):
        context = multiprocessing.get_context("spawn")  # A fork hangs once torch has used threads.
        self._name = name
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        try:
            payload = cloudpickle.dumps(factory)
        except Exception as error:
            raise InputError(
                f"Cannot send the environment or its functions to another process ({describe(error)}). "
                "Define them at the top of a module, or use one worker."
            ) from error
        # Spawning would run the user's script again. Its functions travel by value, so the child has no need of it.
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            self._process.start()
        finally:
            sys.modules["__main__"] = script
        far_end.close()
        self._pipe.send_bytes(payload)

    def send(self, method: str, *arguments: Any) -> None:
        with contextlib.suppress(ConnectionError):  # receive() reports a child that died.
            self._pipe.send_bytes(cloudpickle.dumps((method, arguments)))

    def ready(self) -> bool:
        return self._pipe.poll()

    def receive(self) -> Any:
        try:
            result, error = cloudpickle.loads(self._pipe.recv_bytes())
        except (EOFError, ConnectionError):
            self._process.join(1)
            raise RunError(f"A {self._name} process died, with exit status {self._process.exitcode}.") from None
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        self._pipe.close()
        self._process.join(2)
        self._process.kill()
        self._process.join()


def call_all(hosts: Sequence[Host], method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Makes one call on each host, side by side, and returns the results in order."""
    for host, own in zip(hosts, arguments, strict=True):
        host.send(method, *own)
    results, errors = [], []
    for host in hosts:
        try:
            results.append(host.receive())
        except RunError as error:  # Hear the others out, so that they can still be asked for their state.
            errors.append(error)
    if errors:
        raise errors[0]
    return results


def _serve(pipe: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # These reach the whole group, and the parent must save first.
        signal.signal(number, signal.SIG_IGN)
    target = None
    with contextlib.suppress(EOFError, ConnectionError):
        payload = pipe.recv_bytes()
        import torch

        torch.set_num_threads(1)
        while True:
            message = pipe.recv_bytes()
            reply: tuple[Any, Exception | None]
            try:
                if target is None:
                    target = cloudpickle.loads(payload)()
                method, arguments = cloudpickle.loads(message)
                reply = getattr(target, method)(*arguments), None
            except (InputError, RunError) as error:
                reply = None, error
            except Exception:
                reply = None, RunError(f"A child process failed:\n{traceback.format_exc()}")
            pipe.send_bytes(cloudpickle.dumps(reply))
    if target is not None:
        target.close()
