"""Layered depth, on drawn scenes whose alpha is known."""

import threading
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from plain_desktop import PlainDesktop

import depthclick
from depthclick.app.worker import Worker
from depthclick.core.layers import NO_OUTLINES, snapped
from depthclick.core.lens import BOKEH, Lens
from depthclick.core.photo import Photo
from depthclick.errors import Cancelled, DepthclickError
from depthclick.learn import matting_cutouts
from depthclick.learn import train_matting as training
from depthclick.learn.instances import KINDS, PERSON
from depthclick.learn.loop import Run
from depthclick.learn.matting_samples import real_sample, scene_sample
from depthclick.learn.matting_scenes import scenes_of
from depthclick.learn.subjects import Subjects
from depthclick.nets import matting as network
from depthclick.nets.weights import load_weights
from depthclick.render.apertures import swatch
from depthclick.render.refocus import Preview, refocus
from depthclick.select import matting
from depthclick.select.matting import find_outlines

Y, X = np.mgrid[:192, :256]
FUR, LAWN = np.array([230, 170, 90]), np.array([30, 90, 50])


def lawn(seed=0, shape=X.shape):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 70, (*shape, 3)), (0, 0), 2.5)
    return (LAWN + noise).clip(0, 255)


def over(alpha, back):
    light = alpha[..., None] * FUR**2.2 + (1 - alpha[..., None]) * back**2.2
    return np.rint(light ** (1 / 2.2)).astype(np.uint8)


def as_depth(mask):
    return np.where(mask, 1, 4).astype(np.float32)


@pytest.fixture(scope="module")
def furry():
    """A ball with strands, its alpha, and a depth that shows only the ball."""
    rng, ink = np.random.default_rng(0), np.zeros((192 * 4, 256 * 4), np.uint8)
    cv2.circle(ink, (512, 384), 180, 255, -1)
    for angle in rng.uniform(0, 2 * np.pi, 90):
        tip = (512, 384) + rng.uniform(220, 300) * np.array([np.cos(angle), np.sin(angle)])
        cv2.line(ink, (512, 384), tip.astype(int).tolist(), 255, 4)
    alpha = cv2.resize(ink, (256, 192), interpolation=cv2.INTER_AREA) / 255
    return over(alpha, lawn()), alpha, as_depth(np.hypot(X - 128, Y - 96) < 49)


@pytest.fixture
def runs(monkeypatch):
    """The tiles that the network is run on, from an empty cache."""
    seen, predict = [], network.predict
    monkeypatch.setattr(matting, "_cache", type(matting._cache)())
    monkeypatch.setattr(network, "predict", lambda *tile: seen.append(tile[0].shape) or predict(*tile))
    return seen


def test_the_matte_has_the_strands_that_the_depth_lacks(furry):
    photo, alpha, depth = furry
    result = depthclick.load(photo, depth=depth).solve([])
    matte = result.matte(0, 2)
    assert matte.dtype == np.float32 and abs(matte - alpha).sum() < 0.4 * abs((depth < 2) - alpha).sum()
    assert (matte[np.hypot(X - 128, Y - 96) < 40] == 1).all() and not matte[:, :40].any()
    np.testing.assert_allclose(matte + result.matte(2, np.inf), 1, atol=1e-6)
    assert set(np.unique(result.depth())) == {1, 4}
    with pytest.raises(DepthclickError, match="range"):
        result.matte(3, 2)


def test_a_cut_out_takes_the_old_background_out_of_its_edge(furry):
    photo, alpha, depth = furry
    cut = depthclick.load(photo, depth=depth).solve([]).cut_out(0, 2)
    edge = (alpha > 0.2) & (alpha < 0.8) & (cut.alpha > 50)
    assert edge.sum() > 500 and abs(cut.pixels[edge] - FUR).mean() < 0.65 * abs(photo[edge] - FUR).mean()


@pytest.mark.parametrize("swollen", [-3, 0, 4])
def test_a_hard_edge_is_found_and_stays_hard(swollen):
    radius = np.hypot(X - 128, Y - 96)
    photo, depth = over((50.5 - radius).clip(0, 1), lawn()), as_depth(radius < 50 + swollen)
    outlines = find_outlines(Photo(photo), depth)
    away = abs(radius - 50) > 2
    assert abs(outlines.alpha / 255 - (radius < 50))[away & (radius < 90)].max() < 0.25
    assert np.array_equal(snapped(depth, outlines)[away], as_depth(radius < 50)[away])


