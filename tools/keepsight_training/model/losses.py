"""What the network is asked to get right."""

import torch
from torch import Tensor
from torch.nn import functional

from keepsight_tracking.siam.geometry import STRIDE_PX, TARGET_PX
from keepsight_training.data.pairs import Batch
from keepsight_training.model.backbone import centred
from keepsight_training.model.network import MASK_CELLS, Network, central_identity

_IDENTITY_SHARPNESS, _POOR_LIKENESS = 12.0, 0.7
_WEIGHTS = {"box": 1.5, "quality": 1.0, "score": 1.0, "mask": 2.0, "identity": 0.25}


def measure(network: Network, batch: Batch, dtype: torch.dtype = torch.float32) -> dict[str, Tensor]:
    """`loss` and its terms, with the mean `iou` of the best-scored box on targets in plain view."""
    device = network.predict.weight.device
    templates, sizes, searches, boxes, presence, masked, subjects = (torch.from_numpy(a).to(device) for a in batch)
    template, search = network.features(centred(templates, dtype)), network.features(centred(searches, dtype))
    matched = network.match(search, network.memory(template, sizes))
    cells = network.predict(matched.float()).flatten(2).transpose(1, 2)
    score, quality = cells[..., 0], cells[..., 1]

    side_px = searches.shape[1]
    steps = torch.arange(STRIDE_PX / 2, side_px, STRIDE_PX, device=device) - side_px / 2
    places = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).reshape(1, -1, 2)
    offsets, true_size, presence = boxes[:, None, :2] - places, boxes[:, None, 2:], presence[:, None]
    central = (offsets.abs() < STRIDE_PX).all(2)
    inside = ((offsets.abs() < true_size / 2).all(2) | central) & (presence > 0)

    wanted = torch.cat([offsets / STRIDE_PX, (true_size / TARGET_PX).log().expand_as(offsets)], 2)
    iou, generalised = _overlap(
        cells[..., 2:4] * STRIDE_PX - offsets, cells[..., 4:].clamp(-4, 3).exp() * TARGET_PX, true_size
    )
    fitted = (central + 0.15 * inside) * presence
    errors = (cells[..., 2:] - wanted).abs()
    terms = {
        "box": _mean(2 * (1 - generalised) + 0.3 * errors[..., :2].sum(2) + errors[..., 2:].sum(2), fitted),
        "quality": _mean(functional.binary_cross_entropy_with_logits(quality, iou.detach(), reduction="none"), fitted),
        "score": _score_loss(score, central, inside, presence),
        "mask": _mask_loss(network.segment(matched).float(), searches, masked[:, None] * presence),
        "identity": _identity_loss(
            central_identity(network.identity(template)), network.identity(search), central, inside, presence, subjects
        ),
    }
    loss = torch.stack([_WEIGHTS[name] * term for name, term in terms.items()]).sum()
    return {"loss": loss, **terms, "iou": _mean(iou.gather(1, score.argmax(1, keepdim=True)), presence == 1)}


def _score_loss(score: Tensor, central: Tensor, inside: Tensor, presence: Tensor) -> Tensor:
    """Logistic loss, with most weight on the worst of the cells off the target. Those at its rim are left free."""
    hit = functional.binary_cross_entropy_with_logits(score, presence.expand_as(score), reduction="none")
    false_alarm = functional.softplus(score) * ~inside
    rim = functional.softplus(score - 1) * (inside & ~central)
    worst = false_alarm.topk(4, 1).values.mean()
    return _mean(hit, central & inside) + worst + 4 * false_alarm.mean() + 4 * rim.mean()


def _mask_loss(logits: Tensor, searches: Tensor, weights: Tensor) -> Tensor:
    """The search crop's fourth channel is the target's mask."""
    step = STRIDE_PX // MASK_CELLS
    middle = step // 2
    corners = (searches[:, start::step, start::step, 3] for start in (middle - 1, middle))
    wanted = functional.pixel_unshuffle(torch.stack(list(corners), 1).float().mean(1, keepdim=True) / 255, MASK_CELLS)
    errors = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none").sum((1, 2, 3))
    return _mean(errors[:, None], weights) * (step / (3 * TARGET_PX)) ** 2


def _identity_loss(
    templates: Tensor, identity: Tensor, central: Tensor, inside: Tensor, presence: Tensor, subjects: Tensor
) -> Tensor:
    """A template must pick its target out of the rest of the crop and the batch's other targets.

    Where it is absent, all must be less like it than a poor view of it would be.
    """
    cells = functional.normalize(identity.permute(0, 2, 3, 1).flatten(1, 2).float(), dim=2)
    targets = functional.normalize((central[:, None].float() @ cells)[:, 0], dim=1)
    repeated = (subjects[:, None] == subjects).fill_diagonal_(False)
    across = (templates @ targets.T).masked_fill(repeated, -1)
    seen, absent = presence[:, 0] == 1, presence[:, 0] == 0
    across = across.masked_fill(absent.diag_embed(), _POOR_LIKENESS)
    around = (cells * templates[:, None]).sum(2).masked_fill(inside, -1)
    logits = _IDENTITY_SHARPNESS * torch.cat([across, around], 1)
    return _mean(-logits.log_softmax(1).diagonal(), seen | absent)


def _overlap(offset: Tensor, size: Tensor, true_size: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of boxes whose centres are `offset` apart."""
    low, high = offset - size / 2, offset + size / 2
    common = (high.minimum(true_size / 2) - low.maximum(-true_size / 2)).clamp(min=0)
    hull = high.maximum(true_size / 2) - low.minimum(-true_size / 2)
    common, hull, size, true_size = (sides[..., 0] * sides[..., 1] for sides in (common, hull, size, true_size))
    union = size + true_size - common
    return common / union, common / union - 1 + union / hull


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-3)
