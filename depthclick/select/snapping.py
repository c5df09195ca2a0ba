"""Fitting a mask to the edges that the depth already has, so that a moved subject leaves no rim or hair behind.

Maps are log depth on the working grid.
"""

import math

import cv2
import numpy as np

from depthclick.core.filters import local_mean, pieces_touching
from depthclick.core.geometry import around, window
from depthclick.select.masks import area, grown, room_in, spread

_BAND = 0.007  # of the diagonal: how far from the mask's outline a step in the depth is still that outline
_DEEPEST_CUT = 3  # cells: SAM errs no more than this, so background any deeper inside a mask is a leak in the map
_LEAST_STEP = 0.06
_SAME_LAYER = 0.12  # how far behind the mask something attached to it may lie
_OUTLINED = 0.3  # of its surroundings, which must be behind a mask for the map to say what is attached to it
_FREE = 0.85  # of an attachment's outline, which must be a step down to the background
_WIDEST_GAP = 0.2  # of the side of a square of the mask's area: half the width of what it may hold before it
_IN_FRONT = 0.03
_LARGEST_ATTACHMENT = 0.5  # of the mask's area


def _square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1,) * 2, np.uint8)


def _band(mask: np.ndarray) -> int:
    return max(1, round(_BAND * math.hypot(*mask.shape)))


def _core(mask: np.ndarray, band: int) -> np.ndarray:
    """The mask without the band along its outline. One too thin for that stays whole."""
    core = cv2.erode(mask.view(np.uint8), _square(band)).view(bool)
    return core if area(core) > 0.05 * area(mask) else mask


def _free_pieces(level: np.ndarray, near: np.ndarray, log_depth: np.ndarray, largest: float) -> np.ndarray:
    """The pieces of `level` that touch what is `near` the mask, and elsewhere end in a step down to the background."""
    solid = (level & ~near).view(np.uint8)
    count, pieces = cv2.connectedComponents(solid, connectivity=4, ltype=cv2.CV_16U)
    reached, inside = cv2.dilate(pieces, _square(2)), solid.view(bool)

    def counted(where: np.ndarray) -> np.ndarray:
        return np.bincount(reached[where], minlength=count)

    outline = (reached > 0) & ~grown(level, 1) & ~near
    free = outline & (log_depth - local_mean(log_depth, inside, 7)[0] > _LEAST_STEP)
    wanted = (counted(free) >= _FREE * counted(outline)) & (counted(grown(near, 1) & inside) > 0)
    return np.asarray((wanted & (counted(inside) < largest)).take(pieces))


