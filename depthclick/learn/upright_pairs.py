"""What a photo's outlines say about its depth, as bounds on pairs of pixels.

A subject is compact and upright, it meets the ground at its lowest point, and what shows beside it lies behind it.
Lengths are in cells of the head's output, and bounds are on the second pixel's log depth less the first's.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from depthclick.learn.instances import ANIMAL, CABIN, CYCLE, KINDS, PERSON

PAIRS = 4096
_TRIES = 1500  # of each kind of pair, for a subject that fills the picture
_FOCAL_LENGTH = 1.3  # of the picture's long side
_THICKNESS = {PERSON: 0.2, ANIMAL: 0.33, CYCLE: 0.35, CABIN: 0.8}  # against the side of a square of the thing's area
# The radius in metres of the widest part of its outline, and the factor by which that may be wrong.
_GIRTH = {PERSON: (0.17, 1.35), ANIMAL: (0.12, 2.0), CYCLE: (0.2, 3.0), CABIN: (0.7, 1.6)}
_FACE_SIDE, _NEAREST = 0.145, 0.8  # metres
_HORIZON = {PERSON: 1.6, ANIMAL: 3.0, CYCLE: 3.0, CABIN: 2.0}  # at most this many times its height above its feet
_LEAST_AREA = 25
_MAIN = 0.35  # With this fraction of the largest subject's area, a thing shares the photo's labelled gap.
_LEAST_GAP = 0.1
_UNBOUNDED = 99.0
_ONE_METRE = np.array([[0, -1]])  # in place of a pixel


class _Pairs(NamedTuple):
    first: np.ndarray  # (n, 2) as (row, column)
    second: np.ndarray
    low: np.ndarray | float
    high: np.ndarray | float
    weight: float = 1.0


def _at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.asarray(image[points[:, 0], points[:, 1]])


def _around(first: np.ndarray, second: np.ndarray, centre: np.ndarray | float, slack: np.ndarray | float) -> _Pairs:
    return _Pairs(first, second, centre - slack, centre + slack)


@dataclass(frozen=True)
class _Thing:
    kind: int
    mask: np.ndarray
    cells: np.ndarray  # (area, 2), from the top row down

    @property
    def foot(self) -> int:
        return int(self.cells[-1, 0])

    @property
    def height(self) -> int:
        return self.foot - int(self.cells[0, 0]) + 1

    def hides(self, other: "_Thing") -> bool:
        """Whether `other` is surely behind it. A rider's feet are above the ground too, so most pairs are unsure."""
        higher = other.foot < self.foot - 0.06 * len(self.mask)
        return (other.kind == CABIN and (higher or self.kind == PERSON)) or (
            higher and other.kind == self.kind and len(other.cells) < _MAIN * len(self.cells)
        )


