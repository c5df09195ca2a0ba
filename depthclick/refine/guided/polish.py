"""Finishing an ADMM solve exactly, as OSQP's polishing does. Where arrows crowd, ADMM needs thousands of steps.

Given multipliers y of the rows, the best unknowns are cᵢ = -soft(aᵢᵀy, wᵢ) / qᵢ. The dual is then concave and
piecewise quadratic, with the gradient Ac - b, and Newton's steps on the rows that bind reach its top in a few turns.
"""

import numpy as np

from depthclick.kernels import compiler

TOLERANCE = 1e-7
_MAX_TURNS = 500
_ENDLESS = 1e30  # fastmath has no infinity
# A row gives way by this much for each unit of its multiplier. That keeps the steps finite where rows outnumber the
# unknowns that move, and a mask's faint fringe from serving as a lever.
_COMPLIANCE = 1e-8

kernel = compiler(fastmath=True, error_model="numpy")
leaf = compiler(fastmath=True, error_model="numpy", allocates=False)


@leaf
def invert(matrix: np.ndarray) -> None:
    """In place, by Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix."""
    for i in range(len(matrix)):
        scale, matrix[i, i] = 1 / matrix[i, i], 1
        for j in range(len(matrix)):
            matrix[i, j] *= scale
        for other in range(len(matrix)):
            if other != i and matrix[other, i]:
                factor, matrix[other, i] = matrix[other, i], 0
                for j in range(len(matrix)):
                    matrix[other, j] -= factor * matrix[i, j]


@kernel
def _newton(
    stiffness: np.ndarray, rows: np.ndarray, c: np.ndarray, misses: np.ndarray, free: np.ndarray, out: np.ndarray
) -> None:
    """The change of the `free` multipliers that would leave their rows no miss, if the same unknowns moved."""
    hessian, column = np.zeros((len(free), len(free))), np.empty(len(free))
    for i in range(len(c)):
        if c[i]:
            for a in range(len(free)):
                column[a] = rows[free[a], i]
            for a in range(len(free)):
                scale = column[a] / stiffness[i]
                for b in range(len(free) if scale else 0):
                    hessian[a, b] += scale * column[b]
    for a in range(len(free)):
        hessian[a, a] += _COMPLIANCE
    invert(hessian)
    for a in range(len(free)):
        out[a] = 0
        for b in range(len(free)):
            out[a] += hessian[a, b] * misses[free[b]]


@leaf
def _line_search(
    stiffness: np.ndarray,
    l1: np.ndarray,
    pulls: np.ndarray,
    rates: np.ndarray,
    slope: float,
    give: float,
    longest: float,
) -> float:
    """Where the dual's `slope` falls to 0, while each unknown's pull aᵢᵀy changes at its rate.

    `give` is the curvature that the rows' compliance adds.
    """
    at = 0.0
    while at < longest:
        until, curvature = longest, give
        for i in range(len(pulls)):
            if rates[i]:
                # Between these two, the unknown's L1 weight holds it at zero.
                middle, half = -pulls[i] / rates[i], l1[i] / abs(rates[i])
                if at < middle - half:
                    until = min(until, middle - half)
                elif at < middle + half:
                    until = min(until, middle + half)
                    continue
                curvature += rates[i] * rates[i] / stiffness[i]
        if slope <= curvature * (until - at):
            return at + slope / curvature if slope > 0 else at
        slope, at = slope - curvature * (until - at), until
    return longest


@kernel
def polished(
    stiffness: np.ndarray, rows: np.ndarray, l1: np.ndarray, bounds: np.ndarray, limits: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """The optimal c, from a guess `y` at the multipliers. Row j asks for `bounds[j]`, with yⱼ within `limits[j]`."""
    size, count = rows.shape
    c, pulls, rates = np.zeros(count), np.zeros(count), np.zeros(count)
    misses, step, free = np.zeros(size), np.zeros(size), np.zeros(size, np.int64)
    for _ in range(_MAX_TURNS):
        pulls[:] = 0
        for row in range(size):
            for i in range(count if y[row] else 0):
                pulls[i] += y[row] * rows[row, i]
        for i in range(count):
            c[i] = (min(max(pulls[i], -l1[i]), l1[i]) - pulls[i]) / stiffness[i]
        freed, unsettled, worst, most = 0, False, -1, TOLERANCE
        for row in range(size):
            miss = -bounds[row] - _COMPLIANCE * y[row]
            for i in range(count):
                miss += rows[row, i] * c[i]
            misses[row] = miss
            if limits[row, 0] < y[row] < limits[row, 1]:
                free[freed], freed, unsettled = row, freed + 1, unsettled or abs(miss) > TOLERANCE
            elif abs(miss) > most and y[row] != limits[row, int(miss > 0)]:
                worst, most = row, abs(miss)
        if not unsettled:
            if worst < 0:
                break
            free[freed], freed = worst, freed + 1
        _newton(stiffness, rows, c, misses, free[:freed], step)
        rates[:] = 0
        slope, give, longest, blocking = 0.0, 0.0, _ENDLESS, 0
        for a in range(freed):
            row = free[a]
            slope, give = slope + step[a] * misses[row], give + _COMPLIANCE * step[a] ** 2
            for i in range(count):
                rates[i] += step[a] * rows[row, i]
            room = (limits[row, int(step[a] > 0)] - y[row]) / step[a] if step[a] else _ENDLESS
            if room < longest:
                longest, blocking = room, a
        length = _line_search(stiffness, l1, pulls, rates, slope, give, longest)
        for a in range(freed):
            y[free[a]] = min(max(y[free[a]] + length * step[a], limits[free[a], 0]), limits[free[a], 1])
        if length == longest:
            y[free[blocking]] = limits[free[blocking], int(step[blocking] > 0)]
    return c
