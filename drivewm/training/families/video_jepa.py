"""Recipe: V-JEPA on camera clips, with no labels and no poses."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.core.joint_embedding import trail
from drivewm.core.log import Log
from drivewm.data.clips import Clips
from drivewm.training.families.on_video import VideoRecipe
from drivewm.training.jepa import refuse_collapse
from drivewm.training.recipe import Job
from drivewm.training.scene_labels import object_map, road_maps
from drivewm.world.families.jepa_ac import GRID
from drivewm.world.families.pictures import pictures_of
from drivewm.world.families.video_jepa import ClipEncoder, VideoJepa, masking_order

RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


def explained_variance(features: Tensor, targets: Tensor, fitted: int) -> float:
    """Of ridge regression from the first `fitted` rows, on the others. Each encoder gets its best ridge."""
    features = (features - features[:fitted].mean(0)) / (features[:fitted].std(0) + 1e-4)
    targets, gram = targets - targets[:fitted].mean(0), features @ features[:fitted].T / features.shape[1]
    values, vectors = torch.linalg.eigh(gram[:fitted])
    across, projected = gram[fitted:] @ vectors, vectors.T @ targets[:fitted]
    error = min((across / (values + ridge) @ projected - targets[fitted:]).square().sum() for ridge in RIDGES)
    return float(1 - error / targets[fitted:].square().sum().clamp(min=1e-6))


class VideoJepaRecipe(VideoRecipe):
    model: VideoJepa
    needs_actions = False

    def __init__(self, job: Job) -> None:
        self.config = config = job.config.video_jepa
        super().__init__(job, config.frames, config.step_s, (config.height, config.width))
        self.model = VideoJepa(config)
        self._untrained = copy.deepcopy(self.model.encoder).eval()

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Tensor, Array]:
        clip = pictures_of(log, frames, self.rig)
        return clip.flip(-1) if rng.random() < 0.5 else clip, masking_order(self.config, rng)

    def after_step(self, progress: float, scalars: dict[str, Tensor]) -> None:
        trail(self.model.target_encoder, self.model.encoder, self.config.ema_momentum, progress)
        refuse_collapse("video-jepa", progress, scalars)

    def measure(self, count: int) -> dict[str, float]:
        """Linear probes for the ground ahead, where it is labelled: the drivable area, and the road users."""
        fitted, tested = self._labelled(self.training, 3 * count), self._labelled(self.held_out, count)
        if len(fitted) < 2 or not tested:
            return {}
        encoders: dict[str, ClipEncoder] = {"": self.model.target_encoder, "_of_random_encoder": self._untrained}
        rows: dict[str, list[Tensor]] = {suffix: [] for suffix in encoders}
        for log, frames in fitted + tested:
            clip = pictures_of(log, frames, self.rig)[None].to(self.device)
            for suffix, encoder in encoders.items():
                rows[suffix].append(encoder.to(self.device)(clip)[0, -len(encoder.places) :].flatten().cpu())
        maps = torch.from_numpy(np.stack([_maps(log, frames[-1]) for log, frames in fitted + tested])).flatten(2)
        return {
            f"{name}_r2{suffix}": explained_variance(torch.stack(features), targets, len(fitted))
            for name, targets in zip(("drivable", "road_users"), maps.unbind(1))
            for suffix, features in rows.items()
        }

    @staticmethod
    def _labelled(clips: Clips, count: int) -> list[tuple[Log, list[int]]]:
        chosen = (clips[number] for number in clips.spread(count))
        return [(log, frames.tolist()) for log, frames in chosen if log.boxes(frames[-1]) is not None]


def _maps(log: Log, index: int) -> Array:
    objects, road = object_map(log.boxes(index), GRID), log.road(index)
    return np.stack([np.zeros_like(objects) if road is None else road_maps(road, GRID)[0], objects])
