"""Recipe: the detector, from the pretrained encoder or from scratch, fine-tuned or as a probe."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import default_collate

from drivewm.core.boxes import points_in_boxes
from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.progress import skipping_bad_input
from drivewm.data.clips import Clips
from drivewm.lidar.centre_ap import centre_average_precisions
from drivewm.lidar.centres import Targets, encode_boxes
from drivewm.lidar.config import DetectorConfig, JepaConfig
from drivewm.lidar.detector import Detector
from drivewm.lidar.kitti_ap import iou_average_precisions, kitti_average_precisions
from drivewm.lidar.loading import load_jepa
from drivewm.lidar.scans import Scan, prepare_scan
from drivewm.lidar.voxels import Voxels, batch_voxels
from drivewm.training.config import TrainingConfig
from drivewm.training.recipe import Job, Recipe


class DetectorRecipe(Recipe):
    model: Detector

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        config, encoder = self.configs(job.config)
        self.config = config
        labelled, self.held_out = (
            Clips((span.log, span.labelled()) for span in spans)
            for spans in (job.corpus.training, job.corpus.held_out)
        )
        if not len(labelled):
            raise InputError(f"{job.corpus.logs[0].name}: no training frame has labels, which the detector needs")
        # One seed picks the same frames for every detector, and a larger share holds a smaller one.
        order = np.random.default_rng([job.seed, 2]).permutation(len(labelled))
        self.training = labelled.subset(np.sort(order[: max(round(config.label_fraction * len(labelled)), 1)]))

        jepa = load_jepa(job.run) if config.pretrained else None
        self.encoder = jepa.config if jepa else encoder
        torch.manual_seed(job.seed)  # the same head, with or without a pretrained encoder
        self.model = Detector(config, self.encoder)
        self.voxels, self.grid = self.model.voxels, self.model.grid
        if jepa:
            self.model.backbone.load_state_dict(jepa.encoder.state_dict())

    def configs(self, config: TrainingConfig) -> tuple[DetectorConfig, JepaConfig]:
        """The detector's, and that of its encoder if it is not pretrained."""
        return config.detector, config.jepa

    def labels(self, log: Log, index: int) -> Array:
        boxes = log.boxes(index)
        assert boxes is not None
        return boxes[np.isin(boxes["label"], [name.encode() for name in self.config.classes])]

    def parameter_groups(self) -> list[tuple[nn.Module, float]]:
        encoder_rate = self.config.encoder_rate if self.config.pretrained else 1.0
        return [(self.model.backbone, encoder_rate), (self.model.neck, 1.0), (self.model.head, 1.0)]

    def resolved(self) -> dict[str, Any]:
        return {"encoder": self.encoder.model_dump(mode="json"), "labelled_frames": len(self.training)}

    def _visible(self, log: Log, index: int, scan: Scan) -> Array:
        """The labels of our classes that are on the grid and hold enough points, in the grid's axes."""
        boxes = scan.boxes(self.labels(log, index))
        boxes = boxes[self.grid.locate(boxes["centre"])[2]]
        return boxes[points_in_boxes(scan.points, boxes) >= self.config.least_points]

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Voxels, Targets]:
        scan = prepare_scan(log, frames[0], self.voxels, self.encoder.augment, rng)
        return scan.voxels, encode_boxes(self._visible(log, frames[0], scan), self.config.classes, self.grid)

    def collate(self, samples: list[tuple[Voxels, Targets]]) -> tuple[Voxels, Targets]:
        scans, targets = zip(*samples)
        return batch_voxels(scans), default_collate(list(targets))

    def measure(self, count: int) -> dict[str, float]:
        frames, kitti = [], []
        for number in self.held_out.spread(count):
            log, (index,) = self.held_out[number]
            with skipping_bad_input():
                found = self.model.detect_in(scan := prepare_scan(log, index, self.voxels))
                frames.append((self._visible(log, index, scan), scan.boxes(found)))
                if (camera := log.label_camera(index)) and (labels := log.boxes(index)) is not None:
                    kitti.append((labels, found, camera))
        if not frames:
            return {}
        classes = self.config.classes
        scores = centre_average_precisions(frames, classes)
        # The baseline finds the boxes of some other frame: it knows where things tend to be, and sees nothing.
        elsewhere = [(labels, frames[number - len(frames) // 2][1]) for number, (labels, _) in enumerate(frames)]
        return {
            "map": float(np.mean(list(scores.values()) or 0)),
            "map_3d": float(np.mean(list(iou_average_precisions(frames, classes).values()) or 0)),
            "map_of_another_frames_boxes": float(
                np.mean(list(centre_average_precisions(elsewhere, classes).values()) or 0)
            ),
            **{f"ap_{name}": value for name, value in scores.items()},
            **{f"kitti_ap_r40_{name}": value for name, value in kitti_average_precisions(kitti).items()},
            "frames": len(frames),
            "boxes": sum(len(labels) for labels, _ in frames),
        }
