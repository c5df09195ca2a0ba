"""What the bundled model is taught from photos that have no measured depth."""

import json

import cv2
import numpy as np
import torch

from depthclick.learn.composites import Composites
from depthclick.learn.datasets import Frame
from depthclick.learn.instances import CocoOutlines, instance_map
from depthclick.learn.losses import bounds_loss, rank_loss
from depthclick.learn.photo_labels import SKY_RANK
from depthclick.learn.subjects import Subjects
from depthclick.learn.upright_pairs import upright_pairs
from depthclick.sources.bundled import SKY

Y, X = np.mgrid[:100, :132]


def loss_for(mask, face=None):
    photo = Subjects(np.zeros((*X.shape, 3), np.uint8), instance_map([("person", mask)], X.shape), np.log(2), face)
    pairs = torch.from_numpy(upright_pairs(photo.frame().depth, np.random.default_rng(0)))
    return lambda log_depth: bounds_loss(torch.tensor(log_depth, dtype=torch.float32)[None], pairs[None]).item()


def test_the_pairs_prefer_a_figure_that_stands_on_the_ground_as_a_pinhole_camera_sees_it():
    figure, ground = (abs(X - 60) < 9) & (Y >= 15) & (Y <= 85), np.log(1.6 * 170 / np.maximum(Y - 20, 5))
    standing, loss = np.where(figure, ground[85, 0], ground), loss_for(figure)
    melted, leaning = ground, np.where(figure, ground[85, 0] + (85 - Y) / 200, ground)
    floating, blurred = standing - 0.5 * figure, cv2.GaussianBlur(standing, (0, 0), 3)
    assert all(loss(standing) < 0.1 * loss(wrong) for wrong in (melted, leaning, floating, blurred))


def test_the_pairs_prefer_a_face_with_its_nose():
    head, nose = np.hypot(X - 66, Y - 70) < 45, 12 * (1 - np.hypot(X - 66, Y - 65) / 12).clip(0)
    landmarks = np.dstack([X, Y, -nose])[41:90:3, 42:91:3].reshape(-1, 3)
    flat, loss = np.where(head, 0.0, 1.0), loss_for(head, landmarks)
    assert loss(flat - nose / 170) < loss(flat) < loss(flat + nose / 170)


def test_whatever_a_composite_pastes_over_the_sky_is_ranked_in_front_of_it(tmp_path):
    rgb, ranks = np.full((200, 300, 3), 255, np.uint8), np.full((200, 300), SKY_RANK, np.float32)
    rgb[120:], ranks[120:] = 90, 7
    ranks[100:120] = 9
    square = {"image_id": 1, "iscrowd": 0, "segmentation": [[20, 20, 99, 20, 99, 99, 20, 99]]}
    cut_off = square | {"category_id": 1, "segmentation": [[0, 110, 99, 110, 99, 190, 0, 190]]}
    pizza = square | {"category_id": 2, "segmentation": [[110, 20, 190, 20, 190, 99, 110, 99]]}
    coco = {
        "images": [{"id": 1, "file_name": "red.png", "width": 200}, {"id": 2, "file_name": "other.png", "width": 200}],
        "categories": [{"id": 1, "name": "dog"}, {"id": 2, "name": "pizza"}],
        "annotations": [square | {"category_id": 1}, pizza, cut_off, pizza | {"image_id": 2, "category_id": 1}],
    }
    (tmp_path / "instances_train2017.json").write_text(json.dumps(coco))
    outlined = CocoOutlines(tmp_path / "instances_train2017.json").of("red.png", (200, 200))
    things = Subjects(
        np.full((200, 200, 3), (255, 0, 0), np.uint8), instance_map(outlined, (200, 200)), 0, None
    ).cutouts()
    assert [(thing[..., 3] == 255).sum() for thing in things] == [80 * 80]
    pasted, composites = 0, Composites([Frame(rgb, ranks)], things)
    for scene in (composites.draw((400, 300), np.random.default_rng(seed)) for seed in range(9)):
        red, green, blue = scene.rgb.astype(int).transpose(2, 0, 1)
        inside = cv2.erode(((red > 100) & (green + blue < red / 3)).view(np.uint8), np.ones((5, 5))).view(bool)
        assert (scene.depth[inside] < 9).all()
        pasted += inside.sum()
    assert pasted > 1000


def test_the_rank_loss_prefers_the_labelled_order_and_a_far_sky():
    ranks = torch.tensor([SKY_RANK, 8.0, 6.0, 4.0]).repeat_interleave(12)[:, None].expand(-1, 40)
    right = torch.where(ranks == SKY_RANK, np.log(SKY), (ranks - 3) * np.log(1.45))
    swapped, low_sky = right.clone(), right.clamp_max(2)
    swapped[12:] = right[12:].flip(0)
    least, *others = (rank_loss(guess[None], ranks[None]) for guess in (right, swapped, low_sky))
    assert least < 0.1 * min(others)
