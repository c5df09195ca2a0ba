"""Between the panes and the toolbox: it passes the pointer on, and draws the edits and the gesture being made."""

from functools import partial

from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter

from depthclick.app import items
from depthclick.app.tools.tool import Keys, Outline
from depthclick.app.tools.toolbox import Toolbox
from depthclick.core.checks import Point
from depthclick.core.edits import Arrow
from depthclick.gui.canvas import marks
from depthclick.gui.canvas.pane import Pane

Modifier = Qt.KeyboardModifier
_CATCH_UP_MS = 15  # between the repaints that draw a great many marks
_AFTER_DRAG_MS = 250


def _keys(held: Qt.KeyboardModifier) -> Keys:
    if held & (Modifier.ControlModifier | Modifier.AltModifier):
        return Keys.CUT
    return Keys.ADD if held & Modifier.ShiftModifier else Keys.NONE


class Overlay:
    def __init__(self, tools: Toolbox, photo: Pane, output: Pane) -> None:
        self.tools, self.session, self.display = tools, tools.session, tools.display
        self._photo, self._output, self._sheet = photo, output, marks.Sheet()
        self._catch_up = QTimer(output, singleShot=True)
        self._catch_up.timeout.connect(self._redraw)
        for pane in (photo, output):
            pane.pressed.connect(partial(self._press, pane))
            pane.moved.connect(partial(self._move, pane))
            pane.released.connect(partial(tools.release, pane.view))
            pane.left.connect(tools.leave)
            pane.decorate = partial(self._decorate, pane)
            pane.take_wheel = lambda notches, held: tools.wheel(notches, _keys(held))
        for signal in (self.session.changed, self.display.framed):
            signal.connect(self._redraw_soon)
        for signal in (self.session.selected, tools.changed, tools.pointed, self.display.looked):
            signal.connect(self._redraw)

    @property
    def marked(self) -> Pane:
        """The pane that shows the edits."""
        return self._photo if self.display.paired else self._output

    def _press(self, pane: Pane, point: Point, held: Qt.KeyboardModifier) -> None:
        self.tools.press(pane.view, point, _keys(held))

    def _move(self, pane: Pane, point: Point) -> None:
        self.tools.move(pane.view, point)
        if pane is self._output and self.display.look.view == "parallax" and not self.tools.gesture:
            spot = zip(pane.view.to_screen(point), pane.view.pane, strict=True)
            self.display.set_look(gaze=tuple(min(max(2 * at / side - 1, -1), 1) for at, side in spot))

    def _redraw(self) -> None:
        self._photo.redraw()
        self._output.redraw()

    def _redraw_soon(self) -> None:
        self.marked.redraw_soon()

    def _decorate(self, pane: Pane, painter: QPainter) -> None:
        session, tools, view = self.session, self.tools, pane.view
        if not session.ready:
            return
        # A finished picture is seen clean as soon as the pointer leaves it.
        wanted = self.display.paired or tools.pointer is not None or session.picked
        if pane is self.marked and wanted and not (self.display.look.before and pane is self._output):
            self._paint_items(painter, pane)
        if pending := tools.pending.outline:
            marks.paint_outline(painter, view, pending)
        if tools.pointer is None:
            return
        if isinstance(draft := tools.draft, Outline):
            marks.paint_outline(painter, view, draft)
        elif draft:
            marks.paint(painter, view, draft, None, None, selected=True)
        at = marks.at(view, tools.pointer)
        if "size" in tools.tool.options:
            marks.stroke(painter, marks.circle(at, tools.radius * view.scale), QColor("white"), 1)
        elif view is not tools.viewport:
            marks.stroke(painter, marks.circle(at, 3), QColor("white"), 1)
        level = (tools.pending.last if tools.gesture else tools.pending.selection).level
        if view is tools.viewport and level != "auto":
            marks.tag(painter, at + QPointF(14, 14), level)

    def _paint_items(self, painter: QPainter, pane: Pane) -> None:
        session, view = self.session, pane.view
        row = session.current.row if session.current else None
        if session.in_gesture and self._sheet.repeat(painter, view):
            self._catch_up.start(_AFTER_DRAG_MS)
        else:
            others = [(item, session.state_of(at), at + 1) for at, item in enumerate(session.items) if at != row]
            if not self._sheet.paint(painter, view, others):
                self._catch_up.start(_CATCH_UP_MS)
        if row is not None:
            item, adjusting = session.items[row], self.tools.adjusting
            caption = adjusting.amount if isinstance(item, Arrow) else items.name(item)
            marks.paint(
                painter,
                view,
                item,
                session.state,
                row + 1,
                selected=True,
                caption=caption,
                handle=bool(adjusting.ratio),
            )
        if self.display.look.view == "refocus" and (focus := session.document.focus) and focus.follows:
            for point in (focus.point,) if focus.point else focus.things:
                marks.stroke(painter, marks.brackets(marks.at(view, point)), QColor("white"), 1.5)
