"""Words an exception as its cell's author would want it."""

from __future__ import annotations

import os
import traceback

_KERNEL = os.path.dirname(__file__)
_CELLS = ("<cell ", "<ipython-input-")
_LONGEST = 1 << 18  # well below the size at which the daemon drops a report


def describe(error: BaseException) -> dict[str, str]:
    summary = traceback.TracebackException.from_exception(error)
    frames = summary.stack
    first = next((i for i, frame in enumerate(frames) if frame.filename.startswith(_CELLS)), len(frames))
    frames[:] = [frame for frame in frames[first:] if not frame.filename.startswith(_KERNEL)]
    return {"name": type(error).__name__, "value": _text(error)[:_LONGEST], "traceback": "".join(summary.format())[:_LONGEST]}


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"
