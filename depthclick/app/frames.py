"""Turns a document into pictures. For the worker alone."""

from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from depthclick.app import colouring
from depthclick.app.easel import Easel
from depthclick.app.look import Frame, Look
from depthclick.app.painters import PAINTERS
from depthclick.app.scenes import Scenes
from depthclick.app.viewport import Sight
from depthclick.autofocus import with_subject
from depthclick.core.checks import Point
from depthclick.core.document import Document, Step
from depthclick.core.edits import Edit
from depthclick.core.geometry import Grid
from depthclick.core.photo import Photo
from depthclick.core.selection import Selection
from depthclick.errors import Progress
from depthclick.export.staging import on_screen

if TYPE_CHECKING:
    from depthclick.result import Result


class FrameRenderer:
    def __init__(self, scenes: Scenes) -> None:
        self.scenes, self.easel = scenes, Easel()

    def solve(self, document: Document, draft: Edit | None = None) -> "Result":
        """With a `draft` added. Work done ahead for one is found again when the edit is made."""
        document, scene = document.adding(draft) if draft else document, self.scenes.of(document)
        if document.solution or not document.steps or (last := document.steps[-1]).resolved or last.edit.mattes:
            return scene.apply(document)
        key = scene, document.settings.refiner, document.steps[:-1], last.edit
        solved = self.easel.once("draft", key, lambda: scene.apply(document).document)
        assert solved.solution is not None
        return scene.apply(document.with_solution(solved.steps, solved.solution))

    def render(self, document: Document, look: Look, sight: Sight, progress: Progress | None = None) -> Frame:
        """Given `progress`, the subject is found if the view needs it."""
        scene, easel = self.scenes.of(document), self.easel
        easel.turn_to(document.photo)
        if progress and look.view == "refocus":
            document = with_subject(scene, document, progress)
        result = self.solve(document)
        document = result.document
        paint = PAINTERS["depth" if look.view == "confidence" and scene.confidence is None else look.view]
        painting = paint(easel, result, look, sight)
        before = paint(easel, result, replace(look, before=True), sight).image if look.split else None
        masks = easel.once("masks", document.solution, lambda: colouring.signs(result.masks())) if look.masks else None
        inserted = on_screen(easel.staged(result, sight)[0]) if document.inserts else None
        metric = scene.metric if look.before and look.view != "refocus" else result.metric
        extras = scene.device_name, tuple(scene.notes), before, masks, inserted
        return Frame(document, look, sight, painting, easel.range(result), metric, *extras)

    def prefetch(self, document: Document, look: Look, sight: Sight) -> None:
        """Do the work for a frame that a click may ask for. It is not worth loading the networks for."""
        if (scene := self.scenes.of(document)).prepared:
            self.render(with_subject(scene, document) if look.view == "refocus" else document, look, sight)

    def photo(self, photo: Photo, sight: Sight) -> np.ndarray:
        self.easel.turn_to(photo)
        return on_screen(self.easel.part(sight))

    def taken(self, document: Document, point: Point, selection: Selection, aim: str) -> np.ndarray:
        """RGBA on the working grid: the outline of what a click would take."""
        return colouring.outline(self.scenes.of(document).select(point, selection, aim))

    def moved(self, document: Document, step: Step) -> np.ndarray | None:
        """RGBA on the working grid: the outline of what an edit moved, with stripes where it moved the layout."""
        if not (step.resolved and document.solution and step in document.steps):
            return None
        size, picture = Grid(document.photo.size).size, None
        for patch, layout in step.resolved.regions(document.solution.states[document.steps.index(step)]):
            layer = (colouring.hatched if layout else colouring.outline)(patch.dense(size))
            picture = (
                layer
                if picture is None
                else cv2.copyTo(layer, (layer[..., 3] > picture[..., 3]).view(np.uint8), picture)
            )
        return picture
