"""Telling sky from the twigs, wires and posts in front of it, which are finer than any network's patches."""

import math

import cv2
import numpy as np

from depthclick.core.filters import local_mean, pieces_touching
from depthclick.select.masks import CROSS, grown, spread

ALIKE, UNLIKE = 2.5, 4.0
_SURE = 0.8  # likeness to the sky's mean feature, where the sky's own median is 1
_SMOOTH, _ROUGH = 6, 18  # changes of lightness across a pixel, out of 255: in clear sky, and in what is not sky
_HOP = 0.012  # of the diagonal: the widest branch or post behind which the sky is followed
_SPECK = 1e-4  # of the photo


def unlike_sky(rgb: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """How far each pixel's colour is from that of the nearby `sky`, in units of the sky's own variation.

    It is NaN where there is no sky nearby.
    """
    side = max(sky.shape) // 4 | 1
    colours = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).astype(np.float32)
    for _ in range(2):  # the second round leaves out the wires and twigs that the first one found
        sky_colour = np.dstack([local_mean(colours[..., channel], sky, side)[0] for channel in range(3)])
        unlike = np.linalg.norm((colours - sky_colour) * np.array([1, 2, 2], np.float32), axis=2)
        usual, found = local_mean(unlike, sky, side)
        unlike /= usual + 3
        sky = sky & (unlike < ALIKE)
    return np.where(found, unlike, np.nan)


def likeness_to(mask: np.ndarray, features: np.ndarray | None) -> np.ndarray:
    """On the mask's grid, how much each place looks like the mask to DINOv2: about 1 within it, and 0 for unlike."""
    if features is None:
        return np.where(mask, np.float32(1), np.float32(0.5))
    inside = cv2.resize(mask.view(np.uint8) * np.uint8(255), features.shape[1::-1], interpolation=cv2.INTER_AREA)
    inside = inside >= 0.9 * inside.max()
    likeness = features @ features[inside].mean(0)
    return cv2.resize(likeness / np.median(likeness[inside]), mask.shape[::-1])


def _compared(lab: np.ndarray, sky: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `unlike_sky`, but against the nearest sky however far that is; and where the photo is darker than that sky."""
    difference = lab - spread(lab, sky)
    distance = np.sqrt(cv2.transform(np.square(difference), np.array([[1, 4, 4]], np.float32)))
    return distance / (np.minimum(spread(distance, sky, 16), 4) + 3), difference[..., 0] < 0


def _without_islands(sky: np.ndarray, silhouette: np.ndarray) -> np.ndarray:
    """Clouds, the sun and specks join the sky. A bird, whose outline is a `silhouette`, does not."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats((~sky).view(np.uint8))
    rim = ~sky & grown(sky, 2)
    labels = pieces[rim]
    soft = np.bincount(labels, silhouette[rim], count) < 0.3 * np.bincount(labels, minlength=count)
    left, top, width, height, size = stats.T
    floats = (top + height < len(sky)) & (left > 0) & (left + width < sky.shape[1])
    return np.asarray(sky | (floats & (soft | (size < _SPECK * sky.size))).take(pieces))


def traced(rgb: np.ndarray, mask: np.ndarray, likeness: np.ndarray, solid: np.ndarray) -> np.ndarray | None:
    """All the sky that a rough `mask` is part of, up to the things in it and through their gaps.

    It is None if the mask is too uneven to be sky. Detected things, which are `solid`, may have the sky's colour.
    """
    whole, hop = np.zeros_like(mask), max(1, round(_HOP * math.hypot(*mask.shape) / 2))
    # Water and wet roads mirror the sky, so it is not followed far below where it was seen.
    lowest = np.flatnonzero((mask | pieces_touching(likeness > _SURE, mask)).any(1))[-1]
    rgb, mask, likeness, solid = (each[: lowest + 8 * hop] for each in (rgb, mask, likeness, solid))
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)
    edges = cv2.morphologyEx(cv2.blur(lab[..., 0], (2, 2)), cv2.MORPH_GRADIENT, CROSS)
    if (grain := float(np.quantile(edges[mask][::7], 0.3))) > _ROUGH:
        return None
    smooth, lab = ~grown(edges > max(_SMOOTH, 2.5 * grain), 1), lab.astype(np.float32)
    core, solid = mask & ~grown(~mask, 3), ~grown(~solid, 2)
    unlike, darker = _compared(lab, core & smooth if (core & smooth).any() else mask)

    # Open sky: the mask, and what looks like it elsewhere, each followed as far as there is no edge.
    elsewhere = (likeness > _SURE) & (unlike < UNLIKE)
    elsewhere[lowest:] = False
    passable = smooth & ~solid & (unlike < np.where(likeness > _SURE, 3 * UNLIKE, UNLIKE))
    sure = pieces_touching(passable, core | elsewhere) | (core & ((unlike < UNLIKE) | ~darker))

    # Gaps between branches: the nearest sky's colour, and the less like sky to DINOv2, the more exactly.
    unlike, darker = _compared(lab, sure if sure.any() else mask)
    gaps = (unlike < (1 + 3 * likeness).clip(1, ALIKE)) & ~solid
    gaps &= ~grown(~darker & (unlike > UNLIKE), 3)  # shading on snow or a pale wall passes through the sky's colour
    gaps[lowest + 4 * hop :] = False
    alike = sure | gaps
    sky = alike & pieces_touching(grown(alike, hop), sure)
    # A pixel on an edge is a mix, and goes to the side that it is more like.
    sky |= grown(sky, 2) & (unlike < 0.4 * cv2.dilate(unlike, np.ones((5, 5), np.uint8)))
    whole[: len(sky)] = _without_islands(sky, solid | (darker & (edges > _ROUGH)))
    return whole
