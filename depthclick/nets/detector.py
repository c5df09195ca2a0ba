"""DETR: boxes around the people, animals, vehicles and household things in a photo, of COCO's 80 kinds."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from depthclick.core.selection import Box
from depthclick.nets.catalogue import DETECTOR
from depthclick.nets.detr import Detr
from depthclick.nets.hub import model_folder
from depthclick.nets.tensors import input_size, to_batch

AREA = 640 * 864  # pixels of input, midway through the sizes that it was trained at
_STRIDE = 32


class Detection(NamedTuple):
    label: str  # COCO's name, such as "person" or "hot dog"
    score: float  # the probability that it is any kind of thing: a squirrel is a little of cat, dog and teddy bear
    box: Box  # in pixels of the photo that was given


@cache
def _network(device: torch.device) -> Detr:
    return Detr(model_folder(DETECTOR), device)


def detect(rgb: np.ndarray, device: torch.device, least_score: float = 0.5, area: int = AREA) -> list[Detection]:
    """The things in an (H, W, 3) uint8 photo, the surest first."""
    model, (height, width) = _network(device), rgb.shape[:2]
    with torch.inference_mode():
        logits, places = model(to_batch(rgb, input_size(width, height, area, _STRIDE), device))
    centres, sizes = np.hsplit(places.cpu().numpy(), 2)
    scores = logits.softmax(1)[:, :-1].cpu().numpy()  # the last class is "nothing"
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1) * (width, height, width, height)
    found = [
        Detection(model.labels[int(row.argmax())], float(row.sum()), tuple(box.tolist()))
        for row, box in zip(scores, boxes, strict=True)
        if row.sum() >= least_score
    ]
    return sorted(found, key=lambda detection: -detection.score)
