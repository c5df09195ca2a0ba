"""Image filters that several layers share."""

import cv2
import numpy as np


def local_mean(values: np.ndarray, where: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean of `values` over the nearby pixels in `where`, and whether there were any."""
    weight = where.astype(np.float32)
    count = cv2.blur(weight, (side, side))
    return cv2.blur(values * weight, (side, side)) / np.maximum(count, 1e-6), count > 0.5 / side**2


def pieces_touching(mask: np.ndarray, seeds: np.ndarray, connectivity: int = 4) -> np.ndarray:
    """The connected pieces of `mask` that hold any of the `seeds`."""
    count, pieces = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    wanted = np.zeros(count, bool)
    wanted[pieces[seeds & mask]] = True
    return wanted.take(np.asarray(pieces, np.int32))
