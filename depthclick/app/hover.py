"""Work done ahead of a click: encoding the photo, outlining the object, and solving an edit or a focus not yet made."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from depthclick.app.display import Display
from depthclick.app.worker import Lane, ignore
from depthclick.core.checks import Point
from depthclick.core.depth import DepthMap
from depthclick.core.document import Step
from depthclick.core.edits import Edit
from depthclick.core.focus import Focus
from depthclick.core.selection import Selection
from depthclick.errors import Progress

SETTLE_MS = 35  # two reports of a mouse that reports once a frame
HURRY = 3  # screen pixels between two reports of a pointer that is only passing over


class Target(NamedTuple):
    """A click that might be made. If it would finish a `draft`, what that edit moves is outlined instead."""

    point: Point
    selection: Selection
    aim: str = "thing"
    draft: Edit | None = None


class Hover:
    """A pointer that is hurrying starts nothing, so the worker is free when it arrives."""

    def __init__(self, display: Display) -> None:
        self.display, self.session, self.worker = display, display.session, display.worker
        self._prepared: DepthMap | None = None
        self._declined = False  # the user cancelled the encoding, so only a press starts it again
        self._wanted: Target | Step | Focus | None = None
        self.timer = display.desktop.timer(self._outline)
        self.session.opened.connect(self._reset)

    def show(self, wanted: Target | Step | Focus | None) -> None:
        """Outline what a click would take, or what an edit has moved. Clicks are remembered, so making one is quick."""
        if isinstance(wanted, Target) and (self._declined or not self._prepare()):
            wanted = None
        last, self._wanted = self._wanted, wanted
        if wanted == last:
            return
        self.worker.drop(Lane.HIGHLIGHT)
        self.worker.drop(Lane.DRAFT_EDIT)
        if not isinstance(wanted, Target | Step):  # a focus has no outline, which would spoil the finished picture
            self.display.pictured.emit("marked", "highlight", None, None)
        if wanted is None:
            self.timer.stop()
        elif (
            not (isinstance(last, Target) and isinstance(wanted, Target) and self.timer.isActive())
            or math.dist(last.point, wanted.point) * self.display.viewport.scale > HURRY
        ):
            self.timer.start(SETTLE_MS)

    def resolve(self, point: Point, selection: Selection) -> None:
        """Find the object at an arrow's tail while its head is still being placed."""
        self._declined = False
        if self._prepare():
            scenes, document = self.session.scenes, self.session.document
            self.worker.submit(lambda _: scenes.of(document).select(point, selection), None, ignore, lane=Lane.TAIL)

    def _outline(self) -> None:
        display, wanted = self.display, self._wanted
        if wanted is None or not self.session.ready:
            return
        document, look, sight = self.session.document, display.look, display.draft_sight
        if isinstance(wanted, Focus):
            focused = replace(document, focus=wanted)
            self.worker.submit(
                lambda _: display.renderer.prefetch(focused, look, sight), None, ignore, lane=Lane.DRAFT_EDIT
            )
            return

        def show(picture: np.ndarray | None) -> None:
            if isinstance(self._wanted, Target | Step):
                display.pictured.emit("marked", "highlight", picture, None)

        def outline(_: object) -> np.ndarray | None:
            if not isinstance(wanted, Target):
                return display.renderer.moved(document, wanted)
            if wanted.draft:
                ahead = display.renderer.solve(document, wanted.draft).document
                return display.renderer.moved(ahead, ahead.steps[-1])
            return display.renderer.taken(document, *wanted[:3])

        self.worker.submit(outline, show, ignore, lane=Lane.HIGHLIGHT)
        if isinstance(wanted, Target) and (draft := wanted.draft):
            self.worker.submit(
                lambda _: display.renderer.prefetch(document.adding(draft), look, sight),
                None,
                ignore,
                lane=Lane.DRAFT_EDIT,
            )

    def _prepare(self) -> bool:
        """Whether objects are wanted. The first call for a base starts the slow encoding that finding them needs."""
        session = self.session
        if not (session.ready and self.display.networks_ready) or session.document.settings.refiner == "paper":
            return False
        if (document := session.document).base is not self._prepared:
            self._prepared = document.base

            def prepare(progress: Progress) -> list[str]:
                scene = session.scenes.of(document)
                scene.prepare(progress)
                return list(scene.notes)

            self.worker.submit(prepare, self._tell, self._decline, lane=Lane.PREPARE, label="Finding objects")
        return True

    def _tell(self, notes: list[str]) -> None:
        for note in notes:
            self.session.tell(note)

    def _decline(self, error: Exception) -> None:
        self._reset()
        self._declined = True
        self.worker.report(error)

    def _reset(self) -> None:
        self._prepared, self._wanted, self._declined = None, None, False
