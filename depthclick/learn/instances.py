"""The people, animals and vehicles in a photo, each as a mask.

In COCO's photos these are the outlines that its annotators drew. In any other they are model-labelled, by DETR and SAM.
"""

import json
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch

from depthclick.errors import DepthclickError
from depthclick.nets.detector import detect
from depthclick.nets.sam import Segmenter
from depthclick.select.things import ANIMALS, CABINS, STANDING, find_things

PERSON, ANIMAL, CYCLE, CABIN = KINDS = range(4)
_KIND = (
    dict.fromkeys(STANDING, CYCLE) | dict.fromkeys(CABINS, CABIN) | dict.fromkeys(ANIMALS, ANIMAL) | {"person": PERSON}
)
_DETECTOR_AREA = 352 * 448  # Small things teach little, and this is a quarter of the work.
_LEAST_SCORE = 0.7

Outlined = list[tuple[str, np.ndarray]]  # COCO's name for each thing, and its boolean mask


def instance_map(things: Outlined, shape: tuple[int, ...]) -> np.ndarray:
    """uint8: 0 for the background, else `len(KINDS)` times a thing's number, counted from 1, plus its kind."""
    labels = np.zeros(shape[:2], np.uint8)
    standing = sorted((thing for thing in things if thing[0] in _KIND), key=lambda thing: -thing[1].sum())
    for number, (name, mask) in enumerate(standing[:60], 1):
        labels[mask] = len(KINDS) * number + _KIND[name]
    return labels


def detected(rgb: np.ndarray, device: torch.device) -> Outlined:
    found = detect(rgb, device, _LEAST_SCORE, _DETECTOR_AREA)
    return [(thing.label, thing.mask) for thing in find_things(found, Segmenter(rgb, device), rgb)]


class CocoOutlines:
    """COCO's file of outlines, such as instances_train2017.json."""

    def __init__(self, path: Path) -> None:
        try:
            coco = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise DepthclickError(f"{path} is missing or is not COCO's file of outlines.") from error
        self._images = {image["file_name"]: image for image in coco["images"]}
        self._names = {kind["id"]: kind["name"] for kind in coco["categories"]}
        self._things = defaultdict(list)
        for thing in coco["annotations"]:
            if not thing["iscrowd"]:
                self._things[thing["image_id"]].append(thing)

    def of(self, name: str, shape: tuple[int, ...]) -> Outlined:
        """The things in the photo of that file name, for a copy of it whose array has `shape`."""
        image, things = self._images[name], []
        for thing in self._things[image["id"]]:
            corners = (np.reshape(outline, (-1, 2)) * shape[1] / image["width"] for outline in thing["segmentation"])
            mask = cv2.fillPoly(np.zeros(shape[:2], np.uint8), [each.astype(np.int32) for each in corners], [1])
            things.append((self._names[thing["category_id"]], mask.view(bool)))
        return things
