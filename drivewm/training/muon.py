"""Muon (arXiv 2502.16982): momentum, orthogonalised, for weight matrices, and AdamW for all else.

On a short training budget it learns much more from each step. torch's own takes no convolutions.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from drivewm.lidar.backbone import SparseConv3d
from drivewm.training.spreading import shaped_like, whole

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NARROWEST = 32


def hidden_matrices(model: nn.Module) -> set[nn.Parameter]:
    layers = (
        module
        for module in model.modules()
        if isinstance(module, nn.Linear | nn.Conv2d | nn.Conv3d | SparseConv3d)
    )
    weights: list[Any] = [layer.weight for layer in layers]
    return {weight for weight in weights if min(len(weight), weight.numel() // len(weight)) >= NARROWEST}


def orthogonalised(matrices: Tensor) -> Tensor:
    """(B, rows, columns) with every singular value brought near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x, (a, b, c) = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12), NEWTON_SCHULZ
    x = x.bfloat16() if x.is_cuda else x  # most CPUs only emulate it, seven times as slowly
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.AdamW):
    """Groups marked `orthogonal` take Muon's step, scaled so that AdamW's learning rate suits it."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"] if group["orthogonal"] else ():
                if weight.grad is not None:
                    alike[len(weight), weight.numel() // len(weight)].append(weight)
            for shape, weights in alike.items():
                updates = orthogonalised(
                    torch.stack([whole(self._direction(weight)).reshape(shape) for weight in weights])
                )
                for weight, update in zip(weights, updates):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.add_(
                        shaped_like(weight, update.reshape(weight.shape)),
                        alpha=-0.2 * max(shape) ** 0.5 * group["lr"],
                    )
                    weight.grad = None  # so that AdamW passes it by
        super().step()

    def _direction(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        return weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
