"""Runs cells in IPython, for its magics, its shell escapes and the libraries that look for it."""

from __future__ import annotations

import os
import sys
import warnings
from contextlib import nullcontext
from types import ModuleType
from typing import Any, ContextManager

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from . import figures, plain, rich


class Publisher(DisplayPublisher):  # type: ignore[misc]
    def publish(self, data: dict[str, object], *args: object, **options: object) -> None:
        rich.publish(data)

    def clear_output(self, wait: bool = False) -> None:
        """What was streamed cannot be taken back."""


class ValueHook(DisplayHook):  # type: ignore[misc]
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, object], md_dict: object = None) -> None:
        self.shell.value = rich.encode(format_dict)

    def finish_displayhook(self) -> None:
        self._is_active = False


class Silent(InteractiveShell):  # type: ignore[misc]
    """Keeps a cell's value and its exception, where IPython would print them."""

    value: rich.Bundle | None = None
    error: BaseException | None = None

    system = InteractiveShell.system_raw  # the other kind has a terminal, and ends lines in \r\n

    def showtraceback(self, exc_tuple: Any = None, *args: object, **options: object) -> None:
        self.error = (exc_tuple or sys.exc_info())[1]

    def showsyntaxerror(self, *args: object, **options: object) -> None:
        self.showtraceback()

    def showindentationerror(self) -> None:
        self.showtraceback()

    def enable_matplotlib(self, gui: str | None = None) -> tuple[str, str]:
        """Figures are inline already."""
        return "inline", figures.BACKEND

    def init_virtualenv(self) -> None:
        """PATH has chosen the interpreter, and with it the packages."""

    def _tee(self, channel: str) -> ContextManager[None]:
        """IPython 9 would keep all that is printed."""
        return nullcontext()


class IPythonShell:
    def __init__(self, main: ModuleType) -> None:
        profile = f"/dev/shm/.fumehood-ipython-{os.getuid()}"  # in memory, so it is no change to the sandbox's files
        os.makedirs(profile, exist_ok=True)
        config = Config({"HistoryManager": {"enabled": False}, "PlainTextFormatter": {"pprint": False}})
        path = sys.path[:]
        self._shell = shell = Silent.instance(
            config=config, ipython_dir=profile, user_module=main, displayhook_class=ValueHook, display_pub_class=Publisher
        )
        sys.path[:] = path
        sys.excepthook = sys.__excepthook__
        shell.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)  # its own take no status
        shell.colors = "nocolor"
        shell.loop_runner = plain.complete
        shell.display_formatter.formatters["image/png"].for_type_by_name("matplotlib.figure", "Figure", figures.take_png)
        warnings.filterwarnings("ignore", "To exit: use")

    def run(self, code: str) -> rich.Bundle | None:
        shell = self._shell
        shell.value = shell.error = None
        result = shell.run_cell(code, store_history=True)
        if error := shell.error or result.error_before_exec or result.error_in_exec:
            raise error
        value: rich.Bundle | None = shell.value
        return value

    def bundle(self, value: object) -> rich.Bundle:
        return rich.encode(self._shell.display_formatter.format(value)[0])

    def warm_up(self) -> None:
        self._shell.run_cell("None", store_history=False)
        self.bundle(0)
