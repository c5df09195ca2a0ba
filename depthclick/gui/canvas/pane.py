"""A pane shows pictures of the photo's regions, and reports the pointer in photo pixels."""

from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QEnterEvent,
    QGuiApplication,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QResizeEvent,
    QWheelEvent,
)

from depthclick.app.look import Legend
from depthclick.app.viewport import Viewport
from depthclick.core.checks import Point
from depthclick.gui.canvas import marks
from depthclick.gui.canvas.legend import paint_legend
from depthclick.gui.canvas.wipe import Wipe

LAYERS = ("overview", "detail", "inserted", "masks", "highlight")
STEPS = {
    Qt.Key.Key_Left: QPointF(-1, 0),
    Qt.Key.Key_Right: QPointF(1, 0),
    Qt.Key.Key_Up: QPointF(0, -1),
    Qt.Key.Key_Down: QPointF(0, 1),
}


class _Layer(pg.ImageItem):
    """Painting holds the interpreter, which the worker needs, so each picture is scaled once and then only copied."""

    def __init__(self, view: Viewport) -> None:
        super().__init__(axisOrder="row-major")
        self._viewport = view

    def show_picture(self, image: np.ndarray, where: QRectF) -> None:
        # Setting the mode also empties the cache. Otherwise Qt scrolls the old picture when a new one has moved.
        self.setCacheMode(self.CacheMode.DeviceCoordinateCache)
        self.setImage(image, autoLevels=False)
        self.setRect(where)

    def paint(self, painter: QPainter, *more: object) -> None:
        # A picture made for this zoom needs no smoothing, and far in, people want to see the pixels themselves.
        exact = abs(painter.deviceTransform().m11() - 1) < 0.01
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, not exact and self._viewport.scale < 4)
        super().paint(painter, *more)


