"""What the recipes that learn from one camera share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from drivewm.core.action import action_of
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.rig import Rig
from drivewm.data.clips import Clips, motions
from drivewm.data.resampling import cropped_camera
from drivewm.training.recipe import Job, Recipe


def actions_between(log: Log, frames: Sequence[int] | Array) -> Array:
    return action_of(motions(log.world_from_ego[frames]), np.diff(log.times[frames])).astype(np.float32)


def with_poses(clips: Clips) -> Clips:
    return Clips(part for part in clips.parts if part[0].has_poses)


class VideoRecipe(Recipe):
    def __init__(self, job: Job, length: int, step_s: float, size: tuple[int, int]) -> None:
        super().__init__(job, length, step_s)
        self.rig = Rig(cameras=(cropped_camera(job.corpus.logs[0].rig.cameras[0], *size),))

    def resolved(self) -> dict[str, Any]:
        return {"rig": self.rig.model_dump(mode="json")}
