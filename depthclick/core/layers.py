"""Layered depth: where a depth map has silhouettes, and what lies in front of each and behind it.

`find_steps` reads the depth alone. `Outlines` adds a matte's alpha and colours, and is what the renderers take.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from depthclick.core.filters import pieces_touching
from depthclick.core.photo import Region

LEAST_STEP = 1.05  # The least ratio of two depths that are different surfaces.
_LEAST_OUTLINE = 1.1  # The least that is worth a matte.
_WORKING_SIDE = 2200  # Outlines are found on a copy of the photo that is no longer than this.
_GRID_SIDE = 512  # About how many cells the grid has along the photo's long side.
_SLOPE_WINDOW = 21  # In cells. An even slope changes seven times as much across this as across three cells,
_STEP_SHARE = 0.25  # and a step no more than four times.
_RAMP_WINDOW = 7  # In cells: how wide a network may draw a step.
_MIDDLE = 0.45  # How far from the back to the front the rough mask is cut. Networks give thin parts too little.
_MIDDLE_STEP = 0.01  # That level is rounded to this in log depth, so that a distant edit leaves the mask as it was.
_HARD = 0.8  # The share of a step that falls between two pixels, if the map draws it hard.
_FLAT = 1.01  # The greatest ratio of depths across three cells of a flat surface.
_CLEARANCE = 8  # In working pixels.
# How far the matte reaches from an outline: a share of the long side, and the least and the most in working pixels.
_OUTSIDE, _INSIDE = (0.08, 48, 96), (0.04, 20, 56)
_FADE = 0.3  # The share of that over which it fades out.
_CLUTTER = 24  # In working pixels: the sigma over which the mask's border is looked at.
_CLEAN = 0.7, 0.9  # The shares of that border that must be silhouette: for any matte, and for a full one.
_ROOT = 0.85  # A body's outline has at least this share of the greatest inverse depth around it.


class Steps(NamedTuple):
    """The nearest silhouette, for each cell of a grid over the depth. Arrays are float32, and depths are inverse.

    Where silhouettes crowd together, the one with the greatest parallax is kept.
    """

    cell: int  # The side of a cell, in pixels of the depth given.
    middle: np.ndarray  # What is nearer than this is in front.
    near: np.ndarray  # The front surface, continued outwards.
    far: np.ndarray  # The back surface, continued inwards.
    weight: np.ndarray  # 1 around a silhouette, falling to 0 away from it.
    soft: np.ndarray  # 1 where the map draws the step as a ramp, whose depths belong to neither side; else 0.

    def per_pixel(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Values on the grid, repeated for each pixel of a depth map of `shape`."""
        return cv2.resize(values, None, None, self.cell, self.cell, cv2.INTER_NEAREST)[: shape[0], : shape[1]]


