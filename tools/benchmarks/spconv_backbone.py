"""Both backbones out of real spconv layers, with OpenPCDet's names: the peer, and the oracle for exports."""

from typing import Any

import spconv.pytorch as spconv
import torch
from torch import Tensor, nn


def _norm(channels: int) -> nn.Module:
    return nn.BatchNorm1d(channels, eps=1e-3, momentum=0.01)


def _block(convolution: Any) -> Any:
    return spconv.SparseSequential(convolution, _norm(convolution.out_channels), nn.ReLU())


class _Residual(spconv.SparseModule):
    def __init__(self, width: int, key: str) -> None:
        super().__init__()
        self.conv1, self.conv2 = (spconv.SubMConv3d(width, width, 3, padding=1, indice_key=key) for _ in range(2))
        self.bn1, self.bn2 = _norm(width), _norm(width)

    def forward(self, x: Any) -> Any:
        y = self.conv1.train()(x)  # in eval mode spconv fuses the bias, which its CPU build cannot do
        y = self.conv2.train()(y.replace_feature(self.bn1(y.features).relu()))
        return y.replace_feature((self.bn2(y.features) + x.features).relu())


class SpconvBackbone(nn.Module):
    def __init__(self, grid: tuple[int, int, int], inputs: int = 4, residual: bool = False) -> None:
        super().__init__()
        self.shape = [grid[0] + 1, grid[1], grid[2]]

        def same(width: int, key: str, count: int) -> list[Any]:
            if residual:
                return [_Residual(width, key), _Residual(width, key)]
            return [
                _block(spconv.SubMConv3d(width, width, 3, padding=1, bias=False, indice_key=key))
                for _ in range(count)
            ]

        def down(fine: int, coarse: int, padding: Any, key: str) -> Any:
            halve = spconv.SparseConv3d(fine, coarse, 3, stride=2, padding=padding, bias=False)
            return spconv.SparseSequential(_block(halve), *same(coarse, key, 2))

        last = 128 if residual else 64
        self.conv_input = _block(spconv.SubMConv3d(inputs, 16, 3, padding=1, bias=False, indice_key="1"))
        self.conv1 = spconv.SparseSequential(*same(16, "1", 1))
        self.conv2, self.conv3, self.conv4 = (
            down(16, 32, 1, "2"),
            down(32, 64, 1, "3"),
            down(64, last, (0, 1, 1), "4"),
        )
        self.conv_out = _block(spconv.SparseConv3d(last, 128, (3, 1, 1), stride=(2, 1, 1), bias=False))

    def forward(self, features: Tensor, coordinates: Tensor, samples: int) -> Tensor:
        """On the CPU this needs one thread: with more, spconv's sums are silently wrong."""
        assert features.is_cuda or torch.get_num_threads() == 1
        x = spconv.SparseConvTensor(features, coordinates.int(), self.shape, samples)
        for stage in self.children():
            x = stage(x)
        return x.dense().flatten(1, 2)
