"""Refocusing, through the window."""

import numpy as np
import pytest
from gui_harness import BLUE, RED, WALL, drawn_scene
from PIL import Image
from PySide6.QtCore import QPoint, Qt

pytest_plugins = ["gui_harness"]
PHOTO = drawn_scene()[0]
SPECKLES = np.s_[130:150, 100:140]  # around WALL


def wall_is_sharp(user):
    return np.array_equal(user.picture[SPECKLES], PHOTO[SPECKLES])


def wall_is_blurred(user):
    return user.picture[SPECKLES].std() < PHOTO[SPECKLES].std() / 2


@pytest.fixture
def user(photographer):
    """Focused on the blue square, with a strong blur."""
    photographer.click(BLUE)
    photographer.type(photographer.window.side.lens.sliders["blur"].number, "8 px")
    return photographer


def test_a_click_focuses_shift_adds_and_undo_goes_back_in_order(user):
    assert wall_is_blurred(user) and not user.rows()
    user.click(RED, modifier=Qt.KeyboardModifier.ShiftModifier)
    near, far = user.app.lens.sharp_range
    assert near <= 2.01 and 3.99 <= far < 6
    user.drag(RED, BLUE)
    user.click(WALL)
    assert wall_is_sharp(user)
    for _ in range(2):
        user.key("Ctrl+Z")
    assert not user.edits and user.app.lens.sharp_range[1] >= 3.99
    user.key("Ctrl+Z")
    assert user.app.lens.sharp_range[1] < 3 and user.app.lens.shown.blur == 8
    user.key("Ctrl+Z")
    assert user.app.lens.blur_is_automatic


def test_the_screen_at_100_percent_has_the_exported_pixels(user):
    user.key("Z")
    user.app.tools.leave()
    user.settle()
    exported = np.asarray(Image.open(user.export("refocused", "refocused.png")))
    screen = user.pane().grab().toImage()
    screen = np.frombuffer(screen.constBits(), np.uint8).reshape(screen.height(), screen.width(), 4)
    left, top = (round(at) for at in user.pane().view.to_screen((-0.5, -0.5)))
    assert user.window.toolbars.zoom.text().strip() == "100%"
    assert np.array_equal(screen[top : top + 160, left : left + 240, 2::-1], exported)


def test_exports_remember_their_options(user):
    assert Image.open(user.export("refocused", "small.jpg", long_edge="120")).size == (120, 80)
    assert Image.open(user.export("refocused", "again.jpg")).size == (120, 80)


def test_the_handles_on_the_histogram_set_the_sharp_range(user):
    plot = user.window.side.lens.histogram
    start = plot.handle(1).center().toPoint()
    user.drag_on_screen([plot.mapTo(user.window, QPoint(x, start.y())) for x in (start.x(), 90, round(plot.x_of(0.8)))])
    mask = Image.open(user.export("mask", "mask.png")).convert("L")
    assert [mask.getpixel(point) for point in (BLUE, RED, WALL)] == [255, 255, 0]
    user.type(user.window.side.lens.far, "6.5")
    assert wall_is_sharp(user)


def test_halving_the_f_number_doubles_the_blur(user):
    blurs = []
    for text in ("f/1,4", "0.7"):
        user.type(user.window.side.lens.f_number, text)
        blurs.append(user.app.lens.shown.blur)
    assert blurs[1] == pytest.approx(2 * blurs[0]) and user.window.side.lens.f_number.text() == "f/0.7"


def test_a_swatch_picks_the_bokeh(user):
    panel, plain = user.window.side.lens, user.picture
    assert not panel.bokeh.buttons["ring"].icon().isNull()
    user.press(panel.bokeh.buttons["ring"])
    user.press(panel.blades.buttons[6])
    assert (user.app.lens.shown.bokeh, user.app.lens.shown.blades) == ("ring", 6)
    assert not np.array_equal(user.picture, plain)


def test_a_resting_pointer_renders_its_focus_ahead_and_changes_nothing(user, monkeypatch):
    from depthclick.render.refocus import Preview

    document = user.app.session.document
    user.hover(WALL)
    user.settle()
    assert user.app.session.document is document and wall_is_blurred(user)
    rendered, render = [], Preview.render
    monkeypatch.setattr(Preview, "render", lambda *given: rendered.append(given) or render(*given))
    user.click(WALL)
    assert wall_is_sharp(user) and not rendered


def test_the_focus_brush_and_its_eraser(user):
    stroke = (90, 140), WALL, (150, 140)
    user.key("H")
    user.type(user.window.side.tool.controls["size"].number, "120")
    user.drag(*stroke)
    assert wall_is_sharp(user) and user.rows()[0].startswith("1  Focus brush")
    user.key("J")
    user.drag(*stroke)
    assert wall_is_blurred(user)


def test_the_split_shows_the_original_on_its_left_and_drags(user):
    def spread(x):
        return np.std([user.seen((x, y))[0] for y in range(100, 150, 4)])

    user.key("Y")
    assert spread(100) > 2 * spread(140)
    user.drag((119.5, 20), (150, 20), (200, 20))
    assert spread(140) > 2 * spread(220) and not user.edits


def test_the_photo_can_stand_beside_the_result(user):
    canvas = user.window.canvas
    assert canvas.photo.isHidden() and canvas.output.width() > 0.65 * user.window.width()
    user.key("V")
    assert (
        tuple(user.seen((RED[0] + 18, RED[1]), "photo"))
        == (220, 30, 30)
        != tuple(user.seen((RED[0] + 18, RED[1]), "output"))
    )


def test_a_preset_outlives_the_window(user):
    user.answers.append("Soft & low")
    user.app.lens.save_preset()
    user.launch()
    user.open()
    menu = user.window.commands.presets
    menu.aboutToShow.emit()
    menu.actions()[0].trigger()
    user.wait()
    assert user.app.lens.shown.blur == pytest.approx(8) and user.app.lens.focus_is_automatic
