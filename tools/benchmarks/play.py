"""Frames a second from the server of `drivewm play`, over HTTP, with a new prompt every 20 frames."""

import json
import threading
import time
from http.client import HTTPConnection
from typing import Any

from drivewm.api.demo import PROMPTS
from drivewm.api.play import play_server

FRAMES, WARM_UP, WANTED = 120, 5, 5.0


def run() -> dict[str, Any]:
    with play_server(port=0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        times = []
        for frame in range(WARM_UP + FRAMES):
            step = {"keys": ["left"] * (frame % 30 > 25), "text": PROMPTS[frame // 20 % len(PROMPTS)]}
            connection = HTTPConnection("127.0.0.1", server.server_port)
            connection.request("POST", "/step", json.dumps(step))
            assert connection.getresponse().read().startswith(b"\xff\xd8")
            times.append(time.perf_counter())
        server.shutdown()
    rate = FRAMES / (times[-1] - times[WARM_UP - 1])
    return {"ratio": rate / WANTED, "peer": f"{WANTED:g} frames a second", "frames_a_second": round(rate, 1)}
