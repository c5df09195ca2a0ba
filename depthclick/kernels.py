"""Compiling with numba, with a cache that also notices changes in what a kernel takes from other files."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any

from numba import njit


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _fingerprint(value: object) -> str:
    """What numba would build into a kernel that uses this global."""
    if function := getattr(value, "py_func", None):  # another kernel
        return function.__qualname__ + _file_digest(inspect.getfile(function))
    return repr(value if isinstance(value, Number) else getattr(value, "_fields", None))


def compiler(*, allocates: bool = True, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `njit(nogil=True, cache=True, **options)`.

    numba checks only a kernel's own file, yet builds in the constants and kernels that the file imports by name.
    It names the cache after the function, so a digest of those goes into the function's name.

    A kernel that never `allocates` an array need not count references to those it is given or slices. The counts are
    atomic, and take half of the time of kernels that call each other often.
    """
    options["_nrt"] = allocates

    def decorate(function: Callable[..., Any]) -> Any:
        used = sorted((name, _fingerprint(value)) for name, value in function.__globals__.items() if name[:2] != "__")
        function.__qualname__ += "_" + hashlib.sha256(repr(used).encode()).hexdigest()[:8]
        return njit(nogil=True, cache=True, **options)(function)

    return decorate