class _Picture:
    def __init__(self, labels: np.ndarray, rng: np.random.Generator) -> None:
        instances, self._relief, face, gap = np.moveaxis(labels, 2, 0)
        self._rng, self._face, self._gap, self._ground = rng, face > 0, float(gap[0, 0]), instances == 0
        self._focal_length = _FOCAL_LENGTH * max(instances.shape)
        masks = ((int(number) % len(KINDS), instances == number) for number in np.unique(instances) if number)
        self._things = [_Thing(kind, mask, np.argwhere(mask)) for kind, mask in masks if mask.sum() >= _LEAST_AREA]

    def _some(self, cells: np.ndarray, count: int) -> np.ndarray:
        return cells[self._rng.integers(len(cells), size=count)] if len(cells) else cells

    def _near(
        self, points: np.ndarray, spread: np.ndarray | tuple[float, float], within: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those of `points` whose randomly displaced partner lies `within` a mask, and the partners."""
        moved = (points + self._rng.normal(0, spread, points.shape).round()).astype(int)
        moved = moved.clip(0, np.subtract(within.shape, 1))
        kept = _at(within, moved)
        return points[kept], moved[kept]

    def _compact(self, thing: _Thing, room: np.ndarray, rim: np.ndarray, count: int) -> Iterator[_Pairs]:
        radius = min(room.max(), max(room.shape) / 3)
        bulge = 0.4 * radius / self._focal_length * (1 - room / radius).clip(0) ** 2
        first, second = self._some(thing.cells, count), self._some(thing.cells, count)
        # It may reach into the picture sideways, as a horse or a car does, but it does not lean back.
        sideways = abs(first[:, 1] - second[:, 1]) / (np.ptp(thing.cells[:, 1]) + 1)
        slack = _THICKNESS[thing.kind] * math.sqrt(len(thing.cells)) / self._focal_length * (0.35 + sideways)
        yield _around(first, second, _at(bulge, second) - _at(bulge, first), slack + 0.005)
        first, second = self._near(self._some(rim, count), (3, 3), thing.mask)
        yield _around(first, second, _at(bulge, second) - _at(bulge, first), 0.012)
        first, second = self._near(self._some(thing.cells, count // 3), (3, 3), thing.mask & ~self._face)
        yield _around(first, second, 0.0, 0.012)

    def _in_front(self, thing: _Thing, rim: np.ndarray, gap: float, count: int) -> Iterator[_Pairs]:
        behind = self._ground.copy()
        for other in self._things:
            behind |= other.mask & (other is not thing and thing.hides(other))
        behind[max(thing.foot - 1, 0) :] = False
        first, second = self._near(self._some(rim, 2 * count), self._rng.choice([2, 2, 5, 16], (2 * count, 1)), behind)
        # The ground recedes from its feet, which are lower still if the frame cuts them off.
        lowest = thing.foot + 0.6 * thing.height * (thing.foot >= len(behind) - 2)
        rise = (lowest - second[:, 0]) / (lowest - thing.cells[0, 0] + 1)
        yield _Pairs(first, second, gap * (rise / 0.8).clip(0, 1) - 0.01, _UNBOUNDED)
        # The step belongs at the outline, and must not be made up by a halo round it.
        yield _around(*self._near(second[::2], (1, 5), self._ground), 0.0, 0.02)._replace(weight=0.5)

    def _sized(self, thing: _Thing, room: np.ndarray, count: int) -> Iterator[_Pairs]:
        """Its size tells its distance. Without this, the easiest way to be upright is to be always equally far."""
        (girth, doubt), face = _GIRTH[thing.kind], np.count_nonzero(self._face & thing.mask)
        scale = _FACE_SIDE / math.sqrt(face) if face >= _LEAST_AREA else girth / min(room.max(), len(room))
        distance = math.log(max(self._focal_length * scale, _NEAREST))
        yield _around(_ONE_METRE, self._some(thing.cells, count // 3), distance, math.log(doubt))._replace(weight=0.6)

    def _grounded(self, thing: _Thing, count: int) -> Iterator[_Pairs]:
        if thing.foot < len(thing.mask) - 3:
            feet = self._some(thing.cells[thing.cells[:, 0] >= thing.foot - 0.04 * thing.height], count // 2)
            yield _around(*self._near(feet, (2, 6), self._ground), 0.0, 0.03)
            # From there the ground comes towards the camera.
            before = self._some(np.argwhere(self._ground[thing.foot :]) + (thing.foot, 0), count // 2)
            nearer = np.log1p((before[:, 0] - thing.foot) / (_HORIZON[thing.kind] * max(thing.height, 40)))
            yield _Pairs(feet[: len(before)], before, -_UNBOUNDED, 0.02 - nearer)

    def _together(self, main: list[_Thing], count: int) -> Iterator[_Pairs]:
        """Main subjects that touch, such as a rider and a mount, are at much the same depth."""
        for thing in main:
            others = np.any([other.mask for other in main if other.kind != CABIN], axis=0) & ~thing.mask
            if thing.kind != CABIN:
                yield _around(*self._near(self._some(thing.cells, count), (5, 5), others), 0.0, 0.1)

    def pairs(self) -> Iterator[_Pairs]:
        subjects = [thing for thing in self._things if thing.kind != CABIN] or self._things
        largest = max((len(thing.cells) for thing in subjects), default=0)
        main = [thing for thing in subjects if len(thing.cells) >= _MAIN * largest]
        for thing in self._things:
            is_main = any(thing is other for other in main)
            count = round(_TRIES * math.sqrt(thing.mask.mean()) * (1 if is_main else 0.4))
            room = cv2.distanceTransform(thing.mask.view(np.uint8), cv2.DIST_L2, 3)
            rim = np.argwhere(thing.mask & (room <= max(2.5, room[thing.mask].min())))
            yield from self._compact(thing, room, rim, count)
            yield from self._in_front(thing, rim, self._gap if is_main else _LEAST_GAP, count)
            yield from self._sized(thing, room, count)
            yield from self._grounded(thing, count)
        yield from self._together(main, _TRIES // 3)
        face = np.argwhere(self._face)
        for spread in (0.1, 0.3):
            points = self._some(face, round(2 * _TRIES * math.sqrt(self._face.mean())))
            first, second = self._near(points, (spread * math.sqrt(len(face)),) * 2, self._face)
            relief = (_at(self._relief, second) - _at(self._relief, first)) / _FOCAL_LENGTH
            yield _around(first, second, relief, 0.001)._replace(weight=2.0)
        # A background seldom changes much along a row.
        level = self._near(self._some(np.argwhere(self._ground), _TRIES // 3), (0, 14), self._ground)
        yield _around(*level, 0.0, 0.08)._replace(weight=0.2)


def upright_pairs(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """float32 (PAIRS, 5): the flat indices of two pixels, the lower and upper bounds, and a weight.

    The index -1 stands for a depth of one metre.

    `labels` is (H, W, 4): an `instance_map`, a face's depth against the picture's long side, where that is known, and
    the least log depth between the main subject and the background of its upper part.
    """
    flat, rows = np.array([labels.shape[1], 1]), []
    for first, second, *rest in _Picture(labels, rng).pairs():
        rows.append(np.column_stack(np.broadcast_arrays(first @ flat, second @ flat, *rest)))
    every = np.concatenate(rows).astype(np.float32)
    return np.asarray(every[rng.integers(len(every), size=PAIRS)])
