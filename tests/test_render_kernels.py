"""The compiled kernels of the lens, each beside a plain NumPy version that says what it computes."""

import importlib
import sys

import cv2
import numpy as np
import pytest

from depthclick.core.lens import Lens
from depthclick.render import lens_blur, lens_pyramid
from depthclick.render.lens_layers import RUN, TILE, plan


def samples_of(cells):
    """(weight, inverse depth, channels) of a level's front and back samples."""
    front, back = np.split(cells[3:], 2)
    return [(cells[0], cells[1], front), (1 - cells[0], cells[2], back)]


def plain_halve(cells, gap):
    cells = np.pad(cells, ((0, 0), (0, cells.shape[1] % 2), (0, cells.shape[2] % 2)), "edge")
    eight = [sample for y in (0, 1) for x in (0, 1) for sample in samples_of(cells[:, y::2, x::2])]
    weights, inverse, channels = map(np.array, zip(*eight, strict=True))
    most, least = inverse[::2].max(0), inverse[1::2].min(0)
    nearer = weights * (inverse >= np.where(most > least * gap, (most + least) / 2, 0))
    farther = weights - nearer
    near, far = (w / w.sum(0) for w in (nearer, np.where(farther.sum(0) > 0, farther, nearer)))
    depths = [(w * inverse).sum(0) for w in (near, far)]
    return np.concatenate([[nearer.sum(0) / 4, *depths], *((w[:, None] * channels).sum(0) for w in (near, far))])


def plain_fill(coarse, guess, gap, cells):
    y, x = np.indices(cells.shape[1:])
    total, sums = 0, 0
    for rows, down in ((y // 2, 3), ((y // 2 + 2 * (y % 2) - 1).clip(0, coarse.shape[1] - 1), 1)):
        for columns, across in ((x // 2, 3), (x // 2 + 2 * (x % 2) - 1, 1)):
            inside = (columns >= 0) & (columns < coarse.shape[2])
            at = np.s_[:, rows, columns * inside]
            for share, inverse, channels in [*samples_of(coarse[at]), (0.05, guess[at][-1], guess[at][:-1])]:
                weight = inside * down * across * share * ((1 - inverse * gap / cells[1]) * 4).clip(0, 1) ** 2
                total, sums = total + weight, sums + weight * np.array([*channels, inverse])
    return np.where(total > 1e-12, sums / np.maximum(total, 1e-12), [*samples_of(cells)[0][2], cells[1]])


def plain_composite(cells, hidden, layers, before, behind):
    """RGB and opacity, for cells whose fourth channel is their glow."""
    side = TILE + 2 * layers.reach

    def doubled(planes):
        return np.array([cv2.resize(plane, None, fx=2, fy=2)[: cells.shape[1], : cells.shape[2]] for plane in planes])

    def past(ramp, inverse):
        return ((np.float64(ramp[0]) - inverse) * ramp[1]).clip(0, 1)

    light = doubled(before)
    for index, (start, end, revealing) in enumerate(layers.ramps):
        aperture, taps = np.zeros((2 * layers.reach + 1,) * 2), slice(*layers.ends[index : index + 2])
        for offset, weight in zip(layers.offsets[taps], layers.weights[taps], strict=True):
            is_run, y, x = np.unravel_index(offset, (2, side, side))
            aperture[y, x : x + (RUN if is_run else 1)] += weight
        revealed = 0.4 * cells[0] ** 2 * (1 - past(revealing, cells[1]))
        sums = np.zeros((5, *cells.shape[1:]))
        for share, inverse, (*rgb, glow) in [*samples_of(cells), (revealed, hidden[-1], hidden[:-1])]:
            part = share * (past(start, inverse) - past(end, inverse)).clip(0)
            gain = 1 + layers.boosts[index] * glow / np.max(rgb, 0)
            sums += [*(part * gain * np.array(rgb)), part, share * past(start, inverse)]
        *layer, valid = (cv2.filter2D(plane, -1, aperture, borderType=cv2.BORDER_REPLICATE) for plane in sums)
        light += (1 - light[3]) * np.array(layer) / np.maximum(valid, 1e-6)
    return light + (1 - light[3]) * doubled(behind)


@pytest.fixture(scope="module", params=[(75, 131), (64, 22)])
def levels(request):
    """Random colours over blocks at random depths. A third of the cells are divided."""
    rng, shape = np.random.default_rng(0), request.param
    cells = rng.uniform(0.05, 1, (11, *shape)).astype(np.float32)
    cells[0][rng.random(shape) > 1 / 3] = 1
    cells[1] = cv2.resize(rng.uniform(0.3, 1, (6, 7)), shape[::-1], interpolation=cv2.INTER_NEAREST)
    cells[2] = np.where(cells[0] < 1, cells[1] * cells[2], cells[1])
    return lens_pyramid.build(cells, 4, 512)


def test_halving(levels):
    for level in (1, 2, 3):
        np.testing.assert_allclose(levels[level], plain_halve(levels[level - 1], 1 + 6 * 2**level / 512), atol=1e-5)


def test_the_guess_at_what_is_hidden(levels):
    hidden = lens_pyramid.guess_hidden(levels, 512)
    for level in (1, 2):
        expected = plain_fill(levels[level + 1], hidden[level + 1], 1 + 6 * 2**level / 512, levels[level])
        np.testing.assert_allclose(hidden[level], expected, atol=1e-3)


@pytest.mark.parametrize("level", [-1, 1])
@pytest.mark.parametrize("controls", [{}, {"highlights": 0.5, "blades": 5}, {"bokeh": "ring"}])
def test_blurring_and_compositing(levels, level, controls):
    cells, hidden = levels[1], lens_pyramid.guess_hidden(levels, 512)[1]
    layers = plan(Lens(1 / 0.6, 20, **controls), 1, (0.01, 1))[level]
    before, behind = np.random.default_rng(1).uniform(0, 0.4, (2, 4, *levels[2].shape[1:])).astype(np.float32)
    band = np.empty((5, TILE, cells.shape[2]), np.float32)
    lens_blur.composite(cells, hidden, layers, before, behind, 0, 0, band)
    expected = plain_composite(cells, hidden, layers, before, behind)
    assert len(layers.ramps) > 3
    np.testing.assert_allclose(band[:4, : cells.shape[1]], expected, atol=2e-3)


def test_a_cached_kernel_notices_a_constant_changed_in_another_file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "sized_kernel.py").write_text(
        "from depthclick.kernels import compiler\nfrom kernel_size import SIZE\n@compiler()\ndef size(): return SIZE"
    )
    seen = []
    for value in (4, 64, 4):
        (tmp_path / "kernel_size.py").write_text(f"SIZE = {value}")
        importlib.invalidate_caches()
        kernel = importlib.import_module("sized_kernel").size
        seen.append((kernel(), bool(kernel.stats.cache_hits)))
        del sys.modules["sized_kernel"], sys.modules["kernel_size"]
    assert seen == [(4, False), (64, False), (4, True)]
