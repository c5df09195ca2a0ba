"""What the result's pane is asked to show, and what comes back. Plain values that cross between the threads."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from depthclick.app.viewport import Sight
from depthclick.core.checks import Point
from depthclick.core.document import Document
from depthclick.core.lens import Lens
from depthclick.errors import Pause, Progress


@dataclass(frozen=True)
class View:
    """`tools` are those that it shows at first, the default one first. A `paired` view starts beside the photo."""

    label: str
    tip: str
    tools: tuple[str, ...] = ("arrow",)
    paired: bool = True
    export: str = "png"


# Each has a painter in painters.py.
VIEWS = {
    "depth": View("Depth", "The depth map"),
    "refocus": View(
        "Refocus",
        "Blur the photo as a lens would",
        ("focus", "arrow", "sharpen", "soften", "eraser"),
        paired=False,
        export="refocused",
    ),
    "parallax": View("Parallax", "See the depth in motion", export="animation"),
    "changes": View("Changes", "What the edits have changed"),
    "confidence": View("Confidence", "How sure the stereo match is"),
}


@dataclass(frozen=True)
class Look:
    """`split` asks for the picture before the work as well as after. `gaze` is the parallax camera, from -1 to 1."""

    view: str = "refocus"
    before: bool = False
    split: bool = False
    masks: bool = False
    grey: bool = False
    sharp: bool = False
    gaze: Point = (0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Legend:
    """The colours of a view from left to right, and what the two ends mean."""

    colours: np.ndarray
    left: str
    right: str


@dataclass(frozen=True)
class Matting:
    """Finding the outlines of the depth that `key` stands for. Any thread may `run` it; later frames then have them."""

    key: object
    run: Callable[[Progress, Pause], None] = field(compare=False)


@dataclass(frozen=True, eq=False)
class Painting:
    """uint8 RGB `image` and float32 `depth` cover a sight. The rest comes only from the views that have it."""

    image: np.ndarray
    depth: np.ndarray
    legend: Legend | None = None
    lens: Lens | None = None
    histogram: np.ndarray | None = None  # of log depth over the frame's range
    matting: Matting | None = None  # what is still to do before its outlines are soft


@dataclass(frozen=True, eq=False)
class Frame:
    """`document` is solved. `before` and `inserted`, the photo with its inserts, cover the sight; `masks` the photo."""

    document: Document
    look: Look
    sight: Sight
    painting: Painting
    range: tuple[float, float]
    metric: bool
    device: str
    notes: tuple[str, ...]
    before: np.ndarray | None
    masks: np.ndarray | None
    inserted: np.ndarray | None

    def depth_at(self, point: Point) -> float | None:
        depth, (left, top, right, bottom) = self.painting.depth, self.sight.region
        x, y = (point[0] + 0.5 - left) / (right - left), (point[1] + 0.5 - top) / (bottom - top)
        return float(depth[int(y * depth.shape[0]), int(x * depth.shape[1])]) if 0 <= x < 1 and 0 <= y < 1 else None
