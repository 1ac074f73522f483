"""MobileNetV4-Conv-Small (Qin et al. 2024) as far as stride 16, named so that timm's ImageNet weights load."""

from contextlib import nullcontext
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

PRETRAINED = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
FINE_CHANNELS = 64
COARSE_CHANNELS = 96
PIXEL_MIDDLE = 128
PIXEL_SPREAD = 58.0


def standardised(pixels: Tensor) -> Tensor:
    return ((pixels - PIXEL_MIDDLE) / PIXEL_SPREAD).contiguous(memory_format=torch.channels_last)


class Conv(nn.Module):
    """Convolution, batch norm and an optional ReLU."""

    def __init__(
        self, inputs: int, outputs: int, size: int = 1, stride: int = 1, *, depthwise: bool = False, relu: bool = True
    ) -> None:
        super().__init__()
        groups = inputs if depthwise else 1
        self.conv = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(outputs, momentum=0.03)
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn(self._convolved(x))
        return y.relu_() if self.relu else y

    def _convolved(self, x: Tensor) -> Tensor:
        """On a CPU, the gradient of a 5×5 depthwise convolution is many times slower in bfloat16 than in float32."""
        slow = x.is_cpu and x.dtype == torch.bfloat16 and self.conv.kernel_size == (5, 5)
        with torch.autocast("cpu", enabled=False) if slow else nullcontext():
            y: Tensor = self.conv(x.float()).bfloat16() if slow else self.conv(x)
        return y


class Bottleneck(nn.Module):
    """An inverted bottleneck with a depthwise convolution of size `before` or `within` its expansion, or both."""

    def __init__(self, inputs: int, wide: int, outputs: int, before: int = 0, within: int = 0, stride: int = 1) -> None:
        super().__init__()
        self.dw_start = Conv(inputs, inputs, before, depthwise=True, relu=False) if before else nn.Identity()
        self.pw_exp = Conv(inputs, wide)
        self.dw_mid = Conv(wide, wide, within, stride, depthwise=True) if within else nn.Identity()
        self.pw_proj = Conv(wide, outputs, relu=False)
        self.residual = inputs == outputs and stride == 1

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(x))))
        return x + y if self.residual else y


class Backbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        fine, coarse = FINE_CHANNELS, COARSE_CHANNELS
        self.stem = Conv(3, 32, 3, 2)
        self.blocks = nn.Sequential(
            nn.Sequential(Conv(32, 32, 3, 2), Conv(32, 32)),
            nn.Sequential(Conv(32, 96, 3, 2), Conv(96, fine)),
            nn.Sequential(
                Bottleneck(fine, 192, coarse, before=5, within=5, stride=2),
                *(Bottleneck(coarse, 192, coarse, within=3) for _ in range(4)),
                Bottleneck(coarse, 384, coarse, before=3),
            ),
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Features at strides 8 and 16, from BGR pixels that are `standardised`."""
        fine = self.blocks[1](self.blocks[0](self.stem(pixels)))
        return fine, self.blocks[2](fine)

    def early_stages(self) -> list[nn.Module]:
        """Those down to stride 8, which cost the most to train."""
        return [self.stem, self.blocks[0], self.blocks[1]]

    def load_imagenet(self, file: Path) -> None:
        stored = {
            name.replace("conv_stem.", "stem.conv.").replace("bn1.", "bn." if "blocks" in name else "stem.bn."): value
            for name, value in load_file(file).items()
        }
        stored["stem.conv.weight"] = stored["stem.conv.weight"].flip(1)  # trained on RGB
        self.load_state_dict({name: stored[name] for name in self.state_dict()})
