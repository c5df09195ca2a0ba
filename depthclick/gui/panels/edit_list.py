"""The list of edits, each with a switch and its state in colour and words."""

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from depthclick.app import items
from depthclick.app.display import Display
from depthclick.app.items import Hit
from depthclick.gui.canvas import marks

VISIBLE = 8  # rows


class EditList(QListWidget):
    def __init__(self, display: Display) -> None:
        super().__init__()
        self.session = session = display.session
        self._shown: list[tuple[str, str, bool]] = []
        self.setAccessibleName("Edits")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setIconSize(self.iconSize().scaled(10, 10, Qt.AspectRatioMode.IgnoreAspectRatio))
        self.setUniformItemSizes(True)
        self.currentRowChanged.connect(lambda row: session.select(Hit(row) if row >= 0 else None))
        self.itemChanged.connect(self._switch)
        self._soon = QTimer(self, singleShot=True, interval=200)
        self._soon.timeout.connect(self._refresh)
        for signal in (session.opened, session.changed, display.framed, session.selected):
            signal.connect(self._follow)

    def _follow(self) -> None:
        """Going through hundreds of rows at every step of a drag would keep the interpreter from the worker."""
        if not self.session.in_gesture:
            self._refresh()
        elif not self._soon.isActive():
            self._soon.start()

    def _describe(self, row: int) -> tuple[str, str, bool]:
        item, state = self.session.items[row], self.session.state_of(row)
        text = f"{row + 1}  {items.name(item)}"
        if state:
            others = ", ".join(str(other + 1) for other in state.conflicts)
            text += f": {state.status}" + (f" with {others}" if others else "")
        colour = marks.STATUS_COLOURS[state.status if state else "off"]
        return text, colour, item.enabled

    def _refresh(self) -> None:
        rows = [self._describe(row) for row in range(len(self.session.items))]
        with QSignalBlocker(self):
            while self.count() > len(rows):
                self.takeItem(self.count() - 1)
            for row, (text, colour, enabled) in enumerate(rows):
                if row == self.count():
                    self.addItem("")
                elif rows[row] == self._shown[row]:
                    continue
                entry = self.item(row)
                entry.setText(text)
                entry.setData(Qt.ItemDataRole.DecorationRole, QColor(colour))
                tick = Qt.CheckState.Checked if enabled else Qt.CheckState.Unchecked
                entry.setData(Qt.ItemDataRole.CheckStateRole, tick)
            self.setCurrentRow(self.session.current.row if self.session.current else -1)
        if len(rows) != len(self._shown):
            self.setFixedHeight(min(max(len(rows), 3), VISIBLE) * self.sizeHintForRow(0) + 4 if rows else 0)
        self._shown = rows

    def _switch(self, entry: QListWidgetItem) -> None:
        enabled = entry.checkState() == Qt.CheckState.Checked
        self.session.change(self.session.document.changing(self.row(entry), enabled=enabled))
