"""The main window: it lays the parts out and passes on what is dropped, pressed and closed."""

from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QSettings, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QGridLayout, QLineEdit, QMainWindow, QStackedWidget, QWidget

from depthclick.app.application import Application
from depthclick.app.opening import SAMPLE
from depthclick.gui import pasting
from depthclick.gui.banner import Banner
from depthclick.gui.canvas.canvas import Canvas
from depthclick.gui.commands import Commands
from depthclick.gui.desktop import QtDesktop
from depthclick.gui.dialogs.import_dialog import ImportDialog
from depthclick.gui.panels.filmstrip import Filmstrip
from depthclick.gui.panels.side_panel import SidePanel
from depthclick.gui.panels.status import Status
from depthclick.gui.theme import icon
from depthclick.gui.toolbars import Toolbars
from depthclick.gui.welcome import Welcome


class Window(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.app = app = Application(QtDesktop(self))
        self.session = session = app.session
        self._free = False  # whether closing can lose no work
        self.canvas, self.side, self.filmstrip = Canvas(app), SidePanel(app), Filmstrip(app.shoot)
        self.welcome = Welcome(app.opening.choose, lambda: app.opening.open(SAMPLE))
        self.pages, editor, centre = QStackedWidget(), QWidget(), QWidget()
        self.banner, self.status = Banner(self.pages), Status(app)
        for parent, parts in ((editor, (self.canvas, self.side)), (centre, (self.pages, self.filmstrip))):
            grid = QGridLayout(parent)
            grid.setContentsMargins(0, 0, 0, 0)
            grid.setSpacing(0)
            grid.addWidget(parts[0], 0, 0)
            grid.addWidget(parts[1], *((0, 1) if parent is editor else (1, 0)))
        self.pages.addWidget(self.welcome)
        self.pages.addWidget(editor)
        self.setCentralWidget(centre)
        self.setStatusBar(self.status)
        self.commands = Commands(self)
        self.toolbars = Toolbars(self, self.commands)
        self.side.lens.presets.setMenu(self.commands.presets)
        self.setWindowIcon(icon("app"))
        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.resize((self.screen().availableSize() * 0.9).boundedTo(QSize(1700, 1050)))
        if geometry := QSettings().value("geometry"):
            self.restoreGeometry(geometry)
        for widget in centre.findChildren(QWidget):
            if widget.focusPolicy() != Qt.FocusPolicy.NoFocus and not isinstance(widget, QLineEdit):
                widget.installEventFilter(self)
        for field in centre.findChildren(QLineEdit):  # so that the next key is a shortcut again
            field.returnPressed.connect(self.canvas.output.setFocus)
        for signal in (session.changed, session.saved):
            signal.connect(self._retitle)
        session.opened.connect(self._turn_page)
        session.noted.connect(self.banner.note)
        session.offered.connect(self.banner.offer)
        session.worker.failed.connect(self.banner.problem)
        app.bases.import_wanted.connect(self._confirm_import)
        self._turn_page()

    def escape(self) -> None:
        self.banner.dismiss()
        self.app.tools.cancel()

    def _confirm_import(self, path: Path) -> None:
        ImportDialog(self, self.app, path).open()

    def _turn_page(self) -> None:
        showing = self.session.photo is not None
        self.pages.setCurrentIndex(int(showing))
        self.banner.reset()
        (self.canvas.output if showing else self.welcome.open).setFocus()
        self._retitle()

    def _retitle(self) -> None:
        name = self.session.name.replace("[*]", "[*][*]")  # Qt's mark for unsaved work, doubled, is plain text
        self.setWindowTitle(f"{name}[*] – depthclick" if name else "depthclick[*]")
        if self.isWindowModified() != self.session.unsaved:  # Qt would tell the desktop again at each step of a drag
            self.setWindowModified(self.session.unsaved)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Holding B shows the picture before the work, whichever control has the focus."""
        if not isinstance(event, QKeyEvent) or event.key() != Qt.Key.Key_B or event.modifiers():
            return False
        if event.type() == QEvent.Type.ShortcutOverride:
            return False
        if not event.isAutoRepeat():
            self.app.display.set_look(before=event.type() == QEvent.Type.KeyPress)
        return True

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        data = event.mimeData()
        event.setAccepted(data.hasImage() or any(url.isLocalFile() for url in data.urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        pasting.take(self.app.opening, event.mimeData())
        event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._free:
            self.app.leave(self._let_go)
        event.setAccepted(self._free)

    def _let_go(self) -> None:
        """Called during `closeEvent` if there is nothing to wait for, and otherwise later."""
        QSettings().setValue("geometry", self.saveGeometry())
        self._free = True
        self.app.stop()
        self.close()
