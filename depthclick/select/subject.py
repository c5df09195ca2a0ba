"""Finding what a photo is of: the masks that the lens keeps sharp."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from depthclick.core.checks import Point
from depthclick.core.focus import Focus, Subject
from depthclick.core.geometry import Patch
from depthclick.core.selection import Selection
from depthclick.refine.views import Base
from depthclick.select.masks import area, covered, filled, grown, iou, room_in, within_reach, without_specks
from depthclick.select.offline import island_at
from depthclick.select.saliency import centrality, island, salient_object
from depthclick.select.selector import Selector
from depthclick.select.snapping import held_before
from depthclick.select.subject_parts import missed_parts, swung_by
from depthclick.select.things import ANIMALS, FURNITURE, OPENWORK, VEHICLES, Thing

_LIVING = {"person"} | ANIMALS
# How likely each kind is to be what the photo is of. Other things, such as food, get `_USUAL_INTEREST`.
_INTEREST = dict.fromkeys(_LIVING, 1.0) | dict.fromkeys(VEHICLES, 0.7) | dict.fromkeys(FURNITURE, 0.12)
_USUAL_INTEREST = 0.35
_FACE_BONUS = 1.5
_CUT_OFF = 0.08, 0.3  # of an outline on the frame's top and sides: as a subject's may be, and as scenery's is
_DETAIL_SIGMAS = 1, 4  # grid cells
_BLURRED = 0.35, 0.65  # of the photo's sharpness: plainly out of focus, and not at all
_LEAST_WEIGHT = 0.05  # about that of a person at the centre who covers 0.25% of the photo
# Things of these weights are the subject, whatever else stands out.
_SURE_WEIGHTS = dict.fromkeys(_LIVING, 0.11) | dict.fromkeys(VEHICLES, 0.16)
_COMPANION, _NEIGHBOUR = 0.55, 0.3  # of the first member's weight: to join anywhere, and to join at its depth
_CLOSE, _CLOSE_WEIGHT = 0.2, 0.25  # of the side of a square of the first member's area, and of its weight
_SAME_DEPTH = 0.2  # of the way from the first member to the far background
_LARGE = 0.1  # of the photo: anything smaller at another depth is scenery, unless it is alive
_CAMERA_AREAS = ("focus", "face", "pet", "subject")
# The detector calls a squirrel a bird, so the user is told only the kind.
_KINDS = {"person": "person"} | dict.fromkeys(ANIMALS, "animal") | dict.fromkeys(VEHICLES, "vehicle")
_SLIVER, _SEAM = 4, 10  # grid cells
_PINHOLE = 0.001  # of the background
_LEAST_MATTE = 0.002  # of the photo


@dataclass(frozen=True, eq=False)
class Member:
    """A person or thing that may be the subject. `mask` is boolean on the working grid."""

    label: str
    mask: np.ndarray
    weight: float = 0.0  # how strongly it claims to be the subject
    level: float = 0.0  # its usual inverse depth, from 0 in the far background to about 1 at the front


class _Scales:
    """Weighs the things in one photo. Large, central and near ones weigh most, unless blurred or cut off."""

    def __init__(self, base: Base) -> None:
        inverse = 1 / base.depth
        far, near = np.quantile(inverse[::4, ::4], (0.1, 0.9)).tolist()
        self._levels = (inverse - far) / max(near - far, 0.05 * near)
        self._centrality = centrality(base.grid.size)
        grey = cv2.cvtColor(base.rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
        fine, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in _DETAIL_SIGMAS)
        self._fine, self._coarse = np.abs(grey - fine), np.abs(fine - coarse)
        self._sharpest = self._sharpness(np.s_[::2, ::2])

    def _sharpness(self, where: Any) -> float:
        """The strongest fine detail over the strongest coarse detail, which does not depend on contrast."""
        fine, coarse = (float(np.quantile(detail[where], 0.99)) for detail in (self._fine, self._coarse))
        return (fine + 0.1) / (coarse + 1)

    def weighed(self, label: str, mask: np.ndarray, interest: float) -> Member:
        level = float(np.median(self._levels[mask]))
        nearness = np.interp(level, (0, 0.75), (0.45, 1))
        sharpness = np.interp(self._sharpness(mask) / self._sharpest, _BLURRED, (0.2, 1))
        size = np.sqrt(self._centrality[mask].sum() / mask.size)
        framing = np.interp(_cut_off(mask), _CUT_OFF, (1, 0.4))
        return Member(label, mask, float(interest * size * nearness * sharpness * framing), level)


def _cut_off(mask: np.ndarray) -> float:
    """How much of a mask's outline the top and the sides of the frame make, against a square of its area."""
    return (area(mask[0]) + area(mask[:, 0]) + area(mask[:, -1])) / (4 * np.sqrt(area(mask)))


