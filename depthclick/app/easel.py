"""What the painters of all views share: the photo and its depth at a sight, with each costly step remembered."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import cv2
import numpy as np

from depthclick.app.look import Matting
from depthclick.app.viewport import Sight
from depthclick.core.layers import NO_OUTLINES, Outlines
from depthclick.core.photo import Photo, convert_bit_depth
from depthclick.errors import Pause, Progress

if TYPE_CHECKING:
    from depthclick.result import Result

T = TypeVar("T")
REMEMBERED = 3  # of each step: a draft, a sharp frame and an overview


class Easel:
    """Steps are keyed by the solution, not the result, which is new whenever the lens changes."""

    def __init__(self) -> None:
        self._memory: dict[str, list[tuple[object, Any]]] = {}
        self._photo: Photo | None = None
        self._outlines: tuple[tuple[object, Outlines], ...] = ()

    def turn_to(self, photo: Photo) -> None:
        if photo is not self._photo:  # let go of the last photo, which may be huge
            self._photo, self._outlines = photo, ()
            self._memory.clear()

    def once(self, step: str, key: object, make: Callable[[], T]) -> T:
        recent = self._memory.setdefault(step, [])
        entry = next((entry for entry in recent if entry[0] == key), None) or (key, make())
        recent[:] = [entry, *(other for other in recent if other is not entry)][:REMEMBERED]
        return entry[1]

    def part(self, sight: Sight) -> Photo:
        """The sight's part of the photo, with its alpha. At 100% it has the photo's own values, as an export does."""
        photo, (left, top, right, bottom) = self._photo, sight.region
        assert photo is not None

        def make() -> Photo:
            alpha = None if photo.alpha is None else photo.alpha[top:bottom, left:right]
            if sight.size == (right - left, bottom - top):
                pixels = np.ascontiguousarray(photo.pixels[top:bottom, left:right])
                return Photo(pixels, None if alpha is None else np.ascontiguousarray(alpha), photo.profile)
            if alpha is not None:
                alpha = convert_bit_depth(cv2.resize(alpha, sight.size), np.uint8, colour=False)
            return Photo(photo.srgb(sight.size, sight.region), alpha)

        return self.once("part", sight, make)

    def unedited(self, result: "Result") -> "Result":
        return self.once("base", result.scene, lambda: result.scene.unedited)

    def range(self, result: "Result") -> tuple[float, float]:
        return self.once("range", result.document.solution, lambda: result.range)

    def depth(self, result: "Result", sight: Sight) -> np.ndarray:
        return self.once("depth", (result.document.solution, sight), lambda: result.depth(sight.size, sight.region))

    def staged(self, result: "Result", sight: Sight) -> tuple[Photo, np.ndarray]:
        """The sight's photo and depth, with the inserts in them."""
        from depthclick.render.inserts import composite

        document, bare = result.document, (self.part(sight), self.depth(result, sight))
        return self.once(
            "staged",
            (document.solution, document.inserts, sight),
            lambda: composite(
                *bare, document.inserts, photo_size=document.photo.size, region=sight.region, outlines=NO_OUTLINES
            ),
        )

    def outlines(self, key: object, find: Callable[..., Outlines]) -> tuple[Outlines, Matting | None]:
        """The outlines for `key` if they have been found. A frame cannot wait for them, so else none, and the job."""
        if known := next((outlines for other, outlines in self._outlines if other == key), None):
            return known, None

        def run(progress: Progress, pause: Pause) -> None:
            found = find(progress, pause=pause)
            self._outlines = (key, found), *self._outlines[: REMEMBERED - 1]

        return NO_OUTLINES, Matting(key, run)
