"""Fetching the default networks in the background, so that the first picture waits for none of them."""

from psygnal import Signal

from depthclick.app.display import Display
from depthclick.app.worker import Worker
from depthclick.errors import ModelUnavailable, Progress


def _selection_at_hand() -> bool:
    from depthclick.nets.catalogue import SELECTION
    from depthclick.nets.hub import is_cached

    return all(map(is_cached, SELECTION))


def _fetch_selection(progress: Progress) -> None:
    from depthclick.nets.catalogue import SELECTION
    from depthclick.nets.hub import model_folder

    for name in SELECTION:
        model_folder(name, progress)


def _fetch_depth_model(progress: Progress) -> tuple[str, list[str]]:
    from depthclick.sources.choosing import best_available

    return best_available(progress)


class Downloads:
    arrived = Signal(str)  # the best depth model that can be used now

    def __init__(self, display: Display) -> None:
        self.display, self.session = display, display.session
        self.worker = Worker(display.desktop.post, "downloads")
        self.best: str | None = None
        self._retry = display.desktop.timer(self._fetch)
        self._tries = 0

    def start(self) -> None:
        self.worker.submit(lambda _: _selection_at_hand(), self._begin)

    def _begin(self, at_hand: bool) -> None:
        self.display.networks_ready = at_hand
        if at_hand and self.session.worker.committed:  # importing the hub's client would hold up the first depth
            self.session.worker.settled.connect(self._fetch)
        else:
            self._fetch()
        if not at_hand:
            self.worker.submit(_fetch_selection, self._selection_done, self._selection_done)

    def _fetch(self) -> None:
        self.session.worker.settled.disconnect(self._fetch)
        self.worker.submit(_fetch_depth_model, self._depth_done)

    def _depth_done(self, answer: tuple[str, list[str]]) -> None:
        self.best, notes = answer
        if notes:
            if self._tries == 0:
                self.session.offered.emit(notes[0], {}, True)
            self._tries += 1
            self._retry.start(min(60_000 * 2**self._tries, 1_800_000))
        self.arrived.emit(self.best)

    def _selection_done(self, error: Exception | None) -> None:
        """Whatever is still missing, selecting says what is weaker for it."""
        if error and not isinstance(error, ModelUnavailable):
            self.worker.report(error)
        self.display.networks_ready = True
        self.display.render()

    def stop(self) -> None:
        self._retry.stop()
        self.worker.stop()
