"""Reads the label files of tracking data sets."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keepsight_proto.errors import KeepsightError

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

ABSENT = (np.nan,) * 4
HEADER = re.compile(r"\W*(x|left)\W+(y|top)\W+w(idth)?\W+h(eight)?\W*", re.IGNORECASE)


def read_labels(path: Path) -> Floats:
    """A row `x, y, width, height` a frame, all NaN where the target is absent."""
    rows = []
    for number, line in enumerate(read_lines(path), start=1):
        if line and not line.startswith("#") and not HEADER.fullmatch(line):
            try:
                rows.append(parse_region(line))
            except ValueError as error:
                raise KeepsightError("invalid_labels", f"{path}, line {number} ({line[:60]!r}): {error}") from error
    if not rows:
        raise KeepsightError("invalid_labels", f"{path} has no rows")
    return np.array(rows, dtype=np.float64)


def read_flags(path: Path) -> Bools:
    """A 0 or 1 a frame, on one line (LaSOT) or on many (GOT-10k)."""
    cells = re.findall(r"[^\s,;]+", " ".join(read_lines(path)))
    if strange := [cell for cell in cells if cell not in ("0", "1")]:
        raise KeepsightError("invalid_labels", f"{path} should hold only 0 and 1, not {strange[0][:20]!r}")
    return np.array([cell == "1" for cell in cells], dtype=np.bool_)


def read_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except (OSError, UnicodeDecodeError) as error:
        raise KeepsightError("invalid_labels", f"{path} cannot be read as UTF-8 text: {error}") from error


def parse_region(line: str) -> tuple[float, ...]:
    """The upright box around one row: a box, a polygon, or one of VOT's masks or codes."""
    if line.startswith("m"):
        return _present([float(cell) for cell in _cells(line[1:])][:4])  # a mask opens with its bounds
    cells = _cells(line)
    if not cells or cells == ["0"]:
        return ABSENT
    numbers = [float(cell) for cell in cells]
    if len(numbers) >= 8 and len(numbers) % 2 == 0:
        xs, ys = np.array(numbers[::2]), np.array(numbers[1::2])
        numbers = [float(side) for side in (xs.min(), ys.min(), xs.max() - xs.min(), ys.max() - ys.min())]
    return _present(numbers)


def _cells(line: str) -> list[str]:
    # Beside semicolons or tabs, a comma can only be a decimal mark.
    separator = next((mark for mark in ";\t," if mark in line), None)
    row = line.strip(" \t,;[]()")
    return [cell.strip(" ,\"'").replace(",", ".") for cell in row.split(separator)] if row else []


def _present(box: list[float]) -> tuple[float, ...]:
    if len(box) != 4:
        raise ValueError(f"expected x, y, width, height or a polygon's corners, found {len(box)} numbers")
    return tuple(box) if np.isfinite(box).all() and min(box[2:]) > 0 else ABSENT
