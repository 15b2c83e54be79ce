"""A run is a folder with one safetensors checkpoint for each trained stage."""

import json
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from drivewm.core.errors import InputError, reading
from drivewm.core.files import PARTIAL, check_version, digest, replacing
from drivewm.core.settings import Settings

if TYPE_CHECKING:  # headers are read without torch
    from torch import Tensor, nn

FORMAT, VERSION = "drivewm-checkpoint", 1
CAPTIONS = "captions.safetensors"  # a run's prompts that need no text model


class Provenance(Settings):
    """Everything that decides a stage's weights."""

    stage: str
    config: dict[str, Any]
    seed: int
    data: str  # fingerprint of the training logs
    parents: dict[str, str]  # identity of each stage that this one was trained on


class Header(Settings):
    format: str = FORMAT
    version: int = VERSION
    identity: str
    provenance: Provenance
    step: int
    held_out: dict[str, float]
    carried: bool = False  # it was copied from the run that this one is fine-tuned from
    skipped_files: tuple[str, ...] = ()  # that training or measuring could not read, each with the cause


def save_checkpoint(
    path: Path,
    tensors: dict[str, "Tensor"],
    provenance: Provenance,
    step: int,
    held_out: dict[str, float],
    skipped: Iterable[str] = (),
) -> Header:
    import torch
    from safetensors.torch import save_file

    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in sorted(tensors.items())}
    if broken := next((name for name, tensor in tensors.items() if not tensor.isfinite().all()), None):
        raise InputError(
            f"{provenance.stage} diverged: {broken} is not finite; lower the learning rate and pass --restart"
        )
    contents = (tensor.reshape(-1).view(torch.uint8).numpy().data for tensor in tensors.values())
    header = Header(
        identity=digest(*tensors, *contents),
        provenance=provenance,
        step=step,
        held_out=held_out,
        skipped_files=tuple(sorted(skipped)),
    )
    # save_file has a scratch file of its own, which a kill would leave behind, and it ignores the umask.
    with (
        replacing(path) as scratch,
        reading(path, SafetensorError),
        TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as folder,
    ):
        save_file(tensors, written := Path(folder) / path.name, {"drivewm": header.model_dump_json()})
        scratch.touch()
        shutil.copymode(scratch, written)
        written.replace(scratch)
    return header


def rewrite_header(source: Path, path: Path, header: Header) -> None:
    """Write the tensors of `source` to `path`, under another header."""
    from safetensors.torch import save

    with replacing(path) as scratch:
        scratch.write_bytes(save(read_tensors(source), {"drivewm": header.model_dump_json()}))


def read_header(path: Path) -> Header:
    with reading(path, SafetensorError), safe_open(path, "numpy") as file:
        values = json.loads((file.metadata() or {}).get("drivewm", "null"))
        check_version(path, values, FORMAT, VERSION)
        return Header.model_validate(values)


def read_tensors(path: Path) -> dict[str, "Tensor"]:
    from safetensors.torch import load_file

    with reading(path, SafetensorError):
        return load_file(path)


@dataclass(frozen=True)
class Run:
    folder: Path

    def path(self, stage: str) -> Path:
        return self.folder / f"{stage}.safetensors"

    def header(self, stage: str) -> Header:
        """The stage's header, once it is known to fit the stages that it was trained on."""
        command = f"drivewm train {stage} --data DATA --out {shlex.quote(str(self.folder))}"
        if not self.path(stage).is_file():
            raise InputError(f"{self.folder}: the {stage} stage is not trained; run `{command}`")
        header = read_header(self.path(stage))
        for parent, identity in header.provenance.parents.items():
            if self.header(parent).identity != identity:
                raise InputError(
                    f"{self.path(stage)}: trained on a different {parent} stage; run `{command} --restart`"
                )
        return header

    def has(self, stage: str) -> bool:
        """For a stage that may be left out. One that is there must fit the others."""
        return self.path(stage).exists() and bool(self.header(stage))

    def identity(self, *stages: str) -> str:
        """A name for the weights of those of the `stages` that the run has."""
        return digest(*(self.header(stage).identity for stage in stages if self.has(stage)))

    def config(self, stage: str) -> dict[str, Any]:
        return self.header(stage).provenance.config

    def fill(self, stage: str, model: "nn.Module") -> None:
        """Set every tensor of `model`."""
        with reading(self.path(stage), RuntimeError):
            model.load_state_dict(read_tensors(self.path(stage)))

    def load(self, stage: str, model: "nn.Module") -> None:
        """Fill `model`, and freeze it."""
        self.fill(stage, model)
        model.eval().requires_grad_(False)
