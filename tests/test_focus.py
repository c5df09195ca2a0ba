"""Autofocus on drawn scenes, whose subjects, depths and right answers are known. No network is run."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import depthclick
from depthclick.autofocus import refocused, with_subject
from depthclick.core.aperture import Camera, blur_for, f_number, sharp_radius
from depthclick.core.depth import DepthMap
from depthclick.core.edits import BlurBrush, FocusBrush, LensEraser
from depthclick.core.focus import Focus
from depthclick.core.lens_settings import blur_is_automatic, preset_of, with_lens, with_preset
from depthclick.core.photo import Photo
from depthclick.errors import DepthclickError
from depthclick.render.focus_brushes import painted
from depthclick.scene import Scene
from depthclick.select.encoding import Encoding
from depthclick.select.selector import Taken
from depthclick.select.things import Thing

WIDTH, HEIGHT, HORIZON = 384, 288, 96
WHOLE = 0, 0, WIDTH, HEIGHT
ROWS, COLUMNS = np.indices((HEIGHT, WIDTH))


def box(left, top, right, bottom):
    return (left <= COLUMNS) & (right > COLUMNS) & (top <= ROWS) & (bottom > ROWS)


def ground_at(row):
    """The depth of level ground, in metres, up to a wall 30 m away."""
    return 1 / np.maximum((row - HORIZON) / 500, 1 / 30)


MAIN, BESIDE, DISTANT = box(110, 50, 180, 240), box(215, 90, 255, 238), box(320, 100, 345, 140)


def field(*figures):
    """A photo and its depth: each mask is a red figure that stands upright on green ground."""
    colours, depth = np.full((HEIGHT, WIDTH, 3), (70, 140, 70)), ground_at(ROWS)
    for mask in figures:
        colours[mask], depth[mask] = (200, 60, 60), ground_at(ROWS[mask].max())
    texture = np.random.default_rng(0).integers(-30, 30, (HEIGHT, WIDTH, 1))
    return (colours + texture).astype(np.uint8), depth.astype(np.float32)


class DrawnSegmenter:
    """Answers a click as SAM would: with the drawn shape under it, or else with all the rest."""

    def __init__(self, shapes):
        self.shapes = [*shapes, ~np.any([box(0, 0, 0, 0), *shapes], axis=0)]

    def masks(self, point):
        shape = next(shape for shape in self.shapes if shape[point[1], point[0]])
        logits = cv2.resize(shape.astype(np.float32), (128, 128), interpolation=cv2.INTER_AREA) * 20 - 10
        return np.stack([logits] * 3), np.ones(3, np.float32)

    def boxed(self, edges, *_, **__):
        return self.masks((int(edges[0] + edges[2]) // 2, int(edges[1] + edges[3]) // 2))[0][0], 1.0


@pytest.fixture
def opened(monkeypatch):
    """Opens a scene in which the detector finds the (label, mask) pairs given, and SAM the `shapes` too."""

    def scene(photo, depth, *found, shapes=(), features=None):
        things = []
        for label, mask in found:
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            things.append(Thing(label, 0.99, (x, y, x + width, y + height), mask, int(mask.sum())))
        segmenter = DrawnSegmenter([*(mask for _, mask in found), *shapes])
        monkeypatch.setattr("depthclick.editor.encode", lambda *_: Encoding(segmenter, features, None, tuple(things)))
        return Scene(photo if isinstance(photo, Photo) else Photo(photo), DepthMap(depth), device="cpu")

    return scene


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr("depthclick.editor.encode", lambda *_: Encoding(None, None, "No networks."))


def focused(scene, document=None):
    return scene.apply(with_subject(scene, document or scene.document))


def radii(result):
    return result.lens.radius(result.lens_depth.staged(result.document.photo)[1])


def inner(mask, cells=6):
    return cv2.erode(mask.view(np.uint8), np.ones((2 * cells + 1,) * 2, np.uint8)).view(bool)


def sharp(result, mask):
    return radii(result)[inner(mask, 3)].max() == 0


def blurred(result, mask):
    return radii(result)[inner(mask, 3)].min() > 1


def test_without_a_focus_or_networks_the_thing_that_stands_out_is_kept(offline):
    photo, depth = field(MAIN)
    depth[MAIN] *= np.interp(ROWS[MAIN], (50, 240), (1.1, 0.9))
    picture, wall = depthclick.refocus(photo, depth), np.s_[10:80, 250:370, 1]
    assert (picture == photo)[inner(MAIN)].mean() > 0.999
    assert picture[wall].std() < 0.3 * photo[wall].std()


def test_a_given_focus_is_a_plain_thin_lens_and_runs_no_network(monkeypatch):
    monkeypatch.setattr("depthclick.editor.encode", None)
    photo, depth = field(MAIN)
    scene = Scene(Photo(photo), DepthMap(depth))
    result = focused(scene, with_lens(replace(scene.document, focus=Focus((20, 200))), blur=12))
    assert np.allclose(radii(result), 12 * np.abs(1 - depth[200, 20] / depth), atol=1e-3)
    assert np.array_equal(depthclick.refocus(photo, depth, focus=(20, 200), blur=12), refocused(result).pixels)


def test_a_group_is_sharp_together_and_a_passer_by_is_not(opened):
    scene = opened(*field(MAIN, BESIDE, DISTANT), *(("person", mask) for mask in (DISTANT, BESIDE, MAIN)))
    result = focused(scene)
    assert result.document.focus.subject.name == "2 people"
    assert sharp(result, MAIN) and sharp(result, BESIDE) and blurred(result, DISTANT)


def test_a_small_dog_just_ahead_of_its_owner_is_sharp_too(opened):
    dog = box(188, 245, 235, 284)
    photo, depth = field(MAIN, dog)
    assert sharp(focused(opened(photo, depth, ("person", MAIN), ("dog", dog))), dog)


def test_the_seam_between_two_who_touch_is_sharp(opened):
    left, right = box(110, 50, 180, 240), box(180, 60, 250, 240)
    result = focused(
        opened(*field(left, right), ("person", box(110, 50, 177, 240)), ("person", box(183, 60, 250, 240)))
    )
    assert sharp(result, left | right)


def test_members_that_share_an_outline_have_no_sharp_ring_around_it(opened):
    arm, bag = box(170, 60, 200, 100), box(180, 60, 200, 130)
    photo, depth = field(MAIN | bag)
    subject = focused(opened(photo, depth, ("person", MAIN | arm), ("suitcase", bag))).document.focus.subject
    assert subject.name == "person, object"
    beyond = np.any([mask.dense((WIDTH, HEIGHT)) > 0 for mask in subject.masks], axis=0) & ~(MAIN | bag)
    assert not beyond[50:95, 190:].any()


def test_an_animal_is_preferred_to_larger_furniture(opened):
    couch, dog = box(200, 60, 380, 280), box(80, 90, 160, 170)
    result = focused(opened(*field(couch, dog), ("couch", couch), ("dog", dog)))
    assert result.document.focus.subject.name == "animal" and sharp(result, dog)


def test_a_subject_that_melts_into_the_map_is_sharp_and_has_no_sharp_halo(opened):
    photo, depth = field(MAIN)
    result = focused(opened(photo, 1 / cv2.GaussianBlur(1 / depth, (0, 0), 8), ("person", MAIN)))
    seen = radii(result)
    assert seen[MAIN].max() == 0
    assert seen[60:95, 183:190].min() > 0.75 * seen[70, 300] > 1
    assert seen[238:243, 110:180].max() < 0.3  # the ground under its feet


def test_a_lock_of_hair_that_the_map_leaves_halfway_is_sharp_but_a_far_pole_is_not(opened):
    lock, pole = box(180, 60, 205, 63), box(300, 20, 303, 110)
    photo, depth = field(MAIN)
    photo[:100] = cv2.blur(photo, (9, 9))[:100]
    photo[lock | pole], depth[lock | pole] = (200, 60, 60), 3 * depth[100, 150]
    result = focused(opened(photo, depth, ("person", MAIN)))
    assert radii(result)[61, 182:200].max() == 0 and radii(result)[30:90, 301].min() > 1


def test_the_ground_between_legs_is_as_blurred_as_the_ground_beside_them(opened):
    gap = box(170, 140, 190, 240)
    horse = box(140, 80, 220, 240) & ~gap
    photo, depth = field(horse)
    depth[gap] = depth[100, 150]
    seen = radii(focused(opened(photo, depth, ("horse", horse))))
    assert seen[145, 180] > 0.6 * seen[145, 20] > 0.5


def test_a_false_step_in_the_ground_fades_but_a_real_outline_stays(opened):
    post = box(300, 20, 340, 240)
    photo, depth = field(MAIN, post)
    depth[box(0, 150, 100, 240)] = ground_at(240)
    seen = radii(focused(opened(photo, depth, ("person", MAIN))))
    assert np.abs(np.diff(seen[120:180, 30])).max() < 0.5 * (seen[120, 30] - seen[180, 30])
    assert seen[50, 303] < 0.3 and seen[50, 296] > 0.8 * seen[50, 250] > 1


def test_what_the_subject_holds_is_sharp_though_its_mask_lacks_it(opened):
    tool = box(180, 70, 200, 95)
    photo, depth = field(MAIN, tool)
    depth[tool] = depth[100, 150] * 1.1
    assert sharp(focused(opened(photo, depth, ("person", MAIN), shapes=[tool])), tool)


@pytest.mark.parametrize("looks_like_the_ground", [False, True])
def test_a_bush_that_the_map_draws_forward_is_no_part_of_the_subject(opened, looks_like_the_ground):
    bush = box(180, 70, 200, 95)
    photo, depth = field(MAIN, bush)
    depth[bush] = depth[100, 150] * 1.2
    own = MAIN if looks_like_the_ground else MAIN | bush
    features = np.dstack([own, ~own])[::4, ::4].astype(np.float32)
    result = focused(opened(photo, depth, ("person", MAIN), shapes=[bush], features=features))
    taken = result.document.focus.subject.masks[0].dense((WIDTH, HEIGHT))[inner(bush, 3)]
    assert taken.mean() == (not looks_like_the_ground)


def test_a_bat_that_the_map_has_lost_is_sharp_if_it_is_within_reach(opened):
    held, dropped = box(190, 70, 260, 80), box(300, 70, 370, 80)
    result = focused(opened(*field(MAIN), ("person", MAIN), ("baseball bat", held), ("baseball bat", dropped)))
    assert sharp(result, held) and blurred(result, dropped) and blurred(result, box(20, 20, 80, 60))


def test_the_automatic_blur_does_not_depend_on_the_maps_scale_or_shift(opened):
    photo, depth = field(MAIN)
    first, second = (radii(focused(opened(photo, each, ("person", MAIN)))) for each in (depth, 7 / (1 / depth + 0.1)))
    assert np.abs(first - second).max() < 0.1
    assert 0.005 * WIDTH < first[20, 300] < 0.015 * WIDTH


def test_a_click_replaces_the_subject_and_a_shift_click_adds_to_it(opened):
    scene = opened(*field(MAIN, DISTANT), ("person", MAIN), ("person", DISTANT))
    alone, both = (
        focused(scene, replace(scene.document, focus=Focus().clicked((330, 120), add=add))) for add in (False, True)
    )
    assert sharp(alone, DISTANT) and blurred(alone, MAIN)
    assert sharp(both, DISTANT) and sharp(both, MAIN)


@pytest.mark.parametrize(
    "told",
    [
        {"focus_areas": {"focus": [[0.85, 0.4, 0.88, 0.44]]}},
        {"focus_areas": {"subject": [[0.85, 0.4, 0.88, 0.44]]}},
        {"portrait_matte": DISTANT[::2, ::2] * np.uint8(255)},
    ],
)
def test_the_phones_own_choice_comes_first(opened, told):
    photo, depth = field(MAIN, DISTANT)
    result = focused(opened(Photo(photo, **told), depth, ("person", MAIN), ("person", DISTANT)))
    (mask,) = result.document.focus.subject.masks
    assert sharp(result, DISTANT) and mask.box == pytest.approx((320, 100, 345, 140), abs=1)


def test_a_phones_focus_on_the_wall_gives_way_to_a_person(opened, monkeypatch):
    photo, depth = field(MAIN)
    scene = opened(Photo(photo, focus_areas={"focus": [[0.7, 0.1, 0.7, 0.1]]}), depth, ("person", MAIN))
    monkeypatch.setattr(scene.selector(), "take", lambda *_: Taken(~MAIN, "surface"))
    result = focused(scene)
    assert sharp(result, MAIN) and blurred(result, box(250, 10, 290, 50))


@pytest.mark.parametrize(
    ("orientation", "applied_to", "middle"),
    [(1, (80, 60), (0.25, 0.4)), (6, (80, 60), (0.6, 0.25)), (1, (60, 80), None)],
)
def test_a_face_region_turns_with_the_photo_unless_it_is_stale(tmp_path, orientation, applied_to, middle):
    exif = Image.Exif()
    exif[0x0112] = orientation
    xmp = """<x:xmpmeta><mwg-rs:Regions><mwg-rs:AppliedToDimensions stDim:w="{}" stDim:h="{}"/><mwg-rs:RegionList>
        <rdf:li mwg-rs:Type="Face"><mwg-rs:Area stArea:x="0.25" stArea:y="0.4" stArea:w="0.1" stArea:h="0.2"/></rdf:li>
        </mwg-rs:RegionList></mwg-rs:Regions></x:xmpmeta>""".format(*applied_to)
    Image.new("RGB", (40, 30)).save(tmp_path / "a.jpg", exif=exif, xmp=xmp.encode())
    faces = depthclick.read_photo(tmp_path / "a.jpg").focus_areas.get("face", [])
    assert [tuple(np.reshape(face, (2, 2)).mean(0).round(3)) for face in faces] == ([middle] if middle else [])


def test_with_no_subject_only_the_distance_softens(offline):
    photo, depth = field()
    seen = radii(focused(Scene(Photo(photo), DepthMap(depth))))
    assert seen[160:].max() == 0 and 0.5 < seen[20, 20] < 0.006 * WIDTH


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 2), (30, 30)])
def test_a_flat_map_of_any_size_leaves_the_photo_as_it_is(offline, shape):
    photo = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert np.array_equal(depthclick.refocus(photo, np.full(shape, 2.0)), photo)


def test_a_dragged_range_stops_following_and_keeps_the_blur(opened):
    scene = opened(*field(MAIN, DISTANT), ("person", MAIN))
    before = focused(scene)
    after = scene.apply(with_lens(before.document, before.lens, sharp_range=(3, 20)))
    assert (after.lens.sharp_range, after.lens.blur) == ((3, 20), before.lens.blur)
    assert blurred(before, DISTANT) and sharp(after, DISTANT) and sharp(after, MAIN)


def test_strokes_sharpen_blur_and_erase_without_changing_the_depth(opened):
    scene = opened(*field(MAIN), ("person", MAIN))
    plain, hard = focused(scene), {"feather": 0, "edge_aware": False}
    strokes = (
        FocusBrush([(250, 40), (350, 40)], 20, **hard),
        LensEraser([(300, 40)], 10, **hard),
        FocusBrush([(40, 40)], 20, flow=0.5, **hard),
        BlurBrush([(145, 150)], 20, **hard),
        BlurBrush([(145, 90)], 20, enabled=False, **hard),
    )
    result = scene.apply(plain.document.adding(*strokes))
    before, seen = radii(plain), radii(result)
    assert seen[40, 260] < 1e-3 and seen[40, 300] == before[40, 300] and seen[90, 145] == 0
    assert seen[40, 40] == pytest.approx(before[40, 40] / 2, rel=0.01)
    assert seen[150, 145] == pytest.approx(before[20, 300], rel=0.15)
    assert np.array_equal(result.depth(), plain.depth())


def test_feather_fades_a_stroke_over_its_outer_part():
    paint = painted([BlurBrush([(100, 100)], 40, 0.5, edge_aware=False)], Photo(field()[0]), (WIDTH, HEIGHT), WHOLE)
    assert paint[100, [119, 130, 142]] == pytest.approx([1, 0.5, 0], abs=0.06)


def test_an_edge_aware_stroke_covers_a_texture_and_stops_at_its_outline():
    photo, stroke = Photo(field(MAIN)[0]), BlurBrush([(165, 100), (165, 200)], 40, 0)
    aware, plain = (painted([replace(stroke, edge_aware=on)], photo, photo.size, WHOLE) for on in (True, False))
    assert aware[100:200, 130:178].min() > 0.99 and aware[:, 183:].max() < 0.01
    assert plain[100:200, 183:200].min() > 0.99


def test_a_view_shows_the_same_paint_whatever_was_painted_before():
    strokes, pixels = [BlurBrush([(60 + 30 * n, 100), (90, 150)], 25, flow=0.5) for n in range(4)], field(MAIN)[0]
    whole, photo = painted(strokes, Photo(pixels), (WIDTH, HEIGHT), WHOLE), Photo(pixels)
    for drawn in (strokes[:2], strokes[::-1], strokes[:3], strokes):
        part = painted(drawn, photo, (100, 80), (70, 90, 170, 170))
    assert np.allclose(part, whole[90:170, 70:170], atol=1e-5)


def test_a_project_reopens_to_the_same_picture_without_the_networks(opened, monkeypatch, tmp_path):
    scene = opened(*field(MAIN), ("person", MAIN))
    depthclick.write_edits(tmp_path / "edits.json", [FocusBrush([(300, 40)], 20, 0.3, 0.8)])
    result = focused(scene, scene.document.adding(*depthclick.read_edits(tmp_path / "edits.json")))
    depthclick.save_project(tmp_path / "a.depthclick", result.document)
    monkeypatch.setattr("depthclick.editor.encode", None)
    reopened = depthclick.open_project(tmp_path / "a.depthclick").scene
    assert np.array_equal(radii(focused(reopened)), radii(result))
    assert radii(result)[40, 300] < 0.25 * radii(result)[40, 250]


def test_a_preset_scales_to_another_photo_and_leaves_it_its_own_focus():
    photo, depth = field(MAIN)
    large, small = (Scene(Photo(photo[::step, ::step]), DepthMap(depth[::step, ::step])).document for step in (1, 2))
    preset = json.loads(json.dumps(preset_of(with_lens(large, focus=9, blur=10, blades=6))))
    pasted = with_preset(small, preset)
    assert (pasted.lens.blur, pasted.lens.blades, pasted.focus) == (pytest.approx(5), 6, Focus())
    assert blur_is_automatic(with_preset(pasted, preset_of(large)))


@pytest.mark.parametrize("preset", [{"focus": 2}, {"blur": "much"}, {"blur": -1}, {"colour": 1}, {"blades": 2}])
def test_a_bad_preset_is_refused(preset):
    photo, depth = field()
    with pytest.raises(DepthclickError):
        with_preset(Scene(Photo(photo), DepthMap(depth)).document, preset)


def test_an_f_number_gives_the_blur_of_a_depth_of_field_table():
    """85 mm at f/2 and 2 m: a point at infinity is 1.886 mm wide on the sensor, which here has 10 pixels to the mm."""
    photo = Photo(np.zeros((240, 360, 3), np.uint8), metadata={"focal_length_35mm": 85})
    camera = Camera.of(photo, 2, metric=True)
    assert blur_for(2, camera) == pytest.approx(9.43, abs=0.01) and not camera.assumed
    assert f_number(9.43, camera) == pytest.approx(2, abs=0.01)
    assert "50 mm" in Camera.of(replace(photo, metadata={}), 2, metric=False).assumed
    assert 2 * sharp_radius((3600, 2400)) / 100 == pytest.approx(0.029, abs=0.001)  # the usual circle, in mm
