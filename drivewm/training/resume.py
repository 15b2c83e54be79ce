"""The state of an unfinished stage: weights and optimiser moments, as one checkpoint."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from drivewm.core.checkpoint import Provenance, read_header, read_tensors, save_checkpoint


def save_progress(path: Path, model: nn.Module, optimiser: Optimizer, provenance: Provenance, step: int) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in moments.items()}
    save_checkpoint(path, tensors, provenance, step, {})


def load_progress(path: Path, model: nn.Module, optimiser: Optimizer) -> int:
    """Restore what `save_progress` wrote, and return the number of steps done."""
    owners: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, tensor in read_tensors(path).items():
        owner, name = key.split("/", 1)
        owners[owner][name] = tensor
    model.load_state_dict(owners.pop("model"))
    optimiser.load_state_dict(optimiser.state_dict() | {"state": {int(index): owners[index] for index in owners}})
    for weights, moments in optimiser.state.items():  # the fused step needs both in one memory layout
        alike = [name for name, moment in moments.items() if moment.shape == weights.shape]
        moments.update({name: torch.empty_like(weights).copy_(moments[name]) for name in alike})
    return read_header(path).step
