"""A matplotlib backend in which show() makes rich results of the figures."""

from matplotlib.backend_bases import FigureManagerBase, _Backend
from matplotlib.backends.backend_agg import FigureCanvasAgg

from . import figures, rich


class Manager(FigureManagerBase):  # type: ignore[misc]
    def show(self) -> None:
        rich.display(self.canvas.figure)


class Canvas(FigureCanvasAgg):  # type: ignore[misc]
    manager_class = Manager


@_Backend.export
class Backend(_Backend):  # type: ignore[misc]
    FigureCanvas = Canvas
    FigureManager = Manager

    @classmethod
    def show(cls, *, block: object = None) -> None:
        figures.show_all()
