"""The kernel's end of its socket to the guest."""

from __future__ import annotations

import json
import os
from _thread import RLock
from collections.abc import Iterator
from contextlib import suppress

_DOOR = 3
_OWNER = os.getpid()
_writing = RLock()

os.set_inheritable(_DOOR, False)


def in_fork() -> bool:
    """Whether this is a process that a cell has forked, which must leave the door alone."""
    return os.getpid() != _OWNER


def orders() -> Iterator[tuple[str, str]]:
    """Yields each verb with its argument, until the guest hangs up."""
    fields = [b""]
    while True:
        first, *more = (data := os.read(_DOOR, 1 << 16)).split(b"\0")
        if not data:
            return
        fields[-1] += first
        fields += more
        while len(fields) > 2:
            yield fields.pop(0).decode(), fields.pop(0).decode()


def report(kind: str, content: dict[str, str]) -> str:
    """Words a report of the kind "display", "value" or "error"."""
    return json.dumps({kind: content})


def say(*lines: str) -> None:
    if in_fork():
        return
    data = memoryview("".join(f"\n{line}\n" for line in lines).encode())
    with _writing, suppress(BrokenPipeError):
        while data:
            data = data[os.write(_DOOR, data) :]
