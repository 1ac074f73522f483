"""Reads the label files of tracking data sets."""

import re
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keepsight.readers import tables
from keepsight_proto.errors import KeepsightError

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

ABSENT = (np.nan,) * 4
NO_REGION = re.compile(r"|#.*|sep=.|\W*(x|left)\W+(y|top)\W+w(idth)?\W+h(eight)?\W*", re.IGNORECASE)


def read_labels(path: Path) -> Floats:
    """A row `x, y, width, height` a frame, all NaN where the target is absent."""
    lines = {number: line for number, line in enumerate(read_lines(path), 1) if not NO_REGION.fullmatch(line)}
    if not lines:
        raise KeepsightError("invalid_labels", f"{path} has no rows")
    rows, regions = {}, []
    try:
        for number, line in lines.items():
            rows[number] = _cells(line)
        numbers = tables.Numbers(chain(*rows.values()))
        for number in rows:
            regions.append(_region(rows[number], numbers))
    except ValueError as error:
        raise KeepsightError("invalid_labels", f"{path}, line {number} ({lines[number][:60]!r}): {error}") from error
    return np.array(regions, dtype=np.float64)


def read_flags(path: Path) -> Bools:
    """A 0 or 1 a frame, on one line (LaSOT) or on many (GOT-10k)."""
    cells = re.findall(r"[^\s,;\"]+", " ".join(read_lines(path)))
    if strange := [cell for cell in cells if cell not in ("0", "1")]:
        raise KeepsightError("invalid_labels", f"{path} should hold only 0 and 1, not {strange[0][:20]!r}")
    return np.array([cell == "1" for cell in cells], dtype=np.bool_)


def read_lines(path: Path) -> list[str]:
    # Tabs alone are a row of empty cells, which is how a spreadsheet saves an absence.
    return [line if line == "\t\t\t" else line.strip() for line in tables.read_lines(path, "invalid_labels")]


def _cells(line: str) -> list[str]:
    """Each line has its own delimiter, since published files mix them."""
    if line.startswith("m"):
        return line[1:].split(",", 4)[:4]  # One of VOT's masks, which opens with its bounds.
    row = line.strip(" \t,;[]()")
    cells = [cell.strip(",'") for cell in next(tables.split_rows([row]))[1]]
    return cells if any(cells) else []


def _region(cells: list[str], numbers: tables.Numbers) -> tuple[float, ...]:
    """The upright box around a box or a polygon. VOT's code for an absence is a lone 0."""
    if cells in ([], ["0"]):
        return ABSENT
    box = list(map(numbers.read, cells))
    if len(box) >= 8 and len(box) % 2 == 0:
        xs, ys = np.array(box[::2]), np.array(box[1::2])
        box = [float(side) for side in (xs.min(), ys.min(), xs.max() - xs.min(), ys.max() - ys.min())]
    if len(box) != 4:
        raise ValueError(f"expected x, y, width, height or a polygon's corners, found {len(box)} numbers")
    return tuple(box) if np.isfinite(box).all() and min(box[2:]) > 0 else ABSENT
