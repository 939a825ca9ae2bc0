"""A GTK window that paints late, and will not close."""
import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

window = Gtk.Window(title="Unsaved 漢字")
window.set_default_size(300, 200)
window.connect("delete-event", lambda *_: True)
window.show()


def fill():
    window.add(Gtk.Label(label="Loaded"))
    window.show_all()


GLib.timeout_add(400, fill)
Gtk.main()
