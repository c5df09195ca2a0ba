"""With no focus and no blur given, is the subject sharp and the rest blurred?

The folder holds photos NAME.jpg with labels NAME_objects.png, in which 1, 2, ... are people, animals and vehicles.
A photo counts if exactly one of them covers a tenth of it or more.

  sharp    95% of the subject's inner pixels, those over 1% of the diagonal from its outline, are exactly as they were
  blurred  the pixels as far from every labelled subject keep at most half of their fine detail (mean |Laplacian|)
  stray    pixels that the outlines bring into focus, though the lens's depth blurs them and they lie over 3 pixels from
           every labelled subject and from all that is sharp in that depth: mostly wires and twigs taken for hair
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

import depthclick
from depthclick.autofocus import refocused, with_subject
from depthclick.render import matte
from depthclick.render.lens_pyramid import FRONT_INVERSE, SHARE
from depthclick.select.masks import room_in

LARGE, MARGIN, UNCHANGED, DETAIL_LEFT = 0.1, 0.01, 0.95, 0.5


def within(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3) > MARGIN * np.hypot(*mask.shape)


def detail(rgb: np.ndarray, where: np.ndarray) -> float:
    return float(np.abs(cv2.Laplacian(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.CV_32F))[where].mean())


def scores(photo: np.ndarray, picture: np.ndarray, labels: np.ndarray, subject: int) -> tuple[float, float]:
    """The fraction of the subject that is unchanged, and that of the background's detail that is left."""
    unchanged, rest = (photo == picture).all(2)[within(labels == subject)].mean(), within(labels == 0)
    return float(unchanged), detail(picture, rest) / detail(photo, rest)


def strays(result, labels: np.ndarray) -> float:
    (photo, depth), radius = result.lens_depth.staged(result.document.photo), result.lens.radius
    cells = matte.split(photo, depth, result.outlines(for_lens=True), (0, 0, *photo.size))
    apart = (radius(depth) > 2.5) & (room_in((labels == 0) & (radius(depth) >= 1.5)) > 3)
    return float(cells[SHARE][apart & (radius(1 / cells[FRONT_INVERSE]) < 1.5)].sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--all", action="store_true", help="score the largest subject of every photo")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write the pictures there")
    args = parser.parse_args()
    rows = []
    for path in sorted(args.folder.glob("*.jpg")):
        labels = cv2.imread(str(path.with_name(f"{path.stem}_objects.png")), cv2.IMREAD_GRAYSCALE)
        areas = np.bincount(labels.ravel())[1:] / labels.size
        if (areas >= LARGE).sum() != 1 and not args.all:
            continue
        scene = depthclick.load(path, model=args.model)
        result = scene.apply(with_subject(scene, scene.solve().document))
        picture, subject = refocused(result), int(areas.argmax()) + 1
        rows.append((*scores(scene.photo.pixels, picture.pixels, labels, subject), strays(result, labels)))
        print(
            f"{path.stem} unchanged {rows[-1][0]:.3f} detail left {rows[-1][1]:.2f} stray {rows[-1][2]:.0f}", flush=True
        )
        if args.save:
            args.save.mkdir(parents=True, exist_ok=True)
            depthclick.write_photo(args.save / f"{path.stem}.png", picture)
    unchanged, left, stray = np.transpose(rows)
    sharp, blurred = unchanged >= UNCHANGED, left <= DETAIL_LEFT
    print(f"photos {len(rows)} sharp {sharp.sum()} blurred {blurred.sum()} both {(sharp & blurred).sum()}")
    print(f"stray pixels: mean {stray.mean():.0f}, photos with over 100: {(stray > 100).sum()}")


if __name__ == "__main__":
    main()
