"""The tool in hand, and the gesture that it is making. Points are photo pixels."""

import math
from dataclasses import dataclass, replace
from typing import Any

from psygnal import Signal

from depthclick.app import items
from depthclick.app.adjusting import Adjusting
from depthclick.app.display import Display
from depthclick.app.hover import Hover, Target
from depthclick.app.items import Hit
from depthclick.app.lens_controls import LensControls
from depthclick.app.look import VIEWS
from depthclick.app.tools.grips import AmountGrip, EndGrip
from depthclick.app.tools.pending import Pending, encloses
from depthclick.app.tools.table import make_tools
from depthclick.app.tools.tool import Keys, Outline, Tool
from depthclick.app.viewport import Viewport
from depthclick.core.checks import Point
from depthclick.core.document import Step
from depthclick.core.edits import BRUSH_MODES, Arrow, Edit
from depthclick.core.focus import Focus
from depthclick.core.selection import Selection, Stroke
from depthclick.errors import DepthclickError

DRAG = 5  # screen pixels that tell a drag from a click
SIZES = (2.0, 200.0)
CYCLES = {"mode": BRUSH_MODES, "stroke": ("add", "cut")}


@dataclass(eq=False)
class Gesture:
    """From a press on. `under` is the mark that was pressed, which a click selects and only a `grip` drags."""

    path: list[Point]
    keys: Keys
    under: Hit | None
    grip: EndGrip | AmountGrip | None = None
    dragged: bool = False
    held: bool = True  # it is not, between the two clicks of an arrow


