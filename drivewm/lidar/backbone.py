"""VoxelBackBone8x and VoxelResBackBone8x, with OpenPCDet's tensor names and layouts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from drivewm.core.batch import batch_norm
from drivewm.lidar.neighbours import SUBMANIFOLD, Triple, Window
from drivewm.lidar.sparse import SparseTensor
from drivewm.lidar.spconv_tensor import SpconvTensor, spconv_has_cuda
from drivewm.lidar.voxels import Voxels

type Sparse = SparseTensor | SpconvTensor
HALVE = Window(stride=(2, 2, 2))
# Of conv2, conv3, conv4 and conv_out.
REDUCTIONS = (HALVE, HALVE, HALVE._replace(padding=(0, 1, 1)), Window((3, 1, 1), (2, 1, 1), (0, 0, 0)))


class SparseConv3d(nn.Module):
    def __init__(self, inputs: int, outputs: int, window: Window = SUBMANIFOLD) -> None:
        super().__init__()
        self.window = window
        self.weight = nn.Parameter(torch.empty(outputs, *window.kernel, inputs))  # spconv 2's layout
        nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))

    def forward(self, x: Sparse) -> Sparse:
        return x.convolve(self.weight, self.window)


def _batch_norm(channels: int) -> nn.BatchNorm1d:
    return nn.BatchNorm1d(channels, eps=1e-3, momentum=0.01)


def _normalised(features: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    return batch_norm(norm, features) if len(features) == 1 else norm(features)  # torch's refuses a single site


def _conv_norm_relu(x: Sparse, convolution: SparseConv3d, norm: nn.BatchNorm1d) -> Sparse:
    if norm.training or torch.is_grad_enabled():
        x = convolution(x)
        return x.with_features(_normalised(x.features, norm).relu_())
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()  # folded into the weights, to save two passes
    return x.convolve(
        convolution.weight * scale.view(-1, 1, 1, 1, 1), convolution.window, norm.bias - norm.running_mean * scale
    )


class ConvBlock(nn.ModuleList):
    """Convolution, batch norm over the active sites, ReLU."""

    def __init__(self, inputs: int, outputs: int, window: Window = SUBMANIFOLD) -> None:
        super().__init__([SparseConv3d(inputs, outputs, window), _batch_norm(outputs)])

    def forward(self, x: Sparse) -> Sparse:
        return _conv_norm_relu(x, *self)


class ResidualBlock(nn.Module):
    """OpenPCDet's SparseBasicBlock. Its convolutions have biases that batch norm cancels; ours have none."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = SparseConv3d(channels, channels), _batch_norm(channels)
        self.conv2, self.bn2 = SparseConv3d(channels, channels), _batch_norm(channels)

    def forward(self, x: Sparse) -> Sparse:
        change = self.conv2(_conv_norm_relu(x, self.conv1, self.bn1)).features
        return x.with_features((_normalised(change, self.bn2) + x.features).relu_())


class Columns(NamedTuple):
    """The backbone's output, for the BEV cells that it reaches."""

    features: Tensor  # (N, bev_channels); channel = feature * layers + layer
    cells: Tensor  # (N,) places in the flattened (samples, rows, columns) grid, ascending


class VoxelBackBone8x(nn.Module):
    kind: type[Sparse] | None = None  # by default spconv where it can run on CUDA, and otherwise our operator

    def __init__(
        self,
        grid: Triple,
        channels: Sequence[int] = (16, 32, 64, 64, 128),
        inputs: int = 4,
        residual: bool = False,
    ) -> None:
        super().__init__()

        def refine(width: int, count: int = 2) -> list[nn.Module]:
            return (
                [ResidualBlock(width) for _ in range(2)]
                if residual
                else [ConvBlock(width, width) for _ in range(count)]
            )

        self.conv_input = ConvBlock(inputs, channels[0])
        self.conv1 = nn.Sequential(*refine(channels[0], 1))
        self.conv2, self.conv3, self.conv4 = (
            nn.Sequential(ConvBlock(fine, coarse, window), *refine(coarse))
            for fine, coarse, window in zip(channels, channels[1:4], REDUCTIONS)
        )
        self.conv_out = ConvBlock(channels[3], channels[4], REDUCTIONS[-1])
        self.shape = self.output_shape = (grid[0] + 1, grid[1], grid[2])  # OpenPCDet's spare top layer
        for window in REDUCTIONS:
            self.output_shape = window.output_shape(self.output_shape)
        self.bev_channels = channels[4] * self.output_shape[0]

    def volume(self, voxels: Voxels) -> Sparse:
        fast = voxels.features.is_cuda and len(voxels.features) > 0 and spconv_has_cuda()
        x = (self.kind or (SpconvTensor if fast else SparseTensor)).of(
            voxels.features, voxels.coordinates, self.shape, voxels.samples
        )
        for stage in self.children():
            x = stage(x)
        return x

    def columns(self, voxels: Voxels) -> Columns:
        x, (layers, rows, columns) = self.volume(voxels), self.output_shape
        sample, layer, row, column = x.coordinates.unbind(1)
        cells, place = ((sample * rows + row) * columns + column).unique(return_inverse=True)
        stacked = x.features.new_zeros(len(cells), layers, x.features.shape[1]).index_put_(
            (place, layer), x.features
        )
        return Columns(stacked.mT.flatten(1), cells)

    def forward(self, voxels: Voxels) -> Tensor:
        """(samples, bev_channels, rows / 8, columns / 8), zero where nothing reaches."""
        (features, cells), shape = self.columns(voxels), (voxels.samples, *self.output_shape[1:])
        dense = features.new_zeros(math.prod(shape), self.bev_channels).index_copy_(0, cells, features)
        return dense.unflatten(0, shape).permute(0, 3, 1, 2)
