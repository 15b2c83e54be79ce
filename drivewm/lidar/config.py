"""Settings of the voxel grid, the backbone, AD-L-JEPA and the detector."""

import math
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, StringConstraints, model_validator

from drivewm.core.forecast import KINDS
from drivewm.core.grid import BevGrid
from drivewm.core.settings import Settings

BEV_STRIDE = 8  # voxels along each side of a BEV cell
MAX_COLUMNS = 8192**2
MIN_LAYERS = 24  # the backbone halves the height four times


class VoxelConfig(Settings):
    """Ranges and sizes are x, y, z."""

    # OpenPCDet feeds most data sets in the LiDAR's own axes, and nuScenes with intensities up to 255.
    axes: Literal["ego", "lidar"] = "ego"
    full_intensity: PositiveFloat = 1.0
    label_view_only: bool = False  # keep what the labelled camera sees, where a data set has one
    lower: tuple[float, float, float] = (-12.0, -24.0, -1.0)
    upper: tuple[float, float, float] = (52.0, 24.0, 3.0)
    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.25, 0.25, 0.1)
    max_points: PositiveInt = 5
    max_voxels: PositiveInt = 16000
    max_voxels_in_use: PositiveInt | None = None  # outside training; default: the same
    # Heights are measured from the ground, and no feature says where a voxel is. Such an encoder carries over
    # to other LiDARs and slopes, but not to OpenPCDet.
    levelled: bool = False
    sweeps: int = Field(1, ge=1, le=40)  # scans to merge; with more than one, time lag is a fifth feature

    @model_validator(mode="after")
    def _check_grid(self) -> "VoxelConfig":
        for axis, low, high, size, multiple in zip(
            "xyz", self.lower, self.upper, self.size, (BEV_STRIDE,) * 2 + (1,)
        ):
            count = (high - low) / size / multiple
            if count < 0.5 or abs(count - round(count)) > 1e-4:
                raise ValueError(f"the {axis} range must be a positive multiple of {multiple * size:g} m")
        if self.shape[1] * self.shape[2] > MAX_COLUMNS:
            raise ValueError(f"the grid is {self.shape[2]}x{self.shape[1]} voxels, over the limit of 8192x8192")
        if self.levelled and self.axes != "ego":
            raise ValueError("levelled voxels need the ego's axes")
        if self.shape[0] < MIN_LAYERS:
            raise ValueError(f"the z range holds {self.shape[0]} voxels, and the backbone needs {MIN_LAYERS}")
        return self

    @property
    def features(self) -> int:
        return 4 + (self.sweeps > 1) + 2 * self.levelled

    @property
    def shape(self) -> tuple[int, int, int]:
        """Voxels along z, y and x."""
        x, y, z = (round((high - low) / size) for low, high, size in zip(self.lower, self.upper, self.size))
        return z, y, x

    def bev_grid(self, stride: int = BEV_STRIDE) -> BevGrid:
        """The raster whose cells are `stride` voxels wide."""
        _, rows, columns = self.shape
        cell_x, cell_y = self.size[0] * stride, self.size[1] * stride
        return BevGrid(self.lower[0], self.lower[1], cell_x, cell_y, rows // stride, columns // stride)


class AugmentConfig(Settings):
    """The largest change of each kind."""

    mirror_x: bool = False
    mirror_y: bool = True
    turn: float = Field(math.pi / 4, ge=0, le=math.pi)
    scale: float = Field(0.05, ge=0, lt=1)
    shift: float = Field(0.0, ge=0)


class JepaConfig(Settings):
    voxels: VoxelConfig = VoxelConfig()
    augment: AugmentConfig = AugmentConfig()
    # Four stages and the output. VoxelBackBone8x has (16, 32, 64, 64, 128).
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (8, 16, 32, 32, 32)
    residual: bool = False  # VoxelResBackBone8x, which has (16, 32, 64, 128, 128)
    mask_ratio: float = Field(0.5, gt=0, lt=1)
    occupied_weight: float = Field(0.75, ge=0, le=1)
    variance_weight: float = Field(1.0, ge=0)
    ema_momentum: float = Field(0.996, ge=0, le=1)


class DetectorConfig(Settings):
    classes: tuple[Annotated[str, StringConstraints(to_lower=True)], ...] = Field(
        ("car", "truck", "pedestrian", "cyclist"), min_length=1
    )
    pretrained: bool = True  # start from the run's jepa stage; otherwise from a random encoder of the same config
    probe: bool = False  # freeze the encoder, and train one linear layer
    encoder_rate: PositiveFloat = 1.0  # a pretrained encoder's share of the learning rate
    label_fraction: float = Field(1.0, gt=0, le=1)
    least_points: PositiveInt = 1  # that a box must hold to be learned and scored
    width: PositiveInt = 64
    layers: PositiveInt = 2  # at each of the neck's two scales
    upsample: Literal[1, 2, 4, 8] = 2  # output cells along each side of a BEV cell


# At 100 km/h a car covers 83 m in the planner's 3 s, and needs 91 m to react and then stop at 5 m/s^2.
FAR_SIGHTED = VoxelConfig(lower=(-28, -32, 0.25), upper=(100, 32, 3.85), size=(0.25, 0.25, 0.15), levelled=True)


class ObjectsConfig(DetectorConfig):
    """The detector that the world model sees with. Its classes are the kinds of object that the model knows."""

    classes: tuple[str, ...] = KINDS
    pretrained: bool = False
    least_points: PositiveInt = 4
    # Of a detector that is not pretrained.
    encoder: JepaConfig = JepaConfig(
        voxels=FAR_SIGHTED, augment=AugmentConfig(turn=math.pi, scale=0.08), channels=(16, 16, 32, 64, 64)
    )

    @model_validator(mode="after")
    def _check_classes(self) -> "ObjectsConfig":
        if self.classes != KINDS:
            raise ValueError(f"the classes must be {', '.join(KINDS)}; the detector stage learns any others")
        return self
