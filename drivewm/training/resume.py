"""The state of an unfinished stage: weights and optimiser moments, as one checkpoint."""

from collections import defaultdict
from pathlib import Path
from typing import Any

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
    return read_header(path).step
