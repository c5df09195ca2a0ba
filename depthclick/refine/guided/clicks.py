"""What depends only on where the constraints' ends are, and so lasts through a drag."""

import math
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from depthclick.core.geometry import FULL_WEIGHT, Patch, Pixel
from depthclick.core.resolved import SIDES, Ends
from depthclick.refine.guided.canvas import Masks
from depthclick.refine.guided.cycles import contradictions
from depthclick.refine.guided.work import Items, Work

# The log depth by which an arrow parts ends that were in order. The first is 30% of the blur at infinity.
_STEP, _LAYOUT_STEP = 0.35, 0.25
_POWERS = 1, 1, 2, 3  # to which a soft influence mask is raised, by the number of arrows before it that had one
_SPOT_RADIUS = 0.05  # of the diagonal, or the arrow's length if that is less

_last_raised: WeakKeyDictionary[Patch, tuple[float, Patch]] = WeakKeyDictionary()


def _influences(all_ends: list[Ends]) -> list[Patch]:
    """Corrections of the layout go from coarse to fine: after the first few, what is still wrong is more local."""
    influences, earlier = [], 0
    for ends in all_ends:
        soft, power = [side and not ends.ramp for side in ends.layout], _POWERS[min(earlier, len(_POWERS) - 1)]
        influences += [
            _raised(mask, power) if fades else mask for mask, fades in zip(ends.influences, soft, strict=True)
        ]
        earlier += any(soft)
    return influences


def _raised(mask: Patch, power: float) -> Patch:
    if power == 1:
        return mask
    if (raised := _last_raised.get(mask)) is None or raised[0] != power:
        weights = cv2.pow(mask.values * np.float32(1 / FULL_WEIGHT), power)
        raised = _last_raised[mask] = power, Patch.of_weights(weights, mask.box[:2])
    return raised[1]


class Clicks:
    """Constraint k has ends 2k (near) and 2k + 1 (far). Arrays go by ends, as `sweep.Problem` describes."""

    def __init__(self, items: Items, work: Work) -> None:
        base, grid = work.base, work.base.grid
        points = [point for _, edit, _ in items for point in edit.ends]
        self.pixels: list[Pixel] = [grid.pixel(point) for point in points]
        self.cells = np.array([grid.cell(point) for point in points])
        self.at = self.cells[:, 1], self.cells[:, 0]  # indexes a map on the grid
        self.ends: list[Ends] = [ends for *_, ends in items]
        self.influences = _influences(self.ends)
        self.masks = Masks(self.influences)
        self.weights = np.array([influence.at(self.cells) for influence in self.influences], np.float32)
        self.levels = np.array([base.log_at(pixel) for pixel in self.pixels])
        self.movers = np.array([side in SIDES[ends.moves] for ends in self.ends for side in (0, 1)])
        self.ramps = np.array([bool(side and ends.ramp) for ends in self.ends for side in (0, 1)])
        self.stiffness = np.array([0.05 + 0.95 * work.confidence(point) for point in points])
        first: dict[Pixel, int] = {}
        self.firsts = np.array([first.setdefault(pixel, end) for end, pixel in enumerate(self.pixels)])
        lengths = np.hypot(*(self.cells[0::2] - self.cells[1::2]).T).repeat(2)
        self.radii = lengths.clip(0.5, max(1, _SPOT_RADIUS * math.hypot(*grid.size)))
        self.arrows = np.array([edit.gap != 0 for _, edit, _ in items])  # by constraints; the others are Same depth
        self.conflicts, self.used = contradictions(tuple(self.pixels), tuple(self.arrows.tolist()), base.photo.size)
        self.least = np.array([ends.least for ends in self.ends])
        self.steps = np.array([_LAYOUT_STEP if all(ends.layout) and not ends.ramp else _STEP for ends in self.ends])
        self.shapes = {k: ends.shape for k, ends in enumerate(self.ends) if ends.shape and self.used[k]}
        self.gains = self._gains()

    def _gains(self) -> np.ndarray:
        """How far each constraint's shape parts its ends. Only the first arrow on a subject gains by reshaping it."""
        gains, covered = np.zeros(len(self.ends)), np.zeros(len(self.cells), bool)
        for k, shape in self.shapes.items():
            end = 2 * k + shape.side
            if not covered[end]:
                gains[k] = shape.lift.at(self.cells[end : end + 1], scale=1)[0] * (1 if shape.side else -1)
            covered |= shape.influence.at(self.cells) > 0.5
        return gains

    def corrected(self, correction: np.ndarray | None) -> np.ndarray:
        """The ends' log depths under a correction on the grid."""
        return self.levels if correction is None else self.levels + correction[self.at]

    @staticmethod
    def of(items: Items, work: Work) -> "Clicks":
        key = [(edit.ends, ends) for _, edit, ends in items]
        return work.base.remembered("clicks", key, lambda: Clicks(items, work))
