"""The ways in. One that fails leaves the open work as it was."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from psygnal import Signal

from depthclick.app import jobs
from depthclick.app.autosave import ABOUT
from depthclick.app.bases import Bases
from depthclick.app.history import History, Revision
from depthclick.app.project_file import SUFFIX, ProjectFile
from depthclick.app.saving import Saving, remember
from depthclick.app.worker import Lane, ignore
from depthclick.core.edits import Edit
from depthclick.core.photo import Photo
from depthclick.resources import ASSETS

if TYPE_CHECKING:
    from depthclick.scene import Scene

SAMPLE = ASSETS / "sample.jpg"
# Imported while the user is still choosing a photo, a step at a time so that opening one need not wait for all.
WARM_UP = (
    "depthclick.files.photos",
    "depthclick.app.frames",
    "depthclick.loading",
    "depthclick.editor",
)


class Opening:
    began = Signal()  # on other work than a shoot's
    folder_chosen = Signal(Path)

    def __init__(self, saving: Saving, bases: Bases) -> None:
        self.saving, self.bases, self.session = saving, bases, saving.session
        self.worker, self.desktop = self.session.worker, self.session.desktop

    def greet(self, path: Path | None) -> None:
        if path:
            self.open(path)
        else:
            self.worker.preload(WARM_UP, Lane.WARM_UP)
        self.saving.autosave.find_orphan(self._offer_recovery)

    def choose(self, kind: str = "openable") -> None:
        if path := self.desktop.choose_input("Open a folder" if kind == "folder" else "Open a photo or project", kind):
            self.open(path)

    def open(self, path: Path) -> None:
        if path.is_dir():
            self.folder_chosen.emit(path)
        elif path.suffix.lower() == SUFFIX:
            self._open_project(path)
        else:
            self.read(partial(jobs.read, path), path.name)

    def _open_project(self, path: Path) -> None:
        def start(allowed: Revision | None) -> None:
            def begin(opened: "tuple[Scene, ProjectFile]") -> None:
                self._begin(allowed, opened[0], path.name, opened[1])

            self.worker.submit(lambda _: jobs.open_saved(path, self._device), begin, label="Opening the project")

        self.saving.when_free(start)

    @property
    def _device(self) -> str:
        return self.session.scenes.device

    def read(self, source: Callable[[], Photo], name: str) -> None:
        """`source` runs on the worker. The photo is shown as soon as it is read, and takes over once it has a depth."""
        session = self.session

        def arrive(allowed: Revision | None, photo: Photo) -> None:
            session.arrive(photo)
            method = self.bases.default
            self.worker.submit(
                lambda progress: jobs.estimate(photo, method, self._device, progress),
                lambda scene: self._begin(allowed, scene, name) if session.arriving is photo else None,
                partial(give_up, photo),
                label="Loading the model",
            )

        def give_up(photo: Photo, error: Exception) -> None:
            if session.arriving is photo:
                session.arrive(None)
            self.worker.report(error)

        self.saving.when_free(
            lambda allowed: self.worker.submit(lambda _: source(), partial(arrive, allowed), label="Reading the photo")
        )

    def open_stereo(self, left: Path, right: Path | None, calibration: Path | None) -> None:
        def start(allowed: Revision | None) -> None:
            match = partial(jobs.match_stereo, left, right, calibration, self._device)
            self.worker.submit(match, lambda scene: self._begin(allowed, scene, left.name), label="Matching the pair")

        self.saving.when_free(start)

    def _begin(
        self,
        allowed: Revision | None,
        scene: "Scene",
        name: str,
        file: ProjectFile | None = None,
        orphan: Path | None = None,
    ) -> None:
        """`allowed` is the state of the open work that the user agreed to give up. Any later one is asked about."""
        session = self.session

        def begin(_: object) -> None:
            self.began.emit()
            session.scenes.adopt(scene)
            session.begin(History(scene.document), name, file, saved=orphan is None)
            if orphan:
                self.saving.autosave.adopt(orphan)
            if source := file.path if file else scene.photo.path:
                remember(self.desktop, source)
                if not source.is_relative_to(ASSETS):  # a dropped photo's exports belong beside it; the sample's do not
                    self.desktop.remember("folder", str(source.parent))
            if file is None and scene.document.settings.model:
                self.offer_measured_depth(scene.photo)

        if session.revision is not allowed and session.unsaved:
            session.arrive(None)
            self.saving.when_free(begin)
        else:
            begin(None)

    def offer_measured_depth(self, photo: Photo) -> None:
        def offer(embedded: bool) -> None:
            if photo is not self.session.photo:
                return
            if embedded:
                use = partial(self.bases.import_depth, "embedded", {})
                self.session.offered.emit(
                    "This photo holds the depth that the camera measured.", {"&Use it": use}, False
                )
            elif photo.path and photo.path.suffix.lower() == ".mpo":
                match = partial(self.open_stereo, photo.path, None, None)
                self.session.offered.emit("This file may hold a stereo pair.", {"Meas&ure depth from it": match}, False)

        self.worker.submit(lambda _: jobs.has_embedded_depth(photo), offer, ignore, lane=Lane.WARM_UP)

    def _offer_recovery(self, orphan: Path, name: str) -> None:
        answers = {"&Restore": partial(self._recover, orphan), "&Discard": partial(self.saving.autosave.forget, orphan)}
        self.session.offered.emit(f"Unsaved work on {name} was left from last time.", answers, True)

    def _recover(self, orphan: Path) -> None:
        def begin(allowed: Revision | None, scene: "Scene") -> None:
            extra = dict(scene.document.extra)
            about = extra.pop(ABOUT)
            scene.document = replace(scene.document, extra=extra)
            file = ProjectFile(Path(about["path"]), about.get("version")) if about["path"] else None
            self._begin(allowed, scene, about["name"], file, orphan)

        self.saving.when_free(
            lambda allowed: self.worker.submit(
                lambda _: jobs.open_saved(orphan, self._device)[0], partial(begin, allowed), label="Restoring"
            )
        )

    def choose_edits(self) -> None:
        session, document = self.session, self.session.document

        def add(edits: tuple[Edit, ...]) -> None:
            if session.history and session.document.photo is document.photo:
                session.change(session.document.adding(*edits).using([path] if path else []))

        if path := self.desktop.choose_input("Import edits", "edits"):
            self.worker.submit(
                lambda _: jobs.read_edits_for(path, session.scenes.of(document), document),
                add,
                label="Reading the edits",
            )
