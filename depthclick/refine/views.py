"""Showing part of a map at any size, doing no more work than that view needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from depthclick.core.depth import DepthMap
from depthclick.core.geometry import CELLS, Grid, Pixel, Size, around, box_size, window
from depthclick.core.photo import Photo, Region
from depthclick.core.solution import Overlay
from depthclick.refine.upsample import upsample

T = TypeVar("T")
_MARGIN = 10  # small pixels that the upsampler looks across
_WORTH_SHARPENING = 1.5  # below this enlargement, a preview just repeats pixels
_KEPT_GUIDE = 2_000_000  # pixels

_last_guide: WeakKeyDictionary[Photo, tuple[tuple[Size, Region], np.ndarray]] = WeakKeyDictionary()


def _nearest(values: np.ndarray, covers: Region, size: Size, region: Region) -> np.ndarray:
    if covers == region and size == values.shape[::-1]:
        return values.copy()
    for axis in (0, 1) if size[1] > len(values) else (1, 0):  # columns are slow to take, so from the fewer rows
        centres = region[axis] + (np.arange(size[axis]) + 0.5) * box_size(region)[axis] / size[axis]
        indices = (centres - covers[axis]) * values.shape[1 - axis] / box_size(covers)[axis]
        values = values.take(indices.astype(np.intp), 1 - axis, mode="clip")
    return values


def _guide(photo: Photo, size: Size, region: Region) -> np.ndarray:
    """Reducing a large photo takes as long as the upsampling, and each frame of a drag asks for the same."""
    last = _last_guide.get(photo)
    if last is None or last[0] != (size, region):
        last = (size, region), photo.srgb(size, region)
        if size[0] * size[1] <= _KEPT_GUIDE:
            _last_guide[photo] = last
    return last[1]


def view(depth: np.ndarray, photo: Photo, size: Size, region: Region) -> np.ndarray:
    """`region` of a map of any size that covers the photo, as a new array of `size`, with the photo's edges."""
    whole = (0, 0, *photo.size)
    native = size == box_size(region)
    cell = np.divide(photo.size, depth.shape[::-1])
    zoom = np.minimum(np.divide(size, box_size(region)), 1)
    if (cell * zoom).max() <= (1 if native else _WORTH_SHARPENING):
        return _nearest(depth, whole, size, region)
    first = np.maximum(np.floor(region[:2] / cell) - _MARGIN, 0).astype(int)
    last = np.minimum(np.ceil(region[2:] / cell) + _MARGIN, depth.shape[::-1]).astype(int)
    left, top, right, bottom = (round(edge) for edge in (*(first * cell), *(last * cell)))
    outer = left, top, right, bottom
    width, height = (max(1, round(side)) for side in box_size(outer) * zoom)
    # At full size the stored values are as good a guide as colour-managed ones, and cost nothing.
    stored = native and photo.pixels.dtype == np.uint8
    guide = photo.pixels[window(outer)] if stored else _guide(photo, (width, height), outer)
    enlarged = upsample(depth[first[1] : last[1], first[0] : last[0]], guide)
    return enlarged if outer == region and (width, height) == size else _nearest(enlarged, outer, size, region)


@dataclass(frozen=True, eq=False)
class Base:
    """The depth that edits start from: a source's map, with any detail added to it."""

    photo: Photo
    source: DepthMap
    details: tuple[Overlay, ...] = ()
    _family: dict[bool, "Base"] = field(default_factory=dict, repr=False)  # the plain one, and the last with details

    def detailed(self, details: tuple[Overlay, ...]) -> "Base":
        """The same map with other details. Asking again gives the same object, with all that it has cached."""
        self._family.setdefault(bool(self.details), self)
        known = self._family.get(bool(details))
        if known is None or known.details != details:
            known = self._family[bool(details)] = replace(self, details=details)
        return known

    def remembered(self, slot: str, key: object, make: Callable[[], T]) -> T:
        """What `make` gives, kept until `slot` is asked for with another key. A drag solves again for every frame."""
        if slot not in self._slots or self._slots[slot][0] != key:
            self._slots[slot] = key, make()
        return cast(T, self._slots[slot][1])

    @cached_property
    def _slots(self) -> dict[str, tuple[object, object]]:
        return {}

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.photo.size)

    @cached_property
    def rgb(self) -> np.ndarray:
        """The photo on the grid."""
        return self.photo.srgb(self.grid.size)

    @cached_property
    def superpixels(self) -> np.ndarray:
        from depthclick.refine.superpixels import superpixels

        return superpixels(self.rgb)

    @property
    def coarse(self) -> bool:
        """Whether the grid holds all that the map knows."""
        return self.source.values.size <= CELLS and not self.details

    @cached_property
    def depth(self) -> np.ndarray:
        """On the grid."""
        depth = upsample(self.source.values, self.rgb).copy()
        for detail in self.details:
            detail.blend(depth, (0, 0, *self.photo.size))
        return depth

    @cached_property
    def log(self) -> np.ndarray:
        return np.log(self.depth)

    def view(self, size: Size, region: Region, factor: np.ndarray | None = None) -> np.ndarray:
        """The depth, times a `factor` from the grid."""
        if self.coarse:  # enlarging the two together gives a moved object one outline, not two
            return view(self.depth if factor is None else self.depth * factor, self.photo, size, region)
        depth = view(self.source.values, self.photo, size, region)
        for detail in self.details:
            detail.blend(depth, region)
        if factor is not None:
            depth *= view(factor, self.photo, size, region)
        return depth

    @cached_property
    def _logs(self) -> dict[Pixel, float]:
        return {}

    def log_at(self, pixel: Pixel) -> float:
        """At one pixel of the full-size map."""
        if pixel not in self._logs:
            self._logs[pixel] = math.log(self.view((1, 1), around([pixel], 0, self.photo.size))[0, 0])
        return self._logs[pixel]
