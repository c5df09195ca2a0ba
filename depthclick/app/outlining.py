"""Matting a picture's outlines on a thread of its own, so that the next click does not wait for it."""

from collections.abc import Callable

from depthclick.app.look import Matting
from depthclick.app.session import Session
from depthclick.app.worker import Lane, Worker


class Outlining:
    def __init__(self, session: Session, found: Callable[[], object]) -> None:
        self.worker = Worker(session.desktop.post, "outlines")
        self.worker.failed.connect(session.worker.failed.emit)
        self._found, self._pause = found, session.worker.give_way
        self._started: Matting | None = None

    def keep_only(self, wanted: Matting | None) -> None:
        """Stop work on outlines that have changed. Their finished tiles are remembered."""
        if wanted != self._started:
            self._started = None
            self.worker.drop(Lane.OUTLINES)
            self.worker.cancel()

    def start(self, wanted: Matting) -> None:
        def found(_: object) -> None:
            if self._started == wanted:
                self._started = None
                self._found()

        if wanted != self._started:
            self._started = wanted
            self.worker.submit(lambda progress: wanted.run(progress, self._pause), found, lane=Lane.OUTLINES)
