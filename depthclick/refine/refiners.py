"""The refiners, in one table. Each imports its solver only when it solves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from depthclick.core.checks import Point
from depthclick.core.document import Settings
from depthclick.core.edits import Arrow, Edit, EditState
from depthclick.core.resolved import Resolved
from depthclick.core.solution import Solution
from depthclick.errors import DepthclickError
from depthclick.refine.masks import anchor_masks, superpixel_masks
from depthclick.refine.refined import Refined
from depthclick.refine.views import Base
from depthclick.resources import MODELS

if TYPE_CHECKING:
    import torch

Item = tuple[int, Edit, Resolved]  # an edit with its index in the user's list
Confidence = Callable[[Point], float]  # how far the base is to be trusted around a point, from 0 to 1
Answer = tuple[Solution, dict[int, EditState]]


class Refiner(Protocol):
    needs_regions: bool

    def refusal(self, edit: Edit) -> str | None:
        """Why it cannot apply this kind of edit, if it cannot."""

    def solve(self, items: list[Item], base: Base, device: "torch.device", confidence: Confidence) -> Answer:
        """The solution, and a state for each item's index."""

    def masks(self, arrows: Sequence[Arrow], base: Base) -> np.ndarray:
        """The arrows' ±1 masks in one int8 picture on the working grid."""


class Guided:
    needs_regions = True

    def refusal(self, edit: Edit) -> str | None:
        return None

    def solve(self, items: list[Item], base: Base, device: "torch.device", confidence: Confidence) -> Answer:
        from depthclick.refine.guided.solving import solve_guided

        return solve_guided(items, base, confidence)

    def masks(self, arrows: Sequence[Arrow], base: Base) -> np.ndarray:
        return anchor_masks(list(arrows), base.grid)


@dataclass(frozen=True)
class Paper:
    weights: Path | None = None  # in place of the current ones
    needs_regions = False

    def refusal(self, edit: Edit) -> str | None:
        if isinstance(edit, Arrow):
            return None
        return f"The paper refiner takes only arrows, not {type(edit).__name__}: use guided."

    def solve(self, items: list[Item], base: Base, device: "torch.device", confidence: Confidence) -> Answer:
        from depthclick.refine.paper import refine_paper

        arrows = {index: edit for index, edit, _ in items if isinstance(edit, Arrow)}
        masks = superpixel_masks(list(arrows.values()), base.grid, base.superpixels)
        depth = refine_paper(base.depth, masks, device, self.weights)
        solution = Solution(correction=np.log(depth / base.depth))
        refined, held = Refined(base, solution), EditState("holds", "holds", moves="both")
        missed = replace(held, status="does not hold", message="does not hold after the paper's five steps")
        return solution, {
            index: held if refined.at(base.grid.pixel(arrow.near)) < refined.at(base.grid.pixel(arrow.far)) else missed
            for index, arrow in arrows.items()
        }

    def masks(self, arrows: Sequence[Arrow], base: Base) -> np.ndarray:
        return np.sign(superpixel_masks(list(arrows), base.grid, base.superpixels).sum(0)).astype(np.int8)


_GUIDED, _FIRST_PAPER = Guided(), Paper(MODELS / "admm-format-1.safetensors")
REFINERS: dict[str, Refiner] = {"auto": _GUIDED, "guided": _GUIDED, "paper": Paper()}


def refiner_named(name: str) -> Refiner:
    if name not in REFINERS:
        raise DepthclickError(f"Unknown refiner {name!r}: use {', '.join(REFINERS)}.")
    return REFINERS[name]


def refiner_of(settings: Settings) -> Refiner:
    refiner = refiner_named(settings.refiner)
    return _FIRST_PAPER if settings.first_admm and isinstance(refiner, Paper) else refiner
