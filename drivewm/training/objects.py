"""Recipe: the detector that the world model sees with."""

from drivewm.core.forecast import KINDS
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.progress import skipping_bad_input
from drivewm.lidar.config import DetectorConfig, JepaConfig
from drivewm.training.config import TrainingConfig
from drivewm.training.detector import DetectorRecipe
from drivewm.world.detection import as_kinds, count_detections, detect_objects, summarised


class ObjectsRecipe(DetectorRecipe):
    def configs(self, config: TrainingConfig) -> tuple[DetectorConfig, JepaConfig]:
        return config.objects, config.objects.encoder

    def labels(self, log: Log, index: int) -> Array:
        return as_kinds(log.boxes(index))

    def measure(self, count: int) -> dict[str, float]:
        frames = []
        for number in self.held_out.spread(count):
            log, (index,) = self.held_out[number]
            with skipping_bad_input():
                frames.append(count_detections(log, index, detect_objects(self.model, log.points(index))))
        figures = summarised(frames)
        return super().measure(count) | {
            f"{kind}_{name}": value
            for kind in KINDS
            for name in ("recall", "precision")
            if (value := figures[kind][name]) is not None
        }
