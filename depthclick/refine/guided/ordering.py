"""The stages for arrows and Same depth: reshaping their subjects, and then meeting them as ordering constraints."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from depthclick.core.geometry import Grid, Patch, window
from depthclick.core.resolved import Shape
from depthclick.parallel import in_bands
from depthclick.refine.guided.canvas import Masks, add_moves, add_ramp
from depthclick.refine.guided.clicks import Clicks
from depthclick.refine.guided.reporting import states_of
from depthclick.refine.guided.sweep import CHOOSE, MASK, MET, Outcome, Problem, sweep, wanted_gap
from depthclick.refine.guided.work import Items, Work, check_span

_SHORTEST_RAMP = 0.05  # log depth
_BEFORE_FAR = 0.1  # log depth kept between what was sent far and what arrows push towards it


def _lifts(shapes: list[Shape], grid: Grid) -> np.ndarray:
    correction = np.zeros(grid.size[::-1], np.float32)
    for shape in shapes:
        part = correction[window(shape.lift.box)]
        part += shape.influence.dense(grid.size)[window(shape.lift.box)] * (shape.lift.values - part)
    return correction


def reshape_subjects(items: Items, work: Work) -> None:
    if shapes := list(Clicks.of(items, work).shapes.values()):
        correction = work.base.remembered("shapes", shapes, lambda: _lifts(shapes, work.base.grid))
        work.solution = replace(work.solution, correction=correction)


def _problem(items: Items, clicks: Clicks, work: Work, log_depth: np.ndarray) -> Problem:
    levels = clicks.corrected(work.solution.correction)
    parted = np.diff((levels - clicks.levels).reshape(-1, 2))[:, 0]  # Flatten may have undone a shape
    amounts = [edit.amount for _, edit, _ in items]
    return Problem(
        clicks.weights,
        levels,
        np.column_stack([clicks.cells, log_depth[clicks.at], clicks.radii]),
        clicks.firsts,
        clicks.movers,
        clicks.ramps,
        clicks.stiffness,
        clicks.used & [index not in work.met for index, _, _ in items],
        np.array([CHOOSE if edit.gap is None else math.log1p(edit.gap) for _, edit, _ in items]),
        np.column_stack([clicks.least, np.minimum(clicks.gains, parted), amounts, clicks.steps]),
    )


def _ramp(problem: Problem, solved: Outcome, k: int, margins: tuple[float, float]) -> tuple[float, float]:
    """The log depths between which constraint k's ramp rises from 0 to 1."""
    near, far = solved.levels[2 * k : 2 * k + 2].tolist()
    if wanted_gap(problem, solved, k) < far - near:  # a shorter ramp would fold the background over the subject
        return near, far
    return near + margins[0], max(far - margins[1], near + margins[0] + _SHORTEST_RAMP)


def _solve(clicks: Clicks, problem: Problem, log_depth: np.ndarray) -> tuple[Outcome, np.ndarray]:
    """The outcome, and its change of log depth on the grid.

    A ramp goes by the depths that the constraints before it left, so that it spares what they brought forward.
    """
    solved, change, done = Outcome.before(problem), np.zeros_like(log_depth), 0
    drawn = np.zeros_like(solved.amounts)

    def draw(amounts: np.ndarray) -> None:
        moves = (amounts - drawn).reshape(3, -1)
        moves[MASK, problem.ramps] = 0
        in_bands(len(change), partial(add_moves, change, clicks.masks.table, moves, log_depth, problem.places))
        drawn[:] = amounts

    for k, ends in enumerate(clicks.ends):
        if ends.ramp:
            sweep(problem, solved, done, k)
            (start, stop), before = _ramp(problem, solved, k, ends.ramp), solved.amounts.copy()
            problem.weights[2 * k + 1] = ((solved.levels - start) / (stop - start)).clip(0, 1)
            if problem.weights[2 * k + 1, 2 * k + 1] < 0.5:  # earlier arrows turned its ends round, so no ramp can help
                problem.weights[2 * k + 1] = 0
            sweep(problem, solved, k, done := k + 1)
            if amount := solved.amounts[2 * k + 1]:
                draw(before)
                add_ramp(change, log_depth, np.float32(start), np.float32(stop), np.float32(amount))
    sweep(problem, solved, done, len(clicks.ends))
    draw(solved.amounts)
    return solved, change


