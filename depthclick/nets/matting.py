"""The matting network: a photo and a rough mask give the subject's alpha and the colour behind it.

It is a small U-Net. What lets so small a network learn is its input: each pixel's colour is compared with the mean
and covariance of the colours nearby that are surely in front, and of those that are surely behind, and with the same
photo after its thin lines are taken out.
"""

from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from depthclick.errors import Pause
from depthclick.nets.tensors import fast_precision
from depthclick.nets.weights import load_weights
from depthclick.resources import MODELS

WEIGHTS = MODELS / "matting.safetensors"
_WIDTHS = (16, 32, 64, 80, 96, 128)
_FEATURES = 28
_FROM_BACK = slice(8, 11)  # The features that hold a colour's offset from the mean colour behind.
_STRANDS = slice(22, 25)  # Those that hold its offset from the photo without thin lines.
# Both offsets, the two projections between the means, the odds, and the three measures of a thin line.
_SCALED = [5, 6, 7, 8, 9, 10, 11, 16, 17, 25, 26, 27]
_LINE_GAIN = 6
_CELL = 8  # Colour statistics are gathered on cells this many pixels wide.
_MASK_BLUR = 5  # Three box filters of this width soften the mask that the network corrects.
_COLOUR_NOISE = 2e-4  # Added to every variance, so that flat colours do not look infinitely certain.
_PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))  # The six entries of a symmetric 3x3 matrix, in order.