@dataclass(frozen=True, eq=False)
class Outlines:
    """Alpha, two depths and two colours at every silhouette of a photo. Any thread may read it.

    It is held at a working size: pixel (0, 0) starts at `origin` (x, y) and each is `pitch` wide, in photo pixels.
    `alpha` is uint8 (h, w), and `front` and `back` are uint8 sRGB (h, w, 3). They are set only where `steps.weight` is.
    """

    steps: Steps
    alpha: np.ndarray
    front: np.ndarray
    back: np.ndarray
    origin: tuple[float, float] = (0, 0)
    pitch: float = 1

    def positions(self, region: Region, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """The working x of each column and y of each row, for a picture of `size` that shows `region` of the photo."""
        x, y = (
            (start - origin + (np.arange(count) + 0.5) * ((stop - start) / count)) / self.pitch - 0.5
            for start, stop, count, origin in zip(region[:2], region[2:], size, self.origin, strict=True)
        )
        return x.clip(0, self.alpha.shape[1] - 1), y.clip(0, self.alpha.shape[0] - 1)


def _no_steps() -> Steps:
    return Steps(1, *np.zeros((5, 1, 1), np.float32))


# With these, every pixel keeps the depth that its map gives it. They serve a first preview, which cannot wait.
NO_OUTLINES = Outlines(_no_steps(), np.zeros((1, 1), np.uint8), *np.zeros((2, 1, 1, 3), np.uint8))


def working_reduction(long_side: float) -> int:
    """How many times smaller than a picture of this size its outlines are found."""
    return math.ceil(long_side / _WORKING_SIDE)


def snapped(depth: np.ndarray, outlines: Outlines) -> np.ndarray:
    """A depth map of the outlines' whole photo, at any size, with each silhouette a hard step where alpha is a half."""
    steps, size = outlines.steps, depth.shape[::-1]
    alpha = cv2.resize(outlines.alpha, size, interpolation=cv2.INTER_AREA) / np.float32(255)
    middle, near, far, weight, soft = (
        cv2.resize(steps.per_pixel(field, outlines.alpha.shape), size, interpolation=cv2.INTER_NEAREST_EXACT)
        for field in steps[1:]
    )
    inverse = 1 / depth
    was_in_front = inverse > middle
    in_front = was_in_front + weight * (alpha - was_in_front) > 0.5
    moves = (in_front != was_in_front) | ((soft > 0) & (far < inverse) & (inverse < near))
    return np.divide(1, np.where(in_front, near, far), out=depth.astype(np.float32), where=moves & (weight > 0))


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def _pooled(values: np.ndarray, cell: int, operation: Callable[..., np.ndarray]) -> np.ndarray:
    """The greatest (`cv2.dilate`) or least (`cv2.erode`) value in each cell."""
    return np.ascontiguousarray(operation(values, _square(cell), anchor=(0, 0))[::cell, ::cell])


def _spread(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A weighted mean that reaches everywhere, in which a value counts much less the farther away it is."""
    sums = cv2.merge([values * weights, weights])
    pyramid = [cv2.GaussianBlur(sums, (0, 0), 1.5)]
    while max(pyramid[-1].shape[:2]) > 4:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    total = pyramid.pop()
    for level in reversed(pyramid):
        total = level + 0.3 * cv2.pyrUp(total, dstsize=level.shape[1::-1])
    return total[..., 0] / np.maximum(total[..., 1], 1e-35)


def _distance(to: np.ndarray) -> np.ndarray:
    return np.minimum(cv2.distanceTransform((~to).view(np.uint8), cv2.DIST_L2, 5), 1e6)


def _from_nearest(sources: np.ndarray, *fields: np.ndarray) -> list[np.ndarray]:
    """Each field's value at the nearest cell of `sources`."""
    labels = cv2.distanceTransformWithLabels((~sources).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[
        1
    ]
    return [field[sources][labels - 1] for field in fields]


def _on_ramps(inverse: np.ndarray, height: np.ndarray, cell: int) -> np.ndarray:
    """The cells where depth falls on both sides of some pixel, by a real share of the step's `height`."""
    reach = max(1, cell // 2)
    window = _square(2 * reach + 1)
    both_ways = cv2.min(cv2.dilate(inverse, window) - inverse, inverse - cv2.erode(inverse, window))
    return _pooled(both_ways, cell, cv2.dilate) > 0.02 * reach / cell * height


def _rooted(
    near: np.ndarray, peak: np.ndarray, in_front: np.ndarray, outline: np.ndarray, ramps: np.ndarray, reach: float
) -> np.ndarray:
    """`near`, with wisps at the depth of a body within `reach` cells. Networks leave them halfway to the background."""
    body = cv2.morphologyEx(in_front.view(np.uint8), cv2.MORPH_OPEN, _square(_RAMP_WINDOW))
    roots = outline & cv2.dilate(body, _square(3)).view(bool) & (near > _ROOT * peak)
    if not roots.any():
        return near
    wisps = outline & cv2.dilate(ramps.view(np.uint8), _square(3)).view(bool) & (_distance(roots) < reach)
    # A wisp leads from the body. The tip of a tree on the skyline does not.
    wisps &= pieces_touching(cv2.dilate((wisps | roots).view(np.uint8), _square(3)).view(bool), roots)
    return np.where(wisps, np.maximum(near, *_from_nearest(roots, near)), near)


def find_steps(inverse: np.ndarray, long_side: float) -> Steps | None:
    """The silhouettes of a float32 map of inverse depth, or None if it has none.

    `long_side` is the whole photo's, in the map's pixels.
    """
    cell = max(1, round(long_side / _GRID_SIDE))
    high, low = _pooled(inverse, cell, cv2.dilate), _pooled(inverse, cell, cv2.erode)
    (top, bottom), (near, far), (peak, floor) = (
        (cv2.dilate(high, _square(side)), cv2.erode(low, _square(side))) for side in (3, _RAMP_WINDOW, _SLOPE_WINDOW)
    )
    steep = (top > bottom * LEAST_STEP) & (top - bottom > _STEP_SHARE * (peak - floor))
    steep &= near > far * _LEAST_OUTLINE
    steep[:2] = steep[-2:] = steep[:, :2] = steep[:, -2:] = False  # Networks often draw a frame around their map.
    if not steep.any():
        return None

    # The fourth power lets a subject's outline outvote the lesser steps beside it.
    strength = np.where(steep, (top - bottom) / top[steep].max(), 0) ** 4 + np.float32(1e-16) * steep
    middle = _spread(np.log(far + _MIDDLE * (near - far)), strength)
    middle = np.exp(np.round(middle / _MIDDLE_STEP) * _MIDDLE_STEP)
    in_front, behind = high > middle, low <= middle
    border = cv2.dilate(in_front.view(np.uint8), _square(3)).view(bool) & behind
    border |= cv2.dilate(behind.view(np.uint8), _square(3)).view(bool) & in_front
    outline = border & steep
    if not outline.any():
        return None

    distance = _distance(outline) * cell
    outside, inside = (float(np.clip(share * long_side, least, most)) for share, least, most in (_OUTSIDE, _INSIDE))
    weight = ((1 - distance / np.where(behind, outside, inside)) / _FADE).clip(0, 1).astype(np.float32)
    # Where the mask's border cuts through a flat surface, three surfaces meet, and it would mislead the matte.
    weight *= (_distance(border & (top < bottom * _FLAT)) / (_CLEARANCE / cell) - 1).clip(0, 1)
    # So would a clutter of lesser steps, which no one mask divides into a front and a back.
    true, every = (cv2.GaussianBlur(each.astype(np.float32), (0, 0), _CLUTTER / cell) for each in (outline, border))
    weight *= np.interp(_from_nearest(outline, true / (every + 1e-9))[0], _CLEAN, (0, 1))

    # The mask also has borders that only cut through a slope. Both sides get about the same depth there,
    # so that whatever the matte makes of them changes nothing.
    ramps = _on_ramps(inverse, np.subtract(*_from_nearest(border, near, far)), cell)
    ramps &= distance <= _RAMP_WINDOW / 2 * cell
    near = _rooted(near, peak, in_front, outline, ramps, outside / cell)
    # A step that is taken in one pixel has its two depths right beside it. Farther off they may have sloped away.
    jump = _pooled(cv2.morphologyEx(inverse, cv2.MORPH_GRADIENT, _square(2)), cell, cv2.dilate)
    hard = cv2.dilate(jump, _square(3)) > _HARD * (near - far)
    near, far = _from_nearest(border, np.where(hard, top, near), np.where(hard, bottom, far))
    near = cv2.morphologyEx(near, cv2.MORPH_CLOSE, _square(5))  # A lens would show each pit as a square speck.
    return Steps(cell, middle, near, far, weight, ramps.astype(np.float32))