def _far_after(far: np.ndarray, clicks: Clicks, count: int) -> np.ndarray:
    """What was sent far, with what the first `count` constraints gave the same depth."""
    for k in np.flatnonzero(~clicks.arrows[:count] & (far[clicks.at][1 : 2 * count : 2] > 0.5)):
        far = np.maximum(far, clicks.influences[2 * k].dense((far.shape[1], far.shape[0])))
    return far


def _farther(
    far: np.ndarray, clicks: Clicks, problem: Problem, solved: Outcome, log_depth: np.ndarray, change: np.ndarray
) -> np.ndarray:
    """Arrows may have pushed something past what was sent far, which then goes farther.

    A Same depth after the last of them is left out, or it would move its own target.
    """
    acted = clicks.arrows & problem.used & ((problem.gaps == CHOOSE) | (solved.wanted > solved.found + MET))
    count = np.flatnonzero(acted).max(initial=-1) + 1
    if not clicks.arrows[count:].all():
        change = _solve(clicks, problem._replace(used=problem.used & (np.arange(len(acted)) < count)), log_depth)[1]
    rest = (log_depth + change).max(where=_far_after(far, clicks, count) < 0.01, initial=-np.inf)
    return np.asarray(_far_after(far, clicks, len(acted)) * np.float32(max(0, rest + _BEFORE_FAR - log_depth.max())))


def meet_constraints(items: Items, work: Work) -> None:
    clicks, log_depth = Clicks.of(items, work), work.log_depth
    problem = _problem(items, clicks, work, log_depth)
    solved, change = _solve(clicks, problem, log_depth)
    states = states_of(items, clicks, solved, work.met)
    work.states |= {index: states[index] for index, _, ends in items if not ends.joint}
    short = np.flatnonzero((problem.gaps > 0) & (solved.found < problem.gaps - MET) & problem.used)
    work.acted = {items[k][0]: solved.found[k] for k in short}
    if not (solved.amounts.any() or clicks.shapes):
        return
    levels = solved.levels
    check_span(change, levels)
    targets = np.column_stack([np.zeros_like(clicks.arrows), ~clicks.arrows]).ravel()
    if work.far is not None:
        farther = _farther(work.far, clicks, problem, solved, log_depth, change)
        change, levels = change + farther, levels + farther[clicks.at]
    pinned = np.flatnonzero(((solved.touched | (problem.gaps == CHOOSE)) & problem.used).repeat(2) & ~targets)
    anchors = {clicks.pixels[end]: level for end, level in zip(pinned.tolist(), levels[pinned].tolist(), strict=True)}
    before = work.solution.correction
    work.solution = replace(work.solution, correction=change if before is None else change + before, anchors=anchors)


def compile_kernels() -> None:
    """Solve something small, so that numba has the kernels on disk before the first arrow."""
    ones, flags, places, whole = np.ones(2), np.ones(2, bool), np.ones((2, 4)), np.ones((1, 1), np.uint16)
    weights, canvas, one = np.eye(2, dtype=np.float32), np.zeros((1, 1), np.float32), np.float32(1)
    problem = Problem(weights, ones, places, np.arange(2), flags, ~flags, ones, flags[:1], ones[:1], np.ones((1, 4)))
    sweep(problem, Outcome.before(problem), 0, 1)
    wanted_gap(problem, Outcome.before(problem), 0)
    masks = Masks([Patch((0, 0, 1, 1), whole)])
    add_moves(canvas, masks.table, np.ones((3, 1)), canvas, places, 0, 1)
    add_ramp(canvas, canvas, -one, one, one)
