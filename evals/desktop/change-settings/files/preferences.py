"""Check boxes on two tabs. Save writes those that are on to preferences.txt."""

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402

TABS = {
    "Appearance": {"Dark theme": False, "Show the toolbar": True},
    "Advanced": {"Update automatically": True, "Keep a debug log": False},
}


def save(_button):
    with open("preferences.txt", "w", encoding="utf-8") as file:
        file.writelines(box.get_label() + "\n" for box in boxes if box.get_active())
    status.set_text("Saved")


tabs, boxes = Gtk.Notebook(), []
for title, settings in TABS.items():
    page = Gtk.VBox(border_width=12)
    for name, on in settings.items():
        boxes.append(Gtk.CheckButton(label=name, active=on))
        page.add(boxes[-1])
    tabs.append_page(page, Gtk.Label(label=title))
button, status = Gtk.Button(label="Save"), Gtk.Label()
button.connect("clicked", save)

column = Gtk.VBox(spacing=12, border_width=12)
for widget in (tabs, button, status):
    column.add(widget)
window = Gtk.Window(title="Preferences", default_width=360, child=column)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
