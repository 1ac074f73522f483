"""Training samples: one generated scene at three times, seen as a first template, a recent one and a search crop."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from keepsight_tracking.models.network_geometry import SEARCH_PX, TARGET_PX, TEMPLATE_PX
from keepsight_training.camera import Camera, colour_matrix
from keepsight_training.dice import Dice, where
from keepsight_training.objects import PATCH, TOP, WHOLE, Objects
from keepsight_training.poses import Pose
from keepsight_training.stage import Actor, Stage, cut_off, shoot

# The shares of the samples that show each kind of target. The rest are whole objects with masks.
_FILMED, _BOXED, _PATCHES, _TOPS = 0.13, 0.10, 0.09, 0.12
_ABSENT = 0.16


@dataclass(frozen=True)
class Pairs:
    """Crops are in 0..255. `boxes` is (centre x, centre y, width, height) in pixels from the search crop's middle.

    `presence` is 1 for a target in plain view, 0 for one that is absent or hidden, and between for one partly so.
    `subjects` is equal for the samples of one object.
    """

    first: Tensor
    first_sizes: Tensor
    recent: Tensor
    recent_sizes: Tensor
    search: Tensor
    boxes: Tensor
    presence: Tensor
    subjects: Tensor


def draw_pairs(objects: Objects, count: int) -> Pairs:
    dice = Dice(count, objects.canvases.device)
    now, camera = _stage(objects, dice), Camera(dice)
    # People box the same object loosely or tightly, and expect the tracker to keep to their way.
    styled = dice.chance(0.3, 1)
    style_shift, style_size = dice.normal(0.05, 2) * styled, (dice.normal(0.1, 2) + dice.normal(0.06, 1)) * styled

    def template(stage: Stage, amount: Tensor, error: Tensor) -> tuple[Tensor, Tensor]:
        """`error` is how badly the box that it was cut by fits."""
        shift = style_shift + dice.normal(1, 2) * error[:, None]
        resize = (style_size + (dice.normal(1.2, 2) + dice.normal(0.8, 1)) * error[:, None]).exp()
        zoom = resize.prod(1).rsqrt()
        shot = shoot(objects, stage, -shift * TARGET_PX * zoom[:, None], zoom, TEMPLATE_PX, amount)
        size = shot.size * resize
        corners = _frame_edges(dice, torch.zeros_like(size), size, share=0.03, overlap=0.0)
        return camera.expose(cut_off(shot.pixels, corners), amount), size

    long_ago, lately = dice.uniform(0.1, 1.25), dice.uniform(0.05, 0.6)
    first, first_sizes = template(_earlier(objects, dice, now, long_ago), long_ago, dice.uniform(0, 0.02))
    before = _earlier(objects, dice, now, lately)
    before = _recast(before, dice.chance(0.05) & ~now.at_home, now.bystanders[1].rows)  # the tracker had drifted
    recent, recent_sizes = template(before, lately, dice.uniform(0.02, 0.11))
    only_first = dice.chance(0.4)

    absent = dice.chance(_ABSENT)
    centre = dice.uniform(-1.3, 1.3, 2) * TARGET_PX * where(dice.chance(0.5, 1), dice.uniform(0, 1, 1), 1.0)
    zoom = where(dice.chance(0.8), dice.normal(0.15), dice.uniform(-0.65, 0.65)).exp()
    shot = shoot(objects, _without_target(objects, dice, now, absent), centre, zoom, SEARCH_PX, lately)
    centre, size = centre + style_shift * TARGET_PX * zoom[:, None], shot.size * style_size.exp()
    corners = _frame_edges(dice, centre, size, share=0.07, overlap=0.7)
    low, high = (centre - size / 2).maximum(corners[:, 0]), (centre + size / 2).minimum(corners[:, 1])
    seen = shot.visible * (high - low).prod(1) / size.prod(1)
    return Pairs(
        first,
        first_sizes,
        where(only_first, first, recent),
        where(only_first, first_sizes, recent_sizes),
        camera.expose(cut_off(shot.pixels, corners), lately),
        torch.cat([(low + high) / 2, high - low], 1),
        ((seen - 0.15) / 0.35).clamp(0, 1) * ~absent,
        objects.siblings[now.target.rows, 0],
    )


def _stage(objects: Objects, dice: Dice) -> Stage:
    kind = dice.uniform(0, 1)
    filmed, boxed = kind < _FILMED, kind < _FILMED + _BOXED
    patch, top = kind > 1 - _PATCHES, kind > 1 - _PATCHES - _TOPS
    rows = where(boxed | (patch & dice.chance(0.5)), dice.pick(objects.scenes), dice.pick(objects.masked))
    rows = where(filmed, dice.pick(objects.filmed), where(boxed, dice.pick(objects.boxed), rows))
    part = torch.where(patch, PATCH, torch.where(top, TOP, WHOLE))
    at_home = boxed | patch | dice.chance(0.4)
    opacity = where(dice.chance(0.08) & ~at_home, dice.uniform(0.5, 1), 1.0)
    target = Actor(rows, part, Pose.draw(dice), dice.normal(0, 2), torch.ones_like(kind), opacity)

    # A look-alike is the target in other colours, or another of its kind.
    twin = _bystander(dice, rows, 0.3 * ~boxed * ~patch, (0.7, 2.0))
    shade = dice.uniform(0.45, 0.9, 1) * (1 - 2.0 * dice.chance(0.6, 1))
    recolour = colour_matrix(
        dice.uniform(1, 2 * math.pi - 1), dice.uniform(0.5, 1.6), (shade + dice.normal(0.15, 3)).exp()
    )
    twin = replace(twin, part=part, pose=target.pose.changed(dice, dice.uniform(0.4, 1.2)), colour=recolour)
    stranger = _bystander(dice, dice.pick(objects.masked), 0.55, (0.6, 2.2))
    related = _kin(objects, dice, rows)
    kin = _bystander(dice, where(boxed, dice.pick(objects.masked), related), 0.5, (0.6, 2.0))
    in_front = where(dice.chance(0.4), _kin(objects, dice, kin.rows, rows), dice.pick(objects.masked))
    occluder = _bystander(dice, in_front, 0.27, (0.15, 1.1))
    ground = _ground(objects, dice)
    return Stage(ground, (twin, stranger, kin), target, occluder, at_home, boxed & dice.chance(0.6) | dice.chance(0.15))


def _kin(objects: Objects, dice: Dice, rows: Tensor, unlike: Tensor | None = None) -> Tensor:
    """Another object of the kind of each of `rows`, and not the one in `unlike`; failing that, any."""
    chosen = dice.within(objects.kin[rows])
    same = objects.siblings[chosen, 0] == objects.siblings[rows if unlike is None else unlike, 0]
    return where(same, dice.pick(objects.masked), chosen)


def _bystander(dice: Dice, rows: Tensor, share: Tensor | float, away: tuple[float, float]) -> Actor:
    angle = dice.uniform(0, 2 * math.pi)
    offset = torch.stack([angle.cos(), angle.sin()], 1) * dice.uniform(*away, 1)
    shown = (dice.uniform(0, 1) < share).float()
    return Actor(rows, torch.full_like(rows, WHOLE), Pose.draw(dice), offset, dice.normal(0.2).exp(), shown)


def _scenery(objects: Objects, dice: Dice) -> Tensor:
    return where(dice.chance(0.7), dice.pick(objects.backgrounds), dice.pick(objects.scenes))


def _ground(objects: Objects, dice: Dice) -> Actor:
    ground = _bystander(dice, _scenery(objects, dice), 1.0, (0.0, 2.0))
    return replace(ground, pose=Pose.draw(dice, upright=0.6), size=dice.uniform(-0.35, 0.8).exp())


def _earlier(objects: Objects, dice: Dice, now: Stage, amount: Tensor) -> Stage:
    """The stage as it was, the more changed the greater the `amount`."""

    def moved(actor: Actor, sigma: float, stays: Tensor) -> Actor:
        offset = actor.offset + dice.normal(sigma, 2) * amount[:, None]
        return replace(actor, offset=offset, opacity=actor.opacity * stays)

    siblings = objects.siblings[now.target.rows]
    filmed = (siblings[:, 1] > 1) & (now.target.part == WHOLE)
    near = now.target.rows + (dice.normal(4) * amount).round().long()
    rows = where(filmed, near.clamp(siblings[:, 0], siblings.sum(1) - 1), now.target.rows)
    rigid = filmed | (now.target.part == PATCH)
    target = replace(now.target, rows=rows, pose=now.target.pose.changed(dice, where(rigid, amount * 0.55, amount)))
    elsewhere = dice.uniform(0, 1) < amount - 0.2
    ground = moved(now.ground, 1.0, ~elsewhere)
    ground = replace(ground, rows=where(elsewhere, _scenery(objects, dice), ground.rows))
    cut_out = (now.target.part != PATCH) & objects.has_mask[rows]
    return replace(
        now,
        ground=ground,
        bystanders=tuple(moved(actor, 0.5, ~elsewhere) for actor in now.bystanders),
        target=target,
        occluder=replace(
            now.occluder,
            offset=now.occluder.offset * 1.2 + 0.3 * now.occluder.offset.sign(),
            opacity=now.occluder.opacity * dice.chance(0.3),
        ),
        at_home=where(elsewhere & cut_out, dice.chance(0.4), now.at_home),
    )


def _without_target(objects: Objects, dice: Dice, stage: Stage, absent: Tensor) -> Stage:
    """Where `absent`, the target has left, or something else stands in its place."""
    target = stage.target
    left = absent & dice.chance(0.5)
    other = where(dice.chance(0.5), _kin(objects, dice, target.rows), dice.pick(objects.masked))
    stage = replace(stage, target=replace(target, opacity=target.opacity * ~left), at_home=stage.at_home & ~left)
    return _recast(stage, absent, other)


def _recast(stage: Stage, which: Tensor, rows: Tensor) -> Stage:
    return replace(stage, target=replace(stage.target, rows=where(which, rows, stage.target.rows)))


def _frame_edges(dice: Dice, centre: Tensor, size: Tensor, share: float, overlap: float) -> Tensor:
    """A frame's corners: each edge is near for a `share` of the samples, and may cut `overlap` off the target."""
    gap = (dice.uniform(-overlap / 2, 0.6, 2, 2) + 0.5) * size[:, None] + 1e3 * ~dice.chance(share, 2, 2)
    return torch.stack([centre - gap[:, 0], centre + gap[:, 1]], 1)
