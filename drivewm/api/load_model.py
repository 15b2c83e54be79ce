"""The world model itself, for programs that go beyond the commands."""

from pathlib import Path

from drivewm.api.config import choose_device, find_run
from drivewm.world.loading import load_world_model
from drivewm.world.model import TokenWorldModel


def load_model(model: str | Path | None = None, device: str = "auto") -> TokenWorldModel:
    """A run's world model, or the shipped one."""
    return load_world_model(find_run(model), choose_device(device))
