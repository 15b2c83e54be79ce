"""LiDARs drawn at random from the range of those that cars carry, so that a model does not learn one of them."""

import math

import numpy as np

from drivewm.core.rig import Lidar, Mount

MOST_RAYS = 125_000  # in a sweep


def random_lidar(rng: np.random.Generator) -> Lidar:
    channels = int(rng.choice([16, 32, 40, 64, 128], p=[0.06, 0.38, 0.12, 0.36, 0.08]))
    highest, lowest = np.radians(rng.uniform((2, -31), (15, -16))).tolist()
    roll, pitch = rng.normal(0, 0.01, 2).tolist()
    return Lidar(
        mount=Mount(
            x=rng.uniform(0.7, 1.6), y=rng.normal(0, 0.1), z=rng.uniform(1.65, 2.4), roll=roll, pitch=pitch
        ),
        channels=channels,
        columns=min(round(math.exp(rng.uniform(math.log(420), math.log(2300)))), MOST_RAYS // channels),
        highest=highest,
        lowest=lowest,
        bunching=rng.choice([0, 1]) * rng.uniform(0.3, 0.8),
        range=rng.uniform(80, 120),
        noise=rng.uniform(0.005, 0.04),
        dropout=0.45 * rng.random() ** 3,
        intensity="surface" if rng.random() < 0.8 else "range",
        gain=0.0 if rng.random() < 0.15 else math.exp(rng.normal(0, 0.4)),
        sees_body=rng.random() < 0.5,
    )
