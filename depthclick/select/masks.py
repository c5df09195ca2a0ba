"""Small operations on boolean masks that the parts of selection share."""

import cv2
import numpy as np

from depthclick.core.geometry import Pixel, Size

CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_SPECK = 0.05  # of the largest piece's area


def area(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))


def iou(first: np.ndarray, second: np.ndarray) -> float:
    return area(first & second) / max(area(first | second), 1)


def covered(mask: np.ndarray, cover: np.ndarray) -> float:
    """The fraction of `mask` that lies in `cover`."""
    return area(mask & cover) / max(area(mask), 1)


def grown(mask: np.ndarray, steps: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), CROSS, iterations=steps).view(bool)


def room_in(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the nearest one outside the mask."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)


def within_reach(mask: np.ndarray, other: np.ndarray, reach: float) -> bool:
    """Whether the gap to `other` is at most `reach` times the side of a square of its area."""
    return bool(room_in(~other)[mask].min() <= reach * np.sqrt(area(other)))


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The larger of two float32 masks of weights, with no crack left where they nearly meet."""
    either, disc = np.maximum(first, second), np.ones((3, 3), np.uint8)
    between = grown(first > 0.5, 3) & grown(second > 0.5, 3)
    return np.where(between, cv2.morphologyEx(either, cv2.MORPH_CLOSE, disc, iterations=2), either)


def resized(mask: np.ndarray, size: Size) -> np.ndarray:
    return np.asarray(cv2.resize(mask.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 127)


def piece_at(mask: np.ndarray, pixel: Pixel) -> np.ndarray:
    """The connected piece of `mask` at an (x, y) pixel, which is taken to be in it."""
    canvas = mask.astype(np.uint8)
    canvas[pixel[::-1]] = 1
    cv2.floodFill(canvas, None, pixel, [2])
    return np.asarray(canvas == 2)


def without_specks(mask: np.ndarray, keep: Pixel | None = None, speck: float = _SPECK) -> np.ndarray:
    """Specks are SAM's noise, but larger pieces are the same object, seen past something in front of it."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    if count <= 2:
        return mask
    wanted = stats[:, cv2.CC_STAT_AREA] >= speck * stats[1:, cv2.CC_STAT_AREA].max()
    if keep:
        wanted[pieces[keep[::-1]]] = True
    wanted[0] = False
    return mask if wanted[1:].all() else np.asarray(wanted.take(pieces))


def filled(mask: np.ndarray, largest: float = 1.0) -> np.ndarray:
    """Without the holes whose area is at most `largest` times the mask's own."""
    canvas = mask.astype(np.uint8)
    outlines, tree = cv2.findContours(canvas, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    limit = largest * area(mask)
    holes = [hole for n, hole in enumerate(outlines) if tree[0, n, 3] >= 0 and cv2.contourArea(hole) <= limit]
    cv2.drawContours(canvas, holes, -1, [1], cv2.FILLED)
    return canvas.view(bool)


def hull(mask: np.ndarray) -> np.ndarray:
    """The convex hull of a mask that is not empty."""
    canvas = mask.astype(np.uint8)
    outlines = cv2.findContours(canvas, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.fillConvexPoly(canvas, cv2.convexHull(np.concatenate(outlines)), [1]).view(bool)


def innermost(mask: np.ndarray) -> Pixel:
    """The (x, y) pixel of `mask` that is farthest from its outline and from the frame."""
    x, y = cv2.minMaxLoc(room_in(np.pad(mask, 1))[1:-1, 1:-1])[3]
    return x, y


def spread(values: np.ndarray, where: np.ndarray, cell: int = 4) -> np.ndarray:
    """float32 (H, W) or (H, W, C) `values`, averaged over the nearest pixels in `where` and carried on smoothly."""
    height, width = where.shape
    every = (slice(cell // 2, None, cell),) * 2
    every = every if where[every].any() else (slice(None),) * 2
    weight = where[every].astype(np.float32)
    levels = [np.dstack([np.atleast_3d(values[every]) * weight[..., None], weight])]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    total = levels.pop()
    for level in reversed(levels):  # a coarser level counts only where the finer one has next to nothing
        total = cv2.blur(level, (3, 3)) + 0.02 * cv2.resize(total, level.shape[1::-1])
    return cv2.resize(total[..., :-1] / np.maximum(total[..., -1:], 1e-30), (width, height))
