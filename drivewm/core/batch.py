"""Statistics of a training batch that several processes share, so that their number does not change a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.modules.batchnorm import _BatchNorm

_processes = 1  # more only while they all run the same step


class _Total(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        values = values.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(values)
        return values

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _Total.forward(ctx, gradient)


def total(values: Tensor) -> Tensor:
    """The sum over the processes, with gradients."""
    return _Total.apply(values) if _processes > 1 else values


def divisor(count: Tensor) -> Tensor:
    """For a sum over `count` items here. The mean of the processes' quotients is then the mean of all items."""
    return total(count).clamp(min=1) / _processes


def pooled(values: Tensor) -> Tensor:
    """Those of all processes, which must each have as many, as one row with no gradient."""
    parts = [values.detach().flatten().clone() for _ in range(_processes)]
    if _processes > 1:
        distributed.all_gather(parts, parts[0].clone())
    return torch.cat(parts)


def anywhere(flags: Tensor) -> bool:
    return bool(total(flags.sum()))


def batch_norm(norm: _BatchNorm, values: Tensor, counts: Tensor | None = None) -> Tensor:
    """Of (N, channels, ...) values. Each of (N, channels) rows may stand for `counts` of them."""
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum is not None
    rows, mean, variance = values.movedim(1, -1).float(), norm.running_mean, norm.running_var
    if norm.training:
        flat = rows.flatten(0, -2)
        weights = (flat.new_ones(len(flat)) if counts is None else counts)[:, None]
        count = total(weights.sum()).clamp(min=1)
        mean = total((weights * flat).sum(0)) / count
        variance = total((weights * (flat - mean).square()).sum(0)) / count
        with torch.no_grad():
            norm.running_mean.lerp_(mean, norm.momentum)
            norm.running_var.lerp_(variance * count / (count - 1).clamp(min=1), norm.momentum)
    rows, scale = rows - mean, (variance + norm.eps).rsqrt()
    rows = torch.addcmul(norm.bias, rows, norm.weight * scale) if norm.affine else rows * scale
    return rows.to(values.dtype).movedim(-1, 1).clone()  # a view cannot take the ReLU that follows in place


@contextmanager
def shared_batches(model: nn.Module) -> Iterator[None]:
    """torch's own SyncBatchNorm needs a GPU, and cannot weight rows."""
    global _processes
    _processes = distributed.get_world_size() if distributed.is_initialized() else 1
    norms = [module for module in model.modules() if isinstance(module, _BatchNorm) and _processes > 1]
    for norm in norms:
        norm.forward = partial(batch_norm, norm)  # type: ignore[method-assign]
    try:
        yield
    finally:
        _processes = 1
        for norm in norms:
            del norm.forward
