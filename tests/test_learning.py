"""Simulated clicks, metrics, the training loop, and the train and evaluate commands."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import depthclick
from depthclick.cli.main import main
from depthclick.errors import DepthclickError
from depthclick.learn import train_admm
from depthclick.learn.augment import Crop
from depthclick.learn.clicks import Clicker
from depthclick.learn.datasets import Frame
from depthclick.learn.evaluation import Trial, score_frame
from depthclick.learn.loop import Run, fit
from depthclick.learn.metrics import frame_errors, rmse_change, summarise
from depthclick.learn.train_fcrn import berhu
from depthclick.nets.dino import backbone
from depthclick.nets.fcrn import load_fcrn
from depthclick.nets.weights import load_weights
from depthclick.resources import MODELS
from depthclick.sources.bundled import load_bundled
from depthclick.sources.fcrn import WEIGHTS


def tiles(values):
    """A 120x120 map of 10x10 tiles, whose neighbours are 7% of the diagonal apart."""
    return np.kron(np.reshape(values, (10, 10)), np.ones((12, 12), int))


def test_the_papers_pairs_are_neighbours_that_differ_visibly_and_are_in_the_wrong_order():
    truth, base = np.full(100, 3.0), np.full(100, 3.0)
    truth[0], base[0] = 2, 4  # wrong
    truth[55], base[55] = 2.9, 4  # too close to call
    truth[9], base[9] = 2, 2.5  # right
    truth[99], base[99] = 0, 4  # unknown
    clicker = Clicker(tiles(range(100)), tiles(truth))
    assert clicker.neighbouring_pairs(tiles(base)) == [(0, 1), (0, 10)]
    assert np.array_equal(clicker.masks([(0, 1)]), [tiles([1, -1] + [0] * 98)])
    halves = Clicker((tiles(range(100)) >= 50).astype(int), tiles([2.0] * 50 + [3.0] * 50))
    assert halves.neighbouring_pairs(5 - halves.truth) == []  # their centres are 35% of the diagonal apart


def test_the_worst_pair_equals_a_search_of_all_pairs():
    truth, base = np.random.default_rng(0).uniform(1, 5, (2, 100))
    wrong = [(i, j) for i, j in np.ndindex(100, 100) if truth[j] >= 1.05 * truth[i] and base[j] < base[i]]
    wrong.sort(key=lambda pair: truth[pair[0]] / truth[pair[1]] * base[pair[1]] / base[pair[0]])
    clicker = Clicker(tiles(range(100)), tiles(truth))
    assert [clicker.worst_pair(tiles(base), wrong[:taken]) for taken in range(3)] == wrong[:3]
    assert clicker.worst_pair(tiles(truth), []) is None


def test_an_arrow_ends_well_inside_even_a_ring():
    labels = np.zeros((60, 60), np.int32)
    labels[20:40, 20:40] = 1
    arrow = Clicker(labels, np.ones((60, 60))).arrow((0, 1))
    for index, (x, y) in enumerate(np.int32([arrow.near, arrow.far])):
        assert (labels[y - 7 : y + 8, x - 7 : x + 8] == index).sum() == 15 * 15


def test_metrics_on_numbers_worked_by_hand():
    first = frame_errors(np.float32([[2, 4, 7, 7]]), np.float32([[1, 4, 0, 11]]))
    expected = {"mrae": 0.5, "log10": 0.150515, "rmse_frame": 0.5**0.5, "delta1": 0.5, "scale_invariant": 0.346574}
    assert first == pytest.approx(expected | {"pixels": 2}, rel=1e-5)
    second, blank = (frame_errors(np.float32([[5]]), np.float32([[truth]])) for truth in (2, 0))
    both = summarise([first, second, blank])
    assert (both["rmse_pooled"], both["rmse_frame"]) == pytest.approx(((10 / 3) ** 0.5, (0.5**0.5 + 3) / 2))
    halved = [frame | {"rmse_frame": frame["rmse_frame"] / 2} for frame in (first, second)]
    assert list(rmse_change([first, second], halved).values()) == pytest.approx([-50] * 3)


def test_berhu_is_linear_then_quadratic_and_skips_unknown_depth():
    loss = berhu(torch.tensor([1.5, 6, 99]), torch.tensor([1.0, 1, 0]))
    assert loss.item() == pytest.approx((0.5 + (25 + 1) / 2) / 2)


def train_small(run, stop_at=None, channels=4):
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(2, channels, 3), torch.nn.BatchNorm2d(channels), torch.nn.Dropout()
    model = torch.nn.Sequential(*layers).to(run.device, memory_format=torch.channels_last)
    losses = []

    def loss_of(rng):
        if len(losses) == stop_at:
            raise KeyboardInterrupt
        losses.append(
            (model(torch.from_numpy(rng.random((3, 2, 5, 5), np.float32)).to(run.device)) - 1).square().mean()
        )
        return losses[-1]

    fit(run, "small", model, [{"params": list(model.parameters()), "lr": 0.05}], loss_of, str)
    return model.state_dict(), len(losses)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_resumed_run_repeats_an_unbroken_one(tmp_path, device):
    run = Run(tmp_path / "broken", 10, torch.device(device), checkpoint_every=4)
    unbroken = train_small(replace(run, folder=tmp_path / "whole"))[0]
    with pytest.raises(KeyboardInterrupt):
        train_small(run, stop_at=6)
    with pytest.raises(DepthclickError, match="--resume"):
        train_small(run)
    with pytest.raises(DepthclickError, match="different network"):
        train_small(replace(run, resume=True), channels=5)
    resumed, steps = train_small(replace(run, resume=True))
    assert steps == 6
    tolerance = 0 if device == "cpu" else 1e-3
    torch.testing.assert_close(resumed, unbroken, rtol=tolerance, atol=tolerance)
    other = train_small(replace(run, folder=tmp_path / "other", seed=1))[0]
    assert not torch.equal(other["0.weight"], unbroken["0.weight"])


@pytest.fixture(scope="module")
def motorcycle():
    left, _, disparity = data.stereo_motorcycle()
    return Frame(left[::4, ::4].copy(), (192 / (disparity[::4, ::4] + 31)).astype(np.float32))


@pytest.fixture
def folder(tmp_path, motorcycle):
    for kind, pixels in ("rgb", motorcycle.rgb), ("depth", np.nan_to_num(motorcycle.depth * 1000).astype(np.uint16)):
        (tmp_path / kind).mkdir()
        for name in "abc":
            Image.fromarray(pixels).save(tmp_path / kind / f"{name}.png")
    return tmp_path


def test_worst_pairs_lower_the_error(motorcycle):
    (base, none, three), _ = score_frame(motorcycle, Trial(protocol="worst", clicks=(0, 3)), np.random.default_rng(0))
    assert [row["pairs_used"] for row in (base, none, three)] == [0, 0, 3]
    assert three["scale_invariant"] < none["scale_invariant"]


def test_training_alone_and_end_to_end_gives_weights_that_evaluate_reads(folder, capsys, monkeypatch):
    monkeypatch.setattr("depthclick.learn.train_admm.JOINT_BATCH", 1)
    runs = folder / "runs"
    assert main(["train", "admm", str(folder), "-o", str(runs), "--steps=2", "--views=2", "--joint-steps=1"]) == 0
    shipped, tuned = (load_weights(path)[0] for path in (WEIGHTS, runs / "joint-fcrn.safetensors"))
    assert not torch.equal(shipped["decoder.6.weight"], tuned["decoder.6.weight"])  # gradients reach the base

    own = f"--model={runs}/joint-fcrn.safetensors", f"--refiner-weights={runs}/joint-admm.safetensors"
    command = ["evaluate", str(folder), *own, "--limit=1", f"--json={runs}/a.json", f"--plot={runs}/a.png"]
    assert main(command) == 0
    results = json.loads((runs / "a.json").read_text())
    assert results["frames"] == 1 and [row["pairs_used"] for row in results["refined"]] == [0, 1, 3, 5]
    assert f"{results['base']['rmse_pooled']:.4f}" in capsys.readouterr().out
    assert Image.open(runs / "a.png").width > 500
    assert main(command) == 1 and "--force" in capsys.readouterr().err


def test_a_crop_keeps_maps_of_different_sizes_in_register():
    ramp = np.add.outer(np.linspace(0, 1, 300), np.linspace(0, 2, 400)).astype(np.float32)
    coarse = cv2.resize(ramp, (80, 60), interpolation=cv2.INTER_AREA)
    for seed in range(6):
        crop = Crop.random(ramp.shape, (16, 20), np.random.default_rng(seed), zoom=1.3)
        np.testing.assert_allclose(*(crop.of(one, (16, 20), cv2.INTER_LINEAR) for one in (ramp, coarse)), atol=0.03)


@pytest.fixture
def other_dino(tmp_path):
    """A DINOv2 of another width than the small one, as the large one is."""
    from transformers import Dinov2Config, Dinov2Model

    Dinov2Model(Dinov2Config(hidden_size=64, num_hidden_layers=6, num_attention_heads=1)).save_pretrained(
        tmp_path / "d"
    )
    return tmp_path / "d"


def depth_by(weights, folder):
    base = depthclick.load(folder / "rgb" / "a.png", model=weights).base
    assert base.shape == (125, 186)
    return np.median(base)


def test_a_model_on_another_backbone_learns_from_a_teacher_and_loads_with_its_adapters(folder, other_dino):
    command = ["train", "bundled", str(folder), "--batch=2", f"--backbone={other_dino}"]
    assert main([*command, "-o", str(folder / "no"), f"--start={MODELS / 'bundled.safetensors'}"]) == 1
    assert main([*command, "-o", str(folder / "teacher"), "--steps=1"]) == 0
    taught = f"--teacher={folder / 'teacher/bundled.safetensors'}", f"--unlabelled={folder / 'rgb'}"
    assert main([*command, "-o", str(folder), "--steps=2", "--adapters=2", *taught]) == 0
    assert 0.5 < depth_by(folder / "bundled.safetensors", folder) < 10

    cpu, state = torch.device("cpu"), load_weights(folder / "bundled.safetensors")[0]
    stock, tuned = backbone(cpu, str(other_dino)), load_bundled(folder / "bundled.safetensors", cpu).backbone
    changes = [ours["fc2"][0] - theirs["fc2"][0] for ours, theirs in zip(tuned.blocks, stock.blocks, strict=True)]
    assert [bool(change.any()) for change in changes] == [False] * 4 + [True] * 2
    torch.testing.assert_close(changes[-1], state["adapters.up.7"].float() @ state["adapters.down.7"].float())


def test_a_head_learns_from_kept_features_without_running_the_backbone_again(folder, other_dino, monkeypatch):
    command = ["train", "bundled", str(folder), "--batch=2", "--steps=2", f"--backbone={other_dino}", "--views=1"]
    assert main([*command, "-o", str(folder / "no"), "--adapters=1"]) == 1
    assert main([*command, "-o", str(folder)]) == 0
    first = (folder / "bundled.safetensors").read_bytes()
    assert 0.5 < depth_by(folder / "bundled.safetensors", folder) < 10
    (folder / "bundled.checkpoint").unlink()
    monkeypatch.setattr("depthclick.nets.dino.Dino.__call__", None)
    assert main([*command, "-o", str(folder)]) == 0 and (folder / "bundled.safetensors").read_bytes() == first


def test_the_modules_learn_from_each_folds_own_predictions(folder, other_dino, monkeypatch, capsys):
    monkeypatch.setattr("depthclick.nets.resnet._STAGES", ((1, 8), (1, 16), (1, 1024), (1, 2048)))
    monkeypatch.setattr("depthclick.nets.resnet.ResNet50.load_published", lambda *_: None)
    runs = folder / "runs"
    common = [str(folder), "-o", str(runs), "--steps=1", "--batch=2"]
    assert main(["train", "bundled", *common, f"--backbone={other_dino}"]) == 0
    taught = f"--teacher={runs / 'bundled.safetensors'}", f"--unlabelled={folder / 'rgb'}"
    fcrn = ["train", "fcrn", *common, "--width=16", "--folds=2", *taught]
    assert main(fcrn) == 0
    assert 0.5 < depth_by(runs / "fcrn.safetensors", folder) < 10

    admm = ["train", "admm", *common, f"--base={runs / 'fcrn.safetensors'}", "--views=2", "--joint-steps=0"]
    (runs / "fcrn-fold-1.safetensors").unlink()
    assert main(admm) == 1 and "--resume" in capsys.readouterr().err
    assert main([*fcrn, "--resume"]) == 0
    loaded = []
    monkeypatch.setattr(train_admm, "load_fcrn", lambda path, on: loaded.append(path.stem) or load_fcrn(path, on))
    assert main(admm) == 0 and loaded == ["fcrn", "fcrn-fold-0", "fcrn-fold-1"]
