"""Takes the guest's orders, and runs each cell in a shell."""

from __future__ import annotations

import builtins
import importlib.util
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType, ModuleType

from . import door, errors, figures, rich
from .plain import PlainShell, Shell


class Interrupts:
    """Makes SIGINT a KeyboardInterrupt during a cell, and nothing between cells."""

    armed = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.armed:
            raise KeyboardInterrupt


_interrupts = Interrupts()


def serve() -> None:
    shell = _open_shell()
    lent: dict[str, str] = {}
    door.say("end")
    for verb, argument in door.orders():
        name, _, value = argument.partition("=")
        if verb == "set":
            os.environ[name] = value
        elif verb == "unset":
            os.environ.pop(name, None)
        elif verb == "lend":
            lent[name] = value
        else:
            with _borrowing(lent):
                reports = _run(partial(shell.run, argument) if verb == "run" else partial(_preload, shell, argument.split()))
            door.say(*reports, "end")


def _open_shell() -> Shell:
    """Leaves the process as "python3" leaves it for a prompt."""
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGINT, _interrupts)
    sys.argv[:] = [""]
    sys.meta_path.insert(0, figures.BackendChooser())
    vars(builtins).update(display=rich.display, exit=sys.exit, quit=sys.exit)  # the usual two would close sys.stdin
    main = sys.modules["__main__"] = ModuleType("__main__")  # where pickle looks for a cell's classes
    shell = _ipython(main) or PlainShell(main)
    sys.path[0] = ""  # only now, or a file of the user's could stand in for a module that the kernel needs
    return shell


def _ipython(main: ModuleType) -> Shell | None:
    if os.environ.get("FUMEHOOD_IPYTHON") == "0" or not importlib.util.find_spec("IPython"):
        return None
    try:
        from .ipython import IPythonShell

        return IPythonShell(main)
    except Exception as error:
        print(f"fumehood: IPython did not load, so this is plain Python: {error!r}", file=sys.stderr)
        return None


@contextmanager
def _borrowing(lent: dict[str, str]) -> Iterator[None]:
    """Sets the variables for a while, and uses them up."""
    before = {name: os.environ[name] for name in lent if name in os.environ}
    os.environ.update(lent)
    yield
    for name in lent:
        os.environ.pop(name, None)
    os.environ.update(before)
    lent.clear()


def _run(cell: Callable[[], rich.Bundle | None]) -> list[str]:
    """Returns the cell's last reports."""
    reports = []
    if signal.getsignal(signal.SIGINT) is not _interrupts:  # a library has taken it
        signal.signal(signal.SIGINT, _interrupts)
    try:
        try:
            _interrupts.armed = True
            door.say("begin")
            if value := cell():
                reports.append(door.report("value", value))
        finally:
            try:
                figures.show_all()
            finally:
                _interrupts.armed = False
    except BaseException as error:
        _interrupts.armed = False  # a second signal may have come in the way
        reports.append(door.report("error", errors.describe(error)))
    if door.in_fork():
        os._exit(0)
    return reports


def _preload(shell: Shell, modules: list[str]) -> None:
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:
            raise ImportError(f"{module}: {type(error).__name__}: {error}") from None
    # What a first cell would otherwise have to load.
    shell.warm_up()
    if pandas := sys.modules.get("pandas"):
        table = pandas.DataFrame({"count": [1], "share": [0.5], "name": ["a"]})
        for value in table, table["count"], table["count"].sum():
            shell.bundle(value)
