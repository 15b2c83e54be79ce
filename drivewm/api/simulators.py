"""Simulators by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from carla_bridge.config import CarlaConfig
from drivewm.core.errors import InputError, SimulatorLost
from drivewm.core.extras import require
from drivewm.core.files import cache_folder, digest, read_json, write_json
from drivewm.core.parallel import run_jobs
from drivewm.sim.maps.town import GENERATED
from drivewm.sim.simulator import EmbeddedSimulator

SIMULATORS = ("embedded", "carla")


@dataclass(frozen=True)
class ChosenSimulator:
    make: Callable[[], EmbeddedSimulator]  # can be sent to a worker process
    about: dict[str, str]  # what results say of it
    maps: Path | None
    isolate: bool = False  # it can take its process down with it


def choose_simulator(
    name: str,
    config: CarlaConfig,
    maps: str | Path | None,
    towns: Sequence[str],
    workers: int,
    ray: str | None = None,
) -> ChosenSimulator:
    """Without `maps`, CARLA is asked for those of `towns`."""
    folder = Path(maps) if maps else None
    if name.lower() not in SIMULATORS:
        raise InputError(f"unknown simulator {name!r}; choose from {', '.join(SIMULATORS)}")
    if name.lower() == "embedded":
        return ChosenSimulator(partial(EmbeddedSimulator, folder), {"simulator": EmbeddedSimulator.name}, folder)
    if ray:
        raise InputError("--ray spreads only the embedded simulator; for CARLA, give each of --workers a server")
    require("carla", "--sim carla")
    wanted = [] if folder else sorted(town for town in set(towns) if not GENERATED.fullmatch(town))
    with TemporaryDirectory() as scratch:
        answer = Path(scratch) / "server.json"
        # In a process of its own, as every use of the client is.
        list(run_jobs(_meet_server, [(config, wanted, answer)], 1, isolate=True))
        about = read_json(answer)
    folder = folder or (_maps_folder(about) if wanted else None)
    about |= {"traffic": "traffic manager"} if config.traffic_manager else {}
    return ChosenSimulator(partial(_make_carla, config, workers, folder), about, folder, isolate=True)


def _maps_folder(about: dict[str, str]) -> Path:
    return cache_folder() / f"maps-{digest(about['server'])}"


def _meet_server(job: tuple[CarlaConfig, list[str], Path]) -> None:
    from carla_bridge.connection import Connection, talking
    from carla_bridge.worlds import download_maps

    config, towns, answer = job
    connection = Connection(config, 1)
    try:
        with talking(), connection.loading() as client:
            about = connection.identify()
            download_maps(client, towns, _maps_folder(about))
    except SimulatorLost as error:
        raise InputError(f"{error}; start one, or `drivewm serve`, or set CARLA_ROOT") from error
    finally:
        connection.drop()
    write_json(answer, about)


def _make_carla(config: CarlaConfig, workers: int, maps: Path | None) -> EmbeddedSimulator:
    from carla_bridge.simulator import CarlaSimulator

    return CarlaSimulator(config, workers, maps)
