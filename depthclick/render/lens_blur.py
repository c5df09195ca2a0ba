"""Blurs layers and composites them front to back, one tile at a time.

With K a layer's aperture, a its share of each cell and v the share of it and of all behind it,

    opacity = K*a / K*v        light = K*(a colour) / K*v

What is in front is in neither sum, so it gives no colour, and the layer carries on beneath it. A surface that is cut
into several layers adds up to exactly its own opacity.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from depthclick.render.lens_layers import RUN, TILE, Layers
from depthclick.render.lens_pyramid import COLOURS, FRONT_INVERSE, SHARE, add_product, kernel, leaf

_0: Any = np.float32(0)
_1: Any = np.float32(1)
_HIDDEN = np.float32(0.4)  # The weight of a guess at what is hidden, against 1 for what the photo shows.
_AREA = TILE * TILE
_LINE = 16  # Floats in a cache line.


@intrinsic
def _sum_taps(_: Any, source: Any, offsets: Any, weights: Any, out: Any) -> Any:
    """out[:TILE] = the sum of weight * source[offset : offset + TILE].

    Written as one vector so that the sums stay in registers, which LLVM does not find for the plain loops.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, offsets, weights, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, values, strict=True)
        )
        row, lane = ir.VectorType(ir.FloatType(), TILE), ir.IntType(32)
        total = cgutils.alloca_once_value(builder, row(None))
        with cgutils.for_range(builder, offsets.nitems) as tap:
            offset, weight = (builder.load(builder.gep(array.data, [tap.index])) for array in (offsets, weights))
            light = builder.load(builder.bitcast(builder.gep(source.data, [offset]), row.as_pointer()), align=4)
            first = builder.insert_element(row(None), weight, lane(0))
            spread = builder.shuffle_vector(first, first, ir.VectorType(lane, TILE)(None))
            term = builder.fmul(light, spread, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), builder.bitcast(out.data, row.as_pointer()), align=4)

    return types.void(source, offsets, weights, out), build


@intrinsic
def _prefetch(_: Any, row: Any, index: Any) -> Any:
    """Ask for the memory at `row[index]`, which may lie past its end, ahead of its use."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = context.make_array(signature.args[0])(context, builder, values[0]).data
        address, flag = builder.bitcast(builder.gep(start, [values[1]]), cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        reading, second_level, data = flag(0), flag(2), flag(1)
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, reading, second_level, data])

    return types.void(row, index), build


@leaf
def _blur(
    source: np.ndarray, side: int, offsets: np.ndarray, weights: np.ndarray, first: int, last: int, out: np.ndarray
) -> None:
    """Convolve rows `first` to `last` of the tile in the first half of `source`. The second is room for its runs."""
    farthest = 0
    for tap in range(len(offsets)):
        farthest = max(farthest, offsets[tap])
    if farthest >= side * side:
        cells, runs = source[first * side :], source[(side + first) * side :]
        for i in range((last - first + side - TILE) * side - RUN + 1):
            total = _0
            for step in range(RUN):
                total += cells[np.uint64(i + step)]
            runs[i] = total
    for y in range(first, last):
        _sum_taps(source[y * side :], offsets, weights, out[(y - first) * TILE :])  # type: ignore[call-arg]


@leaf
def _rows_in_use(tile: np.ndarray, side: int) -> tuple[int, int]:
    """The start and stop of the rows where the flat tile holds anything."""
    start, stop = side, 0
    for y in range(side):
        row, total = tile[y * side :], _0
        for x in range(side):
            total += row[x]
        if total > np.float32(1e-5):
            start, stop = min(start, y), y + 1
    return start, stop


@kernel
def _extremes(tile: np.ndarray) -> tuple[Any, Any]:
    """The least and greatest value. Positive floats sort as their bits do, and those compare as vectors."""
    bits = tile.view(np.int32)
    least, most = bits[0], bits[0]
    for i in range(len(bits)):
        least, most = min(least, bits[i]), max(most, bits[i])
    return np.int32(least).view(np.float32), np.int32(most).view(np.float32)


@leaf
def _cut(plane: np.ndarray, top: int, left: int, side: int, tile: np.ndarray) -> None:
    """Copy a square of `plane` to the flat `tile`, repeating the plane's border outside it."""
    height, width = plane.shape
    first, last = max(0, -left), min(side, width - left)
    for y in range(side):
        source, row = plane[min(max(top + y, 0), height - 1), left + first :], tile[y * side + first :]
        for x in range(side, side + TILE, _LINE):  # The next tile's rows lie too far apart for the CPU to foresee.
            _prefetch(source, x)  # type: ignore[call-arg]
        for x in range(last - first):
            row[x] = source[x]
        for x in range(first):
            tile[y * side + x] = source[0]
        for x in range(last - first, side - first):
            row[x] = source[last - first - 1]


