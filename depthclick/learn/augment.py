"""Random views of a training frame."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from depthclick.learn.datasets import Frame


def distort_colour(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gain = rng.uniform(0.75, 1.25) * rng.uniform(0.92, 1.08, 3)
    curve = (np.arange(256)[:, None] / 255) ** rng.uniform(0.8, 1.25) * gain
    toned = cv2.LUT(np.ascontiguousarray(rgb), (curve.clip(0, 1) * 255).round().astype(np.uint8)[None])
    saturation = rng.uniform(0.7, 1.3)
    grey = cv2.cvtColor(cv2.cvtColor(toned, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(toned, saturation, grey, 1 - saturation, 0)


@dataclass(frozen=True)
class Crop:
    """A window on a picture, in shares of its sides, so that it fits maps of any resolution."""

    left: float
    top: float
    width: float
    height: float
    flipped: bool

    @classmethod
    def random(
        cls,
        shape: tuple[int, ...],
        size: tuple[int, int],
        rng: np.random.Generator,
        zoom: float,
        flipped: bool | None = None,
    ) -> "Crop":
        """In the shape of `size` (width, height), up to `zoom` times closer. `flipped` is left to chance if None."""
        scale = min(shape[1] / size[0], shape[0] / size[1]) / rng.uniform(1, zoom)
        width, height = size[0] * scale / shape[1], size[1] * scale / shape[0]
        left, top = rng.random() * (1 - width), rng.random() * (1 - height)
        return cls(left, top, width, height, rng.random() < 0.5 if flipped is None else flipped)

    def of(self, image: np.ndarray, size: tuple[int, int], interpolation: int) -> np.ndarray:
        rows, columns = image.shape[:2]
        top, bottom = round(self.top * rows), round((self.top + self.height) * rows)
        left, right = round(self.left * columns), round((self.left + self.width) * columns)
        view = cv2.resize(image[top:bottom, left:right], size, interpolation=interpolation)
        return view[:, ::-1].copy() if self.flipped else view

    def view(self, frame: Frame, size: tuple[int, int], rng: np.random.Generator) -> Frame:
        shrinks = self.width * frame.rgb.shape[1] > size[0]
        rgb = self.of(frame.rgb, size, cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
        return Frame(distort_colour(rgb, rng), self.of(frame.depth, size, cv2.INTER_NEAREST_EXACT))


def random_view(
    frame: Frame, size: tuple[int, int], rng: np.random.Generator, zoom: float, flipped: bool | None = None
) -> Frame:
    """A recoloured crop in the shape of `size` (width, height), up to `zoom` times closer."""
    return Crop.random(frame.depth.shape, size, rng, zoom, flipped).view(frame, size, rng)


def zoomed(
    frame: Frame, size: tuple[int, int], rng: np.random.Generator, zoom: float, flipped: bool | None = None
) -> tuple[Frame, Crop]:
    """A random view whose depth shrinks by as much as it is enlarged, as if the same camera saw a shallower room."""
    crop = Crop.random(frame.depth.shape, size, rng, zoom, flipped)
    view = crop.view(frame, size, rng)
    return Frame(view.rgb, view.depth * math.sqrt(crop.width * crop.height)), crop
