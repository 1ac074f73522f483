"""Labelled objects, read from folders or zips into arrays from which batches are drawn."""

import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from keepsight_proto.errors import KeepsightError

CANVAS_PX = 256
WHOLE, TOP, PATCH = range(3)
"""The three targets in each view: the object, its top part (a head, on a person), and a textured patch."""

_MASKED_SIDE_PX, _BOXED_SIDE_PX = 80, 60
_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_TURN), np.sin(_TURN)], 1)
_ROUNDED_SQUARE = np.sign(_DIRECTIONS) * np.abs(_DIRECTIONS) ** 0.7

Root = Path | zipfile.Path


class _Label(msgspec.Struct):
    file: str
    box: tuple[float, float, float, float] | None = None


class _Object(msgspec.Struct):
    views: list[_Label]


class _View(NamedTuple):
    canvas: NDArray[np.uint8]
    extent: NDArray[Any]
    outlines: NDArray[Any]
    masked: bool


@dataclass(frozen=True)
class Objects:
    """A row a view. Coordinates are in pixels from the centre of the view's BGRA canvas, where its object is.

    `extents` (2, 2) holds the corners of the real picture, and `outlines` (3, 32, 2) points around each target.
    `siblings` and `kin` are the (first row, count) of the same object's views and of the objects of its kind.
    The last five list rows.
    """

    canvases: Tensor
    extents: Tensor
    outlines: Tensor
    siblings: Tensor
    kin: Tensor
    has_mask: Tensor
    masked: Tensor
    boxed: Tensor
    filmed: Tensor
    scenes: Tensor
    backgrounds: Tensor


def read_objects(folder: Path, device: torch.device) -> Objects:
    """Every `objects.jsonl` under `folder` or at the top of a zip in it, with any `backgrounds/` beside it."""
    roots: list[Root] = [path.parent for path in sorted(folder.rglob("objects.jsonl"))]
    roots += [zipfile.Path(path) for path in sorted(folder.glob("*.zip"))]
    listed = sorted((found for root in roots for found in _list(root)), key=lambda found: _kind(found[1].views[0]))
    rows = [(root, label, number) for number, (root, item) in enumerate(listed) for label in item.views]
    files = [(root / label.file).read_bytes() for root, label, _ in rows]
    with ThreadPoolExecutor() as pool:
        views = list(pool.map(_view, files, (label for _, label, _ in rows), range(len(rows))))

    masked = np.array([view.masked for view in views], bool)
    labelled = np.array([label.box is not None for _, label, _ in rows], bool)
    if not masked.any() or masked.all():
        raise KeepsightError(
            "invalid_training_data",
            f"{folder} needs an objects.jsonl with both objects that have a mask as their alpha channel, "
            "and boxed objects or backgrounds.",
        )
    siblings = _runs([number for _, _, number in rows])
    filmed = siblings[:, 1] > 1
    groups = masked, labelled & ~masked & ~filmed, filmed, ~masked, ~labelled
    arrays = (
        np.stack([view.canvas for view in views]),
        np.array([view.extent for view in views], np.float32),
        np.array([view.outlines for view in views], np.float32),
        siblings,
        _runs([_kind(label) for _, label, _ in rows]),
        masked,
        *(np.flatnonzero(group if group.any() else masked) for group in groups),
    )
    return Objects(*(torch.from_numpy(array).to(device) for array in arrays))


def _list(root: Root) -> Iterator[tuple[Root, _Object]]:
    try:
        items = msgspec.json.Decoder(_Object).decode_lines((root / "objects.jsonl").read_text("utf-8-sig"))
    except msgspec.DecodeError as error:
        raise KeepsightError("invalid_training_data", f"{root / 'objects.jsonl'}: {error}") from None
    if (root / "backgrounds").exists():
        names = sorted(path.name for path in (root / "backgrounds").iterdir())
        items += [_Object([_Label(f"backgrounds/{name}")]) for name in names]
    return ((root, item) for item in items if item.views)


