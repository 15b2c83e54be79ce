"""The state of an unfinished stage: weights and optimiser moments, as one checkpoint.

It is the same however many processes wrote it, so another number can carry on.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from accelerate import PartialState
from torch import Tensor, nn
from torch.optim import Optimizer

from drivewm.core.checkpoint import Provenance, read_header, read_tensors, save_checkpoint
from drivewm.core.errors import reading
from drivewm.core.progress import note_skipped
from drivewm.training.spreading import shaped_like, whole


def gathered(tensors: Iterable[tuple[str, Tensor]]) -> dict[str, Tensor]:
    """Every process calls it, and the main one gets them."""
    pairs = ((name, whole(tensor)) for name, tensor in tensors)
    return {name: tensor.cpu() for name, tensor in pairs if PartialState().is_main_process}


def save_progress(
    path: Path, model: nn.Module, optimiser: Optimizer, provenance: Provenance, step: int, skipped: Iterable[str]
) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for index, moments in sorted(optimiser.state_dict()["state"].items()):
        tensors |= {f"{index}/{name}": tensor for name, tensor in sorted(moments.items())}
    if tensors := gathered(tensors.items()):
        save_checkpoint(path, tensors, provenance, step, {}, skipped)


def load_progress(path: Path, model: nn.Module, optimiser: Optimizer) -> int:
    """Restore what `save_progress` wrote, and return the number of steps done."""
    owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in sorted(read_tensors(path).items()):
        owner, name = key.split("/", 1)
        owners[owner][name] = tensor
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    with reading(path, RuntimeError, LookupError):
        stored = owners.pop("model")
        model.load_state_dict({name: shaped_like(own, stored[name]) for name, own in model.state_dict().items()})
        for index, moments in owners.items():
            weight = weights[int(index)]
            optimiser.state[weight] = {
                name: moment.to(weight.device, copy=True) if name == "step" else shaped_like(weight, moment)
                for name, moment in moments.items()
            }
    header = read_header(path)
    note_skipped(header.skipped_files)
    return header.step
