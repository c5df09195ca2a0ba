"""A painter for each view: from a result to the picture of one sight."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from depthclick.app import colouring
from depthclick.app.easel import Easel
from depthclick.app.look import Legend, Look, Painting
from depthclick.app.viewport import Sight
from depthclick.app.words import depth_words
from depthclick.core.aperture import sharp_radius
from depthclick.core.photo import Photo, Region, convert_bit_depth
from depthclick.export.staging import on_screen
from depthclick.render.lens import sharp_overlay, with_margin

if TYPE_CHECKING:
    from depthclick.result import Result

FULL_CHANGE = 1.5  # the factor in depth at which the change view's colours are strongest
SMALL = 256


def _cut(values: np.ndarray, covers: Region, sight: Sight) -> np.ndarray:
    """The sight's part of a map that covers the region `covers`, at the sight's size."""
    x, y = values.shape[1] / (covers[2] - covers[0]), values.shape[0] / (covers[3] - covers[1])
    left, top, right, bottom = np.subtract(sight.region, covers[:2] * 2) * (x, y, x, y)
    width, height = sight.size
    step = (right - left) / width, (bottom - top) / height
    matrix = np.array([[step[0], 0, left + step[0] / 2 - 0.5], [0, step[1], top + step[1] / 2 - 0.5]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, matrix, sight.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _map(easel: Easel, sight: Sight, image: np.ndarray, depth: np.ndarray, legend: Legend) -> Painting:
    """A false-colour picture, transparent where the photo is."""
    if (alpha := easel.part(sight).alpha) is not None:
        image = on_screen(Photo(image, convert_bit_depth(alpha, np.uint8, colour=False)))
    return Painting(image, depth, legend)


def _usual_range(result: "Result") -> list[float]:
    """Without the extremes, so that a speck does not use up the colours."""
    small = result.depth(Sight.whole(result.document.photo.size, SMALL).size)
    return np.quantile(small.clip(*result.range), (0.01, 0.99)).tolist()


def paint_depth(easel: Easel, result: "Result", look: Look, sight: Sight) -> Painting:
    base = easel.unedited(result)
    shown, table = base if look.before else result, colouring.GREY if look.grey else colouring.TURBO
    depth, ends = easel.depth(shown, sight), easel.range(shown)
    if shown.metric == base.metric and not look.grey:
        image = colouring.colour_edited(depth, *easel.once("scale", base, lambda: _usual_range(base)))
    else:
        image = colouring.colour_depth(depth, *ends, table)
    near, far = (f" {depth_words(end, True)}" if shown.metric else "" for end in ends)
    return _map(easel, sight, image, depth, Legend(table[::-1], f"near{near}", f"far{far}"))


def paint_changes(easel: Easel, result: "Result", look: Look, sight: Sight) -> Painting:
    base = easel.unedited(result)
    depth = easel.depth(base if look.before else result, sight)
    nearer = np.log(easel.depth(base, sight) / depth)
    if result.metric != base.metric:  # a change of units is not a change of shape
        nearer -= np.median(nearer[::8, ::8])
    strength = np.sign(nearer) * np.sqrt(np.abs(nearer) / math.log(FULL_CHANGE))  # small changes show too
    grey = cv2.cvtColor(easel.part(sight).srgb(), cv2.COLOR_RGB2GRAY)
    tint = colouring.colour(strength, -1, 1, colouring.CHANGE)
    image = cv2.addWeighted(tint, 0.85, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), 0.25, 0)
    return _map(easel, sight, image, depth, Legend(colouring.CHANGE[::-1], "moved nearer", "moved farther"))


def paint_confidence(easel: Easel, result: "Result", look: Look, sight: Sight) -> Painting:
    confidence = _cut(result.scene.confidence, (0, 0, *result.document.photo.size), sight)
    image, legend = colouring.colour(confidence, 0, 1, colouring.VIRIDIS), Legend(colouring.VIRIDIS, "doubtful", "sure")
    return _map(easel, sight, image, easel.depth(result, sight), legend)


def paint_refocus(easel: Easel, result: "Result", look: Look, sight: Sight) -> Painting:
    from depthclick.render.refocus import Preview

    photo, lens, seen, ends = result.document.photo, result.lens, result.lens_depth, easel.range(result)
    # The margin for light that comes in from outside grows in steps, so that dragging a slider seldom changes it.
    radius = 2 ** math.ceil(math.log2(float(lens.radius(np.array(ends)).max()) + 1))
    wide = Sight.of(with_margin(sight.region, photo.size, radius), sight.scale)
    part, depth = easel.once("seen", (seen, wide), lambda: seen.staged(easel.part(wide), wide.region))
    outlines, matting = easel.outlines(seen, partial(result.outlines, for_lens=True))
    if not look.before:
        prepare = partial(Preview, part, depth, photo_size=photo.size, region=wide.region, outlines=outlines)
        key = seen, wide, outlines
        part = easel.once("refocused", (key, lens), lambda: easel.once("lens", key, prepare).render(lens))
    image, depth = (_cut(values, wide.region, sight) for values in (on_screen(part), depth))
    if look.sharp and not look.before:
        image = sharp_overlay(image, depth, lens, tolerance=sharp_radius(photo.size))
    span = math.log(ends[0]), math.log(ends[1])
    histogram = easel.once("histogram", seen, lambda: np.histogram(np.log(seen.on_grid[::3, ::3]), 64, span)[0])
    return Painting(image, depth, lens=lens, histogram=histogram, matting=matting)


def paint_parallax(easel: Easel, result: "Result", look: Look, sight: Sight) -> Painting:
    from depthclick.render.views import Volume

    document, shown = result.document, easel.unedited(result) if look.before else result
    depth, (outlines, matting) = easel.depth(shown, sight), easel.outlines(shown.document.solution, shown.outlines)
    where: dict[str, Any] = {"photo_size": document.photo.size, "region": sight.region, "outlines": outlines}
    key = shown.document.solution, document.inserts, sight, outlines
    volume = easel.once("volume", key, lambda: Volume(easel.part(sight), depth, document.inserts, **where))
    length = volume.shift_for(document.settings.motion)
    image = on_screen(volume.view((-look.gaze[0] * length, -look.gaze[1] * length), volume.pivot))
    return Painting(image, depth, matting=matting)


PAINTERS: dict[str, Callable[[Easel, "Result", Look, Sight], Painting]] = {
    "depth": paint_depth,
    "refocus": paint_refocus,
    "parallax": paint_parallax,
    "changes": paint_changes,
    "confidence": paint_confidence,
}
