"""The network as two ONNX models with 8-bit convolutions: `template.onnx` and `search.onnx`."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper
from onnxruntime.quantization import CalibrationMethod, QuantFormat, QuantType, quantize_static
from torch import Tensor, nn
from torch.nn import functional

from keepsight_training.backbone import PIXEL_MIDDLE, PIXEL_SPREAD, standardised
from keepsight_training.network import Network
from keepsight_training.pairs import Pairs

_MEMORY_LEVELS = 127


class _Exported(nn.Module):
    """The keys and values pass between the two models as int8, in `steps` of their own for each channel."""

    def __init__(self, network: Network, steps: Tensor) -> None:
        super().__init__()
        self.network, self.steps = network, steps


class _TemplateModel(_Exported):
    def forward(self, pixels: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        memory, identity = self.network.template(pixels, size)
        joined = torch.cat(self.network.join(memory, memory))
        return (joined / self.steps).round().clamp(-_MEMORY_LEVELS, _MEMORY_LEVELS).to(torch.int8), identity[0]


class _SearchModel(_Exported):
    def forward(self, pixels: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        cells, identity = self.network.search(pixels, list((memory.float() * self.steps).split(1)))  # type: ignore[no-untyped-call]
        return cells, identity


class _Samples:
    """Calibration inputs, as ONNX Runtime's quantiser reads them."""

    def __init__(self, feeds: Iterator[dict[str, Any]]) -> None:
        self._feeds = feeds

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)


@torch.no_grad()
def export(network: Network, samples: Pairs, folder: Path) -> None:
    """Write both models, with the ranges of their activations measured on `samples`."""
    network = _with_four_channels(network)
    first, search = (
        functional.pad(standardised(crops.cpu().round()), (0, 0, 0, 0, 0, 1)).contiguous()
        for crops in (samples.first, samples.search)
    )
    sizes = samples.first_sizes.cpu()
    memory = network.template(first, sizes).memory
    steps = torch.stack(network.join(memory, memory)).abs().amax((1, 3))[:, :, None].clamp(min=1e-6) / _MEMORY_LEVELS
    templates = _TemplateModel(network, steps).eval()
    template_feeds = [{"pixels": crop[None], "size": size[None]} for crop, size in zip(first, sizes, strict=True)]
    search_feeds = [
        {"pixels": crop[None], "memory": templates(**feed)[0]}
        for crop, feed in zip(search, template_feeds, strict=True)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    _write(templates, template_feeds, ["memory", "identity"], folder / "template.onnx")
    _write(_SearchModel(network, steps).eval(), search_feeds, ["cells", "identity"], folder / "search.onnx")


def _with_four_channels(trained: Network) -> Network:
    """A copy that takes BGRA, since the fast 8-bit kernels want channels in fours."""
    network = Network().eval()
    network.load_state_dict(trained.state_dict())
    stem = network.backbone.stem.conv
    stem.weight = nn.Parameter(functional.pad(stem.weight, (0, 0, 0, 0, 0, 1)))
    return network


def _write(model: nn.Module, feeds: list[dict[str, Tensor]], outputs: list[str], file: Path) -> None:
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        exact = Path(scratch, "exact.onnx")
        names = list(feeds[0])
        torch.onnx.export(
            model,
            tuple(feeds[0].values()),
            exact,
            input_names=names,
            output_names=outputs,
            opset_version=17,
            dynamo=False,
            dynamic_axes={"pixels": {2: "height", 3: "width"}} if "cells" in outputs else None,
        )
        quantize_static(
            exact,
            file,
            _Samples({name: value.numpy() for name, value in feed.items()} for feed in feeds),
            quant_format=QuantFormat.QOperator,
            nodes_to_quantize=[node.name for node in onnx.load(exact).graph.node if _is_quantised(node)],
            per_channel=True,
            reduce_range=True,  # 7-bit weights cannot overflow the 16-bit sums of processors without VNNI
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            calibrate_method=CalibrationMethod.MinMax,
            extra_options={
                "CalibMovingAverage": True,  # the mean of the samples' extremes, which one outlier cannot stretch
                "TensorQuantOverrides": {
                    "pixels": [
                        {
                            "scale": np.array(1 / PIXEL_SPREAD, np.float32),
                            "zero_point": np.array(PIXEL_MIDDLE, np.uint8),
                        }
                    ]
                },
            },
        )
    quantised = onnx.load(file)
    _take_raw_pixels(quantised.graph)
    onnx.save(quantised, file)


def _is_quantised(node: onnx.NodeProto) -> bool:
    """The first and last layers of the head stay in floats, where rounding would show in the box."""
    exact = any(part in node.name for part in ("/predict/", "/outline/"))
    return node.op_type in ("Conv", "Relu", "Add") and node.name.count("/") > 1 and not exact


def _take_raw_pixels(graph: onnx.GraphProto) -> None:
    """Quantising a standardised pixel gives the pixel back, so feed uint8 of shape (1, height, width, 4) directly."""
    (entry,) = (node for node in graph.node if "pixels" in node.input)
    entry.CopyFrom(helper.make_node("Transpose", ["pixels"], entry.output, entry.name, perm=[0, 3, 1, 2]))
    sides = [side.dim_param or side.dim_value for side in graph.input[0].type.tensor_type.shape.dim[2:]]
    graph.input[0].CopyFrom(helper.make_tensor_value_info("pixels", onnx.TensorProto.UINT8, [1, *sides, 4]))
    del graph.value_info[:]
