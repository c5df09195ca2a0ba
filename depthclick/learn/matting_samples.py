"""Samples for matting: a subject over a photo, with a camera's flaws and a depth network's rough mask."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from depthclick.core.strands import without_strands
from depthclick.learn.matting_cutouts import Cutout
from depthclick.learn.matting_scenes import Scene
from depthclick.learn.matting_subjects import log_uniform, noise_field

CROP = 192
GAMMA = 2.2
_CENTRE = CROP // 2


class Sample(NamedTuple):
    """float32 planes of (CROP, CROP, channels) from 0 to 1. Colours are sRGB."""

    photo: np.ndarray
    plain: np.ndarray  # The photo without its thin lines.
    mask: np.ndarray
    alpha: np.ndarray
    back: np.ndarray
    blurred_back: np.ndarray
    known: np.ndarray  # Where the last three can be trusted.


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    if sigma < 3:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = cv2.resize(image, (CROP // 4,) * 2, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / 4), (CROP, CROP), interpolation=cv2.INTER_CUBIC)


def _field(rng: np.random.Generator, cells: int) -> np.ndarray:
    return noise_field(rng, cells, CROP)[..., None]


def _mix(a: np.ndarray, b: np.ndarray, weight: np.ndarray | float) -> np.ndarray:
    return a + np.asarray(weight, np.float32) * (b - a)


def _crop(rng: np.random.Generator, image: np.ndarray, centre: np.ndarray, zoom: float) -> np.ndarray:
    """A turned, and perhaps mirrored, square of uint8 `image` around `centre` (x, y)."""
    angle = rng.uniform(0, 2 * math.pi) if rng.random() < 0.5 else rng.integers(4) * math.pi / 2
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    turn = turn * [rng.choice([-1, 1]), 1] / zoom
    matrix = np.column_stack([turn, centre - turn @ [_CENTRE, _CENTRE]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, (CROP, CROP), None, flags, cv2.BORDER_REFLECT) * np.float32(1 / 255)


def _recolouring(rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    order = rng.permutation(3) if rng.random() < 0.3 else np.arange(3)
    colours = _mix(np.full((3, 3), 1 / 3), np.eye(3)[order], rng.uniform(0.5, 1.6))
    colours *= rng.uniform(0.85, 1.15, (3, 1)) * rng.uniform(0.8, 1.25)
    curve = rng.uniform(0.7, 1.4)
    return lambda rgb: cv2.transform(rgb, colours).clip(1e-4, 1) ** curve


def _photo_crops(rng: np.random.Generator, photos: list[np.ndarray]) -> list[np.ndarray]:
    """The background and the subject's texture. Some pairs come from one photo, and so have its colours in common."""
    crops: list[np.ndarray] = []
    for zoom in (log_uniform(rng, 0.7, 2.2), log_uniform(rng, 0.8, 5)):
        if not crops or rng.random() > 0.14:
            photo, recoloured = photos[rng.integers(len(photos))], _recolouring(rng)
        crops.append(recoloured(_crop(rng, photo, rng.uniform(0.15, 0.85, 2) * photo.shape[1::-1], zoom)))
    return crops