def _kind(label: _Label) -> str:
    """Objects are of one kind when their files' names agree up to the last `_`, as ImageNet's classes do."""
    return label.file.rpartition("_")[0] if "_" in Path(label.file).name else str(Path(label.file).parent)


def _runs(keys: list[Any]) -> NDArray[np.int64]:
    """For each of the sorted keys, where its run of equal keys starts, and its length."""
    _, starts, places, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return np.stack([starts[places], counts[places]], 1)


def _view(file: bytes, label: _Label, seed: int) -> _View:
    picture = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)
    if picture is None:
        raise KeepsightError("invalid_training_data", f"{label.file} is not a picture.")
    masked = picture.shape[2:] == (4,) and label.box is not None
    whole = np.array(picture.shape[1::-1], float)
    corner, size = (np.array(label.box[:2]), np.array(label.box[2:])) if label.box else (whole * 0.375, whole / 4)
    side_px = _MASKED_SIDE_PX if masked else _BOXED_SIDE_PX
    scale = (
        min(1.0, side_px / np.sqrt(size.prod()), 0.9 * CANVAS_PX / size.max()) if label.box else CANVAS_PX / whole.min()
    )
    picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    centre = np.rint((corner + size / 2) * scale)
    shift = np.hstack([np.eye(2), CANVAS_PX / 2 - centre[:, None]])

    def placed(image: Any, border: int) -> Any:
        return cv2.warpAffine(image, shift, (CANVAS_PX, CANVAS_PX), flags=cv2.INTER_NEAREST, borderMode=border)

    canvas = cv2.cvtColor(placed(picture, cv2.BORDER_REPLICATE), cv2.COLOR_BGR2BGRA)
    outline = (corner + size / 2 + _ROUNDED_SQUARE * size / 2) * scale - centre
    alpha = np.zeros((CANVAS_PX, CANVAS_PX), np.uint8)
    if masked:
        alpha = placed(picture[..., 3], cv2.BORDER_CONSTANT)
    if alpha.max() < 128:
        cv2.fillConvexPoly(alpha, np.rint(outline + CANVAS_PX / 2).astype(np.int32), (255,))
    elif masked:
        outline = _hull(alpha)
    canvas[..., 3] = alpha if masked else cv2.blur(alpha, (7, 7))

    rng = np.random.default_rng(seed)
    top, bottom = outline[:, 1].min(), outline[:, 1].max()
    head = alpha[: round(CANVAS_PX / 2 + top + max(rng.uniform(0.16, 0.4) * (bottom - top), 14))]
    extent = np.clip([-centre, whole * scale - centre], -CANVAS_PX / 2, CANVAS_PX / 2)
    outlines = outline, _hull(head) if masked and head.max(initial=0) > 127 else outline, _patch(canvas, extent, rng)
    return _View(np.asarray(canvas, np.uint8), extent, np.stack(outlines), masked)


def _hull(alpha: NDArray[np.uint8]) -> NDArray[Any]:
    """The mask's furthest point in each direction."""
    points = cv2.convexHull(cv2.findNonZero((alpha > 127).view(np.uint8))).reshape(-1, 2) + 0.5 - CANVAS_PX / 2
    hull: NDArray[Any] = points[(points @ _DIRECTIONS.T).argmax(0)] + 0.5 * _DIRECTIONS
    return hull


def _patch(canvas: NDArray[Any], extent: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    """The most textured of a few random places, since a flat one cannot be tracked."""
    half = np.minimum(
        rng.uniform(14, 28) * np.exp(rng.normal(0, 0.2) * np.array([1, -1])), np.ptp(extent, axis=0) / 2.5
    )
    centres = rng.uniform(extent[0] + half, extent[1] - half, (4, 2)) * 0.75

    def contrast(centre: NDArray[Any]) -> float:
        (left, top), (right, bottom) = (np.array([centre - half, centre + half + 1]) + CANVAS_PX / 2).astype(int)
        grey = canvas[top:bottom, left:right, 1]
        return float(min(grey.std(0).mean(), grey.std(1).mean()))

    outline: NDArray[Any] = max(centres, key=contrast) + _ROUNDED_SQUARE * half
    return outline
