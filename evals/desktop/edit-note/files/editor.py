"""An editor for the one file that it is given."""

import sys
from pathlib import Path

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402


def save(_button):
    path.write_text(view.get_buffer().props.text, encoding="utf-8")
    status.set_text("Saved")


path = Path(sys.argv[1])
view = Gtk.TextView(height_request=200)
view.get_accessible().set_name("Text")
view.get_buffer().set_text(path.read_text(encoding="utf-8"))
view.get_buffer().connect("changed", lambda _buffer: status.set_text("Changed"))
button, status = Gtk.Button(label="Save"), Gtk.Label()
button.connect("clicked", save)

column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=12, border_width=12)
for widget in (view, button, status):
    column.add(widget)
window = Gtk.Window(title=path.name, default_width=420, child=column)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
