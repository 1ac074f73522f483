"""A clip's labelled masks, and how well a tracker's answer covers them."""

from pathlib import Path

import numpy as np

from keepsight.readers import masks
from keepsight_bench.evaluation.labels import Bools
from keepsight_proto.errors import KeepsightError
from keepsight_tracking import Box
from keepsight_tracking.mark import Mask


def read_mask(path: Path, shape: tuple[int, ...]) -> Bools:
    """`shape` is that of its frame."""
    cells = masks.read_mask(path, "invalid_labels")
    if cells.shape != shape[:2]:
        raise KeepsightError("invalid_labels", f"{path} should be a {shape[1]}x{shape[0]} image, like its frame.")
    return cells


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
