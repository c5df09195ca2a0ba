"""Downloading models from a stand-in hub: cancelling, retrying, repairing, choosing, and naming what went wrong."""

import argparse
import errno
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file

from depthclick.cli import models
from depthclick.errors import Cancelled, DepthclickError, ModelUnavailable
from depthclick.nets.catalogue import CATALOGUE, DEFAULTS, DEPTH_ANYTHING, DINO
from depthclick.nets.hub import is_cached, model_folder
from depthclick.sources import choosing

WEIGHTS, OTHER = "model.safetensors", "someone/model"


def publish(hub, name=DEPTH_ANYTHING):
    """Gives the bytes of the weights."""
    folder = hub.folder(name)
    folder.mkdir(parents=True)
    (folder / "config.json").write_text('{"model_type": "depth_anything"}')
    save_file({"weight": np.arange(100_000, dtype=np.float32)}, folder / WEIGHTS)
    return (folder / WEIGHTS).read_bytes()


def fetched(name=DEPTH_ANYTHING, progress=None):
    return (model_folder(name, progress) / WEIGHTS).read_bytes()


@pytest.mark.parametrize("name", [DEPTH_ANYTHING, OTHER])
def test_a_download_needs_no_network_afterwards_and_the_hubs_own_client_finds_it(local_hub, name):
    weights, reports = publish(local_hub, name), []
    assert fetched(name, lambda *report: reports.append(report)) == weights
    assert reports[-1] == (f"Downloading {name}", 1.0)
    local_hub.requests.clear()
    assert fetched(name) == weights and not local_hub.requests
    revision = CATALOGUE[name].revision if name in CATALOGUE else None
    found = huggingface_hub.hf_hub_download(name, WEIGHTS, revision=revision, local_files_only=True)
    assert Path(found).read_bytes() == weights


def test_a_default_model_is_asked_for_at_its_pinned_revision(local_hub):
    publish(local_hub)
    fetched()
    assert {revision for _, revision, *_ in local_hub.requests} == {CATALOGUE[DEPTH_ANYTHING].revision}


def test_a_stalled_download_can_be_cancelled_and_goes_on_from_where_it_was(local_hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_XET", False)  # as users have it
    weights = publish(local_hub)
    local_hub.faults.append(local_hub.stall_halfway)

    def cancel(label, fraction):
        if fraction and 0.4 < fraction <= 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        fetched(progress=cancel)
    assert not is_cached(DEPTH_ANYTHING)
    local_hub.released.set()
    assert fetched() == weights
    assert local_hub.requests[-1][3] == f"bytes={len(weights) // 2}-"


def test_busy_answers_a_slow_answer_and_broken_connections_are_retried(local_hub, monkeypatch):
    weights = publish(local_hub)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.3)
    local_hub.refusals += [(503, {}), (429, {})]
    local_hub.faults += [local_hub.stall_halfway] + [lambda stream, body: stream.write(body[:10_000])] * 8
    assert choosing.best_available() == (DEPTH_ANYTHING, [])
    assert fetched() == weights and not local_hub.faults


def test_two_threads_download_the_weights_once(local_hub):
    weights = publish(local_hub)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fetched, [DEPTH_ANYTHING] * 2)) == [weights] * 2
    assert [(verb, file) for verb, _, file, _ in local_hub.requests].count(("GET", WEIGHTS)) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-1]),
        lambda folder: (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-99] + bytes(99)),
        lambda folder: (folder / WEIGHTS).resolve().unlink(),
        lambda folder: (folder / "config.json").unlink(),
        lambda folder: (folder / "config.json").write_text('{"model_'),
    ],
    ids=["cut short", "zeroed", "dangling link", "no config", "half a config"],
)
def test_a_damaged_cache_is_repaired(local_hub, damage):
    weights = publish(local_hub)
    damage(folder := model_folder(DEPTH_ANYTHING))
    assert choosing.best_at_hand() == "fcrn"
    assert fetched() == weights and (folder / "config.json").read_text().endswith("}")


def test_what_another_program_cached_is_used_offline_and_completed_online(local_hub, monkeypatch):
    weights = publish(local_hub, OTHER)
    (local_hub.folder(OTHER) / "preprocessor_config.json").write_text("{}")
    for file in ("config.json", WEIGHTS):
        huggingface_hub.hf_hub_download(OTHER, file)
    with monkeypatch.context() as offline:
        offline.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
        assert fetched(OTHER) == weights
    local_hub.requests.clear()
    assert (model_folder(OTHER) / "preprocessor_config.json").is_file()
    assert WEIGHTS not in {file for _, _, file, _ in local_hub.requests}


def test_a_system_without_links_gets_plain_files(local_hub, monkeypatch):
    def refuse(*_):
        raise OSError("A required privilege is not held by the client")

    weights = publish(local_hub)
    monkeypatch.setattr(Path, "symlink_to", refuse)
    assert fetched() == weights and is_cached(DEPTH_ANYTHING)


