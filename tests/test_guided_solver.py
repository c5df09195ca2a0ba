"""The guided refiner's kernels, against OSQP and against plain NumPy."""

import itertools

import numpy as np
import osqp
import pytest
from scipy import sparse

from depthclick.core.geometry import FULL_WEIGHT, Patch
from depthclick.refine.guided import admm, canvas, sweep

HARD = 1e9


def osqp_optimum(stiffness, l1, rows, lower, upper):
    """With t ≥ |c| as extra unknowns, the L1 term is linear."""
    count = len(l1)
    eye, zeros = np.eye(count), np.zeros(count)
    solver = osqp.OSQP()
    solver.setup(
        sparse.csc_matrix(np.diag(np.append(stiffness, zeros))),
        np.concatenate([zeros, l1]),
        sparse.csc_matrix(np.block([[rows, 0 * rows], [eye, -eye], [-eye, -eye]])),
        np.concatenate([lower, np.full(2 * count, -np.inf)]),
        np.concatenate([upper, zeros, zeros]),
        eps_abs=1e-9,
        eps_rel=1e-9,
        max_iter=200_000,
        verbose=False,
    )
    return solver.solve(raise_error=True).x[:count]


@pytest.mark.parametrize("seed", range(12))
def test_optimum_matches_osqp(seed, unknowns=12, constraints=8):
    rng = np.random.default_rng(seed)
    stiffness, l1 = rng.uniform(0.2, 1, unknowns), rng.choice([0, 4.0, 60.0], unknowns)
    rows = rng.uniform(-1, 1, (constraints, unknowns)) * (rng.random((constraints, unknowns)) < 0.5)
    upper = rows @ rng.normal(0, 0.3, unknowns)  # so that some point is feasible
    lower = np.where(rng.random(constraints) < 0.25, upper, -HARD)
    zeros, weights = np.zeros(unknowns), np.append(l1, np.full(constraints, HARD))
    problem = stiffness, rows, np.append(zeros, lower), np.append(zeros, upper), weights
    optimum = osqp_optimum(stiffness, l1, rows, lower, upper)
    for start in 0.0, 0.7:  # from nothing, and from the multipliers of some other problem
        np.testing.assert_allclose(admm.solve(*problem, np.full(len(problem[1]), start)), optimum, atol=1e-4)
    # Given enough steps, ADMM gets there with no polishing.
    pull = rows.T @ admm.multipliers(*problem, 100_000)
    np.testing.assert_allclose((pull.clip(-l1, l1) - pull) / stiffness, optimum, atol=1e-4)


def test_the_canvas_kernels_match_numpy():
    rng = np.random.default_rng(0)
    levels, values = rng.uniform(0, 0.3, (30, 40)).astype(np.float32), rng.integers(0, 999, (20, 25), np.uint16)
    mask, (y, x) = np.pad(values, ((4, 6), (7, 8))), np.indices(levels.shape)
    spot = ((1 - ((x - 12) ** 2 + (y - 9) ** 2) / 64).clip(0) * (1 - ((levels - 0.1) / 0.2) ** 2).clip(0)) ** 2
    expected = 1e-4 * mask + 2e-4 * mask * spot
    expected += 0.5 * ((levels + expected - 0.1) / 0.2).clip(0, 1)
    ours = np.zeros_like(levels)
    masks, moves = canvas.Masks([Patch((7, 4, 32, 24), np.asfortranarray(values))]), np.array([[1e-4], [2e-4], [9]])
    for band in itertools.pairwise((0, 3, 10, 26, 30)):
        canvas.add_moves(ours, masks.table, moves * FULL_WEIGHT, levels, np.array([[12, 9, 0.1, 8]]), *band)
    canvas.add_ramp(ours, levels, *np.float32([0.1, 0.3, 0.5]))
    np.testing.assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_sweep_matches_a_plain_one(seed, objects=6, count=15):
    """Where whole objects are put in one order by their near ends, each just pushes those before it along."""
    rng, gap = np.random.default_rng(seed), 0.1
    owners = np.sort([rng.choice(objects, 2, replace=False) for _ in range(count)])
    depths = rng.uniform(0, 0.3, objects)
    ends, near = owners.ravel(), np.arange(2 * count) % 2 == 0
    problem = sweep.Problem(
        weights=(ends[:, None] == ends).astype(np.float32),
        levels=depths[ends],
        places=np.column_stack([100.0 * np.arange(2 * count), 0 * ends, depths[ends], 1 + 0 * ends]),
        pixels=np.arange(2 * count),
        movers=near,
        ramps=np.zeros(2 * count, bool),
        stiffness=np.ones(2 * count),
        used=np.ones(count, bool),
        gaps=np.full(count, gap),
        choices=np.ones((count, 4)),
    )
    solved = sweep.Outcome.before(problem)
    sweep.sweep(problem, solved, 0, count)
    for first, second in owners.tolist() * objects:
        depths[first] = min(depths[first], depths[second] - gap)
    np.testing.assert_allclose(solved.levels, depths[ends], atol=1e-3)
