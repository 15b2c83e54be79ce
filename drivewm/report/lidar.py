"""The pretraining report: each step from a scan to voxels, then what the model makes of a masked one."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from drivewm.core.checkpoint import Run
from drivewm.core.geometry import Array
from drivewm.core.grid import BevGrid
from drivewm.core.log import Log
from drivewm.core.progress import skipping_bad_input
from drivewm.data.readers import Corpus
from drivewm.lidar.jepa import AdLJepa, draw_mask, occupied_cells
from drivewm.lidar.loading import load_jepa
from drivewm.lidar.scans import prepare_scan
from drivewm.report.page import write_page
from drivewm.report.pictures import BACKGROUND, OCCUPIED

FRAMES, SIDE = 2, 400
RAMP = np.array([(60, 80, 170), (50, 180, 170), (170, 220, 80), (255, 230, 90)])
HIDDEN_EMPTY, HIDDEN_OCCUPIED = (52, 58, 76), (240, 110, 70)


def _picture(colours: Array) -> Image.Image:
    """From (rows, columns, 3), with x up."""
    image = Image.fromarray(colours.swapaxes(0, 1)[::-1, ::-1].astype(np.uint8))
    scale = max(SIDE // max(image.size), 1)
    return image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)


def _scatter(points: Array, shades: Array, grid: BevGrid) -> Image.Image:
    """The highest of the (N,) shades, from 0 to 1, in each cell."""
    row, column, inside = grid.locate(points)
    top = np.full((grid.rows, grid.columns), -1.0)
    np.maximum.at(top, (row[inside], column[inside]), shades[inside].clip(0, 1))
    colours = np.stack([np.interp(top, np.linspace(0, 1, len(RAMP)), channel) for channel in RAMP.T], axis=-1)
    return _picture(np.where(top[..., None] < 0, BACKGROUND, colours))


def _principal_colours(features: Array, occupied: Array) -> Array:
    colours = np.tile(BACKGROUND, (*occupied.shape, 1))
    if occupied.sum() > 3 and features.shape[-1] >= 3:
        centred = features[occupied] - features[occupied].mean(0)
        components = centred @ np.linalg.svd(centred, full_matrices=False)[2][:3].T
        colours[occupied] = 255 * (0.55 + components / (4 * components.std(0) + 1e-9)).clip(0, 1)
    return colours


@torch.no_grad()
def lidar_panels(model: AdLJepa, log: Log, index: int) -> dict[str, Image.Image]:
    config, rng = model.config.voxels, np.random.default_rng(index)
    fine = config.bev_grid(2 if max(config.shape) <= 2 * SIDE else 4)

    def by_height(points: Array) -> Image.Image:
        return _scatter(points, (points[:, 2] - config.lower[2]) / (config.upper[2] - config.lower[2]), fine)

    scan = prepare_scan(log, index, config)
    panels = {
        "One sweep, coloured by height": by_height(
            prepare_scan(log, index, config.model_copy(update={"sweeps": 1})).points
        )
    }
    if config.sweeps > 1:
        panels["Sweeps moved into this frame, coloured by age"] = _scatter(
            scan.points, 1 - 2 * scan.points[:, 4], fine
        )
    panels["One draw of the augmentation"] = by_height(
        prepare_scan(log, index, config, model.config.augment, rng).points
    )
    panels[f"{len(scan.voxels.features):,} voxels"] = by_height(scan.voxels.features.numpy())

    mask = draw_mask(scan.voxels, model.config, rng)
    hidden, occupied = mask.numpy(), occupied_cells(scan.voxels, model.config)[0].numpy()
    seen = np.where(occupied[..., None], OCCUPIED, BACKGROUND)
    score = model.occupancy_scores(scan.voxels, mask[None])[0].numpy()[..., None]
    guessed = HIDDEN_EMPTY + (score / max(score.max(), 1e-6)) * np.subtract(HIDDEN_OCCUPIED, HIDDEN_EMPTY)
    features = model.features(scan.voxels)[0].permute(1, 2, 0).numpy()
    return panels | {
        "The mask: hidden cells are orange if they hold points, and grey if not": _picture(
            np.where(hidden[..., None], np.where(occupied[..., None], HIDDEN_OCCUPIED, HIDDEN_EMPTY), seen)
        ),
        "Occupancy predicted in the hidden cells": _picture(np.where(hidden[..., None], guessed, seen)),
        "The features' three principal components": _picture(_principal_colours(features, occupied)),
    }


def write_lidar_report(
    path: Path,
    run: Run,
    corpus: Corpus,
    figures: dict[str, float],
    detection: dict[str, Any] | None = None,
    objects: dict[str, Any] | None = None,
) -> Path:
    model, frames = load_jepa(run), {}
    for span in (corpus.held_out or corpus.training)[-FRAMES:]:
        index = (span.start + span.stop) // 2
        with skipping_bad_input():
            frames[f"{span.log.name}, frame {index}"] = lidar_panels(model, span.log, index)
    write_page(
        path,
        "lidar.html",
        frames=frames,
        held_out=bool(corpus.held_out),
        figures=figures,
        detection=detection or {},
        objects=objects or {},
    )
    return path
