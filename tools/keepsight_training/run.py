"""A whole training run: from labelled objects to exported models."""

from collections.abc import Callable
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from keepsight_training.backbone import PRETRAINED
from keepsight_training.export import export
from keepsight_training.network import Network
from keepsight_training.objects import read_objects
from keepsight_training.pairs import draw_pairs
from keepsight_training.train import Plan, train


def run(
    data: Path,
    out: Path,
    plan: Plan,
    device: str | None,
    backbone: Path | None,
    start_from: Path | None,
    report: Callable[[str], None],
) -> None:
    torch.manual_seed(plan.seed)
    network = Network()
    if start_from:
        network.load_state_dict(load_file(start_from))
    else:
        network.backbone.load_imagenet(backbone or Path(hf_hub_download(PRETRAINED, "model.safetensors")))
    objects = read_objects(data, torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu")))
    report(f"{len(objects.canvases)} views, on {objects.canvases.device}")
    out.mkdir(parents=True, exist_ok=True)
    network = train(network, objects, plan, out / "checkpoint.pt", report)
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, out / "weights.safetensors")
    torch.manual_seed(plan.seed)
    export(network, draw_pairs(objects, min(4 * plan.batch, 256)), out)
    report(f"Wrote template.onnx and search.onnx to {out}")
