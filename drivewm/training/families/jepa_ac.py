"""Recipe: the action-conditioned predictor, on a frozen encoder."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.data.balance import balanced
from drivewm.training.families.on_video import VideoRecipe, actions_between
from drivewm.training.recipe import Job
from drivewm.training.scene_labels import object_map
from drivewm.world.families.frame_encoders import load_frame_encoder
from drivewm.world.families.jepa_ac import GRID, Predictor, energy
from drivewm.world.families.pictures import pictures_of

MIRRORED = 0.3  # of the clips; more would hide which side traffic keeps to
# The speeds and rates of turn over which the lowest energy is sought.
SPEEDS, TURN_RATES = np.arange(0, 10.0, 1.0), np.arange(-4, 5) * 0.15


class JepaAcRecipe(VideoRecipe):
    model: Predictor

    def __init__(self, job: Job) -> None:
        config = job.config.jepa_ac
        self.encoder = load_frame_encoder(job.run, config.encoder, job.device)
        super().__init__(job, 1 + config.rollout, config.step_s, self.encoder.size)
        self.training, self.model = balanced(self.training, 0.5), Predictor(config, self.encoder)
        self._measuring = False

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Tensor | Array, ...]:
        boxes = [log.boxes(frame) for frame in frames]
        objects, labelled = (
            np.stack([object_map(each, GRID) for each in boxes]),
            [each is not None for each in boxes],
        )
        pictures, actions = pictures_of(log, frames, self.rig), actions_between(log, frames)
        if not self._measuring and rng.random() < MIRRORED:
            pictures, actions, objects = (
                pictures.flip(-1),
                actions * np.array([1, -1], "f4"),
                objects[:, ::-1].copy(),
            )
        return pictures, actions, objects, np.array(labelled)

    @torch.no_grad()
    def arguments(self, batch: Sequence[Tensor]) -> Sequence[Tensor]:
        pictures, *rest = batch
        return self.encoder(pictures.flatten(0, 1)).unflatten(0, pictures.shape[:2]), *rest

    def measure(self, count: int) -> dict[str, float]:
        """How far the action of lowest energy is from the true one, beside the best single guess."""
        self._measuring = True
        lattice = torch.tensor(list(product(SPEEDS, TURN_RATES)), dtype=torch.float32, device=self.device)
        tried = torch.stack([lattice[:, 0], lattice[:, 1] / lattice[:, 0].clamp(min=1)], dim=1)
        rows = []
        for embeddings, actions, *_ in map(self.arguments, self.batches(self.held_out, count, size=1)):
            (now, then), action = embeddings[0, :2], actions[0, 0]
            energies = energy(
                self.model.roll_out(now[None], torch.cat([action[None], tried])[:, None])[:, 0], then
            )
            found = tried[energies[1:].argmin()]
            rates = [torch.stack([speed, speed * curvature]) for speed, curvature in (action, found)]
            rows.append(torch.cat([*rates, energies[:1], energy(now, then)[None]]))
        true, found, energies = torch.stack(rows).split(2, dim=1)
        errors = (found - true).abs().mean(0), (true.median(0).values - true).abs().mean(0)
        figures = dict(zip(("energy", "energy_of_copying"), energies.mean(0).tolist()))
        for name, own, median in zip(("speed_error", "turn_rate_error"), *errors):
            figures |= {name: float(own), f"{name}_of_median": float(median)}
        return figures
