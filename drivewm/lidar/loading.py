"""Frozen LiDAR models from the checkpoints of a run."""

from drivewm.core.checkpoint import Run
from drivewm.lidar.config import DetectorConfig, JepaConfig, ObjectsConfig
from drivewm.lidar.detector import Detector
from drivewm.lidar.jepa import AdLJepa


def load_jepa(run: Run) -> AdLJepa:
    jepa = AdLJepa(JepaConfig.model_validate(run.config("jepa")["model"]))
    run.load("jepa", jepa)
    return jepa


def load_detector(run: Run, stage: str = "detector") -> Detector:
    """The `detector` stage, or the `objects` stage."""
    config, kind = run.config(stage), ObjectsConfig if stage == "objects" else DetectorConfig
    detector = Detector(kind.model_validate(config["model"]), JepaConfig.model_validate(config["encoder"]))
    run.load(stage, detector)
    return detector
