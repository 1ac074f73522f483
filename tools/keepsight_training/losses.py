"""What the network is asked to get right."""

import torch
from torch import Tensor
from torch.nn import functional

from keepsight_tracking.models.network_geometry import SEARCH_PX, STRIDE_PX, TARGET_PX
from keepsight_training.backbone import standardised
from keepsight_training.network import Network
from keepsight_training.pairs import Pairs

_IDENTITY_SHARPNESS = 12.0


def measure(network: Network, pairs: Pairs, bfloat16: bool = False) -> dict[str, Tensor]:
    """`loss` and its terms, with the mean `iou` of the best-scored box on targets in plain view."""
    with torch.autocast(pairs.search.device.type, torch.bfloat16, enabled=bfloat16):
        crops, sizes = torch.cat([pairs.first, pairs.recent]), torch.cat([pairs.first_sizes, pairs.recent_sizes])
        templates = network.template(standardised(crops), sizes)
        prediction = network.search(standardised(pairs.search), network.join(*templates.memory.chunk(2)))
    cells = prediction.cells.float().flatten(2).transpose(1, 2)
    score, quality = cells[..., 0], cells[..., 1]

    steps = torch.arange(STRIDE_PX / 2, SEARCH_PX, STRIDE_PX, device=cells.device) - SEARCH_PX / 2
    places = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).reshape(1, -1, 2)
    offsets, true_size = pairs.boxes[:, None, :2] - places, pairs.boxes[:, None, 2:]
    presence = pairs.presence[:, None]
    central = (offsets.abs() < STRIDE_PX).all(2)
    inside = ((offsets.abs() < true_size / 2).all(2) | central) & (presence > 0)

    wanted = torch.cat([offsets / STRIDE_PX, (true_size / TARGET_PX).log().expand_as(offsets)], 2)
    iou, generalised = _overlap(
        cells[..., 2:4] * STRIDE_PX - offsets, cells[..., 4:].clamp(-4, 3).exp() * TARGET_PX, true_size
    )
    fitted = (central + 0.15 * inside) * presence
    errors = (cells[..., 2:] - wanted).abs()
    terms = {
        "box": _mean(2 * (1 - generalised) + 0.3 * errors[..., :2].sum(2) + errors[..., 2:].sum(2), fitted) * 1.5,
        "quality": _mean(functional.binary_cross_entropy_with_logits(quality, iou.detach(), reduction="none"), fitted),
        "score": _score_loss(score, central, inside, presence),
        "identity": 0.15
        * _identity_loss(templates.identity.float(), prediction.identity.float(), central, inside, pairs),
    }
    best = iou.gather(1, score.argmax(1, keepdim=True))
    return {"loss": torch.stack(list(terms.values())).sum(), **terms, "iou": _mean(best, presence == 1)}


def _score_loss(score: Tensor, central: Tensor, inside: Tensor, presence: Tensor) -> Tensor:
    """Logistic loss, with most weight on the worst of the cells off the target. Those at its rim are left free."""
    hit = functional.binary_cross_entropy_with_logits(score, presence.expand_as(score), reduction="none")
    false_alarm = functional.softplus(score) * ~inside
    rim = functional.softplus(score - 1) * (inside & ~central)
    worst = false_alarm.topk(4, 1).values.mean()
    return _mean(hit, central & inside) + worst + 4 * false_alarm.mean() + 4 * rim.mean()


def _identity_loss(templates: Tensor, identity: Tensor, central: Tensor, inside: Tensor, pairs: Pairs) -> Tensor:
    """The first template must pick its target out of the rest of the crop and the batch's other targets."""
    first = templates.chunk(2)[0]
    cells = functional.normalize(identity.flatten(2), dim=1)
    targets = functional.normalize((cells * central[:, None]).sum(2), dim=1)
    repeated = (pairs.subjects[:, None] == pairs.subjects).fill_diagonal_(False)
    across = (first @ targets.T).masked_fill(repeated, -1)
    around = torch.einsum("bc,bcn->bn", first, cells).masked_fill(inside, -1)
    logits = _IDENTITY_SHARPNESS * torch.cat([across, around], 1)
    return _mean(-logits.log_softmax(1).diagonal(), pairs.presence == 1)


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
