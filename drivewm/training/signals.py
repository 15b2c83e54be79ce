"""Recipe: the ego's light or sign, and the distance to its line, from the first camera."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from drivewm.core.errors import InputError
from drivewm.core.log import Log
from drivewm.core.rig import Rig
from drivewm.core.road import GREEN, RED
from drivewm.data.balance import balanced
from drivewm.data.resampling import resampled_images
from drivewm.training.recipe import Job, Recipe
from drivewm.training.scene_labels import signal_label
from drivewm.world.signal_reader import SignalReader
from drivewm.world.tokenizers import from_pixels

SHIFT = 0.04  # of the picture's width
NEAR = 25.0


class SignalsRecipe(Recipe):
    model: SignalReader

    def __init__(self, job: Job) -> None:
        cameras = Rig.model_validate(job.run.config("tokenizer")["rig"]).cameras[:1]
        if not cameras or not job.corpus.road_labelled:
            raise InputError(f"{job.corpus.logs[0].name}: the signals stage needs a camera and road labels")
        super().__init__(job)
        self.rig, self._varied = Rig(cameras=cameras), True
        self.training = balanced(self.training, job.config.signals.balance)
        self.model = SignalReader(job.config.signals, cameras[0])

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        (pixels,) = resampled_images(log, frames[0], self.rig).values()
        if self._varied:  # or it would know each junction by its houses
            reach = round(SHIFT * pixels.shape[1])
            pixels = np.roll(pixels, rng.integers(-reach, reach + 1, 2) // (3, 1), (0, 1))
            pixels = (pixels * (rng.uniform(0.8, 1.15) * rng.uniform(0.93, 1.07, 3)).astype("f4")).clip(max=255)
        return from_pixels(torch.from_numpy(pixels)), signal_label(log.road(frames[0]))

    def measure(self, count: int) -> dict[str, float]:
        self._varied = False
        read = [(self.model.read(images), labels) for images, labels in self.batches(self.held_out, count, 32)]
        outputs, labels = map(torch.cat, zip(*read))
        guess, (signal, distance) = outputs[:, :-1].argmax(1), labels.T
        lit = (signal >= RED) & (distance < NEAR)
        shares = {
            "accuracy": guess == signal,
            "accuracy_of_commonest": signal == signal.mode().values,
            "colour_accuracy_within_25_m": (guess == signal)[lit],
            "red_read_as_green": (guess == GREEN)[lit & (signal == RED)],
            "stop_line_error_m": (outputs[:, -1] - distance).abs()[signal > 0],
        }
        return {name: float(values.float().mean()) for name, values in shares.items() if len(values)}
