"""`keepsight train`: train and export the network of `siam`."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from keepsight_proto.errors import KeepsightError

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="out/training", help="Output folder.")
@click.option("--steps", type=click.IntRange(1), default=9000, help="Batches to train on.")
@click.option("--batch", type=click.IntRange(2), default=32, help="Samples in a batch.")
@click.option("--rate", type=click.FloatRange(0, min_open=True), default=2.5e-3, help="Peak learning rate.")
@click.option("--seed", type=click.IntRange(0, 4000), default=0, help="Seeds the weights and the samples.")
@click.option("--reuse", type=click.IntRange(1, 16), default=1, help="Times that a sample is used; 4 suits a CPU.")
@click.option("--freeze-early", is_flag=True, help="Keep the backbone's first stages as they are; quicker on a CPU.")
@click.option("--bfloat16", is_flag=True, help="Compute in bfloat16: for a GPU, or a CPU with AVX-512 BF16.")
@click.option("--device", help="cpu or cuda.  [default: cuda if there is one]")
@click.option("--backbone", type=_FILE, help="The backbone's ImageNet weights.  [default: from Hugging Face]")
@click.option("--start-from", type=_FILE, help="The weights.safetensors of an earlier run, to train further.")
def command(
    data: Path, out: Path, device: str | None, backbone: Path | None, start_from: Path | None, **plan: Any
) -> None:
    """Train siam's network on the labelled objects in DATA, and export it as ONNX.

    Run the same command again to resume from the checkpoint in the output folder.
    """
    if not all(map(find_spec, ("torch", "onnx", "safetensors", "huggingface_hub"))):
        raise KeepsightError("missing_extra", 'Training needs PyTorch. In a checkout, run: pip install ".[train]"')
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from keepsight_training.run import run
    from keepsight_training.train import Plan

    run(data, out, Plan(**plan), device, backbone, start_from, click.echo)
