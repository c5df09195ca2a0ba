"""A frozen backbone's features, kept on disk. On a CPU the backbone costs ten times as much as training the head."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import torch

from depthclick.nets.weights import load_weights, save_weights


@dataclass(frozen=True)
class FeatureCache:
    """Files are named after the pixels, so they stay valid when labels or losses change."""

    compute: Callable[[torch.Tensor], list[torch.Tensor]]
    folder: Path
    device: torch.device

    def _of(self, rgb: torch.Tensor) -> torch.Tensor:
        path = self.folder / f"{sha256(rgb.numpy().tobytes()).hexdigest()[:24]}.safetensors"
        if not path.exists():
            with torch.no_grad():
                save_weights(path, {"maps": torch.stack(self.compute(rgb[None])).half()}, {})
        return load_weights(path)[0]["maps"]

    def __call__(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        """For uint8 (N, H, W, 3) pictures, each tapped block's (N, 1 + patches, channels) features."""
        return list(torch.cat([self._of(rgb) for rgb in pixels], 1).to(self.device, torch.float32))
