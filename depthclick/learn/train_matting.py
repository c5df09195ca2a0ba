"""Training the matting network on drawn and real subjects over any folder of photos."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from depthclick.learn.datasets import read_photos
from depthclick.learn.loop import Run, fit
from depthclick.learn.matting_cutouts import Cutout, real_cutouts
from depthclick.learn.matting_samples import drawn_sample, real_sample, scene_sample
from depthclick.learn.matting_scenes import Scene, scenes_of
from depthclick.learn.matting_subjects import draw_subject
from depthclick.learn.muon import Muon
from depthclick.learn.subjects import Subjects, read_subjects
from depthclick.nets.matting import MattingNet
from depthclick.nets.weights import load_weights, save_weights

_CROPS = 4  # Of each drawn subject, which costs as much as three samples.
_SCENES, _CUTOUTS = 0.3, 0.2  # The shares of samples with a real subject, before its own background and another.
_HELD_OUT = 12  # One photo in this many serves only for validation.
_VALIDATION_BATCHES, _VALIDATION_SIZE = 12, 8
_PHOTO_AREA = 9e5
_LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class Samples:
    """Batches of `size` from a set of photos, with newly drawn subjects and any real ones."""

    photos: list[np.ndarray]
    cutouts: list[Cutout]
    scenes: list[Scene]
    size: int

    def batch(self, rng: np.random.Generator) -> list[torch.Tensor]:
        """The fields of `Sample`, each as float16 (N, H, W, channels)."""
        own, cut, drawn = rng.multinomial(self.size, [_SCENES * bool(self.scenes), _CUTOUTS * bool(self.cutouts), 0])
        subjects = [draw_subject(rng) for _ in range(0, drawn, _CROPS)]
        samples = [drawn_sample(rng, subjects[index // _CROPS], self.photos) for index in range(drawn)]
        samples += [real_sample(rng, self.cutouts[rng.integers(len(self.cutouts))], self.photos) for _ in range(cut)]
        samples += [scene_sample(rng, self.scenes[rng.integers(len(self.scenes))]) for _ in range(own)]
        return [torch.from_numpy(np.stack(field)).half() for field in zip(*samples, strict=True)]


def _on(device: torch.device, batch: list[torch.Tensor]) -> list[torch.Tensor]:
    return [field.to(device, non_blocking=True).float().permute(0, 3, 1, 2).contiguous() for field in batch]


def open_samples(folder: Path, subjects: list[Subjects], run: Run) -> tuple[Samples, Samples]:
    """Training and validation samples, with no background, cut-out or scene in common."""
    photos = read_photos(folder, _PHOTO_AREA)
    cutouts = real_cutouts(subjects, run)
    training = Samples(_learned(photos), _learned(cutouts), scenes_of(_learned(subjects)), run.batch)
    held = photos[::_HELD_OUT], cutouts[::_HELD_OUT], scenes_of(subjects[::_HELD_OUT])
    return training, Samples(*held, min(run.batch, _VALIDATION_SIZE))


def _learned(items: list[Any]) -> list[Any]:
    return [item for index, item in enumerate(items) if index % _HELD_OUT]


def _mean(x: torch.Tensor) -> torch.Tensor:
    return x.mean((1, 2, 3))


def _refocus_error(batch: list[torch.Tensor], alpha: torch.Tensor, back: torch.Tensor) -> torch.Tensor:
    """Each sample's RMS error in sRGB, when the subject stays sharp and its background is blurred.

    Squares stand for the sRGB curve, because they are much quicker than powers.
    """
    photo, _, _, true_alpha, true_back, blurred, known = batch
    ours, truth = (
        ((photo.square() + (1 - a) * (blurred.square() - b.square())).clamp(min=0) + 0.004).sqrt()
        for a, b in ((alpha, back), (true_alpha, true_back))
    )
    return (_mean(known * (ours - truth).square()) + 1e-6).sqrt()


def matting_loss(net: MattingNet, batch: list[torch.Tensor]) -> torch.Tensor:
    photo, plain, mask, true_alpha, true_back, _, known = batch
    alpha, back = net(photo, plain, mask)
    # Overshooting is free where the truth is 0 or 1, so that clamping gives those values exactly.
    alpha = torch.where(
        true_alpha < 0.004, alpha.clamp(min=0), torch.where(true_alpha > 0.996, alpha.clamp(max=1), alpha)
    )
    error = known * (alpha - true_alpha)
    slopes = _mean(error.diff(dim=2).abs()) + _mean(error.diff(dim=3).abs())
    lost = (1 - mask) * (-error).relu()  # Counted extra, or every strand that is in doubt would be left out.
    each = _mean(error.abs() + lost / 2) + slopes / 2 + _mean(known * (1 - true_alpha) * (back - true_back).abs())
    each = each + _refocus_error(batch, alpha, back)
    # The root keeps the large errors of long hair from drowning out the small ones of hard edges.
    return (each + 0.005).sqrt().mean()


def validate(net: MattingNet, batches: list[list[torch.Tensor]]) -> str:
    errors, rough, decibels = [], [], []
    for batch in batches:
        photo, plain, mask, truth, _, _, known = batch
        alpha, back = (x.clamp(0, 1) for x in net(photo, plain, mask))
        errors.append(_mean(known * (alpha - truth).abs()))
        rough.append(_mean(known * (mask - truth).abs()))
        decibels.append(-20 * _refocus_error(batch, alpha, back).log10())
    ratio = torch.cat(errors).sum() / torch.cat(rough).sum()
    return f"alpha error {ratio:.3f} of the mask's, refocus {torch.cat(decibels).mean():.2f} dB"


def train_matting(run: Run, folder: Path, start: Path | None = None, subjects: Path | None = None) -> None:
    """`start` is a weights file to train further, and `subjects` the folder of the bundled model's photos."""
    training, validation = open_samples(folder, read_subjects(subjects, run) if subjects else [], run)
    held = [_on(run.device, validation.batch(np.random.default_rng(seed))) for seed in range(_VALIDATION_BATCHES)]
    torch.manual_seed(run.seed)
    net = MattingNet().to(run.device)
    if start:
        net.load_state_dict(load_weights(start)[0])
    fit(
        run,
        "matting",
        net,
        [{"params": list(net.parameters()), "lr": _LEARNING_RATE / (2 if start else 1), "weight_decay": 0.01}],
        lambda batch: matting_loss(net, _on(run.device, batch)),
        lambda: validate(net, held),
        Muon,
        training.batch,
    )
    save_weights(run.folder / "matting.safetensors", {name: x.half() for name, x in net.state_dict().items()}, {})
