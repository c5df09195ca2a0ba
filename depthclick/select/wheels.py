"""Opening up a bicycle's wheels, which SAM fills in."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from depthclick.core.filters import pieces_touching
from depthclick.core.strands import without_strands
from depthclick.refine.strokes import colour_bins, colour_density
from depthclick.select.masks import area, grown, room_in

# Lengths, against the side of a square of the mask's area.
_THICKEST = 0.13  # half the width of the widest part that may be solid
_TYRE = 0.025
_AROUND = 0.25  # how far out the background's colours are sampled
_SPECK = 0.02

# Lengths, against a wheel's radius.
_GEARS = 0.35  # within this are the brake and the sprockets, which are all thin lines
_RIM = 1.3  # a wheel that is seen from an angle is this much higher than wide
_LACING = 0.18  # how far from the hub a spoke may point
_SHORTEST = 0.2  # how much of it must show

_SPOKE, _LINE, _CHAIN = 7, 14, 40  # in 8-bit codes: the contrast of a spoke, of the gears and of a chain or a valve
_UNBROKEN = 0.75  # the share of its length for which a spoke has that contrast, as leaves and gravel do not


def _disc(radius: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(1, round(radius)) + 1,) * 2)


def _wheels(room: np.ndarray) -> Iterator[tuple[complex, float]]:
    """The rough centre of each as x + iy, and its radius. Filled wheels have the most `room`."""
    room = room.copy()
    for _ in range(2):
        _, radius, _, centre = cv2.minMaxLoc(room)
        cv2.circle(room, centre, round(1.5 * radius), [0], -1)
        if radius > 1:
            yield complex(*centre), radius


def _spokes(contrast: np.ndarray, gaps: np.ndarray, hub: complex, radius: float, lacing: float) -> np.ndarray:
    """The (N, 2) complex ends of the lines in the signed `contrast` that cross the `gaps` from the gears to the rim."""
    outwards = np.linspace(_GEARS * radius, _RIM * radius, 40)
    turns = np.exp(1j * np.arange(0, 2 * math.pi, 1 / radius)).astype(np.complex64)
    rays = outwards + 1j * np.arange(-lacing * radius, lacing * radius)[:, None]
    points = turns[:, None] * rays.astype(np.complex64).ravel() + hub
    planes = cv2.merge([contrast / _SPOKE * gaps, gaps.astype(np.float32)])
    samples = cv2.remap(planes, points.view(np.float32).reshape(len(turns), -1, 2), None, cv2.INTER_LINEAR)
    total, seen = np.einsum("rsc->cr", samples.clip(-1, 1).reshape(-1, len(outwards), 2))
    found = (abs(total) > _UNBROKEN * seen) & (seen * (outwards[1] - outwards[0]) > _SHORTEST * radius)
    # A bicycle's spokes are all alike, so the fewer of the dark and the light lines are something else.
    return points.reshape(-1, len(outwards))[found & (total * total[found].sum() > 0)][:, [0, -1]]


def _hub(spokes: np.ndarray, centre: complex) -> complex:
    """The point that is closest to all their lines. Where they leave it open, it stays near the `centre`."""
    normals = 1j * np.sign(spokes[:, 1] - spokes[:, 0])
    rows, offsets = np.c_[normals.real, normals.imag], ((spokes[:, 0] - centre) * normals.conj()).real
    return centre + complex(*np.linalg.solve(rows.T @ rows + 5 * np.eye(2), rows.T @ offsets))


def _openwork(contrast: np.ndarray, gaps: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The thin parts that cross the `gaps`: spokes, gears, the chain and valves."""
    (y, x), lines, bold = np.indices(gaps.shape), np.zeros(gaps.shape, np.uint8), abs(contrast) > _CHAIN
    gears = np.zeros_like(gaps)
    for centre, radius in _wheels(room):
        hub = _hub(_spokes(contrast, gaps, centre, radius, 2 * _LACING), centre)
        ends = _spokes(contrast, gaps, hub, radius, _LACING).ravel().view(np.float32)
        cv2.polylines(lines, list(ends.round().astype(np.int32).reshape(-1, 2, 2)), False, [1])
        gears |= (abs(contrast) > _LINE) & (abs(x + 1j * y - hub) < _GEARS * radius)
    alike = contrast * contrast[lines > 0].sum() >= 0
    return np.asarray(gears | (alike & lines.view(bool)) | pieces_touching(bold & alike, bold & ~gaps, connectivity=8))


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
    gaps = cv2.morphologyEx(cv2.medianBlur(behind, 5), cv2.MORPH_OPEN, _disc(_SPECK * side / 2)).view(bool)
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    box, kept = np.s_[top : top + height, left : left + width], np.zeros_like(mask)
    contrast = cv2.cvtColor(cv2.subtract(rgb[box], plain[box], dtype=cv2.CV_32F), cv2.COLOR_RGB2GRAY)
    kept[box] = grown(_openwork(contrast, gaps[box], room[box]), 1)
    return np.asarray(mask & (kept | ~gaps))
