"""Training the bundled model: a head over DINOv2, and adapters in its last blocks."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn.functional import conv2d, logsigmoid, relu

from depthclick.core.geometry import Size
from depthclick.errors import DepthclickError
from depthclick.learn import sources
from depthclick.learn.datasets import Frame, Loader, load_all, read_photos
from depthclick.learn.feature_cache import FeatureCache
from depthclick.learn.loop import Run, fit
from depthclick.learn.losses import imitation_loss
from depthclick.learn.metrics import describe, frame_errors
from depthclick.learn.muon import Muon
from depthclick.learn.sources import SIZES, Source
from depthclick.learn.teacher import lessons
from depthclick.nets.adapters import Adapters
from depthclick.nets.catalogue import DINO
from depthclick.nets.depth_anything import Decoder
from depthclick.nets.dino import PATCH, Dino, backbone
from depthclick.nets.tensors import fast_precision, input_size, normalised
from depthclick.nets.weights import load_weights, save_weights
from depthclick.sources.bundled import AREA, HEAD, SKY

_RANK = 24

# Pictures of one size: uint8 (N, H, W, 3), then for each run of them the index of its source and its targets.
_Group = tuple[torch.Tensor, list[tuple[int, torch.Tensor]]]


class Learner(Decoder):
    """The bundled model as it is trained: it gives log depth at the head's own resolution."""

    def __init__(self, config: dict[str, Any], stock: Dino, blocks: int) -> None:
        super().__init__(config)
        self.adapters = Adapters(stock, blocks, _RANK)
        with torch.no_grad():
            # Only conv2's centre tap is used, so that it can be trained before the enlargement to full size.
            self.head.conv2.weight.mul_(torch.tensor([[0, 0, 0], [0, 3, 0], [0, 0, 0]]).to(self.head.conv2.weight))
            nn.init.constant_(self.head.conv3.get_parameter("bias"), math.log(2.7 / SKY))

    def features(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        adapted, device = self.adapters(), self.head.conv1.weight.device
        with fast_precision(device):
            return list(adapted(normalised(pixels.to(device, non_blocking=True))).feature_maps)

    def forward(self, features: list[torch.Tensor], size: Size) -> torch.Tensor:
        with fast_precision(features[0].device):
            if self.training:
                features = [each * ((torch.rand_like(each[:, :1]) > 0.05) / 0.95) for each in features]
            hidden = self.head.conv1(self.neck(features, size[1] // PATCH, size[0] // PATCH))
        hidden = relu(conv2d(hidden.float(), self.head.conv2.weight[..., 1:2, 1:2], self.head.conv2.bias))
        return logsigmoid(self.head.conv3(hidden)[:, 0]) + math.log(SKY)


def _batch(kinds: list[Source], count: int, views: int, rng: np.random.Generator) -> list[_Group]:
    """`count` pictures: new views that are all of one size, or those of the first `views` of each picture."""
    size, weights = SIZES[rng.integers(len(SIZES))], np.array([kind.weight for kind in kinds])
    groups: dict[tuple[int, ...], dict[int, list[sources.Example]]] = {}
    for index in rng.choice(len(kinds), count, p=weights / weights.sum()).tolist():
        example = kinds[index].repeated(views, rng) if views else kinds[index].fresh(size, rng)
        groups.setdefault(example[0].shape, {}).setdefault(index, []).append(example)
    return [
        (
            torch.from_numpy(np.stack([rgb for examples in group.values() for rgb, _ in examples])),
            [(index, torch.from_numpy(np.stack([target for _, target in each]))) for index, each in group.items()],
        )
        for group in groups.values()
    ]


def train_bundled(
    run: Run,
    train: list[Loader],
    validation: list[Loader],
    *,
    middlebury: Path | None = None,
    photos: Path | None = None,
    start: Path | None = None,
    dino: str = DINO,
    blocks: int = 0,
    teacher: Path | None = None,
    unlabelled: Path | None = None,
    views: int = 0,
) -> None:
    """`start` is a weights file to train further, and `blocks` the number that get adapters.

    The model in `teacher` labels the photos under `unlabelled`. With `views`, each picture is seen in only that many
    ways, whose features are computed once.
    """
    if bool(teacher) != bool(unlabelled):
        raise DepthclickError("--teacher and --unlabelled go together.")
    if views and blocks:
        raise DepthclickError("--views keeps a frozen backbone's features, so it cannot go with --adapters.")
    torch.manual_seed(run.seed)
    stock = backbone(run.device, dino)
    config = HEAD | {"reassemble_hidden_size": stock.channels}
    model = Learner(config, stock, blocks)
    if start:
        state, settings = load_weights(start)
        if settings.get("kind") != "bundled" or settings.get("backbone", DINO) != dino:
            raise DepthclickError(f"{start} does not hold a bundled head for {dino}.")
        if model.load_state_dict(state, strict=False).unexpected_keys:
            raise DepthclickError(f"{start} has more adapters: pass --adapters {settings['adapters']['blocks']}.")
    model.to(run.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    rooms, held = load_all(train), load_all(validation)
    kinds = [sources.rooms(rooms), *([sources.middlebury(middlebury)] if middlebury else [])]
    kinds += sources.everyday(photos, run) if photos else []
    if teacher and unlabelled:
        pictures = read_photos(unlabelled)
        taught = lessons(teacher, pictures, run)
        frames = [Frame(rgb, lesson.depth) for rgb, lesson in zip(pictures, taught, strict=True)]
        kinds.append(Source("taught", 14, frames, imitation_loss))
    features: Callable[[torch.Tensor], list[torch.Tensor]] = model.features
    if views:
        features = FeatureCache(features, run.folder / f"features-{stock.channels}", run.device)

    def predict(pixels: torch.Tensor) -> torch.Tensor:
        return model.forward(features(pixels), (pixels.shape[2], pixels.shape[1]))

    def loss_of(batch: list[_Group]) -> torch.Tensor:
        losses = []
        for pixels, parts in batch:
            guesses = predict(pixels).split([len(targets) for _, targets in parts])
            for guess, (index, targets) in zip(guesses, parts, strict=True):
                losses.append(kinds[index].loss(guess, targets.to(run.device, non_blocking=True)) * len(targets))
        return torch.stack(losses).sum() / run.batch

    def errors(frame: Frame) -> Any:
        size = input_size(frame.rgb.shape[1], len(frame.rgb), AREA, PATCH)
        pixels = torch.from_numpy(cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA))
        return frame_errors(predict(pixels[None])[0].exp().cpu().numpy(), frame.depth)

    def validate() -> str:
        return describe([errors(frame) for frame in held])

    # At the full rates, adapters soon change the features by more than a trained head can follow.
    pace = 1 / 8 if start else 1
    groups = [
        {"params": [*model.neck.parameters(), *model.head.parameters()], "lr": pace * 1.5e-3, "weight_decay": 0.1},
        {"params": list(model.adapters.parameters()), "lr": pace * 8e-4, "weight_decay": 0.1},
    ]
    fit(run, "bundled", model, groups, loss_of, validate, Muon, partial(_batch, kinds, run.batch, views))
    settings = {"kind": "bundled", "head": config, "backbone": dino, "adapters": {"blocks": blocks, "rank": _RANK}}
    save_weights(run.folder / "bundled.safetensors", {k: x.half() for k, x in model.state_dict().items()}, settings)
