import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import time

import numpy as np
import pytest

import drivewm
from drivewm import InputError
from drivewm.core.checkpoint import Run, read_header
from drivewm.core.files import exclusive
from drivewm.core.scenario_file import write_scenarios

KILLS = 20
# Each process is forked from one that has done the slow imports.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "drivewm.api.drive",
        "drivewm.training.stages",
        "drivewm.training.decoder",
        "transformers.models.t5.modeling_t5",
    ]
)


def call(name, options, cache, file_limit):
    os.environ["DRIVEWM_CACHE"] = cache
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    try:
        getattr(drivewm, name)(**options)
    except InputError:
        os._exit(2)


def started(name, file_limit=None, **options):
    process = CONTEXT.Process(target=call, args=(name, options, os.environ["DRIVEWM_CACHE"], file_limit))
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def listing(folder):
    return {os.path.join(root, name) for root, _, names in os.walk(folder) for name in names}  # noqa: PTH118


def contents(folder):
    """Of every file, but for timings and what shows them."""

    def untimed(values):
        return {key: value for key, value in values.items() if key not in ("duration_system", "decision_ms")}

    files = (path for path in folder.rglob("*") if path.is_file() and "tensorboard" not in path.parts)
    return {
        path.relative_to(folder): json.loads(path.read_bytes(), object_hook=untimed)
        if path.suffix == ".json"
        else path.read_bytes()
        for path in files
        if path.name != "report.html"
    }


def survives_kills(name, folder, most_changes, **options):
    """Kills come a random number of file changes into a run, and so often in the middle of a write."""
    assert exit_code(started(name, out=folder / "unbroken", **options)) == 0
    rng, kills, out = random.Random(0), 0, folder / "broken"
    while True:
        process, seen, changes = started(name, out=out, **options), listing(out), rng.randint(1, most_changes)
        while process.is_alive() and (changes or kills == KILLS):
            time.sleep(rng.uniform(0, 0.01))
            changes, seen = changes - (seen != (now := listing(out))), now
        process.kill()
        if exit_code(process):
            assert process.exitcode == -signal.SIGKILL
            kills += 1
            continue
        assert contents(out) == contents(folder / "unbroken")
        if kills == KILLS:
            return
        shutil.rmtree(out)


@pytest.mark.slow
def test_training_survives_kills(logs, offline, tmp_path):
    saving = [f"train.{stage}.save_every_s=0" for stage in drivewm.training.config.STAGES]
    survives_kills(
        "train", tmp_path, 9, stage="all", data=logs, config="smoke", overrides=offline + saving, device="cpu"
    )


@pytest.mark.slow
def test_collect_survives_kills(tmp_path):
    survives_kills("collect", tmp_path, 30, config="smoke", limit=3)


@pytest.mark.slow
def test_drive_survives_kills(street, tmp_path):
    routes = write_scenarios(tmp_path / "routes.json", [street().model_copy(update={"seed": n}) for n in range(6)])
    survives_kills("drive", tmp_path, 3, agent="blind", routes=routes)


@pytest.fixture
def jepa(logs, tmp_path):
    return {
        "stage": "jepa",
        "data": logs,
        "config": "smoke",
        "device": "cpu",
        "steps": 150,
        "out": tmp_path / "run",
    }


def stopped_by_sigterm(options):
    process = started("train", **options)
    while process.is_alive() and not any(
        path.stat().st_size > 100 for path in options["out"].glob("tensorboard/*/*")
    ):
        time.sleep(0.01)
    process.terminate()
    assert exit_code(process) == -signal.SIGTERM
    return options["out"] / "progress" / "jepa.safetensors"


def test_sigterm_saves_first_and_a_full_disk_keeps_that(jepa, tmp_path):
    progress = stopped_by_sigterm(jepa | {"workers": 1})
    assert 0 < read_header(progress).step < jepa["steps"]

    saved = progress.read_bytes()
    assert exit_code(started("train", len(saved) // 2, overrides=["train.jepa.save_every_s=0"], **jepa)) == 2
    assert progress.read_bytes() == saved and list(progress.parent.iterdir()) == [progress]

    resumed, unbroken = (
        drivewm.train(**jepa | {"out": out})["stages"] for out in (jepa["out"], tmp_path / "other")
    )
    assert resumed == unbroken


@pytest.mark.parametrize("command", ["train", "collect", "drive", "search_scenarios"])
def test_two_runs_cannot_share_a_folder(command, jepa):
    options = {"train": jepa | {"restart": True}, "collect": {}}.get(command, {"agent": "blind"}) | {
        "out": jepa["out"]
    }
    with exclusive(jepa["out"]), pytest.raises(InputError, match="another drivewm process is writing here"):
        getattr(drivewm, command)(**options)


def test_an_edit_deep_in_the_data_is_noticed_and_a_move_is_not(jepa, tmp_path):
    moved = shutil.copytree(jepa["data"], tmp_path / "moved")
    before = drivewm.train(**jepa | {"steps": 2})["stages"]
    assert drivewm.train(**jepa | {"steps": 2, "data": moved})["stages"] == before
    scan = moved / "episode-00000" / "lidar" / "000007.npy"
    np.save(scan, np.load(scan)[::-1])
    with pytest.raises(InputError, match="was trained with other data"):
        drivewm.train(**jepa | {"steps": 2, "data": moved})
    assert Run(jepa["out"]).header("jepa").identity == before["jepa"]["identity"]


def test_a_checkpoint_that_is_not_ours_is_never_replaced(jepa):
    jepa["out"].mkdir()
    (jepa["out"] / "jepa.safetensors").write_text("mine")
    for restart in (False, True):
        with pytest.raises(InputError, match=r"jepa\.safetensors"):
            drivewm.train(**jepa, restart=restart)
    assert (jepa["out"] / "jepa.safetensors").read_text() == "mine"