def _front(rng: np.random.Generator, subject: np.ndarray, texture: np.ndarray, back: np.ndarray) -> np.ndarray:
    alpha, shade, textured, accent = np.split(subject, 4, axis=2)
    tint = _mix(np.full(3, rng.uniform(0.02, 0.95)), rng.random(3), rng.random() ** 2).astype(np.float32)
    if rng.random() < 0.2:  # Brown, red and blond.
        tint = (rng.uniform(0.1, 0.9) * rng.uniform(0.35, 0.9) ** np.array([0, 0.55, 1.2])).astype(np.float32)
    elif rng.random() < 0.1:  # Camouflage.
        tint = _mix(tint, np.array(cv2.mean(back)[:3], np.float32), 0.7)
    plain = _mix(_blur(texture, rng.uniform(5, 12)), tint, np.clip(rng.uniform(-0.5, 1.4), 0, 1))
    front = _mix(plain, texture, textured * float(np.clip(rng.uniform(-0.3, 1.7), 0, 1)))
    front = _mix(
        front, _mix(tint, rng.choice([0.05, 0.95, 0.95]) + rng.normal(0, 0.05, 3), 0.7).astype(np.float32), accent
    )
    light = 2 * shade * (1 + rng.uniform(0, 0.2) * _field(rng, 6) + rng.uniform(0, 0.08) * _field(rng, 48))
    front = front * light + (shade - 0.5) * rng.uniform(0, 0.4)

    # Outlines darken as they turn away, catch a rim light, or mirror the background.
    rim = ((1 - _blur(alpha, log_uniform(rng, 1, 8))[..., None]) * (1.2 + 0.6 * _field(rng, 4))).clip(0, 1)
    glow = np.minimum(front * rng.uniform(1, 2) + rng.uniform(0, 0.4), 1)
    toward = (front, front * 0.4, glow, _mix(front, _blur(back, 16), 0.4))[rng.choice(4, p=[0.35, 0.15, 0.35, 0.15])]
    return _mix(front, toward, rim * rng.uniform(0.3, 1)).clip(1e-4, 1)


def _background(rng: np.random.Generator, back: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    if rng.random() < 0.15:  # Twigs, wires and grass that are not the subject's, although they touch its outline.
        lines = rng.uniform(0, CROP, (rng.integers(3, 40), 1, 2)) + rng.normal(0, 20, 2) * np.arange(4)[:, None]
        lines += rng.normal(0, rng.uniform(0, 10), lines.shape).cumsum(1)
        ink = np.zeros((CROP, CROP), np.uint8)
        cv2.polylines(ink, list(lines.astype(np.int32)), False, 255, int(rng.integers(1, 3)), cv2.LINE_AA)
        colour = (back[tuple(rng.integers(CROP, size=2))] * rng.uniform(0.3, 1.7)).clip(0, 1)
        back = _mix(back, colour, _blur(ink / np.float32(255), 0.6)[..., None])
    if rng.random() < 0.45:  # Already out of focus.
        radius = log_uniform(rng, 1, 12)
        disc = (radius + 0.5 - np.hypot(*np.mgrid[-12:13, -12:13])).clip(0, 1)
        back = cv2.filter2D(back**GAMMA, -1, disc / disc.sum()).clip(1e-8) ** (1 / GAMMA)
    if rng.random() < 0.2:  # The subject's shadow.
        shadow = np.roll(_blur(alpha, rng.uniform(3, 14)), rng.integers(-8, 9, 2), (0, 1))
        back = back * (1 - rng.uniform(0.1, 0.6) * shadow[..., None])
    return back.clip(1e-4, 1)


def _photographed(rng: np.random.Generator, clean: np.ndarray) -> list[np.ndarray]:
    """`clean` after a sensor's noise, a camera's sharpening and JPEG, and the same without its thin lines."""
    photo = clean + rng.standard_normal((CROP, CROP, rng.choice([1, 3])), np.float32) * rng.uniform(0, 0.15) ** 2
    if rng.random() < 0.35:
        photo = _mix(photo, _blur(photo, rng.uniform(0.6, 1.5)), -rng.uniform(0.2, 1))
    pixels = (photo.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    if rng.random() < 0.45:
        encoded = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 98))])[1]
        pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    return [each * np.float32(1 / 255) for each in (pixels, without_strands(pixels))]


