"""The part of a scene that needs torch: the photo's encoding, resolving edits, and running a refiner."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from depthclick.core.checks import Point
from depthclick.core.depth import DepthMap
from depthclick.core.document import Document, Step
from depthclick.core.edits import Edit, EditState
from depthclick.core.resolved import Resolved
from depthclick.core.selection import Selection
from depthclick.errors import DepthclickError, Progress
from depthclick.files.mattes import MatteCache
from depthclick.nets.memory import Processor
from depthclick.nets.tensors import choose_device
from depthclick.refine.kinds import KINDS
from depthclick.refine.refiners import Answer, Item, Refiner, refiner_of
from depthclick.refine.views import Base
from depthclick.select.encoding import encode
from depthclick.select.resolving import Resolver, confidence_near
from depthclick.select.selector import Aim, Selector
from depthclick.sources.networks import open_network

_NOTHING = Resolved()
_SPARE = 48  # resolved edits kept beyond those in use, for undo


def _failed(message: str) -> EditState:
    return EditState("failed", message)


class Editor:
    """Works on documents that have the photo and base of `document`. `notes` stays shared with the scene."""

    def __init__(self, document: Document, base: Base, mattes: MatteCache, device: str, notes: list[str]) -> None:
        self.processor = Processor(choose_device(device, notes), notes)
        self._base, self._mattes, self._network = base, mattes, document.settings.network
        self._confidences, self._confidence = document.confidence, partial(confidence_near, document.confidence, base)
        self._selector: Selector | None = None
        self._recent: dict[tuple[Edit, tuple[int, ...]], Step] = {}

    @property
    def prepared(self) -> bool:
        return self._selector is not None

    def selector(self, progress: Progress | None = None) -> Selector:
        if self._selector is None:
            encoding = self.processor.run(lambda device: encode(self._base.rgb, device, progress))
            self.processor.notes += [encoding.note] if encoding.note else []
            self._selector = Selector(self._base, encoding)
        return self._selector

    def _resolver(self, device: torch.device, mattes: Mapping[str, np.ndarray]) -> Resolver:
        if self._selector and self._selector.encoding.segmenter and self._selector.encoding.segmenter.device != device:
            self._selector = None  # it was left on a GPU that ran out of memory

        def estimate(rgb: np.ndarray) -> DepthMap:
            network, notes = open_network(self._network, device)
            self._network = network.reference  # `auto` chooses once, and the document keeps the choice
            self.processor.notes += notes
            return network.estimate(rgb)

        return Resolver(self._base, self.selector, estimate, self._confidences, mattes)

    def mask(self, point: Point, selection: Selection, aim: Aim = "thing") -> np.ndarray:
        mattes = {selection.matte: self._mattes.read(selection.matte)} if selection.matte else {}
        return self.processor.run(lambda device: self._resolver(device, mattes).take(point, selection, aim=aim).mask)

    def _resolved(self, step: Step) -> Step:
        """The step with its regions, or with the reason that it has none."""
        if step.resolved or step.failure or not step.edit.enabled or type(step.edit) not in KINDS:
            return step
        edit = step.edit.unadjusted()
        try:
            mattes = {
                path: step.mattes[path] if path in step.mattes else self._mattes.read(path) for path in edit.mattes
            }
            key = edit, tuple(id(mattes[path]) for path in edit.mattes)  # the kept step holds these arrays alive
            found = self._recent.pop(key, None) or Step(
                edit,
                self.processor.run(lambda device: KINDS[type(edit)].resolve(edit, self._resolver(device, mattes))),
                mattes,
            )
        except DepthclickError as error:
            return replace(step, failure=str(error))
        self._recent[key] = found
        return replace(found, edit=step.edit)

    def _answer(self, refiner: Refiner, items: list[Item]) -> Answer:
        """Where the edits cannot all be solved together, the first that cannot join those before it fails alone."""

        def attempt(some: list[Item]) -> Answer | DepthclickError:
            try:
                return self.processor.run(lambda device: refiner.solve(some, self._base, device, self._confidence))
            except DepthclickError as error:
                return error

        failures = {}
        while isinstance(answer := attempt(items), DepthclickError):
            if not items:
                raise answer
            prefixes = range(1, len(items))
            bad = bisect_left(prefixes, True, key=lambda count: isinstance(attempt(items[:count]), DepthclickError))
            failures[items.pop(bad)[0]] = _failed(str(answer))
        return answer[0], answer[1] | failures

    def solve(self, document: Document) -> Document:
        """The document with its regions and its solution. A bad edit gets a failed state, and the rest go on."""
        refiner = refiner_of(document.settings)
        steps = tuple(map(self._resolved, document.steps)) if refiner.needs_regions else document.steps
        for key in list(self._recent)[: -len(steps) - _SPARE]:
            del self._recent[key]
        if document.settings.network == "auto" != self._network:
            document = document.with_settings(network=self._network)
        items: list[Item] = []
        states = dict.fromkeys(range(len(steps)), EditState("off", "off"))
        for index, step in enumerate(steps):
            if not step.edit.enabled:
                continue
            if type(step.edit) not in KINDS:
                states[index] = EditState("holds", "changes only the refocus")
            elif reason := refiner.refusal(step.edit) or step.failure:
                states[index] = _failed(reason)
            else:
                items.append((index, step.edit, step.resolved or _NOTHING))
        solution, solved = self._base.remembered(
            "answer", (refiner, tuple(items)), lambda: self._answer(refiner, items)
        )
        return document.with_solution(steps, replace(solution, states=tuple((states | solved).values())))
