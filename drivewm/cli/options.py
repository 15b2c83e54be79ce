"""Options that several commands share."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Config = Annotated[str, Option(help="A preset's name, or a YAML file.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Changes to the config.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Model = Annotated[Path | None, Option(help="A run folder from `drivewm train`. Default: the shipped weights.")]
Out = Annotated[Path, Option(help="The folder to write to.")]
Data = Annotated[list[Path], Option(help="A data set, or a folder of logs. Repeat it to mix several.")]
Logs = Annotated[int | None, Option(help="Use only the first logs of each data set.")]
Maps = Annotated[Path | None, Option(help="A folder that holds <town>.xodr.")]
Towns = Annotated[str, Option(help="Only the routes in these towns, separated by commas.")]
Workers = Annotated[int | None, Option(help="Processes to run in. Default: one for each core.")]
Ray = Annotated[str | None, Option(help="Spread the work over the Ray cluster at this address.")]
Log = Annotated[str, Option(help="Which log of the data: its name, or its number from 0.")]
Scenarios = Annotated[str, Option(help="A suite, a scenario file or a route file.")]
Sim = Annotated[str, Option(help="embedded or carla.")]
Host = Annotated[str | None, Option(help="Of the CARLA server. Default: 127.0.0.1.")]
Port = Annotated[int | None, Option(help="Of the CARLA server. Default: 2000. Further workers add 4 each.")]
Restart = Annotated[bool, Option("--restart", help="Replace what an earlier run left in the folder.")]
FailUnder = Annotated[float | None, Option(help="Exit with 1 if the driving score is lower.")]
AGENTS_HELP = "planner, policy, expert, blind, a family such as dreamer, module:Class or leaderboard:FILE."
RULES_HELP = "lb1, lb2, lb2.1, bench2drive or longest6."


def cores(workers: int | None) -> int:
    if workers is not None:
        return workers
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def names(text: str) -> list[str]:
    return text.replace(",", " ").split()
