"""The same operations as `SparseTensor`, done by spconv. Only its CUDA build is usable: see docs/lidar.md."""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call

from drivewm.lidar.neighbours import Triple, Window


@cache
def spconv_has_cuda() -> bool:
    if find_spec("spconv") is None:
        return False
    from spconv.cppconstants import CPU_ONLY_BUILD

    return not CPU_ONLY_BUILD


@cache
def _layer(inputs: int, outputs: int, window: Window, shape: Triple) -> Any:
    """A layer that is only ever called with our weights. Those of one resolution share a neighbour table."""
    from spconv.pytorch import SparseConv3d, SubMConv3d

    with torch.random.fork_rng([]):
        if window.submanifold:
            return SubMConv3d(
                inputs, outputs, window.kernel, padding=window.padding, bias=False, indice_key=str(shape)
            )
        return SparseConv3d(inputs, outputs, window.kernel, window.stride, window.padding, bias=False)


@dataclass(frozen=True)
class SpconvTensor:
    wrapped: Any

    @classmethod
    def of(cls, features: Tensor, coordinates: Tensor, shape: Triple, samples: int) -> "SpconvTensor":
        from spconv.pytorch import SparseConvTensor

        return cls(SparseConvTensor(features, coordinates.int(), list(shape), samples))

    @property
    def features(self) -> Tensor:
        return self.wrapped.features

    @property
    def coordinates(self) -> Tensor:
        return self.wrapped.indices.long()

    def with_features(self, features: Tensor) -> "SpconvTensor":
        return SpconvTensor(self.wrapped.replace_feature(features))

    def convolve(self, weight: Tensor, window: Window, bias: Tensor | None = None) -> "SpconvTensor":
        # spconv's own autocast works in training only, and it has no bfloat16, so the cast is made here.
        device = weight.device.type
        half = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.float16
        dtype = torch.float16 if half else weight.dtype
        layer = _layer(weight.shape[-1], len(weight), window, tuple(self.wrapped.spatial_shape)).train(
            torch.is_grad_enabled()
        )
        with torch.autocast(device, enabled=False):
            inputs = self.wrapped.replace_feature(self.features.to(dtype))
            output = SpconvTensor(functional_call(layer, {"weight": weight.to(dtype)}, (inputs,)))
        return output if bias is None else output.with_features((output.features + bias.to(dtype)).relu_())
