"""Runs commands on a one-node Ray cluster, and kills a worker in each. Only for a network namespace of its own."""

import fcntl
import json
import os
import secrets
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import drivewm

ADDRESS, SET_FLAGS, UP = "127.0.0.1:6399", 0x8914, 0x41


def kill_a_worker(killed):
    while not killed:
        time.sleep(0.05)
        for title in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if not killed and title.read_bytes().startswith(b"ray::_in_folder"):
                    time.sleep(0.1)
                    os.kill(int(title.parent.name), signal.SIGKILL)
                    killed.append(title)


def main():
    with socket.socket() as probe:
        fcntl.ioctl(probe, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert os.getpid() == 1 and not routes, "Ray probes outside addresses as it starts"
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    head = [
        "--head",
        "--node-ip-address=127.0.0.1",
        "--port=6399",
        "--num-cpus=2",
        "--object-store-memory=100000000",
    ]
    ray = [
        sys.executable,
        "-m",
        "ray.scripts.scripts",
        "start",
        "--include-dashboard=false",
        "--disable-usage-stats",
    ]
    subprocess.run([*ray, *head], check=True, stdout=sys.stderr, cwd="/")
    for name, options in json.loads(sys.argv[1]):
        killed = []
        threading.Thread(target=kill_a_worker, args=(killed,), daemon=True).start()
        getattr(drivewm, name)(**options, out=name, ray=ADDRESS)
        assert killed, f"{name} used no worker"


if __name__ == "__main__":
    main()
