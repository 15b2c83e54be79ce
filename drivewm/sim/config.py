"""Settings of data collection."""

from pydantic import Field, PositiveFloat, PositiveInt

from drivewm.core.settings import Settings


class CollectConfig(Settings):
    episodes: PositiveInt = 40
    route_length: float = Field(220.0, ge=40, le=5000)
    longest_s: PositiveFloat = 45.0
    hazard_spacing: float = Field(110.0, ge=60)
    mistake_share: float = Field(0.4, ge=0, le=1)  # of the episodes
    lidar_variety: float = Field(
        0.0, ge=0, le=1
    )  # share of the episodes with a random LiDAR in place of the rig's
    hilly_share: float = Field(0.5, ge=0, le=1)  # of the towns
    weather_changes: int = Field(0, ge=0, le=50)  # sudden ones, along each route
