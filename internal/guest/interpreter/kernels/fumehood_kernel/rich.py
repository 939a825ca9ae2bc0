"""Gives a value its rich forms, by the methods that Jupyter's libraries have."""

from __future__ import annotations

import json
from binascii import b2a_base64
from collections.abc import Mapping
from typing import Any, Dict

from . import door, figures

Bundle = Dict[str, str]

_METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/pdf": "_repr_pdf_",
    "application/json": "_repr_json_",
}


def display(*values: Any, raw: bool = False) -> None:
    """Shows each value as a rich result. A raw one is already a dict by MIME type."""
    for value in values:
        publish(value if raw else bundle(value))


def publish(forms: Mapping[str, object]) -> None:
    door.say(door.report("display", encode(forms)))


def bundle(value: object) -> Bundle:
    forms: dict[str, object] = {"text/plain": repr(value)}
    if figures.is_figure(value):
        forms["image/png"] = figures.take_png(value)
    elif not isinstance(value, type):
        forms.update({mime: _ask(value, method) for mime, method in _METHODS.items()})
        if isinstance(own := _ask(value, "_repr_mimebundle_", include=None, exclude=None), dict):
            forms.update(own)
    return encode(forms)


def _ask(value: object, method: str, **arguments: object) -> object:
    """Looks on the class, since a mock or a proxy claims to have every method."""
    if not hasattr(type(value), method):
        return None
    try:
        form = getattr(value, method)(**arguments)
    except Exception:  # the value still has its other forms
        return None
    return form[0] if isinstance(form, tuple) and form else form  # the second is metadata


def encode(forms: Mapping[str, object]) -> Bundle:
    return {str(mime): _text(form) for mime, form in forms.items() if form is not None}


def _text(form: object) -> str:
    if isinstance(form, bytes):
        return b2a_base64(form, newline=False).decode()
    return form if isinstance(form, str) else json.dumps(form, default=str)
