"""Meeting ordering constraints one after another, each by the least change that keeps the earlier ones.

A constraint that is already met therefore changes nothing. Constraint k has ends 2k (near) and 2k + 1 (far), and is a
row of +1 and -1 at those ends. Each end offers three unknowns: its influence mask, a spot of that mask around the
click, and the clicked pixel. Unknown `kind * ends + end` is the change of log depth of one of those.
"""

from typing import NamedTuple

import numpy as np

from depthclick.kernels import compiler
from depthclick.refine.guided.admm import solve

MASK, SPOT, PIXEL = range(3)
CHOOSE = -1.0  # in place of a gap
MET = 1e-4  # log depth by which a constraint may fall short

# L1 weights make things give way in turn, and leave the rest at exactly zero: the end that is meant to move, then what
# earlier arrows tie to it, the other end, a spot, a pixel, and last the new constraint itself.
_FOLLOWER, _OTHER_END, _SPOT, _PIXEL, _UNMET, _HARD = 0.1, 4.0, 12.0, 60.0, 1e4, 1e9
_CROWDING = 1.0  # added to a follower's weight for each other thing's click under its mask
_BROKEN = 2e-6
_FIRST_ROWS = 6  # how many broken constraints join a problem at once; the number then doubles
_SPOT_DEPTH = 0.2  # the difference of log depth at which a spot ends

_IN_ORDER = 0.02  # log depth, as are the next two
_GAINED = 0.1  # where reshaping a subject separates the ends by this much, it was what the arrow asked for
_FURTHEST = 3.0  # once ends have drifted this far, chosen steps shrink, so that hundreds of them fit in a map

kernel, leaf = compiler(), compiler(fastmath=True, error_model="numpy", allocates=False)


class Problem(NamedTuple):
    """Arrays with an entry for each end (E) or each constraint (N). Depths and gaps are in log depth."""

    weights: np.ndarray  # (E, E) float32: [a, b] is end a's influence mask at end b
    levels: np.ndarray  # (E,) the depth before any constraint
    places: np.ndarray  # (E, 4): the cell's x and y, the depth at that cell, and the radius of its spot
    pixels: np.ndarray  # (E,) int64, equal for ends on one pixel
    movers: np.ndarray  # (E,) bool: whether the end is meant to move
    ramps: np.ndarray  # (E,) bool: whether its mask is a ramp in depth, which moves at its own turn or not at all
    stiffness: np.ndarray  # (E,)
    used: np.ndarray  # (N,) bool: False leaves a constraint out
    gaps: np.ndarray  # (N,): 0 makes the ends equal and holds the far one still
    choices: np.ndarray  # (N, 4): for a gap of CHOOSE, the least one, what reshaping gained, the amount, and a step


class Outcome(NamedTuple):
    amounts: np.ndarray  # (3 * E,) of the unknowns
    levels: np.ndarray  # (E,) the solved depth
    moved: np.ndarray  # (E,) bool: whether an end's own mask moved at its turn
    touched: np.ndarray  # (N,) bool: whether the constraint acted, or a later one moved its ends
    found: np.ndarray  # (N,) the gap that it met with at its turn
    wanted: np.ndarray  # (N,) the gap that it asked for
    kept: np.ndarray  # (N,) the gap that it reached, which later ones keep
    blockers: np.ndarray  # (N,) an earlier constraint that left it only a spot or less to move, or -1

    @staticmethod
    def before(problem: Problem) -> "Outcome":
        ends, count = len(problem.levels), len(problem.gaps)
        flags, (found, wanted, kept) = (np.zeros(ends, bool), np.zeros(count, bool)), np.zeros((3, count))
        return Outcome(np.zeros(3 * ends), problem.levels.copy(), *flags, found, wanted, kept, np.full(count, -1))


@leaf
def spot(place: np.ndarray, x: float, y: float, level: float) -> float:
    """The weight of the spot at a `place` at a cell, which fades with distance and with the difference in depth."""
    across = 1 - ((x - place[0]) ** 2 + (y - place[1]) ** 2) / place[3] ** 2
    deep = 1 - ((level - place[2]) / _SPOT_DEPTH) ** 2
    return float((max(across, 0.0) * max(deep, 0.0)) ** 2)


