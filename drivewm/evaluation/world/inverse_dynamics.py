"""The ego's motion between two pictures, by a small network that sees only how their texture has shifted."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.geometry import Array
from drivewm.data.resampling import resampled_images
from drivewm.evaluation.world.judge import train_judge
from drivewm.evaluation.world.subject import Subject
from drivewm.world.tokenizers import from_pixels

HEIGHT, WIDTH = 32, 64
REACH_ACROSS, REACH_DOWN = 14, 3  # pixels of shift that are tried, each way
CELL = 4
SCALES = torch.tensor([0.25, 5.0])  # of speed and yaw rate, which make them alike in size
STEPS, PAIRS = 40, 130  # for each of the subject's samples
STANDING_KEPT = 0.2


def _texture(pictures: Tensor) -> Tensor:
    """Grey, with the local mean and contrast taken out, so that the weather matters little."""
    grey = F.adaptive_avg_pool2d(pictures.mean(1, keepdim=True), (HEIGHT, WIDTH))
    detail = grey - F.avg_pool2d(grey, 7, 1, 3, count_include_pad=False)
    return detail / (F.avg_pool2d(detail.square(), 7, 1, 3, count_include_pad=False) + 1e-3).sqrt()


def _correlations(pictures: Tensor) -> Tensor:
    """(T, 3, H, W) to (T - 1, shifts, rows, columns): how well each cell matches the last picture, shifted."""
    texture = _texture(pictures)
    before, after = F.pad(texture[:-1, 0], (REACH_ACROSS,) * 2 + (REACH_DOWN,) * 2), texture[1:]
    shifted = (
        before[:, down : down + HEIGHT].unfold(2, WIDTH, 1).transpose(1, 2) for down in range(2 * REACH_DOWN + 1)
    )
    return torch.cat([F.avg_pool2d(copies * after, CELL) for copies in shifted], dim=1)


class InverseDynamics(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(
            *(nn.Conv2d((2 * REACH_ACROSS + 1) * (2 * REACH_DOWN + 1), 32, 1), nn.BatchNorm2d(32), nn.ReLU()),
            *(nn.Conv2d(32, 48, 3, 2, 1), nn.BatchNorm2d(48), nn.ReLU(), nn.Flatten(), nn.Dropout(0.2)),
            *(nn.Linear(48 * HEIGHT * WIDTH // (2 * CELL) ** 2, 128), nn.ReLU(), nn.Linear(128, 2)),
        )

    def actions(self, pictures: Tensor) -> Array:
        """Between (T, 3, H, W) pictures."""
        speed, yaw_rate = (self(_correlations(pictures)) / SCALES).numpy().T
        return np.stack([speed, yaw_rate / speed.clip(0.5)], axis=1)


def trained_inverse_dynamics(subject: Subject) -> InverseDynamics | None:
    rig, rng = subject.model.rig, np.random.default_rng(subject.seed)
    moments = [
        moment
        for moment in subject.all_moments(0, subject.for_judges)
        if moment.steady_weather and (moment.speed > 0.2 or rng.random() < STANDING_KEPT)
    ]
    inputs, labels = [], []
    for number in rng.permutation(len(moments))[: subject.count(PAIRS)]:
        log, frames, actions = moments[number]
        pixels = np.stack(
            [resampled_images(log, index, rig)[rig.cameras[0].name] for index in frames[-2:].tolist()]
        )
        pictures, (speed, curvature) = from_pixels(torch.from_numpy(pixels)), actions[-1].tolist()
        inputs += [_correlations(side).bfloat16() for side in (pictures, pictures.flip(-1))]
        labels += [(speed, speed * curvature), (speed, -speed * curvature)]
    if not inputs:
        return None
    torch.manual_seed(subject.seed)
    judge, loss = InverseDynamics(), nn.SmoothL1Loss(beta=0.25)
    train_judge(judge, torch.cat(inputs), torch.tensor(labels) * SCALES, loss, subject.count(STEPS))
    return judge
