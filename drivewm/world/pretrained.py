"""Loading models from the Hugging Face hub, or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from drivewm.core.errors import InputError


@contextmanager
def loading_pretrained(name: str, setting: str) -> Iterator[None]:
    """Turn a failure to load `name` into one line, which names the setting that chose it."""
    from transformers import logging

    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"model {name}: {cause} ({setting} takes a hub name or a folder)") from error


def frozen_pretrained(kind: Any, name: str, setting: str) -> Any:
    """Load a model of a transformers class, for inference only."""
    with loading_pretrained(name, setting), torch.random.fork_rng([]):
        # By default a model on a GPU fetches kernels from the hub whenever `train` or `eval` changes its mode.
        return kind.from_pretrained(name, use_safetensors=True, use_kernels=False).eval().requires_grad_(False)
