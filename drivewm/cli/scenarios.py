"""The `scenarios` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import drivewm
from drivewm.cli import options as o
from drivewm.cli.output import run

scenarios = Typer(description="Make, search, imagine and mine scenarios.", no_args_is_help=True)
SOURCE_HELP = 'A YAML file, or a sentence such as "a truck cuts in on a rainy night".'
Places = Annotated[str, Option(help="Where, separated by commas. Default: generated towns.")]
Agent = Annotated[str, Option(help=o.AGENTS_HELP)]
OwnFolder = Annotated[Path | None, Option(help="Default: a folder in out/, named after the settings.")]


@scenarios.command()
def make(
    source: Annotated[str, Argument(help=SOURCE_HELP)],
    out: Annotated[Path | None, Option(help="The JSON file to write. Default: one in out/.")] = None,
    count: Annotated[int, Option("--count", "--limit", help="How many scenarios.")] = 10,
    towns: Places = "",
    maps: o.Maps = None,
    seed: o.Seed = 0,
    json: o.Json = False,
) -> None:
    """Draw concrete scenarios from ranges or from a sentence."""
    run(json, drivewm.make_scenarios, source, out=out, count=count, towns=o.names(towns), maps=maps, seed=seed)


@scenarios.command()
def search(
    overrides: o.Overrides = None,
    agent: Agent = "planner",
    among: Annotated[str | None, Option(help=f"{SOURCE_HELP} Default: every hazard.")] = None,
    out: OwnFolder = None,
    episodes: Annotated[int, Option("--episodes", "--limit", help="How many scenarios to try.")] = 96,
    method: Annotated[str, Option(help="cross-entropy or random.")] = "cross-entropy",
    shrink: Annotated[bool, Option(help="Simplify each failure, in about five more episodes.")] = True,
    video: Annotated[bool, Option(help="Film the failures for a gallery.")] = True,
    model: o.Model = None,
    towns: Places = "",
    maps: o.Maps = None,
    config: o.Config = "tiny",
    seed: o.Seed = 0,
    device: o.Device = "auto",
    workers: o.Workers = None,
    ray: o.Ray = None,
    restart: o.Restart = False,
    json: o.Json = False,
) -> None:
    """Find scenarios that an agent fails and the expert passes. An interrupted search resumes."""
    run(
        json,
        drivewm.search_scenarios,
        among,
        agent=agent,
        out=out,
        episodes=episodes,
        method=method,
        shrink=shrink,
        video=video,
        model=model,
        towns=o.names(towns),
        maps=maps,
        config=config,
        overrides=overrides or (),
        seed=seed,
        device=device,
        workers=o.cores(workers),
        ray=ray,
        restart=restart,
        isolate=":" in agent,
    )


@scenarios.command()
def gallery(
    routes: o.Scenarios,
    overrides: o.Overrides = None,
    agent: Agent = "expert",
    out: OwnFolder = None,
    model: o.Model = None,
    maps: o.Maps = None,
    limit: Annotated[int | None, Option(help="Only the first scenarios.")] = None,
    config: o.Config = "tiny",
    device: o.Device = "auto",
    workers: o.Workers = None,
    restart: o.Restart = False,
    json: o.Json = False,
) -> None:
    """Film scenarios, for a page that filters by hazard, weather and risk."""
    run(
        json,
        drivewm.scenario_gallery,
        routes,
        agent=agent,
        out=out,
        model=model,
        maps=maps,
        limit=limit,
        config=config,
        overrides=overrides or (),
        device=device,
        workers=o.cores(workers),
        restart=restart,
        isolate=":" in agent,
    )


@scenarios.command()
def branch(
    data: Annotated[Path, Option(help="A data set, or a folder of logs.")],
    frame: Annotated[int, Option(help="The last frame that the model sees.")],
    out: o.Out,
    overrides: o.Overrides = None,
    log: o.Log = "0",
    action: Annotated[
        list[str] | None,
        Option(help="recorded, or as in generate. Repeat it. Default: recorded, accelerate, brake."),
    ] = None,
    text: Annotated[list[str] | None, Option(help="A caption for the future. Repeat it.")] = None,
    edit: Annotated[
        list[str] | None,
        Option(help='"add KIND X,Y [yaw=RADIANS] [speed=M/S]", "move X,Y to X,Y" or "remove X,Y". Repeat it.'),
    ] = None,
    weather: Annotated[str, Option(help='Change it, to "rain night" or FoggyNoon, say.')] = "",
    futures: Annotated[int, Option(help="For each action and text.")] = 4,
    frames: Annotated[int, Option(help="Frames to imagine.")] = 6,
    model: o.Model = None,
    config: o.Config = "tiny",
    seed: o.Seed = 0,
    device: o.Device = "auto",
    json: o.Json = False,
) -> None:
    """Imagine other futures of a moment, rank them by risk, and stage them as scenarios."""
    run(
        json,
        drivewm.branch_scenarios,
        out,
        data=data,
        frame=frame,
        log=log,
        actions=action or (),
        texts=text or (),
        edits=edit or (),
        weather=weather,
        futures=futures,
        frames=frames,
        model=model,
        config=config,
        overrides=overrides or (),
        seed=seed,
        device=device,
    )


@scenarios.command()
def mine(
    data: Annotated[Path, Option(help="A data set, or a folder of logs.")],
    out: o.Out = Path("out/mine"),
    like: Annotated[str | None, Option(help="LOG:FRAME. Rank by likeness to it, and not by surprise.")] = None,
    top: Annotated[int, Option(help="How many moments to list.")] = 20,
    video: Annotated[bool, Option(help="Film them for a gallery.")] = True,
    model: o.Model = None,
    limit: o.Logs = None,
    device: o.Device = "auto",
    workers: o.Workers = None,
    json: o.Json = False,
) -> None:
    """Rank the moments of a data set by surprise, or by likeness to one. Running it again resumes."""
    run(
        json,
        drivewm.mine_scenarios,
        data,
        out=out,
        like=like,
        top=top,
        video=video,
        model=model,
        limit=limit,
        device=device,
        workers=o.cores(workers),
    )
