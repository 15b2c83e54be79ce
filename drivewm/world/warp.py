"""A camera's picture as it would look after the ego has moved, if the world were a plain street."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.rig import Camera

HALF_STREET, FARTHEST = 11.0, 60.0
COARSE = 4  # the flow is smooth, so it is computed for every fourth pixel


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # or training could not use what sampling has cached
def _street(camera: Camera, device: torch.device) -> tuple[Tensor, Tensor]:
    """Where a lattice of pixels meets the ground, a wall or the distance, and the projection onto [-1, 1]."""
    rays, origin = torch.from_numpy(camera.rays()), torch.from_numpy(camera.mount.ego_from_sensor[:3, 3])
    size = (camera.height // COARSE + 1, camera.width // COARSE + 1)
    rays = F.interpolate(rays.movedim(-1, 0)[None], size, mode="bilinear", align_corners=True)[0].movedim(0, -1)
    ground = origin[2].clamp(min=1.0) / (-rays[..., 2]).clamp(min=1e-6)
    depth = torch.minimum(ground, HALF_STREET / rays[..., 1].abs().clamp(min=1e-6)).clamp(max=FARTHEST)
    points = F.pad(origin + rays * depth[..., None], (0, 1), value=1.0)

    (across, down), focal = camera.principal_point, camera.focal_length
    to_pixels = np.array([[across - 0.5, -focal, 0, 0], [down - 0.5, 0, -focal, 0], [1, 0, 0, 0]])
    to_unit = np.array([[2 / (camera.width - 1), 0, -1], [0, 2 / (camera.height - 1), -1], [0, 0, 1]])
    projection = torch.from_numpy(to_unit @ to_pixels @ np.linalg.inv(camera.mount.ego_from_sensor))
    return points.to(device, torch.float32), projection.to(device, torch.float32)


def warp(images: Tensor, past_from_now: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
    """(B, 3, H, W) pictures moved by (B, 3, 3) motions, and the (B, 1, H, W) mask of what they had in view."""
    points, projection = _street(camera, images.device)
    with torch.autocast(images.device.type, enabled=False):
        motion = torch.eye(4, device=images.device).repeat(len(images), 1, 1)
        motion[:, :2, :2], motion[:, :2, 3] = past_from_now[:, :2, :2], past_from_now[:, :2, 2]
        projected = torch.einsum("bij,hwj->bihw", projection @ motion, points)
        places = projected[:, :2] / projected[:, 2:].clamp(min=0.1)
        places = F.interpolate(places, images.shape[-2:], mode="bilinear", align_corners=True)
        moved = F.grid_sample(images.float(), places.movedim(1, -1), padding_mode="border", align_corners=True)
    return moved, (places.abs().amax(1, keepdim=True) < 1.01).float()
