"""What a subject holds or wears that its mask has missed, such as a tool, a hat or a tail."""

import cv2
import numpy as np

from depthclick.core.geometry import rescale
from depthclick.select.features import SQUARE
from depthclick.select.masks import area, grown, piece_at, resized, room_in, within_reach
from depthclick.select.selector import Selector
from depthclick.select.things import SWUNG

_MOST_CLICKS = 4
_REACH, _CLICK_GAP = 10, 4  # cells of the square: where clicks are tried around the subject, and between them
_WIDEST = 31  # cells of the square: anything wider is scenery
_LEAST_SAM_SCORE = 0.5
_LARGEST = 0.3  # of the subject's area
_GRIP = 0.3  # of the side of a square of a person's area: their mask may lack the gloves that hold a bat
# These three are fractions of the way from the subject to the far background.
_RAISED = 0.15  # how much nearer a part is than what surrounds it
_APART = 0.4  # how far it may be from the subject where they touch
_BEHIND = 0.05
_UNLIKE = 0.08  # of DINOv2's cosine: how much more a piece must resemble the scenery than the subject, to be scenery
# Cells of the square from a piece: its own rim, and how far the subject and the scenery are compared with it.
_CLEAR, _CORE, _SCENERY = 6, 14, 22


def _raised(level: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """How much nearer each cell is than the scenery to its left and right, looking past the subject."""
    row = np.ones((1, _WIDEST), np.uint8)
    floor = cv2.erode(np.where(subject, level.max(), level), row)
    return np.asarray(level - cv2.dilate(np.where(subject, level.min(), floor), row))


def _is_part(piece: np.ndarray, subject: np.ndarray, level: np.ndarray) -> bool:
    """Whether it is small, touches the subject at its depth, and stands before nearly all that is around it."""
    joint, around = grown(piece, 3) & subject, grown(piece, 5) & ~grown(piece, 2) & ~grown(subject, 1)
    if not (0 < area(piece) <= _LARGEST * area(subject) and (grown(piece, 2) & subject).any() and around.any()):
        return False
    own = float(np.median(level[piece]))
    return abs(own - float(np.median(level[joint]))) < _APART and bool(np.mean(level[around] < own - _RAISED) > 0.5)


def _is_scenery(piece: np.ndarray, subject: np.ndarray, level: np.ndarray, features: np.ndarray | None) -> bool:
    """Whether it lies behind the subject and looks like what is around it: a bush that the map has drawn forward."""
    core = grown(piece, _CORE) & (room_in(subject) > 2)
    scenery = grown(piece, _SCENERY) & ~grown(piece | subject, _CLEAR)
    if features is None or not (core.any() and scenery.any()):
        return False

    def looks(mask: np.ndarray) -> np.ndarray:
        cover = cv2.resize(mask.astype(np.float32), features.shape[1::-1], interpolation=cv2.INTER_AREA)
        total = np.tensordot(cover, features)
        return np.asarray(total / np.linalg.norm(total))

    behind = np.median(level[piece]) < np.median(level[core]) - _BEHIND
    return bool(behind and looks(piece) @ (looks(scenery) - looks(core)) > _UNLIKE)


def missed_parts(selector: Selector, mask: np.ndarray) -> np.ndarray:
    """A mask on the working grid of the parts that the subject's `mask` lacks. It needs SAM.

    The depth alone would not do, since a map spreads the subject over its surroundings. It only says where to click.
    """
    segmenter, size, subject = selector.encoding.segmenter, selector.base.grid.size, resized(mask, SQUARE)
    found = np.zeros_like(mask)
    if segmenter is None or not subject.any() or subject.all():
        return found
    inverse = cv2.resize(1 / selector.base.depth, SQUARE, interpolation=cv2.INTER_AREA)
    own = float(np.median(inverse[subject]))
    level = inverse / np.float32(max(own - np.quantile(inverse[~subject], 0.15), 0.05 * own))
    untried = _raised(level, subject) * (grown(subject, _REACH) & ~grown(subject, 1))
    untried = cv2.blur(untried, (3, 3)) * (untried > 0)
    for _ in range(_MOST_CLICKS):
        _, height, _, (x, y) = cv2.minMaxLoc(untried)
        if height < _RAISED:
            break
        cv2.circle(untried, (x, y), _CLICK_GAP, [0], -1)
        for logits, score in zip(*segmenter.masks(rescale((x, y), SQUARE, size)), strict=True):
            piece = piece_at((logits > 0) & ~subject, (x, y))
            offered = score >= _LEAST_SAM_SCORE and logits[y, x] > 0 and _is_part(piece, subject, level)
            if offered and not _is_scenery(piece, subject, level, selector.encoding.features):
                outline = cv2.resize(logits, size, interpolation=cv2.INTER_CUBIC) > 0
                found |= outline & resized(grown(piece, 2), size)
                untried[grown(piece, 2)] = 0
    return found


def swung_by(selector: Selector, person: np.ndarray) -> np.ndarray:
    """A mask of the bats and rackets within a person's reach. Maps often lose such things."""
    found, largest = np.zeros_like(person), _LARGEST * area(person)
    for thing in selector.things:
        if thing.label in SWUNG and thing.area <= largest and within_reach(thing.mask, person, _GRIP):
            found |= thing.mask
    return found
