"""The errors that users are meant to read, and the callback that can cancel work."""

from collections.abc import Callable
from importlib.util import find_spec

# Background work calls this often, from any thread, and it blocks while something more urgent needs the cores.
Pause = Callable[[], object]
Progress = Callable[[str, float | None], None]  # a label, and the fraction done if it is known


class DepthclickError(ValueError):
    """Bad input or a refused request. The message is one line that names the cause."""


class ModelUnavailable(DepthclickError):
    """A network is neither cached nor downloadable."""


class Cancelled(Exception):
    """Raised from a progress callback to stop the work that reports to it."""


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Refuse `purpose` if the optional `module` is not installed."""
    if not find_spec(module):
        raise DepthclickError(f'{purpose} needs an extra: pip install "depthclick[{extra}]"')
