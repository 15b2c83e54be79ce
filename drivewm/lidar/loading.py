"""Frozen LiDAR models from the checkpoints of a run."""

from drivewm.core.checkpoint import Run
from drivewm.lidar.config import DetectorConfig, JepaConfig
from drivewm.lidar.detector import Detector
from drivewm.lidar.jepa import AdLJepa


def load_jepa(run: Run) -> AdLJepa:
    jepa = AdLJepa(JepaConfig.model_validate(run.config("jepa")["model"]))
    run.load("jepa", jepa)
    return jepa


def load_detector(run: Run) -> Detector:
    config = run.config("detector")
    detector = Detector(
        DetectorConfig.model_validate(config["model"]), JepaConfig.model_validate(config["encoder"])
    )
    run.load("detector", detector)
    return detector
