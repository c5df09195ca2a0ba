"""Train one of the networks, with checkpoints that a stopped run resumes from."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from depthclick.cli.terminal import warn
from depthclick.learn.datasets import Loader, open_split, training_rooms
from depthclick.nets.catalogue import DINO
from depthclick.resources import MODELS

if TYPE_CHECKING:
    from depthclick.learn.loop import Run

_DATA = "a folder of rgb/ and depth/, NYU's labelled .mat, or the folder of Stanford 2D-3D-S's areas"


def _splits(args: argparse.Namespace) -> tuple[list[Loader], list[Loader]]:
    return open_split(args.data, "train"), open_split(args.data, "validation")


def _fcrn(job: "Run", args: argparse.Namespace) -> None:
    from depthclick.learn.folds import split_by_room
    from depthclick.learn.train_fcrn import train_fcrn

    splits = _splits(args)
    folds = split_by_room(training_rooms(args.data), args.folds)
    train_fcrn(job, *splits, folds, width=args.width, teacher=args.teacher, unlabelled=args.unlabelled)


def _admm(job: "Run", args: argparse.Namespace) -> None:
    from depthclick.learn.train_admm import train_admm

    train_admm(
        job, *_splits(args), training_rooms(args.data), args.base, views=args.views, joint_steps=args.joint_steps
    )


def _bundled(job: "Run", args: argparse.Namespace) -> None:
    from depthclick.learn.train_bundled import train_bundled

    options = {name: getattr(args, name) for name in ("middlebury", "photos", "start", "teacher", "unlabelled")}
    train_bundled(job, *_splits(args), dino=args.backbone, blocks=args.adapters, views=args.views, **options)


def _stereo(job: "Run", args: argparse.Namespace) -> None:
    from depthclick.learn.train_stereo import train_stereo

    train_stereo(job, args.data)


def _matting(job: "Run", args: argparse.Namespace) -> None:
    from depthclick.learn.train_matting import train_matting

    train_matting(job, args.data, args.start, args.photos)


def _judges(job: "Run", args: argparse.Namespace) -> None:
    from depthclick.learn.train_judges import train_judges

    train_judges(job, args.data)


class _Trainable(NamedTuple):
    about: str
    data: str
    steps: int
    train: Callable[["Run", argparse.Namespace], None]  # imports its module late, so that --help needs no torch


_NETWORKS = {
    "fcrn": _Trainable("the paper's base network", _DATA, 3300, _fcrn),
    "admm": _Trainable("the paper's unrolled ADMM network, alone and then end to end with FCRN", _DATA, 1500, _admm),
    "bundled": _Trainable("the bundled model's head", _DATA, 7000, _bundled),
    "stereo": _Trainable("the learned stereo matching cost", "a folder of Middlebury scenes", 2000, _stereo),
    "matting": _Trainable("the matting network", "a folder of any photos", 5000, _matting),
    "judges": _Trainable("the selection heads", "a folder of train/rgb, depth and labels", 600, _judges),
}


def at_least(lowest: int) -> Callable[[str], int]:
    """An argparse type for whole numbers."""

    def whole_number(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be at least {lowest}, not {text}")
        return int(text)

    return whole_number


def add_data_arguments(parser: argparse.ArgumentParser, data: str = _DATA) -> None:
    parser.add_argument("data", type=Path, help=data)
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps")
    parser.add_argument("--seed", type=at_least(0), default=0)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choices = parser.add_subparsers(dest="network", required=True)
    each = {}
    for name, (about, data, steps, _) in _NETWORKS.items():
        each[name] = one = choices.add_parser(name, help=about, description=f"Train {about}.")
        add_data_arguments(one, data)
        one.add_argument("-o", "--output", type=Path, default=Path("runs"), help="folder for checkpoints and weights")
        one.add_argument("--steps", type=at_least(1), default=steps, help="default: %(default)s")
        one.add_argument("--batch", type=at_least(1), default=8, help="pictures in each step; default: 8")
        one.add_argument("--checkpoint-every", type=at_least(1), default=200, metavar="STEPS")
        one.add_argument("--resume", action="store_true", help="go on from the folder's checkpoint")
    each["fcrn"].add_argument("--width", type=at_least(16), default=256, help="of the decoder; 1024 as published")
    each["fcrn"].add_argument("--folds", type=at_least(0), default=5, help="more FCRNs, for train admm; default: 5")
    each["admm"].add_argument("--base", type=Path, help="FCRN weights, beside their folds (default: the shipped ones)")
    each["admm"].add_argument("--views", type=at_least(1), default=1500, help="augmented FCRN predictions to cache")
    each["admm"].add_argument("--joint-steps", type=at_least(0), default=20, help="end to end with FCRN; default: 20")
    each["bundled"].add_argument("--middlebury", type=Path, help="a folder of Middlebury scenes to add")
    each["bundled"].add_argument(
        "--views", type=at_least(0), default=0, help="of each picture, with their features kept; default: no limit"
    )
    each["bundled"].add_argument("--backbone", default=DINO, help="a DINOv2 (default: %(default)s)")
    each["bundled"].add_argument(
        "--adapters", type=at_least(0), default=0, metavar="BLOCKS", help="to tune; default: 0"
    )
    for name, teacher in ("fcrn", MODELS / "bundled.safetensors"), ("bundled", None):
        each[name].add_argument("--teacher", type=Path, default=teacher, help="weights made by train bundled")
        each[name].add_argument("--unlabelled", type=Path, metavar="FOLDER", help="photos for the teacher to label")
    for name in "bundled", "matting":
        each[name].add_argument("--photos", type=Path, help="the folder of the labelled photos to add")
        each[name].add_argument("--start", type=Path, help="weights to train further, in place of random ones")


def run(args: argparse.Namespace) -> int:
    # oneDNN compiles a kernel for each layer and shape. Views of hundreds of shapes overflow its usual cache.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "40000")
    from depthclick.learn.loop import Run
    from depthclick.nets.tensors import choose_device

    notes: list[str] = []
    device = choose_device(args.device, notes)
    job = Run(args.output, args.steps, device, args.seed, args.resume, args.checkpoint_every, args.batch)
    for note in notes:
        warn(note)
    job.prepare(args.network)
    _NETWORKS[args.network].train(job, args)
    print(f"The weights are in {args.output}.")
    return 0
