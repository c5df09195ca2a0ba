"""What a larger model teaches a smaller one: its depth for photos that have none, and its backbone's features."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cosine_similarity, interpolate
from tqdm import tqdm

from depthclick.learn.loop import Run
from depthclick.nets.depth_anything import DepthAnything
from depthclick.nets.dino import PATCH
from depthclick.nets.tensors import fast_precision, input_size, to_batch
from depthclick.nets.weights import State, load_weights, save_weights
from depthclick.refine.crisp import crisp
from depthclick.sources.bundled import AREA, load_bundled

CHANNELS = 128
_BASIS_PICTURES = 32


@dataclass(frozen=True)
class Lesson:
    """Both maps cover the whole picture, each at its own size."""

    depth: np.ndarray  # (h, w) float32
    features: np.ndarray  # (rows, columns, CHANNELS) float16: the main components of the last two tapped blocks


def _looks(
    model: DepthAnything, pictures: list[np.ndarray], run: Run
) -> Iterator[tuple[int, torch.Tensor, torch.Tensor]]:
    """Each picture's index, its depth, and its features as (rows, columns, C)."""
    by_size = defaultdict(list)
    for index, rgb in enumerate(pictures):
        by_size[input_size(rgb.shape[1], len(rgb), AREA, PATCH)].append(index)
    for size, indices in by_size.items():
        for start in range(0, len(indices), run.batch):
            chosen = indices[start : start + run.batch]
            photos = torch.cat([to_batch(pictures[index], size, run.device) for index in chosen])
            with fast_precision(run.device):
                maps = model.backbone(photos).feature_maps
            features = torch.cat(maps[2:], 2)[:, 1:].float().unflatten(1, (size[1] // PATCH, -1))
            yield from zip(chosen, model.decode(maps, size[::-1]).cpu(), features, strict=True)


@torch.no_grad()
def _teach(weights: Path, pictures: list[np.ndarray], run: Run) -> State:
    model = load_bundled(weights, run.device)
    few = pictures[:: max(1, len(pictures) // _BASIS_PICTURES)]
    sample = torch.cat([features.flatten(0, 1) for _, _, features in _looks(model, few, run)])
    mean, axes = sample.mean(0), torch.linalg.eigh(torch.cov(sample.T))[1][:, -CHANNELS:]
    state, sharpened = {}, {}
    with ThreadPoolExecutor() as pool:
        for index, depth, features in tqdm(_looks(model, pictures, run), "teaching", len(pictures), mininterval=5):
            sharpened[f"depth{index}"] = pool.submit(crisp, depth.numpy(), pictures[index])
            state[f"features{index}"] = ((features - mean) @ axes).half().cpu()
    return state | {name: torch.from_numpy(depth.result()).half() for name, depth in sharpened.items()}


def lessons(weights: Path, pictures: list[np.ndarray], run: Run) -> list[Lesson]:
    """One for each uint8 sRGB picture, from a model of the bundled kind. They are kept in the run's folder."""
    path = run.folder / f"lessons-{weights.stem}-{len(pictures)}.safetensors"
    if not path.exists():
        save_weights(path, _teach(weights, pictures, run), {})
    state = load_weights(path)[0]
    return [Lesson(state[f"depth{i}"].float().numpy(), state[f"features{i}"].numpy()) for i in range(len(pictures))]


class Pupil(nn.Module):
    """Reads the teacher's features off the last two stages of FCRN's encoder. It is dropped after training."""

    def __init__(self) -> None:
        super().__init__()
        self.third, self.fourth = nn.Conv2d(1024, CHANNELS, 1), nn.Conv2d(2048, CHANNELS, 1)

    def forward(self, stages: list[torch.Tensor], wanted: torch.Tensor) -> torch.Tensor:
        """The mean cosine distance from the lessons, which are on the third stage's grid."""
        guess = self.third(stages[-2]) + interpolate(self.fourth(stages[-1]), wanted.shape[2:], mode="bilinear")
        return 1 - cosine_similarity(guess.float(), wanted).mean()
