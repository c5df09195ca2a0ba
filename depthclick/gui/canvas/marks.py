"""How edits look on the photo. Sizes are in screen pixels."""

from collections import deque
from functools import lru_cache

from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPainterPath, QPen, QPixmap, QPolygonF

from depthclick.app.items import ends, kind_of, selection_at
from depthclick.app.tools.tool import Outline
from depthclick.app.viewport import Viewport
from depthclick.core.checks import Point
from depthclick.core.document import Item
from depthclick.core.edits import EditState

STATUS_COLOURS = {
    "holds": "#3ddc84",
    "already true": "#ffc247",
    "conflicts": "#ff5d5d",
    "does not hold": "#ff5d5d",
    "failed": "#ff5d5d",
    "off": "#9aa0a8",
}
SHADOW = QColor(0, 0, 0, 170)
_AT_ONCE = 20  # marks in one repaint
_Entry = tuple[Item, EditState | None, int]  # The last is its number in the list.
_Look = tuple[Item, object, int]  # The same, with only as much of the state as shows.


def at(viewport: Viewport, point: Point) -> QPointF:
    return QPointF(*viewport.to_screen(point))


def paint(
    painter: QPainter,
    viewport: Viewport,
    item: Item,
    state: EditState | None,
    number: int | None,
    *,
    selected: bool,
    caption: str = "",
    handle: bool = False,
) -> None:
    """Draw one item in the colour of its state. `number` is None for one that is still being drawn.

    `handle` adds the diamond that drags an arrow's amount.
    """
    colour, shape = QColor(STATUS_COLOURS[state.status] if state else "white"), kind_of(item).shape
    points = [at(viewport, point) for point in ends(item).values()]
    width = 3.2 if selected else 2.0
    if shape == "stroke":
        if selected:
            paint_outline(painter, viewport, Outline(item.points, item.radius))  # type: ignore[union-attr]
        return
    if shape == "box":
        box = QPainterPath()
        box.addRect(QRectF(*points).normalized())
        stroke(painter, box, colour, width / 2)
    elif shape != "dot":
        stroke(painter, _shaft(*points, head=shape == "arrow"), colour, width)
    for end, place in zip(ends(item), points, strict=True):
        if shape == "arrow" and state and state.status != "off" and state.moves in (end, "both"):
            stroke(painter, circle(place, 14), colour, 1.2)
        if selected and end == "opposite":
            _dot(painter, place, 4, QColor("white"))
        if selected and (selection := selection_at(item, end)):
            for sign, clicks in (("+", selection.add), ("−", selection.cut)):
                for click in clicks:
                    _dot(painter, at(viewport, click), 7, QColor("white"), sign)
    _dot(painter, points[0], 8.5 if number else 5, QColor("white") if selected else colour, str(number or ""))
    anchor = (points[0] + points[-1]) / 2 if handle else points[0]
    if handle:
        painter.setBrush(QColor("white"))
        painter.drawPolygon(QPolygonF([anchor + QPointF(*corner) for corner in ((8, 0), (0, 8), (-8, 0), (0, -8))]))
    if caption and QRectF(0, 0, *viewport.pane).contains(anchor):
        room = viewport.pane[0] - painter.fontMetrics().horizontalAdvance(caption) - 20
        tag(painter, QPointF(min(anchor.x() + 16, room), max(anchor.y() - 30, 2)), caption)


def paint_outline(painter: QPainter, viewport: Viewport, outline: Outline) -> None:
    path = QPainterPath()
    path.addPolygon(QPolygonF([at(viewport, point) for point in outline.points]))
    if outline.radius:
        path.lineTo(at(viewport, outline.points[-1]) + QPointF(0.01, 0))  # a path of no length is not drawn
        painter.strokePath(path, _round_pen(0x5AFFFFFF, 2 * outline.radius * viewport.scale))
    else:
        path.closeSubpath()
        stroke(painter, path, QColor("white"), 1.2)


def brackets(centre: QPointF) -> QPainterPath:
    """The corners of a square, as a camera shows its focus."""
    path = QPainterPath()
    for x, y in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        path.addPolygon(QPolygonF([centre + QPointF(x * a, y * b) for a, b in ((5, 12), (12, 12), (12, 5))]))
    return path


