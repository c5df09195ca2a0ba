"""A thread that does the computing, so that the window never waits."""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from psygnal import Signal

from depthclick.errors import Cancelled, DepthclickError, Progress

T = TypeVar("T")
_NICENESS = 5
_BRIEF = 0.5  # seconds; a job that takes longer is not the answer to a click


class Lane(IntEnum):
    """Kinds of request that a newer one of the same kind replaces, most urgent first."""

    PHOTO = auto()
    FRAME = auto()
    DIALOG = auto()
    PREPARE = auto()
    TAIL = auto()
    HIGHLIGHT = auto()
    DRAFT_EDIT = auto()
    SWATCHES = auto()
    OVERVIEW = auto()
    OUTLINES = auto()
    NEXT_PHOTO = auto()
    THUMBNAIL = auto()
    AUTOSAVE = auto()
    WARM_UP = auto()


@dataclass(eq=False)
class Job:
    label: str
    work: Callable[[Progress], Any]
    done: Callable[[Any], object] | None
    failed: Callable[[Exception], object] | None
    lane: Lane | None
    cancelled: bool = False


def explain(error: Exception) -> str:
    """One plain line for the user."""
    if isinstance(error, DepthclickError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There was not enough memory for that. Your work is unchanged."
    return f"That failed unexpectedly ({type(error).__name__}: {' '.join(str(error).split())}). Your work is unchanged."


def ignore(_: object) -> None:
    """For the failure of work done ahead. If it matters, doing that work for real will say so."""


class Worker:
    """Runs `work(progress)` on its own thread, then `done(value)` or `failed(error)` through `post`.

    Its methods and signals belong to the main thread.
    """

    progressed = Signal(str, object)  # what is being done ("" when that is over), and how far along
    failed = Signal(str)
    settled = Signal()  # nothing is left that must not be dropped

    def __init__(self, post: Callable[[Callable[[], object]], None], name: str = "worker") -> None:
        self._post = post
        self._kept: deque[Job] = deque()
        self._newest: dict[Lane, Job] = {}
        self._unfinished: list[Job] = []  # waiting, running or on its way back
        self._running: Job | None = None
        self._stopped = False
        self._resting, self._began = threading.Event(), 0.0
        self._wake = threading.Condition()
        self._thread = threading.Thread(target=self._serve, name=f"depthclick-{name}", daemon=True)
        self._thread.start()

    @property
    def idle(self) -> bool:
        return not self._unfinished

    @property
    def committed(self) -> bool:
        """Whether an open, a save or an export is still to finish."""
        return any(job.lane is None for job in self._unfinished)

    def submit(
        self,
        work: Callable[[Progress], T],
        done: Callable[[T], object] | None = None,
        failed: Callable[[Exception], object] | None = None,
        *,
        lane: Lane | None = None,
        label: str = "",
    ) -> None:
        """In a `lane` the newest request wins. Without one, jobs go in order and are never dropped."""
        job = Job(label, work, done, failed, lane)
        with self._wake:
            if lane is None:
                self._kept.append(job)
            else:
                self.drop(lane)
                self._newest[lane] = job
            self._unfinished.append(job)
            self._wake.notify()

    def preload(self, modules: tuple[str, ...], lane: Lane) -> None:
        """Import these ahead of their use, one at a time, so that more urgent jobs can come between."""
        if modules:
            self.submit(lambda _: import_module(modules[0]), lambda _: self.preload(modules[1:], lane), lane=lane)

    def drop(self, lane: Lane) -> None:
        with self._wake:
            if waiting := self._newest.pop(lane, None):
                self._unfinished.remove(waiting)

    def cancel(self) -> None:
        """Stop the running job when it next reports progress."""
        if running := self._running:
            running.cancelled = True
            for lane in (Lane.TAIL, Lane.HIGHLIGHT, Lane.DRAFT_EDIT):  # they would start a cancelled download again
                self.drop(lane)

    def stop(self) -> None:
        with self._wake:
            self._stopped = True
            self._wake.notify()
        self.cancel()
        self._thread.join()

    def give_way(self) -> None:
        """For other threads: wait for a brief job to end. A long one may need their work, so it is not waited for."""
        self._resting.wait(self._began + _BRIEF - time.monotonic())

    def report(self, error: Exception) -> None:
        if not isinstance(error, Cancelled):
            self.failed.emit(explain(error))

    def _serve(self) -> None:
        if sys.platform == "linux":  # there it is for this thread and those that it starts, so the window draws first
            os.nice(_NICENESS)
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._stopped or self._kept or self._newest)
                if self._stopped:
                    return
                # Only the photo itself goes ahead of what is kept: it is quick, and gives something to look at.
                waiting = self._kept and Lane.PHOTO not in self._newest
                self._running = self._kept.popleft() if waiting else self._newest.pop(min(self._newest))
            self._began = time.monotonic()
            self._resting.clear()
            self._run(self._running)
            self._resting.set()
            self._running = None

    def _run(self, job: Job) -> None:
        def progress(label: str, fraction: float | None) -> None:
            if job.cancelled:
                raise Cancelled
            job.label = label
            self._post(partial(self.progressed.emit, label, fraction))

        value = problem = None
        try:
            if job.label:
                progress(job.label, None)
            value = job.work(progress)
        except Exception as error:  # whatever went wrong, the window and the user's work must outlive it
            if not isinstance(error, DepthclickError | Cancelled):
                logging.getLogger(__name__).exception("A job failed")
            problem = error.with_traceback(None)  # the frames would keep large arrays alive
        self._post(partial(self._deliver, job, value, problem))

    def _deliver(self, job: Job, value: object, error: Exception | None) -> None:
        self._unfinished.remove(job)
        if self._stopped:
            return
        if job.label:
            self.progressed.emit("", None)
        if error is None:
            if job.done:
                job.done(value)
        elif job.failed:
            job.failed(error)
        else:
            self.report(error)
        if job.lane is None and not self.committed:
            self.settled.emit()
