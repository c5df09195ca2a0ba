"""Refocusing a photo through a thin lens. `Preview` is the renderer; an export is a preview at full size."""

import math
from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property, partial
from itertools import product
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from depthclick.core.layers import NO_OUTLINES, Outlines
from depthclick.core.lens import Lens
from depthclick.core.photo import Photo, Region, as_photo
from depthclick.errors import DepthclickError, Progress
from depthclick.parallel import in_bands
from depthclick.render import lens_blur, lens_grain, lens_pyramid, light, matte
from depthclick.render.checks import checked_depth, like
from depthclick.render.lens import GRID, depth_at, with_margin
from depthclick.render.lens_layers import LEVELS, TILE, Layers, plan
from depthclick.select.matting import find_outlines

Picture = TypeVar("Picture", Photo, np.ndarray)

_WHOLE_PIXELS = 13_000_000  # Larger photos are rendered in blocks, to bound the memory.
_BLOCK = 12 * GRID
_COLUMNS = 4 * TILE  # Composited at a time, so that they are still in the cache when they are stored.
_NOTHING = np.empty((0, 0, 0), np.float32)


def refocus(
    photo: Picture,
    depth: np.ndarray,
    *,
    focus: tuple[float, float] | float,
    blur: float = 20.0,
    progress: Progress | None = None,
    solid: np.ndarray | None = None,
    **controls: Any,
) -> Picture:
    """The photo as a thin lens would have taken it: a Photo or an RGB array in, the same kind out.

    `depth` is (H, W), positive, larger = farther. `focus` is a point (x, y) or a depth. The blur radius at depth z
    is `blur * |1 - z_focus / z|` pixels. `controls` are the other fields of `Lens`. `solid` is as for
    `find_outlines`.
    """
    source = as_photo(photo)
    depth = checked_depth(depth, source)
    if unknown := controls.keys() - {field.name for field in fields(Lens)}:
        raise DepthclickError(f"refocus has no control named {', '.join(sorted(unknown))}.")
    lens = Lens(float(focus) if isinstance(focus, Real) else depth_at(depth, focus), blur, **controls)  # type: ignore[arg-type]
    outlines = find_outlines(source, depth, progress, solid=solid) if lens.blur else NO_OUTLINES
    return like(photo, _render_blocks(source, depth, outlines, lens, progress))


