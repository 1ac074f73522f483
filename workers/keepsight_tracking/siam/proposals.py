"""The objects that the network's cells point to."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from keepsight_tracking.arrays import Floats, Ints
from keepsight_tracking.box import Box
from keepsight_tracking.siam.constants import FAINT, LEAST_SCORE, MOST_CELLS, MOST_PROPOSALS, SAME_OBJECT_IOU
from keepsight_tracking.siam.geometry import STRIDE_PX, TARGET_PX
from keepsight_tracking.siam.network import Features, Template


class Proposal(NamedTuple):
    """An object: the logit of its `score`, the IoU expected of its `box`, and a unit vector for its looks.

    A `probed` one is no peak of the network's, but its view of a box that it was asked about.
    """

    box: Box
    score: float
    quality: float
    identity: Floats
    probed: bool = False


class _Cell(NamedTuple):
    """What the network says at one place of its grid: a box by its centre, in the crop's pixels, as in a `Proposal`."""

    at: int
    x: float
    y: float
    width: float
    height: float
    score: float
    quality: float


_Group = list[tuple[_Cell, float]]
"""The cells that show one object, each with its share."""


def propose(seen: Features, template: Template, probe: Box | None = None, alike: float = 1.0) -> list[Proposal]:
    """The few objects that match the template best, best first.

    The network scores only the likelier of two look-alikes, so the place whose identity is nearest the template's
    follows, if their cosine is above `alike`; then `probe`. Neither is added where there is already a proposal.
    """
    region, grid = seen.region, template.match(seen)
    side_px = grid.shape[2] * STRIDE_PX
    zoom = region.width / side_px
    found = [_mean(group, seen) for group in _peaks(grid)]
    for place in (_most_alike(seen, template, alike, found, zoom), probe and probe.centre):
        if place and not _is_proposed(found, *place, 0.3, zoom):
            x, y = (place[0] - region.x) / zoom, (place[1] - region.y) / zoom
            if 0 <= x < side_px and 0 <= y < side_px:
                there = _mean(_cells_about(grid, x, y), seen)
                found.append(there._replace(box=Box.around(*place, *(probe or there.box)[2:]), probed=True))
    return found


def _cells(grid: Floats, places: Ints) -> Iterator[_Cell]:
    for at, values in zip(places.tolist(), grid.reshape(len(grid), -1).T[places].tolist(), strict=True):
        (row, column), (score, quality, dx, dy, wider, taller) = divmod(at, grid.shape[2]), values
        yield _Cell(
            at,
            (column + 0.5 + dx) * STRIDE_PX,
            (row + 0.5 + dy) * STRIDE_PX,
            TARGET_PX * math.exp(min(max(wider, -3.5), 2.0)),
            TARGET_PX * math.exp(min(max(taller, -3.5), 2.0)),
            min(max(score, -12.0), 12.0),
            1 / (1 + math.exp(-max(quality, -30.0))),
        )


def _peaks(grid: Floats) -> Iterator[_Group]:
    """Each group is the cells whose boxes show the same object as the best cell that is still free."""
    scores = grid[0].ravel()
    ranked = scores.argsort()[: -MOST_CELLS - 1 : -1]
    free = list(_cells(grid, ranked[scores[ranked] > min(scores.item(ranked[0]), LEAST_SCORE) - FAINT]))
    for _ in range(MOST_PROPOSALS):
        shares = [(cell, _overlap(cell, free[0])) for cell in free]
        yield [(cell, share) for cell, share in shares if share > SAME_OBJECT_IOU]
        free = [cell for cell, share in shares if share <= SAME_OBJECT_IOU]
        if not free or free[0].score < LEAST_SCORE:
            return


def _overlap(one: _Cell, other: _Cell) -> float:
    """Their boxes' IoU. A thin target's boxes may share a centre and yet barely overlap, which counts as a half."""
    (_, x, y, width, height, _, _), (_, other_x, other_y, across, down, _, _) = one, other
    dx, dy = abs(x - other_x), abs(y - other_y)
    common = max(min((across + width) / 2 - dx, across, width), 0.0)
    common *= max(min((down + height) / 2 - dy, down, height), 0.0)
    return max(common / (across * down + width * height - common), 0.5 * (dx + dy < 0.6 * STRIDE_PX))


def _cells_about(grid: Floats, x: float, y: float) -> _Group:
    """The cells around a point of the crop, with their bilinear shares."""
    side = grid.shape[2]
    rows, columns = (
        [(line, 1 - abs(place - line)) for line in range(math.floor(place), math.ceil(place) + 1) if 0 <= line < side]
        for place in (y / STRIDE_PX - 0.5, x / STRIDE_PX - 0.5)
    )
    shares = {row * side + column: down * across for row, down in rows for column, across in columns}
    return [(cell, shares[cell.at]) for cell in _cells(grid, np.array(list(shares)))]


def _mean(group: _Group, seen: Features) -> Proposal:
    """Cells count by their shares and their worth, and the score is their best."""
    looks, region = seen.identities, seen.region
    total = x = y = width = height = quality = 0.0
    worths = np.zeros(looks[0].size, np.float32)
    for cell, share in group:
        worths[cell.at] = worth = cell.quality * share / (1 + math.exp(-cell.score)) + 1e-15
        weight = worth * worth
        total, x, y, quality = total + weight, x + weight * cell.x, y + weight * cell.y, quality + weight * cell.quality
        width, height = width + weight * cell.width, height + weight * cell.height
    identity, scale = looks.reshape(len(looks), -1).dot(worths), region.width / (looks.shape[2] * STRIDE_PX * total)
    identity /= math.sqrt(identity.dot(identity)) + 1e-30
    box = Box.around(region.x + x * scale, region.y + y * scale, width * scale, height * scale)
    return Proposal(box, max(cell.score for cell, _ in group), quality / total, identity)


def _most_alike(
    seen: Features, template: Template, least: float, found: list[Proposal], zoom: float
) -> tuple[float, float] | None:
    """The highest peak of the corners' cosines with the template that is clear of those `found`, if above `least`."""
    cosines, side, step = template.identity.dot(seen.corners), seen.identities.shape[2] - 1, STRIDE_PX * zoom
    for at in sorted((cosines > least).nonzero()[0].tolist(), key=cosines.item, reverse=True):
        row, column = divmod(at, side)
        if _is_proposed(found, seen.region.x + (column + 1) * step, seen.region.y + (row + 1) * step, 0.6, zoom):
            continue
        top, left = max(row - 1, 0), max(column - 1, 0)
        near = cosines.reshape(side, side)[top : row + 2, left : column + 2]
        if near.max() <= cosines[at]:
            weights = np.exp(8.0 * near)
            down, across = (np.indices(near.shape) * weights).sum((1, 2)) / weights.sum()
            return seen.region.x + (left + across + 1) * step, seen.region.y + (top + down + 1) * step
    return None


def _is_proposed(found: list[Proposal], x: float, y: float, reach: float, zoom: float) -> bool:
    """Whether a point is within `reach` of a proposal's width and height from its centre."""
    for (left, top, width, height), *_ in found:
        if max(abs(x - left - width / 2) - reach * width, abs(y - top - height / 2) - reach * height) < 4 * zoom:
            return True
    return False