@leaf
def _add_effect(problem: Problem, unknown: int, amount: float, shifts: np.ndarray, first: int, last: int) -> None:
    """Add what an unknown does at the ends from `first` up to `last` to `shifts`."""
    kind, end = divmod(unknown, len(problem.levels))
    weights, places, pixels = problem.weights[end], problem.places, problem.pixels
    if kind == MASK:
        for at in range(np.uint64(first), np.uint64(last)):  # a signed index would keep the loop from being vectorised
            shifts[at] += amount * weights[at]
    elif kind == SPOT:
        for at in range(first, last):
            if weights[at]:
                shifts[at] += amount * weights[at] * spot(places[end], places[at, 0], places[at, 1], places[at, 2])
    else:
        for at in range(first, last):
            shifts[at] += amount * (pixels[at] == pixels[end])


@leaf
def _follower_weight(problem: Problem, end: int, known: int) -> float:
    """The L1 weight of moving an earlier end's mask, among the first `known` ends."""
    weight, weights = _FOLLOWER if problem.movers[end] else _OTHER_END, problem.weights
    for at in range(known):
        if weights[end, at] > 0.1 and (weights[end, at] < 0.98 or weights[at, end] < 0.98):
            weight += _CROWDING
            if weight > _SPOT:
                break
    return weight


@leaf
def _offer(problem: Problem, own: int, unknown: int, weight: float, l1: np.ndarray, scratch: np.ndarray) -> None:
    """Let an unknown move for constraint `own`, unless that would move the target of a Same depth."""
    target = 2 * own + 1
    scratch[target] = 0
    _add_effect(problem, unknown, 1.0, scratch, target, target + 1)
    if l1[unknown] < 0 and (problem.gaps[own] or not scratch[target]):
        l1[unknown] = weight


@kernel
def _offer_pixels(problem: Problem, rows: list[int], l1: np.ndarray, scratch: np.ndarray) -> None:
    """Moving one pixel can break only the constraints that share it, so only those chains need offer theirs."""
    start, pixels = PIXEL * len(problem.levels), problem.pixels
    growing = True
    while growing:
        growing = False
        for row in rows:
            for end in range(2 * row, 2 * row + (2 if problem.gaps[row] else 1)):
                unknown = start + pixels[end]
                if l1[unknown] < 0 and (row == rows[0] or l1[start + pixels[end ^ 1]] >= 0):
                    _offer(problem, rows[0], unknown, _PIXEL, l1, scratch)
                    growing |= l1[unknown] >= 0


