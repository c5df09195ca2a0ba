"""All of the window's logic, put together."""

from collections.abc import Callable

from depthclick.app.bases import Bases
from depthclick.app.desktop import Desktop
from depthclick.app.display import Display
from depthclick.app.downloads import Downloads
from depthclick.app.exporting import Exporting
from depthclick.app.lens_controls import LensControls
from depthclick.app.opening import Opening
from depthclick.app.saving import DISCARD, Saving
from depthclick.app.session import Session
from depthclick.app.shoot import Shoot
from depthclick.app.shoot_export import ShootExport
from depthclick.app.tools.toolbox import Toolbox
from depthclick.app.worker import Lane


class Application:
    def __init__(self, desktop: Desktop) -> None:
        self.desktop = desktop
        self.session = Session(desktop)
        self.display = Display(self.session)
        self.lens = LensControls(self.display)
        self.tools = Toolbox(self.display, self.lens)
        self.downloads = Downloads(self.display)
        self.bases = Bases(self.session, self.downloads)
        self.saving = Saving(self.session)
        self.exporting = Exporting(self.session)
        self.opening = Opening(self.saving, self.bases)
        self.shoot = Shoot(self.opening, self.lens)
        self.shoot_export = ShootExport(self.shoot)
        self.workers = self.session.worker, self.shoot_export.worker, self.shoot.loader, self.saving.autosave.disk
        self._leaving: Callable[[], object] | None = None
        self.downloads.worker.failed.connect(self.session.worker.failed.emit)
        self.display.framed.connect(self._import_exports)
        for worker in self.workers:
            worker.settled.connect(self._leave_if_waiting)

    @property
    def idle(self) -> bool:
        return all(worker.idle for worker in (*self.workers, self.display.outlining.worker))

    def leave(self, close: Callable[[], object]) -> None:
        """Call `close` once no work can be lost. Saves and exports finish first; an estimate need not."""
        if any(worker.committed for worker in self.workers):
            self._leaving = close
            if self.session.arriving:
                self.session.worker.cancel()
        elif not (names := self.shoot.unsaved) or self.desktop.ask(
            f"The work on {', '.join(names)} could not be saved. Quit without it?", DISCARD
        ):
            self.saving.when_free(lambda _: close())

    def _import_exports(self) -> None:
        """After the first picture, and on the worker, or the export dialog would stall the window to do it."""
        self.display.framed.disconnect(self._import_exports)
        self.session.worker.preload(("depthclick.export.table",), Lane.DIALOG)

    def _leave_if_waiting(self) -> None:
        close, self._leaving = self._leaving, None
        if close:
            self.leave(close)

    def stop(self) -> None:
        self.downloads.stop()
        for worker in (*self.workers, self.display.outlining.worker):
            worker.stop()
        self.saving.autosave.close()
