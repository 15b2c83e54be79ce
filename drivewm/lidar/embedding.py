"""A scan as one vector, for finding scenes like it."""

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch.nn import functional as F

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.lidar.jepa import AdLJepa
from drivewm.lidar.scans import prepare_scan

REGIONS = 8  # along each side of the grid


@torch.no_grad()
def scan_embedding(jepa: AdLJepa, log: Log, index: int) -> Array:
    """The mean features of each region, so that it says where things are too."""
    if not log.rig.lidar:
        raise InputError(f"{log.name}: has no LiDAR, which the encoder needs")
    voxels = send_to_device(prepare_scan(log, index, jepa.config.voxels).voxels, jepa.empty_token.device)
    return F.adaptive_avg_pool2d(jepa.features(voxels), REGIONS).flatten().half().cpu().numpy()


def likeness(embeddings: Array, wanted: Array, usual: Array) -> Array:
    """Cosines, without the `usual` embedding: the LiDAR's rings, which all scans share."""
    embeddings, wanted = embeddings.astype(np.float32) - usual, wanted.astype(np.float32) - usual
    return embeddings @ wanted / (np.linalg.norm(embeddings, axis=1) * np.linalg.norm(wanted)).clip(1e-12)
