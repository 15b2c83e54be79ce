"""Recipe: which objects a caption puts ahead of the ego, from cached perception."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from drivewm.core.errors import InputError
from drivewm.core.log import Log
from drivewm.data.balance import balanced
from drivewm.data.clips import motions
from drivewm.training.caption_cache import cached_captions
from drivewm.training.recipe import Job, Recipe
from drivewm.training.token_cache import TokenCache
from drivewm.world.casting import Casting
from drivewm.world.config import WorldConfig
from drivewm.world.loading import load_perception
from drivewm.world.tracks import TRACK, as_values, follow


class CastingRecipe(Recipe):
    model: Casting

    def __init__(self, job: Job) -> None:
        stored, self.config = job.run.config("world"), job.config.casting
        self.shape = WorldConfig.model_validate(stored["model"])
        if not stored["knows_objects"]:
            raise InputError(f"{job.run.path('world')}: knows no objects, for lack of LiDAR or of labelled boxes")
        super().__init__(job, 2, self.shape.step_s)
        self.training = balanced(self.training, self.shape.balance)
        own = replace(job, config=job.config.model_copy(update={"world": self.shape}))
        self.captions = cached_captions(own, "world")
        self.cache = TokenCache(job, load_perception(job.run).to(job.device))
        self.model = Casting(self.captions.width)

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        tracks, poses = np.zeros(self.shape.tracks, TRACK), log.world_from_ego[[frames[0], *frames]]
        for boxes, motion in zip(self.cache.read(log, frames).objects, motions(poses)):
            tracks = follow(tracks, boxes, motion, self.shape.step_s)
        caption = "" if rng.random() < self.config.text_dropout else log.caption(frames[-1])
        return self.captions.embed([caption])[0], torch.from_numpy(as_values(tracks))

    def measure(self, count: int) -> dict[str, float]:
        text, tracks = map(torch.cat, zip(*self.batches(self.held_out, count)))
        return {
            "presence_loss": float(self.model(text, tracks)["presence"]),
            "presence_loss_without_text": float(self.model(torch.zeros_like(text), tracks)["presence"]),
        }
