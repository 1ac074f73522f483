"""Fitting the chooser to experience."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from keepsight_tracking.siam.chooser import OUTPUTS, Chooser, fuse
from keepsight_tracking.siam.cues import SPEAK_AGAINST, SPEAK_FOR, Cues
from keepsight_training.chooser.experience import Experience

_CHANCES = 2  # the first outputs, which have the first half of the hidden units to themselves
_HIDDEN = 24
_STEPS, _BATCH, _RATE = 4000, 2048, 0.02
_DECAY = 2e-4
_BOX_WEIGHT = 3.0
_ASTRAY_WEIGHT = 0.2
_ON_TARGET, _WELL_PLACED = (0.1, 0.35), (0.4, 0.6)
"""The IoUs between which each chance's label rises from 0 to 1."""


def labels(overlap: Tensor) -> Tensor:
    return torch.stack([((overlap - low) / (high - low)).clamp(0, 1) for low, high in (_ON_TARGET, _WELL_PLACED)], 1)


def fit(experience: Experience, decay: float = _DECAY) -> Chooser:
    """Both chances are monotone in the cues whose direction is known, which keeps them sane in rare events."""
    generator = torch.Generator().manual_seed(0)
    cues, options, truth, overlap, rank, astray = map(torch.from_numpy, experience)
    mean, spread = cues.mean(0), cues.std(0).clamp(min=0.05)
    cues, outputs, half = (cues - mean) / spread, len(OUTPUTS), _HIDDEN // 2
    first = 0.1 * torch.randn(cues.shape[1], outputs + _HIDDEN, generator=generator)
    second = 0.2 * torch.rand(_HIDDEN, outputs, generator=generator)
    bias = functional.pad(torch.randn(_HIDDEN, generator=generator), (outputs, 0))
    signs = torch.zeros_like(first)
    signs[:, [*range(_CHANCES), *range(outputs, outputs + half)]] = torch.tensor(
        [[float(name in SPEAK_FOR) - (name in SPEAK_AGAINST)] for name in Cues._fields]
    )
    optimiser = torch.optim.Adam([values.requires_grad_() for values in (first, bias, second)], fused=True)
    wanted = labels(overlap)
    whole = torch.from_numpy(experience.cues[:, Cues._fields.index("visible")] > 0.97)  # labels end at the edge
    placed = wanted[:, 0] * (rank == 0) * whole
    # The first chance is of going on from a good box, where motion and the filter count. The second is of all boxes.
    weights = torch.stack([1 - (1 - _ASTRAY_WEIGHT) * astray, torch.ones_like(astray)], 1)
    for step in range(_STEPS):
        rows = torch.randint(len(cues), (_BATCH,), generator=generator)
        layer = cues[rows] @ first + bias
        logits = layer[:, :outputs] + layer[:, outputs:].tanh() @ second
        miss = 1 - _overlap(torch.stack(fuse(logits.sigmoid(), options[rows]), 1), truth[rows])
        loss = _CHANCES * functional.binary_cross_entropy_with_logits(logits[:, :_CHANCES], wanted[rows], weights[rows])
        loss = loss + _BOX_WEIGHT * (miss * placed[rows]).mean()
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / _STEPS)
        optimiser.zero_grad()
        (loss + decay * (first.square().sum() + second.square().sum())).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        with torch.no_grad():
            first.masked_fill_(first * signs < 0, 0)
            second[:half, :_CHANCES].clamp_(min=0)
            second[half:, :_CHANCES] = 0
    raw = first / spread[:, None]
    return Chooser(*(np.asarray(values.detach(), np.float64) for values in (raw, bias - mean @ raw, second)))


def _overlap(one: Tensor, other: Tensor) -> Tensor:
    """The IoU of boxes that are given as offsets."""
    sizes = [torch.stack([box[:, 2] + box[:, 3], box[:, 2] - box[:, 3]], 1).exp() for box in (one, other)]
    reach = (sizes[0] + sizes[1]) / 2 - (one[:, :2] - other[:, :2]).abs()
    common = reach.minimum(sizes[0]).minimum(sizes[1]).clamp(min=0).prod(1)
    return common / (sizes[0].prod(1) + sizes[1].prod(1) - common)
