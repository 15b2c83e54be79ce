"""Train the shipped weights from nothing, and pack them into the package: python tools/train_shipped.py FOLDER

A rerun resumes. It downloads T5-small and DINOv2-small, and needs a C++ compiler for torch.compile.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

import drivewm
from drivewm.api.config import SHIPPED
from drivewm.api.demo import PROMPTS
from drivewm.cli.options import cores
from drivewm.core.checkpoint import CAPTIONS, Run, read_tensors
from drivewm.core.files import replacing
from drivewm.world.config import WorldConfig
from drivewm.world.text import Captions

CONFIG = Path(__file__).with_name("shipped.yaml")
STAGES = ("jepa", "objects", "tokenizer", "world", "paths", "casting", "signals", "policy", "decoder")
# The decoder learns to interpolate from frames that are closer together than the world model's.
VIDEO = (
    "rig.lidar=null rig.rate_hz=10 collect.episodes=120 collect.longest_s=15 collect.hazard_spacing=110 "
    "collect.mistake_share=0.4 collect.weather_changes=2"
)
# The detector learns from many towns and LiDARs, so it gets few frames of each.
SCANS = (
    "rig.cameras=[] rig.rate_hz=1 collect.episodes=260 collect.lidar_variety=0.85 collect.longest_s=32 "
    "collect.route_length=300 collect.hazard_spacing=60 collect.mistake_share=0.3 collect.weather_changes=0"
)
DENSE_HAZARDS, SECOND_ROUND = (
    "collect.hazard_spacing=60",
    "train.policy.steps=3000 train.policy.learning_rate=1e-3",
)
TORCHRUN = "torch.distributed.run --nproc-per-node=2 --master-addr=127.0.0.1 --master-port=29511 -m"
MOST_BYTES = 30e6


def _train_on_two_processes(stage: str, data: Path, run: Path) -> None:
    """Models this small run faster as two processes of one thread than as one of two."""
    launcher = [] if torch.cuda.is_available() else TORCHRUN.split()
    command = ["drivewm", "train", stage, "--data", data, "--out", run, "--config", CONFIG]
    subprocess.run([sys.executable, "-m", *launcher, *map(str, command)], check=True)


def train_objects(folder: Path) -> Run:
    """No other stage is trained on this one's weights, so it can also be trained and shipped alone."""
    drivewm.collect(folder / "scans", config=CONFIG, overrides=SCANS.split(), seed=4, workers=cores(None))
    drivewm.train("objects", data=folder / "scans", out=folder / "run", config=CONFIG)
    return Run(folder / "run")


def train(folder: Path) -> Run:
    logs, video, run = folder / "logs", folder / "video", folder / "run"
    drivewm.collect(logs, config=CONFIG, workers=cores(None))
    drivewm.collect(video, config=CONFIG, overrides=VIDEO.split(), seed=1, workers=cores(None))
    train_objects(folder)
    for stage in ("jepa", "tokenizer"):
        drivewm.train(stage, data=logs, out=run, config=CONFIG)
    _train_on_two_processes("world", logs, run)
    for stage in ("paths", "casting"):
        drivewm.train(stage, data=logs, out=run, config=CONFIG)
    drivewm.train("decoder", data=video, out=run, config=CONFIG)
    _learn_from_own_driving(folder, logs, run)
    return Run(run)


def _learn_from_own_driving(folder: Path, logs: Path, run: Path) -> None:
    """The planner's logs teach the signal reader and a first policy. That policy's own logs then mend it."""
    first, data = folder / "first", [logs, folder / "planner", folder / "policy"]
    shared: dict[str, Any] = {"config": CONFIG, "overrides": [DENSE_HAZARDS], "workers": cores(None)}
    if not first.exists():  # the run as it was, so that a rerun finds the same planner
        shutil.copytree(run, first, ignore=shutil.ignore_patterns("cache", "tensorboard"))
    drivewm.collect(data[1], agent="planner", model=first, seed=2, limit=110, **shared)
    drivewm.train("signals", data=data[:2], out=run, config=CONFIG)

    pupil = folder / "pupil"
    pupil.mkdir(exist_ok=True)
    if not (pupil / "cache").exists():
        (pupil / "cache").symlink_to((run / "cache").resolve())
    for stage in ("jepa", "objects", "tokenizer", "world", "signals"):
        shutil.copyfile(Run(run).path(stage), Run(pupil).path(stage))
    drivewm.train("policy", data=data[:2], out=pupil, config=CONFIG)
    drivewm.collect(data[2], agent="policy", model=pupil, seed=3, limit=90, **shared)
    drivewm.train("policy", data=data, model=pupil, out=run, config=CONFIG, overrides=SECOND_ROUND.split())


def pack(run: Run, stages: tuple[str, ...]) -> None:
    """Matrices are stored in half precision. Each header stays as training wrote it."""
    for stage in stages:
        tensors = {
            name: tensor.half() if tensor.dim() > 1 else tensor
            for name, tensor in read_tensors(run.path(stage)).items()
        }
        with replacing(SHIPPED.path(stage)) as scratch:
            scratch.write_bytes(save(tensors, {"drivewm": run.header(stage).model_dump_json()}))
    if "world" in stages:
        _pack_prompts(run)
    size = sum(path.stat().st_size for path in SHIPPED.folder.iterdir())
    assert size <= MOST_BYTES, f"{size} bytes"
    print(f"{SHIPPED.folder}: {size / 1e6:.1f} MB")


def _pack_prompts(run: Run) -> None:
    (SHIPPED.folder / CAPTIONS).unlink(missing_ok=True)
    captions = Captions(WorldConfig.model_validate(run.config("world")["model"]), SHIPPED.folder / CAPTIONS)
    captions.embed(PROMPTS)
    captions.save()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the logs and the run; about 12 GB")
    parser.add_argument("--objects-only", action="store_true", help="train and pack the detector alone")
    arguments = parser.parse_args()
    if arguments.objects_only:
        pack(train_objects(arguments.folder), ("objects",))
    else:
        pack(train(arguments.folder), STAGES)
