"""From a photo to a Scene, with base depth from a network, a file, the phone or a second view."""

from collections.abc import Callable
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from depthclick.core.depth import DepthMap
from depthclick.core.photo import Photo, as_photo
from depthclick.errors import DepthclickError, Progress
from depthclick.files.depth_maps import DepthFormat, read_depth, rgbd_layout
from depthclick.files.embedded import with_embedded
from depthclick.files.photos import read_photo, same_file
from depthclick.files.raw import sidecars
from depthclick.scene import Scene

if TYPE_CHECKING:
    import torch

T = TypeVar("T")
Location = str | Path
QUALITIES = ("standard", "high")


def _computed(work: "Callable[[torch.device], T]", device: str, notes: list[str]) -> tuple[T, str]:
    """The outcome, and the device that it ended on. A map that is only read never gets here, nor imports torch."""
    from depthclick.nets.memory import Processor
    from depthclick.nets.tensors import choose_device

    processor = Processor(choose_device(device, notes), notes)
    return processor.run(work), str(processor.device)


def _is_inside(depth: object, photo: Photo) -> bool:
    """Whether the depth is "embedded", or an RGBD picture that is given as the photo too."""
    if isinstance(depth, str) and depth == "embedded":
        return True
    same = isinstance(depth, str | Path) and photo.path is not None and same_file(Path(depth), photo.path)
    return same and rgbd_layout(photo.pixels) != "whole"


def load(
    photo: Location | np.ndarray | Photo,
    *,
    model: Location = "auto",
    depth: Location | np.ndarray | DepthMap | None = None,
    layer: str | None = None,
    original: bool = True,
    right: Location | np.ndarray | Photo | None = None,
    calibration: Location | None = None,
    quality: str = "standard",
    device: str = "auto",
    progress: Progress | None = None,
    **described: Any,
) -> Scene:
    """Open a photo (a path or an RGB array) and get its base depth.

    The base is `depth` if given (a path, an array, or "embedded"), a stereo match if `right` is, and otherwise the
    estimate of `model`: "auto", "bundled", "bundled-large", "fcrn", a Hugging Face id, a folder or a weights file.

    `described` holds the fields of `DepthFormat`, such as `polarity` and `encoding`, which say how to read a given
    map. `layer` names the picture in an EXR. With embedded depth the photo is the phone's sharp original, if it kept
    one, unless `original` is false.
    """
    DepthFormat.of(described)
    if quality not in QUALITIES:
        raise DepthclickError(f"Unknown quality {quality!r}: use {' or '.join(QUALITIES)}.")
    if depth is not None and right is not None:
        raise DepthclickError("Give either a depth map or a right view, not both.")
    notes: list[str] = []
    confidence, read = None, [each for each in (depth, right) if isinstance(each, str | Path) and each != "embedded"]
    if right is not None:
        from depthclick.sources.stereo.calibration import calibration_files
        from depthclick.sources.stereo.source import stereo_source

        read += calibration_files(calibration) if isinstance(calibration, str | Path) else []
        second = None if isinstance(right, str) and right == "embedded" else right
        (picture, source, confidence), device = _computed(
            lambda on: stereo_source(
                photo, second, calibration=calibration, notes=notes, device=str(on), progress=progress
            ),
            device,
            notes,
        )
    else:
        picture = read_photo(photo, layer=layer) if isinstance(photo, str | Path) else as_photo(photo)
        if isinstance(depth, DepthMap):
            source = depth
        elif _is_inside(depth, picture):
            picture, source = with_embedded(picture, notes, original=original, **described)
        elif depth is not None:
            source = read_depth(depth, picture.size, notes=notes, **described)
        else:
            from depthclick.sources.estimating import estimate
            from depthclick.sources.networks import open_network

            def estimated(on: "torch.device") -> tuple[DepthMap, list[str]]:
                network, fallbacks = open_network(fspath(model), on, progress)
                return estimate(picture, network, quality, progress), fallbacks

            (source, fallbacks), device = _computed(estimated, device, notes)
            notes += fallbacks
    # "auto" may mean another network tomorrow, so Detail edits are tied to the one that made the base.
    detail_model = source.network or fspath(model)
    scene = Scene(picture, source, confidence=confidence, device=device, notes=notes, detail_model=detail_model)
    if depth is None and right is None:
        scene.document = scene.document.with_settings(model=fspath(model), quality=quality)
    read += sidecars(picture.path) if picture.path else []
    read += [detail_model] if Path(detail_model).is_file() else []
    scene.document = scene.document.using(map(Path, read))
    return scene
