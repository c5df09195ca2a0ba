"""Checks on the matting network's guess, which keep hard edges hard and the background's texture out of the subject.

The rough mask stands where it lies on a crisp edge of the photo, and where the two sides look alike. Before a
background that is out of focus, where nothing can be mistaken for them, the faintest strands are added.
"""

import cv2
import numpy as np

from depthclick.core.layers import Steps
from depthclick.core.strands import line_contrast
from depthclick.select.masks import grown, room_in, spread

_CELL = 8  # Evidence is gathered on cells this many pixels wide.
_WINDOW, _CRISP_REACH = (7, 7), 6  # In cells.
# The share of the change in colour over three pixels that falls on the outline: a third by chance, 0.6 for a Z pass.
_CRISP = 0.44, 0.54
_EXACT, _STRAY = 0.48, 0.15  # That share for an exact mask, and the pixels of strand for each pixel of its outline.
_NO_LINE = np.interp(np.arange(256), (2, 6), (1, 0)).astype(np.float32)  # By a line's contrast, in 8-bit codes.
_VISIBLE, _CLEAR_GAP = 0.06, 0.85  # Changes in alpha.
_GAP = 7  # In pixels: how long a strand may be lost from sight.
_OVERSHOOT = 5  # In pixels: how far sharpening reaches from an edge.
_BEYOND = 32  # In pixels: how far from the subject the background's own texture is measured.
_BUSY = 0.015, 0.05  # The shares of those pixels that are on lines, in a smooth background and in a busy one.
_FAINT = 5  # In 8-bit codes: the least contrast of a line.
# A flyaway's alpha, by its contrast.
_FLYAWAY = np.interp(np.arange(256), (_FAINT - 2, _FAINT + 3, 20, 70), (0, 0.2, 0.35, 0.9)).astype(np.float32)
_SHORTEST, _CROWDED = 14, 0.25  # A flyaway's length in pixels, and the share of pixels that no flyaways cover.
_ALIKE = 0.1  # The squared distance between the two sides' mean colours, in variances, below which they look alike.


def _crispness(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """For each cell: the share of the change in colour across the mask's outline that falls exactly on it."""
    counts = np.zeros((*mask.shape, 2), np.float32)
    for colours, sides, count in ((rgb, mask, counts), (rgb.swapaxes(0, 1), mask.T, counts.swapaxes(0, 1))):
        y, x = np.nonzero(sides[:, 1:] != sides[:, :-1])
        line = colours[y[:, None], (x[:, None] + (-1, 0, 1, 2)).clip(0, sides.shape[1] - 1)].astype(np.float32)
        changes = np.linalg.norm(np.diff(line, axis=1), axis=2)
        count[y, x, 0] += changes[:, 1] / (changes.sum(1) + 1)
        count[y, x, 1] += 1
    cells = cv2.resize(counts, None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)
    share, total = cv2.split(cv2.GaussianBlur(cells, (0, 0), _CRISP_REACH))
    return share / (total + 1e-9)


def _likeness(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """For each cell, from 0 to 1: whether both sides have the same mean and spread of colours."""
    colour, side = rgb[::2, ::2].astype(np.float32), mask[::2, ::2].astype(np.float32)
    moments = []
    for weight in (side, 1 - side):
        planes = cv2.merge([colour * weight[..., None], np.einsum("yxc,yxc,yx->yx", colour, colour, weight)])
        sums, area = (cv2.blur(cv2.pyrDown(cv2.pyrDown(each)), _WINDOW) for each in (planes, weight))
        means = sums / (area[..., None] + 1e-6)
        moments.append((means[..., :3], (means[..., 3] - np.square(means[..., :3]).sum(2)).clip(1)))
    (front, front_spread), (back, back_spread) = moments
    apart = np.square(front - back).sum(2) + np.square(np.sqrt(front_spread) - np.sqrt(back_spread))
    return (2 - 2 * apart / (_ALIKE * (front_spread + back_spread))).clip(0, 1)


def _unmixed(rgb: np.ndarray, plain: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """For each pixel, from 0 to 1: that it is neither on a thin line outside the mask, nor a blend at its outline."""
    small, wide = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)
    grey, sides = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), mask.view(np.uint8)
    line = line_contrast(rgb, plain)
    above, below = cv2.dilate(grey, small) - grey, grey - cv2.erode(grey, small)
    blend = cv2.min(above, below) > cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, wide) // 12
    blend &= cv2.morphologyEx(sides, cv2.MORPH_GRADIENT, wide) > 0
    return np.maximum(cv2.dilate(sides, small), cv2.LUT(line, _NO_LINE)) * ~blend


