"""Kernels that add solved moves to a float32 map of log depth on the grid, in one pass where NumPy takes three."""

from typing import Any

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from depthclick.core.geometry import FULL_WEIGHT, Patch
from depthclick.kernels import compiler
from depthclick.refine.guided.sweep import MASK, SPOT, spot

kernel = compiler(fastmath=True, error_model="numpy")


class Masks:
    """Influence masks by their addresses, so that one call adds hundreds: each call would wait for the interpreter."""

    def __init__(self, masks: list[Patch]) -> None:
        self._alive = [np.ascontiguousarray(mask.values, np.uint16) for mask in masks]
        rows = zip(self._alive, masks, strict=True)
        self.table = np.array([(values.ctypes.data, *mask.box[:2], *values.shape) for values, mask in rows], np.int64)


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    kind = types.CPointer(types.uint16)
    return kind(address), lambda context, builder, _, values: builder.inttoptr(values[0], context.get_value_type(kind))


@kernel
def _add_mask(canvas: np.ndarray, values: np.ndarray, left: int, top: int, scale: np.float32) -> None:
    for y in range(len(values)):
        out, weights = canvas[top + y, left:], values[y]
        for x in range(len(weights)):
            out[x] += scale * np.float32(weights[x])


@kernel
def _add_spot(
    canvas: np.ndarray, values: np.ndarray, left: int, top: int, scale: float, levels: np.ndarray, place: np.ndarray
) -> None:
    column, row, radius = int(place[0]), int(place[1]), int(place[3])
    start, stop = max(left, column - radius), min(left + values.shape[1], column + radius + 1)
    for y in range(max(top, row - radius), min(top + len(values), row + radius + 1)):
        out, weights, depths = canvas[y, start:], values[y - top, start - left :], levels[y, start:]
        for x in range(stop - start):
            out[x] += scale * weights[x] * spot(place, start + x, y, depths[x])


@kernel
def add_moves(
    canvas: np.ndarray, table: np.ndarray, moves: np.ndarray, levels: np.ndarray, places: np.ndarray, y0: int, y1: int
) -> None:
    """Add each end's mask and spot, times their (kinds, ends) `moves`, to the rows from `y0` up to `y1`.

    `table` is that of `Masks`, and the spots lie at `places` on a map of `levels`.
    """
    for end in range(len(table)):
        left, top = table[end, 1], table[end, 2]
        whole = carray(_pointer(table[end, 0]), (table[end, 3], table[end, 4]))  # type: ignore[call-arg]
        values, first = whole[max(y0 - top, 0) : max(y1 - top, 0)], max(y0, top)
        if moves[MASK, end]:
            _add_mask(canvas, values, left, first, np.float32(moves[MASK, end] / FULL_WEIGHT))
        if moves[SPOT, end]:
            _add_spot(canvas, values, left, first, moves[SPOT, end] / FULL_WEIGHT, levels, places[end])


@kernel
def add_ramp(canvas: np.ndarray, levels: np.ndarray, start: np.float32, stop: np.float32, amount: np.float32) -> None:
    """Add none of `amount` where `levels + canvas` is before `start`, and all of it behind `stop`."""
    slope = np.float32(1) / (stop - start)
    for y in range(len(canvas)):
        row, depths = canvas[y], levels[y]
        for x in range(len(row)):
            row[x] += amount * min(max((depths[x] + row[x] - start) * slope, np.float32(0)), np.float32(1))