@kernel
def _cut_doubled(plane: np.ndarray, top: int, left: int, side: int, tile: np.ndarray) -> None:
    """`_cut` from a plane of half the size."""
    half = side // 2 + 1
    square, wide = np.empty(half * half, np.float32), np.empty(2 * half, np.float32)
    _cut(plane, top // 2, left // 2, half, square)
    for y in range(side):
        source, doubled, row = square[(y + top % 2) // 2 * half :], wide[left % 2 :], tile[y * side :]
        for x in range(half):
            wide[2 * x] = wide[2 * x + 1] = source[x]
        for x in range(side):
            row[x] = doubled[x]


@kernel
def _ramp(inverse: float, start: float, slope: float) -> float:
    return min(max((start - inverse) * slope, _0), _1)


@leaf
def _weigh(shares: np.ndarray, inverse: np.ndarray, ramps: np.ndarray, out: np.ndarray, valid: np.ndarray) -> None:
    """The part of `shares` that is in a layer. The part that is at or behind it is added to `valid`."""
    start, slope, next_start, next_slope = ramps[0, 0], ramps[0, 1], ramps[1, 0], ramps[1, 1]
    for i in range(len(out)):
        share, here, behind = shares[i], _ramp(inverse[i], start, slope), _ramp(inverse[i], next_start, next_slope)
        out[i] = share * max(here - behind, _0)
        valid[i] += share * here


@leaf
def _reveal(fronts: np.ndarray, shares: np.ndarray, start: float, slope: float, out: np.ndarray) -> None:
    """The weight of the hidden samples: none unless the front is blurred and wholly nearer than the layer."""
    for i in range(len(out)):
        out[i] = _HIDDEN * shares[i] * shares[i] * (_1 - _ramp(fronts[i], start, slope))


@kernel
def _add_doubled(coarse: np.ndarray, top: int, left: int, clear: np.ndarray, tile: np.ndarray) -> None:
    """tile += clear * the next coarser level's planes, enlarged bilinearly."""
    side = TILE // 2 + 2
    square, wide = np.empty(side * side, np.float32), np.empty((side, TILE), np.float32)
    most, least = np.float32(0.75), np.float32(0.25)
    for plane in range(len(coarse)):
        _cut(coarse[plane], top // 2 - 1, left // 2 - 1, side, square)
        for y in range(side):
            source, row = square[y * side :], wide[y]
            for x in range(TILE // 2):
                row[2 * x] = most * source[x + 1] + least * source[x]
                row[2 * x + 1] = most * source[x + 1] + least * source[x + 2]
        for y in range(TILE):
            own, other = wide[y // 2 + 1], wide[y // 2 + 2 * (y % 2)]
            row, through = tile[plane, y * TILE :], clear[y * TILE :]
            for x in range(TILE):
                row[x] += through[x] * (most * own[x] + least * other[x])


@leaf
def _update_clear(opacity: np.ndarray, clear: np.ndarray) -> tuple[int, int]:
    """Set how much still shows through, and give the rows where anything does."""
    for i in range(_AREA):
        clear[i] = _1 - opacity[i] if opacity[i] < np.float32(0.999999) else _0
    return _rows_in_use(clear, TILE)


@leaf
def _mix(weights: np.ndarray, samples: np.ndarray, channel: int, part: slice, out: np.ndarray) -> None:
    """The weighted sum of a channel of the two or three samples."""
    front, back, total = weights[0][part], weights[1][part], out[part]
    near, far = samples[0, channel][part], samples[1, channel][part]
    for i in range(len(total)):
        total[i] = front[i] * near[i] + back[i] * far[i]
    if len(weights) > 2:
        add_product(weights[2][part], samples[2, channel][part], total)


@leaf
def _glow_as_gain(sample: np.ndarray, glow: np.ndarray) -> None:
    """Divide the glow by the sample's brightness, so that it can scale the colour and keep its hue."""
    red, green, blue = sample[0], sample[1], sample[2]
    for i in range(len(glow)):
        glow[i] /= max(red[i], green[i], blue[i], np.float32(1e-3))


@leaf
def _brighten(gain: np.ndarray, boost: float, shares: np.ndarray) -> None:
    for i in range(len(shares)):
        shares[i] *= _1 + boost * gain[i]


@kernel
def _load(
    cells: np.ndarray, hidden: np.ndarray, channel: int, square: tuple[int, int, int], divided: bool, out: np.ndarray
) -> None:
    """Cut a channel of each of the two or three samples in `out`. The one after the last is the inverse depth.

    `square` is the top, left and side. Unless some of its cells are `divided`, their back samples need not be read.
    """
    channels, front, back = (len(cells) - COLOURS) // 2, out[0, channel], out[1, channel]
    plane = COLOURS + channel if channel < channels else FRONT_INVERSE
    _cut(cells[plane], *square, front)
    if divided:
        _cut(cells[plane + (channels if channel < channels else 1)], *square, back)
    else:
        for i in range(len(front)):
            back[i] = front[i]
    if len(out) > 2 and hidden.shape[1:] == cells.shape[1:]:
        _cut(hidden[channel], *square, out[2, channel])
    elif len(out) > 2:
        _cut_doubled(hidden[channel], *square, out[2, channel])


@kernel
def composite(
    cells: np.ndarray,
    hidden: np.ndarray,
    layers: Layers,
    before: np.ndarray,
    behind: np.ndarray,
    top: int,
    start: int,
    out: np.ndarray,
) -> None:
    """Composite `before`, the layers and `behind` for a block of a level, from row `top` and column `start`.

    `before` and `behind` are results of the next coarser level. They and `hidden` may be empty. `out` is
    (planes, TILE, columns) and gets premultiplied RGB(A), then its opacity, then how much of that is left sharp.
    """
    ramps, boosts, ends, offsets, weights, reach = layers
    side, channels, colours = TILE + 2 * reach, (len(cells) - COLOURS) // 2, len(out) - 2
    count = side * side
    inverse, ones = channels, channels + 1  # The planes of a sample after its channels.
    samples, source = np.empty((3, channels + 2, count), np.float32), np.empty(2 * count, np.float32)
    shares, all_parts = np.empty((3, count), np.float32), np.empty((3, count), np.float32)
    light = np.empty((colours + 2, _AREA), np.float32)
    clear, gains, blurred = np.empty(_AREA, np.float32), np.empty(_AREA, np.float32), np.empty(_AREA, np.float32)
    opacity, valid, fronts = light[colours], np.empty(2 * count, np.float32), samples[0, inverse]
    for sample in range(3):
        samples[sample, ones].fill(1)

    for left in range(start, start + out.shape[2], TILE):
        light.fill(0)
        clear.fill(1)
        open_rows, y, x = (0, TILE), top - reach, left - reach
        if before.size:
            _add_doubled(before, top, left, clear, light)
            open_rows = _update_clear(opacity, clear)
        _cut(cells[FRONT_INVERSE], y, x, side, fronts)
        most = _extremes(fronts)[1]
        kinds = 3 if hidden.size and len(ramps) and _ramp(most, ramps[-1, 2, 0], ramps[-1, 2, 1]) < 1 else 2
        _load(cells, hidden, inverse, (y, x, side), True, samples[:kinds])
        least = min(_extremes(samples[1, inverse])[0], _extremes(samples[kinds - 1, inverse])[0])
        is_loaded, glows = False, False
        for layer in range(len(ramps)):
            ramp = ramps[layer]
            if open_rows[1] == 0 or least >= ramp[0, 0] or _ramp(most, ramp[1, 0], ramp[1, 1]) >= 1:
                continue
            if not is_loaded:
                is_loaded, front, back = True, shares[0], shares[1]
                _cut(cells[SHARE], y, x, side, front)
                for i in range(count):
                    back[i] = _1 - front[i]
                divided = _extremes(back)[1] > 0
                for channel in range(channels if boosts.max() > 0 else colours):
                    _load(cells, hidden, channel, (y, x, side), divided, samples[:kinds])
                for sample in range(kinds if boosts.max() > 0 else 0):
                    if _extremes(samples[sample, colours])[1] > 0:
                        glows = True
                    _glow_as_gain(samples[sample], samples[sample, colours])
            # Hidden samples count only in layers behind a blurred front.
            parts = all_parts[: kinds if _ramp(most, ramp[2, 0], ramp[2, 1]) < 1 else 2]
            if len(parts) == 3:
                _reveal(fronts, shares[0], ramp[2, 0], ramp[2, 1], shares[2])
            valid[:count].fill(0)
            for sample in range(len(parts)):
                _weigh(shares[sample], samples[sample, inverse], ramp, parts[sample], valid)
            _mix(parts, samples, ones, slice(0, count), source)
            used = _rows_in_use(source, side)
            first, last = max(used[0] - 2 * reach, open_rows[0]), min(used[1], open_rows[1])
            if first >= last:
                continue

            taps, strengths = offsets[ends[layer] : ends[layer + 1]], weights[ends[layer] : ends[layer + 1]]
            read, written = slice(first * side, (last + 2 * reach) * side), slice(first * TILE, last * TILE)
            gain, through = gains[written], clear[written]
            _blur(valid, side, taps, strengths, first, last, blurred)
            for i in range(len(gain)):
                gain[i] = through[i] / max(blurred[i], np.float32(1e-6))
            _blur(source, side, taps, strengths, first, last, blurred)
            add_product(gain, blurred, opacity[written])
            if len(taps) == 1:
                add_product(gain, blurred, light[colours + 1][written])
            for colour in range(colours - 1, -1, -1):
                if colour == 2 and glows:  # After a photo's alpha, which is not to be brightened.
                    for sample in range(len(parts)):
                        _brighten(samples[sample, colours][read], boosts[layer], parts[sample][read])
                _mix(parts, samples, colour, read, source)
                _blur(source, side, taps, strengths, first, last, blurred)
                add_product(gain, blurred, light[colour][written])
            open_rows = _update_clear(opacity, clear)
        if behind.size and open_rows[1]:
            _add_doubled(behind, top, left, clear, light)
        _paste(light, left - start, out)


@leaf
def _paste(tile: np.ndarray, left: int, out: np.ndarray) -> None:
    for plane in range(len(out)):
        for y in range(TILE):
            source, row = tile[plane, y * TILE :], out[plane, y, left:]
            for x in range(min(TILE, len(row))):
                row[x] = source[x]


@kernel
def finish(band: np.ndarray, cells: np.ndarray, top: int, left: int, rgba: np.ndarray) -> None:
    """Turn `composite`'s full-size rows into RGBA. Dividing by the opacity closes whatever gaps are left."""
    colours, width = len(band) - 2, band.shape[2]
    for y in range(len(rgba)):
        opacity, red, green, blue = band[colours, y], band[0, y], band[1, y], band[2, y]
        alpha, row = band[3, y], rgba[y].reshape(-1)  # Without an alpha plane this is the opacity, which gives 1.
        gaps = 0
        for x in range(width):
            scale = _1 / opacity[x]
            row[4 * x], row[4 * x + 1] = red[x] * scale, green[x] * scale
            row[4 * x + 2], row[4 * x + 3] = blue[x] * scale, alpha[x] * scale
            gaps += opacity[x] < np.float32(1e-4)
        for x in range(width if gaps else 0):
            if opacity[x] < np.float32(1e-4):  # A speck that no level took for its own stays as it was.
                for colour in range(4):
                    rgba[y, x, colour] = cells[COLOURS + colour, top + y, left + x] if colour < colours else _1