def _strands(mask: np.ndarray, log_depth: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """Thin lines that lead from the mask. A map gives them a depth part of the way to their background."""
    ahead = cv2.morphologyEx(log_depth, cv2.MORPH_BLACKHAT, _square(_band(mask)))
    thin = (ahead > 4 * _LEAST_STEP) & (behind < ahead) & (behind > -_SAME_LAYER) & ~mask
    return pieces_touching(thin, grown(mask, 2), 8) if thin.any() else thin


def with_attachments(mask: np.ndarray, log_depth: np.ndarray, others: np.ndarray) -> np.ndarray:
    """With all that the map hangs on the mask alone: hair, a tail, a hat, or what a hand holds.

    The ground and whatever stands on it are not free of their surroundings, and so stay out, as do the `others`.
    """
    band = _band(mask)
    behind = log_depth - spread(log_depth, _core(mask, band))
    beside = grown(mask, 2 * band)[::3, ::3] & ~mask[::3, ::3]
    if area(behind[::3, ::3][beside] > _SAME_LAYER) < _OUTLINED * area(beside):
        return mask
    near = cv2.dilate(mask.view(np.uint8), _square(band // 2)).view(bool)
    level = (behind < _SAME_LAYER) & (behind > -2 * _SAME_LAYER)
    # Every other cell is enough for pieces. Eroding first keeps a thin line from joining one to the ground.
    solid, close, depth = (np.ascontiguousarray(each[::2, ::2]) for each in (~grown(~level, 1), near, log_depth))
    attached = _free_pieces(solid, close, depth, _LARGEST_ATTACHMENT * area(mask) / 4)
    reach = cv2.dilate(cv2.resize(attached.view(np.uint8), mask.shape[::-1]), _square(band // 2 + 2))
    whole = mask | (reach.view(bool) & level & ~others)
    return np.asarray(whole | (_strands(whole, log_depth, behind) & ~others))


def held_before(mask: np.ndarray, log_depth: np.ndarray) -> np.ndarray:
    """The gaps in a mask where the map has something nearer than it, such as a plate on a lap or a tuft of grass."""
    mask, depth = np.ascontiguousarray(mask[::2, ::2]), log_depth[::2, ::2]
    if not mask.any():
        return np.zeros(log_depth.shape, bool)
    radius = _WIDEST_GAP * math.sqrt(area(mask))
    gaps = (room_in(room_in(~mask) <= radius) > radius) & ~mask
    count, pieces = cv2.connectedComponents(gaps.view(np.uint8), connectivity=4, ltype=cv2.CV_16U)
    behind, around = depth - spread(depth, mask, 2), grown(mask, 1)

    def counted(where: np.ndarray) -> np.ndarray:
        return np.bincount(pieces[where & gaps], minlength=count)

    # A corner between the subject and a table or the ground is open on one side, and so is left out.
    enclosed = counted(around) > 2 * counted(grown(~mask & ~gaps, 1))
    # A map often draws a true gap level with the subject. What rises from the frame's foot needs less to count.
    rises = (np.bincount(pieces[-1], minlength=count) > 0) & mask[-1].any()
    nearer = np.where(rises, counted(behind < _IN_FRONT / 3), counted(behind < -_IN_FRONT))
    held = (enclosed & (nearer > 0.5 * counted(gaps))).take(pieces)
    return cv2.dilate(cv2.resize(held.view(np.uint8), log_depth.shape[::-1]), _square(1)).view(bool)


def seen_through(mask: np.ndarray, log_depth: np.ndarray) -> np.ndarray:
    """The gaps that the mask encloses and the map shows background in, such as those between spokes."""
    if mask.all():
        return ~mask
    front = mask & (log_depth <= spread(log_depth, mask, 16) + _LEAST_STEP)
    inside, outside = spread(log_depth, front, 16), spread(log_depth, ~mask, 16)
    far = mask & (log_depth > np.maximum((inside + outside) / 2, inside + _SAME_LAYER))
    return np.asarray(far & ~pieces_touching(far, grown(~mask, 1)))


def snap_to_depth(mask: np.ndarray, log_depth: np.ndarray) -> np.ndarray:
    """float32 weights. Where the depth steps near the outline they follow that step, since an offset leaves a halo."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    band, weights = _band(mask), mask.astype(np.float32)
    part = window(around([(left, top), (left + width, top + height)], 3 * band, mask.shape[::-1]))
    solid, depth = np.ascontiguousarray(mask[part]), log_depth[part]
    beyond = ~cv2.dilate(solid.view(np.uint8), _square(band)).view(bool)
    if not solid.any() or not beyond.any():
        return weights
    doubtful = np.nonzero(~beyond & ~cv2.erode(solid.view(np.uint8), _square(min(band, _DEEPEST_CUT))).view(bool))
    inside, outside = (spread(depth, where)[doubtful] for where in (_core(solid, band), beyond))
    steepest = cv2.dilate(cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, _square(1)), _square(band))[doubtful]
    jump = np.maximum(np.abs(inside - outside), 1e-6)
    edge = (jump > _LEAST_STEP) & (steepest > 0.25 * jump)  # a slope is not an edge
    along = (depth[doubtful] - outside) * np.sign(inside - outside) / jump
    relief = (_LEAST_STEP / jump).clip(0.05, 0.2)  # the part of the step that may be either surface's own unevenness
    weights[part][doubtful] = np.where(edge, ((along - relief) / (1 - 2 * relief)).clip(0, 1), solid[doubtful])
    return weights
