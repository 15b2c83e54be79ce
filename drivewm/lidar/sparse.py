"""Sparse 3D convolution, with gradients, on any device: numba kernels on the CPU, and plain torch elsewhere."""

from dataclasses import dataclass, replace
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.geometry import Array
from drivewm.lidar import cpu_kernels
from drivewm.lidar.neighbours import Sites, Table, Triple, Window
from drivewm.lidar.simd import as_vectors


def _share_threads() -> int:
    """Give numba as many threads as torch has. Starting numba's pool resets torch's count, so that is put back."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    return threads


def _has_kernels(features: Tensor) -> bool:
    return features.is_cpu and features.dtype == torch.float32


def _array(tensor: Tensor) -> Array:
    return tensor.detach().contiguous().numpy()


def _convolve(features: Tensor, taps: Tensor, neighbours: Array, bias: Tensor | None = None) -> Tensor:
    """(N, in) features and (taps, in, out) weights to (outputs, out). With a bias comes a ReLU."""
    output = features.new_empty(neighbours.shape[1], taps.shape[2])
    start = taps.new_zeros(taps.shape[2]) if bias is None else bias
    if _has_kernels(features):
        vectors = as_vectors(output.numpy())
        blocks = taps.unflatten(2, (vectors.shape[1], -1)).transpose(1, 2).flatten(0, 1)
        weights, relu = as_vectors(_array(blocks))[..., 0], bias is not None
        cpu_kernels.convolve(
            _array(features),
            weights,
            neighbours,
            as_vectors(_array(start[None])),
            relu,
            output.numpy(),
            vectors,
            _share_threads(),
        )
        return output
    padded = F.pad(features, (0, 0, 0, 1))  # absent neighbours read the last row
    output.copy_(start)
    for weights, rows in zip(taps, torch.from_numpy(neighbours).to(features.device)):
        output.addmm_(padded[rows], weights)
    return output if bias is None else output.relu_()


def _correlate(features: Tensor, gradient: Tensor, neighbours: Array) -> Tensor:
    """The gradient of the (taps, in, out) weights."""
    if _has_kernels(features):
        sums = features.new_zeros(cpu_kernels.PARTS, len(neighbours) * features.shape[1], gradient.shape[1])
        cpu_kernels.correlate(_array(features), as_vectors(_array(gradient)), neighbours, as_vectors(sums.numpy()))
        return sums.sum(0).unflatten(0, (len(neighbours), -1))
    padded = F.pad(features, (0, 0, 0, 1))
    return torch.stack([padded[rows].T @ gradient for rows in torch.from_numpy(neighbours).to(features.device)])


class _SparseConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, taps: Tensor, table: Table) -> Tensor:
        ctx.save_for_backward(features, taps)
        ctx.table = table
        return _convolve(features, taps, table.neighbours)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        features, taps = ctx.saved_tensors
        for_features = _convolve(gradient, taps.mT, ctx.table.reversed) if ctx.needs_input_grad[0] else None
        return for_features, _correlate(features, gradient, ctx.table.neighbours), None


@dataclass(frozen=True)
class SparseTensor:
    features: Tensor  # (N, channels)
    sites: Sites
    samples: int

    @classmethod
    def of(cls, features: Tensor, coordinates: Tensor, shape: Triple, samples: int) -> "SparseTensor":
        """From distinct (N, 4) sample, z, y, x coordinates in any order."""
        places = coordinates.cpu().numpy()
        keys = np.ravel_multi_index(tuple(places.T), (samples, *shape))
        if (keys[1:] < keys[:-1]).any():
            order = keys.argsort()
            features, places = features[torch.from_numpy(order)], places[order]
        return cls(features, Sites(np.ascontiguousarray(places), shape), samples)

    def with_features(self, features: Tensor) -> "SparseTensor":
        return replace(self, features=features)

    def convolve(self, weight: Tensor, window: Window, bias: Tensor | None = None) -> "SparseTensor":
        """`weight` is (out, z, y, x, in). A `bias` is followed by a ReLU, in one pass that takes no gradient."""
        _share_threads()
        sites, table = self.sites.under(window)
        # The CPU kernels are float32 only, and faster than torch is in any narrower type.
        narrow = not weight.is_cpu and torch.is_autocast_enabled(weight.device.type)
        dtype = torch.get_autocast_dtype(weight.device.type) if narrow else weight.dtype
        features, taps = self.features.to(dtype), weight.flatten(1, 3).permute(1, 2, 0).to(dtype)
        if bias is None:
            return SparseTensor(_SparseConvolution.apply(features, taps, table), sites, self.samples)
        return SparseTensor(_convolve(features, taps, table.neighbours, bias.to(dtype)), sites, self.samples)

    @property
    def coordinates(self) -> Tensor:
        return torch.from_numpy(self.sites.coordinates).to(self.features.device)