def _box(x: torch.Tensor, size: int, times: int) -> torch.Tensor:
    """Repeated box filters of (N, C, H, W), taking everything outside as zero."""
    for dim, padding in ((3, (size // 2,) * 2), (2, (0, 0, size // 2, size // 2))) * times:
        padded, count = F.pad(x, padding), x.shape[dim]
        x = x.new_zeros(x.shape)
        for shift in range(size):  # Ten times quicker than a convolution of one channel.
            x.add_(padded.narrow(dim, shift, count), alpha=1 / size)
    return x


def _enlarged(cells: torch.Tensor) -> torch.Tensor:
    """Bilinear enlargement from cells to pixels, as two matrix products, which is several times quicker."""
    down, across = (
        F.interpolate(torch.eye(n, device=cells.device)[None], scale_factor=_CELL, mode="linear")[0]
        for n in cells.shape[2:]
    )
    return down.T @ (cells @ across)


def _inverted(matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The inverse and the determinant of symmetric matrices held as six channels."""
    a, b, c, d, e, f = matrix.unbind(1)
    adjugate = torch.stack(
        [b * c - f * f, a * c - e * e, a * b - d * d, e * f - c * d, d * f - b * e, d * e - a * f], 1
    )
    determinant = (a * adjugate[:, 0] + d * adjugate[:, 3] + e * adjugate[:, 4]).clamp(min=1e-12)[:, None]
    return adjugate / determinant, determinant


def _times(matrix: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
    rows = ((0, 3, 4), (3, 1, 5), (4, 5, 2))
    x, y, z = vector.unbind(1)
    return torch.stack([(matrix[:, i] * x).addcmul_(matrix[:, j], y).addcmul_(matrix[:, k], z) for i, j, k in rows], 1)


def _dot(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a[:, :1] * b[:, :1]).addcmul_(a[:, 1:2], b[:, 1:2]).addcmul_(a[:, 2:], b[:, 2:])


def _products(colour: torch.Tensor) -> torch.Tensor:
    return torch.stack([colour[:, i] * colour[:, j] for i, j in _PAIRS], 1)


def _compared(photo: torch.Tensor, sums: list[torch.Tensor]) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """Five features, and each pixel's offset from the two mean colours, given the front's and the back's moments."""
    means = [side[:, 1:4] / (side[:, :1] + 1e-12) for side in sums]
    covariances = [
        side[:, 4:] / (side[:, :1] + 1e-12) - _products(mean) for side, mean in zip(sums, means, strict=True)
    ]
    for covariance in covariances:
        covariance[:, :3] += _COLOUR_NOISE
    inverses, determinants = zip(*map(_inverted, covariances), strict=True)
    offsets = [photo - _enlarged(mean) for mean in means]
    front, back = (
        _dot(_times(_enlarged(inverse), offset), offset).clamp_(min=0)
        for inverse, offset in zip(inverses, offsets, strict=True)
    )
    # Fisher's discriminant: the direction in colour that tells the two sides apart best.
    axis = _times(_inverted(covariances[0] + covariances[1])[0], means[0] - means[1])
    apart = _dot(axis, means[0] - means[1]).clamp_(min=0)
    along = _dot(_enlarged(axis / (apart + 0.1)), offsets[1]).clamp_(-0.5, 1.5)
    # The log odds of the front, under Student's t with four degrees of freedom.
    odds = 3.5 * ((back + 4) / (front + 4)).log_() + _enlarged((determinants[1] / determinants[0]).log_() / 2)
    distances = [(distance + 1).log_() / 2 - 1 for distance in (front, back)]
    return [along * 2 - 1, (odds / 4).tanh_(), _enlarged(apart.log1p() / 2 - 1), *distances], offsets


def _lines(photo: torch.Tensor, plain: torch.Tensor, from_front: torch.Tensor) -> list[torch.Tensor]:
    """A thin line's colour against what is around it, then its alpha if it has the front's colour, is white or dark."""
    line = photo - plain
    axis = line - from_front
    as_front = (_dot(line, axis) / (_dot(axis, axis) + 0.02)).clamp_(-0.5, 1)
    rise, grey = line.mean(1, keepdim=True), plain.mean(1, keepdim=True)
    return [_LINE_GAIN * line, 3 * as_front, 3 * rise.relu() / (1.15 - grey), 3 * (-rise).relu_() / (grey + 0.15)]


@torch.no_grad()
def _features(photo: torch.Tensor, plain: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The network's input, and the softened mask."""
    soft = _box(F.pad(mask, (3 * (_MASK_BLUR // 2),) * 4, "replicate"), _MASK_BLUR, 3)
    soft = F.pad(soft, (-3 * (_MASK_BLUR // 2),) * 4)
    cells = F.avg_pool2d(soft, _CELL)
    softer = _enlarged(_box(cells, 3, 2) / _box(torch.ones_like(cells), 3, 2))
    # Every other pixel is enough for the statistics.
    colour, inside, deep = (x[..., ::2, ::2].contiguous() for x in (photo, soft, softer))
    moments = torch.cat([torch.ones_like(inside), colour, _products(colour)], 1)
    sure = (inside * deep).square().square(), ((1 - inside) * (1 - deep)).square() ** 3
    sums = [F.avg_pool2d(moments * weight, _CELL // 2) for weight in sure]
    wide = [_box(side, 9, 2) + 1e-3 * side.mean((2, 3), keepdim=True) for side in sums]
    close = [_box(side, 3, 2) + 0.02 * around for side, around in zip(sums, wide, strict=True)]
    (by_wide, _), (by_close, offsets) = _compared(photo, wide), _compared(photo, close)
    centred = [x * 2 - 1 for x in (photo, soft, softer)]
    colours = [*(3 * offset for offset in offsets), *by_wide, *by_close]
    return torch.cat([*centred, *colours, 2 * (mask - soft), *_lines(photo, plain, offsets[0])], 1), soft


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, 1)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _conv(width, width), _conv(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.second(self.first(x).relu_()).add_(x).relu_()


class MattingNet(nn.Module):
    """Maps sRGB (N, 3, H, W) and a mask (N, 1, H, W) to alpha and the background's sRGB, neither of them clamped.

    All values run from 0 to 1, and H and W are multiples of 32.
    """

    def __init__(self) -> None:
        super().__init__()
        first = _WIDTHS[0]
        self.stem = nn.Sequential(nn.Conv2d(_FEATURES, first, 1), _conv(first, first), nn.ReLU(inplace=True))
        self.down = nn.ModuleList(
            nn.Sequential(_conv(a, b, 2), nn.ReLU(inplace=True), _Residual(b)) for a, b in pairwise(_WIDTHS)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(_WIDTHS))
        self.up = nn.ModuleList(_Residual(width) for width in _WIDTHS[:-1])
        self.head = _conv(first, 5 + len(_SCALED) + 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(
        self, photo: torch.Tensor, plain: torch.Tensor, mask: torch.Tensor, pause: Pause = lambda: None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """`plain` is the photo after `without_strands`. `pause` is called between the levels."""
        features, soft = _features(photo, plain, mask)
        pause()
        # The stem's 1x1 convolution as a matrix product, which also puts the channels last at no cost.
        weight, bias = self.stem[0].parameters()
        mixed = F.linear(features.flatten(2).mT, weight.flatten(1), bias).mT.unflatten(2, photo.shape[2:])
        with fast_precision(photo.device):
            skips = [self.stem[1:](mixed)]
            for down in self.down:
                pause()
                skips.append(down(skips[-1]))
            x = skips.pop()
            for narrow, up in zip(reversed(self.narrow), reversed(self.up), strict=True):
                pause()
                x = up(F.interpolate(narrow(x), scale_factor=2.0, mode="bilinear").add_(skips.pop()))
            pause()
            change = self.head(x).contiguous().float()
        # Alpha is locally linear in colour, and convolutions are poor at products, so the head also gives slopes.
        alpha = soft + change[:, :1] + (change[:, 5:-1] * features[:, _SCALED]).sum(1, keepdim=True)
        removed = change[:, 4:5] * features[:, _FROM_BACK] + change[:, -1:] * features[:, _STRANDS]
        return alpha, photo + change[:, 1:4] - removed


@cache
def _shipped() -> MattingNet:
    net = MattingNet()
    net.load_state_dict(load_weights(WEIGHTS)[0])
    return net.eval().requires_grad_(False)


def predict(rgb: np.ndarray, plain: np.ndarray, mask: np.ndarray, pause: Pause) -> tuple[np.ndarray, np.ndarray]:
    """Alpha (H, W) and the background's sRGB (H, W, 3), float32 from 0 to 1, for uint8 `rgb` and a boolean `mask`.

    `plain` is `rgb` after `without_strands`, and H and W are multiples of 32.
    """
    with torch.inference_mode():
        photos = (torch.from_numpy(x).permute(2, 0, 1).contiguous()[None] / 255 for x in (rgb, plain))
        alpha, back = _shipped()(*photos, torch.from_numpy(mask)[None, None].float(), pause)
        return alpha[0, 0].clamp_(0, 1).numpy(), back[0].clamp_(0, 1).permute(1, 2, 0).contiguous().numpy()
