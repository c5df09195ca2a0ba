"""Refined depth at any size, with its units and what became of each edit."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from depthclick.core.document import Document
from depthclick.core.edits import Arrow, EditState
from depthclick.core.geometry import Size, box_size
from depthclick.core.layers import Outlines
from depthclick.core.lens import Lens
from depthclick.core.photo import MAX_PIXELS, Photo, Region
from depthclick.errors import DepthclickError, Pause, Progress
from depthclick.refine.refined import Refined
from depthclick.refine.refiners import refiner_named
from depthclick.render.focus import LensDepth, focused_lens


def _whole_numbers(values: Any, count: int) -> bool:
    return np.shape(values) == (count,) and all(isinstance(value, Integral) for value in values)


@dataclass(frozen=True, eq=False)
class Result:
    """A solved document, to be viewed at any size. It is immutable, so any thread may read it."""

    scene: Any  # the Scene that made it, which lies a layer above
    document: Document
    _refined: Refined

    @cached_property
    def states(self) -> list[EditState]:
        return list(self._refined.solution.states)

    @property
    def metric(self) -> bool:
        """Whether depth is in metres."""
        return self._refined.solution.calibration is not None or self.document.base.metric

    @cached_property
    def lens(self) -> Lens:
        """The document's lens, fitted to what it follows."""
        return focused_lens(self.document, self._refined)

    @cached_property
    def lens_depth(self) -> LensDepth:
        """The depth that the lens sees."""
        return LensDepth.of(self.document, self._refined, self.lens)

    def depth(self, size: Size | None = None, region: Region | None = None) -> np.ndarray:
        """float32 (height, width), larger = farther.

        `region` is (left, top, right, bottom) in photo pixels and `size` the (width, height) to show it at.
        """
        width, height = self._refined.base.photo.size
        region = (0, 0, width, height) if region is None else region
        if not (
            _whole_numbers(region, 4) and 0 <= region[0] < region[2] <= width and 0 <= region[1] < region[3] <= height
        ):
            raise DepthclickError(f"region must be (left, top, right, bottom) within {width}x{height}, not {region}.")
        size = box_size(region) if size is None else size
        if not (_whole_numbers(size, 2) and min(size) > 0 and size[0] * size[1] <= MAX_PIXELS):
            raise DepthclickError(f"size must be (width, height) of 1 pixel to 250 MP, not {size}.")
        left, top, right, bottom = map(int, region)
        return self._refined.view((int(size[0]), int(size[1])), (left, top, right, bottom))

    @cached_property
    def range(self) -> tuple[float, float]:
        """About the nearest and farthest depth of the opaque pixels, taken from the working grid."""
        depth, alpha = self._refined.on_grid, self._refined.base.photo.alpha
        if alpha is not None:
            opaque = cv2.resize(alpha, depth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
            depth = depth[opaque] if opaque.any() else depth
        return float(depth.min()), float(depth.max())

    def outlines(
        self, progress: Progress | None = None, *, for_lens: bool = False, pause: Pause = lambda: None
    ) -> Outlines:
        """The soft outlines of the depth or, `for_lens`, of what the lens sees. Those unchanged are remembered."""
        from depthclick.select.matting import find_outlines

        photo = self.document.photo
        if for_lens:
            return find_outlines(*self.lens_depth.staged(photo), progress, solid=self.lens_depth.solid, pause=pause)
        return find_outlines(photo, self.depth(), progress, pause=pause)

    def matte(self, near: float, far: float, progress: Progress | None = None) -> np.ndarray:
        """float32 (height, width) from 0 to 1: the alpha of what lies from depth `near` to `far`, with its hair."""
        from depthclick.render.cutouts import range_matte

        return range_matte(self.document.photo, self.depth(), near, far, progress)

    def cut_out(self, near: float, far: float, progress: Progress | None = None) -> Photo:
        """The photo with that matte as its straight alpha, and edge colours that are free of the old background."""
        from depthclick.render.cutouts import cut_out

        return cut_out(self.document.photo, self.depth(), near, far, progress)

    def masks(self) -> np.ndarray:
        """The arrows' constraint masks on the working grid: int8, +1 at near ends and -1 at far ends."""
        arrows = [edit for edit in self.document.edits if edit.enabled and isinstance(edit, Arrow)]
        return refiner_named(self.document.settings.refiner).masks(arrows, self._refined.base)

    def save(self, path: str | PathLike[str], preset: str | None = None, **options: Any) -> list[Path]:
        """Write one of `export.table.EXPORTS`, and return its files. Without a preset, the suffix chooses."""
        from depthclick.export.table import export_for

        return export_for(Path(path), preset).write(self, Path(path), options)