class Pane(pg.GraphicsView):
    """The arrow keys and Enter stand in for the mouse. Right, middle or Space and left drag pans; the wheel zooms."""

    pressed = Signal(object, object)  # point, modifiers
    moved = Signal(object)
    released = Signal(object)
    left = Signal()
    painted = Signal()

    def __init__(self, view: Viewport, title: str) -> None:
        super().__init__(background=None)
        self.view = view
        self.title = title
        self.legend: Legend | None = None
        self.decorate: Callable[[QPainter], None] = lambda painter: None
        self.take_wheel: Callable[[float, Qt.KeyboardModifier], bool] = lambda notches, held: False
        self.take_step: Callable[[int], bool] = lambda by: False
        self.wipe = Wipe(view)
        self._pointer = QPointF()
        self._keyboard = self._space = self._wiping = False
        self._soon = QTimer(self, singleShot=True, interval=80)
        self._soon.timeout.connect(self.redraw)
        self._panning: QPointF | None = None
        self._box = pg.ViewBox(invertY=True, enableMouse=False, enableMenu=False, defaultPadding=0)
        self.setCentralItem(self._box)
        self.layers = {name: _Layer(view) for name in LAYERS}
        for layer in self.layers.values():
            self._box.addItem(layer, ignoreBounds=True)
        self.setAccessibleName(title)
        self.setAcceptDrops(False)  # the window takes them
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        self.setCacheMode(self.CacheModeFlag.CacheNone)  # the background follows the theme
        self.setMinimumSize(120, 90)
        self.viewport().setCursor(Qt.CursorShape.CrossCursor)
        view.changed.connect(self._follow)

    def put(self, layer: str, image: np.ndarray | None, region: tuple[int, int, int, int] | None = None) -> None:
        """Show a uint8 RGB or RGBA picture over `region`, by default the whole photo."""
        left, top, right, bottom = region = region or (0, 0, *self.view.photo)
        if layer == "before":
            self.wipe.put(image, region)
            return
        self.layers[layer].setVisible(image is not None)
        if image is not None:
            self.layers[layer].show_picture(image, QRectF(left - 0.5, top - 0.5, right - left, bottom - top))

    def clear(self) -> None:
        for layer in (*LAYERS, "before"):
            self.put(layer, None)

    def redraw(self) -> None:
        self.viewport().update()

    def redraw_soon(self) -> None:
        """For marks that are not under the pointer: each paint makes the worker wait."""
        if not self._soon.isActive():
            self._soon.start()

    def _in_photo(self, at: QPointF) -> Point:
        return self.view.to_photo((at.x(), at.y()))

    def _follow(self) -> None:
        corners = self.view.to_photo((0, 0)), self.view.to_photo(self.view.pane)
        self._box.setRange(QRectF(QPointF(*corners[0]), QPointF(*corners[1])), padding=0)
        self.redraw()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event is not None:  # pyqtgraph calls this itself while the pane is being built
            self.view.resize((self.width(), self.height()), self.devicePixelRatioF())

    def drawBackground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        painter.fillRect(rect, QGuiApplication.palette().dark())

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        painter.save()
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(self.font())
        self.wipe.paint(painter)
        self.decorate(painter)
        if self.title:
            left, top = self.view.to_screen((-0.5, -0.5))
            marks.tag(painter, QPointF(max(left, 0) + 8, max(top, 0) + 8), self.title)
        if self.legend:
            paint_legend(painter, self.view, self.legend)
        if self._keyboard and self.hasFocus():
            cross = QPainterPath()
            for step in STEPS.values():
                cross.moveTo(self._pointer + step * 4)
                cross.lineTo(self._pointer + step * 14)
            marks.stroke(painter, cross, QColor("white"), 1.5)
        painter.restore()
        self.painted.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setFocus()
        if event.button() != Qt.MouseButton.LeftButton or self._space:
            self._panning = event.position()
            self.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
        elif self.wipe.under(event.position()):
            self._wiping = True
        else:
            self.pressed.emit(self._in_photo(event.position()), event.modifiers())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer, self._keyboard = event.position(), False
        if self._panning is not None:
            by, self._panning = self._pointer - self._panning, self._pointer
            self.view.pan((by.x(), by.y()))
        elif self._wiping:
            self.wipe.drag(self._pointer)
            self.redraw()
        else:
            self._show_cursor()
            self.moved.emit(self._in_photo(self._pointer))

    def _show_cursor(self) -> None:
        shape = Qt.CursorShape.SplitHCursor if self.wipe.under(self._pointer) else Qt.CursorShape.CrossCursor
        if shape != self.viewport().cursor().shape():
            self.viewport().setCursor(shape)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._panning, self._wiping = None, False
        self._show_cursor()
        if event.button() == Qt.MouseButton.LeftButton:
            self.released.emit(self._in_photo(event.position()))

    def wheelEvent(self, event: QWheelEvent) -> None:
        notches = (event.angleDelta().y() or event.angleDelta().x()) / 120  # with Shift, a Mac turns it sideways
        if not self.take_wheel(notches, event.modifiers()):
            self.view.zoom(1.25 ** (event.angleDelta().y() / 120), self._in_photo(event.position()))

    def enterEvent(self, event: QEnterEvent) -> None:
        self.moved.emit(self._in_photo(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self.left.emit()

    def focusOutEvent(self, event: QEvent) -> None:
        self._space = False
        self.redraw()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in STEPS and STEPS[key].x() and not self._keyboard and self.take_step(int(STEPS[key].x())):
            return
        if key in STEPS:
            self._nudge(STEPS[key] * (1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 12))
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._nudge(QPointF())
            point = self._in_photo(self._pointer)
            self.pressed.emit(point, event.modifiers())
            self.released.emit(point)
        elif key == Qt.Key.Key_Space:
            self._space = True
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._space = False
        else:
            event.ignore()

    def _nudge(self, by: QPointF) -> None:
        """Move the keyboard's crosshair, which starts in the middle, stays on the photo and pans at the pane's edge."""
        view = self.view
        start = view.centre if self._pointer.isNull() else self._in_photo(self._pointer)
        point = (start[0] + by.x() / view.scale, start[1] + by.y() / view.scale)
        point = point if view.inside(point) else view.pixel(point)
        if not self.rect().contains(marks.at(view, point).toPoint()):
            view.pan((-by.x(), -by.y()))
        self._pointer, self._keyboard = marks.at(view, point), True
        self.moved.emit(point)
