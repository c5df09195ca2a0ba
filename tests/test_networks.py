"""Opening depth networks by name, falling back, adding detail, and choosing a device."""

import shutil

import cv2
import numpy as np
import pytest
import torch
from test_families import depth_anything, saved

import depthclick
from depthclick import Arrow, DepthclickError, Detail
from depthclick.core.depth import DepthMap
from depthclick.nets import detector, hiera, sam, sam_click, tensors
from depthclick.nets.catalogue import CATALOGUE, DEPTH_ANYTHING, DINO_LARGE
from depthclick.nets.depth_anything import Decoder, DepthAnything
from depthclick.nets.dino import backbone
from depthclick.nets.families import Output
from depthclick.nets.fcrn import load_fcrn
from depthclick.nets.memory import Processor
from depthclick.nets.weights import load_weights
from depthclick.refine.crisp import crisp
from depthclick.refine.detail import detail
from depthclick.refine.views import Base
from depthclick.resources import ASSETS, MODELS
from depthclick.sources.choosing import best_available
from depthclick.sources.networks import Network, open_network

PHOTO = depthclick.read_photo(ASSETS / "sample.jpg")
SMALL = PHOTO.srgb((160, 120))
CPU = torch.device("cpu")


def tiny_model(folder):
    saved(folder, depth_anything())
    (folder / "preprocessor_config.json").write_text('{"size": 84}')


def test_a_local_model_reopens_from_anywhere_and_its_label_holds_no_path(tmp_path, monkeypatch):
    tiny_model(tmp_path / "models" / "mine")
    shutil.copy(MODELS / "bundled.safetensors", tmp_path / "models" / "head.safetensors")
    for name in ("mine", "head.safetensors"):
        monkeypatch.chdir(tmp_path)
        first = open_network(f"models/{name}", CPU)[0]
        monkeypatch.chdir(tmp_path / "models" / "mine")
        assert first.name == name and open_network(first.reference, CPU)[0] is first
    (tmp_path / "models" / "head.safetensors").unlink()
    with pytest.raises(DepthclickError, match="head.safetensors"):
        open_network(first.reference, CPU)


def test_zero_inverse_depth_is_finite_and_farthest():
    network = Network("", "", lambda rgb: np.float32([[0, 3, 6]]), Output.INVERSE)
    np.testing.assert_allclose(network.depth(SMALL), [[100, 1 / 0.505, 1]], rtol=1e-6)


def test_the_bundled_model_puts_the_sky_behind_the_ground():
    import skimage.data

    base = depthclick.load(skimage.data.camera(), model="bundled").base
    sky, grass, coat = (np.median(base[part]) for part in (np.s_[:50, 300:], np.s_[420:, 400:], np.s_[220:300, 60:140]))
    assert sky > 2 * max(grass, coat)
    dusk = depthclick.load(skimage.data.rocket(), model="bundled").base  # nearly all sky, around a thin subject
    assert np.median(dusk[:100, 120:280]) > 2 * np.median(dusk[200:380, 318:327])


def test_a_wide_ramp_is_drawn_in_to_the_photo_edge_and_a_slope_is_kept():
    columns = np.arange(160, dtype=np.float32)[None].repeat(60, 0)
    rgb = np.where(columns[..., None] < 83, [30, 90, 30], [150, 190, 250]).astype(np.uint8)
    narrowed = crisp(np.exp(1 + np.tanh((columns - 80) / 6)), rgb)
    assert narrowed[:, :82].max() < 1.3 and narrowed[:, 84:].min() > 6
    slope = np.exp(columns / 200)
    np.testing.assert_allclose(crisp(slope, rgb), slope, rtol=1e-5)


def test_added_detail_stays_in_its_box_and_high_quality_keeps_the_layout():
    scene = depthclick.load(PHOTO.srgb((320, 240)), model="bundled")
    depth, inside = scene.refine([Detail((100, 60), (219, 179))]), np.s_[60:180, 100:220]
    change = np.log(depth / scene.base)
    assert np.abs(change[inside]).max() > 0.01 > abs(np.median(change[inside])) / 3
    change[inside] = 0
    assert np.mean(np.abs(change) > 0.01) < 0.01
    high = depthclick.load(scene.photo, model="bundled", quality="high").base
    assert 0 < np.median(np.abs(np.log(high / scene.base))) < 0.05


def test_auto_downloads_the_default_model(local_hub):
    tiny_model(local_hub.folder(DEPTH_ANYTHING))
    scene = depthclick.load(SMALL)
    assert (scene.model, scene.notes) == (DEPTH_ANYTHING, [])


def test_with_no_models_auto_ends_at_fcrn_and_a_named_model_never_falls_back(local_hub):
    scene = depthclick.load(SMALL)
    assert scene.model == "fcrn" and "no such model" in scene.notes[0]
    far, near = (tuple(np.unravel_index(pick(scene.base), (120, 160))[::-1]) for pick in (np.argmin, np.argmax))
    depth = scene.refine([Arrow(near, far)])
    assert depth[near[::-1]] < depth[far[::-1]] and "use the lasso" in scene.notes[1]
    for name in ("bundled", DEPTH_ANYTHING):
        with pytest.raises(DepthclickError, match="could not be downloaded"):
            depthclick.load(SMALL, model=name)


