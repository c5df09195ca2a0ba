"""What is shown, and the requests that keep its pictures up to date. For the main thread."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from psygnal import Signal

from depthclick.app.look import VIEWS, Frame, Look
from depthclick.app.outlining import Outlining
from depthclick.app.session import Session
from depthclick.app.viewport import Sight, Viewport
from depthclick.app.worker import Lane, ignore
from depthclick.core.photo import Photo
from depthclick.errors import Progress

if TYPE_CHECKING:
    from depthclick.app.frames import FrameRenderer

UPDATING = "Updating"
DRAFT = 700_000  # pixels
PAUSE_MS = 150
OVERVIEW = 640  # the longest side of the pictures that fill in while panning


class Display:
    """There are two panes, "photo" and "output", each with a viewport and some layers of pictures."""

    looked = Signal()
    framed = Signal()
    pictured = Signal(str, str, object, object)  # pane, layer, picture or None, region or None

    def __init__(self, session: Session) -> None:
        self.session, self.worker, self.desktop = session, session.worker, session.desktop
        self.viewports = {"photo": Viewport(), "output": Viewport()}
        self.viewport, beside = self.viewports["output"], self.viewports["photo"]
        self.viewport.partner, beside.partner = beside, self.viewport
        view = self.desktop.recall("view", Look.view)
        self.look = Look(view if view in VIEWS else Look.view)
        self.frame: Frame | None = None
        self.networks_ready = True  # while they download, frames go without the photo's subject
        self._paired: dict[str, bool] = self.desktop.recall("paired", {})
        self._photo: Photo | None = None
        self.outlining = Outlining(session, self._matted)
        self.pause = self.desktop.timer(self._finish_frame)
        session.opened.connect(self._reset)
        session.changed.connect(self._follow)
        beside.changed.connect(self._show_photo)
        self.viewport.changed.connect(self._moved)

    @cached_property
    def renderer(self) -> "FrameRenderer":
        """For the worker alone, which also pays for the import."""
        from depthclick.app.frames import FrameRenderer

        return FrameRenderer(self.session.scenes)

    @property
    def paired(self) -> bool:
        """Whether the photo is shown beside the result. Each view remembers its own."""
        return self._paired.get(self.look.view, VIEWS[self.look.view].paired)

    @property
    def draft_sight(self) -> Sight:
        return self.viewport.sight().within(DRAFT)

    @property
    def current(self) -> bool:
        """Whether the frame shows the document as it is now."""
        return self.frame is not None and self.session.ready and self.frame.document is self.session.document

    def set_paired(self, paired: bool) -> None:
        self._paired[self.look.view] = paired
        self.desktop.remember("paired", self._paired)
        self.looked.emit()
        self._show_photo()

    def set_look(self, **fields: Any) -> None:
        self.look = replace(self.look, **fields)
        self.render()
        if fields.get("view") in ("depth", "refocus"):  # the next start opens in the job last done
            self.desktop.remember("view", fields["view"])
        if "gaze" not in fields:
            self.looked.emit()
        if "view" in fields:
            self._show_photo()

    def render(self, *, draft: bool = True) -> None:
        """Large and dense screens get a draft at once, and all their pixels when the user pauses."""
        self.pause.stop()
        if not self.session.ready:
            return
        session, look, find = self.session, self.look, self.networks_ready
        history, document, sight = (
            session.history,
            session.document,
            self.draft_sight if draft else self.viewport.sight(),
        )

        def show(frame: Frame) -> None:
            if session.ready and session.history is history and frame.document.photo is self._photo:
                session.settle(document, frame.document)
                self._show_frame(frame)

        def work(progress: Progress) -> Frame:
            return self.renderer.render(document, look, sight, progress if find else None)

        self.worker.submit(work, show, lane=Lane.FRAME, label=UPDATING)

    def put_off(self) -> None:
        """A hand that is drawing is about to change the picture, so finishing this one would only be in its way."""
        if self.pause.isActive():
            self.pause.start(PAUSE_MS)

    def _reset(self) -> None:
        self.frame, self._photo = None, self.session.photo
        self.outlining.keep_only(None)
        if self._photo:
            self.viewport.show(self._photo.size)

    def _follow(self) -> None:
        if self.session.photo is not self._photo:  # a phone's depth brings its sharp original
            self._photo = self.session.photo
            self._show_photo()
        self.render()

    def _moved(self) -> None:
        if self.frame is None:
            self._show_photo()
        self.render()

    def _show_photo(self) -> None:
        """Beside the result, or in its place until there is one."""
        photo, pane = self._photo, "photo" if self.paired else "output"
        if photo is None or (self.frame and not self.paired):
            return
        sight, whole = self.viewports[pane].sight(), Sight.whole(photo.size, OVERVIEW)

        def show(pictures: list[np.ndarray]) -> None:
            if photo is self._photo and (pane == "photo" or self.frame is None):
                self.pictured.emit(pane, "overview", pictures[0], whole.region)
                self.pictured.emit(pane, "detail", pictures[1], sight.region)

        self.worker.submit(
            lambda _: [self.renderer.photo(photo, part) for part in (whole, sight)], show, lane=Lane.PHOTO
        )

    def _show_frame(self, frame: Frame) -> None:
        self.frame, region = frame, frame.sight.region
        self.pictured.emit("output", "detail", frame.painting.image, region)
        self.pictured.emit("output", "before", frame.before, region)
        self.pictured.emit("photo", "inserted", frame.inserted, region)
        self.pictured.emit("marked", "masks", frame.masks, None)
        self.outlining.keep_only(frame.painting.matting)
        self.framed.emit()
        for note in frame.notes:
            self.session.tell(note)
        if self.current and frame.look == self.look:
            self.pause.start(PAUSE_MS)

    def _matted(self) -> None:
        self.render(draft=self.look.view == "parallax")

    def _finish_frame(self) -> None:
        """In a pause: every pixel of the sight, matted outlines, then the whole photo, for panning."""
        if (frame := self.frame) is None:
            return
        whole, parallax = Sight.whole(frame.document.photo.size, OVERVIEW), frame.look.view == "parallax"

        def show(overview: Frame) -> None:
            if self.frame is frame:
                self.pictured.emit("output", "overview", overview.painting.image, None)

        if frame.sight != self.viewport.sight() and not parallax:
            self.render(draft=False)
        elif frame.painting.matting:
            self.outlining.start(frame.painting.matting)
        elif frame.sight.region == whole.region:
            show(frame)
        else:
            self.worker.submit(
                lambda _: self.renderer.render(frame.document, frame.look, whole), show, ignore, lane=Lane.OVERVIEW
            )
