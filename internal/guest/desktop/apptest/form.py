"""A GTK form that reports what happens to it."""
import json

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gdk, GLib, Gtk  # noqa: E402


def report(name, value):
    print(json.dumps([name, value]), flush=True)


window = Gtk.Window(title="GTK form", default_width=420, border_width=12)
column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=8)
window.add(column)
parts = {}


def add(name, widget):
    parts[name] = widget
    column.add(widget)
    return widget


def scrolled(widget):
    pane = Gtk.ScrolledWindow(min_content_height=90)
    pane.add(widget)
    return pane


menu, file_item, open_item = Gtk.Menu(), Gtk.MenuItem(label="File"), Gtk.MenuItem(label="Open")
open_item.connect("activate", lambda _: report("clicked", "Open"))
menu.add(open_item)
file_item.set_submenu(menu)
add("menus", Gtk.MenuBar()).add(file_item)

notes = Gtk.TextView(wrap_mode=Gtk.WrapMode.CHAR)
notes.get_buffer().connect("changed", lambda buffer: report("text", buffer.props.text))
add("notes", scrolled(notes))

label, name = add("label", Gtk.Label(label="Name")), add("name", Gtk.Entry())
label.set_mnemonic_widget(name)
name.connect("changed", lambda entry: report("name", entry.get_text()))
add("password", Gtk.Entry(visibility=False, text="hunter2", placeholder_text="Password"))
add("agree", Gtk.CheckButton(label="Agree", active=True))
add("save", Gtk.Button(label="Save")).connect("clicked", lambda _: report("clicked", "Save"))
add("undo", Gtk.Button(label="Undo", sensitive=False))
hidden = add("hidden", Gtk.Button(label="Hidden", no_show_all=True))

rows = Gtk.ListStore(str)
for i in range(5000):
    rows.append([f"Row {i}"])
table = Gtk.TreeView(model=rows, headers_visible=False)
table.append_column(Gtk.TreeViewColumn("Rows", Gtk.CellRendererText(), text=0))
add("table", scrolled(table))

source, target = add("source", Gtk.Button(label="Source")), add("target", Gtk.Label(label="Target", height_request=40))
source.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
source.drag_source_add_text_targets()
source.connect("drag-data-get", lambda _, context, data, *rest: data.set_text("parcel", -1))
target.drag_dest_set(Gtk.DestDefaults.ALL, [], Gdk.DragAction.COPY)
target.drag_dest_add_text_targets()
drops = []


def dropped(_, context, x, y, data, *rest):
    drops.append(data.get_text())
    report("drops", " ".join(drops))


target.connect("drag-data-received", dropped)

clipboard = Gtk.Clipboard.get(Gdk.SELECTION_CLIPBOARD)


def use_clipboard(_, event):
    """Reports the clipboard. F6 then sets it to its reverse, and F7 to twice as much."""
    key = Gdk.keyval_name(event.keyval)
    if key in ("F6", "F7"):
        text = clipboard.wait_for_text()
        clipboard.set_text(text[::-1] if key == "F6" else text * 2, -1)
        window.get_display().sync()
        report(key, text)


window.connect("key-press-event", use_clipboard)


def announce():
    if not window.is_active():
        return True
    for part, widget in parts.items():
        if widget is not hidden:
            size, (_, left, top) = widget.get_allocation(), window.get_window().get_origin()
            x, y = widget.translate_coordinates(window, size.width // 2, size.height // 2)
            report("at " + part, f"{left + x} {top + y}")
    report("ready", "yes")


window.show_all()
notes.grab_focus()
GLib.timeout_add(20, announce)
Gtk.main()
