"""The `eval` and `export` commands."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import drivewm
from drivewm.cli import options as o
from drivewm.cli.output import run
from drivewm.core.errors import reading

evaluate = Typer(description="Measure a model on held-out data, beside its baselines.", no_args_is_help=True)
export = Typer(description="Write weights, data, detections or scenarios for other tools.", no_args_is_help=True)


@evaluate.command()
def lidar(
    data: o.Data,
    overrides: o.Overrides = None,
    model: o.Model = None,
    out: o.Out = Path("out/eval-lidar"),
    fractions: Annotated[str, Option(help="Shares of the labels, separated by commas.")] = "0.05",
    seeds: Annotated[int, Option(help="How many seeds.")] = 3,
    mode: Annotated[str, Option(help="tune, probe, both, or none for no detectors.")] = "both",
    config: o.Config = "tiny",
    steps: Annotated[int | None, Option(help="Steps for each detector.")] = None,
    limit: o.Logs = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    workers: Annotated[int, Option(help="Detectors to train at once.")] = 1,
    json: o.Json = False,
) -> None:
    """Compare a pretrained encoder with training from scratch."""
    with reading("--fractions"):
        shares = [float(share) for share in fractions.split(",")]
    run(
        json,
        drivewm.eval_lidar,
        data=data,
        model=model,
        out=out,
        fractions=shares,
        seeds=seeds,
        mode=mode,
        config=config,
        overrides=overrides or (),
        steps=steps,
        limit=limit,
        seed=seed,
        device=device,
        workers=workers,
    )


@evaluate.command()
def world(
    overrides: o.Overrides = None,
    model: o.Model = None,
    data: Annotated[
        list[Path] | None, Option(help="Test on its held-out part. Default: new simulated towns.")
    ] = None,
    out: o.Out = Path("out/eval-world"),
    parts: Annotated[
        str,
        Option(
            help="Some of forecast, actions, reactions, risk, mining, weather, hazards, edits, long_run, video."
        ),
    ] = "",
    samples: Annotated[int, Option(help="Scales how many cases each part tries.")] = 40,
    maps: o.Maps = None,
    config: o.Config = "tiny",
    limit: o.Logs = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    workers: o.Workers = None,
    json: o.Json = False,
) -> None:
    """Test a world model's forecasts, and how it obeys actions and text. Running it again resumes."""
    run(
        json,
        drivewm.eval_world,
        model=model,
        data=data or (),
        out=out,
        parts=o.names(parts.lower()),
        samples=samples,
        maps=maps,
        config=config,
        overrides=overrides or (),
        limit=limit,
        seed=seed,
        device=device,
        workers=o.cores(workers),
    )


@export.command()
def openpcdet(
    out: Annotated[Path, Option(help="A .pth file, or a folder. The settings go beside it.")],
    model: o.Model = None,
    stage: Annotated[str, Option(help="jepa or detector.")] = "jepa",
    json: o.Json = False,
) -> None:
    """A backbone, with the OpenPCDet settings that match it."""
    run(json, drivewm.export_openpcdet, out, model=model, stage=stage)


@export.command()
def nuscenes(data: o.Data, out: o.Out, limit: o.Logs = None, json: o.Json = False) -> None:
    """Any logs, as a data set that the nuScenes devkit opens."""
    run(json, drivewm.export_nuscenes, out, data=data, limit=limit)


@export.command()
def submission(
    data: Annotated[Path, Option(help="A nuScenes data set.")],
    out: Annotated[Path, Option(help="The JSON file to write.")],
    model: o.Model = None,
    split: Annotated[str | None, Option(help="train, val or test. Default: every scene.")] = None,
    device: o.Device = "auto",
    json: o.Json = False,
) -> None:
    """A detector's boxes, as a nuScenes submission."""
    run(json, drivewm.export_submission, out, data=data, model=model, split=split, device=device)


@export.command()
def routes(
    routes: o.Scenarios,
    out: Annotated[Path, Option(help="The XML file to write.")],
    maps: o.Maps = None,
    json: o.Json = False,
) -> None:
    """Scenarios, as a Leaderboard 2 route file."""
    run(json, drivewm.export_routes, out, routes=routes, maps=maps)


@export.command()
def openscenario(
    routes: o.Scenarios,
    out: o.Out,
    maps: o.Maps = None,
    limit: Annotated[int | None, Option(help="Only the first scenarios.")] = None,
    json: o.Json = False,
) -> None:
    """Scenarios, as OpenSCENARIO 1.2 files with their OpenDRIVE maps."""
    run(json, drivewm.export_openscenario, out, routes=routes, maps=maps, limit=limit)
