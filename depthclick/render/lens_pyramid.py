"""A photo and its depth at halving sizes, with two samples a cell so that a silhouette's sides are never mixed.

A level is float32 (planes, height, width): the front sample's share of the cell, both inverse depths, then the front
sample's channels and the back sample's. Beside it goes a guess at what each cell hides: its channels and inverse depth.
Nothing here depends on the lens, so a preview builds it once.
"""

from functools import partial
from typing import Any

import numpy as np

from depthclick.kernels import compiler
from depthclick.parallel import in_bands

SHARE, FRONT_INVERSE, BACK_INVERSE, COLOURS = range(4)

# Not "arcp": with approximate division, pixels in focus would not come back exactly.
_compiler = partial(compiler, fastmath={"nnan", "ninf", "nsz", "contract", "reassoc"}, error_model="numpy")
kernel, leaf = _compiler(), _compiler(allocates=False)

_0, _1 = np.float32(0), np.float32(1)
_GUESS = 0.05  # The weight of a coarser guess, against 1 for what the photo shows nearby.
_CLEAR_STEP = 0.25  # Samples less far behind than this, in inverse depth, count for less: they may be noise.


def build(cells: np.ndarray, count: int, long_side: float) -> list[np.ndarray]:
    """`count` levels from the full-size `cells` up. `long_side` is the whole photo's, in those cells."""
    levels = [cells]
    for level in range(1, count):
        planes, height, width = levels[-1].shape
        levels.append(np.empty((planes, (height + 1) // 2, (width + 1) // 2), np.float32))
        in_bands(levels[-1].shape[1], partial(_halve, levels[-2], _gap(level, long_side), levels[-1]))
    return levels


def guess_hidden(levels: list[np.ndarray], long_side: float) -> list[np.ndarray]:
    """For each level, what lies behind its front samples. The guess is smooth, so full size uses half size's."""
    channels = (len(levels[0]) - COLOURS) // 2
    hidden = [levels[-1][[*range(-channels, 0), BACK_INVERSE]]]
    for level in range(len(levels) - 2, 0, -1):
        cells = levels[level]
        hidden.insert(0, np.empty((channels + 1, *cells.shape[1:]), np.float32))
        in_bands(cells.shape[1], partial(_fill, levels[level + 1], hidden[1], _gap(level, long_side), cells, hidden[0]))
    return [hidden[0], *hidden]


def _gap(level: int, long_side: float) -> Any:
    """Depths closer than this ratio are one surface. A floor changes more across a larger cell."""
    return np.float32(1 + max(0.02, 6 * 2**level / max(long_side, 512)))


@leaf
def add_product(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(first)):
        out[i] += first[i] * second[i]


@leaf
def _pair_up(row: np.ndarray, even: np.ndarray, odd: np.ndarray) -> None:
    for x in range(len(row) // 2):
        even[x], odd[x] = row[2 * x], row[2 * x + 1]
    if len(row) % 2:
        even[len(row) // 2] = odd[len(row) // 2] = row[len(row) - 1]


@leaf
def _gather(fine: np.ndarray, front: int, back: int, y: int, samples: np.ndarray) -> None:
    """The eight samples under each cell of coarse row `y`: four from plane `front`, then four from `back`."""
    for i in range(4):
        row = fine[front if i < 2 else back, min(2 * y + i % 2, fine.shape[1] - 1)]
        _pair_up(row, samples[2 * i], samples[2 * i + 1])


@leaf
def _blend(samples: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(out)):
        total = _0
        for i in range(8):
            total += samples[i, x] * weights[i, x]
        out[x] = total


@kernel
def _halve(fine: np.ndarray, gap: float, coarse: np.ndarray, start: int, stop: int) -> None:
    """Sort the eight samples under each cell into a nearer and a farther group, and average each."""
    channels, width = (len(fine) - COLOURS) // 2, coarse.shape[2]
    samples, shares = np.empty((8, width), np.float32), np.empty((8, width), np.float32)
    near, far, split = np.empty((8, width), np.float32), np.empty((8, width), np.float32), np.empty(width, np.float32)
    for y in range(start, stop):
        _gather(fine, SHARE, SHARE, y, shares)
        _gather(fine, FRONT_INVERSE, BACK_INVERSE, y, samples)
        for x in range(width):
            most, least = samples[0, x], samples[4, x]
            for i in range(1, 4):
                most, least = max(most, samples[i, x]), min(least, samples[i + 4, x])
            split[x] = np.float32(0.5) * (most + least) if most > least * gap else _0
        out = coarse[SHARE, y]
        for i in range(8):
            share, inverse, nearer, farther = shares[i], samples[i], near[i], far[i]
            for x in range(width):
                weight = share[x] if i < 4 else _1 - share[x]
                nearer[x] = weight if inverse[x] >= split[x] else _0
                farther[x] = weight - nearer[x]
        near_total, far_total = shares[0], shares[1]
        for x in range(width):
            nearer_sum, farther_sum = _0, _0
            for i in range(8):
                nearer_sum, farther_sum = nearer_sum + near[i, x], farther_sum + far[i, x]
            near_total[x], far_total[x] = nearer_sum, farther_sum
            out[x] = _1 - np.float32(0.25) * farther_sum
        for i in range(8):
            nearer, farther = near[i], far[i]
            for x in range(width):
                nearer[x] = nearer[x] / max(near_total[x], np.float32(1e-20))
                farther[x] = farther[x] / max(far_total[x], np.float32(1e-20)) if far_total[x] > 0 else nearer[x]
        for channel in range(-1, channels):
            front = COLOURS + channel if channel >= 0 else FRONT_INVERSE
            back = front + channels if channel >= 0 else BACK_INVERSE
            if channel >= 0:
                _gather(fine, front, back, y, samples)
            _blend(samples, near, coarse[front, y])
            _blend(samples, far, coarse[back, y])


@kernel
def _fill(
    coarse: np.ndarray, guess: np.ndarray, gap: float, cells: np.ndarray, hidden: np.ndarray, start: int, stop: int
) -> None:
    """What each cell hides: the mean of those samples of the four coarser cells around it that lie behind it."""
    channels, (height, width) = len(hidden) - 1, coarse.shape[1:]
    # Even and odd columns go apart, so that each lines up with the coarser row and the loops are vectorised.
    own, sums = np.empty((2, width), np.float32), np.empty((2, channels + 2, width), np.float32)
    weights, least = np.empty(width, np.float32), np.float32(1e-12)
    for y in range(start, stop):
        _pair_up(cells[FRONT_INVERSE, y], own[0], own[1])
        sums.fill(0)
        for i in range(8):
            odd, below, beside = i % 2, i // 2 % 2, i // 4
            row, shift = min(max(y // 2 + below * (2 * (y % 2) - 1), 0), height - 1), beside * (2 * odd - 1)
            here, there, count = max(-shift, 0), max(shift, 0), width - beside
            nearness = np.float32((3 - 2 * below) * (3 - 2 * beside))
            shares, fronts, total = coarse[SHARE, row, there:], own[odd, here:], sums[odd, channels + 1, here:]
            for sample in range(3):
                source, first = (guess, 0) if sample == 2 else (coarse, COLOURS + sample * channels)
                inverse = source[channels if sample == 2 else FRONT_INVERSE + sample, row, there:]
                by_share, constant = np.float32((1.0, -1.0, 0.0)[sample]), np.float32((0.0, 1.0, _GUESS)[sample])
                for x in range(count):
                    behind = min(max((_1 - inverse[x] * gap / fronts[x]) * np.float32(1 / _CLEAR_STEP), _0), _1)
                    weights[x] = nearness * (by_share * shares[x] + constant) * behind * behind
                    total[x] += weights[x]
                for channel in range(channels + 1):
                    values = source[first + channel, row, there:] if channel < channels else inverse
                    add_product(weights[:count], values, sums[odd, channel, here:])
        for channel in range(channels + 1):  # With nothing behind it, a cell is its own guess.
            front, out = cells[COLOURS + channel if channel < channels else FRONT_INVERSE, y], hidden[channel, y]
            _pair_up(front, own[0], own[1])
            for odd in range(2):
                mean, total, value = own[odd], sums[odd, channels + 1], sums[odd, channel]
                for x in range(width):
                    mean[x] = value[x] / total[x] if total[x] > least else mean[x]
            even, odd_means = own[0], own[1]
            for x in range(len(out) // 2):
                out[2 * x], out[2 * x + 1] = even[x], odd_means[x]
            out[len(out) - 1] = own[(len(out) - 1) % 2, width - 1]
