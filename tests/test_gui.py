"""The main job and the tools, through the window."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from gui_harness import BLUE, RED, WALL, drawn_scene
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtTest import QTest

from depthclick.core.edits import Arrow, Brush, Detail, Flatten, SameDepth, SendFar
from depthclick.gui.canvas.marks import Sheet, paint

pytest_plugins = ["gui_harness"]


def test_the_window_comes_up_without_the_heavy_libraries():
    code = (
        "import sys; from PySide6.QtWidgets import QApplication; from depthclick.gui.window import Window\n"
        "app = QApplication(); window = Window(); window.show(); app.processEvents()\n"
        "print(*{'torch', 'transformers', 'numba', 'scipy'} & set(sys.modules), end='none')"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "none"


def test_open_draw_undo_and_export(user):
    assert user.depth(RED) == 4 and user.window.status.model.text().startswith("drawn")
    base = user.seen(RED), user.seen(BLUE)
    user.drag(RED, WALL, BLUE)
    assert user.edits == (Arrow(RED, BLUE),)
    assert user.depth(RED) < user.depth(BLUE) and user.rows() == ["1  Arrow: holds"]
    user.hover(WALL)
    assert not np.array_equal(base, (user.seen(RED), user.seen(BLUE)))
    user.press("undo")
    assert np.array_equal(base, (user.seen(RED), user.seen(BLUE))) and not user.session.unsaved
    user.press("redo")
    exported = Image.open(user.export("png", "depth.png"))
    assert exported.size == (240, 160) and exported.mode == "I;16"
    assert exported.getpixel(RED) > exported.getpixel(BLUE)  # white is near


def test_two_clicks_draw_an_arrow_and_escape_calls_one_off(user):
    user.click(WALL)
    user.key("Esc")
    user.click(RED)
    user.click(BLUE, "output")
    assert user.edits == (Arrow(RED, BLUE),)


def test_dragging_an_end_updates_live_and_is_one_step_of_undo(user):
    user.drag(WALL, RED)
    user.click(RED)
    seen = []
    user.display.framed.connect(lambda: seen.extend(edit.far for edit in user.display.frame.document.edits))
    user.drag(RED, (120, 60), BLUE)
    assert (120, 60) in seen and user.edits == (Arrow(WALL, BLUE),)
    user.key("Ctrl+Z")
    assert user.edits == (Arrow(WALL, RED),)
    user.key("Esc")
    user.click((105, 122))  # on the shaft
    user.key("Del")
    assert not user.rows() and user.depth(WALL) == 6


def test_an_arrow_can_start_on_the_end_of_one_that_is_not_selected(user):
    user.drag(RED, BLUE)
    user.drag(BLUE, WALL)
    assert user.edits == (Arrow(RED, BLUE), Arrow(BLUE, WALL))


def test_the_amount_follows_the_diamond_the_wheel_and_typing(user):
    def ratio():
        return user.depth(BLUE) / user.depth(RED)

    user.drag(RED, BLUE)
    first = ratio()
    user.drag((120, 70), (130, 70), (140, 70))
    dragged = ratio()
    user.wheel(RED, -2)
    assert first < dragged > ratio() > 1 and len(user.edits) == 1
    user.type(user.window.side.inspector.ratio.number, "1,5")
    assert ratio() == pytest.approx(1.5, rel=0.02) and user.app.tools.adjusting.amount.endswith("× as far")
    moved = user.session.state.moves
    user.key("X")
    assert user.session.state.moves != moved
    still, distance = (BLUE, 2) if user.session.state.moves == "near" else (RED, 4)
    assert user.depth(still) == pytest.approx(distance, rel=0.02)


def test_an_arrow_that_was_already_true_still_separates_its_ends(user):
    user.drag(RED, WALL)
    assert user.depth(WALL) / user.depth(RED) > 1.2 * 6 / 4 and user.rows() == ["1  Arrow: holds"]


def test_a_box_and_the_selection_brush_say_what_the_next_edit_takes(user):
    user.key("K")
    user.key("L")
    user.drag((100, 20), (140, 20), (140, 40), (100, 40), (100, 22))
    user.click((120, 30))
    assert user.depth((104, 36)) > 7 and user.depth((120, 60)) == pytest.approx(6)
    user.key("W")
    user.drag((120, 45), (120, 60))
    assert user.depth((120, 60)) > 7
    user.key("Esc")
    user.key("K")
    user.key("R")
    user.drag((36, 46), (84, 94))
    user.click(RED)
    assert user.edits[1].selection.box == (36, 46, 84, 94) and user.depth(RED) > 6


def test_holding_b_shows_the_base_and_the_other_views_show_what_changed(user):
    user.drag(RED, BLUE)
    user.hover(WALL)
    QTest.keyPress(user.window.windowHandle(), Qt.Key.Key_B)
    user.wait()
    assert (user.depth(RED), user.depth(BLUE)) == (4, 2)
    QTest.keyRelease(user.window.windowHandle(), Qt.Key.Key_B)
    user.key("M")
    assert user.depth(RED) < user.depth(BLUE)
    masks = user.display.frame.masks
    near, far = (masks[y * len(masks) // 160, x * masks.shape[1] // 240] for x, y in (RED, BLUE))
    assert near[0] > near[2] and far[0] < far[2] and masks[0, 0, 3] == 0
    user.press("view:changes")
    user.key("M")
    assert max(np.ptp(user.seen(point)) for point in (RED, BLUE)) > 100 > 30 > np.ptp(user.seen((120, 20)))


def test_the_list_names_conflicts_and_switches_edits_off(user):
    user.drag(RED, BLUE)
    user.drag(BLUE, RED)
    assert user.rows() == ["1  Arrow: conflicts with 2", "2  Arrow: conflicts with 1"]
    edits = user.window.side.edits
    user.press(edits.viewport(), QPoint(12, edits.visualItemRect(edits.item(0)).center().y()))
    assert user.rows() == ["1  Arrow: off", "2  Arrow: holds"] and user.depth(RED) > user.depth(BLUE)


def test_hovering_shows_the_object_and_extra_clicks_amend_it(user):
    plain = user.seen((RED[0] + 4, RED[1] + 4), "photo")
    user.hover(RED)
    assert user.seen((RED[0] + 4, RED[1] + 4), "photo")[2] > plain[2] + 20
    assert "60, 70" in user.window.status.readout.text() and "depth 4" in user.window.status.readout.text()
    user.key("K")
    user.wheel(RED, -1, Qt.KeyboardModifier.ShiftModifier)
    user.click(RED)
    user.click(BLUE, modifier=Qt.KeyboardModifier.ShiftModifier)
    user.click(WALL, modifier=Qt.KeyboardModifier.ControlModifier)
    selection = user.edits[0].selection
    assert (selection.level, selection.add, selection.cut) == ("part", (BLUE,), (WALL,))
    assert user.depth(RED) > 6 and user.depth(BLUE) > 6


def test_a_matte_gives_the_object(user):
    Image.fromarray((drawn_scene()[1] < 6).astype(np.uint8) * 255).save(user.folder / "matte.png")
    user.key("K")
    user.click(RED)
    Image.new("L", (50, 200)).save(user.folder / "misfit.png")
    user.files += [user.folder / "misfit.png", user.folder / "matte.png"]
    user.press(user.window.side.inspector.matte)
    assert user.rows() == ["1  Send far: failed"] and "another shape" in user.window.side.inspector.message.text()
    user.key("Ctrl+Z")
    user.press(user.window.side.inspector.matte)
    assert user.depth((BLUE[0] + 15, BLUE[1] - 15)) > 6


@pytest.mark.parametrize(
    ("key", "points", "kind", "check"),
    [
        ("S", (RED, BLUE), SameDepth, lambda depth: depth == pytest.approx(2, rel=0.03)),
        ("F", (RED,), Flatten, lambda depth: depth > 4.3),
        ("K", (RED,), SendFar, lambda depth: depth > 6),
        ("P", ((55, 70), RED, (65, 70)), Brush, lambda depth: depth < 4),
    ],
)
def test_each_tool_makes_its_edit(user, key, points, kind, check):
    user.key(key)
    user.drag(*points)
    assert [type(edit) for edit in user.edits] == [kind] and check(user.depth(RED))


def test_a_known_distance_makes_the_readout_metric(user):
    user.key("D")
    user.answers.append(10.0)
    user.click(RED)
    user.hover(BLUE)
    assert "depth 5 m" in user.window.status.readout.text()


def test_the_papers_mode_is_one_click_and_keeps_the_edits(user):
    user.drag(RED, BLUE)
    user.key("K")
    user.click(WALL)
    guided = user.display.frame.painting.depth
    user.key("Ctrl+P")
    assert user.window.status.model.text().startswith("fcrn + ADMM") and user.window.commands["paper"].isChecked()
    assert user.rows()[1].endswith("failed") and user.app.tools.name == "arrow"
    user.key("Ctrl+P")
    assert np.array_equal(user.display.frame.painting.depth, guided)


def test_another_model_and_added_detail_can_be_undone(user):
    user.window.commands["model:fcrn"].trigger()
    user.wait()
    whole = user.display.frame.painting.depth
    user.key("E")
    user.drag((20, 20), (120, 120))
    assert user.edits == (Detail((20, 20), (120, 120)),)
    assert not np.array_equal(whole, user.display.frame.painting.depth)
    user.key("Ctrl+Z")
    user.key("Ctrl+Z")
    assert user.depth(RED) == 4 and user.window.commands["model:auto"].isChecked()


def test_zoom_and_pan_are_linked_and_ask_only_for_what_shows(user):
    user.wheel(RED, 6)
    user.drag(RED, (70, 75), button=Qt.MouseButton.RightButton, pane="output")
    left, top, right, bottom = user.display.frame.sight.region
    assert left < RED[0] < right < BLUE[0] and user.picture.shape[:2] == (bottom - top, right - left)
    inside, outside = (RED[0] + 19, RED[1]), (RED[0] + 20, RED[1])  # the square's last pixel, and the wall's first
    user.hover((RED[0], RED[1] - 10), "output")
    user.key("P")
    assert tuple(user.seen(inside, "photo")) == (220, 30, 30) and np.ptp(user.seen(outside, "photo")) == 0
    assert np.array_equal(user.seen(inside), user.seen(RED)) and not np.array_equal(user.seen(outside), user.seen(RED))


def test_parallax_follows_the_pointer(user):
    user.press("view:parallax")
    user.type(user.window.side.motion.number, "8")
    columns = []
    for x in (5, 235):
        user.hover((x, 80), "output")
        image = user.picture.astype(int)
        columns.append(np.nonzero(image[..., 2] - image[..., 0] > 100)[1].mean())
    assert columns[0] - columns[1] > 5  # the camera goes right, so the nearest thing goes left


def test_inserted_text_is_hidden_by_nearer_things_and_can_be_moved(user):
    user.key("T")
    user.answers.append("███████")
    user.click((120, 70))
    inserted = user.display.frame.inserted
    assert inserted[70, 100].min() == 255 and tuple(inserted[70, 165]) == (30, 30, 220)
    user.drag((120, 70), (120, 100), (120, 130))
    assert Image.open(user.export("inserted", "inserted.png")).getpixel((100, 130)) == (255, 255, 255)
    user.key("Ctrl+Z")
    assert user.session.document.inserts[0].position == (120, 70)


def test_a_new_photo_starts_with_the_default_tool(user):
    user.key("P")
    user.open()
    assert user.app.tools.name == "arrow"


def test_marks_that_change_leave_the_picture_as_a_fresh_one(user):
    for near, far in (RED, BLUE), ((20, 20), (200, 140)), ((200, 20), (30, 140)):
        user.drag(near, far)
    user.click((20, 20))
    user.key("Del")
    user.app.tools.pointer = None
    patched = user.window.canvas.photo.grab().toImage()
    user.window.canvas.overlay._sheet = Sheet()
    assert patched == user.window.canvas.photo.grab().toImage()


def test_the_keyboard_alone_draws_and_adjusts_an_arrow(newcomer):
    newcomer.open()
    for keys in ("1", "Left, Left, Left, Left", "Return", "Right, Right, Right, Right", "Right, Right", "Return", "]"):
        newcomer.key(keys)
    (arrow,) = newcomer.edits
    assert arrow.near[0] < 120 < arrow.far[0] and arrow.amount == pytest.approx(1.2)


def test_every_tool_has_an_icon_a_tooltip_and_a_shortcut_of_its_own(user):
    commands, bars = user.window.commands, user.window.toolbars
    assert len(bars.strip.actions()) == 2  # arrows first
    user.press("more")
    for name, tool in user.app.tools.tools.items():
        button = bars.button(f"tool:{name}")
        assert not button.icon().isNull() and f"({tool.key})" in button.toolTip()
    keys = [key.toString() for action in commands.values() for key in action.shortcuts()]
    assert len(keys) == len(set(keys)) and all(keys)


def test_it_fits_a_small_screen_in_either_theme(user):
    user.key("2")
    assert user.window.minimumSizeHint().width() <= 800 and user.window.minimumSizeHint().height() <= 480
    for theme, light in (("light", True), ("dark", False)):
        user.window.commands[f"theme:{theme}"].trigger()
        assert (user.seen((-1, -1))[0] > 128) == light


def test_hundreds_of_marks_end_up_as_if_drawn_at_once(user):
    viewport, rng = user.display.viewport, np.random.default_rng(0)
    arrows = [Arrow(*map(tuple, rng.uniform(0, 200, (2, 2)))) for _ in range(100)]
    sheet = Sheet()

    def painted(draw):
        image = QImage(*viewport.pane, QImage.Format.Format_ARGB32_Premultiplied)
        image.fill(0)
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            done = draw(painter)
        return done, np.array(image.constBits(), int)

    for shown in (arrows, arrows[1:]):
        entries = [(arrow, None, number) for number, arrow in enumerate(shown, 1)]
        tries = [painted(partial(sheet.paint, viewport=viewport, entries=entries)) for _ in range(5)]
        _, direct = painted(lambda on, every=entries: [paint(on, viewport, *one, selected=False) for one in every])
        assert not tries[0][0] and tries[-1][0] and abs(tries[-1][1] - direct).mean() < 0.05 < direct.mean()
