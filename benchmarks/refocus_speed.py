"""Seconds to refocus 12 MP beside GEGL's lens-blur, and the frame rate of a 1 MP preview. No file handling is timed.

    python benchmarks/refocus_speed.py MIDDLEBURY_FOLDER

The scene is train/Dolls with its true depth, enlarged. It is crowded and is blurred on both sides of the focus.
Our time runs from 8-bit pixels to 8-bit pixels; GEGL's starts and ends in linear floats.
"""

import argparse
import timeit
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from refocus_gegl import lens_blur
from scipy.ndimage import distance_transform_edt

from depthclick.core.lens import Lens
from depthclick.core.photo import Photo
from depthclick.render.light import to_linear
from depthclick.render.refocus import Preview, refocus
from depthclick.select.matting import find_outlines

FULL, SCREEN = (4000, 3000), (1155, 866)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("middlebury", type=Path)
    folder = parser.parse_args().middlebury / "train" / "Dolls"
    small = cv2.imread(str(folder / "im0.png"), cv2.IMREAD_COLOR_RGB)
    disparity = cv2.imread(str(folder / "disp0.png"), cv2.IMREAD_UNCHANGED).astype(np.float32)
    disparity = disparity[tuple(distance_transform_edt(disparity == 0, return_distances=False, return_indices=True))]

    def enlarged(size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        return cv2.resize(small, size), 1e4 / cv2.resize(disparity, size, interpolation=cv2.INTER_NEAREST)

    photo, depth = enlarged(FULL)
    focus = float(np.percentile(depth, 30))
    shape = np.abs(1 - focus / depth)
    per_radius = 1 / float(shape.max())
    refocus(photo[::8, ::8], depth[::8, ::8], focus=focus, highlights=0.5, grain=1)  # Loads the compiled code.

    start = timeit.default_timer()
    find_outlines(Photo(photo), depth)
    print(f"Outlines, which are found once and then remembered: {timeit.default_timer() - start:.2f} s")
    print("12 MP, largest radius | ours s, with those outlines | GEGL s | ratio")
    for radius in (10, 30, 70, 150):
        render = partial(refocus, photo, depth, focus=focus, blur=radius * per_radius)
        ours = min(timeit.repeat(render, number=1, repeat=3))
        peer = min(lens_blur(to_linear(Photo(photo)), shape * (radius * per_radius))[1] for _ in range(2))
        print(f"{radius:21} | {ours:27.2f} | {peer:6.2f} | {peer / ours:5.1f}")

    print("1 MP preview of it, largest radius 35 to 70 | prepare ms | frames a second | with highlights and grain")
    region = (1408, 1024, 1408 + SCREEN[0], 1024 + SCREEN[1])
    part = np.s_[region[1] : region[3], region[0] : region[2]]
    views = {"whole photo": (*enlarged(SCREEN), None), "real pixels": (photo[part], depth[part], region)}
    for name, (pixels, depths, shown) in views.items():
        prepare = partial(Preview, pixels, depths, photo_size=FULL, region=shown)
        preview, rates = prepare(), []
        for controls in ({}, {"highlights": 0.5, "grain": 1.0}):
            lenses = [Lens(focus, radius * per_radius, **controls) for radius in np.linspace(35, 70, 30)]
            preview.render(lenses[-1])
            rates.append(len(lenses) / sum(timeit.timeit(partial(preview.render, lens), number=1) for lens in lenses))
        edit = partial(np.multiply, depths[:1], 1.01, out=depths[:1])  # or all of the outlines would be remembered
        seconds = min(timeit.repeat(prepare, edit, number=1, repeat=3))
        print(f"{name:>43} | {1000 * seconds:10.0f} | {rates[0]:15.1f} | {rates[1]:25.1f}")


if __name__ == "__main__":
    main()