def test_a_z_pass_is_used_as_it_is():
    cover = cv2.resize((np.hypot(*(np.mgrid[:768, :1024] - 390)) < 230) * 1.0, (256, 192), interpolation=cv2.INTER_AREA)
    photo, depth = over(cover, lawn()), as_depth(cover > 0.5)
    plain = Preview(photo, depth, outlines=NO_OUTLINES).render(Lens(1.0, 8)).pixels
    assert np.array_equal(refocus(photo, depth, focus=1.0, blur=8), plain)


def test_a_fence_behind_the_subject_is_not_taken_for_its_hair():
    radius, wire = np.hypot(X - 128, Y - 96), ((X + Y) % 12 == 0) | ((X - Y) % 12 == 0)
    photo = over(np.maximum(radius < 40, wire * 0.7), np.zeros((*X.shape, 3)) + LAWN)
    matte = depthclick.load(photo, depth=as_depth(radius < 40)).solve([]).matte(0, 2)
    assert matte[radius > 54].max() < 0.1 and matte[radius < 36].min() > 0.9


def test_a_cameras_sharpening_is_not_taken_for_hair():
    radius = np.hypot(X - 128, Y - 96)
    plain = cv2.GaussianBlur(
        np.where(radius[..., None] < 50, (40, 30, 25), (190, 180, 60)).astype(np.float32), (0, 0), 1.1
    )
    photo = (plain + 25 * np.exp(-((radius - 54) ** 2))[..., None]).astype(np.uint8)
    matte = depthclick.load(photo, depth=cv2.resize(as_depth(radius < 50), (64, 48))).solve([]).matte(0, 2)
    assert matte[abs(radius - 54) < 1].mean() < 0.03


def test_a_range_that_ends_within_a_ramp_still_gives_the_whole_outline():
    radius = np.hypot(X - 128, Y - 96)
    photo, depth = over((50.5 - radius).clip(0, 1), lawn()), np.interp(radius, (46, 54), (1, 4)).astype(np.float32)
    matte = depthclick.load(photo, depth=depth).solve([]).matte(0, 1.5)
    assert abs(matte - (radius < 50))[abs(radius - 50) > 2].max() < 0.3


def test_a_slope_has_no_outline(runs):
    assert find_outlines(Photo(lawn().astype(np.uint8)), np.float32(1 / (0.1 + Y / 192))) is NO_OUTLINES and not runs


def test_only_a_changed_outline_is_found_again_and_finished_tiles_outlive_a_cancel(runs):
    y, x = np.mgrid[:96, :1200]
    left, right = (np.hypot(x - centre, y - 48) < 30 for centre in (150, 1050))
    photo = Photo(over((left | right) * 1.0, lawn(shape=x.shape)))

    def cancel(_, fraction):
        if fraction:
            raise Cancelled

    with pytest.raises(Cancelled):
        find_outlines(photo, as_depth(left | right), cancel)
    counts = [len(runs)]
    for depth in (as_depth(left | right), as_depth(left | right) * 3, as_depth(left | np.roll(right, 2))):
        find_outlines(photo, depth)
        counts.append(len(runs))
    assert counts == [1, 2, 2, 3]


def test_outlines_wait_for_a_click_but_not_for_an_export_that_needs_their_threads(furry, runs, tmp_path):
    photo, _, depth = furry
    desktop, started, seen = PlainDesktop(tmp_path), threading.Event(), []
    worker = Worker(desktop.post)

    def click(_):
        started.set()
        time.sleep(0.1)
        seen.append(len(runs))

    worker.submit(click)
    started.wait()
    find_outlines(Photo(photo), depth, pause=worker.give_way)
    assert seen == [0] and len(runs) == 1

    ended = threading.Event()
    started.clear()
    worker.submit(lambda _: (started.set(), seen.append(ended.wait(20))))
    started.wait()
    find_outlines(Photo(photo), depth, pause=worker.give_way)
    ended.set()
    worker.stop()
    assert seen == [0, True]


