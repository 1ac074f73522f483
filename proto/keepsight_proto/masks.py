"""Boolean arrays to and from COCO run lengths."""

import numpy as np
from numpy.typing import NDArray

from keepsight_proto.errors import KeepsightError
from keepsight_proto.targets import Box, Mask


def encode_mask(cells: NDArray[np.bool_], box: Box | None = None) -> Mask:
    """Run lengths of `cells` (rows, columns), which cover `box` or the whole picture."""
    flat = cells.ravel(order="F")
    changes = np.flatnonzero(np.diff(flat, prepend=False))
    counts = np.diff(changes, prepend=0, append=flat.size)
    return Mask((cells.shape[0], cells.shape[1]), counts.tolist(), box)


def decode_mask(mask: Mask) -> NDArray[np.bool_]:
    """The cells (rows, columns) of a mask, whose counts are a list or COCO's compressed string."""
    counts = _expand(mask.counts) if isinstance(mask.counts, str) else mask.counts
    rows, columns = mask.size
    if sum(counts) != rows * columns or min(counts) < 0:
        raise KeepsightError("invalid_box", f"The mask's run lengths do not add up to {rows}×{columns}.")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(columns, rows).T


def _expand(text: str) -> list[int]:
    """COCO's string: signed numbers in 5-bit groups; from the fourth on, each is relative to the last but one."""
    counts: list[int] = []
    value = shift = 0
    for character in text:
        group = ord(character) - ord("0")
        if not 0 <= group < 64 or shift > 35:
            raise KeepsightError("invalid_box", "The mask's counts are not COCO's compressed run lengths.")
        value |= (group & 31) << shift
        shift += 5
        if group < 32:
            value -= (group >> 4) << shift
            counts.append(value + counts[-2] if len(counts) > 2 else value)
            value = shift = 0
    return counts
