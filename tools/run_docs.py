"""Run the manual's examples, each page in a folder of its own: python tools/run_docs.py [PAGE...]

Commands run as they are written, with options added that make them short, and with samples in place of /data.
A block after `<!-- not run: REASON -->` is left out.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.real_data import DATA

import drivewm
from drivewm.api.config import SHIPPED
from drivewm.cli.main import app
from drivewm.training.config import STAGES

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(<!-- not run: .*-->\n+)?```(sh|python|yaml)\n((?s:.*?))```")
FILES = {"maps": DATA / "maps", "longest6.xml": DATA / "routes" / "lb1_longest6.xml"}
FEW = " ".join(f"train.{stage}.{key}=2" for stage in STAGES for key in ("batch", "held_out"))
SHORTER = {
    "collect": "--limit 2 --workers 1 collect.longest_s=8",
    "train": f"--steps 2 paths.clips=4 fine_tune.episodes=2 collect.longest_s=4 mdn-rnn.generations=2 {FEW}",
    "generate": "--frames 2",
    "drive": "--limit 1 --fail-under 0",
    "eval lidar": f"--steps 1 --seeds 1 --fractions 1 --mode probe {FEW}",
    "eval world": "--samples 1 --parts forecast --workers 1 collect.longest_s=8",
    "scenarios search": "--episodes 2 --no-shrink --workers 1",
    "scenarios gallery": "--limit 1 --workers 1",
    "scenarios branch": "--futures 1 --frames 2",
    "scenarios mine": "--top 1 --workers 1",
}


def _shell(code: str) -> None:
    """bash works out the loops and the quoting. The commands run here, which saves importing torch for each."""
    listed = subprocess.run(
        ["bash", "-euc", 'drivewm() { echo "${@@Q}"; }\n' + code], capture_output=True, text=True
    )
    assert not listed.returncode, listed.stderr
    for line in listed.stdout.splitlines():
        command = " ".join(shlex.split(line))
        print(f"$ drivewm {command}", flush=True)
        extra = next((options for start, options in SHORTER.items() if command.startswith(start)), "")
        with contextlib.redirect_stdout(io.StringIO()):
            assert not app([*shlex.split(line), *extra.split()], standalone_mode=False)


def _run_page(page: Path, logs: Path, samples: dict[str, Path]) -> None:
    text = page.read_text(encoding="utf-8")
    for name, sample in FILES.items():
        Path(name).symlink_to(sample)
    Path("plan.csv").write_text("speed,curvature\n5,0\n5,0.05\n")
    if "--out logs/train" not in text:
        Path("logs").mkdir()
        Path("logs/train").symlink_to(logs)
    if "--out runs/mine" not in text:
        shutil.copytree(SHIPPED.folder, "runs/mine")
    blocks = [(language, code) for skipped, language, code in BLOCK.findall(text) if not skipped]
    for _, code in blocks:
        if named := re.match(r"# ([\w-]+\.(?:py|yaml))\n", code):
            Path(named[1]).write_text(code)
    for language, code in blocks:
        for path, sample in samples.items():
            code = code.replace(path, str(sample))
        if language == "sh":
            _shell(code)
        elif language == "python":
            Path("example.py").write_text(code)
            subprocess.run([sys.executable, "example.py"], check=True)
        elif not code.startswith("#") and page.parent.name == "docs":
            Path("config.yaml").write_text(code)
            drivewm.inspect("config.yaml")


def main() -> None:
    every = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("datasets/*.md"))]
    pages = [Path(name).resolve() for name in sys.argv[1:]] or every
    with tempfile.TemporaryDirectory() as scratch:
        logs = Path(scratch) / "logs"
        drivewm.collect(logs, limit=2, overrides=["collect.longest_s=8"])
        samples = {"/data/nuscenes": Path(scratch) / "nuscenes", "/data/kitti": DATA / "kitti_tracking"}
        samples["/data/dashcam"] = DATA / "dashcam"
        drivewm.export_nuscenes(samples["/data/nuscenes"], data=logs)  # the real sample is too short for a clip
        for page in pages:
            print(f"{page.name}", flush=True)
            os.chdir(tempfile.mkdtemp(dir=scratch))
            _run_page(page, logs, samples)
        os.chdir(ROOT)


if __name__ == "__main__":
    main()
