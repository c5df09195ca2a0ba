"""The settings of the selected edit or insert."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QFormLayout, QWidget

from depthclick.app.adjusting import RATIOS, SCALES, Adjusting
from depthclick.app.words import CUT_CLICK
from depthclick.core.edits import Arrow, Edit, KnownDistance
from depthclick.gui.controls import Choice, Slider, button, label

MOVES = {"auto": "Automatic", "near": "The near end", "far": "The far end", "both": "Both ends"}
LEVELS = {"auto": "Automatic", "part": "A part", "object": "The object", "group": "The group"}


class Inspector(QWidget):
    """Holds every control, and shows those that apply."""

    def __init__(self, adjusting: Adjusting) -> None:
        super().__init__()
        self.adjusting, self.display = adjusting, adjusting.display
        self.session = session = adjusting.session
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self.message = label(wrap=True)
        self.ratio = self._slider("Times as far", RATIOS, "{:.3g}×", lambda ratio: adjusting.set_ratio(ratio, "slider"))
        self.apart = self._slider(
            "Apart", (0.01, 100), "{:.3g} m", lambda metres: adjusting.set_apart(metres, "slider")
        )
        for slider in (self.ratio, self.apart):
            slider.setToolTip("How far behind the near end the far end is. Also the arrow's diamond, or [ and ]")
        self.moves = Choice("Which end moves", MOVES, lambda moves: session.change_item(moves=moves))
        self.moves.setToolTip("The ringed end moves. X switches it")
        self.end = Choice("Which end's object", {"near": "Near end", "far": "Far end"}, self._choose_end)
        self.level = Choice("Size of the object", LEVELS, lambda level: session.change_selection(level=level))
        self.level.setToolTip("How much of the object is taken. G cycles it")
        self.amend = label(f"Shift-click adds to the object, {CUT_CLICK} cuts from it.", "quiet", wrap=True)
        self.matte = button("", adjusting.toggle_matte)
        self.metres = button("Change the distance…", adjusting.ask_metres)
        self.scale = self._slider("Size", SCALES, "{:.0%}", lambda scale: session.change_item("scale", scale=scale))
        self.distance = self._slider("Depth", (1, 2), "{:.3g}", lambda depth: session.change_item("depth", depth=depth))
        self.words = button("Change the text…", adjusting.ask_text)
        self.colour = button("Colour…", self._choose_colour)
        self.pick = label("Shift-click the photo to take a depth from it.", "quiet", wrap=True)
        self._rows: tuple[tuple[Any, ...], ...] = (
            *((each,) for each in (self.message, self.ratio, self.apart)),
            ("Moves", self.moves),
            ("Object at", self.end),
            ("Takes", self.level),
            *((each,) for each in (self.amend, self.matte, self.metres, self.scale, self.distance, self.pick)),
            *((each,) for each in (self.words, self.colour)),
        )
        self._shown: set[QWidget] = set()
        self.waiting = QTimer(self, singleShot=True, interval=100)
        self.waiting.timeout.connect(self._arrange)
        for row in self._rows:
            self._form.addRow(*row)  # type: ignore[arg-type]
        for signal in (session.opened, session.selected, self.display.framed):
            signal.connect(self._refresh)
        session.changed.connect(self._follow)
        self._refresh()

    def _slider(self, name: str, span: tuple[float, float], words: str, changed: Callable[[float], object]) -> Slider:
        slider = Slider(name, *span, words, log=True)
        slider.changed.connect(changed)
        slider.released.connect(self.session.end_gesture)
        return slider

    def _choose_end(self, end: str) -> None:
        self.session.select(self.session.current and self.session.current._replace(end=end))

    def _choose_colour(self) -> None:
        insert = self.session.item
        assert insert is not None and not isinstance(insert, Edit)
        if (colour := QColorDialog.getColor(QColor(*insert.colour), self)).isValid():
            self.session.change_item(colour=(colour.red(), colour.green(), colour.blue()))

    def _follow(self) -> None:
        if not self.session.in_gesture:  # a drag has several changes for each frame
            self._refresh()

    def _refresh(self) -> None:
        session, frame, shown = self.session, self.display.frame, set()
        item, state, selection = session.item, session.state, session.selection

        def show(widget: QWidget, put: Callable[..., None] | None = None, value: object = None) -> None:
            shown.add(widget)
            if put:
                put(value)

        if state and state.message != state.status:
            show(self.message, self.message.setText, state.message[:1].upper() + state.message[1:])
        if isinstance(item, Arrow):
            ratio, depths = self.adjusting.ratio, self.adjusting.depths
            if ratio and depths and frame and frame.metric:
                near_moves = state is not None and state.moves == "near"
                self.apart.span(*(depths[1] * (1 - 1 / end) if near_moves else depths[0] * (end - 1) for end in RATIOS))
                show(self.apart, self.apart.show_value, max(depths[1] - depths[0], 0))
            elif ratio:
                show(self.ratio, self.ratio.show_value, ratio)
            show(self.moves, self.moves.show_value, item.moves)
            show(self.end, self.end.show_value, session.end)
        if selection:
            show(self.level, self.level.show_value, selection.level)
            show(self.amend)
            show(self.matte, self.matte.setText, "Remove the matte" if selection.matte else "Use my own matte…")
        if isinstance(item, Edit) and session.document.settings.refiner == "paper":
            shown &= {self.message}  # the paper's network takes bare pairs of points
        if isinstance(item, KnownDistance):
            show(self.metres)
        if item is not None and not isinstance(item, Edit) and frame:
            self.distance.span(frame.range[0] * 0.8, frame.range[1])
            show(self.scale, self.scale.show_value, item.scale)
            show(self.distance, self.distance.show_value, item.depth)
            shown |= {self.pick, self.words, self.colour} if item.text else {self.pick}
        self._shown = shown
        if frame and not self.display.current:  # the new depth comes first
            self.waiting.start()
        elif not self.waiting.isActive():
            self._arrange()

    def _arrange(self) -> None:
        for row, (*_, widget) in enumerate(self._rows):
            wanted = widget in self._shown
            if wanted != self._form.isRowVisible(row):
                self._form.setRowVisible(row, wanted)
