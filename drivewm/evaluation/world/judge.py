"""Training the small networks that judge generated frames. They see real frames only."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

BATCH = 64


@torch.enable_grad()
def train_judge(judge: nn.Module, inputs: Tensor, labels: Tensor, loss: Callable[..., Tensor], steps: int) -> None:
    optimiser = torch.optim.AdamW(judge.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for _ in range(steps):
        chosen = torch.randint(len(inputs), (BATCH,))
        loss(judge(inputs[chosen].float()), labels[chosen]).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    judge.eval()
