"""What the commands share: the options that make a scene, opening an input, and guarding outputs."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from depthclick.cli.flags import numbers
from depthclick.cli.terminal import printable, warn
from depthclick.core.edits import Arrow, Edit
from depthclick.core.photo import Photo
from depthclick.errors import DepthclickError, Progress
from depthclick.export.guard import check_target, identities, make_folder, real
from depthclick.files.depth_formats import DepthFormat
from depthclick.files.documents import read_project
from depthclick.files.edit_lists import read_edits

if TYPE_CHECKING:
    from depthclick.result import Result
    from depthclick.scene import Scene


def add_scene_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("edits").add_argument
    form = "X1,Y1,X2,Y2"
    add(
        "--arrow",
        type=numbers(form),
        action="append",
        default=[],
        metavar=form,
        help="the first point is closer than the second, in pixels of the upright photo; repeatable",
    )
    add("--edits", type=Path, metavar="FILE", help="a JSON list of edits of any kind")
    add("--refiner", choices=("auto", "guided", "paper"), help="default: auto, or the project's")
    add = parser.add_argument_group("base depth of a photo (a project holds its own)").add_argument
    add(
        "--model",
        default="auto",
        help="auto (default), bundled, bundled-large, fcrn, a Hugging Face id, a folder or a weights file",
    )
    add(
        "--quality",
        type=_quality,
        default="standard",
        help="of the depth: standard (default), or the slower high",
    )
    add("--depth", metavar="FILE", help="your own map, a folder of maps named after the photos, or 'embedded'")
    add("--layer", metavar="NAME", help="the layer or part of an EXR that is the picture; default: its beauty")
    add(
        "--no-original",
        dest="original",
        action="store_false",
        help="with embedded depth, keep the picture that the file shows, not the phone's sharp original",
    )
    add = parser.add_argument_group("how to read your map (guessed by default, or refused if in doubt)").add_argument
    for each in fields(DepthFormat):
        metavar = {float: "N", str: "NAME"}.get(each.metadata.get("type", list))
        add(_map_flag(each.name), dest=f"map_{each.name}", metavar=metavar, **each.metadata)
    add_common_arguments(parser)


def _quality(text: str) -> str:
    if text not in ("standard", "high"):
        raise argparse.ArgumentTypeError(f"expected standard or high, not {text!r}; a JPEG's is --jpeg-quality")
    return text


def _map_flag(name: str) -> str:
    """Exports have a colour map and a layout too, and a channel could be the photo's."""
    return f"--depth-{name}" if name in ("colourmap", "layout", "channel") else f"--{name.replace('_', '-')}"


def depth_format(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of `DepthFormat` that the flags gave, checked."""
    told = {
        each.name: value for each in fields(DepthFormat) if (value := getattr(args, f"map_{each.name}")) is not None
    }
    if told and not args.depth:
        flag = _map_flag(next(iter(told)))
        raise DepthclickError(f"{flag} describes a --depth map. For the output, see --preset and --fixed-range.")
    DepthFormat.of(told)
    return told


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or mps")
    parser.add_argument("--force", action="store_true", help="replace outputs that exist")


def open_input(
    path: Path, depth: str | Path | None, added: Sequence[Edit], args: argparse.Namespace, photo: Photo | None
) -> "Result":
    """Solve a photo or project with the `added` edits. `photo` is what the file holds, or None for a project.

    An added edit that fails is an error. One of the project's own is reported and left out, as in the window.
    """
    scene = _open_photo(photo, depth, args) if photo else _open_project(path, args)
    own, document = len(scene.document.edits), scene.document.adding(*scene.checked(added))
    if args.refiner:
        document = document.with_settings(refiner=args.refiner)
    result = scene.apply(document.using(Path(file) for file in (depth, args.edits) if file and file != "embedded"))
    for note in scene.notes:
        tell(note, args)
    for state in result.states[own:]:
        if state.status == "failed":
            raise DepthclickError(state.message)
    for number, state in enumerate(result.states, 1):
        if state.status == "failed":
            tell(f"{path}: edit {number} is left out: {state.message}", args)
        elif state.status in ("conflicts", "does not hold"):
            tell(f"{path}: edit {number}: {state}", args)
    return result


def _open_project(path: Path, args: argparse.Namespace) -> "Scene":
    if args.depth:
        raise DepthclickError(f"{path} holds its own base depth, so --depth does not apply.")
    document, notes = read_project(path)
    from depthclick.scene import Scene  # late, so that a bad file is reported before the kernels load

    if args.model != "auto" or args.quality != "standard":
        tell("A project keeps its own base depth: --model and --quality apply only to photos.", args)
    return Scene.of(document, device=args.device, notes=notes)


def _open_photo(photo: Photo, depth: str | Path | None, args: argparse.Namespace) -> "Scene":
    from depthclick.loading import load  # late, as above

    described = {name: getattr(args, name) for name in ("model", "quality", "original", "device")}
    with ProgressBar() as progress:
        return load(photo, depth=depth, progress=progress, **described, **depth_format(args))


def added_edits(args: argparse.Namespace) -> list[Edit]:
    arrows = [Arrow(near=(x1, y1), far=(x2, y2)) for x1, y1, x2, y2 in args.arrow]
    return [*(read_edits(args.edits) if args.edits else ()), *arrows]


def check_output(output: str | Path, inputs: Iterable[str | Path | None], force: bool) -> None:
    """Refuse to write over an input, and otherwise `claim` the output."""
    check_target(Path(output), identities(inputs))
    claim(Path(output), force)


def claim(output: Path, force: bool) -> None:
    """Refuse to replace a file without --force, and make the output's folder."""
    if real(output).exists() and not force:
        raise DepthclickError(f"{output} exists: pass --force to replace it.")
    make_folder(output)


def tell(line: str, args: argparse.Namespace) -> None:
    """Say something once in a run, however many photos it is true of."""
    told = vars(args).setdefault("told", set())
    if line not in told:
        told.add(line)
        warn(line)


class ProgressBar:
    """On a terminal, shows the steps that report a fraction and last a while, such as downloads."""

    def __enter__(self) -> Progress:
        self._bar = tqdm(total=1, delay=2, leave=False, disable=None, bar_format="{l_bar}{bar}|")
        return self._show

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def _show(self, label: str, fraction: float | None) -> None:
        if fraction is not None and not self._bar.disable:
            self._bar.set_description(printable(label), refresh=False)
            self._bar.update(fraction - self._bar.n)
