"""Every command at a usual size and at ten times that: from a shell, and as a call in a running Python.

`ratio` is ten over the worst growth of a call's time, so that linear growth gives one.
"""

import io
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import drivewm
from drivewm.cli.main import app
from drivewm.core.progress import say
from drivewm.sim.maps.town import _cached_town

SCALES = (1, 10)
SHORT_LOGS = "rig.rate_hz=2 collect.longest_s=10"
ALONE = "--workers 1 --out {out}"
# {n} is the scale, and {k} twice that. The folders are made by `_prepare`.
COMMANDS = {
    "--help": "--help",
    "doctor": "doctor",
    "demo": "demo --out {out}",
    "inspect": "inspect logs{n}",
    "inspect a suite": "inspect routes{n}.json",
    "score": "score drive{n}/results.json",
    "collect": f"collect --limit {{k}} --workers 1 --out {{out}} {SHORT_LOGS}",
    "train jepa": "train jepa --data logs{n} --steps {k}0 --out {out} train.jepa.held_out=4",
    "train world": "train world --model tiny --data logs{n} --steps {k} --out {out} train.world.held_out=4",
    "generate": "generate --futures {n} --frames 4 --out {out}",
    "drive expert": "drive --agent expert --routes routes{n}.json --out {out}",
    "drive planner": "drive --routes routes{n}.json --limit {n} --out {out}",
    "compare": "compare drive{n} --out {out}",
    "eval lidar": "eval lidar --data logs{n} --mode none --out {out}",
    "eval world": "eval world --data logs{n} --parts forecast --samples {k} --out {out}",
    "export nuscenes": "export nuscenes --data logs{n} --out {out}",
    "export submission": "export submission --data nuscenes{n} --model detector --out {out}.json",
    "export openpcdet": "export openpcdet --model detector --out {out}",
    "export routes": "export routes --routes routes{n}.json --out {out}.xml",
    "export openscenario": "export openscenario --routes routes{n}.json --out {out}",
    "scenarios make": "scenarios make 'a truck cuts in' --count {n}0 --out {out}.json",
    "scenarios search": "scenarios search --agent blind --limit {n}0 --no-shrink --no-video " + ALONE,
    "scenarios gallery": "scenarios gallery --routes routes{n}.json " + ALONE,
    "scenarios branch": "scenarios branch --data logs1 --frame 8 --action left --futures {n} --out {out}",
    "scenarios mine": "scenarios mine --data logs{n} --top 4 " + ALONE,
}


def _prepare() -> None:
    for n in SCALES:
        drivewm.collect(f"logs{n}", limit=2 * n, overrides=SHORT_LOGS.split())
        drivewm.export_nuscenes(f"nuscenes{n}", data=f"logs{n}")
        drivewm.make_scenarios("a pedestrian steps out", count=2 * n, out=f"routes{n}.json")
        drivewm.drive("blind", f"routes{n}.json", out=f"drive{n}")
    for stage in ("jepa", "detector"):
        wide = ["jepa.channels=[16,32,64,64,128]"]  # as OpenPCDet needs
        drivewm.train(stage, data="logs1", out="detector", config="smoke", overrides=wide)


def _arguments(command: str, scale: int, name: str) -> list[str]:
    return shlex.split(command.format(n=scale, k=2 * scale, out=Path(tempfile.mkdtemp(dir=".")) / name))


def _from_a_shell(arguments: list[str]) -> tuple[float, int]:
    """Seconds and megabytes. A fresh process starts it, since a child inherits its parent's peak."""
    measure = (
        "import json, resource, subprocess, sys, time; started = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss\n"
        "print(json.dumps([time.perf_counter() - started, peak]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", measure, sys.executable, "-m", "drivewm", *arguments],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = json.loads(done.stdout)
    return round(seconds, 2), peak >> (20 if sys.platform == "darwin" else 10)


def _in_python(arguments: list[str]) -> float:
    _cached_town.cache_clear()  # or the smaller size would find all of its towns built
    started = time.perf_counter()
    with redirect_stdout(io.StringIO()):
        app(arguments, standalone_mode=False)
    return round(time.perf_counter() - started, 3)


def _figures(command: str) -> dict[str, Any]:
    scales = SCALES if "{n}" in command or "{k}" in command else SCALES[:1]
    _in_python(_arguments(command, 1, "warm-up"))  # imports and compiles
    calls = [_in_python(_arguments(command, scale, "call")) for scale in scales]
    seconds, megabytes = zip(*(_from_a_shell(_arguments(command, scale, "shell")) for scale in scales))
    return {"shell_s": list(seconds), "python_s": calls, "peak_mb": list(megabytes)}


def run() -> dict[str, Any]:
    """DRIVEWM_BENCH_ONLY, if set, is a pattern that picks commands."""
    figures, home = {}, Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        _prepare()
        for name in (name for name in COMMANDS if re.search(os.environ.get("DRIVEWM_BENCH_ONLY", ""), name)):
            figures[name] = _figures(COMMANDS[name])
            say(f"{name}: {figures[name]}")
        os.chdir(home)
    growth = max(each["python_s"][-1] / each["python_s"][0] for each in figures.values())
    return {"ratio": SCALES[-1] / growth, "peer": "linear growth", **figures}
