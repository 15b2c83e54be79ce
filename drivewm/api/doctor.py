"""`drivewm doctor`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import carla_bridge
from carla_bridge.config import CarlaConfig
from drivewm.api.config import Config, find_run, load_config, server_overrides
from drivewm.api.simulators import choose_simulator
from drivewm.core.errors import InputError
from drivewm.core.extras import require, why_missing
from drivewm.core.files import read_json, write_json
from drivewm.core.parallel import run_jobs
from drivewm.training.config import STAGES

OPTIONAL = {
    "ray": "--ray",
    "pypcd4": "PCD files",
    "laspy": "LAS files",
    "rosbags": "ROS bags",
    "small_gicp": "poses from odometry",
}
# A check describes what it found, or raises an InputError that says what to do.
type Check = tuple[str, Callable[[], str]]


def doctor(
    *,
    model: str | Path | None = None,
    host: str | None = None,
    port: int | None = None,
    conformance: bool = False,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
) -> dict[str, Any]:
    """Check the installation, and a CARLA server if one is named. `conformance` also drives a car there."""
    settings = load_config(config, ["carla.timeout_s=20", *overrides, *server_overrides(host, port)])
    checks, problems = {}, {}
    for name, check in _checks(settings, model, bool(host or port or conformance)):
        try:
            checks[name] = check()
        except InputError as error:
            problems[name] = str(error)
    if conformance and "server" in checks:
        passed, failed = _conformance(settings.carla)
        checks, problems = checks | passed, problems | failed
    return {"ok": not problems, "checks": checks, "problems": problems, "leaderboard_agent": _leaderboard_agent()}


def _leaderboard_agent() -> str:
    """The agent's file. It finds its Python from where it lies, so one outside the environment needs a note."""
    folder = Path(carla_bridge.__file__).resolve().parent / "leaderboard"
    if not folder.is_relative_to(Path(sys.prefix).resolve()):
        with suppress(OSError):
            (folder / "interpreter.txt").write_text(sys.executable, encoding="utf-8")
    return str(folder / "drivewm_agent.py")


def _checks(settings: Config, model: str | Path | None, with_server: bool) -> Iterator[Check]:
    yield from (("torch", _torch), ("device", _device), ("spconv", _spconv))
    yield "model", lambda: _model(model)
    yield "text_model", lambda: _downloaded(settings.world.text_model, "new captions")
    if teacher := settings.tokenizer.image.teacher:
        yield "teacher", lambda: _downloaded(teacher, "training a tokenizer")
    for module, purpose in OPTIONAL.items():
        yield module, partial(_library, module, purpose)
    yield "carla", lambda: _client(with_server)
    if with_server and find_spec("carla"):
        yield "server", lambda: choose_simulator("carla", settings.carla, None, (), 1).about["server"]


def _torch() -> str:
    try:
        import torch
    except (ImportError, OSError) as error:
        raise InputError(f"does not load ({error}); run `pip install --force-reinstall torch`") from error
    return f"{torch.__version__}, {torch.get_num_threads()} threads"


def _device() -> str:
    _torch()
    import torch

    if not torch.cuda.is_available():
        if Path("/dev/nvidia0").exists():
            raise InputError(
                "there is an NVIDIA GPU that torch cannot use; install the torch build for your driver"
            )
        return "cpu"
    try:
        torch.ones(8, device="cuda").sum().item()
    except RuntimeError as error:
        raise InputError(
            f"CUDA fails ({str(error).splitlines()[0]}); install a torch build for this GPU"
        ) from error
    return f"cuda, {torch.cuda.get_device_name()}"


def _spconv() -> str:
    builds = sorted({found.name for found in metadata.distributions() if found.name.startswith("spconv")})
    if len(builds) > 1:
        raise InputError(f"{' and '.join(builds)} overwrite each other; uninstall both, and install one")
    return f"{builds[0]}, used on CUDA only" if builds else _library("spconv", "faster pretraining on CUDA")


def _model(model: str | Path | None) -> str:
    from drivewm.world.loading import load_world_model

    run = find_run(model)
    stages = [stage for stage in STAGES if run.has(stage)]
    if not stages:
        raise InputError(f"{run.folder}: holds no trained stage; pass a folder that `drivewm train` wrote")
    if "world" in stages:
        load_world_model(run)
    return ", ".join(stages)


def _downloaded(name: str, purpose: str) -> str:
    from huggingface_hub import try_to_load_from_cache

    here = Path(name).is_dir() or isinstance(try_to_load_from_cache(name, "config.json"), str)
    return name if here else f"{name} is needed for {purpose}, and will be downloaded then"


def _library(module: str, purpose: str) -> str:
    reason = why_missing(module)
    return f"only for {purpose}: {reason}" if reason else metadata.version(module)


def _client(needed: bool) -> str:
    if needed:
        require("carla", "a CARLA server")
    return _library("carla", "--sim carla")


def _conformance(config: CarlaConfig) -> tuple[dict[str, str], dict[str, str]]:
    with TemporaryDirectory() as scratch:
        answer = Path(scratch) / "conformance.json"
        list(run_jobs(_conform, [(config, answer)], 1, isolate=True))
        return tuple(read_json(answer))


def _conform(job: tuple[CarlaConfig, Path]) -> None:
    from carla_bridge.conformance import conformance

    write_json(job[1], conformance(job[0]))
