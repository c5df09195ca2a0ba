"""A document's lens, fitted to what it follows, and the depth that this lens sees."""

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from depthclick.core.checks import Point
from depthclick.core.document import Document
from depthclick.core.edits import LensBrush
from depthclick.core.focus import Subject
from depthclick.core.geometry import around, resampled
from depthclick.core.inserts import Insert
from depthclick.core.layers import NO_OUTLINES, Outlines
from depthclick.core.lens import Lens
from depthclick.core.lens_settings import blur_is_automatic
from depthclick.core.photo import Photo, Region, Size
from depthclick.refine.refined import Refined
from depthclick.refine.views import view
from depthclick.render import focus_brushes, focus_fit
from depthclick.render.focus_fit import Zone
from depthclick.render.focus_outline import Outline
from depthclick.render.focus_scenery import Looks

_NO_SUBJECT = Subject()
_NOTICED = 0.003  # the relative change in depth below which a map keeps its own, finer outline


@dataclass(frozen=True, eq=False)
class _Mended:
    """A solved depth with its subject mended. `zone` is None if the subject has no masks."""

    subject: Subject
    outline: Outline
    solved: np.ndarray  # on the working grid
    zone: Zone | None
    depth: np.ndarray  # the same, mended
    replaced: np.ndarray  # float32 on that grid: 1 where `depth` is to be seen in place of the solved depth
    samples: np.ndarray  # of the inverse depth of all but the subject


def _mend(depth: np.ndarray, subject: Subject, outline: Outline) -> _Mended:
    inverse = 1 / depth
    samples = inverse.take(outline.other_samples)
    if not outline.members:
        return _Mended(subject, outline, depth, None, depth, np.zeros_like(inverse), samples)
    zone, whole = (
        focus_fit.joined(
            [focus_fit.member_zone(inverse.take(own), samples, thickness) for own in outline.member_samples]
        )
        for thickness in (focus_fit.SHARP_THICKNESS, focus_fit.WHOLE_THICKNESS)
    )
    contrast = focus_fit.contrast(zone.focus, samples)
    combed, wisps = outline.combed(inverse, zone, contrast)
    scenery = outline.scenery(combed, zone, contrast)
    if subject.main:  # the foreground blurs gently, and not at all where that would spill over the subject
        in_front = (scenery - zone.near).clip(0, None)
        scenery += outline.away * focus_fit.softened(in_front, zone, scenery.take(outline.other_samples)) - in_front
    mended = outline.mended(inverse, scenery, zone, focus_fit.joined([zone, whole]))
    mended[wisps] = zone.far
    changed = cv2.absdiff(mended, inverse) > _NOTICED * inverse
    replaced = cv2.dilate((changed | outline.mask).view(np.uint8), np.ones((5, 5), np.uint8)).astype(np.float32)
    seen = np.where(replaced > 0, 1 / mended, depth)
    return _Mended(subject, outline, depth, zone, seen, replaced, scenery.take(outline.other_samples))


_last_mended: WeakKeyDictionary[Photo, _Mended] = WeakKeyDictionary()


def _mended(refined: Refined, subject: Subject) -> _Mended:
    """Whatever still holds of the photo's last one is kept, since every edit and change of the lens asks again."""
    photo, depth = refined.base.photo, refined.on_grid
    last = _last_mended.get(photo)
    if last is None or last.subject is not subject:
        looks = last.outline.looks if last else Looks(refined.base.rgb)
        last = _mend(depth, subject, Outline.of(subject, looks))
    elif last.solved is not depth and not np.array_equal(last.solved, depth):
        last = _mend(depth, subject, last.outline)
    _last_mended[photo] = last
    return last


def _subject_of(document: Document) -> Subject:
    return (document.focus and document.focus.subject) or _NO_SUBJECT


