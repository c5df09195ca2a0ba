"""A photo and its base depth: the public face of selecting and solving."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from depthclick.core.checks import Point, check_choice
from depthclick.core.depth import DepthMap
from depthclick.core.document import Document, Settings, Step
from depthclick.core.edits import Edit, points_of
from depthclick.core.geometry import fit_area
from depthclick.core.photo import Photo
from depthclick.core.selection import Selection
from depthclick.core.solution import Solution
from depthclick.core.units import Units, units_key
from depthclick.errors import DepthclickError, Progress
from depthclick.files.mattes import MatteCache
from depthclick.refine.refined import Refined
from depthclick.refine.refiners import refiner_named
from depthclick.refine.views import Base
from depthclick.result import Result

if TYPE_CHECKING:
    import torch

    from depthclick.editor import Editor
    from depthclick.select.selector import Selector

_WHOLE_OBJECT = Selection()
_UNITS_SAMPLE = 4000  # pixels


class Scene:
    """Make one with `depthclick.load`, and use it from one thread at a time.

    It holds what is costly to compute for one photo and base. `document` is the work that it was opened with.
    """

    def __init__(
        self,
        photo: Photo,
        source: DepthMap,
        *,
        confidence: np.ndarray | None = None,
        device: str = "auto",
        notes: Iterable[str] = (),
        detail_model: str = "auto",
    ) -> None:
        self.photo, self.model, self.metric = photo, source.model, source.metric
        self.confidence = None if confidence is None else np.asarray(confidence, np.float32).clip(0, 1)
        self.notes = list(notes)
        self.document = Document(photo, source, self.confidence, settings=Settings(network=detail_model))
        self._base, self._mattes, self._device = Base(photo, source), MatteCache(photo.size), device
        self._last = self.document
        self._unedited = Solution()
        self._last_units: tuple[Refined, Units] | None = None
        self._refined = Refined(self._base, self._unedited)
        if device not in ("auto", "cpu"):
            _ = self._editor  # refuses a device that is not there

    @classmethod
    def of(cls, document: Document, *, device: str = "auto", notes: Iterable[str] = ()) -> "Scene":
        network = document.settings.network
        scene = cls(
            document.photo,
            document.base,
            confidence=document.confidence,
            device=device,
            notes=notes,
            detail_model=network,
        )
        scene.document = document
        return scene

    @cached_property
    def _editor(self) -> "Editor":
        from depthclick.editor import Editor  # torch takes over a second to import, which a solved document is spared

        return Editor(self.document, self._base, self._mattes, self._device, self.notes)

    @property
    def device(self) -> "torch.device":
        return self._editor.processor.device

    @property
    def device_name(self) -> str:
        """As `device`, without importing torch to find out."""
        return str(self.device) if "_editor" in vars(self) else self._device

    @property
    def unedited(self) -> Result:
        """The result of no edits."""
        document = replace(self.document, steps=()).with_solution((), self._unedited)
        return Result(self, document, Refined(self._base, self._unedited))

    @cached_property
    def base(self) -> np.ndarray:
        """float32 (H, W) at the photo's size, positive, larger = farther."""
        return self._base.view(self.photo.size, (0, 0, *self.photo.size))

    def prepare(self, progress: Progress | None = None) -> None:
        """Encode the photo for selecting objects. The first edit does this if nobody has."""
        self._editor.selector(progress)

    @property
    def prepared(self) -> bool:
        return "_editor" in vars(self) and self._editor.prepared

    def selector(self, progress: Progress | None = None) -> "Selector":
        """What answers clicks on this photo, and knows the things in it."""
        return self._editor.selector(progress)

    def select(self, point: Point, selection: Selection = _WHOLE_OBJECT, aim: str = "thing") -> np.ndarray:
        """What a click would take: float32 weights from 0 to 1, on a grid of at most 0.38 MP that covers the photo.

        `aim` is "thing", or "panel" as `Flatten` takes, or "sky" as `SendFar` does.
        """
        self._base.grid.pixel(point)
        check_choice("aim", aim, ("thing", "panel", "sky"))
        if selection.matte:
            return self._editor.mask((point[0], point[1]), selection)
        return self.selector().take((point[0], point[1]), selection, aim=aim).mask  # type: ignore[arg-type]

    def checked(self, edits: Iterable[Edit]) -> tuple[Edit, ...]:
        """Refuse anything but edits that lie within the photo."""
        if not isinstance(edits, Iterable):
            raise DepthclickError("edits must be a list, such as [Arrow(near, far)].")
        listed = tuple(edits)
        for edit in listed:
            if not isinstance(edit, Edit):
                raise DepthclickError(f"{edit!r} is not an edit, such as an Arrow.")
            for point in points_of(edit):
                self._base.grid.pixel(point)
        return listed

    def apply(self, document: Document) -> Result:
        """Solve a document of this photo and base, unless it is solved. An edit that fails gets a failed state."""
        assert document.photo is self.photo and document.base is self.document.base
        if document.solution is None:
            idle = not document.steps and refiner_named(document.settings.refiner).needs_regions
            document = document.with_solution((), self._unedited) if idle else self._editor.solve(document)
        assert document.solution is not None
        self._refined = refined = self._refined.of(document.solution)
        if not (document.inserts or document.lens):
            document = replace(document, units=None) if document.units else document
        else:
            document = document.in_units(self._units(document, refined))
        return Result(self, document, refined)

    def _units(self, document: Document, refined: Refined) -> Units:
        if self._last_units is None or self._last_units[0] is not refined:
            sample = refined.view(fit_area(self.photo.size, _UNITS_SAMPLE), (0, 0, *self.photo.size))
            self._last_units = refined, Units.of(units_key(document.base, document.edits), sample)
        return self._last_units[1]

    def _with_edits(self, edits: tuple[Edit, ...], refiner: str) -> Document:
        """The opened document with these edits in place of its own, whose regions and mattes they keep."""
        opened = self.document
        if edits == opened.edits and refiner_named(refiner) is refiner_named(opened.settings.refiner):
            return opened
        stored = {step.edit.unadjusted(): step for step in opened.steps}
        steps = tuple(
            replace(step, edit=edit) if stored and (step := stored.get(edit.unadjusted())) else Step(edit)
            for edit in edits
        )
        return replace(opened, steps=steps).with_settings(refiner=refiner)

    def solve(self, edits: Iterable[Edit] = (), refiner: str = "auto") -> Result:
        """Apply `edits` to the base. The outcome depends on them alone, not on earlier calls.

        An edit that cannot be applied raises an error, unless it came with the project that this scene is from.
        """
        result = self.apply(self._with_edits(self.checked(edits), refiner))
        for edit, state in zip(result.document.edits, result.states, strict=True):
            if state.status == "failed" and edit not in self.document.edits:
                raise DepthclickError(state.message)
        self._last = result.document
        return result

    def refine(self, edits: Iterable[Edit] = (), refiner: str = "auto") -> np.ndarray:
        """Short for `solve(...).depth()`."""
        return self.solve(edits, refiner).depth()

    def document_for(self, edits: Iterable[Edit], refiner: str = "auto") -> Document:
        """The solved document. If these are the edits last solved, it is that very result, whatever files changed."""
        listed, last = self.checked(edits), self._last
        if last.solution and listed == last.edits and refiner_named(refiner) is refiner_named(last.settings.refiner):
            return last
        return self.apply(self._with_edits(listed, refiner)).document
