"""CARLA's two sockets: msgpack-rpc for calls, and a stream of length-prefixed messages for each sensor."""

import socket
import struct
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgpack

from drivewm.core.errors import InputError

MOST_BYTES, MOST_ITEMS = 64 << 20, 1 << 16  # in a call, and in any of its arrays
STALLED_S = 10.0  # after which a client that does not read its stream loses it
CONNECTING_S = 1.0
TCP, NO_ADDRESS = 1, 0  # with no address, the client streams from the host that it called
# The client expects these calls' errors as an optional, and any other's as a variant.
RETURN_NOTHING = {
    "apply_color_texture_to_objects",
    "apply_float_color_texture_to_objects",
    "copy_opendrive_to_file",
    "enable_gbuffers",
    "load_map_layer",
    "load_new_episode",
    "reset_all_traffic_lights",
    "set_actor_collisions",
    "set_actor_simulate_physics",
    "set_ignored_vehicles",
    "unload_map_layer",
}


class Bare(NamedTuple):
    """A result that is sent as it is."""

    value: Any


def success(value: Any) -> Any:
    return value.value if isinstance(value, Bare) else [[False]] if value is None else [[1, value]]


def failure(message: str, name: str = "") -> Any:
    return [[True if name in RETURN_NOTHING else 0, [f"drivewm serve: {message}"]]]


def listen(host: str, port: int, serve: Callable[[socket.socket], None]) -> socket.socket:
    """Each connection gets a thread, and is closed when `serve` returns or finds it broken."""
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from error

    def attend(connection: socket.socket) -> None:
        with connection, suppress(OSError, ValueError, msgpack.UnpackException):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            serve(connection)

    def accept() -> None:
        with suppress(OSError):  # the listener was closed
            while True:
                threading.Thread(target=attend, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener


def answer_calls(connection: socket.socket, call: Callable[[str, list], Any]) -> None:
    """`call` raises `InputError` to refuse. A client does not wait for some calls, so their errors come later."""
    requests = msgpack.Unpacker(max_buffer_size=MOST_BYTES, max_array_len=MOST_ITEMS, max_map_len=0)
    untold, received = "", 0
    while data := connection.recv(1 << 16):
        requests.feed(data)
        if (received := received + len(data)) > MOST_BYTES:
            return
        for request in requests:
            received = 0
            match request:
                case [0, int(number), str(name), [[bool(unawaited)], *arguments]]:
                    pass
                case _:
                    return
            try:
                if untold and not unawaited and name != "apply_batch":  # whose reply has no room for an error
                    raise InputError(f"an earlier call failed: {untold}")
                result = success(call(name, arguments))
            except InputError as error:
                untold, result = (untold or str(error)) * unawaited, failure(str(error), name)
            if not unawaited:
                connection.sendall(msgpack.packb([1, number, None, result], default=lambda value: value.tolist()))


class Streams:
    def __init__(self, host: str, port: int) -> None:
        self._changed = threading.Condition()
        self._listeners: dict[int, list[socket.socket]] = defaultdict(list)
        self._expected: Counter[int] = Counter()
        self.listener = listen(host, port, self._subscribe)

    def token(self, stream: int) -> bytes:
        return struct.pack("<IHBB16x", stream, self.listener.getsockname()[1], TCP, NO_ADDRESS)

    def expect(self, stream: int) -> None:
        with self._changed:
            self._expected[stream] += 1

    def await_expected(self) -> None:
        """A client connects in the background. Without this, a sensor's first frames would be a matter of luck."""
        with self._changed:
            self._changed.wait_for(lambda: not +self._expected, CONNECTING_S)
            self._expected.clear()

    def _subscribe(self, connection: socket.socket) -> None:
        stream = int.from_bytes(connection.recv(4, socket.MSG_WAITALL), "little")
        sender = connection.dup()
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", int(STALLED_S), 0))
        with self._changed:
            self._listeners[stream].append(sender)
            self._expected[stream] -= 1
            self._expected = +self._expected
            self._changed.notify_all()
        try:
            connection.recv(1)  # a client says nothing more, so this is its end
        finally:
            with self._changed, sender:
                self._listeners[stream].remove(sender)

    def heard(self, stream: int) -> bool:
        return bool(self._listeners.get(stream))

    def send(self, stream: int, message: bytes) -> None:
        with self._changed:
            for sender in self._listeners.get(stream, ()):
                try:
                    sender.sendall(struct.pack("<I", len(message)) + message)
                except OSError:
                    with suppress(OSError):
                        sender.shutdown(socket.SHUT_RDWR)
