"""What the recipes that learn from reward share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.data.clips import Clips, Span
from drivewm.training.families.experience import Experience
from drivewm.training.metrics import aucs
from drivewm.training.recipe import Job, Recipe
from drivewm.world.families.latent import LatentModel, Steps
from drivewm.world.families.view import STEP_S

MEASURED_STEPS = 4


class ViewRecipe(Recipe):
    """A sample is STEP records, then any arrays of noise."""

    network: LatentModel

    def __init__(self, job: Job, length: int) -> None:
        self.device, self.length, experience = job.device, length, Experience(job)
        logs = job.corpus.logs
        self._steps = {log: experience.of(log) for log in track(logs, "perceiving", len(logs))}
        self.training, self.held_out = (
            Clips(map(self._sequences, spans)) for spans in (job.corpus.training, job.corpus.held_out)
        )
        if not len(self.training):
            raise InputError(f"{logs[0].name}: no training log lasts {length * STEP_S:g} s")

    def _sequences(self, span: Span) -> tuple[Log, Array]:
        frames = self._steps[span.log]["frame"]
        frames = frames[(frames >= span.start) & (frames < span.stop)]
        return span.log, frames[np.arange(len(frames) - self.length + 1)[:, None] + np.arange(self.length)]

    def trained(self) -> LatentModel:
        return self.network

    def steps(self, log: Log, frames: Sequence[int]) -> Array:
        first = self._steps[log]["frame"].searchsorted(frames[0])
        return self._steps[log][first : first + self.length]

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Array, ...]:
        return (self.steps(log, frames),)

    def collate(self, samples: list[tuple[Array, ...]]) -> tuple[Any, ...]:
        records, *noise = zip(*samples)
        steps = (np.array([each[name] for each in records], np.float32) for name in Steps._fields)
        return Steps(*map(torch.from_numpy, steps)), *(default_collate(list(part)) for part in noise)

    def measure(self, count: int) -> dict[str, float]:
        """The view after up to 2 s with no sight of the road, beside copying the last, and infractions by then."""
        network, seen, rows = self.network, max(self.length - MEASURED_STEPS, 1), []
        for steps, *_ in self.batches(self.held_out, count, size=256):
            latent, risks = network.absorb_all(steps, seen), []
            for action in steps.action[:, seen:].unbind(1):
                latent = network.advance(latent, action)
                risks.append(network.risk(latent))
            guesses = network.view(latent), steps.view[:, seen - 1]
            errors = [(guess - steps.view[:, -1]).square().sum(-1) for guess in guesses]
            speed, failed = steps.view[:, seen - 1, 0], steps.failed[:, seen:].amax(1)
            rows.append(torch.stack([*errors, torch.stack(risks).amax(0), speed, failed]))
        error, copied, risk, speed, failed = torch.cat(rows, dim=1)
        errors_alone = {"view_error": float(error.mean()), "view_error_of_copying": float(copied.mean())}
        return errors_alone | aucs({"infraction_auc": risk, "infraction_auc_of_speed": speed}, failed > 0)
