"""Starting the window."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from depthclick.allocator import keep_freed_memory
from depthclick.gui.interpreter import preload_torch, share_with_worker
from depthclick.gui.kernels import compile_once

if TYPE_CHECKING:
    from depthclick.gui.window import Window


def start(path: str | Path | None = None) -> "tuple[QApplication, Window]":
    """Show the window, and only then begin on `path`."""
    keep_freed_memory()
    app = QApplication(sys.argv[:1])
    app.setOrganizationName("depthclick")
    app.setApplicationName("depthclick")
    app.setStyle("Fusion")
    share_with_worker(app)
    from depthclick.gui.window import Window  # only now: importing OpenCV points Qt at its own copy's plugins

    window = Window()
    window.show()

    def begin() -> None:
        # An import on another thread would wait for that linking, and hold the interpreter while it did.
        window.session.worker.submit(lambda _: preload_torch(), lambda _: window.app.downloads.start())
        window.app.opening.greet(Path(path) if path else None)

    QTimer.singleShot(0, begin)
    return app, window


def run(path: str | Path | None = None) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Qt's loop would swallow Ctrl+C; autosave keeps the work
    app, window = start(path)
    QTimer.singleShot(0, lambda: compile_once(window.banner.note))
    return app.exec()
