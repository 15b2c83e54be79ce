"""The `drivewm` command."""

import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import drivewm
from drivewm.cli import options as o
from drivewm.cli.groups import evaluate, export
from drivewm.cli.output import run
from drivewm.cli.scenarios import scenarios
from drivewm.core.errors import InputError

app = typer.Typer(
    description="Driving world models: pretrain on LiDAR, generate futures, evaluate agents in closed loop.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(evaluate, name="eval")
app.add_typer(export, name="export")
app.add_typer(scenarios, name="scenarios")


def _require(result: dict[str, Any], lowest: float | None) -> None:
    if lowest is not None and not result["driving_score"] >= lowest:
        print(f"drivewm: the driving score {result['driving_score']:g} is under {lowest:g}", file=sys.stderr)
        raise typer.Exit(1)


@app.command()
def demo(
    overrides: o.Overrides = None,
    out: o.Out = Path("out/demo"),
    model: o.Model = None,
    config: o.Config = "tiny",
    seed: o.Seed = 0,
    device: o.Device = "auto",
    json: o.Json = False,
) -> None:
    """Imagine a scene under several actions and weathers, drive a route, and write a report."""
    run(json, drivewm.demo, out, model=model, config=config, overrides=overrides or (), seed=seed, device=device)


@app.command()
def inspect(path: Path, json: o.Json = False) -> None:
    """Tell what a data set, run, map, route file, suite or preset holds."""
    run(json, drivewm.inspect, path)


@app.command()
def collect(
    out: o.Out,
    overrides: o.Overrides = None,
    limit: Annotated[int | None, Option("--limit", "--episodes", help="How many episodes.")] = None,
    agent: Annotated[str, Option(help=f"Who drives: {o.AGENTS_HELP}")] = "expert",
    model: o.Model = None,
    sim: o.Sim = "embedded",
    host: o.Host = None,
    port: o.Port = None,
    routes: Annotated[str | None, Option(help="Drive these, not random routes in new towns.")] = None,
    maps: o.Maps = None,
    towns: o.Towns = "",
    config: o.Config = "tiny",
    seed: o.Seed = 0,
    device: o.Device = "auto",
    workers: o.Workers = None,
    ray: o.Ray = None,
    restart: o.Restart = False,
    json: o.Json = False,
) -> None:
    """Record logs in a simulator. Running it again adds what is missing."""
    run(
        json,
        drivewm.collect,
        out,
        limit=limit,
        agent=agent,
        model=model,
        sim=sim,
        host=host,
        port=port,
        routes=routes,
        maps=maps,
        towns=o.names(towns),
        config=config,
        overrides=overrides or (),
        seed=seed,
        device=device,
        workers=o.cores(workers) if sim.lower() == "embedded" else workers or 1,  # each needs a server
        ray=ray,
        restart=restart,
    )


@app.command()
def train(
    stage: Annotated[
        str,
        Argument(
            help="jepa, tokenizer, world, paths, casting, signals, policy, decoder, or all of those. "
            "Besides: objects, detector, mdn-rnn, dreamer, muzero, video-jepa, jepa-ac, latent-actions."
        ),
    ],
    data: o.Data,
    out: o.Out,
    overrides: o.Overrides = None,
    model: Annotated[Path | None, Option(help="A run to fine-tune, or tiny for the shipped weights.")] = None,
    config: o.Config = "tiny",
    steps: Annotated[int | None, Option(help="Steps for each stage.")] = None,
    limit: o.Logs = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    workers: Annotated[int, Option(help="Processes that tokenise and load data.")] = 0,
    ray: Annotated[str | None, Option(help="Tokenise on the Ray cluster at this address.")] = None,
    restart: Annotated[bool, Option("--restart", help="Train afresh, and replace the stage.")] = False,
    json: o.Json = False,
) -> None:
    """Train a stage. Running it again resumes."""
    run(
        json,
        drivewm.train,
        stage,
        data=data,
        out=out,
        model=model,
        config=config,
        overrides=overrides or (),
        steps=steps,
        limit=limit,
        seed=seed,
        device=device,
        workers=workers,
        restart=restart,
        ray=ray,
    )


@app.command()
def generate(
    overrides: o.Overrides = None,
    model: o.Model = None,
    data: Annotated[Path | None, Option(help="Take the context from here. Default: start from nothing.")] = None,
    log: o.Log = "0",
    start: Annotated[int, Option(help="The context's first frame.")] = 0,
    action: Annotated[
        str,
        Option(
            help="straight, left, right, brake, accelerate, none, recorded, SPEED,CURVATURE, code:N, or a CSV."
        ),
    ] = "straight",
    text: Annotated[str, Option(help="A caption for the future.")] = "",
    negative: Annotated[str, Option(help="A caption of what it should not show.")] = "",
    frames: Annotated[
        int | None, Option(help="Frames to imagine. Default: 8, or as many as a CSV covers.")
    ] = None,
    futures: Annotated[int, Option(help="Videos to make.")] = 1,
    out: o.Out = Path("out/generate"),
    config: o.Config = "tiny",
    seed: o.Seed = 0,
    device: o.Device = "auto",
    json: o.Json = False,
) -> None:
    """Imagine futures as MP4."""
    run(
        json,
        drivewm.generate,
        out,
        model=model,
        data=data,
        log=log,
        start=start,
        action=action,
        text=text,
        negative=negative,
        frames=frames,
        futures=futures,
        config=config,
        overrides=overrides or (),
        seed=seed,
        device=device,
    )


@app.command()
def play(
    overrides: o.Overrides = None,
    model: o.Model = None,
    data: Annotated[Path | None, Option(help="Start from here. Default: from nothing.")] = None,
    log: o.Log = "0",
    start: Annotated[int, Option(help="The context's first frame.")] = 0,
    text: Annotated[str, Option(help="The first prompt.")] = "",
    port: Annotated[int, Option(help="On 127.0.0.1.")] = 8770,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    config: o.Config = "tiny",
    seed: o.Seed = 0,
    device: o.Device = "auto",
) -> None:
    """Steer the world model with the arrow keys, in a browser."""
    drivewm.play(
        browser=browser,
        model=model,
        data=data,
        log=log,
        start=start,
        text=text,
        port=port,
        config=config,
        overrides=overrides or (),
        seed=seed,
        device=device,
    )


@app.command()
def drive(
    overrides: o.Overrides = None,
    agent: Annotated[str, Option(help=o.AGENTS_HELP)] = "planner",
    routes: Annotated[str, Option(help="dev, test, a Leaderboard XML file or a scenario JSON file.")] = "dev",
    model: o.Model = None,
    sim: o.Sim = "embedded",
    host: o.Host = None,
    port: o.Port = None,
    maps: o.Maps = None,
    towns: o.Towns = "",
    hazard_every: Annotated[
        float | None, Option(help="Replace the hazards with one every so many metres.")
    ] = None,
    rules: Annotated[
        str | None, Option(help=f"{o.RULES_HELP} Default: those that the routes were made for.")
    ] = None,
    track: Annotated[str, Option(help="map, or sensors: no map, a sparse route and a noisy position.")] = "map",
    deadline_ms: Annotated[float | None, Option(help="Brake when a decision takes longer. Default: wait.")] = None,
    video: Annotated[bool, Option(help="Film each route for the report.")] = True,
    compare: Annotated[
        list[Path] | None, Option(help="An earlier drive's folder, to show beside this one.")
    ] = None,
    limit: Annotated[int | None, Option(help="Drive only the first routes.")] = None,
    out: Annotated[Path | None, Option(help="Default: a folder in out/, named after the run's settings.")] = None,
    fail_under: o.FailUnder = None,
    config: o.Config = "tiny",
    seed: o.Seed = 0,
    device: o.Device = "auto",
    workers: Annotated[int, Option(help="Routes to drive at once.")] = 1,
    ray: o.Ray = None,
    restart: o.Restart = False,
    json: o.Json = False,
) -> None:
    """Score an agent in closed loop. Running it again after an interruption resumes."""
    result = run(
        json,
        drivewm.drive,
        agent,
        routes,
        out=out,
        model=model,
        sim=sim,
        host=host,
        port=port,
        maps=maps,
        towns=o.names(towns),
        hazard_every=hazard_every,
        rules=rules,
        track=track,
        deadline_ms=deadline_ms,
        video=video,
        compare=compare or (),
        limit=limit,
        config=config,
        overrides=overrides or (),
        seed=seed,
        device=device,
        workers=workers,
        ray=ray,
        isolate=":" in agent,
        restart=restart,
    )
    _require(result, fail_under)


@app.command()
def compare(
    drives: Annotated[list[Path], Argument(help="Folders that `drive` wrote. Seeds of one agent are pooled.")],
    out: o.Out = Path("out/compare"),
    json: o.Json = False,
) -> None:
    """Show drives of the same routes side by side, with paired differences from the first."""
    run(json, drivewm.compare, drives, out=out)


@app.command()
def score(
    file: Path,
    rules: Annotated[str | None, Option(help=f"{o.RULES_HELP} Default: the file's own, where it tells.")] = None,
    fail_under: o.FailUnder = None,
    json: o.Json = False,
) -> None:
    """Score a Leaderboard results file anew from its infractions."""
    _require(run(json, drivewm.score, file, rules=rules), fail_under)


@app.command()
def serve(
    port: Annotated[int, Option(help="For calls. Sensors stream from the next one.")] = 2000,
    maps: o.Maps = None,
    town: Annotated[str | None, Option(help="To start with. Default: the first in --maps, or gen-0.")] = None,
    host: Annotated[str, Option(help="To listen on. Whoever can reach it controls the simulation.")] = "127.0.0.1",
    version: Annotated[str, Option(help="Of the clients: 0.9.15 or 0.9.16.")] = "0.9.16",
) -> None:
    """Run the embedded simulator behind CARLA's protocol, for CARLA's own Python client."""
    drivewm.serve(port=port, maps=maps, town=town, host=host, version=version)


@app.command()
def doctor(
    overrides: o.Overrides = None,
    model: o.Model = None,
    host: o.Host = None,
    port: o.Port = None,
    conformance: Annotated[
        bool, Option("--conformance", help="Also drive a car on the server, to test it.")
    ] = False,
    config: o.Config = "tiny",
    json: o.Json = False,
) -> None:
    """Check the installation, and a CARLA server if one is named. Exits with 1 on a problem."""
    options = {"model": model, "host": host, "port": port, "conformance": conformance, "config": config}
    if not run(json, drivewm.doctor, overrides=overrides or (), **options)["ok"]:
        raise typer.Exit(1)


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # a name that a Windows pipe cannot encode must not lose the result
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(standalone_mode=False))
    except (InputError, OSError) as error:
        message = str(error)
    except Exception as error:
        if not hasattr(error, "format_message"):  # usage errors, whose class moves between typer's releases
            raise
        message = error.format_message()
    print(message if message.startswith("Usage") else f"drivewm: {message}", file=sys.stderr)
    sys.exit(2)
