"""Photos of people, animals and vehicles, with their outlines, their faces' relief and how far their background is."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator
from tqdm import tqdm

from depthclick.core.geometry import around, window
from depthclick.learn.datasets import Frame, read_image, read_photo
from depthclick.learn.instances import CocoOutlines, detected, instance_map
from depthclick.learn.loop import Run
from depthclick.resources import MODELS

LABELS = MODELS / "bundled-subjects.txt"
FACES = MODELS / "bundled-faces.npz"
_GAPS = {"2": 1.2, "3": 1.5, "4": 2.0}
_AREA = 7e5  # pixels, which leaves a close-up of a face some detail
_LEAST_CUTOUT = 6000  # pixels
_BORDER = 3  # A thing that comes this near the photo's edge is cut off by it.


@dataclass(frozen=True)
class Subjects:
    rgb: np.ndarray
    instances: np.ndarray  # an `instance_map` of the photo's size
    gap: float  # log depth
    face: np.ndarray | None  # (landmarks, 3): x, y and depth, in pixels

    def _around(self, face: np.ndarray, margin: int) -> tuple[slice, slice]:
        return window(around(face[:, :2].astype(int).tolist(), margin, (self.rgb.shape[1], len(self.rgb))))

    def frame(self, part: tuple[slice, slice] = np.s_[:, :]) -> Frame:
        """A part of the photo, with the labels that `upright_pairs` takes in place of depth."""
        rgb, relief = self.rgb[part], np.full(self.instances.shape, np.nan, np.float32)
        if self.face is not None:
            box = self._around(self.face, 0)
            relief[box] = LinearNDInterpolator(self.face[:, 1::-1], self.face[:, 2])(*np.mgrid[box])
        relief = relief[part] / max(rgb.shape)
        planes = [self.instances[part], np.nan_to_num(relief), np.isfinite(relief), np.full_like(relief, self.gap)]
        return Frame(rgb, np.dstack(planes))

    def close_ups(self) -> list[Frame]:
        if self.face is None:
            return []
        return [self.frame(self._around(self.face, round(0.6 * np.ptp(self.face[:, 1]))))]

    def cutouts(self) -> list[np.ndarray]:
        """uint8 RGBA, of each large thing that lies wholly in the photo and touches no other."""
        found = []
        for number in np.unique(self.instances[self.instances > 0]):
            alpha = (self.instances == number) * np.uint8(255)
            left, top, width, height = cv2.boundingRect(alpha)
            free = min(left, top, alpha.shape[1] - left - width, len(alpha) - top - height) >= _BORDER
            touched = (self.instances > 0) & (cv2.dilate(alpha, np.ones((5, 5), np.uint8)) > alpha)
            if free and np.count_nonzero(alpha) >= _LEAST_CUTOUT and touched.sum() < width + height:
                found.append(np.dstack([self.rgb, alpha])[top : top + height, left : left + width].copy())
        return found


def read_subjects(root: Path, run: Run) -> list[Subjects]:
    """The photos under `root` that `LABELS` names. Their outlines are kept in the run's folder."""
    gaps = dict(line.split() for line in LABELS.read_text().splitlines() if not line.startswith("#"))
    coco = cache(lambda: CocoOutlines(root / "coco" / "instances_train2017.json"))
    photos = []
    with np.load(FACES) as faces:
        for name, gap in tqdm(gaps.items(), "Outlining subjects", mininterval=5):
            rgb, kept = read_photo(root / name, _AREA), (run.folder / "instances" / name).with_suffix(".png")
            if not kept.exists():
                is_coco = name.startswith("coco/")
                things = coco().of(Path(name).name, rgb.shape) if is_coco else detected(rgb, run.device)
                kept.parent.mkdir(parents=True, exist_ok=True)
                cv2.imencode(".png", instance_map(things, rgb.shape))[1].tofile(kept)
            face = faces[name].astype(np.float32) * max(rgb.shape) if name in faces else None
            photos.append(Subjects(rgb, read_image(kept, cv2.IMREAD_GRAYSCALE), math.log(_GAPS[gap]), face))
    return photos
