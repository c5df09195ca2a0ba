"""List the networks that depthclick downloads, fetch them for offline use, or remove them."""

import argparse
import sys
from pathlib import Path

from huggingface_hub import DeleteCacheStrategy, constants
from tqdm import tqdm

from depthclick.errors import DepthclickError
from depthclick.nets.cache import WEIGHTS
from depthclick.nets.catalogue import CATALOGUE, DEFAULTS, SHIPPED
from depthclick.nets.hub import cached_model, model_folder
from depthclick.sources.choosing import best_at_hand


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list)
    actions = parser.add_subparsers(metavar="ACTION")
    actions.add_parser("list", help="show which are downloaded (the default)")
    fetch = actions.add_parser("fetch", help="download what is missing, and check and repair the rest")
    fetch.add_argument(
        "names",
        nargs="*",
        metavar="MODEL",
        help="a Hugging Face id, bundled or bundled-large (default: what the app needs)",
    )
    fetch.set_defaults(action=_fetch)
    remove = actions.add_parser("remove", help="delete models from the cache, which other programs may share")
    remove.add_argument("names", nargs="+", metavar="MODEL", help="a Hugging Face id")
    remove.set_defaults(action=_remove)


def run(args: argparse.Namespace) -> int:
    return int(args.action(args))


def _state(name: str) -> str:
    model = cached_model(name)
    if not model.missing():
        return "ready"
    return "damaged" if (model.folder / WEIGHTS).exists() else "not downloaded"


def _list(args: argparse.Namespace) -> int:
    width = max(map(len, CATALOGUE))
    for name, model in CATALOGUE.items():
        print(f"{name:{width}}  {model.megabytes:4} MB  {_state(name):14}  {model.purpose}")
    print(f"\nThe cache is {constants.HF_HUB_CACHE}. With no network, auto uses {best_at_hand()}.")
    return 0


def _fetch_one(name: str) -> None:
    def accept(config: dict[str, object]) -> None:
        from depthclick.nets.families import family_of  # imports torch, which the listed models are spared

        family_of(name, config)

    cached_model(name).forget_checks()
    with tqdm(desc=name, total=1, leave=False, disable=None, bar_format="{l_bar}{bar}|") as bar:

        def show(label: str, fraction: float | None) -> None:
            bar.update((fraction or bar.n) - bar.n)

        model_folder(name, show, None if name in CATALOGUE else accept)


def _fetch(args: argparse.Namespace) -> int:
    """One model's failure does not keep the others from being fetched."""
    failed = False
    for name in dict.fromkeys(download for given in args.names or DEFAULTS for download in SHIPPED.get(given, [given])):
        try:
            _fetch_one(name)
            print(f"{name} is ready.")
        except DepthclickError as error:
            print(f"depthclick: {error}", file=sys.stderr)
            failed = True
    return failed


def _remove(args: argparse.Namespace) -> int:
    models = [cached_model(name) for name in dict.fromkeys(args.names)]
    for model in models:
        if not model.root.is_dir():
            raise DepthclickError(f"{model.name} is not in the cache, so nothing was removed.")
    for model in models:
        # The hub's client does it, since it knows which files other models share.
        none: frozenset[Path] = frozenset()
        DeleteCacheStrategy(0, none, none, frozenset([model.root]), none, cache_dir=model.root.parent).execute()
        if model.root.exists():
            raise DepthclickError(f"{model.root} could not be removed: it is in use, or not yours to change.")
        print(f"Removed {model.name}.")
    return 0