def test_a_phones_portrait_matte_mends_a_depth_that_is_far_off():
    person = X < 120
    photo = Photo(np.where(person[..., None], lawn(1) + 25, lawn(2)).clip(0, 255).astype(np.uint8))
    depth, matte = as_depth(X < 134), person[::2, ::2].astype(np.uint8) * 255
    alpha = find_outlines(replace(photo, portrait_matte=matte), depth).alpha
    assert (alpha[:, 123:134] > 127).mean() < 0.02
    # A matte of someone elsewhere says nothing about this outline.
    elsewhere = find_outlines(replace(photo, portrait_matte=matte[:, ::-1]), depth).alpha
    assert np.array_equal(elsewhere, find_outlines(photo, depth).alpha)


@pytest.mark.parametrize("bokeh", BOKEH)
def test_each_bokeh_keeps_the_light_and_looks_like_its_swatch(bokeh):
    light = np.zeros((161, 161, 3), np.float32)
    light[80, 80] = 1
    picture = refocus(light, np.full((161, 161), 2.0), focus=1.0, blur=80, bokeh=bokeh)[..., 0]
    assert picture.sum() == pytest.approx(1, rel=0.01)
    reach = round(40 * BOKEH[bokeh].stretch ** 0.5) + 2
    shown = cv2.resize(picture[80 - reach : 81 + reach, 80 - reach : 81 + reach], (48, 48))
    likeness = {name: np.corrcoef(shown.ravel(), swatch(Lens(1, bokeh=name)).ravel())[0, 1] for name in BOKEH}
    assert likeness[bokeh] > 0.85 and likeness[bokeh] > max(likeness.values()) - 0.03


def test_real_subjects_are_cut_only_from_plain_backgrounds(tmp_path):
    y, x = np.mgrid[:320, :640]
    ball, noise = np.hypot(x - 320, y - 160) < 105, np.random.default_rng(0).integers(0, 90, (*x.shape, 3))
    backs = np.zeros((*x.shape, 3)) + LAWN, LAWN + noise
    photos = [Subjects(over(ball * 1.0, back), ball * np.uint8(len(KINDS) + PERSON), 0, None) for back in backs]
    (cutout,) = matting_cutouts.real_cutouts(photos, Run(tmp_path, 1, torch.device("cpu")))
    assert abs(cutout.rgba[..., 3] / 255 - ball).mean() < 0.005 and np.array_equal(cutout.rgba[160, 320, :3], FUR)
    sample = real_sample(np.random.default_rng(0), cutout, [lawn().astype(np.uint8)])
    assert 0.1 < sample.alpha.mean() < 0.9
    np.testing.assert_allclose(
        sample.back[sample.alpha[..., 0] == 0], sample.photo[sample.alpha[..., 0] == 0], atol=1e-5
    )


def test_a_real_scene_teaches_that_a_wire_by_a_leg_is_no_hair_and_leaves_one_by_the_head_open():
    person, rgb = np.zeros((400, 300), bool), np.full((400, 300, 3), LAWN, np.uint8)
    person[40:380, 120:180] = True
    rgb[[60, 300]], rgb[person] = 255, FUR
    scene, half = scenes_of([Subjects(rgb, person * np.uint8(len(KINDS) + PERSON), 0, None)])
    alpha = scene.planes[..., 3]
    assert half.planes.shape == (200, 150, 4) and alpha[200, 150] == 255
    assert 0 < alpha[60, 200] < 128 and alpha[300, 190] == alpha[80, 200] == 0
    sample = scene_sample(np.random.default_rng(0), scene)
    assert 0.5 < sample.known.mean() < 1
    outline = cv2.morphologyEx(sample.alpha, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0
    assert outline.any() and not sample.known[outline].any()


def test_training_gives_weights_that_load(tmp_path, monkeypatch):
    for seed in range(2):
        cv2.imwrite(str(tmp_path / f"{seed}.png"), lawn(seed).astype(np.uint8))
    monkeypatch.setattr(training, "_VALIDATION_BATCHES", 1)
    training.train_matting(Run(tmp_path / "run", 2, torch.device("cpu"), batch=1), tmp_path)
    net = network.MattingNet()
    net.load_state_dict(load_weights(tmp_path / "run/matting.safetensors")[0])
    assert net.head.weight.abs().max() > 0  # It starts at zero.