@pytest.mark.parametrize(
    ("refusals", "cause"),
    [
        ([(401, {"X-Error-Code": "GatedRepo"})], "it is gated"),
        ([(401, {"X-Error-Code": "RepoNotFound"})], "no such model"),
        ([(404, {"X-Error-Code": "EntryNotFound"})], "it has no config.json"),
        ([(403, {})], r"answered 403 \(Forbidden\)\."),
        ([(503, {})] * 5, "answered 503 .*repeatedly"),
        ([(200, {})], "sign-in page"),
        ([(200, {"X-Repo-Commit": "a" * 40, "ETag": "../outside"})], "in place of Hugging Face"),
    ],
)
def test_a_refusal_names_its_cause(local_hub, refusals, cause):
    publish(local_hub)
    local_hub.refusals += refusals
    with pytest.raises(ModelUnavailable, match=cause):
        fetched()


def test_wrong_bytes_never_enter_the_cache(local_hub):
    weights = publish(local_hub)
    local_hub.faults.append(lambda stream, body: stream.write(body[:-9] + bytes(9)))
    with pytest.raises(ModelUnavailable, match="arrived damaged"):
        fetched()
    assert fetched() == weights


@pytest.mark.parametrize(("number", "cause"), [(errno.ENOSPC, "is full"), (errno.EROFS, "cannot be written")])
def test_a_disk_that_takes_nothing_is_named(local_hub, monkeypatch, number, cause):
    def refuse(path, mode="r", *more, real=Path.open, **options):
        if mode == "wb":
            raise OSError(number, "refused")
        return real(path, mode, *more, **options)

    publish(local_hub)
    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(ModelUnavailable, match=cause):
        fetched()


@pytest.mark.parametrize(
    ("scheme", "cause"),
    [
        ("", "offline"),
        ("http", "proxy cannot be reached"),
        ("socks5", "proxy cannot be reached"),
        ("socks", "must start with"),
    ],
)
def test_no_connection_is_blamed_on_the_proxy_if_there_is_one(local_hub, monkeypatch, scheme, cause):
    local_hub.stop()
    for name in ("all_proxy", "http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    if scheme:
        monkeypatch.setenv("all_proxy", f"{scheme}://me:secret@127.0.0.1:{port}")
    huggingface_hub.close_session()  # a session reads the proxy settings once
    try:
        name, (note,) = choosing.best_available()
    finally:
        huggingface_hub.close_session()
    assert name == "fcrn" and note.count(cause) == 1 and "secret" not in note


def test_auto_does_not_ask_a_failing_hub_for_each_photo_but_takes_a_better_model_once_it_arrives(local_hub):
    publish(local_hub, DINO)
    name, notes = choosing.resolve_auto()
    assert name == "bundled" and DEPTH_ANYTHING in notes[0] and DINO not in notes[0]
    local_hub.requests.clear()
    assert choosing.resolve_auto() == (name, notes) and not local_hub.requests
    publish(local_hub)
    assert choosing.best_at_hand() == "bundled"
    assert choosing.best_available() == choosing.resolve_auto() == (DEPTH_ANYTHING, [])


@pytest.mark.parametrize("name", ["/gone/model", r"C:\gone", "gone/head.safetensors", "a/b/c", "../up", ""])
def test_a_path_that_is_gone_is_not_sent_to_the_hub(local_hub, name):
    with pytest.raises(DepthclickError, match="neither a folder"):
        model_folder(name)
    assert not local_hub.requests


def command(*words):
    parser = argparse.ArgumentParser()
    models.add_arguments(parser)
    return models.run(parser.parse_args(words))


def test_the_models_command_lists_fetches_and_removes(local_hub, capsys):
    def states():
        capsys.readouterr()
        assert command() == 0
        return {line.split()[0]: line.split()[3] for line in capsys.readouterr().out.splitlines() if " MB " in line}

    weights = publish(local_hub, DINO)
    publish(local_hub)
    assert command("fetch") == 1 and capsys.readouterr().err.count("no such model") == len(DEFAULTS) - 2
    assert states() == dict.fromkeys(CATALOGUE, "not") | {DINO: "ready", DEPTH_ANYTHING: "ready"}

    path = model_folder(DINO) / WEIGHTS  # a bit goes bad on the disk, which leaves the file's size and time alone
    before = path.stat()
    path.write_bytes(weights[:-1] + b"?")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert command("fetch", "bundled") == 0 and path.read_bytes() == weights

    with pytest.raises(DepthclickError, match="nothing was removed"):
        command("remove", DINO, OTHER)
    assert command("remove", DINO) == 0
    assert states() == dict.fromkeys(CATALOGUE, "not") | {DEPTH_ANYTHING: "ready"}
