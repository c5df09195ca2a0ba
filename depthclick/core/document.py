"""All that a user made, as one frozen value. Undo, autosave, saving and every export take it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from depthclick.core.depth import DepthMap
from depthclick.core.edits import MAX_EDITS, Edit
from depthclick.core.focus import Focus
from depthclick.core.inserts import Insert
from depthclick.core.lens import Lens
from depthclick.core.photo import Photo
from depthclick.core.resolved import Resolved
from depthclick.core.solution import Solution
from depthclick.core.storable import storable
from depthclick.core.units import Units
from depthclick.errors import DepthclickError

Item = Edit | Insert


@dataclass(frozen=True, eq=False)
class Step:
    """An edit with what was found for it. It has neither `resolved` nor `failure` until it is first solved.

    `mattes` maps each matte's path to its uint8 (h, w) pixels as they were first read, so the file is free to change.
    """

    edit: Edit
    resolved: Resolved | None = None
    mattes: Mapping[str, np.ndarray] = field(default_factory=dict)
    failure: str | None = None

    def changed(self, edit: Edit) -> "Step":
        """Keeps whatever the change leaves true. An edit that failed is tried again."""
        same = edit.unadjusted() == self.edit.unadjusted()
        mattes = {path: pixels for path, pixels in self.mattes.items() if path in edit.mattes}
        return Step(edit, self.resolved if same else None, mattes)


@storable
@dataclass(frozen=True)
class Settings:
    """`model` and `quality` are as the user asked; `model` is "" for a base that no network estimated.

    `network` is the one that Detail edits use. `motion` is how far the nearest and the farthest slide apart in 3D
    views, as a share of the longer side. `first_admm` keeps the paper's refiner on the weights that format 1 defines.
    """

    model: str = ""
    quality: str = "standard"
    network: str = "auto"
    refiner: str = "auto"
    motion: float = 0.02
    first_admm: bool = False


@dataclass(frozen=True, eq=False)
class Solved:
    """A solution with the inputs that gave it."""

    base: DepthMap
    steps: tuple[Step, ...]
    refiner: str
    solution: Solution


@dataclass(frozen=True, eq=False)
class Document:
    """Changing the base, the steps or the refiner drops the solution. `Scene.apply` gives the solved document.

    `lens` is None until the user sets one. It follows `focus`, or keeps its own depths if that is None.
    `inputs` are files that the work came from, besides the photo and the mattes. `extra` is any JSON.
    """

    photo: Photo
    base: DepthMap
    confidence: np.ndarray | None = None
    steps: tuple[Step, ...] = ()
    inserts: tuple[Insert, ...] = ()
    lens: Lens | None = None
    focus: Focus | None = Focus()
    settings: Settings = Settings()
    inputs: tuple[Path, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict)
    units: Units | None = None
    solved: Solved | None = None

    def __post_init__(self) -> None:
        if len(self.steps) > MAX_EDITS:
            raise DepthclickError(f"{len(self.steps)} edits are more than the limit of {MAX_EDITS}.")
        solved = self.solved
        if solved and (solved.base, solved.steps, solved.refiner) != (self.base, self.steps, self.settings.refiner):
            object.__setattr__(self, "solved", None)

    @cached_property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(step.edit for step in self.steps)

    @cached_property
    def items(self) -> tuple[Item, ...]:
        """The edits and then the inserts, so that an edit's row is also that of its state."""
        return (*self.edits, *self.inserts)

    @property
    def solution(self) -> Solution | None:
        return self.solved.solution if self.solved else None

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that the work came from. Nothing may be written over these."""
        mattes = (path for edit in self.edits for path in edit.mattes)
        paths = self.photo.path, *self.inputs, *mattes, *(insert.font for insert in self.inserts)
        return tuple(dict.fromkeys(Path(path) for path in paths if path))

    def adding(self, *items: Item) -> "Document":
        steps = (Step(item) for item in items if isinstance(item, Edit))
        inserts = (item for item in items if isinstance(item, Insert))
        return replace(self, steps=(*self.steps, *steps), inserts=(*self.inserts, *inserts))

    def changing(self, row: int, **fields: Any) -> "Document":
        """With other values for some fields of one of the `items`."""
        steps, inserts = list(self.steps), list(self.inserts)
        if row < len(steps):
            steps[row] = steps[row].changed(replace(steps[row].edit, **fields))
        else:
            inserts[row - len(steps)] = replace(inserts[row - len(steps)], **fields)
        return replace(self, steps=tuple(steps), inserts=tuple(inserts))

    def without(self, row: int) -> "Document":
        steps = tuple(step for index, step in enumerate(self.steps) if index != row)
        inserts = tuple(insert for index, insert in enumerate(self.inserts, len(self.steps)) if index != row)
        return replace(self, steps=steps, inserts=inserts)

    def using(self, files: Iterable[Path]) -> "Document":
        return replace(self, inputs=tuple(dict.fromkeys([*self.inputs, *(path.absolute() for path in files)])))

    def with_settings(self, **settings: Any) -> "Document":
        return replace(self, settings=replace(self.settings, **settings))

    def with_solution(self, steps: tuple[Step, ...], solution: Solution) -> "Document":
        return replace(self, steps=steps, solved=Solved(self.base, steps, self.settings.refiner, solution))

    def on_base_of(self, other: "Document") -> "Document":
        """The same work on another base of the same photo. Regions depend on the base, so they are found again."""
        steps = tuple(Step(step.edit, mattes=step.mattes) for step in self.steps)
        settings = replace(other.settings, motion=self.settings.motion)
        base: dict[str, Any] = {"photo": other.photo, "base": other.base, "confidence": other.confidence}
        moved = replace(self, **base, steps=steps, settings=settings, focus=self.focus and self.focus.forgotten())
        return moved.using(other.inputs)

    def in_units(self, units: Units) -> "Document":
        """Inserts and the lens keep their place in the scene when the units change."""
        old, lens = self.units, self.lens
        if old is None or old.key == units.key:
            return self if old is units else replace(self, units=units)
        inserts = tuple(replace(insert, depth=old.carried(insert.depth, units)) for insert in self.inserts)
        if lens:
            sharp = lens.sharp_range and tuple(old.carried(end, units) for end in lens.sharp_range)
            lens = replace(lens, focus=old.carried(lens.focus, units), sharp_range=sharp)  # type: ignore[arg-type]
        return replace(self, inserts=inserts, lens=lens, units=units)
