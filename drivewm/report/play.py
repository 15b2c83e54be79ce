"""The page and the server of `drivewm play`. It listens on loopback, and answers only its own page."""

import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from typing import Any, Literal

from PIL import Image
from pydantic import Field

from drivewm.core.errors import InputError, reading
from drivewm.core.settings import Settings
from drivewm.report.page import render
from drivewm.report.pictures import panel, top_down
from drivewm.world.joyride import Joyride

LOOPBACK = "127.0.0.1"
MOST_BYTES, LONGEST_TEXT = 4096, 300


class Step(Settings):
    keys: tuple[Literal["up", "down", "left", "right"], ...] = ()
    text: str = Field("", max_length=LONGEST_TEXT)
    restart: bool = False


class PlayServer(ThreadingHTTPServer):
    def __init__(self, ride: Joyride, text: str, port: int) -> None:
        with reading(f"--port {port}"):
            super().__init__((LOOPBACK, port), _Handler)
        self.ride, self._turn = ride, threading.Lock()
        self.page = render("play.html", text=text, longest=LONGEST_TEXT, step_s=ride.model.step_s).encode()
        self.url = f"http://{LOOPBACK}:{self.server_port}/"

    def picture(self, step: Step) -> bytes:
        ride, buffer = self.ride, BytesIO()
        with self._turn:
            if step.restart:
                ride.restart()
            time, cameras, maps = ride.step(step.keys, step.text)
            caption = f"{time:.1f} s, {ride.speed:.1f} m/s"
        from_above = [top_down(maps, ride.model.perception.grid)] if maps.size else []
        Image.fromarray(panel(cameras, from_above, caption)).save(buffer, "jpeg", quality=90)
        return buffer.getvalue()


class _Handler(BaseHTTPRequestHandler):
    server: PlayServer
    timeout = 10

    def _answer(self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)

    def _refused(self, path: str) -> bool:
        """Another site's page can make a browser call loopback too, under its own origin or its own host name."""
        host = self.headers.get("Host", "")
        own = host.partition(":")[0] in (LOOPBACK, "localhost")
        if not own or self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            self._answer(HTTPStatus.FORBIDDEN)
        elif self.path != path:
            self._answer(HTTPStatus.NOT_FOUND)
        else:
            return False
        return True

    def do_GET(self) -> None:
        if not self._refused("/"):
            self._answer(HTTPStatus.OK, self.server.page, "text/html; charset=utf-8")

    def do_POST(self) -> None:
        if self._refused("/step"):
            return
        try:
            with reading("request"):
                if not 0 <= (length := int(self.headers.get("Content-Length", ""))) <= MOST_BYTES:
                    raise ValueError(f"the limit is {MOST_BYTES} bytes")
                step = Step.model_validate_json(self.rfile.read(length))
            self._answer(HTTPStatus.OK, self.server.picture(step), "image/jpeg")
        except InputError as error:
            self._answer(HTTPStatus.BAD_REQUEST, str(error).encode())
        except ConnectionError:  # the tab was closed
            pass

    def log_message(self, *_: Any) -> None:
        """Several requests a second would bury all else."""