@dataclass(frozen=True)
class LensDepth:
    """The depth that a lens sees: the subject mended, the inserts in place, and the focus and blur strokes applied.

    Two are equal when they give the same pixels, which blur, blades and the like never change, so it can key a cache.
    `zone` is the lens's sharp zone, which only strokes need.
    """

    refined: Refined
    subject: Subject = _NO_SUBJECT
    inserts: tuple[Insert, ...] = ()
    strokes: tuple[LensBrush, ...] = ()
    zone: Zone | None = None

    @classmethod
    def of(cls, document: Document, refined: Refined, lens: Lens) -> "LensDepth":
        strokes = tuple(edit for edit in document.edits if isinstance(edit, LensBrush) and edit.enabled)
        return cls(refined, _subject_of(document), document.inserts, strokes, _zone_of(lens) if strokes else None)

    @cached_property
    def _mended(self) -> _Mended:
        return _mended(self.refined, self.subject)

    @property
    def on_grid(self) -> np.ndarray:
        """On the working grid, without inserts and strokes."""
        return self._mended.depth

    @property
    def solid(self) -> np.ndarray | None:
        """On the working grid, the inside of the subject, which no matte may make transparent. None if it has none."""
        return self._mended.outline.inside if self.subject.masks else None

    def _depth(self, size: Size, region: Region) -> np.ndarray:
        if not self.subject.masks:
            return self.refined.view(size, region)
        photo = self.refined.base.photo
        depth = view(self.on_grid, photo, size, region)
        if self.refined.solution.strokes or not self.refined.base.coarse:  # the map has detail that the grid lacks
            kept = resampled(self._mended.replaced, (0, 0, *photo.size), size, region) <= 0.5
            if kept.any():
                np.copyto(depth, self.refined.view(size, region), where=kept)
        return depth

    def staged(
        self, part: Photo, region: Region | None = None, outlines: Outlines | None = None
    ) -> tuple[Photo, np.ndarray]:
        """`part` with the inserts in it, and its float32 depth. It shows `region` (by default all) at any size.

        Inserts go behind the `outlines`, which are found if none are given.
        """
        photo = self.refined.base.photo
        region = region or (0, 0, *photo.size)
        depth = self._depth(part.size, region)
        if self.inserts:
            from depthclick.render.inserts import composite

            part, depth = composite(part, depth, self.inserts, photo_size=photo.size, region=region, outlines=outlines)
        if self.strokes and self.zone:
            paint = focus_brushes.painted(self.strokes, photo, part.size, region)
            focus_brushes.brush(depth, paint, self.zone, focus_fit.spread(self.zone, self._mended.samples))
        return part, depth

    def at(self, point: Point) -> float:
        """At one pixel of the photo."""
        base = self.refined.base
        pixel = around([base.grid.pixel(point)], 0, base.photo.size)
        return float(self.staged(Photo(np.zeros((1, 1, 3), np.uint8)), pixel, NO_OUTLINES)[1][0, 0])


def _zone_of(lens: Lens) -> Zone:
    near, far = lens.sharp_inverse
    return Zone(far, 1 / lens.focus, near)


def _on_subject(lens: Lens, seen: LensDepth) -> Lens:
    mended = seen._mended
    zones = [mended.zone] if mended.zone else []
    zones += [Zone(inverse, inverse, inverse) for inverse in (1 / seen.at(spot) for spot in seen.subject.spots)]
    zone = focus_fit.joined(zones) if zones else focus_fit.landscape_zone(mended.samples)
    return replace(lens, focus=1 / zone.focus, sharp_range=zone.sharp_range)


def focused_lens(document: Document, refined: Refined) -> Lens:
    """The document's lens with its depths on what it follows, and with a blur that suits the photo if none is set.

    Until the subject has been found, it is focused on the photo's centre.
    """
    lens, focus = Lens(**vars(document.lens or Lens(1.0))), document.focus
    seen, (width, height) = LensDepth(refined, _subject_of(document), document.inserts), document.photo.size
    if focus and focus.follows and focus.subject:
        lens = _on_subject(lens, seen)
    elif focus and focus.follows:
        lens = replace(lens, focus=seen.at(focus.point or (width // 2, height // 2)))
    if not blur_is_automatic(document):
        return lens
    cover = seen._mended.outline.cover if focus and focus.subject and not focus.subject.spots else 1
    blur = focus_fit.automatic_blur(_zone_of(lens), seen._mended.samples, (width, height), cover)
    return replace(lens, blur=blur)
