"""Splits each pixel at a silhouette into a front and a back sample that add up to it, as its `Outlines` say."""

from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from depthclick.core import colour
from depthclick.core.layers import LEAST_STEP, Outlines, Steps
from depthclick.core.photo import Photo, Region
from depthclick.parallel import in_bands
from depthclick.render.lens_pyramid import BACK_INVERSE, COLOURS, FRONT_INVERSE, SHARE, kernel, leaf
from depthclick.render.light import decode

_ROWS = 32
_0: Any = np.float32(0)  # Plain numbers would turn numba's sums into float64.
_1: Any = np.float32(1)
_CLEAR = np.float32(0.02)  # Alpha this close to 0 or 1 is taken to be that, so a subject in focus keeps its pixels.
_COLOUR_DOUBT = np.float32(0.12)  # How far, as a share of its light, a colour may be from the working size's.


class _Sampling(NamedTuple):
    """How to read outlines for one picture."""

    x: np.ndarray  # The working position of each column,
    y: np.ndarray  # and of each row.
    cells: np.ndarray  # For each column, that of the steps' grid.
    light: np.ndarray  # Linear light for each sRGB code.
    primaries: np.ndarray  # (3, 3): from sRGB's to the picture's.


def split(photo: Photo, depth: np.ndarray, outlines: Outlines, region: Region, *, glow: bool = False) -> np.ndarray:
    """The full-size level of a `lens_pyramid`, for a photo and depth that show `region` of the outlines' photo.

    The channels are linear premultiplied RGB, alpha if the photo has it and, with `glow`, how nearly it is clipped.
    """
    height, width = depth.shape
    colours = 3 if photo.alpha is None else 4
    cells = np.empty((COLOURS + 2 * (colours + glow), height, width), np.float32)
    inverse = np.empty((height, width), np.float32)
    in_bands(height, lambda start, stop: np.divide(_1, depth[start:stop], out=inverse[start:stop]))
    x, y = outlines.positions(region, photo.size)
    sampling = _Sampling(x, y, (x + 0.5).astype(np.uint32) // np.uint32(outlines.steps.cell), *_from_srgb(photo))
    matte = outlines.alpha, outlines.front, outlines.back

    def work(start: int, stop: int) -> None:
        for top in range(start, stop, _ROWS):
            bottom, above = min(top + _ROWS, stop), min(top, 1)
            padded = decode(photo, slice(top - above, bottom + 1))
            rgba = padded[above : above + bottom - top]
            _spread(rgba, inverse, colours, top, cells)
            _unmix_rims(padded, top - above, inverse, colours, top, bottom, cells)
            _unmix(rgba, inverse, outlines.steps, matte, sampling, colours, top, cells, np.empty((3, 4), np.float32))

    in_bands(height, work)
    return cells


def light_between(
    photo: Photo,
    depth: np.ndarray,
    outlines: Outlines,
    region: Region,
    part: tuple[slice, slice],
    least: float,
    most: float,
) -> np.ndarray:
    """The premultiplied linear RGBA, in `part` (rows, columns), of what has an inverse depth from `least` to `most`."""
    # A pixel more on each side, because a rim is divided between its neighbours.
    (top, bottom), (left, right) = (
        (max(each.start - 1, 0), min(each.stop + 1, count)) for each, count in zip(part, depth.shape, strict=True)
    )
    outer, zoom = np.s_[top:bottom, left:right], np.subtract(region[2:], region[:2]) / photo.size
    shown = (np.array([[left, top], [right, bottom]]) * zoom + region[:2]).ravel().tolist()
    crop = replace(photo, pixels=photo.pixels[outer], alpha=None if photo.alpha is None else photo.alpha[outer])
    cells = split(crop, depth[outer], outlines, tuple(shown))
    cells = cells[:, part[0].start - top : part[0].stop - top, part[1].start - left : part[1].stop - left]
    inverse = cells[FRONT_INVERSE : BACK_INVERSE + 1]
    # The ends of the range count, however they were rounded.
    inside = (inverse >= least * (1 - 1e-6)) & (inverse <= most * (1 + 1e-6))
    front, back = cells[SHARE] * inside[0], (1 - cells[SHARE]) * inside[1]
    planes = [front * near + back * far for near, far in zip(*np.split(cells[COLOURS:], 2), strict=True)]
    return cv2.merge([*planes, front + back][:4])


def _from_srgb(photo: Photo) -> tuple[np.ndarray, np.ndarray]:
    profile = None if photo.pixels.dtype == np.float32 else photo.profile
    primaries = Photo(colour.from_srgb(np.eye(3, dtype=np.uint8)[None] * 255, profile), profile=profile)
    light = colour.tone_curve(None, np.arange(256) / 255)
    return light.astype(np.float32), np.ascontiguousarray(decode(primaries, slice(None))[0, :, :3].T)


@kernel
def _smooth(value: float, low: float, high: float) -> float:
    t = min(max((value - low) / (high - low), 0.0), 1.0)
    return t * t * (3 - 2 * t)


@kernel
def _spread(rgba: np.ndarray, inverse: np.ndarray, colours: int, top: int, cells: np.ndarray) -> None:
    """Write rows as undivided cells."""
    channels, width = (len(cells) - COLOURS) // 2, cells.shape[2]
    for y in range(top, top + len(rgba)):
        pixels, source = rgba[y - top].reshape(-1), inverse[y]
        share, front, back = cells[SHARE, y], cells[FRONT_INVERSE, y], cells[BACK_INVERSE, y]
        for x in range(width):
            share[x], front[x], back[x] = _1, source[x], source[x]
        for channel in range(channels):
            front, back, source = cells[COLOURS + channel, y], cells[COLOURS + channels + channel, y], pixels[channel:]
            if channel < colours:
                for x in range(width):
                    front[x] = back[x] = source[4 * x]
            else:
                for x in range(width):
                    peak = max(pixels[4 * x], pixels[4 * x + 1], pixels[4 * x + 2])
                    clipped = min(max((peak - np.float32(0.6)) * np.float32(2.5), _0), _1)
                    front[x] = back[x] = clipped * clipped * clipped


@kernel
def _between(a: Any, b: Any, c: Any, d: Any, right: Any, down: Any) -> Any:
    upper, lower = a + right * (b - a), c + right * (d - c)
    return upper + down * (lower - upper)


@leaf
def _unmix(
    rgba: np.ndarray,
    inverse: np.ndarray,
    steps: Steps,
    matte: tuple[np.ndarray, np.ndarray, np.ndarray],
    sampling: _Sampling,
    colours: int,
    top: int,
    cells: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Divide the cells that the outlines cover, in the rows from `top` that `rgba` holds. `scratch` is (3, 4)."""
    alphas, light, channels = matte[0], sampling.light, (len(cells) - COLOURS) // 2
    columns, sides, srgb = sampling.cells, scratch[:2], scratch[2]
    for y in range(top, top + len(rgba)):
        v, row = int(sampling.y[y]), int(sampling.y[y] + 0.5) // steps.cell
        below, down = min(v + 1, len(alphas) - 1), np.float32(sampling.y[y] - v)
        weights, middles, nears, fars = steps.weight[row], steps.middle[row], steps.near[row], steps.far[row]
        for x in range(len(columns)):
            column = columns[x]
            if weights[column] == 0:
                continue
            own, near, far = inverse[y, x], nears[column], fars[column]
            in_front = own > middles[column]
            if not (steps.soft[row, column] and far < own < near):
                near, far = (own, far) if in_front else (near, own)
            if near < far * np.float32(LEAST_STEP):
                continue

            u = int(sampling.x[x])
            after, right = min(u + 1, alphas.shape[1] - 1), np.float32(sampling.x[x] - u)
            a, b = np.float32(alphas[v, u]), np.float32(alphas[v, after])
            alpha = _between(a, b, np.float32(alphas[below, u]), np.float32(alphas[below, after]), right, down)
            alpha = np.float32(in_front) + weights[column] * (alpha * np.float32(1 / 255) - np.float32(in_front))
            if _CLEAR < alpha < _1 - _CLEAR:
                opacity = rgba[y - top, x, 3]
                for side in range(2):
                    codes = matte[1] if side == 0 else matte[2]
                    for i in range(3):
                        a, b = light[codes[v, u, i]], light[codes[v, after, i]]
                        srgb[i] = _between(a, b, light[codes[below, u, i]], light[codes[below, after, i]], right, down)
                    for i in range(3):
                        mixing = sampling.primaries[i]
                        sides[side, i] = opacity * (mixing[0] * srgb[0] + mixing[1] * srgb[1] + mixing[2] * srgb[2])
                    sides[side, 3] = opacity
                alpha = _sharpened(alpha, rgba[y - top, x], sides)
            if _CLEAR < alpha < _1 - _CLEAR:
                _divide(rgba[y - top, x, :colours], alpha, sides[0], near, sides[1], far, cells[:, y, x])
                continue
            whole = near if alpha > 0.5 else far
            if cells[SHARE, y, x] < 1:  # It is a rim, and stays one only if that is of a lesser step on this side.
                if whole == own and (cells[FRONT_INVERSE, y, x] > middles[column]) == in_front:
                    continue
                for i in range(colours):
                    cells[COLOURS + i, y, x] = cells[COLOURS + channels + i, y, x] = rgba[y - top, x, i]
            cells[SHARE, y, x], cells[FRONT_INVERSE, y, x], cells[BACK_INVERSE, y, x] = _1, whole, whole


@leaf
def _sharpened(alpha: Any, pixel: np.ndarray, sides: np.ndarray) -> Any:
    """Alpha with the detail that the working size lacks, as far as the pixel's colour tells the two sides apart."""
    along, contrast, noise = _0, _0, np.float32(1e-6)
    for i in range(3):
        axis, expected = sides[0, i] - sides[1, i], alpha * sides[0, i] + (_1 - alpha) * sides[1, i]
        along += axis * (min(pixel[i], _1) - expected)
        contrast += axis * axis
        noise += (_COLOUR_DOUBT * expected) ** 2
    doubt = alpha * (_1 - alpha)
    return alpha + doubt * along / (doubt * contrast + noise)


@kernel
def _unmix_rims(
    rgba: np.ndarray, first: int, inverse: np.ndarray, colours: int, top: int, bottom: int, cells: np.ndarray
) -> None:
    """Divide each pixel just behind a clean step between its two neighbours. `rgba` starts at row `first`.

    This serves the steps that the outlines leave out, whose rims would otherwise stay sharp when they are blurred.
    """
    height, width = inverse.shape
    step, is_rim = np.float32(LEAST_STEP), np.zeros(width, np.bool_)
    for y in range(max(top, 1), min(bottom, height - 1)):
        above, row, below = inverse[y - 1], inverse[y], inverse[y + 1]
        for x in range(width - 2):
            is_rim[x + 1] = max(above[x + 1], below[x + 1], row[x], row[x + 2]) > row[x + 1] * step
        for x in range(width):
            if not is_rim[x]:
                continue
            dx = int(row[x + 1] > row[x] * step) - int(row[x - 1] > row[x] * step)
            dy = int(below[x] > row[x] * step) - int(above[x] > row[x] * step)
            near = inverse[y + dy, x + dx]
            if near <= row[x] * step or abs(inverse[y - dy, x - dx] - row[x]) > 0.1 * (near - row[x]):
                continue
            pixel, front, back = rgba[y - first, x], rgba[y - first + dy, x + dx], rgba[y - first - dy, x - dx]
            along, contrast, change = _0, np.float32(1e-4), np.float32(1e-12)
            for channel in range(3):
                axis, offset = front[channel] - back[channel], pixel[channel] - back[channel]
                along, contrast, change = along + axis * offset, contrast + axis * axis, change + offset * offset
            share = min(along / contrast, 0.9) * _smooth(along * along / (contrast * change), 0.5, 0.9)
            if share > 0.02:
                _divide(pixel[:colours], share, front, near, back, row[x], cells[:, y, x])


@leaf
def _divide(
    pixel: np.ndarray, share: float, front: np.ndarray, near: float, back: np.ndarray, far: float, cell: np.ndarray
) -> None:
    """Store the two samples closest to the colours `front` and `back` that add up to the pixel."""
    channels, rest = (len(cell) - COLOURS) // 2, 1 - share
    cell[SHARE], cell[FRONT_INVERSE], cell[BACK_INVERSE] = share, near, far
    for channel in range(len(pixel)):
        value = pixel[channel]
        error = (value - share * front[channel] - rest * back[channel]) / (share * share + rest * rest)
        own = min(max(front[channel] + share * error, 0), value / share) if rest else value
        cell[COLOURS + channel] = own
        cell[COLOURS + channels + channel] = (value - share * own) / rest if rest else value
