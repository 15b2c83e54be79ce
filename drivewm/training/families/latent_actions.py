"""Recipe: latent actions, from pairs of frames. Poses serve only to measure."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.data.captions import manoeuvre
from drivewm.data.clips import Clips
from drivewm.training.families.on_video import VideoRecipe, actions_between, with_poses
from drivewm.training.recipe import Job
from drivewm.world.families.latent_actions import LatentActions, blurred_error
from drivewm.world.families.pictures import pictures_of


class LatentActionsRecipe(VideoRecipe):
    model: LatentActions
    needs_actions = False

    def __init__(self, job: Job) -> None:
        config = job.config.latent_actions
        super().__init__(job, 2, config.step_s, (config.height, config.width))
        self.model = LatentActions(config, self.rig)

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Tensor]:
        return (pictures_of(log, frames, self.rig),)

    def measure(self, count: int) -> dict[str, float]:
        rows = []
        for (pairs,) in self.batches(self.held_out, count, size=64):
            errors, copied = self.model.errors(pairs), blurred_error(*pairs.unbind(1))
            inferred = errors.take_along_dim(self.model.logits(pairs).argmax(1, keepdim=True), 1)[:, 0]
            rows.append(torch.stack([inferred, errors.mean(1), copied]))
        names = ("pixel_error", "pixel_error_of_random_codes", "pixel_error_of_copying")
        return dict(zip(names, torch.cat(rows, dim=1).mean(1).tolist())) | self._manoeuvre_figures(count)

    def _manoeuvre_figures(self, count: int) -> dict[str, float]:
        """Training clips say which manoeuvre each code stands for. Each manoeuvre counts alike, however rare."""
        known, unseen = with_poses(self.training), with_poses(self.held_out)
        if not (len(known) and len(unseen)):
            return {}
        (codes, true), (new_codes, new_true) = self._named(known, count), self._named(unseen, count)
        kinds, size = np.unique(true), len(self.model.codes)
        meaning = kinds[
            np.argmax([np.bincount(codes[true == k], minlength=size) / sum(true == k) for k in kinds], 0)
        ]
        recalls = [np.mean(meaning[new_codes[new_true == kind]] == kind) for kind in np.unique(new_true)]
        return {"manoeuvre_accuracy": float(np.mean(recalls)), "manoeuvre_accuracy_of_chance": 1 / len(recalls)}

    def _named(self, clips: Clips, count: int) -> tuple[Array, Array]:
        """Each clip's code, and its true manoeuvre: stopped, left, right or straight."""
        codes = [self.model.logits(pairs).argmax(1) for (pairs,) in self.batches(clips, count, size=64)]
        chosen = (clips[number] for number in clips.spread(count))
        true = [manoeuvre(actions_between(log, frames), log.times[frames], 1) for log, frames in chosen]
        return torch.cat(codes).cpu().numpy(), np.array(true)