def test_the_large_model_asks_for_its_own_pinned_backbone(local_hub):
    with pytest.raises(DepthclickError, match="dinov2-large is not cached"):
        depthclick.load(SMALL, model="bundled-large")
    assert {revision for _, revision, *_ in local_hub.requests} == {CATALOGUE[DINO_LARGE].revision}


@pytest.mark.parametrize(("scale", "shift"), [(0.3, 0.6), (1.1, -0.1)])
def test_a_relative_estimate_is_aligned_in_inverse_depth_whatever_its_scale_and_shift(scale, shift):
    rows, columns = np.mgrid[:120, :160].astype(np.float32)
    smooth = 0.15 + 0.7 * rows / 120
    inverse = smooth + 0.02 * np.sin(columns)
    base = Base(depthclick.load(SMALL, depth=1 / smooth).photo, DepthMap(1 / smooth))
    found = np.exp(-detail(DepthMap(1 / (scale * inverse + shift)), (0, 0, 160, 120), base).target.values)
    relief = (found - cv2.blur(found, (25, 1)))[30:90, 20:140].std(axis=1)
    np.testing.assert_allclose(relief, 0.02 / np.sqrt(2), rtol=0.15)  # near and far alike
    assert np.abs(found - inverse)[30:90].mean() < 0.002


@pytest.mark.parametrize(
    ("gpus", "name", "chosen"),
    [([], "auto", "cpu"), (["mps"], "auto", "mps"), (["cuda:0", "cuda:1"], "cuda", "cuda:0"), (["mps"], "cpu", "cpu")],
)
def test_the_device_that_a_name_means(monkeypatch, gpus, name, chosen):
    monkeypatch.setattr(tensors, "_present", lambda: gpus)
    monkeypatch.setattr(tensors, "_fault", lambda name: "")
    assert tensors.choose_device(name) == torch.device(chosen)
    for absent, cause in (("cuda:2", "NVIDIA"), ("gpu", "Unknown device"), ("cuda:01", "Unknown device")):
        with pytest.raises(DepthclickError, match=cause):
            tensors.choose_device(absent)


@pytest.mark.skipif(torch.mps.is_available(), reason="needs a machine on which MPS does not work")
def test_a_gpu_that_torch_reports_but_cannot_use_gives_the_cpu_and_one_note(monkeypatch):
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    notes = []
    assert tensors.choose_device("auto", notes) == tensors.choose_device("mps", notes) == CPU
    assert len(notes) == 1 and "cannot use the GPU" in notes[0]


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (torch.OutOfMemoryError(), "ran out of memory"),
        (RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"), "ran out of memory"),
        (NotImplementedError("The operator is not implemented for the MPS device.\nAdvice"), "the MPS device),"),
    ],
)
def test_work_that_fails_on_a_gpu_is_done_on_the_cpu_with_one_note(error, cause):
    def work(device):
        if device != CPU:
            raise error
        return device

    processor = Processor(torch.device("mps"))
    assert processor.run(work) == processor.run(work) == CPU
    assert len(processor.notes) == 1 and cause in processor.notes[0]


def test_a_fault_on_the_cpu_is_not_blamed_on_a_gpu():
    processor = Processor(CPU)
    with pytest.raises(RuntimeError):
        processor.run(lambda device: torch.ones(2) @ torch.ones(3))
    assert not processor.notes


@pytest.mark.parametrize("depth", [None, np.linspace(1, 3, 120 * 160).reshape(120, 160)], ids=["estimated", "imported"])
def test_detail_keeps_its_network_when_a_better_one_arrives_and_fails_if_that_is_gone(local_hub, tmp_path, depth):
    first, second = Detail((0, 0), (79, 79)), Detail((80, 40), (159, 119))
    scene = depthclick.load(SMALL, depth=depth)
    expected = scene.refine([first, second])
    assert sum("weaker fcrn" in note for note in scene.notes) == 1
    depthclick.save_project(tmp_path / "work.depthclick", depthclick.Project(scene, [first]))
    tiny_model(local_hub.folder(DEPTH_ANYTHING))
    assert best_available()[0] == DEPTH_ANYTHING
    reopened = depthclick.open_project(tmp_path / "work.depthclick").scene
    np.testing.assert_allclose(reopened.refine([first, second]), expected, rtol=0.01)
    with pytest.raises(DepthclickError, match="someone/gone is not cached"):
        depthclick.Scene.of(reopened.document.with_settings(network="someone/gone")).solve([second])


def test_no_network_mixes_tensors_of_the_host_with_those_of_its_device():
    """The meta device stands in for a GPU: it refuses such a mix, and any copy to the host, without computing."""
    meta = torch.device("meta")
    photo = tensors.to_batch(SMALL, (448, 448), meta)
    state, settings = load_weights(MODELS / "bundled.safetensors")
    bundled = DepthAnything(backbone(meta), Decoder.trained(settings["head"], state, meta))
    masks = sam._network(meta)
    with torch.inference_mode():
        cells = sam_click.cells_of(masks, hiera.encode(masks, photo))
        cells = sam_click.hinted(masks, cells, torch.zeros(112, 112, device=meta))
        prompt = sam_click.prompt_of(masks, torch.zeros(1, 2, device=meta), [1])
        outputs = [
            bundled(photo),
            load_fcrn(MODELS / "fcrn.safetensors", meta).eval()(photo),
            *detector._network(meta)(photo),
            *sam_click.decode(masks.mask_decoder, cells, prompt),
        ]
    assert all(output.is_meta and output.dtype == torch.float32 for output in outputs)  # MPS has no float64
