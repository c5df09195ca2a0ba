"""A ZIP of one JSON document and the arrays that it names. docs/project-format.md describes the layout."""

import hashlib
import json
import math
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from depthclick.errors import DepthclickError
from depthclick.files.atomic import replacing
from depthclick.files.edit_lists import MAX_JSON_BYTES
from depthclick.parallel import CORES

MAX_UNPACKED_BYTES = 8 * 2**30  # a 250 MP float photo with alpha and its depth take 5 GB
_DOCUMENT = "project.json"
_TYPES = ("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64")
_BLOCK_BYTES = 2**22


def write_archive(path: Path, document: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Members are named by their content, so what the file at `path` already holds is copied, not packed again."""
    arrays = {name: np.asarray(array, array.dtype.newbyteorder("<"), order="C") for name, array in arrays.items()}
    with ThreadPoolExecutor(CORES) as pool:
        index = dict(zip(arrays, pool.map(_describe, arrays.values()), strict=True))
        text = json.dumps(document | {"arrays": index}, indent=1).encode()
        _check_limits(path, index, len(text))
        members = {index[name]["member"]: array for name, array in arrays.items()}
        held = _held(path, members)
        packed = pool.map(lambda member: held.get(member) or _pack(members[member]), members)
        with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED, 1)
            for member, data in zip(members, packed, strict=True):
                archive.writestr(zipfile.ZipInfo(member), data)


def read_document(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive, archive.open(_DOCUMENT) as file:
        _check_limits(path, {}, archive.getinfo(_DOCUMENT).file_size)
        return json.loads(file.read(MAX_JSON_BYTES))


def read_arrays(path: Path, document: dict[str, Any]) -> dict[str, np.ndarray]:
    index = document["arrays"]
    _check_limits(path, index, 0)
    with zipfile.ZipFile(path) as archive, ThreadPoolExecutor(CORES) as pool:
        return dict(
            zip(
                index,
                pool.map(lambda entry: _unpack(_stored(archive, entry["member"]), entry), index.values()),
                strict=True,
            )
        )


def _check_limits(path: Path, index: dict[str, Any], document_bytes: int) -> None:
    for entry in index.values():
        if entry["dtype"] not in _TYPES or not all(isinstance(side, int) and side >= 0 for side in entry["shape"]):
            raise ValueError(f"an array cannot be {entry['dtype']} of shape {entry['shape']}")
    if (
        sum(math.prod(entry["shape"]) * np.dtype(entry["dtype"]).itemsize for entry in index.values())
        > MAX_UNPACKED_BYTES
    ):
        raise DepthclickError(f"{path} is over the limit of {MAX_UNPACKED_BYTES // 2**30} GB for an unpacked project.")
    if document_bytes > MAX_JSON_BYTES:
        raise DepthclickError(f"{path} is over the limit of {MAX_JSON_BYTES // 2**20} MB for edits and settings.")


def _describe(array: np.ndarray) -> dict[str, Any]:
    digest = hashlib.sha256(f"{array.dtype.name}{array.shape}".encode())
    digest.update(array.reshape(-1).view(np.uint8).data)
    return {"member": f"arrays/{digest.hexdigest()[:32]}", "dtype": array.dtype.name, "shape": array.shape}


def _stored(archive: zipfile.ZipFile, member: str) -> bytes:
    with archive.open(member) as file:  # a tool may have zipped the members again, so bound what comes out
        return file.read(min(archive.getinfo(member).file_size, MAX_UNPACKED_BYTES))


def _held(path: Path, members: Iterable[str]) -> dict[str, bytes]:
    """Those of the `members` that the file already has. Whatever is wrong with it, the rest are packed anew."""
    held = {}
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        for member in set(archive.namelist()).intersection(members):
            held[member] = _stored(archive, member)
    return held


def _blocks(array: np.ndarray) -> list[np.ndarray]:
    """Views of runs of rows, as (rows, values, bytes of a value)."""
    if not array.size:
        return []
    rows = array.reshape(len(array) if array.ndim > 1 else 1, -1, 1).view(np.uint8)
    step = max(1, _BLOCK_BYTES // rows[0].size)
    return [rows[top : top + step] for top in range(0, len(rows), step)]


def _pack(array: np.ndarray) -> bytes:
    """Differences between rows, with like bytes together, leave runs that a fast deflate can use."""
    stream, pieces = isal_zlib.compressobj(1), []
    for block in _blocks(array):
        planes = np.ascontiguousarray(block.transpose(2, 0, 1))
        steps = planes.copy()
        steps[:, 1:] -= planes[:, :-1]
        pieces.append(stream.compress(steps.data))
    return b"".join([*pieces, stream.flush()])


def _unpack(data: bytes, entry: dict[str, Any]) -> np.ndarray:
    array = np.empty(entry["shape"], np.dtype(entry["dtype"]).newbyteorder("<"))
    raw = isal_zlib.decompressobj().decompress(data, array.nbytes + 1)
    if len(raw) != array.nbytes:
        raise ValueError("an array has the wrong length")
    start = 0
    for block in _blocks(array):
        steps = np.frombuffer(raw, np.uint8, block.size, start).reshape(block.shape[2], *block.shape[:2])
        for byte, plane in enumerate(steps):
            block[..., byte] = np.cumsum(plane, axis=0, dtype=np.uint8)
        start += block.size
    return array
