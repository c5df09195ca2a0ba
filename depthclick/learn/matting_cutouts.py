"""Real people and animals for matting, cut from where their photo's background is plain and so easy to matte.

Their alpha is model-labelled, by the shipped network. It is exact for whatever they are then pasted on.
"""

from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from depthclick.core.photo import Photo
from depthclick.learn.datasets import read_image
from depthclick.learn.instances import ANIMAL, KINDS, PERSON
from depthclick.learn.loop import Run
from depthclick.learn.subjects import Subjects
from depthclick.render.cutouts import cut_out
from depthclick.select.masks import room_in

_BESIDE = 10, 50  # pixels from the subject, between which its background is judged
_WINDOW = 121, 121
_PLAIN = 2.0  # the most that a plain background changes from pixel to pixel, in 8-bit codes
_DISTINCT = 40  # the least distance between the mean colours of the two sides
_LEAST_OUTLINE = 500  # pixels


class Cutout(NamedTuple):
    rgba: np.ndarray  # uint8, with straight alpha
    points: np.ndarray  # (n, 2) as (x, y): where its outline can be trusted


def _easy_points(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    def mean(values: np.ndarray, where: np.ndarray) -> np.ndarray:
        weights = where.astype(np.float32)
        total = cv2.blur(values * weights[..., None], _WINDOW).reshape(*mask.shape, -1)
        return total / (cv2.blur(weights, _WINDOW)[..., None] + 1e-6)

    distance, colours = room_in(~mask), cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), 1)
    beside = (distance > _BESIDE[0]) & (distance < _BESIDE[1])
    change = cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(2, keepdims=True) / 2
    apart = np.linalg.norm(mean(colours, mask) - mean(colours, beside), axis=2)
    shown = cv2.blur(beside.astype(np.float32), _WINDOW) > 0.1
    easy = (distance > 0) & (distance < 1.2) & shown & (mean(change, beside)[..., 0] < _PLAIN) & (apart > _DISTINCT)
    return np.argwhere(easy)[:, ::-1]


def real_cutouts(photos: list[Subjects], run: Run) -> list[Cutout]:
    """From those of the photos that have enough easy outline. They are kept in the run's folder."""
    cutouts = []
    for number, photo in enumerate(tqdm(photos, "Cutting out", mininterval=5)):
        mask = (photo.instances > 0) & np.isin(photo.instances % len(KINDS), (PERSON, ANIMAL))
        if len(points := _easy_points(photo.rgb, mask)) < _LEAST_OUTLINE:
            continue
        kept = run.folder / f"cutout-{number}.png"
        if not kept.exists():
            cut = cut_out(Photo(photo.rgb), np.where(mask, np.float32(1), np.float32(4)), 0, 2)
            cv2.imencode(".png", np.dstack([cut.pixels, np.asarray(cut.alpha)]))[1].tofile(kept)
        cutouts.append(Cutout(read_image(kept, cv2.IMREAD_UNCHANGED), points))
    return cutouts
