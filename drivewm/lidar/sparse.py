"""Sparse 3D convolution in plain torch: gather, multiply, scatter. It trains on any device."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from drivewm.lidar.neighbours import Sites, Table, Triple


def _pairs(table: Table) -> Iterator[tuple[int, Tensor, Tensor]]:
    return ((tap, *rows) for tap, rows in enumerate(zip(table.sources, table.targets)) if len(rows[0]))


def _convolve(features: Tensor, taps: Tensor, table: Table, rows: int) -> Tensor:
    """(N, in) features and (taps, in, out) weights to (rows, out)."""
    if table.identity_tap is None:
        output = features.new_zeros(rows, taps.shape[2])
    else:
        output = features @ taps[table.identity_tap]
    for tap, source, target in _pairs(table):
        # Rows are unique within a tap, so this equals index_add_, which is slower and not repeatable on CUDA.
        sums = output.index_select(0, target).addmm_(features.index_select(0, source), taps[tap])
        output.index_copy_(0, target, sums)
    return output


class _SparseConvolution(torch.autograd.Function):
    """Gathers again in the backward pass, where autograd would keep a copy of the input for every tap."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, taps: Tensor, table: Table) -> Tensor:
        ctx.save_for_backward(features, taps)
        ctx.table = table
        return _convolve(features, taps, table, len(table.output.coordinates))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (features, taps), table = ctx.saved_tensors, ctx.table
        gradient = gradient.contiguous()
        for_features, for_taps = None, torch.zeros_like(taps)
        if ctx.needs_input_grad[0]:
            reverse = table._replace(sources=table.targets, targets=table.sources)
            for_features = _convolve(gradient, taps.mT, reverse, len(features))
        if table.identity_tap is not None:
            for_taps[table.identity_tap] = features.T @ gradient
        for tap, source, target in _pairs(table):
            for_taps[tap] = features.index_select(0, source).T @ gradient.index_select(0, target)
        return for_features, for_taps, None


class SparseConv3d(nn.Module):
    """Bias-free. The table decides whether it is submanifold or strided."""

    def __init__(self, inputs: int, outputs: int, kernel: Triple = (3, 3, 3)) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, *kernel, inputs))  # spconv 2's layout
        nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))

    def forward(self, features: Tensor, table: Table) -> Tensor:
        device = features.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else self.weight.dtype
        taps = self.weight.flatten(1, 3).permute(1, 2, 0).contiguous()
        return _SparseConvolution.apply(features.to(dtype), taps.to(dtype), table)


def densify(features: Tensor, sites: Sites, samples: int) -> Tensor:
    """(samples, channels, z, y, x), zero away from the sites."""
    volume = features.new_zeros(samples, *sites.shape, features.shape[1])
    return volume.index_put(tuple(sites.coordinates.unbind(1)), features).permute(0, 4, 1, 2, 3)
