"""A backbone as OpenPCDet loads it."""

from typing import Any

from torch import Tensor

from drivewm.lidar.backbone import ResidualBlock, VoxelBackBone8x
from drivewm.lidar.config import JepaConfig

CHANNELS = {False: (16, 32, 64, 64, 128), True: (16, 32, 64, 128, 128)}  # plain and residual


def openpcdet_tensors(backbone: VoxelBackBone8x) -> dict[str, Tensor]:
    tensors = dict(backbone.state_dict())
    for name, block in backbone.named_modules():
        if isinstance(block, ResidualBlock):  # theirs have biases
            tensors |= {
                f"{name}.conv{number}.bias": block.bn1.bias.new_zeros(block.bn1.num_features) for number in (1, 2)
            }
    return {f"backbone_3d.{name}": tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def openpcdet_settings(config: JepaConfig, bev_channels: int) -> dict[str, Any]:
    """The parts of an OpenPCDet config that have to match the weights."""
    voxels = config.voxels
    features = ["x", "y", "z", "intensity", "timestamp"][: voxels.features]
    voxeliser = {
        "NAME": "transform_points_to_voxels",
        "VOXEL_SIZE": list(voxels.size),
        "MAX_POINTS_PER_VOXEL": voxels.max_points,
        "MAX_NUMBER_OF_VOXELS": {
            "train": voxels.max_voxels,
            "test": voxels.max_voxels_in_use or voxels.max_voxels,
        },
    }
    return {
        "DATA_CONFIG": {
            "POINT_CLOUD_RANGE": [*voxels.lower, *voxels.upper],
            "POINT_FEATURE_ENCODING": {
                "encoding_type": "absolute_coordinates_encoding",
                "used_feature_list": features,
            },
            "FOV_POINTS_ONLY": voxels.label_view_only,
            "MAX_SWEEPS": voxels.sweeps,
            "DATA_PROCESSOR": [
                {"NAME": "mask_points_and_boxes_outside_range", "REMOVE_OUTSIDE_BOXES": True},
                {"NAME": "shuffle_points", "SHUFFLE_ENABLED": {"train": True, "test": False}},
                voxeliser,
            ],
        },
        "MODEL": {
            "VFE": {"NAME": "MeanVFE"},
            "BACKBONE_3D": {"NAME": "VoxelResBackBone8x" if config.residual else "VoxelBackBone8x"},
            "MAP_TO_BEV": {"NAME": "HeightCompression", "NUM_BEV_FEATURES": bev_channels},
        },
    }
