"""Mending the depth at a subject, so that the lens sees all of it in focus and no sharp halo around it."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from depthclick.core.filters import pieces_touching
from depthclick.core.focus import Subject
from depthclick.render.focus_fit import Zone
from depthclick.render.focus_scenery import Looks, eased, smoothed

_HALO = 0.012  # of the diagonal: how far a map spreads the subject's depth beyond its outline
_MELT = 0.07  # of the diagonal: how far it still draws the scenery towards the subject
_RIM = 0.007  # of the diagonal
_LEAST_TRUST = 1e-3
_OWN_EDGE = 4  # cells
# Of the way from the subject to the far background: more than melting explains, behind and in front.
_PLAINLY, _IN_FRONT = 0.15, 0.4
_WISP, _WISP_HEIGHT = 7, 0.06  # cells that a lock of hair is narrower than, and of that way how far it stands out
_CALM = 2.8  # of `Looks.detail`
_LEVEL = 3  # cells along a row that count as one down a column, since the ground is level
_FOOTING = 0.01, 0.09  # of the diagonal: where the pull on the ground under the subject starts to fade, and ends
_SAMPLES = 10_000


@dataclass(frozen=True, eq=False)
class Outline:
    """What follows from a subject's masks alone. Maps are on the working grid, and cells are flat indices into it."""

    members: tuple[np.ndarray, ...]
    mask: np.ndarray
    looks: Looks

    @staticmethod
    def of(subject: Subject, looks: Looks) -> "Outline":
        size = looks.edges.shape[1], looks.edges.shape[0]
        members = tuple(mask for patch in subject.masks if (mask := patch.dense(size) >= 0.5).any())
        return Outline(members, np.any([np.zeros(size[::-1], bool), *members], axis=0), looks)

    @cached_property
    def cover(self) -> float:
        """The fraction of the photo that the subject covers."""
        return np.count_nonzero(self.mask) / self.mask.size

    @cached_property
    def _width(self) -> float:
        return _HALO * math.hypot(*self.mask.shape)

    @cached_property
    def _distance(self) -> np.ndarray:
        return cv2.distanceTransform((~self.mask).view(np.uint8), cv2.DIST_L2, 3)

    @cached_property
    def _band(self) -> np.ndarray:
        """The subject with its halo."""
        return self._distance <= self._width

    @cached_property
    def away(self) -> np.ndarray:
        """0 on the subject and its halo, rising smoothly to 1 where a map no longer melts the subject into the rest."""
        return eased(self._distance, self._width, _MELT * math.hypot(*self.mask.shape))

    @cached_property
    def inside(self) -> np.ndarray:
        """The subject without its rim, where hair may let the background through."""
        room = cv2.distanceTransform(self.mask.view(np.uint8), cv2.DIST_L2, 3)
        return np.asarray(room > _RIM * math.hypot(*self.mask.shape))

    @cached_property
    def _edges(self) -> np.ndarray:
        """The photo's outlines, without the subject's own."""
        return np.asarray(self.looks.edges * (self._distance > _OWN_EDGE))

    @cached_property
    def _footing(self) -> np.ndarray:
        """1 along the line on which each member rests, fading smoothly to 0. One that the frame cuts off has none."""
        height, width = self.mask.shape
        off_line = np.ones((height, -(-width // _LEVEL)), np.uint8)
        for member in self.members:
            hull = cv2.convexHull(np.vstack(cv2.findContours(member.view(np.uint8), cv2.RETR_EXTERNAL, 2)[0]))[:, 0]
            for (x0, y0), (x1, y1) in zip(hull.tolist(), np.roll(hull, -1, 0).tolist(), strict=True):
                if x0 - x1 >= abs(y1 - y0) and max(y0, y1) < height - self._width:  # the hull runs leftwards below
                    cv2.line(off_line, (x0 // _LEVEL, y0), (x1 // _LEVEL, y1), [0])
        distance = cv2.resize(cv2.distanceTransform(off_line, cv2.DIST_L2, 5).clip(0, 1e6), (width, height))
        return 1 - eased(distance, *np.multiply(_FOOTING, math.hypot(height, width)).tolist())

    @cached_property
    def _beyond(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells of the subject and its halo, and for each the nearest beyond them, by preference in its own row.

        So the ground that shows between an animal's legs is as far away as the ground to its left and right.
        """
        band, cells = np.ascontiguousarray(self._band[:, ::_LEVEL]), np.flatnonzero(self._band)
        if band.all():
            return cells, cells
        labels = cv2.distanceTransformWithLabels(band.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]
        (rows, columns), width = np.nonzero(~band), self.mask.shape[1]
        return cells, (rows * width + columns * _LEVEL)[labels[cells // width, cells % width // _LEVEL] - 1]

    @cached_property
    def member_samples(self) -> list[np.ndarray]:
        """Cells of each member, away from its outline, where a map mixes it with the background."""
        rooms = (cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3) for mask in self.members)
        return [_some(room >= min(self._width / 2, room.max() / 2)) for room in rooms]

    @cached_property
    def other_samples(self) -> np.ndarray:
        """Cells of all else, drawn by how much detail they show: blurring a clear sky is seen by nobody."""
        cells = np.flatnonzero(self._band if self._band.all() else ~self._band)
        total = self.looks.detail.take(cells).cumsum(dtype=np.float64)
        return cells[np.searchsorted(total, (np.arange(_SAMPLES) + 0.5) * total[-1] / _SAMPLES)]

    @cached_property
    def _fringe(self) -> np.ndarray:
        """Where a thin thing in a map is the subject's hair, or the line that networks draw along the frame."""
        fringe = self._distance < _MELT * math.hypot(*self.mask.shape)
        fringe[:_WISP] = fringe[-_WISP:] = fringe[:, :_WISP] = fringe[:, -_WISP:] = True
        return np.asarray(fringe & ~self.mask)

    @cached_property
    def _calm(self) -> np.ndarray:
        """Where the photo is smooth nearby. Before leaves or flames, a spur in a map is more often one of those."""
        return cv2.erode(cv2.blur(self.looks.detail, (15, 15)), np.ones((81, 81), np.uint8)) < _CALM

    def combed(self, inverse: np.ndarray, zone: Zone, contrast: float) -> tuple[np.ndarray, np.ndarray]:
        """The inverse depth without such thin things, and a mask of those that lead from the subject over far scenery.

        Networks leave locks of hair halfway to the background, where they would be neither sharp nor blurred away.
        """
        plain = cv2.morphologyEx(inverse, cv2.MORPH_OPEN, np.ones((_WISP, _WISP), np.uint8))
        raised = (inverse - plain > _WISP_HEIGHT * contrast) & (plain < zone.focus - _IN_FRONT * contrast)
        loose = self._fringe & (inverse < zone.near)
        raised &= loose & self._calm
        rooted = pieces_touching(raised, raised & (self._distance < _OWN_EDGE), connectivity=8)
        return np.where(loose, plain, inverse), rooted

    def scenery(self, inverse: np.ndarray, zone: Zone, contrast: float) -> np.ndarray:
        """The inverse depth of all but the subject: smooth, and without the halo that would stay sharp around it."""
        (cells, sources), filled, trust = self._beyond, inverse.copy(), self.away * self.away + _LEAST_TRUST
        own, beyond, outside = inverse.take(cells), inverse.take(sources), ~self.mask.take(cells)
        # Melting cannot explain what is nearer than the subject, or much farther than what lies beyond.
        believed = outside & ((own > zone.near + _IN_FRONT * contrast) | (own < beyond - _PLAINLY * contrast))
        filled.put(cells, np.where(believed, own, beyond))
        trust.put(cells[believed], 1)
        return smoothed(filled, trust, self._edges, contrast)

    def mended(self, inverse: np.ndarray, scenery: np.ndarray, zone: Zone, whole: Zone) -> np.ndarray:
        """The subject, inside `zone`, set in its `scenery`. These and `inverse`, the map, are inverse depths.

        `whole` spans the subject as the map has it. The ground under it comes along from those depths into the zone.
        """
        within = scenery.clip(whole.far, whole.near)
        pull = within.clip(zone.far, zone.near) - within
        moved = scenery + self._footing * np.copysign((np.abs(pull) - np.abs(scenery - within) / 2).clip(0, None), pull)
        return np.where(self.mask, inverse.clip(zone.far, zone.near), moved)


def _some(mask: np.ndarray) -> np.ndarray:
    cells = np.flatnonzero(mask)
    return cells[:: len(cells) // _SAMPLES + 1]