class Toolbox:
    changed = Signal()  # the tool, one of its options, or the stage of a gesture
    pointed = Signal(object)  # the photo's pixel under the pointer, or None

    def __init__(self, display: Display, lens: LensControls) -> None:
        self.display, self.session, self.lens = display, display.session, lens
        self.hover, self.adjusting, self.pending = Hover(display), Adjusting(display), Pending()
        self.tools = make_tools()
        self._view = display.look.view
        self.name = self._before_selecting = self.default
        self.viewport = display.viewport  # that of the pane which the pointer is in
        self.pointer: Point | None = None
        self.gesture: Gesture | None = None
        self.session.opened.connect(self._reset)
        self.session.selected.connect(self._interrupt)
        self.session.changed.connect(self._keep_allowed)
        display.looked.connect(self._follow_view)
        display.framed.connect(self._highlight)

    @property
    def tool(self) -> Tool:
        return self.tools[self.name]

    @property
    def default(self) -> str:
        return VIEWS[self._view].tools[0]

    @property
    def radius(self) -> float:
        """Of the brush in hand, in photo pixels. Its size is fixed on the screen, so zooming in makes it finer."""
        return float(min(max(self.tool.options["size"] / self.viewport.scale, 0.5), 1000))

    @property
    def draft(self) -> Edit | Outline | None:
        gesture = self.gesture
        if gesture is None or gesture.grip or not (gesture.dragged or self.tool.traces or not gesture.held):
            return None
        return self.tool.draft(self, gesture.path, gesture.keys)

    @property
    def hint(self) -> str:
        if self.gesture and not self.gesture.held:
            return "Now click the other end. Esc cancels."
        if self.pending.outline:
            return "Start an edit inside the selection. Esc drops it."
        if isinstance(self.session.item, Arrow) and self.name in ("arrow", "focus") and not self._paper:
            return "The outlined part moved: X switches ends. Drag the diamond for more or less. Hold B to compare."
        return self.tool.hint

    @property
    def _paper(self) -> bool:
        return self.session.ready and self.session.document.settings.refiner == "paper"

    def allows(self, name: str) -> bool:
        return not (self._paper and self.tools[name].guided_only)

    def choose(self, name: str) -> None:
        """The selecting tools work on the current edit, so it stays current for them."""
        self.name, self.gesture = name, None
        if name not in ("box", "lasso", "paint"):
            self._before_selecting = name
            self.session.select(None)
        self._refresh()

    def cancel(self) -> None:
        self.gesture, self.pending = None, Pending()
        self.session.select(None)
        self._refresh()

    def set_option(self, name: str, value: Any) -> None:
        self.tool.options[name] = min(max(value, SIZES[0]), SIZES[1]) if name == "size" else value
        self.changed.emit()

    def depth_at(self, point: Point) -> float | None:
        return self.display.frame.depth_at(point) if self.display.frame else None

    def selections(self, *points: Point) -> list[Selection]:
        """What a new edit takes at each of its points."""
        return self.pending.selections(points)

    def enclose(self, outline: Outline, **shape: Any) -> None:
        """A box or lasso gives the current edit's end inside it its object, or else waits for the next edit."""
        try:
            selection = Selection(**shape)
        except DepthclickError as error:
            self.session.worker.report(error)
            return
        session = self.session
        ends = items.ends(session.item) if session.item else {}
        inside = [end for end, at in ends.items() if end in items.SELECTIONS and encloses(outline.points, at)]
        if session.current and inside and items.selection_at(session.items[session.current.row], inside[0]):
            session.current = session.current._replace(end=session.end if session.end in inside else inside[0])
            session.change_selection(**vars(selection))
            self.name = self._before_selecting
        else:
            self.pending = Pending(selection, outline)
            self.choose(self._before_selecting)

    def paint_selection(self, stroke: Stroke) -> None:
        if selection := self.session.selection:
            self.session.change_selection(strokes=(*selection.strokes, stroke))
        elif self.pending.outline:
            selection = self.pending.selection
            self.pending.selection = replace(selection, strokes=(*selection.strokes, stroke))
        else:
            self.session.noted.emit(
                "First select an edit, or draw a box or a lasso. This brush then mends its outline."
            )

    def amend(self, point: Point, *, add: bool) -> bool:
        return self.adjusting.amend(point, add=add)

    def cycle(self, steps: int = 1, *, wrap: bool = True) -> None:
        """The next size of object, for the edit under the pointer or for the next click. A brush's next mode."""
        if option := next((name for name in CYCLES if name in self.tool.options), None):
            choices = CYCLES[option]
            self.set_option(option, choices[(choices.index(self.tool.options[option]) + steps) % len(choices)])
            return
        if hit := self._hit():
            self.session.select(hit)
        if (hit or self.pointer is None) and (selection := self.session.selection):
            self.session.change_selection(level=Pending.next_level(selection.level, steps, wrap))
        else:
            self.pending.step_level(steps, wrap, last=self.gesture is not None)
        self._refresh()

    def step(self, notches: float) -> None:
        """More or less of what is in hand: the brush's size, an arrow's gap or an insert's size."""
        if "size" in self.tool.options:
            self.set_option("size", self.tool.options["size"] * 1.2**notches)
        else:
            self.adjusting.step(notches)

    def wheel(self, notches: float, keys: Keys) -> bool:
        """Whether the wheel was used here. If not, it zooms."""
        if keys is Keys.ADD and "size" in self.tool.options:
            self.step(notches)
        elif keys is Keys.ADD or isinstance(self.draft, Arrow):
            self.cycle(self.pending.whole_steps(notches), wrap=False)
        elif (hit := self._hit()) and self.adjusting.steps(self.session.items[hit.row]):
            if not self.session.current or self.session.current.row != hit.row:
                self.session.select(hit)
            self.adjusting.step(notches)
        else:
            return False
        return True

    def press(self, viewport: Viewport, at: Point, keys: Keys) -> None:
        session, self.viewport = self.session, viewport
        if not session.ready:
            return
        self.pointer = point = viewport.pixel(at)
        if gesture := self.gesture:
            gesture.path.append(point)
            self._finish(gesture)
        elif not viewport.inside(at) and not self._hit():
            self.cancel()
        elif keys is Keys.NONE or self.tool.traces or not self.tool.modified_click(self, point, keys):
            hit = self._hit()
            self.gesture = Gesture([point], keys, hit, hit and self._grip(hit, point))
            if self.tool.aim and self.tool.drags and not self.gesture.grip:
                self.hover.resolve(point, self.selections(point)[0])
        self._refresh()

    def move(self, viewport: Viewport, at: Point) -> None:
        self.viewport, point, gesture = viewport, viewport.pixel(at), self.gesture
        inside = self.session.ready and viewport.inside(at)
        self.pointer = point if inside or gesture else None
        self.pointed.emit(point if inside else None)
        if gesture and point != gesture.path[-1]:
            self.display.put_off()
            gesture.path[len(gesture.path) if self.tool.traces else 1 :] = [point]
            gesture.dragged |= self._apart(gesture.path[0], point)
            if gesture.grip and gesture.dragged:
                gesture.grip.drag(point)
        self._highlight()

    def release(self, viewport: Viewport, at: Point) -> None:
        if not (gesture := self.gesture) or not gesture.held:
            return
        self.move(viewport, at)
        start, tool = gesture.path[0], self.tool
        if gesture.grip and gesture.dragged:
            self.gesture = None
            self.session.end_gesture()
        elif tool.traces or (tool.drags and gesture.dragged):
            self._finish(gesture)
        elif gesture.under:
            self.session.select(gesture.under)
        elif tool.two_clicks:
            gesture.held = False
        else:
            self.gesture = None
            tool.click(self, start)
            self.pending = Pending()
        self._refresh()

    def leave(self) -> None:
        self.pointer = None
        self.pointed.emit(None)
        self._highlight()

    def _grip(self, hit: Hit, point: Point) -> EndGrip | AmountGrip | None:
        """Only a chosen edit's ends drag, so that a new arrow can start where another ends. Inserts always do."""
        session = self.session
        if hit.end == items.AMOUNT:
            ratio = self.adjusting.ratio
            return AmountGrip(self.adjusting, point, ratio, self.viewport.scale) if ratio else None
        if not isinstance(session.items[hit.row], Edit):
            session.select(hit)
        if hit.end and session.picked and session.current and session.current.row == hit.row:
            return EndGrip(session, hit.end)
        return None

    def _finish(self, gesture: Gesture) -> None:
        """Ending where it began calls it off."""
        self.gesture, pending = None, self.pending
        if self.tool.traces or self._apart(gesture.path[0], gesture.path[-1]):
            self.tool.finish(self, gesture.path, gesture.keys)
        if self.pending is pending and self.name != "paint":
            self.pending = Pending()

    def _apart(self, one: Point, other: Point) -> bool:
        return math.dist(one, other) * self.viewport.scale > DRAG

    def _hit(self) -> Hit | None:
        session = self.session
        if self.pointer is None or self.gesture or self.tool.traces:
            return None
        current = session.current.row if session.current and not self._paper else None
        return items.hit_test(session.items, self.pointer, items.GRAB / self.viewport.scale, current)

    def _highlight(self) -> None:
        self.hover.show(self._outlined() if self.session.ready else None)

    def _outlined(self) -> Target | Step | Focus | None:
        """What the edit being drawn would move, what a click would take, or else what the current edit moved."""
        session, pointer, draft, pending = self.session, self.pointer, self.draft, self.pending
        if self.gesture and self.gesture.grip:
            return None
        if pointer and isinstance(draft, Edit) and items.kind_of(draft).shape in ("arrow", "bar"):
            return Target(pointer, Selection(), draft=draft)
        if pending.outline:
            return Target(pending.centre, pending.selection)
        hit = self._hit() or self.gesture and self.gesture.under
        if pointer and self.tool.aim and not hit:
            return Target(pointer, pending.selection, self.tool.aim)
        if pointer and self.name == "focus" and not hit:
            return Focus().clicked(pointer)
        # Over the finished picture, an outline shows only while the pointer is on its edit.
        hit = hit or (session.current if self.name != "focus" else None)
        return session.document.steps[hit.row] if hit and hit.row < len(session.document.steps) else None

    def _refresh(self) -> None:
        self._highlight()
        self.changed.emit()

    def _interrupt(self) -> None:
        """Whatever a gesture had hold of may be gone: another edit was selected, or undo changed the list."""
        self.gesture = None
        self._highlight()

    def _reset(self) -> None:
        self.pending = Pending()
        self.choose(self.default)

    def _keep_allowed(self) -> None:
        if not self.allows(self.name):
            self.choose(self.default)

    def _follow_view(self) -> None:
        """A tool that belongs to the last view gives way to the new view's default."""
        old, self._view = self._view, self.display.look.view
        if old != self._view and self.name in VIEWS[old].tools:
            self.name = self._before_selecting = self.default
            self.gesture = None
            self._refresh()
