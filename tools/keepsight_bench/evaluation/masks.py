"""A clip's labelled masks, and how well a tracker's answer covers them."""

from pathlib import Path

import cv2
import numpy as np

from keepsight_bench.evaluation.labels import Bools
from keepsight_proto.errors import KeepsightError
from keepsight_tracking import Box
from keepsight_tracking.mark import Mask


def read_mask(path: Path, shape: tuple[int, ...]) -> Bools:
    """True where the image is not black. `shape` is that of its frame."""
    encoded = np.fromfile(path, np.uint8)
    image = cv2.imdecode(encoded, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH) if len(encoded) else None
    if image is None or image.shape[:2] != shape[:2]:
        raise KeepsightError("invalid_labels", f"{path} should be a {shape[1]}x{shape[0]} image, like its frame.")
    return np.asarray(image.any(axis=2))


def mask_overlap(truth: Bools, box: Box | None, mask: Mask | None) -> float:
    """IoU in pixels, or 1 if both are empty. An answer without a mask counts as its whole box."""
    height, width = truth.shape
    if mask is not None:
        answer = mask.sample(Box(0, 0, width, height), width, height)
    else:
        answer = np.zeros_like(truth)
        if box:
            x, y, across, down = box.within(Box(0, 0, width, height))
            answer[round(y) : round(y + down), round(x) : round(x + across)] = True
    union = np.count_nonzero(truth | answer)
    return float(np.count_nonzero(truth & answer) / union) if union else 1.0
