"""Opening up a bicycle's wheels, which SAM fills in."""

import math

import cv2
import numpy as np

from depthclick.core.strands import without_strands
from depthclick.refine.strokes import colour_bins, colour_density
from depthclick.select.masks import area, grown, room_in

# Lengths, against the side of a square of the mask's area.
_THICKEST = 0.13  # half the width of the widest part that may be solid
_TYRE = 0.025
_AROUND = 0.25  # how far out the background's colours are sampled
_SPECK = 0.02
_STRAIGHT = 0.07  # how far a spoke runs straight, as leaves and gravel do not

# In 8-bit codes: the least contrast of a thin line, and the least mean along a spoke and along any other straight line.
_LINE, _SPOKE, _CHAIN = 14, 7, 40
_EVEN = 0.72  # the least ratio of that mean to its root mean square
_DIRECTIONS, _LACING = 24, math.radians(16)  # a spoke points this nearly at the hub
_GEARS = 0.42  # of a wheel's radius: within this are the brake and the sprockets, which are all thin lines


def _disc(radius: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(1, round(radius)) + 1,) * 2)


def _from_hubs(room: np.ndarray) -> np.ndarray:
    """Each cell's place as x + iy from the nearer hub, in its wheel's radii. Filled wheels have the most `room`."""
    y, x = np.indices(room.shape)
    offsets = np.full(room.shape, np.inf, complex)
    for _ in range(2):
        _, radius, _, hub = cv2.minMaxLoc(room * (abs(offsets) > 1.5))
        own = (x - hub[0] + 1j * (y - hub[1])) / max(radius, 1)
        offsets = np.where(abs(own) < abs(offsets), own, offsets)
    return offsets


def _spokes(contrast: np.ndarray, bearing: np.ndarray, length: float) -> np.ndarray:
    """Where the signed `contrast` is even along a thin line of that length. A faint one must run at `bearing`."""
    reach, found = max(3, round(length / 2)), np.zeros(contrast.shape, bool)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    for angle in np.arange(_DIRECTIONS) * math.pi / _DIRECTIONS:
        line = (abs(x * math.sin(angle) - y * math.cos(angle)) < 0.5) & (np.hypot(x, y) <= reach)
        mean, power = (cv2.filter2D(each, -1, line / line.sum()) for each in (contrast, contrast**2))
        least = np.where(abs(np.sin(bearing - angle)) < math.sin(_LACING), _SPOKE, _CHAIN)
        even = (abs(mean) > least) & (mean**2 > _EVEN**2 * power)
        found |= (cv2.dilate(even.view(np.uint8), line.view(np.uint8)) > 0) & (contrast * mean > _SPOKE**2 / 2)
    # A bicycle's spokes are all alike, so the weaker of the dark and the light lines are something else.
    return np.asarray(found & (contrast * np.sum(contrast[found] ** 3) > 0))


def opened(mask: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """A bicycle's mask without what has the background's colours between its spokes. All else of it is thin tubes."""
    side, room = math.sqrt(area(mask)), room_in(mask)
    wide = (room_in(room < _THICKEST * side) < _THICKEST * side) & (room > _TYRE * side)
    tubes, around = (room > 1) & ~wide, ~mask & (room_in(~mask) < _AROUND * side)
    if not (wide.any() and tubes.any() and around.any()):
        return mask
    plain = without_strands(rgb)
    bins = colour_bins(plain)
    own, other = (colour_density(bins[where]) for where in (tubes, around))
    behind = (wide & (other > own).take(bins)).view(np.uint8)
    gaps = cv2.morphologyEx(cv2.medianBlur(behind, 5), cv2.MORPH_OPEN, _disc(_SPECK * side / 2))
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    box, kept = np.s_[top : top + height, left : left + width], np.zeros_like(mask)
    contrast = cv2.cvtColor(cv2.subtract(rgb[box], plain[box], dtype=cv2.CV_32F), cv2.COLOR_RGB2GRAY)
    offsets = _from_hubs(room[box])
    gears = (abs(contrast) > _LINE) & (abs(offsets) < _GEARS)
    kept[box] = grown(gears | _spokes(contrast, np.angle(offsets).astype(np.float32), _STRAIGHT * side), 1)
    return np.asarray(mask & (kept | ~gaps.view(bool)))