class Sheet:
    """The marks of many items as one picture, drawn again only where one of them changes: thick lines are slow.

    Hundreds take several repaints to draw, and the last finished picture is shown meanwhile.
    """

    def __init__(self) -> None:
        self._view: object = None
        self._looks: list[_Look] = []
        self._shown = self._picture = QPixmap()
        self._stale, self._waiting = QRect(), deque[_Entry]()

    def paint(self, painter: QPainter, viewport: Viewport, entries: list[_Entry]) -> bool:
        """False if it needs another repaint to catch up."""
        looks: list[_Look] = [(item, state and (state.status, state.moves), number) for item, state, number in entries]
        if (view := _view(viewport)) != self._view:
            self._shown = self._picture = QPixmap(QSize(*viewport.pane) * viewport.pixel_ratio)
            self._picture.setDevicePixelRatio(viewport.pixel_ratio)
            self._picture.fill(Qt.GlobalColor.transparent)
            self._view, self._looks = view, looks
            self._stale, self._waiting = QRect(0, 0, *viewport.pane), deque(entries)
        elif looks != self._looks and not self._waiting:
            self._clear_changes(viewport, looks)
            self._looks, self._waiting = looks, deque(entries)
        if self._waiting:
            self._draw_some(viewport, painter.font())
        if not self._waiting:
            self._shown = self._picture
        painter.drawPixmap(0, 0, self._shown)
        return not self._waiting and looks == self._looks

    def repeat(self, painter: QPainter, viewport: Viewport) -> bool:
        """Paint the last picture as it was, if it is of this view and has too many marks to keep up with a drag."""
        if stands := len(self._looks) > _AT_ONCE and not self._waiting and _view(viewport) == self._view:
            painter.drawPixmap(0, 0, self._shown)
        return stands

    def _clear_changes(self, viewport: Viewport, looks: list[_Look]) -> None:
        old, new = ({look[2]: look for look in listed} for listed in (self._looks, looks))
        self._picture, self._stale = self._picture.copy(), QRect()
        for look in (*self._looks, *looks):
            if old.get(look[2]) != new.get(look[2]):
                self._stale = self._stale.united(_bounds(viewport, look[0]))
        with QPainter(self._picture) as own:
            own.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
            own.fillRect(self._stale, Qt.GlobalColor.black)

    def _draw_some(self, viewport: Viewport, font: QFont) -> None:
        with QPainter(self._picture) as own:
            own.setClipRect(self._stale)
            own.setRenderHint(QPainter.RenderHint.Antialiasing)
            own.setFont(font)
            drawn = 0
            while self._waiting and drawn < _AT_ONCE:
                entry = self._waiting.popleft()
                if self._stale.intersects(_bounds(viewport, entry[0])):
                    paint(own, viewport, *entry, selected=False)
                    drawn += 1


def _view(viewport: Viewport) -> object:
    return viewport.pane, viewport.pixel_ratio, viewport.scale, viewport.centre


def _bounds(viewport: Viewport, item: Item) -> QRect:
    """Where an item that is not selected may leave ink."""
    points = QPolygonF([at(viewport, point) for point in ends(item).values()])
    return points.boundingRect().adjusted(-20, -20, 20, 20).toAlignedRect()


def circle(centre: QPointF, radius: float) -> QPainterPath:
    path = QPainterPath()
    path.addEllipse(centre, radius, radius)
    return path


def stroke(painter: QPainter, path: QPainterPath, colour: QColor, width: float) -> None:
    """A line with a dark edge, which shows on any picture."""
    for ink, extra in ((SHADOW, 2.2), (colour, 0)):
        painter.strokePath(path, _round_pen(ink.rgba(), width + extra))


def tag(painter: QPainter, corner: QPointF, text: str) -> None:
    """White text on a dark pill."""
    metrics = painter.fontMetrics()
    box = QRectF(corner.x(), corner.y(), metrics.horizontalAdvance(text) + 16, metrics.height() + 6)
    pill(painter, box)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def pill(painter: QPainter, box: QRectF) -> None:
    """A dark ground, with the pen left white for what goes on it."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(SHADOW)
    painter.drawRoundedRect(box, 6, 6)
    painter.setPen(QColor("white"))


@lru_cache(maxsize=64)
def _round_pen(rgba: int, width: float) -> QPen:
    return QPen(QColor.fromRgba(rgba), width, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin)


def _shaft(tail: QPointF, tip: QPointF, *, head: bool) -> QPainterPath:
    """A line that ends in an arrowhead or, for equal depths, in a bar."""
    path = QPainterPath(tail)
    path.lineTo(tip)
    back = QLineF(tip, tail).angle()
    turn, length = (26, 15) if head else (90, 8)
    barbs = [tip + QLineF.fromPolar(length, back + side * turn).p2() for side in (-1, 1)]
    path.addPolygon(QPolygonF([barbs[0], tip, barbs[1]]))
    return path


def _dot(painter: QPainter, centre: QPointF, radius: float, colour: QColor, text: str = "") -> None:
    painter.setPen(QPen(SHADOW, 1.2))
    painter.setBrush(colour)
    painter.drawEllipse(centre, radius, radius)
    if text:
        painter.save()
        font = painter.font()
        font.setPixelSize(11 if len(text) < 2 else 9)
        font.setBold(True)
        painter.setFont(font)
        painter.setPen(QColor("#15171a"))
        painter.drawText(QRectF(centre.x() - 15, centre.y() - 15, 30, 30), Qt.AlignmentFlag.AlignCenter, text)
        painter.restore()
