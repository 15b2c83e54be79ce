"""Fitting a model into its devices: copies (DDP), shards (FSDP), and activations that are computed again."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from functools import partial
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import check_cuda_p2p_ib_support
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

from drivewm.training.recipe import Recipe

# By name, since importing diffusers takes seconds. The sparse backbone is small, and is sharded as a whole.
DENSE_BLOCKS = (
    "drivewm.world.transformer.Block",
    "drivewm.world.autoencoder.ResidualBlock",
    "SpatioTemporalResBlock",
    "TransformerEncoderLayer",
)
SPARSE_BLOCKS = ("drivewm.lidar.backbone.ConvBlock", "drivewm.lidar.backbone.ResidualBlock")
PATIENCE = timedelta(hours=12)  # the others wait while one process reads the data through, or measures


def join_processes(device: str) -> tuple[PartialState, torch.device]:
    """The processes that a launcher started, or this one alone, and the device that this one trains on."""
    if device == "cuda" and not check_cuda_p2p_ib_support():
        # RTX 40 cards with an old driver. accelerate refuses them otherwise, and only its own launcher sets these.
        for name in ("NCCL_P2P_DISABLE", "NCCL_IB_DISABLE"):
            os.environ.setdefault(name, "1")
    processes = PartialState(cpu=device == "cpu", timeout=PATIENCE)
    # accelerate keeps to the first device that a process has asked for.
    return processes, processes.device if processes.use_distributed else torch.device(device)


class Step(nn.Module):
    """All that touches the weights in one pass, so that FSDP has gathered them by then."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.model, self._arguments = recipe.model, recipe.arguments

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return self.model(*self._arguments(batch))


def _blocks(model: nn.Module, kinds: tuple[str, ...]) -> list[nn.Module]:
    return [each for each in model.modules() if f"{type(each).__module__}.{type(each).__name__}".endswith(kinds)]


@contextmanager
def _keeping_statistics(block: nn.Module) -> Iterator[None]:
    """A second pass must not count twice in batch norm's running means."""
    saved = [buffer.clone() for buffer in block.buffers()]
    try:
        yield
    finally:
        for buffer, values in zip(block.buffers(), saved):
            buffer.data.copy_(values)


def recompute_activations(model: nn.Module) -> None:
    def contexts(block: nn.Module) -> tuple[AbstractContextManager, AbstractContextManager]:
        return nullcontext(), _keeping_statistics(block)

    for block in _blocks(model, DENSE_BLOCKS + SPARSE_BLOCKS):
        block.forward = partial(
            checkpoint, block.forward, use_reentrant=False, context_fn=partial(contexts, block)
        )


def spread(step: Step, device: torch.device, shard: bool) -> nn.Module:
    """With `shard`, the weights become each process's part of them, and only one block is whole at a time."""
    if not distributed.is_initialized():
        return step.to(device)
    if not shard:
        # Some heads have no labels in some data, and the critic joins late.
        return DistributedDataParallel(step.to(device), find_unused_parameters=True, forward_sync_buffers=False)
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    mesh = init_device_mesh(device.type, (distributed.get_world_size(),))
    for weight in step.parameters():
        weight.data = weight.data.contiguous()
    for module in (*_blocks(step, DENSE_BLOCKS), step):
        fully_shard(module, mesh=mesh)
    return step


def averaging(wrapped: nn.Module, now: bool) -> AbstractContextManager:
    """DDP need only average the last pass of a step. FSDP averages each, so as to hold no whole gradient."""
    return wrapped.no_sync() if isinstance(wrapped, DistributedDataParallel) and not now else nullcontext()


def whole(tensor: Tensor) -> Tensor:
    """If it is sharded, every process must call this."""
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def shaped_like(weight: Any, values: Tensor) -> Tensor:
    """Whole values, on a weight's device and in its layout; of a sharded weight, this process's part."""
    if not hasattr(weight, "full_tensor"):
        return torch.empty_like(weight, dtype=values.dtype).copy_(values)
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(values.contiguous(), weight.device_mesh, weight.placements)