def _shows_face(rgb: np.ndarray, person: Thing) -> bool:
    """Whether a face looks towards the camera from within the person's box."""
    from skimage.data import lbp_frontal_face_cascade_filename
    from skimage.feature import Cascade

    left, top, right, bottom = (round(edge) for edge in person.box)
    grey = cv2.cvtColor(rgb[top:bottom, left:right], cv2.COLOR_RGB2GRAY)
    zoom = 128 / np.sqrt(grey.size)
    grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    faces = Cascade(lbp_frontal_face_cascade_filename()).detect_multi_scale(grey, 1.2, 1, (24, 24), grey.shape)
    middles = [(face["r"] + face["height"] / 2, face["c"] + face["width"] / 2) for face in faces]
    return any(person.mask[top + int(y / zoom), left + int(x / zoom)] for y, x in middles)


def _candidates(selector: Selector) -> list[Member]:
    scales, members = _Scales(selector.base), []
    for thing in selector.things:
        interest = _INTEREST.get(thing.label, _USUAL_INTEREST) * thing.score**3  # a tree trunk is an elephant at 0.9
        member = scales.weighed(thing.label, thing.mask, interest)
        if thing.label == "person" and member.weight > _LEAST_WEIGHT and _shows_face(selector.base.rgb, thing):
            member = scales.weighed(thing.label, thing.mask, interest * _FACE_BONUS)
        members.append(member)
    sure = any(member.weight > _SURE_WEIGHTS.get(member.label, np.inf) for member in members)
    if not sure and (found := salient_object(selector)):
        mask, prominence = found
        label = next((member.label for member in members if iou(member.mask, mask) > 0.5), "object")
        members.append(scales.weighed(label, mask, prominence))
    return sorted(members, key=lambda member: -member.weight)


def _is_close(member: Member, first: Member) -> bool:
    """Whether it is near the first in the picture, and weighs enough to be seen as its company."""
    return member.weight >= _CLOSE_WEIGHT * first.weight and within_reach(member.mask, first.mask, _CLOSE)


def _belongs(member: Member, first: Member) -> bool:
    """Whether it is as plainly a subject as the first, or is beside it at the same depth, or is held by it."""
    if member.label in FURNITURE and member.label != first.label:
        return False
    if member.label == "person" and member.mask.mean() >= _LARGE and member.level >= first.level:
        return True  # a blurred head or arm across the picture spoils it, whatever it is of
    if member.label in _LIVING and member.level >= first.level and _is_close(member, first):
        return True  # such as a dog that runs ahead of its owner
    if abs(member.level - first.level) > _SAME_DEPTH * max(first.level, 0.5):
        plain = member.label in _LIVING or member.mask.mean() >= _LARGE
        return plain and member.weight >= _COMPANION * first.weight
    loose = member.label != first.label and member.label not in VEHICLES
    return member.weight >= _NEIGHBOUR * first.weight or (loose and area(grown(member.mask, 3) & first.mask) > 0)


def _group(selector: Selector) -> list[Member]:
    if selector.encoding.segmenter is None:
        mask = island(1 / selector.base.depth)
        return [] if mask is None else [Member("object", mask)]
    members = _candidates(selector)
    if not members or members[0].weight < _LEAST_WEIGHT:
        return []
    group = [members[0]]
    for member in members[1:]:
        if _belongs(member, members[0]) and all(covered(member.mask, other.mask) < 0.9 for other in group):
            group.append(member)
    return group


def _clicked(selector: Selector, points: Sequence[Point]) -> tuple[list[Member], list[Point]]:
    """The things under the clicks, and the clicks that fell on ground, wall or sky."""
    members, spots = [], []
    for point in points:
        if selector.encoding.segmenter is None:
            mask = island_at(selector.base, selector.base.grid.cell(point))
            members += [] if mask is None else [Member("object", mask)]
            spots += [point] if mask is None else []
        elif (taken := selector.take(point, Selection())).kind == "surface":
            spots.append(point)
        else:
            members.append(
                Member(taken.thing.label, taken.thing.mask) if taken.thing else Member("object", taken.mask >= 0.5)
            )
    return members, spots


