"""Lists the folder backups, and deletes from it after asking."""

from pathlib import Path

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402


def delete(_button):
    row = rows.get_selected_row()
    if row is None:
        return
    name = row.get_child().get_text()
    question = Gtk.MessageDialog(transient_for=window, text=f"Delete {name}?", buttons=Gtk.ButtonsType.YES_NO)
    if question.run() == Gtk.ResponseType.YES:
        Path("backups", name).unlink()
        rows.remove(row)
        status.set_text(f"Deleted {name}")
    question.destroy()


rows = Gtk.ListBox()
for path in sorted(Path("backups").iterdir()):
    rows.add(Gtk.Label(label=path.name, margin=6))
button, status = Gtk.Button(label="Delete"), Gtk.Label()
button.connect("clicked", delete)

column = Gtk.VBox(spacing=12, border_width=12)
for widget in (rows, button, status):
    column.add(widget)
window = Gtk.Window(title="Backups", default_width=360, child=column)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
