"""Real subjects before their own backgrounds, which teach the matting network what is not theirs.

Only a mask is known for them, so alpha is unknown along its outline, and wherever a hair might be.
"""

from typing import NamedTuple

import cv2
import numpy as np

from depthclick.core.strands import line_contrast, without_strands
from depthclick.learn.instances import ANIMAL, CYCLE, KINDS, PERSON
from depthclick.learn.subjects import Subjects
from depthclick.select.masks import grown, room_in

# In pixels from the mask's outline: how far it may be off, how far fur and locks reach, and how far single hairs do.
_OFF, _FUR, _STRAY = 2.5, 9, 70
_HEAD = 2.4  # how far below a person's top their hair may hang, in half widths of their body
_LINE, _CROWDED = 4, 0.25  # the least contrast of a line, in 8-bit codes, and a share of the pixels around it
_FRAME = 16  # pixels, within which SAM draws outlines that are not there


class Scene(NamedTuple):
    planes: np.ndarray  # uint8 RGBA. Where alpha is unknown it is 96 outside the mask, and 160 inside.
    points: np.ndarray  # (n, 2) as (x, y): on the outline


def _hairy(instances: np.ndarray) -> np.ndarray:
    """Animals, people's heads, and what has spokes."""
    hairy = (instances > 0) & np.isin(instances % len(KINDS), (ANIMAL, CYCLE))
    for number in np.unique(instances[(instances > 0) & (instances % len(KINDS) == PERSON)]):
        person = instances == number
        bottom = person.any(1).argmax() + round(_HEAD * min(room_in(person).max(), len(person)))
        hairy[:bottom] |= person[:bottom]
    return hairy


def _scene(rgb: np.ndarray, instances: np.ndarray, scale: float) -> Scene:
    rgb = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    instances = cv2.resize(instances, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    mask, from_hair = instances > 0, room_in(~_hairy(instances))
    from_outline = np.where(mask, room_in(mask), room_in(~mask))
    fur = room_in(mask | (from_hair >= 2)) < _FUR * scale
    lines = (line_contrast(rgb, without_strands(rgb)) > _LINE) & ~mask
    # Where lines crowd, few of them are hairs.
    strays = grown(lines, 1) & (from_hair < _STRAY * scale) & (cv2.blur(lines.astype(np.float32), (31, 31)) < _CROWDED)
    spokes = instances % len(KINDS) == CYCLE  # SAM fills wheels in
    unknown = (from_outline < _OFF) | fur | np.where(mask, spokes, strays)
    alpha = np.array([[0, 96], [255, 160]], np.uint8)[mask.view(np.uint8), unknown.view(np.uint8)]
    outline = mask & (from_outline < 1.2)
    return Scene(np.dstack([rgb, alpha]), np.argwhere(outline[_FRAME:-_FRAME, _FRAME:-_FRAME])[:, ::-1] + _FRAME)


def scenes_of(photos: list[Subjects]) -> list[Scene]:
    """Each photo at its own size and at half of it, where subjects are small beside their background's details."""
    scenes = (_scene(photo.rgb, photo.instances, scale) for photo in photos for scale in (1, 0.5))
    return [scene for scene in scenes if len(scene.points)]