def _attached(change: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Where `change` is part of something that reaches `side`, across gaps of a few pixels."""
    joined = cv2.dilate(((change > _VISIBLE) | side).view(np.uint8), np.ones((_GAP, _GAP), np.uint8))
    count, labels = cv2.connectedComponents(joined)
    reaches = np.zeros(count, bool)
    pieces = np.asarray(labels, np.int32)
    reaches[pieces[::2, ::2][side[::2, ::2]]] = True
    return reaches[pieces]


def checked(alpha: np.ndarray, rgb: np.ndarray, plain: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """float32 `alpha` without those of its changes to `mask` that the photo does not bear out.

    `rgb` is uint8, and its sides are multiples of 8. `plain` is the same after `without_strands`.
    """
    cues = np.interp(_crispness(rgb, mask), _CRISP, (0, 1)).astype(np.float32), _likeness(rgb, mask)
    crisp, alike = (cv2.resize(cue, mask.shape[::-1]) for cue in cues)
    ignored = np.maximum(crisp * _unmixed(rgb, plain, mask), alike)
    change = cv2.absdiff(alpha, mask.astype(np.float32))
    change = np.minimum(change, 3 * (change - ignored).clip(0))
    # Hair grows from the subject, and a gap in it shows the background clearly or opens on to it.
    change *= np.where(mask, _attached(change, ~mask | (change > _CLEAR_GAP)), _attached(change, mask))
    return abs(mask - change)


def is_exact(alpha: np.ndarray, rgb: np.ndarray, mask: np.ndarray, steps: Steps) -> np.ndarray:
    """For each cell of `steps`: that the depth steps on the photo's edge to the pixel and lacks no strand, as a Z pass.

    Its rims are then better divided between their neighbours than by the matte, whose uint8 `alpha` this is.
    """
    sides, crisp = mask.view(np.uint8), _crispness(rgb, mask)
    weight, soft = (steps.per_pixel(field, mask.shape) for field in (steps.weight, steps.soft))
    beside, around = (cv2.dilate(sides, np.ones((side, side), np.uint8)) for side in (3, 5))

    def density(pixels: np.ndarray) -> np.ndarray:
        cells = cv2.resize(pixels.astype(np.float32), crisp.shape[::-1], interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(cells, (0, 0), _CRISP_REACH)

    outline, strands = beside > sides, (alpha > 127) & (weight > 0.5) & (around == 0)
    length = density(outline)
    exact = (crisp > _EXACT) & (density(strands) <= _STRAY * length) & (density(outline * soft) <= length / 2)
    return cv2.resize(exact.view(np.uint8), steps.weight.shape[::-1]) > 0


def _smoothness(line: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """For each cell, from 0 to 1: that the background some way from the subject has no thin lines of its own."""
    far = room_in(~subject) > _BEYOND
    counts = cv2.merge([(far & (line > _FAINT)).astype(np.float32), far.astype(np.float32)])
    cells = cv2.resize(counts, None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)
    lines, total = cv2.split(cv2.GaussianBlur(cells, (0, 0), 2 * _CRISP_REACH))
    return np.interp((lines + 1e-3) / (total + 1e-3), _BUSY, (1, 0)).astype(np.float32)


def _single_hairs(strands: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Where lines are long, or start at the subject. Grain and grass are short, or crowd together."""
    lines = (strands > 2 * _VISIBLE).view(np.uint8)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(lines)
    long = boxes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) >= _SHORTEST
    pieces = np.asarray(labels, np.int32)
    long[pieces[cv2.dilate(mask.view(np.uint8), np.ones((_GAP, _GAP), np.uint8)) > 0]] = True
    long[0] = False
    hairs = cv2.dilate(long.take(pieces).view(np.uint8), np.ones((3, 3), np.uint8))
    return hairs * (2 - 2 * cv2.blur(lines.astype(np.float32), (25, 25)) / _CROWDED).clip(0, 1)


def with_flyaways(
    alpha: np.ndarray, back: np.ndarray, rgb: np.ndarray, plain: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Alpha and the uint8 colours behind it, with the lines that lead from the subject over a smooth background."""
    subject = mask | (alpha > 0.5)
    fine = line_contrast(rgb, plain)
    smooth = _smoothness(fine, subject)
    if not (smooth.any() and subject.any()):
        return alpha, back
    plain = cv2.medianBlur(rgb, 9)
    clear = (cv2.blur(subject.astype(np.float32), (9, 9)) < 0.3) & ~mask  # Elsewhere `plain` has the subject's colour.
    # Beside a light subject, a dark line is a gap between two of its hairs. Close to a dark one, a light line is
    # the camera's sharpening.
    grey, behind = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (rgb, plain))
    dark = spread(grey.astype(np.float32), subject) < behind
    clear &= np.where(grey > behind, ~(dark & grown(subject, _OVERSHOOT)), dark)
    strands = cv2.LUT(line_contrast(rgb, plain), _FLYAWAY) * cv2.resize(smooth, mask.shape[::-1]) * clear
    strands *= _single_hairs(strands, mask)
    strands *= _attached(np.maximum(strands, alpha), mask)
    added = (2 * (strands - alpha) / (strands + 1e-6)).clip(0, 1)
    return np.maximum(alpha, strands), cv2.blendLinear(plain, back, added, 1 - added)
