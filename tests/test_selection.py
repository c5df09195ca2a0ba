"""What a click, a box, a lasso and the selection brush take."""

import cv2
import numpy as np
import pytest

import depthclick
from depthclick import Flatten, Selection, SendFar
from depthclick.app.opening import SAMPLE
from depthclick.core.selection import Stroke
from depthclick.errors import ModelUnavailable
from depthclick.select import encoding
from depthclick.select.levels import group_of
from depthclick.select.snapping import held_before
from depthclick.select.things import Thing
from depthclick.select.wheels import opened

# Points of the sample: the firefighter from head to foot, and the scenery around him.
FACE, HELMET, JACKET, GLOVE, KNEE = (635, 225), (630, 150), (560, 480), (465, 640), (650, 850)
BODY = FACE, HELMET, JACKET, GLOVE, KNEE
SCENERY = (250, 150), (1050, 220), (300, 900), (420, 300), (900, 450)

Y, X = np.mgrid[:300, :400]
POSTER = (abs(X - 110) < 60) & (abs(Y - 200) < 45)
PICTURED = np.hypot(X - 110, Y - 200) < 26
POST = (abs(X - 300) < 3) & (Y > 30)
SKY = (Y < 120) & ~POST


def taken(scene, point, points, **selection):
    mask = cv2.resize(scene.select(point, Selection(**selection)), scene.photo.size)
    return [bool(mask[y, x] > 0.5) for x, y in points]


@pytest.fixture(scope="module")
def firefighter():
    """On a ground plane that knows nothing of him, so that only the photo can give his outline."""
    return depthclick.load(SAMPLE, depth=np.tile(1 / np.linspace(0.05, 0.5, 103)[:, None], (1, 160)))


@pytest.fixture(scope="module")
def yard():
    """A poster on a wall, under a sky that a post cuts through. The map has the poster's ball, and mottles the sky."""
    rng = np.random.default_rng(0)
    rgb = np.where(SKY[..., None], (110, 160, 235), (165, 150, 130)) + rng.normal(0, 1, (300, 400, 1))
    rgb[POSTER], rgb[PICTURED], rgb[POST] = (30, 30, 40), (230, 60, 40), (50, 50, 50)
    rgb[POSTER & ~((abs(X - 110) < 54) & (abs(Y - 200) < 39))] = 250
    depth = np.where(SKY, 6 + np.sin(X / 30), 5.0)
    depth[POSTER], depth[PICTURED] = 9, 7
    return depthclick.load(rgb.clip(0, 255).astype(np.uint8), depth=depth)


@pytest.mark.parametrize("point", BODY)
def test_a_click_anywhere_on_a_person_takes_all_of_him_and_nothing_else(firefighter, point):
    assert all(taken(firefighter, point, BODY)) and not any(taken(firefighter, point, SCENERY))


def test_a_part_is_less_than_the_whole(firefighter):
    assert taken(firefighter, HELMET, (HELMET, JACKET, KNEE), level="part") == [True, False, False]


def test_a_group_has_what_touches_at_its_depth_and_else_its_kind():
    def thing(label, left):
        mask = (abs(X - left - 24.5) < 25) & (Y > 100)
        return Thing(label, 1, (left, 100, left + 50, 300), mask, mask.sum())

    rider, horse, wall, other = thing("person", 50), thing("horse", 101), thing("bus", 152), thing("person", 300)
    things, depth = (rider, horse, wall, other), np.where(wall.mask, 2, 1).astype(np.float32)
    assert np.array_equal(group_of(rider.mask, "person", things, [], depth), rider.mask | horse.mask)
    assert np.array_equal(group_of(other.mask, "person", things, [], depth), rider.mask | other.mask)


def test_a_plate_on_a_lap_is_held_but_the_ground_between_legs_is_not():
    body, plate, between = (abs(X - 200) < 60) & (abs(Y - 150) < 130), abs(Y - 120) < 8, (abs(X - 200) < 12) & (Y > 180)
    held = held_before(body & ~plate & ~between, np.log(np.where(body & plate, 1.8, 2), dtype=np.float32))
    assert held[plate & (abs(X - 200) < 45)].all() and not held[between].any()


def test_a_bicycles_wheel_is_opened_up_to_its_tyre_hub_and_spokes():
    radius = np.hypot(X - 200, Y - 170)
    solid = ((radius > 88) & (radius < 100)) | (radius < 15) | ((abs(X - 200) < 8) & (Y > 10) & (Y < 170))
    solid |= ((Y == 170) | (abs(X - 200) == abs(Y - 170))) & (radius < 90)
    rgb = np.where(solid[..., None], (20, 20, 25), (90, 160, 60)) + np.random.default_rng(0).normal(0, 5, (300, 400, 3))
    leaves = np.random.default_rng(1).random((150, 200)).repeat(2, 0).repeat(2, 1) < 0.1
    rgb[leaves & ~solid & (radius > 50)] += 50
    mask = opened(solid | (radius < 100), rgb.clip(0, 255).astype(np.uint8))
    assert mask[solid].mean() > 0.998 and mask[~solid & (radius < 88)].mean() < 0.06


def test_a_box_and_a_lasso_take_what_fills_them(firefighter):
    corners = (430, 110), (950, 110), (950, 1030), (430, 1030)
    for drawn in ({"box": (*corners[0], *corners[2])}, {"lasso": ((540, 100), (760, 100), *corners[2:], (430, 500))}):
        assert taken(firefighter, JACKET, (*BODY, (800, 300), (470, 900)), **drawn) == [True] * 5 + [False] * 2


def test_strokes_add_and_cut_in_order(firefighter):
    strokes = Stroke([(250, 150), (420, 300)], 20), Stroke([KNEE], 30, "cut"), Stroke([(420, 300)], 30, "cut")
    points = (250, 150), (335, 225), (420, 300), KNEE, HELMET
    assert taken(firefighter, JACKET, points, strokes=strokes) == [True, True, False, False, True]


def test_one_click_on_what_a_poster_shows_flattens_all_of_it(yard):
    depth = yard.refine([Flatten((110, 200))])
    np.testing.assert_allclose(depth[POSTER], 5, rtol=0.03)
    assert np.array_equal(depth[SKY], yard.base[SKY])


def test_the_sky_goes_far_on_both_sides_of_a_post(yard):
    depth = yard.refine([SendFar((100, 50))])
    assert depth[SKY].min() > 1.9 * yard.base[~SKY].max() and np.array_equal(depth[~SKY], yard.base[~SKY])


def test_without_the_networks_a_click_takes_the_depths_own_island_and_says_so(monkeypatch):
    def offline(name, progress=None):
        raise ModelUnavailable("This computer is offline.")

    monkeypatch.setattr(encoding, "model_folder", offline)
    stripes = np.repeat((X // 20 % 2 * 200)[..., None], 3, 2).astype(np.uint8)
    scene = depthclick.load(stripes, depth=np.where(POSTER, 2.0, 5.0))
    assert np.array_equal(scene.select((110, 200)) > 0.5, POSTER)
    assert "lasso" in scene.notes[-1] and "offline" in scene.notes[-1]
