"""Composes crops from layers: a ground, the target's own picture, bystanders, the target, and an occluder."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from keepsight_tracking.models.network_geometry import TARGET_PX
from keepsight_training.camera import mixed, shaded
from keepsight_training.dice import Dice, per_sample, where
from keepsight_training.objects import CANVAS_PX, Objects
from keepsight_training.poses import Pose, place

_FEATHER_PX = 7


@dataclass(frozen=True)
class Actor:
    """A view of an object in a pose, `offset` target sides from the target and `size` times as large."""

    rows: Tensor
    part: Tensor
    pose: Pose
    offset: Tensor
    size: Tensor
    opacity: Tensor
    colour: Tensor | None = None


@dataclass(frozen=True)
class Stage:
    """`at_home` keeps the target's own surroundings, which end at their picture's edge unless `endless`."""

    ground: Actor
    bystanders: tuple[Actor, ...]
    target: Actor
    occluder: Actor
    at_home: Tensor
    endless: Tensor


@dataclass(frozen=True)
class Shot:
    """A crop, the (width, height) of the target in it, and the share of the target that is not hidden."""

    pixels: Tensor
    size: Tensor
    visible: Tensor


def shoot(objects: Objects, stage: Stage, centre: Tensor, zoom: Tensor, crop_px: int, shade: Tensor) -> Shot:
    """With the target at `centre`, in pixels from the crop's middle, at `zoom` times its usual size."""
    side_px = zoom * TARGET_PX

    def layer(actor: Actor, padding: str = "border") -> tuple[Tensor, Tensor, Tensor, Tensor]:
        outline = objects.outlines[actor.rows, actor.part]
        grid, size = place(actor.pose, outline, centre + actor.offset * side_px[:, None], side_px * actor.size, crop_px)
        canvas = objects.canvases[actor.rows].permute(0, 3, 1, 2).float()
        drawn = functional.grid_sample(canvas, grid, padding_mode=padding, align_corners=False)
        colours = drawn[:, :3] if actor.colour is None else mixed(drawn[:, :3], actor.colour)
        return colours, drawn[:, 3:] * per_sample(actor.opacity / 255, drawn), grid, size

    pixels = layer(stage.ground, "reflection")[0]
    own, shape, grid, size = layer(stage.target)
    own = shaded(own, Dice(len(own), own.device), shade)
    home = where(stage.endless, torch.ones_like(shape), _inside(grid, objects.extents[stage.target.rows]))
    pixels = pixels.lerp(own, home * per_sample(stage.at_home, home))
    hidden = torch.zeros_like(shape)
    for bystander in stage.bystanders:
        colours, alpha, _, _ = layer(bystander)
        pixels, hidden = pixels.lerp(colours, alpha), hidden.maximum(alpha)
    colours, alpha, _, _ = layer(stage.occluder)
    pixels = pixels.lerp(own, shape).lerp(colours, alpha)
    hidden = (hidden * (1 - shape)).maximum(alpha)

    steps = torch.arange(crop_px, device=own.device) + 0.5 - crop_px / 2
    spans = (steps - centre[:, :, None]).abs() < size[:, :, None] / 2
    weight = (shape[:, 0] + 0.02) * (spans[:, 0, None, :] & spans[:, 1, :, None])
    return Shot(pixels, size, 1 - (weight * hidden[:, 0]).sum((1, 2)) / weight.sum((1, 2)).clamp(min=1e-3))


def cut_off(pixels: Tensor, corners: Tensor) -> Tensor:
    """As at the edge of a frame: outside `corners` (batch, 2, 2), in pixels from the middle, the edge repeats."""
    side = pixels.shape[2]
    limits = (corners + side / 2).long().clamp(0, side - 1)
    places = torch.arange(side, device=pixels.device).clamp(limits[:, 0, :, None], limits[:, 1, :, None])
    pixels = pixels.gather(3, places[:, None, 0, None, :].expand_as(pixels))
    return pixels.gather(2, places[:, None, 1, :, None].expand_as(pixels))


def _inside(grid: Tensor, extents: Tensor) -> Tensor:
    on_canvas, corners = grid.permute(0, 3, 1, 2) * (CANVAS_PX / 2), extents[..., None, None]
    depth = torch.minimum(on_canvas - corners[:, 0], corners[:, 1] - on_canvas).amin(1, keepdim=True)
    return (depth / _FEATHER_PX).clamp(0, 1)
