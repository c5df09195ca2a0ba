"""Whole things: each of the detector's boxes, filled by SAM, with what a person wears or holds joined to them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from depthclick.core.geometry import Size, around, window
from depthclick.core.selection import Box
from depthclick.nets.detector import Detection
from depthclick.nets.sam import Segmenter
from depthclick.nets.tensors import one_thread
from depthclick.parallel import in_bands
from depthclick.select.masks import area, covered, filled, grown, iou, without_specks
from depthclick.select.wheels import opened

ANIMALS = {"bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"}
CABINS = {"car", "airplane", "bus", "train", "truck"}  # their windows, and whoever is behind them, belong to them
VEHICLES = {"bicycle", "motorcycle", "boat"} | CABINS
STANDING = {"person"} | ANIMALS | VEHICLES
FURNITURE = {"dining table", "bed", "couch", "chair", "bench", "potted plant", "refrigerator", "oven", "sink", "tv"}
OPENWORK = {"bicycle", "chair", "bench", "potted plant"}  # SAM fills their gaps, though the background shows in them
SWUNG = {"tennis racket", "baseball bat"}
# For each kind that people carry, how much of its outline must lie against a person for it to be theirs.
_CARRIED = (
    dict.fromkeys(("tie", "backpack", "handbag", "baseball glove"), 0.15)
    | dict.fromkeys((*SWUNG, "umbrella", "frisbee", "skateboard", "skis", "snowboard"), 0.03)
    | dict.fromkeys(("cell phone", "remote", "toothbrush", "hair drier", "scissors", "book", "teddy bear"), 0.3)
    | dict.fromkeys(("cup", "bottle", "wine glass", "fork", "knife", "spoon", "sports ball"), 0.5)
    | dict.fromkeys(("banana", "apple", "orange", "sandwich", "hot dog", "pizza", "donut"), 0.5)
)
_BAGS = {"backpack", "handbag"}  # which animals and vehicles carry too
_SUPPORTS = {"dining table", "bed", "couch", "chair", "bench"}  # what lies on them is a thing of its own

LEAST_SCORE = 0.5
_DOUBTFUL_SCORE, _SURE_SCORE = 0.75, 0.9
_MOST_THINGS = 30
_LEAST_AREA = 4e-4  # of the photo: a smaller box holds too few of SAM's cells for an outline
_THRESHOLD = -0.7  # logit: a little generous, since thin parts have low logits
_LARGE = 0.01  # of the photo: a box that is worth more of SAM's time
_OVERHANG = 0.02  # of the photo's long side: how far a mask may stick out of its box
_SLIVER = 4  # cells
_PINHOLE = 0.002  # of a mask's area
_SAME = 0.7  # IoU, or cover, at which two masks are of one thing
_LARGEST_LOAD = 0.6  # of a person's area


@dataclass(frozen=True, eq=False)
class Thing:
    """Something that the detector knows. `box` is in cells of the working grid, and `mask` is boolean on that grid."""

    label: str
    score: float
    box: Box
    mask: np.ndarray
    area: int  # cells

    @property
    def stands(self) -> bool:
        """Whether it is a person, an animal or a vehicle, which stand upright on what is under them."""
        return self.label in STANDING

    @property
    def furniture(self) -> bool:
        return self.label in FURNITURE


def fill_box(segmenter: Segmenter, box: Box, size: Size) -> np.ndarray:
    """The mask, of `size`, of what fills a box."""
    logits, _ = segmenter.boxed(box, again=_box_area(box) > _LARGE * size[0] * size[1])
    mask = cv2.resize(logits, size, interpolation=cv2.INTER_CUBIC) > _THRESHOLD
    # SAM stops a few cells short of the frame, which would leave a sliver behind.
    if min(size) > 8 * _SLIVER:
        mask |= np.pad(mask[_SLIVER:-_SLIVER, _SLIVER:-_SLIVER], _SLIVER, "edge")
    margin = round(_OVERHANG * max(size))
    left, top, right, bottom = (round(edge) for edge in box)
    part = window(around([(left, top), (right, bottom)], margin, size))
    inside = np.zeros_like(mask)
    inside[part] = filled(without_specks(np.ascontiguousarray(mask[part]), speck=0.01), _PINHOLE)
    return inside


def _box_area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def has_subject(detections: list[Detection], size: Size) -> bool:
    """Whether there is surely a person, an animal or a vehicle large enough for its outline to matter."""
    large = (found for found in detections if _box_area(found.box) > _LARGE * size[0] * size[1])
    return any(found.label in STANDING and found.score > _SURE_SCORE for found in large)


def _repeats(thing: Thing, earlier: Thing) -> bool:
    """The detector may find one thing twice, or offer a doubtful piece of a surer one."""
    if iou(thing.mask, earlier.mask) > _SAME:
        return True
    return thing.score < _DOUBTFUL_SCORE and thing.label == earlier.label and covered(thing.mask, earlier.mask) > _SAME


def _claim(bearer: Thing, load: Thing) -> float:
    """How strongly a load belongs to a bearer, where 1 is just enough."""
    if bearer.label in _SUPPORTS or load.area > _LARGEST_LOAD * bearer.area:
        return 0.0
    if load.stands and not (bearer.label in CABINS and load.label == "person"):
        return 0.0
    within = covered(load.mask, bearer.mask) / _SAME
    if load.label not in _CARRIED or not (bearer.label == "person" or (bearer.stands and load.label in _BAGS)):
        return within
    return max(within, covered(grown(load.mask, 5) & ~grown(load.mask, 2), bearer.mask) / _CARRIED[load.label])


def _with_loads(things: list[Thing]) -> list[Thing]:
    masks = {thing: thing.mask for thing in things}
    for load in sorted(things, key=lambda thing: thing.area):  # a bag joins its owner before they join their bus
        bearer = max(things, key=lambda other: _claim(other, load))
        if _claim(bearer, load) >= 1:
            masks[bearer] = masks[bearer] | masks[load]
            if not load.stands:  # a passenger can still be clicked
                del masks[load]
    return [replace(thing, mask=mask, area=area(mask)) for thing, mask in masks.items()]


def find_things(detections: list[Detection], segmenter: Segmenter, rgb: np.ndarray) -> tuple[Thing, ...]:
    """From the detections in a uint8 photo, the surest first."""
    size = rgb.shape[1], rgb.shape[0]
    large = [found for found in detections if _box_area(found.box) >= _LEAST_AREA * size[0] * size[1]]
    chosen, filled_in = large[:_MOST_THINGS], {}

    def fill(start: int, stop: int) -> None:
        for label, score, box in chosen[start:stop]:
            mask = fill_box(segmenter, box, size)
            mask = filled(mask) if label in CABINS else mask
            mask = opened(mask, rgb) if label == "bicycle" else mask
            filled_in[label, score, box] = Thing(label, score, box, mask, area(mask))

    with one_thread():
        in_bands(len(chosen), fill, least=1)
    things: list[Thing] = []
    for thing in map(filled_in.__getitem__, chosen):
        if thing.area and not any(_repeats(thing, earlier) for earlier in things):
            things.append(thing)
    return tuple(_with_loads(things))