def _by_camera(selector: Selector) -> tuple[list[Member], list[Point]]:
    """What the phone focused on. Its portrait matte stands for the people, unless the focus was on something else."""
    photo, grid = selector.base.photo, selector.base.grid
    kind = next((kind for kind in _CAMERA_AREAS if photo.focus_areas.get(kind)), "")
    middles = [np.reshape(box, (2, 2)).mean(0).clip(0, 1) for box in photo.focus_areas.get(kind, ())]
    points = [(x, y) for x, y in (middle * np.subtract(photo.size, 1) for middle in middles)]
    if photo.portrait_matte is not None:
        people = cv2.resize(photo.portrait_matte, grid.size, interpolation=cv2.INTER_AREA) > 127
        elsewhere = [point for point in points if not grown(people, 5)[grid.cell(point)[::-1]]]
        if people.mean() >= _LEAST_MATTE and not (kind == "focus" and elsewhere):
            members, spots = _clicked(selector, elsewhere)
            return [Member("person", people), *members], spots
    return _clicked(selector, points)


def _solid(mask: np.ndarray) -> np.ndarray:
    """Without the pinholes that SAM leaves in a pattern, and the slivers that it leaves along the frame."""
    framed = (
        np.pad(mask[_SLIVER:-_SLIVER, _SLIVER:-_SLIVER], _SLIVER, mode="edge")
        if min(mask.shape) > 4 * _SLIVER
        else mask
    )
    return ~without_specks(~(mask | framed), speck=_PINHOLE)


def _seams(masks: list[np.ndarray]) -> np.ndarray:
    """The slivers that neither of two touching members has claimed, which would be blurred lines between them."""
    if len(masks) < 2:
        return np.zeros_like(masks[0])
    nearest, next_nearest = np.sort([room_in(~mask) for mask in masks], axis=0)[:2]
    # Members that share an outline are both near to all of it, though nothing there lies between them.
    between = room_in(nearest <= _SEAM) > _SEAM
    return np.asarray(between & (nearest > 0) & (nearest + next_nearest <= _SEAM))


def _with_parts(selector: Selector, members: list[Member]) -> list[np.ndarray]:
    """The members' masks. What they all missed joins the first, since only their union is outlined."""
    masks = [member.mask for member in members]
    if not masks:
        return []
    union = np.any(masks, axis=0)
    # What the first holds before another member stands out only when that member counts as scenery.
    found = [missed_parts(selector, mask) for mask in ([union, masks[0]] if masks[1:] else [union])]
    found += [swung_by(selector, member.mask) for member in members if member.label == "person"]
    parts = np.any([*found, held_before(union, selector.base.log)], axis=0)
    for member in members:
        if member.label in OPENWORK:  # maps fill wheels in, so what shows through them would pass for a part
            parts &= ~filled(member.mask)
    return [masks[0] | parts | _seams([masks[0] | parts, *masks[1:]]), *masks[1:]]


def _name(members: list[Member], spots: Sequence[Point]) -> str:
    counts = Counter(_KINDS.get(member.label, "object") for member in members)
    names = [kind if count == 1 else f"{count} {kind}s".replace("persons", "people") for kind, count in counts.items()]
    return ", ".join(names) or ("that depth" if spots else "the nearer half of the view")


_own: WeakKeyDictionary[Selector, tuple[list[Member], list[Point]]] = WeakKeyDictionary()  # every click asks for it


def find_subject(selector: Selector, focus: Focus, bare: Sequence[Point] = ()) -> Subject:
    """What `focus` asks for. Of its clicks, those in `bare` take only their depth, whatever is under them."""
    if selector not in _own:
        own, own_spots = _by_camera(selector)
        # A phone that was left to itself may have focused on the wall beside the subject.
        group = [] if own else _group(selector)
        _own[selector] = (group, []) if group else (own, own_spots)
    own, own_spots = _own[selector]
    members, spots = _clicked(selector, [point for point in focus.things if point not in bare])
    main = focus.with_own or not focus.things
    if main:
        members, spots = [*own, *members], [*own_spots, *spots]
    members = [
        one
        for n, one in enumerate(members)
        if area(one.mask) and all(iou(one.mask, other.mask) < 0.9 for other in members[:n])
    ]
    main = main or all(any(covered(one.mask, member.mask) > 0.5 for member in members) for one in own)
    name = _name(members, (*spots, *bare))

    def outlined() -> Subject:
        masks = tuple(Patch.of_weights(_solid(mask).astype(np.float32)) for mask in _with_parts(selector, members))
        return Subject(masks, (*spots, *bare), name, main)

    # Any click on the same things gives the same object, so all that was rendered for it is found again.
    key = [np.packbits(member.mask).tobytes() for member in members], spots, bare, name, main
    return selector.base.remembered("subject", key, outlined)
