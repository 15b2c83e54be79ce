"""Settings of the CARLA backend."""

from pydantic import Field, PositiveFloat

from drivewm.core.settings import Settings

PORTS_APART = 4  # a server takes three ports, and its Traffic Manager one


class CarlaConfig(Settings):
    host: str = "127.0.0.1"
    port: int = Field(2000, ge=1, le=65000)  # the first worker's
    timeout_s: PositiveFloat = 60.0  # for the server to appear, and for each of its answers
    sensor_timeout_s: PositiveFloat = 10.0
    traffic_manager: bool = False  # let CARLA drive the background vehicles. Runs then no longer repeat

    @property
    def load_timeout_s(self) -> float:
        """For a server to start, or to load a map. By default it is the ten minutes that Bench2Drive allows."""
        return 10 * self.timeout_s
