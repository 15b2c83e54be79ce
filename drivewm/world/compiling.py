"""Whether `torch.compile` works on this machine."""

from functools import cache

import torch

from drivewm.core.errors import InputError


@cache
def _obstacle(device: torch.device) -> str | None:
    """Only a trial can tell: it needs a C++ compiler on a CPU, and Triton, a C compiler and headers on a GPU."""
    try:
        torch.compile(lambda values: values + 1)(torch.zeros(2, device=device))
    except Exception as error:  # each missing tool has an error of its own
        return str(error).strip().partition("\n")[0]
    return None


def should_compile(wanted: bool | None, device: torch.device, setting: str) -> bool:
    """A setting of None compiles on a GPU that has the tools for it. True is refused where they are missing."""
    if wanted is None:
        return device.type == "cuda" and _obstacle(device) is None
    if wanted and (obstacle := _obstacle(device)) is not None:
        raise InputError(f"{setting}: torch.compile does not work on this {device.type} device ({obstacle})")
    return wanted
