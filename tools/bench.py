"""Time drivewm against the best peer that runs here: python tools/bench.py NAME [--json]

`ratio` is the peer's time over ours. Both sides run in turn, in one process.
"""

import argparse
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import environments

from drivewm.cli.output import show, stdout_reserved
from drivewm.core.errors import InputError

BENCHMARKS = (
    "sensors",
    "traffic",
    "realtime",
    "sparse",
    "jepa",
    "rollout",
    "bridge",
    "nuscenes_index",
    "search",
    "play",
    "all",
)
NEEDING = {"sparse": "spconv", "bridge": "carla"}  # these have no builds for the main environment's Python


def _move_to_second_environment(parser: argparse.ArgumentParser, library: str) -> None:
    if Path(sys.prefix) == environments.SECOND:
        parser.exit(2, f"{library} has no build for this machine\n")
    if not (python := environments.second_environment()):
        parser.exit(2, f"this benchmark needs {library}, and {environments.how_to_get('3.12')}\n")
    environments.run_again_in(python)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if (library := NEEDING.get(arguments.name)) and not find_spec(library):
        _move_to_second_environment(parser, library)
    try:
        with stdout_reserved():
            result = import_module(f"benchmarks.{arguments.name}").run()
    except ModuleNotFoundError as error:
        parser.exit(2, f'{error.name} is not installed; run pip install -e ".[peers]"\n')
    except InputError as error:
        parser.exit(2, f"{error}\n")
    show(result, arguments.json)


if __name__ == "__main__":
    main()
