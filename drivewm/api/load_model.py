"""The world model itself, for programs that go beyond the commands."""

from pathlib import Path
from typing import Any

from drivewm.api.config import choose_device, find_run
from drivewm.core.errors import InputError
from drivewm.core.forecast import WorldModel
from drivewm.world.loading import load_world_model
from drivewm.world.model import TokenWorldModel


def load_model(model: str | Path | None = None, device: str = "auto") -> TokenWorldModel:
    """A run's world model, or the shipped one."""
    return load_world_model(find_run(model), choose_device(device))


def load_family(stage: str, model: str | Path, device: str = "auto") -> WorldModel[Any]:
    """A run's mdn-rnn, dreamer, muzero or jepa-ac."""
    from drivewm.world.families import loading

    if stage not in (known := (*loading.ON_VIEWS, "jepa-ac")):
        raise InputError(f"family {stage!r}: choose from {', '.join(known)}")
    return loading.load_family(find_run(model), stage, choose_device(device))
