"""Runs cells with nothing but the standard library."""

from __future__ import annotations
import __future__

import ast
import linecache
from collections.abc import Coroutine
from functools import lru_cache
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from . import rich

if TYPE_CHECKING:
    import asyncio

_COROUTINE = 0x80  # inspect.CO_COROUTINE; that module takes longer to import than all of the kernel


class Shell(Protocol):
    def run(self, code: str) -> rich.Bundle | None:
        """Returns the last expression, or raises what the cell raised."""

    def bundle(self, value: object) -> rich.Bundle:
        """Returns each form that a value has."""

    def warm_up(self) -> None:
        """Does ahead of time what would slow a first cell, and leaves no trace."""


class PlainShell:
    def __init__(self, main: ModuleType) -> None:
        self._namespace = vars(main)
        self._flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        self._cells = 0

    def run(self, code: str) -> rich.Bundle | None:
        self._cells += 1
        name = f"<cell {self._cells}>"
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)  # for tracebacks and inspect
        tree = ast.parse(code, name)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        statements = compile(tree, name, "exec", self._flags, dont_inherit=True)
        self._flags |= statements.co_flags & __future__.annotations.compiler_flag
        if not isinstance(last, ast.Expr):
            self._evaluate(statements)
            return None
        expression = compile(ast.Expression(last.value), name, "eval", self._flags, dont_inherit=True)
        self._evaluate(statements)
        value = self._evaluate(expression)
        if value is None or code.rstrip().endswith(";"):
            return None
        self._namespace["_"] = value
        return self.bundle(value)

    def _evaluate(self, code: CodeType) -> object:
        value = eval(code, self._namespace)
        return complete(value) if code.co_flags & _COROUTINE else value

    def bundle(self, value: object) -> rich.Bundle:
        return rich.bundle(value)

    def warm_up(self) -> None:
        compile(ast.parse("0"), "", "exec")


def complete(coroutine: Coroutine[Any, Any, object]) -> object:
    """Runs a cell that awaits. The loop runs only meanwhile, so other cells can call asyncio.run."""
    loop = _event_loop()
    task = loop.create_task(coroutine)
    try:
        return loop.run_until_complete(task)
    finally:
        if task.cancel():  # it was interrupted, and must not go on beneath a later cell
            task.add_done_callback(lambda _: loop.stop())
            loop.run_forever()
        if not task.cancelled():
            task.exception()  # or the loop would report it too


@lru_cache(maxsize=None)
def _event_loop() -> asyncio.AbstractEventLoop:
    import asyncio

    return asyncio.new_event_loop()
