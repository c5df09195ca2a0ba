"""The guided refiner's solver: ADMM on the paper's Eq. 1, with the correction in the span of a few influence masks.

    minimise  Σ ½qᵢcᵢ² + Σ wᵢ|cᵢ|   subject to   lower ≤ Ac ≤ upper

With K = [I; A], z = Kc and the scaled multiplier u, one step is

    c = (Q + ρKᵀK)⁻¹ ρKᵀ(z - u)
    z = prox(Kc + u)        soft thresholding on the rows of I, clipping on the rows of A
    u = u + Kc - z          the paper's ascent, with τ = ρ

Both kinds of row have an L1 weight on their distance from an interval, so they share one prox. A problem has about ten
unknowns, so plain compiled loops beat any library's calls. The steps find roughly which rows bind and how hard, and
`polish` takes those multipliers to the exact optimum.
"""

import numpy as np

from depthclick.kernels import compiler
from depthclick.refine.guided.polish import TOLERANCE, invert, polished

_STEPS = 15
_RELAXATION = 1.6

kernel = compiler(fastmath=True)


@kernel
def _inverse(stiffness: np.ndarray, rows: np.ndarray, rho: float) -> np.ndarray:
    """(Q / ρ + KᵀK)⁻¹."""
    count = len(stiffness)
    matrix = np.zeros((count, count))
    for i in range(count):
        matrix[i, i] = stiffness[i] / rho + 1
        for row in range(len(rows)):
            for j in range(count if rows[row, i] else 0):
                matrix[i, j] += rows[row, i] * rows[row, j]
    invert(matrix)
    return matrix


@kernel
def _pull(rows: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Kᵀ values."""
    count = len(out)
    for i in range(count):
        out[i] = values[i]
    for row in range(len(rows)):
        for i in range(count):
            out[i] += rows[row, i] * values[count + row]


@kernel
def multipliers(
    stiffness: np.ndarray, rows: np.ndarray, lower: np.ndarray, upper: np.ndarray, l1: np.ndarray, steps: int
) -> np.ndarray:
    """The multipliers ρu of A's rows after some steps from zero. The arguments are as for `solve`."""
    count, size = len(stiffness), len(l1)
    z, u, reflected, image = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    pulled = np.zeros(count)
    rho = 1.0 if len(rows) == 1 else 10.0
    inverse = _inverse(stiffness, rows, rho)
    for _ in range(steps):
        _pull(rows, reflected, pulled)
        for i in range(count):
            total = 0.0
            for j in range(count):
                total += inverse[i, j] * pulled[j]
            image[i] = total
        for row in range(len(rows)):
            total = 0.0
            for j in range(count):
                total += rows[row, j] * image[j]
            image[count + row] = total
        for i in range(size):
            v = _RELAXATION * image[i] + (1 - _RELAXATION) * z[i] + u[i]
            u[i] = min(max(v - min(max(v, lower[i]), upper[i]), -l1[i] / rho), l1[i] / rho)
            z[i] = v - u[i]
            reflected[i] = z[i] - u[i]
    return rho * u[count:]


@kernel
def solve(
    stiffness: np.ndarray, rows: np.ndarray, lower: np.ndarray, upper: np.ndarray, l1: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """The optimal c, for q = `stiffness` (n,) and A = `rows` (m, n).

    `lower`, `upper` and `l1` are finite and (n + m,), for the rows of K. The first n intervals are [0, 0]. Each of the
    others is a point, or has a lower end that is never reached. `y` (m,) receives the multipliers of A's rows. If it
    holds those of a similar problem in place of zeros, they spare the ADMM steps.
    """
    count = len(stiffness)
    if not y.any():
        y[:] = multipliers(stiffness, rows, lower, upper, l1, _STEPS)
    limits = np.empty((len(rows), 2))
    for row in range(len(rows)):
        at = count + row
        limits[row, 0], limits[row, 1] = -l1[at] if lower[at] == upper[at] else 0.0, l1[at]
        y[row] = min(max(y[row], limits[row, 0]), limits[row, 1])
    c = polished(stiffness, rows, l1, upper[count:], limits, y)
    for i in range(count):
        c[i] = c[i] if abs(c[i]) > TOLERANCE else 0
    return c