def _rough_mask(rng: np.random.Generator, alpha: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """The outline as a depth map has it: exact, or rounded, swollen, displaced and snapped to the wrong edges."""
    if rng.random() < 0.12:
        return alpha > rng.uniform(0.3, 0.6)
    sigma = rng.uniform(1, 5) if rng.random() < 0.3 else rng.uniform(5, 13)
    shift = rng.uniform(0, 0.5) * sigma * np.dstack([_field(rng, 4), _field(rng, 4)])
    soft = cv2.remap(
        _blur(alpha, sigma), shift, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, None, cv2.BORDER_REPLICATE
    )
    soft += rng.uniform(0, 0.1) * _field(rng, 12)[..., 0]
    level = min(rng.uniform(0.25, 0.62), np.quantile(soft[::4, ::4], 0.92))  # Some of the subject always shows.
    if rng.random() < 0.45:  # A guided filter stands for edge-aware upsampling.
        guide = photo @ rng.dirichlet([2, 2, 2]).astype(np.float32)
        solid, reach = (soft > level).astype(np.float32), sigma / 2
        mean, cover = _blur(guide, reach), _blur(solid, reach)
        gain = (_blur(guide * solid, reach) - mean * cover) / (abs(_blur(guide**2, reach) - mean**2) + 1e-3)
        return cover + gain * (guide - mean) > 0.5
    return soft > level


def drawn_sample(rng: np.random.Generator, subject: np.ndarray, photos: list[np.ndarray]) -> Sample:
    """One sample, from a subject of `draw_subject` and uint8 RGB photos."""
    inner = subject[64:-64:4, 64:-64:4, 0] > 127
    outline = np.argwhere(inner[1:] != inner[:-1])[:, ::-1] * 4 + 64
    centre = outline[rng.integers(len(outline))] if len(outline) else np.full(2, len(subject) / 2)
    # A close portrait has strands several pixels wide, and often a little out of focus.
    zoom = log_uniform(rng, 0.75, 1.5) if rng.random() < 0.6 else log_uniform(rng, 1.5, 4)
    subject = _crop(rng, subject, centre + rng.normal(0, 16, 2) / max(zoom, 1), zoom)
    alpha = np.ascontiguousarray(subject[..., 0])
    back, texture = _photo_crops(rng, photos)
    back = _background(rng, back, alpha)
    return _composited(rng, _front(rng, subject, texture, back), alpha, back)


def real_sample(rng: np.random.Generator, cutout: Cutout, photos: list[np.ndarray]) -> Sample:
    """One sample, from a real subject and uint8 RGB photos."""
    centre = cutout.points[rng.integers(len(cutout.points))] + rng.normal(0, 10, 2)
    rgba = _crop(rng, cutout.rgba, centre, log_uniform(rng, 0.8, 2.2))
    front, alpha = (np.ascontiguousarray(rgba[..., channels]) for channels in (slice(3), 3))
    back = _background(rng, _photo_crops(rng, photos)[0], alpha)
    return _composited(rng, _recolouring(rng)(front), alpha, back)


def scene_sample(rng: np.random.Generator, scene: Scene) -> Sample:
    """One sample, of a real subject before its own background."""
    centre, zoom = scene.points[rng.integers(len(scene.points))] + rng.normal(0, 16, 2), log_uniform(rng, 0.75, 1.6)
    planes = _crop(rng, scene.planes, centre, zoom)
    photo, plain = _photographed(rng, _recolouring(rng)(np.ascontiguousarray(planes[..., :3])))
    alpha, known = (each.astype(np.float32) for each in (planes[..., 3:] > 0.5, abs(planes[..., 3:] - 0.5) > 0.45))
    # A lens that follows a subject is given SAM's own outline.
    mask = alpha if rng.random() < 0.5 else _rough_mask(rng, alpha[..., 0], photo)[..., None].astype(np.float32)
    return Sample(photo, plain, mask, alpha, photo, _defocused(photo), known)


def _defocused(back: np.ndarray) -> np.ndarray:
    return _blur(back**GAMMA, 7).clip(1e-8, 1) ** (1 / GAMMA)


def _composited(rng: np.random.Generator, front: np.ndarray, alpha: np.ndarray, back: np.ndarray) -> Sample:
    gamma = GAMMA if rng.random() < 0.85 else 1.0  # Light mixes linearly, but resized photos have mixed their codes.
    clean = _mix(back**gamma, front**gamma, alpha[..., None]) ** (1 / gamma)
    photo, plain = _photographed(rng, clean)
    mask = _rough_mask(rng, alpha, photo).astype(np.float32)
    # The flaws count as part of the background, which is then the photo itself wherever alpha is 0.
    flawed, everywhere = (back + photo - clean).clip(0, 1), np.ones_like(photo[..., :1])
    return Sample(photo, plain, mask[..., None], alpha[..., None], flawed, _defocused(back), everywhere)
