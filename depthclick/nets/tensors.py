"""Choosing a device and a precision, and turning pixels into network input."""

import math
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import cv2
import numpy as np
import torch

from depthclick.errors import DepthclickError

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def _present() -> list[str]:
    """The GPUs that torch reports, best first. It may still be unable to use them."""
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())] + ["mps"] * torch.mps.is_available()


@cache
def _fault(name: str) -> str:
    """Why torch cannot compute on a GPU, or nothing. It reports cards that its build has no kernels for, too."""
    try:
        ones = torch.ones(1, 1, 4, 4, device=name)
        torch.nn.functional.conv2d(ones @ ones, ones).item()
    except RuntimeError as error:
        return first_line(error)
    return ""


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def choose_device(name: str, notes: list[str] | None = None) -> torch.device:
    """The device called `name`. A GPU that is there but does not work gives the CPU, and one line in `notes`."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]*))?", name):
        raise DepthclickError(f"Unknown device {name!r}: use auto, cpu, cuda, cuda:N or mps.")
    if name == "auto":
        name = next(iter(_present()), "cpu")
    if name == "cpu":
        return torch.device(name)
    name = "cuda:0" if name == "cuda" else name  # one spelling, so that each network is loaded once
    if name not in _present():
        needs = "a Mac with Apple silicon" if name == "mps" else "an NVIDIA GPU and a CUDA build of torch"
        raise DepthclickError(f"Device {name} is not available: it needs {needs}.")
    if not (fault := _fault(name)):
        return torch.device(name)
    if notes is not None and (note := f"torch cannot use the GPU ({fault}), so the CPU does the work.") not in notes:
        notes.append(note)
    return torch.device("cpu")


def fast_precision(device: torch.device) -> AbstractContextManager[object]:
    """bf16 where the hardware has it. Emulated, it is four times slower than fp32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(device.type, torch.bfloat16) if native else nullcontext()


@contextmanager
def one_thread() -> Iterator[None]:
    """For many small operations. More threads gain nothing there, and all of them wait whenever one loses its core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def network_pool(workers: int, name: str) -> ThreadPoolExecutor:
    """Threads that share out torch's cores. Small networks side by side beat one at a time on every core."""
    threads = torch.get_num_threads()

    def start() -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line.
        torch.set_num_threads(max(1, threads // workers))
        # That also changed the number that new threads start with, so one of them puts it back.
        with ThreadPoolExecutor(1) as other:
            other.submit(torch.set_num_threads, threads)

    return ThreadPoolExecutor(workers, name, start)


def input_size(width: int, height: int, area: float, multiple: int) -> tuple[int, int]:
    """A size of about `area` pixels in the photo's shape. Capping the area keeps panoramas cheap."""
    aspect = min(max(width / height, 1 / 8), 8)
    columns, rows = math.sqrt(area * aspect), math.sqrt(area / aspect)
    return max(2, round(columns / multiple)) * multiple, max(2, round(rows / multiple)) * multiple


def normalised(
    pixels: torch.Tensor, mean: tuple[float, ...] = IMAGENET_MEAN, std: tuple[float, ...] = IMAGENET_STD
) -> torch.Tensor:
    """(N, H, W, 3) uint8 to a network's (N, 3, H, W) input."""
    offset, spread = _statistics(mean, std, pixels.device)
    return (pixels / 255).sub_(offset).div_(spread).permute(0, 3, 1, 2)


@cache  # a copy to a GPU would wait for all the work that is queued there
def _statistics(mean: tuple[float, ...], std: tuple[float, ...], device: torch.device) -> torch.Tensor:
    return torch.tensor([mean, std], device=device)


def to_batch(
    rgb: np.ndarray,
    size: tuple[int, int],
    device: torch.device,
    mean: tuple[float, ...] = IMAGENET_MEAN,
    std: tuple[float, ...] = IMAGENET_STD,
) -> torch.Tensor:
    """(H, W, 3) uint8 to a normalised (1, 3, height, width) batch; `size` is (width, height)."""
    shrinks = size[0] < rgb.shape[1]
    resized = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    return normalised(torch.from_numpy(resized).to(device)[None], mean, std)
