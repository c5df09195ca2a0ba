"""What depth networks are scored on: measured depth in rooms, a teacher's depth, and rough ranks of distance.

Each loss takes (N, H, W) log depth and targets in which 0 is unknown, and gives the mean over the N pictures.
"""

import math

import torch
from torch.nn.functional import pad, relu

from depthclick.learn.photo_labels import SKY_RANK
from depthclick.sources.bundled import SKY

_RANK_STEP = math.log(1.45)
_PAIRS = 4096


def _total(values: torch.Tensor) -> torch.Tensor:
    return values.sum((1, 2), keepdim=True)


def _apart(maps: torch.Tensor, steps: tuple[int, ...]) -> tuple[torch.Tensor, torch.Tensor]:
    """The values at both ends of every pair of pixels that lie one of `steps` apart, across or down."""
    pairs = [(each[:, step:], each[:, :-step]) for step in steps for each in (maps, maps.mT)]
    later, earlier = (torch.cat([end.flatten() for end in ends]) for ends in zip(*pairs, strict=True))
    return later, earlier


def _edge_loss(error: torch.Tensor, known: torch.Tensor) -> torch.Tensor:
    """The error's own gradients at three scales: zero only if edges are as sharp as the truth's and slopes as flat."""
    steps = (1, 3, 9)
    return 2 * (torch.sub(*_apart(error, steps)).abs() * torch.logical_and(*_apart(known, steps))).mean()


def depth_loss(log_depth: torch.Tensor, truth: torch.Tensor, scale_weight: float) -> torch.Tensor:
    error = log_depth - truth.clamp_min(1e-3).log()
    weight = truth.sqrt() / _total(truth.sqrt()).clamp_min(1e-6)  # Far pixels weigh more, as they do in RMSE.
    offset = _total(error * weight)
    spread = _total((error - offset) ** 2 * weight)
    return (spread + scale_weight * offset**2 + 1e-6).sqrt().mean() + _edge_loss(error, truth > 0)


def imitation_loss(log_depth: torch.Tensor, taught: torch.Tensor) -> torch.Tensor:
    """Absolute errors, since squares would be all about the sky's outline. A crop's scale matters little."""
    error = log_depth - taught.clamp_min(1e-3).log()
    return (error - 0.8 * error.mean((1, 2), keepdim=True)).abs().mean() + _edge_loss(error, taught > 0)


def _pair_loss(log_depth: torch.Tensor, ranks: torch.Tensor, land: torch.Tensor) -> torch.Tensor:
    """Labels are rough, so a pair of points costs nothing within a band around its labelled ratio."""
    points = torch.multinomial(land.flatten(1) + 1e-9, 2 * _PAIRS, replacement=True)
    depths, levels, known = (each.flatten(1).gather(1, points) for each in (log_depth, ranks, land))
    wanted = torch.sub(*levels.chunk(2, 1)) * _RANK_STEP
    miss = (torch.sub(*depths.chunk(2, 1)) - 0.85 * wanted).abs()
    costs = relu(miss - 0.1 - 0.3 * wanted.abs()) + 0.3 * relu(-0.3 - depths[:, :_PAIRS])
    return (costs * torch.logical_and(*known.chunk(2, 1))).mean()


def _outline_loss(log_depth: torch.Tensor, ranks: torch.Tensor) -> torch.Tensor:
    """Between close points, depth must jump where the labels do, and only there. Random pairs are too far apart."""
    total = log_depth.new_zeros(())
    for step in (2, 5, 10):
        levels = _apart(ranks, (step,))
        wanted, change = torch.sub(*levels) * _RANK_STEP, torch.sub(*_apart(log_depth, (step,)))
        short = relu(0.6 * wanted.abs() - wanted.sign() * change) * (wanted.abs() > 1.3 * _RANK_STEP)
        bumpy = relu(change.abs() - 0.08 - 0.01 * step) * (wanted == 0)
        total = total + ((short + 0.3 * bumpy) * (torch.minimum(*levels) > 0)).mean()
    return 2 * total / 3


def rank_loss(log_depth: torch.Tensor, ranks: torch.Tensor) -> torch.Tensor:
    land, sky = (ranks > 0) & (ranks < SKY_RANK), ranks == SKY_RANK
    bounds = relu(math.log(0.9 * SKY) - log_depth) * sky + 2 * relu(log_depth - math.log(0.35 * SKY)) * land
    loss = bounds.mean() + 0.5 * _edge_loss(log_depth, sky) + 2 * _outline_loss(log_depth, ranks)
    return 0.6 * (loss + _pair_loss(log_depth, ranks, land))


def bounds_loss(log_depth: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
    """How far pairs of pixels lie outside their bounds. `pairs` is (N, count, 5), as `upright_pairs` gives them."""
    first, second, low, high, weight = pairs.unbind(2)
    depths = pad(log_depth.flatten(1), (1, 0))
    change = torch.sub(*(depths.gather(1, end.long() + 1) for end in (second, first)))
    return 2 * (weight * (relu(low - change) + relu(change - high))).mean()