class Preview:
    """A part of a photo at any scale, prepared once so that `render` is quick for one lens after another.

    `photo` and `depth` have the same size and show `region` (by default all) of a photo of `photo_size` (by default
    their own). Light from outside the region is missing at its borders, so grow it with `lens.with_margin` first.
    Given the whole photo's `outlines`, a part at full size has the export's pixels. Without them it finds its own.
    """

    def __init__(
        self,
        photo: Photo | np.ndarray,
        depth: np.ndarray,
        *,
        photo_size: tuple[int, int] | None = None,
        region: Region | None = None,
        outlines: Outlines | None = None,
        only: Lens | None = None,
    ) -> None:
        """`only` promises that no other lens will be rendered, which saves preparing what it does not need."""
        self._photo = as_photo(photo)
        depth = checked_depth(depth, self._photo)
        photo_size = photo_size or self._photo.size
        left, top, right, _ = region = region or (0, 0, *photo_size)
        outlines = outlines or find_outlines(self._photo, depth, photo_size=photo_size, region=region)
        self._scale = depth.shape[1] / (right - left)
        self._origin = round(top * self._scale), round(left * self._scale)
        self._colours = 3 if self._photo.alpha is None else 4

        long_side = max(photo_size) * self._scale
        cells = matte.split(self._photo, depth, outlines, region, glow=only is None or only.highlights > 0)
        # Outlines may bring in a depth from beyond the region.
        self._inverse_range = (
            float(cells[lens_pyramid.BACK_INVERSE].min()),
            float(cells[lens_pyramid.FRONT_INVERSE].max()),
        )
        nearest = 1 / self._inverse_range[1]
        count = max(LEVELS, min(round(math.log2(max(long_side, 1) / 16)), int(math.log2(GRID)) + 1))
        fill = only is None or (nearest < only.focus and bool(only.radius(nearest) > 0))
        self._levels = lens_pyramid.build(cells, count, long_side)
        self._hidden = lens_pyramid.guess_hidden(self._levels, long_side) if fill else [_NOTHING] * count

    @cached_property
    def grain(self) -> np.ndarray:
        """The tile of grain that blurred areas get."""
        return lens_grain.measure(self._photo)

    def render(self, lens: Lens) -> Photo:
        """The refocused picture, with the size, type, alpha and profile of the one given."""
        layers = plan(lens, self._scale, self._inverse_range)
        before, behind = (self._render_side(layers, sign) for sign in (-1, 1))
        grain = self.grain * np.float32(lens.grain) if lens.grain else None
        cells, result = self._levels[0], light.blank(self._photo, self._photo.size)
        height = cells.shape[1]

        def store(block: np.ndarray, top: int, left: int) -> None:
            rgba = np.empty((min(TILE, height - top), block.shape[2], 4), np.float32)
            lens_blur.finish(block, cells, top, left, rgba)
            if grain is not None:
                lens_grain.lay(grain, block[-1], self._origin[0] + top, self._origin[1] + left, rgba)
            light.encode(rgba, result, np.s_[top : top + TILE, left : left + _COLUMNS])

        self._composite(0, layers[0], before, behind, store)
        if result.alpha is not None:  # Premultiplying lost the colour that some formats keep under no alpha.
            np.copyto(result.pixels, self._photo.pixels, where=(result.alpha == 0)[..., None])
        return result

    def _render_side(self, layers: dict[int, Layers], sign: int) -> np.ndarray:
        """All the coarse levels before (-1) or behind (+1) the focus, composited at half size."""
        coarser = _NOTHING
        for level in range(max(sign * key for key in layers), 0, -1):
            own = layers.get(sign * level) or layers[0]._replace(ramps=layers[0].ramps[:0])
            coarser = self._render_level(level, own, *((coarser, _NOTHING) if sign < 0 else (_NOTHING, coarser)))
        return coarser

    def _render_level(self, level: int, layers: Layers, before: np.ndarray, behind: np.ndarray) -> np.ndarray:
        height, width = self._levels[level].shape[1:]
        out = np.empty((self._colours + 1, height, width), np.float32)

        def store(block: np.ndarray, top: int, left: int) -> None:
            out[:, top : top + TILE, left : left + _COLUMNS] = block[:-1, : height - top]

        self._composite(level, layers, before, behind, store)
        return out

    def _composite(
        self, level: int, layers: Layers, before: np.ndarray, behind: np.ndarray, store: Callable[..., None]
    ) -> None:
        """Give `store` each block of a level, with its top and left."""
        cells, hidden = self._levels[level], self._hidden[level]
        height, width = cells.shape[1:]
        corners = list(product(range(0, height, TILE), range(0, width, _COLUMNS)))

        def work(start: int, stop: int) -> None:
            for top, left in corners[start:stop]:
                block = np.empty((self._colours + 2, TILE, min(_COLUMNS, width - left)), np.float32)
                lens_blur.composite(cells, hidden, layers, before, behind, top, left, block)
                store(block, top, left)

        in_bands(len(corners), work, least=1)


def _render_blocks(photo: Photo, depth: np.ndarray, outlines: Outlines, lens: Lens, progress: Progress | None) -> Photo:
    width, height = photo.size
    report = partial(progress, "Refocusing") if progress else lambda _: None
    if width * height <= _WHOLE_PIXELS:
        report(None)
        return Preview(photo, depth, outlines=outlines, only=lens).render(lens)

    result = light.blank(photo, photo.size)
    radius = float(lens.radius(np.array([depth.min(), depth.max()])).max())
    grain = lens_grain.measure(photo) if lens.grain else None
    corners = [(left, top) for top in range(0, height, _BLOCK) for left in range(0, width, _BLOCK)]
    for done, (left, top) in enumerate(corners):
        report(done / len(corners))
        # Half a grid step more, for the guess at what is hidden.
        region = with_margin((left, top, left + _BLOCK, top + _BLOCK), photo.size, radius + GRID / 2, grid=GRID)
        outer = np.s_[region[1] : region[3], region[0] : region[2]]
        part = replace(photo, pixels=photo.pixels[outer], alpha=None if photo.alpha is None else photo.alpha[outer])
        preview = Preview(part, depth[outer], photo_size=photo.size, region=region, outlines=outlines, only=lens)
        if grain is not None:
            preview.grain = grain
        part = preview.render(lens)
        del preview
        block = np.s_[top : top + _BLOCK, left : left + _BLOCK]
        inner = np.s_[top - region[1] : top - region[1] + _BLOCK, left - region[0] : left - region[0] + _BLOCK]
        result.pixels[block] = part.pixels[inner]
        if result.alpha is not None and part.alpha is not None:
            result.alpha[block] = part.alpha[inner]
    return result
