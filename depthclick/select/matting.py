"""From the steps of a depth map to `Outlines`: the matting network, run on tiles along them."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache, partial
from typing import Any, TypeVar, cast

import cv2
import numpy as np

from depthclick.core.geometry import window
from depthclick.core.layers import NO_OUTLINES, Outlines, Steps, find_steps, working_reduction
from depthclick.core.photo import Photo, Region, convert_bit_depth
from depthclick.core.strands import without_strands
from depthclick.errors import Pause, Progress
from depthclick.parallel import CORES
from depthclick.select.matte_checks import checked, is_exact, with_flyaways

_TILE = 448  # In working pixels. Tiles lie on a fixed grid, so an edit elsewhere leaves them as they were.
_CONTEXT = 32  # How far beyond its tile the network looks.
_OVERLAP = 16  # Neighbours are blended this far to each side of their border.
_STRIDE = 32  # The network takes multiples of this.
_WORKERS = min(CORES, 4)  # Each takes about 200 MB.
_CACHED_PIXELS = 20_000_000  # At 7 bytes each: a few photos' worth.
_GAMMA = 2.2  # The curve under which the network learned to mix colours.
_LINEAR = (np.arange(256, dtype=np.float32) / 255) ** np.float32(_GAMMA)
_MOST_RAISED = 4  # Times the alpha that the network gave.
_PERSON_AGREEMENT = 0.7  # The overlap with the depth's own mask at which a portrait matte is of the same outline.

_Matte = tuple[np.ndarray, np.ndarray, np.ndarray]  # uint8: alpha, and the sRGB of the front and of the back

_Found = TypeVar("_Found", bound=tuple[Any, ...])  # A matte, with anything else after it.

_cache: OrderedDict[bytes, tuple[Any, ...]] = OrderedDict()
_cache_lock = threading.Lock()


def find_outlines(
    photo: Photo,
    depth: np.ndarray,
    progress: Progress | None = None,
    *,
    photo_size: tuple[int, int] | None = None,
    region: Region | None = None,
    solid: np.ndarray | None = None,
    pause: Pause = lambda: None,
) -> Outlines:
    """The outlines of a photo and its float32 depth of the same size. Any thread may call it.

    They may show just `region` of a photo of `photo_size`, at any scale.
    `solid`, a boolean map of any size that covers the same part, is where the depth is to stand as it is.
    `progress` is called before each tile, and may raise to cancel: finished tiles are remembered.
    """
    photo_size = photo_size or photo.size
    left, top, right, _ = region or (0, 0, *photo_size)
    scale = photo.size[0] / (right - left)
    long_side = max(photo_size) * scale
    reduction = min(working_reduction(long_side), *depth.shape)
    width, height = (side // reduction for side in photo.size)
    inverse = 1 / depth[reduction // 2 :: reduction, reduction // 2 :: reduction][:height, :width]
    pixels = photo.pixels[: height * reduction, : width * reduction]
    rgb = Photo(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), profile=photo.profile).srgb()
    people = photo.portrait_matte if region is None or region == (0, 0, *photo_size) else None
    inputs = rgb, inverse, long_side / reduction, solid, people
    alpha, front, back, steps = _remembered(partial(_outlines, progress=progress, pause=pause), *inputs)
    return Outlines(steps, alpha, front, back, (left, top), reduction / scale) if steps else NO_OUTLINES


def _outlines(
    rgb: np.ndarray,
    inverse: np.ndarray,
    long_side: float,
    solid: np.ndarray | None,
    people: np.ndarray | None,
    *,
    progress: Progress | None,
    pause: Pause,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Steps | None]:
    """The matte and its steps, if there are any, for a photo and its inverse depth at the working size."""
    planes = alpha, front, back = np.zeros(inverse.shape, np.uint8), np.zeros_like(rgb), np.zeros_like(rgb)
    pause()
    if (steps := find_steps(inverse, long_side)) is None:
        return *planes, None
    pause()
    if solid is not None:
        kept = cv2.resize(solid.astype(np.float32), steps.weight.shape[::-1], interpolation=cv2.INTER_AREA)
        steps = steps._replace(weight=steps.weight * (1 - 1.5 * cv2.blur(kept, (7, 7))).clip(0))

    mask = inverse > steps.per_pixel(steps.middle, inverse.shape)
    if people is not None:
        mask = _with_people(mask, people, steps)
    pause()
    wanted = steps.per_pixel(cv2.dilate((steps.weight > 0).view(np.uint8), np.ones((3, 3), np.uint8)), mask.shape)
    tiles = list(_tiles(wanted))
    results = _mattes([(rgb[window(seen)], mask[window(seen)]) for _, seen in tiles], progress, pause)
    for result, (tile, seen) in zip(results, tiles, strict=True):
        pause()
        for whole, part in zip(planes, result, strict=True):
            _blend(whole, part, tile, seen)
    if min(mask.shape) >= _STRIDE:
        steps = steps._replace(weight=steps.weight * ~is_exact(alpha, rgb, mask, steps))
    return alpha, front, back, steps


def _with_people(mask: np.ndarray, portrait_matte: np.ndarray, steps: Steps) -> np.ndarray:
    """The rough mask, taken from a phone's matte of the people wherever that follows the same outline."""
    people = cv2.resize(convert_bit_depth(portrait_matte, np.uint8), mask.shape[::-1]) > 127
    ours, theirs = (each[:: steps.cell, :: steps.cell] for each in (mask, people))
    window = (4 * _STRIDE // steps.cell + 1,) * 2

    def overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        both, either = (cv2.blur(each.astype(np.float32), window) for each in (a & b, a | b))
        return both > _PERSON_AGREEMENT * either

    agrees = overlap(ours, theirs) & overlap(~ours, ~theirs)
    return np.where(steps.per_pixel(agrees.view(np.uint8), mask.shape), people, mask)


def _tiles(wanted: np.ndarray) -> Iterator[tuple[Region, Region]]:
    """Each tile that has `wanted` pixels, and the box around them that the network is to see."""
    height, width = wanted.shape
    for top in range(0, height, _TILE):
        for left in range(0, width, _TILE):
            tile = left, top, left + _TILE, top + _TILE
            x0, y0 = max(left - _OVERLAP, 0), max(top - _OVERLAP, 0)
            x, y, across, down = cv2.boundingRect(wanted[y0 : tile[3] + _OVERLAP, x0 : tile[2] + _OVERLAP])
            if not across:
                continue
            # Context is needed only where the band of wanted pixels goes on past this box.
            x0, y0, x1, y1 = max(x0 + x - _CONTEXT, 0), max(y0 + y - _CONTEXT, 0), x0 + x + across, y0 + y + down
            x0, y0 = max(x0, left - _CONTEXT), max(y0, top - _CONTEXT)
            x1, y1 = (min(end + _CONTEXT, side + _CONTEXT) for end, side in ((x1, tile[2]), (y1, tile[3])))
            x, y, across, down = cv2.boundingRect(wanted[y0:y1, x0:x1])
            x1, y1 = (-(-end // _STRIDE) * _STRIDE for end in (x0 + x + across, y0 + y + down))
            yield tile, ((x0 + x) // _STRIDE * _STRIDE, (y0 + y) // _STRIDE * _STRIDE, min(x1, width), min(y1, height))


def _blend(whole: np.ndarray, result: np.ndarray, tile: Region, seen: Region) -> None:
    """Lay the result for `seen` into `whole`, fading in over the tiles above it and to its left."""
    x, y = (np.arange(max(seen[i], tile[i] - _OVERLAP), min(seen[i + 2], tile[i + 2] + _OVERLAP)) for i in (0, 1))
    across, down = (
        ((at - start + _OVERLAP + 0.5) / (2 * _OVERLAP)).clip(0 if start else 1, 1).astype(np.float32)
        for at, start in ((x, tile[0]), (y, tile[1]))
    )
    weight, under = np.outer(down, across), whole[y[0] : y[-1] + 1, x[0] : x[-1] + 1]
    over = result[y[0] - seen[1] :, x[0] - seen[0] :][: len(y), : len(x)]
    under[:] = cv2.blendLinear(over, under, weight, 1 - weight)


@cache
def _pool() -> ThreadPoolExecutor:
    from depthclick.nets.tensors import network_pool

    return network_pool(_WORKERS, "depthclick-matting")


def _mattes(tiles: list[tuple[np.ndarray, np.ndarray]], progress: Progress | None, pause: Pause) -> list[_Matte]:
    """`_matte` for each photo and mask, a few at a time, so that a cancel waits only for those."""
    jobs: list[Future[_Matte]] = []
    try:
        for tile in tiles:
            if len(running := [job for job in jobs if not job.done()]) >= _WORKERS:
                wait(running, return_when=FIRST_COMPLETED)
            if progress:
                progress("Finding outlines", len(jobs) / len(tiles))
            jobs.append(_pool().submit(_remembered, partial(_matte, pause=pause), *tile))
    finally:
        wait(jobs)
    return [job.result() for job in jobs]


def _remembered(find: Callable[..., _Found], *inputs: Any) -> _Found:
    """`find(*inputs)`, or what it gave for the same before. Edits change few tiles, and an export changes none."""
    digest = hashlib.sha256()
    for each in inputs:
        values = np.ascontiguousarray(() if each is None else each)
        digest.update(f"{values.dtype} {values.shape}".encode())
        digest.update(values.data)
    key = digest.digest()
    with _cache_lock:
        known = _cache.pop(key, None)
    result = cast(_Found, known) if known else find(*inputs)
    with _cache_lock:
        _cache[key] = result
        while sum(each[0].size for each in _cache.values()) > _CACHED_PIXELS:
            _cache.popitem(last=False)
    return result


def _matte(rgb: np.ndarray, mask: np.ndarray, pause: Pause) -> _Matte:
    from depthclick.nets.matting import predict

    height, width = mask.shape
    padding = (0, -height % _STRIDE), (0, -width % _STRIDE)
    colours = np.pad(rgb, (*padding, (0, 0)), "symmetric")
    padded = colours, without_strands(colours), np.pad(mask, padding, "symmetric")
    pause()
    alpha, back = predict(*padded, pause)
    pause()
    alpha, back = with_flyaways(checked(alpha, *padded), cv2.convertScaleAbs(back, alpha=255), *padded)
    alpha, back = alpha[:height, :width], back[:height, :width]
    light, behind = cv2.LUT(rgb, _LINEAR), cv2.LUT(back, _LINEAR)
    alpha = _at_least_possible(alpha, light, behind)
    front = _front_colours(light, cv2.merge([alpha] * 3), behind)
    front = cv2.convertScaleAbs(cv2.pow(front, 1 / _GAMMA), alpha=255)
    return cv2.convertScaleAbs(alpha, alpha=255), front, back


def _at_least_possible(alpha: np.ndarray, light: np.ndarray, back: np.ndarray) -> np.ndarray:
    """Alpha, raised where even a black or a white subject would need more to give the pixel its brightness."""
    seen, behind = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (light, back))
    least = np.maximum((behind - seen) / (behind + 0.01), (seen - behind) / (1.05 - behind))
    return np.maximum(alpha, np.minimum(least, _MOST_RAISED * alpha).clip(0, 1))


def _front_colours(light: np.ndarray, alpha: np.ndarray, back: np.ndarray) -> np.ndarray:
    """The subject's own linear colours. Where alpha is faint or in doubt, they lean on those nearby."""
    evidence, certainty = alpha * (light - (1 - alpha) * back), alpha * alpha
    size, coarse = light.shape[1::-1], tuple(-(-side // 4) for side in light.shape[1::-1])
    total, weight = (cv2.resize(each, coarse, interpolation=cv2.INTER_AREA) for each in (evidence, certainty))
    total, weight = (cv2.blur(each, (3, 3)) + 0.01 * cv2.blur(each, (25, 25)) for each in (total, weight))
    nearby, doubt = cv2.resize(total / (weight + 1e-9), size), 0.1**2 + 0.15 * alpha * (1 - alpha)
    return ((evidence + doubt * nearby) / (certainty + doubt)).clip(1e-9, 1)
