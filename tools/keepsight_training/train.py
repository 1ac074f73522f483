"""The training loop."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from keepsight_training.losses import measure
from keepsight_training.network import Network
from keepsight_training.objects import Objects
from keepsight_training.supply import Supply

_BACKBONE_RATE = 0.25
_WARM_UP, _DECAY_FROM, _FREEZE_FROM = 0.02, 0.35, 0.85  # shares of the run
_REPORT_EVERY = 100


@dataclass(frozen=True)
class Plan:
    steps: int
    batch: int
    rate: float
    seed: int
    reuse: int = 1
    freeze_early: bool = False
    bfloat16: bool = False


def train(network: Network, objects: Objects, plan: Plan, checkpoint: Path, report: Callable[[str], None]) -> Network:
    """Train, going on from `checkpoint` if it exists, and return the running average of the weights."""
    device = objects.canvases.device
    torch.backends.cudnn.benchmark = True
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - min(40 / plan.steps, 1)))  # type: ignore[no-untyped-call]
    optimiser = _optimiser(network, plan.rate)
    parts: dict[str, nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "average": average,
        "optimiser": optimiser,
    }
    done = 0
    if checkpoint.exists():
        stored = torch.load(checkpoint, device, weights_only=True)
        done = stored["step"]
        for name, part in parts.items():
            part.load_state_dict(stored[name])

    totals: list[torch.Tensor] = []
    started_s = time.monotonic()
    supply = Supply(objects, plan.batch, plan.reuse)
    network.train()
    for stage in network.backbone.early_stages() if plan.freeze_early else ():
        stage.requires_grad_(False).eval()
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d) and module.training]
    for step in range(done + 1, plan.steps + 1):
        progress = step / plan.steps
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * min(progress / _WARM_UP, 1, (1.005 - progress) / (1 - _DECAY_FROM))
        # Templates and search crops have different batch statistics, so the run ends on the ones that will be used.
        for norm in norms:
            norm.training = progress < _FREEZE_FROM
        torch.manual_seed(plan.seed * 1_000_003 + step)  # so that a resumed run is the same
        figures = measure(network, supply.draw(), plan.bfloat16)
        optimiser.zero_grad()
        figures["loss"].backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        if step % 4 == 0 or step == plan.steps:
            average.update_parameters(network)
        totals.append(torch.stack(list(figures.values())).detach())
        if step % _REPORT_EVERY == 0 or step == plan.steps:
            means = zip(figures, torch.stack(totals).mean(0).tolist(), strict=True)
            rate = len(totals) * plan.batch / (time.monotonic() - started_s)
            report(f"step {step} {' '.join(f'{name} {mean:.3f}' for name, mean in means)} pairs/s {rate:.0f}")
            totals, started_s = [], time.monotonic()
            partial = checkpoint.with_suffix(".partial")
            torch.save({"step": step} | {name: part.state_dict() for name, part in parts.items()}, partial)
            partial.replace(checkpoint)
    network.load_state_dict(average.module.state_dict())
    return network.eval()


def _optimiser(network: Network, rate: float) -> torch.optim.Optimizer:
    """The backbone learns slowly, to keep what ImageNet taught it. Only weight matrices decay."""
    groups: dict[tuple[bool, bool], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        groups.setdefault((name.startswith("backbone"), parameter.ndim == 4), []).append(parameter)
    settings = [
        {"params": members, "peak": rate * (_BACKBONE_RATE if pretrained else 1), "weight_decay": 0.04 * matrix}
        for (pretrained, matrix), members in groups.items()
    ]
    return torch.optim.AdamW(settings, betas=(0.9, 0.98), fused=True)