@kernel
def _solved(
    problem: Problem, state: Outcome, rows: list[int], unknowns: np.ndarray, l1: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """The least change of `unknowns` that meets the first of `rows` exactly and keeps the others."""
    count, levels, scratch = len(unknowns), state.levels, np.zeros(len(state.levels))
    stiffness, matrix = np.ones(count), np.zeros((len(rows), count))
    lower, upper, weights = np.zeros(count + len(rows)), np.zeros(count + len(rows)), np.zeros(count + len(rows))
    for index, row in enumerate(rows):
        slack, at = levels[2 * row + 1] - levels[2 * row] - state.kept[row], count + index
        if index == 0:
            lower[at], upper[at], weights[at] = slack, slack, _UNMET
        else:
            weights[at] = _HARD
            if problem.gaps[row]:
                lower[at], upper[at] = -_HARD, max(slack, 0.0)
        for column in range(count):
            scratch[2 * row] = scratch[2 * row + 1] = 0
            _add_effect(problem, unknowns[column], 1.0, scratch, 2 * row, 2 * row + 2)
            matrix[index, column] = scratch[2 * row] - scratch[2 * row + 1]
    for column in range(count):
        weights[column] = l1[unknowns[column]]
        # A large move has a large quadratic cost, which must not outbid the order of giving way.
        stiffness[column] = problem.stiffness[unknowns[column] % len(levels)] / max(1.0, 2 * abs(upper[count]))
    return solve(stiffness, matrix, lower, upper, weights, y[: len(rows)])


@kernel
def _add_broken(problem: Problem, state: Outcome, shifts: np.ndarray, rows: list[int]) -> None:
    """Append the earlier constraints that `shifts` would break most."""
    misses = np.zeros(rows[0] + 1)
    for row in range(rows[0]):
        closing = shifts[2 * row] - shifts[2 * row + 1]
        slack = max(state.levels[2 * row + 1] - state.levels[2 * row] - state.kept[row], 0.0)
        misses[row] = problem.used[row] * (closing - slack if problem.gaps[row] else abs(closing))
    for row in rows:
        misses[row] = 0
    for _ in range(max(_FIRST_ROWS, len(rows))):
        worst = rows[0]
        for row in range(rows[0]):
            worst = row if misses[row] > misses[worst] else worst
        if misses[worst] < _BROKEN:
            return
        rows.append(worst)
        misses[worst] = 0


@kernel
def _meet(problem: Problem, state: Outcome, own: int) -> None:
    """Meet one constraint. Earlier ones join its problem only once a solution would break them."""
    ends, known = len(problem.levels), 2 * own + 2
    l1, shifts, rows = np.full(3 * ends, -1.0), np.zeros(ends), [own]  # an unknown with a negative weight is fixed
    multipliers = np.zeros(own + 1)
    for end in range(2 * own, known):
        _offer(problem, own, end, 0.0 if problem.movers[end] else _OTHER_END, l1, shifts)
        if not problem.ramps[end]:
            _offer(problem, own, SPOT * ends + end, _SPOT if problem.movers[end] else _SPOT + _OTHER_END, l1, shifts)
    while True:
        _offer_pixels(problem, rows, l1, shifts)
        unknowns = np.nonzero(l1 >= 0)[0]
        amounts = _solved(problem, state, rows, unknowns, l1, multipliers)
        shifts[:] = 0
        for moving in np.nonzero(amounts)[0]:
            _add_effect(problem, unknowns[moving], amounts[moving], shifts, 0, ends)
        count = len(rows)
        _add_broken(problem, state, shifts, rows)
        if len(rows) == count:
            break
        for index in range(count, len(rows)):
            for end in range(2 * rows[index], 2 * rows[index] + (2 if problem.gaps[rows[index]] else 1)):
                weight = _follower_weight(problem, end, known)
                if weight < _SPOT and not problem.ramps[end]:
                    _offer(problem, own, end, weight, l1, shifts)
    local = False
    for column in range(len(unknowns)):
        unknown = unknowns[column]
        state.amounts[unknown] += amounts[column]
        if abs(amounts[column]) > MET:
            local |= unknown >= ends
            if 2 * own <= unknown < known:
                state.moved[unknown] = True
    for end in range(ends):
        state.levels[end] += shifts[end]
    for row in range(own + 1):
        state.touched[row] |= (shifts[2 * row] != 0) | (shifts[2 * row + 1] != 0)
    reached = state.levels[known - 1] - state.levels[known - 2]
    if len(rows) > 1 and (local or abs(reached - state.wanted[own]) > MET):
        state.blockers[own] = rows[1]
    state.kept[own] = min(reached, state.wanted[own])


@leaf
def wanted_gap(problem: Problem, state: Outcome, own: int) -> float:
    """The gap that a constraint asks for when its turn has come."""
    if problem.gaps[own] != CHOOSE:
        return float(problem.gaps[own])
    least, gained, amount = problem.choices[own, 0], problem.choices[own, 1], problem.choices[own, 2]
    found = state.levels[2 * own + 1] - state.levels[2 * own]
    if found - gained >= _IN_ORDER and gained <= _GAINED:
        drift = 0.0
        for end in range(2 * own + 2):
            drift = max(drift, abs(state.levels[end] - problem.levels[end]))
        found += problem.choices[own, 3] * min(max(2 - drift / _FURTHEST, 0.0), 1.0)
    return float(amount * max(found, least))


@kernel
def sweep(problem: Problem, state: Outcome, first: int, last: int) -> None:
    """Meet the constraints from `first` up to `last`, and bring `state` up to date."""
    for own in range(first, last):
        found, gap = state.levels[2 * own + 1] - state.levels[2 * own], wanted_gap(problem, state, own)
        state.found[own], state.wanted[own], state.kept[own] = found, gap, gap
        if problem.used[own] and (gap - found if problem.gaps[own] > 0 else abs(gap - found)) > MET:
            _meet(problem, state, own)
