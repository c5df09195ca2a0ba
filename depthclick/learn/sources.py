"""The kinds of picture that the bundled model learns from, each with its own targets and loss."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from depthclick.core.geometry import Size
from depthclick.learn.augment import random_view, zoomed
from depthclick.learn.composites import Composites
from depthclick.learn.datasets import Frame, read_image
from depthclick.learn.loop import Run
from depthclick.learn.losses import bounds_loss, depth_loss, rank_loss
from depthclick.learn.photo_labels import labelled_photos
from depthclick.learn.subjects import read_subjects
from depthclick.learn.upright_pairs import upright_pairs
from depthclick.nets.dino import PATCH
from depthclick.nets.tensors import input_size
from depthclick.sources.bundled import AREA

_OUTPUT = 4  # the head's own resolution, in pixels per patch
ROOM = input_size(560, 426, AREA, PATCH)
# There are few sizes, since every new one is slow to start.
SIZES = [ROOM] * 5 + [input_size(*shape, AREA, PATCH) for shape in ((3, 2), (2, 3), (3, 4), (1, 1), (16, 9))]

Draw = Callable[[Frame, Size, np.random.Generator, bool | None], Frame]  # The last says whether to mirror it.
Example = tuple[np.ndarray, np.ndarray]  # uint8 sRGB at the network's size, and its target


def _at_output(size: Size) -> Size:
    return size[0] // PATCH * _OUTPUT, size[1] // PATCH * _OUTPUT


def _cropped(frame: Frame, size: Size, rng: np.random.Generator, flipped: bool | None) -> Frame:
    return random_view(frame, size, rng, 1.3, flipped)


@dataclass(frozen=True)
class Source:
    name: str
    weight: float  # how often it is drawn, against the others
    frames: list[Frame]
    loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # of (N, H, W) log depth and N targets
    draw: Draw = _cropped
    target: Callable[[np.ndarray, np.random.Generator], np.ndarray] = lambda labels, _: labels

    def _example(self, view: Frame, rng: np.random.Generator) -> Example:
        size = _at_output((view.rgb.shape[1], len(view.rgb)))
        labels = cv2.resize(view.depth, size, interpolation=cv2.INTER_NEAREST_EXACT).astype(np.float32)
        return view.rgb, self.target(labels, rng)

    def fresh(self, size: Size, rng: np.random.Generator) -> Example:
        """A new view of any picture."""
        return self._example(self.draw(self.frames[rng.integers(len(self.frames))], size, rng, None), rng)

    def view(self, index: int, number: int) -> Frame:
        """One picture's view of that number, which is the same every time. Odd numbers are mirrored."""
        frame, rng = self.frames[index], np.random.default_rng([zlib.crc32(self.name.encode()), index, number])
        aspect = frame.rgb.shape[1] / len(frame.rgb) * math.exp(rng.normal(0, 0.3) * (rng.random() < 0.4))
        size = min(SIZES, key=lambda size: abs(math.log(size[0] / size[1] / aspect)))
        return self.draw(frame, size, rng, bool(number % 2))

    def repeated(self, views: int, rng: np.random.Generator) -> Example:
        """One of the first `views` views of any picture."""
        return self._example(self.view(int(rng.integers(len(self.frames))), int(rng.integers(views))), rng)


def rooms(frames: list[Frame]) -> Source:
    def loss(log_depth: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        # A crop of another shape hides the lens's angle, so it teaches relief but not scale.
        whole = truth.shape[1:] == _at_output(ROOM)[::-1]
        return depth_loss(log_depth, truth, scale_weight=0.6 if whole else 0.03)

    return Source("rooms", 8, frames, loss, lambda frame, size, rng, flip: zoomed(frame, size, rng, 1.15, flip)[0])


def middlebury(root: Path) -> Source:
    frames = []
    for scene in sorted(path for path in root.iterdir() if path.is_dir()):
        disparity = read_image(scene / "disp0.png", cv2.IMREAD_UNCHANGED).astype(np.float32)
        middle = np.median(disparity[disparity > 0])
        # The published disparities lack an offset of about half their median.
        depth = np.where(disparity > 0, 3 * middle / (disparity + middle / 2), 0)
        frames.append(Frame(read_image(scene / "im0.png"), depth))
    return Source("middlebury", 0.7, frames, partial(depth_loss, scale_weight=0.01))


def everyday(root: Path, run: Run) -> list[Source]:
    """Photos with rough ranks of distance, composites made from them, and subjects that stand upright."""
    photos, subjects = labelled_photos(root, run), read_subjects(root, run)
    composites = Composites(photos, [cutout for photo in subjects for cutout in photo.cutouts()])
    faces = [face for photo in subjects for face in photo.close_ups()]
    return [
        Source("ranks", 6, photos, rank_loss),
        Source("composites", 1.2, photos[::2], rank_loss, lambda _, size, rng, flip: composites.draw(size, rng)),
        Source("subjects", 4.5, [photo.frame() for photo in subjects], bounds_loss, target=upright_pairs),
        Source("faces", 1.3, faces, bounds_loss, target=upright_pairs),
    ]
