"""`drivewm export`."""

import json
from pathlib import Path
from typing import Any

import yaml

from drivewm.api.config import check_at_least, choose_device, find_run
from drivewm.core.errors import InputError
from drivewm.core.files import fresh, replacing
from drivewm.core.progress import say, track
from drivewm.data.nuscenes.log import NuScenesLog
from drivewm.data.nuscenes.names import detection_name
from drivewm.data.nuscenes.writer import VERSION, box_rows, write_nuscenes
from drivewm.data.readers import Paths, open_corpus, open_data
from drivewm.lidar.config import JepaConfig

# What a detector's encoder has learned, by whether it was pretrained and whether it was then frozen.
ENCODERS = {
    (True, True): "pretrained",
    (True, False): "fine-tuned",
    (False, False): "trained from scratch",
    (False, True): "random",
}


def export_openpcdet(out: str | Path, *, model: str | Path | None = None, stage: str = "jepa") -> dict[str, Any]:
    """Write a run's backbone for OpenPCDet's `--pretrained_model`, and beside it the settings that must match."""
    if stage not in ("jepa", "detector"):
        raise InputError(f"--stage {stage}: choose jepa or detector")
    run, weights = find_run(model), Path(out)
    if weights.suffix != ".pth":
        weights /= "backbone.pth"
    settings = weights.with_suffix(".yaml")
    config = JepaConfig.model_validate(run.config(stage)["model" if stage == "jepa" else "encoder"])
    fresh(weights), fresh(settings)

    import torch

    from drivewm.lidar.loading import load_detector, load_jepa
    from drivewm.lidar.openpcdet import CHANNELS, openpcdet_settings, openpcdet_tensors

    if config.voxels.levelled:
        raise InputError(
            f"{run.path(stage)}: OpenPCDet has no levelled voxels; train with jepa.voxels.levelled=false"
        )
    if config.channels != CHANNELS[config.residual]:
        wanted = str(list(CHANNELS[config.residual])).replace(" ", "")
        raise InputError(
            f"{run.path(stage)}: OpenPCDet's backbone has fixed widths; train with jepa.channels={wanted}"
        )
    if stage == "jepa":
        backbone, encoder = load_jepa(run).encoder, "pretrained"
    else:
        detector = load_detector(run)
        backbone, encoder = detector.backbone, ENCODERS[detector.config.pretrained, detector.config.probe]
        config = config.model_copy(update={"voxels": detector.voxels})  # it crops scans as the encoder may not
    if encoder == "random":
        say(f"{run.path(stage)}: its encoder is random, since a probe without pretraining never trains it")
    tensors, voxels = openpcdet_tensors(backbone), config.voxels
    axes = "the LiDAR's own axes" if voxels.axes == "lidar" else "x forward, y left and z up from the ground"
    expects = f"points in {axes}, with intensity from 0 to {voxels.full_intensity:g}"
    with replacing(weights) as scratch:
        torch.save({"model_state": tensors}, scratch)
    with replacing(settings) as scratch:
        body = yaml.safe_dump(
            openpcdet_settings(config, backbone.bev_channels), default_flow_style=None, sort_keys=False
        )
        scratch.write_text(f"# The weights are {encoder}, and expect {expects}.\n{body}", encoding="utf-8")
    files = {"weights": str(weights), "settings": str(settings)}
    return {**files, "tensors": len(tensors), "encoder": encoder, "expects": expects}


def export_nuscenes(out: str | Path, *, data: Paths, limit: int | None = None) -> dict[str, Any]:
    """Write logs as a nuScenes data set. Held-out logs become the split `drivewm_val`."""
    check_at_least(1, limit=limit)
    corpus, out = open_corpus(data, limit), fresh(Path(out))
    corpus.require(lidar=True)
    training = [span.log for span in corpus.training]
    held_out = [span.log for span in corpus.held_out if span.log not in training]
    with replacing(out) as scratch:
        rows = write_nuscenes(scratch, {"train": training, "val": held_out})
    return {
        "out": str(out),
        "version": VERSION,
        "scenes": rows["scene"],
        "samples": rows["sample"],
        "boxes": rows["sample_annotation"],
    }


def export_submission(
    out: str | Path,
    *,
    data: str | Path,
    model: str | Path | None = None,
    split: str | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Run a detector on the keyframes of a nuScenes data set, or of one split, and write the devkit's JSON."""
    run, out = find_run(model), fresh(Path(out) / "submission.json" if Path(out).is_dir() else Path(out))
    run.header("detector")
    logs = [log for log in open_data(data).logs if isinstance(log, NuScenesLog) and split in (None, log.split)]
    if not logs:
        raise InputError(f"{data}: has no nuScenes scenes" + (f" in the split {split}" if split else ""))

    from drivewm.lidar.loading import load_detector

    detector = load_detector(run).to(choose_device(device))
    results: dict[str, list[dict[str, Any]]] = {}
    for log in track(logs, "detecting", len(logs)):
        results |= {token: [] for token in log.all_samples()}  # the devkit wants a key even for a missing scan
        for index, token in log.samples().items():
            boxes = detector.detect(log, index)
            results[token] = [
                {"sample_token": token, **row, "velocity": [0.0, 0.0], "attribute_name": ""}
                | {"detection_name": name, "detection_score": float(box["score"])}
                for box, row in zip(boxes, box_rows(boxes, log.world_from_ego[index]))
                if (name := detection_name(box["label"].decode()))
            ]
    meta = {f"use_{source}": source == "lidar" for source in ("camera", "lidar", "radar", "map", "external")}
    with replacing(out) as scratch:
        scratch.write_text(json.dumps({"meta": meta, "results": results}), encoding="utf-8")
    return {"out": str(out), "samples": len(results), "boxes": sum(map(len, results.values()))}
