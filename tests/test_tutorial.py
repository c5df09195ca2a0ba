"""The steps of docs/tutorial.md, in the window, with the bundled model and the real selection networks."""

import numpy as np
from PIL import Image

from depthclick.app.opening import SAMPLE

pytest_plugins = ["gui_harness"]
JACKET, HELMET, GLOVE, KNEE, CAN, FLAME = (560, 480), (630, 150), (465, 640), (650, 850), (840, 680), (1050, 220)
BODY = JACKET, HELMET, GLOVE, KNEE, CAN
NOZZLE = (900, 770), (940, 820), (975, 865)


def detail(picture, point):
    """Fine contrast around a point of the sample, in a picture of any size."""
    x, y = (round(at * picture.shape[1] / 1600) for at in point)
    return np.abs(np.diff(picture[y - 8 : y + 8, x - 8 : x + 8].astype(int), axis=1)).mean()


def test_the_tutorial(stranger):
    user, photo, palm = stranger, np.asarray(Image.open(SAMPLE)), (250, 150)
    user.window.commands["model:bundled"].trigger()

    user.press(user.window.welcome.sample)
    assert user.window.side.lens.subject.text() == "Focus: person"
    opened, plain = user.picture, user.session.photo.srgb(user.picture.shape[1::-1])
    assert detail(opened, palm) < detail(plain, palm) / 3 and detail(opened, HELMET) > 0.9 * detail(plain, HELMET)

    user.key("1")
    before, flame = np.array([user.depth(point) for point in BODY]), user.depth(FLAME)
    assert before.max() < 1.15 * before.min() < 0.7 * flame
    user.drag(JACKET, FLAME)
    assert user.rows() == ["1  Arrow: holds"] and user.depth(FLAME) == flame
    assert all(0.6 < user.depth(point) / was < 0.8 for point, was in zip(BODY, before, strict=True))

    user.key("2")
    user.type(user.window.side.lens.f_number, "0.6")
    for key in "H[[[[":
        user.key(key)
    user.drag(*NOZZLE)

    exported = np.asarray(Image.open(user.export("refocused", "fire.jpg")))
    assert exported.shape == photo.shape and detail(exported, palm) < detail(photo, palm) / 3
    assert all(detail(exported, point) > 0.85 * detail(photo, point) for point in (*BODY, NOZZLE[1]))
