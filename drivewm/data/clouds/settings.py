"""`scans.yaml`, in which a user says what the scans' files cannot. Whatever it leaves out is guessed."""

from pydantic import Field, field_validator

from drivewm.core.rig import Mount
from drivewm.core.settings import Settings
from drivewm.data.clouds.files import FURTHEST, MOST_COLUMNS

SETTINGS_FILE = "scans.yaml"


class FormatSettings(Settings):
    """How to read the numbers in a scan. This much applies to every layout."""

    columns: int | None = Field(None, ge=3, le=MOST_COLUMNS)  # values for each point of a .bin file
    intensity_column: int | None = Field(3, ge=3, lt=MOST_COLUMNS)  # counted from 0, where columns have no names
    full_intensity: float | None = Field(None, ge=1e-6, le=1e12)
    left_handed: bool | None = None  # if so, y is negated
    unit: float = Field(1.0, ge=1e-6, le=1e3)  # in metres
    lidar: str | None = None  # the topic or the channel, where there are several


class ScanSettings(FormatSettings):
    """Also where the LiDAR sits and how fast it turns, for the layouts that do not say."""

    mount: Mount | None = None
    rate_hz: float | None = Field(None, ge=1e-3, le=1e4)

    @field_validator("mount")
    @classmethod
    def _check_mount(cls, mount: Mount | None) -> Mount | None:
        if mount and max(map(abs, (mount.x, mount.y, mount.z))) >= FURTHEST:
            raise ValueError("is too far from the vehicle")
        return mount
