"""Time drivewm against the best peer that runs here: python tools/bench.py NAME [--json]

`ratio` is the peer's time over ours. Both sides run in turn, in one process.
"""

import argparse
from importlib import import_module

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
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
