"""Training FCRN with the berHu loss, while a teacher shapes its encoder and labels photos that have no depth."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from depthclick.learn.augment import Crop, zoomed
from depthclick.learn.datasets import Frame, Loader, load_all, read_photos
from depthclick.learn.folds import Fold, fold_weights
from depthclick.learn.loop import Run, fit
from depthclick.learn.losses import depth_loss, imitation_loss
from depthclick.learn.metrics import describe, frame_errors
from depthclick.learn.muon import Muon
from depthclick.learn.teacher import Pupil, lessons
from depthclick.nets.fcrn import ENCODER, FCRN, save_fcrn
from depthclick.nets.tensors import fast_precision, normalised
from depthclick.sources.fcrn import run_fcrn

SIZE = (288, 224)
_GRID = SIZE[0] // 16, SIZE[1] // 16  # of the encoder's third stage
_ZOOM = 1.45
_SETTLING = 60  # batches

Taught = tuple[Frame, np.ndarray]  # a picture with its depth, and the teacher's features for it


def berhu(predicted: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """L1 up to a fifth of the batch's largest error and L2 beyond, over known pixels."""
    error = (predicted - truth).abs() * (truth > 0)
    knee = (0.2 * error.max()).detach().clamp_min(1e-6)
    return torch.where(error <= knee, error, (error**2 + knee**2) / (2 * knee)).sum() / (truth > 0).sum()


def stack(views: list[Frame]) -> tuple[torch.Tensor, torch.Tensor]:
    """uint8 photos, and their depth at the half size that FCRN predicts."""
    photos, depths = np.stack([view.rgb for view in views]), np.stack([view.depth[::2, ::2] for view in views])
    return torch.from_numpy(photos), torch.from_numpy(depths)


def _splice(batches: list[torch.Tensor], count: int, rng: np.random.Generator) -> None:
    """Give half of the first `count` views a strip of the next, so that knowing a room by heart is not enough."""
    for index in np.flatnonzero(rng.random(count - 1) < 0.5):
        width = rng.integers(4, _GRID[0] // 2 + 1)
        start = rng.integers(_GRID[0] - width + 1)
        for batch in batches:
            strip = slice(*(end * batch.shape[2] // _GRID[0] for end in (start, start + width)))
            batch[index, :, strip] = batch[index + 1, :, strip]


def _batch(
    rooms: list[Taught], photos: list[Taught], counts: list[int], rng: np.random.Generator
) -> list[torch.Tensor]:
    """Pixels, depth and features, for `counts` rooms and photos in that order."""
    views, wanted = [], []
    for place in range(sum(counts)):
        if place < counts[0]:
            frame, features = rooms[rng.integers(len(rooms))]
            view, crop = zoomed(frame, SIZE, rng, _ZOOM ** rng.random())  # mostly wide, as photos will be
        else:
            frame, features = photos[rng.integers(len(photos))]
            crop = Crop.random(frame.depth.shape, SIZE, rng, _ZOOM)
            view = crop.view(frame, SIZE, rng)
        views.append(view)
        wanted.append(crop.of(features.astype(np.float32), _GRID, cv2.INTER_LINEAR))
    batches = [*stack(views), torch.from_numpy(np.stack(wanted))]
    _splice(batches, counts[0], rng)
    return batches


def freeze_early_stages(model: FCRN) -> None:
    """Edges and textures carry over from ImageNet, and leaving them alone takes a third off each step."""
    for part in (model.encoder.embedder, *model.encoder.encoder.stages[:2]):
        part.requires_grad_(False).eval()


@torch.no_grad()
def _settle_norms(model: FCRN, batches: Iterable[torch.Tensor]) -> None:
    """Batch norms remember about ten batches, whose chance mix of rooms moves the scale. These get an even mean."""
    freeze_early_stages(model.train())
    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for count, pixels in enumerate(batches, 1):
        for norm in norms:
            norm.momentum = 1 / count
        with fast_precision(pixels.device):
            model(normalised(pixels))
    model.eval()


def _train_one(run: Run, name: str, model: FCRN, rooms: list[Taught], photos: list[Taught], held: list[Frame]) -> None:
    pupil, others = Pupil().to(run.device), run.batch // 2 if photos else 0
    counts = [run.batch - others, others]

    def loss_of(batch: list[torch.Tensor]) -> torch.Tensor:
        freeze_early_stages(model)
        pixels, truth, features = (each.to(run.device, non_blocking=True) for each in batch)
        with fast_precision(run.device):
            stages = model.encoder(normalised(pixels))
            loss = 3 * pupil(stages, features.permute(0, 3, 1, 2))
            (room, photo), (measured, taught) = model.decode(stages[-1]).split(counts), truth.split(counts)
        # berHu, in metres, cares little for edges and for what is near.
        loss = loss + berhu(room, measured) + 2 * depth_loss(room.log(), measured, scale_weight=0.5)
        return loss + imitation_loss(photo.log(), taught) if others else loss

    def validate() -> str:
        return describe([frame_errors(run_fcrn(model, frame.rgb, run.device), frame.depth) for frame in held])

    groups: list[dict[str, Any]] = [
        {"params": list(model.encoder.encoder.stages[2:].parameters()), "lr": 5e-3, "weight_decay": 0.05},
        {"params": [*model.decoder[:-1].parameters(), *pupil.parameters()], "lr": 2e-3, "weight_decay": 0.05},
        # All of the last filter's inputs are positive, so at those rates each step would throw the scale off.
        {"params": list(model.decoder[-1].parameters()), "lr": 3e-4, "weight_decay": 0},
    ]
    both = torch.nn.ModuleList([model, pupil])
    draw, rng = partial(_batch, rooms, photos, counts), np.random.default_rng(run.seed)
    fit(run, name, both, groups, loss_of, validate, Muon, draw)
    _settle_norms(model, (draw(rng)[0].to(run.device) for _ in range(min(run.steps, _SETTLING))))


def train_fcrn(
    run: Run,
    train: list[Loader],
    validation: list[Loader],
    folds: list[Fold],
    *,
    width: int,
    teacher: Path,
    unlabelled: Path | None = None,
) -> None:
    """Write fcrn.safetensors, which learns from every frame, and then one FCRN for each fold.

    Each also learns from the depth that the model in `teacher` gives the photos under `unlabelled`.
    """
    frames, held, pictures = load_all(train), load_all(validation), read_photos(unlabelled) if unlabelled else []
    taught = lessons(teacher, pictures + [frame.rgb for frame in frames], run)
    photos = [(Frame(rgb, lesson.depth), lesson.features) for rgb, lesson in zip(pictures, taught, strict=False)]
    rooms = [(frame, lesson.features) for frame, lesson in zip(frames, taught[len(pictures) :], strict=True)]
    whole = run.folder / "fcrn.safetensors"
    parts = {fold_weights(whole, number): [rooms[i] for i in fold.learned] for number, fold in enumerate(folds)}
    for weights, learned in {whole: rooms, **parts}.items():
        torch.manual_seed(run.seed)
        model = FCRN(width)
        model.encoder.load_published(ENCODER)
        model.to(run.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        steps = math.ceil(run.steps * len(learned) / len(rooms))  # each sees its frames equally often
        _train_one(replace(run, steps=steps), weights.stem, model, learned, photos, held)
        save_fcrn(weights, model, folds=len(folds))
