"""The whole configuration, and the options that several commands share."""

import json
from collections.abc import Sequence
from pathlib import Path

from carla_bridge.config import CarlaConfig
from drivewm.core.checkpoint import Run
from drivewm.core.errors import InputError
from drivewm.core.rig import Rig
from drivewm.core.settings import load_settings
from drivewm.planning.config import PlannerConfig
from drivewm.sim.config import CollectConfig
from drivewm.training.config import TrainingConfig
from drivewm.world.config import SamplingConfig

SHIPPED = Run(Path(__file__).parents[1] / "weights" / "tiny")


class Config(TrainingConfig):
    rig: Rig
    collect: CollectConfig = CollectConfig()
    sampling: SamplingConfig = SamplingConfig()
    planner: PlannerConfig = PlannerConfig()
    carla: CarlaConfig = CarlaConfig()


def load_config(source: str | Path, overrides: Sequence[str] = ()) -> Config:
    return load_settings(Config, source, overrides)


def server_overrides(host: str | None, port: int | None) -> list[str]:
    return [
        f"carla.{key}={json.dumps(value)}" for key, value in (("host", host), ("port", port)) if value is not None
    ]


def check_at_least(lowest: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < lowest:
            raise InputError(f"--{name} {value}: must be at least {lowest}")


def choose_device(name: str) -> str:
    import torch

    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"--device {name}: choose from auto, cpu, cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no CUDA device")
    return "cuda" if name != "cpu" and torch.cuda.is_available() else "cpu"


def find_run(model: str | Path | None) -> Run:
    """The shipped weights are the default, and go by their preset's name where no folder has it."""
    if model is None or (str(model) == SHIPPED.folder.name and not Path(model).exists()):
        return SHIPPED
    return Run(Path(model))
