"""The trained network that `siam` runs: one copy a process, on ONNX Runtime."""

import hashlib
import math
import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from keepsight_tracking.arrays import Floats
from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.kernel import kernel
from keepsight_tracking.models.network_geometry import STRIDE_PX, TARGET_PX, TEMPLATE_PX, TEMPLATE_SIDES

WEIGHTS = Path(__file__).with_name("weights")

_TEMPLATE_CELLS = (TEMPLATE_PX // STRIDE_PX) ** 2
_SCAN_PX = 272
_MOST_SIGHTINGS = 4
_LEAST_SCORE = 0.05
_SAME_OBJECT_IOU = 0.45

Memory = NDArray[np.int8]
"""The attention keys and values of the first template's cells, then of the recent one's."""


class Sighting(NamedTuple):
    """Something that may be the target: its `score`, the IoU expected of its `box`, and a unit vector for its looks."""

    box: Box
    score: float
    quality: float
    identity: Floats


@cache
def digest() -> str:
    """Names the weights, so that a snapshot made with others restarts from its portable core."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(WEIGHTS.glob("*.onnx")))).hexdigest()[:16]


def study(frame: Frame, box: Box) -> tuple[Memory, Floats]:
    """A memory with this view as both templates, and its identity vector."""
    size = np.array([[box.width, box.height]], np.float32) * np.float32(TARGET_PX / box.side)
    feed = {"pixels": _pixels(frame, box.square(TEMPLATE_SIDES), TEMPLATE_PX), "size": size}
    memory, identity = _session("template").run(None, feed)
    return memory, identity


def refresh(memory: Memory, frame: Frame, box: Box) -> Floats:
    """Make this view the recent template, and return its identity vector."""
    fresh, identity = study(frame, box)
    recent = slice(_TEMPLATE_CELLS, 2 * _TEMPLATE_CELLS)
    memory[:, :, recent] = fresh[:, :, recent]
    return identity


def sight(memory: Memory, frame: Frame, region: Box, side_px: int) -> list[Sighting]:
    """The objects in a square region that resemble the templates, best first. There is always at least one."""
    cells, looks = _session("search").run(None, {"pixels": _pixels(frame, region, side_px), "memory": memory})
    found, identities = _gather(cells[0], looks[0])
    zoom = region.width / side_px
    return [
        Sighting(Box.around(region.x + x * zoom, region.y + y * zoom, w * zoom, h * zoom), score, quality, identity)
        for (x, y, w, h, score, quality), identity in zip(found.tolist(), identities, strict=True)
    ]


def tile(picture: Box, side: float, turn: int) -> Box:
    """A region for `scan`, for a target whose `side` is that long. Successive turns cover the picture."""
    width = side * _SCAN_PX / TARGET_PX
    centre = []
    for length in (picture.width, picture.height):
        slack = length - 0.9 * width
        count = math.ceil(slack / (width - 1.2 * side)) + 1 if slack > 0 else 1
        turn, at = divmod(turn, count)
        centre.append(0.45 * width + slack * at / (count - 1) if count > 1 else length / 2)
    return Box.around(centre[0], centre[1], width, width)


def tile_about(box: Box) -> Box:
    return box.square(_SCAN_PX / TARGET_PX)


def scan(memory: Memory, frame: Frame, tile: Box) -> list[Sighting]:
    """As `sight`, over a larger region; nothing when the frame is a window that lacks it."""
    return sight(memory, frame, tile, _SCAN_PX) if frame.covers(tile) else []


def _pixels(frame: Frame, region: Box, side_px: int) -> Any:
    return cv2.cvtColor(frame.crop(region, side_px, side_px), cv2.COLOR_BGR2BGRA)[None]


@cache
def _session(name: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its maker, from the moment it loads
    import onnxruntime  # slow to load, and listing the catalogue does not need it

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(WEIGHTS / f"{name}.onnx", options, ["CPUExecutionProvider"])


@kernel
def _gather(cells: Floats, looks: Floats) -> tuple[Floats, Floats]:
    """Group the cells by the object that their boxes show, and average each group.

    Returns a row (centre x, centre y, width, height, score, quality) an object, and its identity vector.
    """
    rows, columns = cells.shape[1:]
    each = np.empty((rows * columns, 6), np.float32)
    for at in range(len(each)):
        row, column = divmod(at, columns)
        each[at, 0] = (column + 0.5 + cells[2, row, column]) * STRIDE_PX
        each[at, 1] = (row + 0.5 + cells[3, row, column]) * STRIDE_PX
        for axis in range(2):
            each[at, 2 + axis] = TARGET_PX * np.exp(min(max(cells[4 + axis, row, column], -3.0), 2.0))
            each[at, 4 + axis] = 1 / (1 + np.exp(-max(cells[axis, row, column], -30.0)))

    found, identities = np.zeros((_MOST_SIGHTINGS, 6), np.float32), np.zeros((_MOST_SIGHTINGS, len(looks)), np.float32)
    free, count = np.ones(len(each), np.bool_), 0
    while count < _MOST_SIGHTINGS:
        best = -1
        for at in range(len(each)):
            if free[at] and (best < 0 or each[at, 4] > each[best, 4]):
                best = at
        if best < 0 or (count and each[best, 4] < _LEAST_SCORE):
            break
        total = 0.0
        for at in range(len(each)):
            overlap = _iou(each[at], each[best]) if free[at] else 0.0
            if overlap > _SAME_OBJECT_IOU:
                free[at] = False
                weight = (each[at, 4] / each[best, 4] * each[at, 5] * overlap) ** 2 + 1e-12
                total += weight
                for value in range(6):
                    found[count, value] += weight * each[at, value]
                for channel in range(len(looks)):
                    identities[count, channel] += weight * looks[channel, at // columns, at % columns]
        length = 1e-30
        for channel in range(len(looks)):
            length += identities[count, channel] ** 2
        for channel in range(len(looks)):
            identities[count, channel] /= np.sqrt(length)
        for value in range(6):
            found[count, value] /= total
        found[count, 4] = each[best, 4]
        count += 1
    return found[:count], identities[:count]


@kernel
def _iou(a: Floats, b: Floats) -> float:
    common = 1.0
    for axis in range(2):
        reach = (a[2 + axis] + b[2 + axis]) / 2 - abs(a[axis] - b[axis])
        common *= max(min(reach, a[2 + axis], b[2 + axis]), 0.0)
    return float(common / (a[2] * a[3] + b[2] * b[3] - common))
