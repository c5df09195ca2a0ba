"""Does a model's first map stand people, animals and vehicles upright, and part them from their background?

The folder holds photos NAME.jpg with labels NAME_objects.png, in which 1, 2, ... are such subjects. Each that covers 2%
of its photo counts. There is no measured depth, so this checks only what is true of nearly every subject.

  lean    the depth of its top quarter against that of its bottom quarter, as a ratio of 1 or more
  parted  the share of the background beside its upper half that is at least 10% farther than the subject next to it
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

import depthclick

LEAST_AREA, MARGIN, UPRIGHT, STEP = 0.02, 0.008, 1.15, 1.1


def scores(depth: np.ndarray, labels: np.ndarray) -> Iterator[tuple[float, float]]:
    margin, rows = MARGIN * np.hypot(*depth.shape), np.indices(depth.shape)[0]
    for number in np.flatnonzero(np.bincount(labels.ravel())[1:] >= LEAST_AREA * labels.size) + 1:
        inner = distance_transform_edt(labels == number) > margin / 2
        distance, nearest = distance_transform_edt(~inner, return_indices=True)
        top, middle, bottom = np.quantile(rows[inner], (0.25, 0.5, 0.75))
        lean = np.median(depth[inner & (rows <= top)]) / np.median(depth[inner & (rows >= bottom)])
        beside = (labels == 0) & (distance > 1.5 * margin) & (distance < 2.5 * margin) & (rows < middle)
        if beside.any():
            yield max(lean, 1 / lean), np.mean((depth > STEP * depth[tuple(nearest)])[beside])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="bundled")
    args = parser.parse_args()
    found = []
    for path in sorted(args.folder.glob("*.jpg")):
        labels = cv2.imread(str(path.with_name(f"{path.stem}_objects.png")), cv2.IMREAD_GRAYSCALE)
        found += scores(depthclick.load(path, model=args.model).base, labels)
    lean, parted = np.transpose(found)
    print(f"subjects {len(found)} lean under {UPRIGHT} {np.mean(lean < UPRIGHT):.1%} parted {parted.mean():.1%}")


if __name__ == "__main__":
    main()
