"""A GTK window that notes in the file "seen" what it receives."""

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gdk, Gtk  # noqa: E402


def note(text):
    with open("seen", "a", encoding="utf-8") as seen:
        print(text, file=seen)


entry = Gtk.Entry()
entry.get_accessible().set_name("Name")
button = Gtk.Button(label="Greet")
button.connect("clicked", lambda _: note("greet " + entry.get_text()))

source = Gtk.Button(label="Source")
source.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
source.drag_source_add_text_targets()
source.connect("drag-data-get", lambda _w, _c, data, *_: data.set_text("cargo", -1))
target = Gtk.Button(label="Target")
target.drag_dest_set(Gtk.DestDefaults.ALL, [], Gdk.DragAction.COPY)
target.drag_dest_add_text_targets()
target.connect("drag-data-received", lambda _w, _c, _x, _y, data, *_: note("drop " + data.get_text()))

box = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=30)
for widget in (entry, button, source, target):
    box.add(widget)
window = Gtk.Window(title="Greeter", default_width=400)
window.add(box)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
