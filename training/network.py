"""The network: a U-Net (Ronneberger et al. 2015) with additive skips, no layer of which runs at full resolution."""

from copy import deepcopy
from itertools import pairwise
from pathlib import Path

import torch
from torch import nn

MAP_COUNT = 4  # the fields of medml.imaging.network.Maps, then the scale map
BLOCK_SIDE = 4  # pixels: the stride of the finest level
WIDTHS = (24, 48, 96)  # channels at strides 4, 8 and 16
ENCODER_DEPTHS = (1, 1, 2)  # residual blocks at each stride
DECODER_DEPTHS = (1, 1)


def make_convolution(input_count: int, output_count: int, size: int, stride: int = 1, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(input_count, output_count, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(output_count))


class Block(nn.Module):
    """A residual block of a depthwise convolution and a two-layer perceptron, as in ConvNeXt (Liu et al. 2022)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            make_convolution(width, width, 3, groups=width),
            make_convolution(width, 2 * width, 1),
            nn.ReLU(),
            make_convolution(2 * width, width, 1),
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + self.layers(features)


def make_stack(level: int, depth: int) -> nn.Sequential:
    return nn.Sequential(*(Block(WIDTHS[level]) for _ in range(depth)))


class UNet(nn.Module):
    """Maps images (batch, 1, rows, columns), with sides that are multiples of 16, to logits.

    The logits have a channel per map and pixel of a block. The caller applies the final pixel shuffle.
    """

    def __init__(self) -> None:
        super().__init__()
        # Pixel shuffles change the resolution: in OpenCV, Resize and single-channel convolutions are far slower.
        downsamplers = [nn.Sequential(nn.PixelUnshuffle(BLOCK_SIDE), make_convolution(BLOCK_SIDE**2, WIDTHS[0], 3))]
        downsamplers += [make_convolution(fine, coarse, 3, stride=2) for fine, coarse in pairwise(WIDTHS)]
        self.encoders = nn.ModuleList(
            nn.Sequential(downsampler, make_stack(level, ENCODER_DEPTHS[level]))
            for level, downsampler in enumerate(downsamplers)
        )
        self.upsamplers = nn.ModuleList(
            nn.Sequential(make_convolution(coarse, 4 * fine, 1), nn.PixelShuffle(2))
            for fine, coarse in pairwise(WIDTHS)
        )
        self.decoders = nn.ModuleList(make_stack(level, depth) for level, depth in enumerate(DECODER_DEPTHS))
        self.head = nn.Conv2d(WIDTHS[0], BLOCK_SIDE**2 * MAP_COUNT, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        skips = []
        for encoder in self.encoders:
            features = encoder(features)
            skips.append(features)
        for level in reversed(range(len(self.decoders))):
            features = self.decoders[level](skips[level] + self.upsamplers[level](features))
        return self.head(features)


def predict_logits(network: UNet, images: torch.Tensor) -> torch.Tensor:
    """Return logits of shape (batch, MAP_COUNT, rows, columns)."""
    return nn.functional.pixel_shuffle(network(images).contiguous(), BLOCK_SIDE)


def export_onnx(network: UNet, path: Path) -> None:
    """Write `network`, with batch normalization folded into the convolutions, for images of any size."""
    torch.onnx.export(
        deepcopy(network).to(memory_format=torch.contiguous_format).eval(),
        (torch.zeros(1, 1, 64, 64),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {2: "rows", 3: "columns"}, "logits": {2: "block_rows", 3: "block_columns"}},
        opset_version=17,
        dynamo=False,
    )
