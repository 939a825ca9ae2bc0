"""Turns matplotlib's figures into pictures. It never imports matplotlib before a cell does."""

from __future__ import annotations

import io
import os
import sys
from typing import Any

from . import door

BACKEND = f"module://{__package__}.backend"


class BackendChooser:
    """An import hook that finds nothing, and picks the backend just before pyplot loads.

    MPLBACKEND would be simpler, but a subprocess would inherit it and fail.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name != "matplotlib.pyplot" or os.environ.get("MPLBACKEND"):
            return
        matplotlib = sys.modules["matplotlib"]
        # Their own "get" would settle on a backend.
        now, at_first = dict.get(matplotlib.rcParams, "backend"), dict.get(matplotlib.rcParamsOrig, "backend")
        if not isinstance(now, str) or now == at_first or now.lower() == "agg":
            matplotlib.rcParams["backend"] = BACKEND


def is_figure(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ()))


def take_png(figure: Any) -> bytes:
    """Also closes the figure, so that the end of the cell does not show it again."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(figure)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", bbox_inches="tight")
    return picture.getvalue()


def show_all() -> None:
    """Shows the open figures, unless they have windows."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    if not pyplot or door.in_fork():
        return
    from .rich import display

    for figure in map(pyplot.figure, pyplot.get_fignums()):
        if not getattr(figure.canvas, "required_interactive_framework", None):
            display(figure)
