"""Opening a depth network by name, and reading its output as depth."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch

from depthclick.core.depth import DepthMap
from depthclick.errors import DepthclickError, Progress
from depthclick.nets.catalogue import CATALOGUE, SHIPPED
from depthclick.nets.families import Output, family_of
from depthclick.nets.hub import model_folder, read_config
from depthclick.nets.weights import read_settings
from depthclick.resources import MODELS
from depthclick.sources.bundled import bundled_predictor
from depthclick.sources.choosing import resolve_auto
from depthclick.sources.fcrn import fcrn_predictor

FARTHEST = 100  # inverse depth is mapped to depths from 1 to this
_DEEPEST = 10  # and normalised depth to depths from 1 to this, as in a room
_USUAL_AREA = 5e5  # pixels of the photo that a network is given, unless it looks at more
_AS_DEPTH: dict[Output, Callable[[np.ndarray], np.ndarray]] = {
    Output.METRES: lambda raw: np.maximum(raw, 1e-3),
    Output.SCALED: lambda raw: np.maximum(raw, 1e-3),
    Output.INVERSE: lambda raw: FARTHEST / (1 + (FARTHEST - 1) * raw.clip(0) / max(raw.max(), 1e-9)),
    Output.NORMALISED: lambda raw: 1 + (_DEEPEST - 1) * raw.clip(0),
}
# Our own networks, by the kind that their weights files state.
_OWN = {"bundled": bundled_predictor, "fcrn": fcrn_predictor}


@dataclass(frozen=True)
class Network:
    name: str  # for people and exports, so it never holds a folder of this disk
    reference: str  # what `open_network` takes to open this same network, from any working directory
    predict: Callable[[np.ndarray], np.ndarray]  # uint8 sRGB to the raw output, at the network's own size
    output: Output = Output.SCALED
    area: float = _USUAL_AREA

    def depth(self, rgb: np.ndarray) -> np.ndarray:
        """(H, W, 3) uint8 sRGB to positive float32 depth that covers it, at the network's own size."""
        raw = self.predict(rgb)
        if not np.isfinite(raw).all():
            raise DepthclickError(f"The model {self.name} gave values that are not finite.")
        return np.asarray(_AS_DEPTH[self.output](raw), np.float32)

    def estimate(self, rgb: np.ndarray) -> DepthMap:
        return DepthMap(
            self.depth(rgb),
            metric=self.output is Output.METRES,
            scale_only=self.output in (Output.METRES, Output.SCALED),
            linear=self.output is Output.NORMALISED,
            model=self.name,
            network=self.reference,
        )


@lru_cache(maxsize=4)
def _from_folder(name: str, reference: str, folder: Path, device: torch.device) -> Network:
    model = family_of(name, read_config(folder))
    model.load(folder, device)
    width, height = model.input_size(4, 3)
    return Network(name, reference, model.predict, model.output, max(_USUAL_AREA, width * height))


@lru_cache(maxsize=4)
def _from_weights(name: str, reference: str, kind: str, weights: Path, device: torch.device) -> Network:
    return Network(name, reference, _OWN[kind](weights, device))


def _named(name: str, device: torch.device, progress: Progress | None) -> Network:
    reference, path = name, Path(name)
    if name in SHIPPED:
        path = MODELS / f"{name}.safetensors"
    elif name in CATALOGUE or not (name and path.exists()):
        return _from_folder(name, name, model_folder(name, progress, partial(family_of, name)), device)
    else:
        path = path.resolve()
        name, reference = path.name, str(path)
        if path.is_dir():
            return _from_folder(name, reference, path, device)
    settings = read_settings(path)
    if (kind := settings.get("kind", "")) not in _OWN:
        raise DepthclickError(f"{path} does not hold a depth model.")
    for download in [settings["backbone"]] if "backbone" in settings else SHIPPED[kind]:
        model_folder(download, progress)
    return _from_weights(name, reference, kind, path, device)


def open_network(name: str, device: torch.device, progress: Progress | None = None) -> tuple[Network, list[str]]:
    """The network, loaded once per process, and a note if `auto` had to fall back. No other name falls back."""
    name, notes = resolve_auto(progress) if name == "auto" else (name, [])
    return _named(name, device, progress), notes
