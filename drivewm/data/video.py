"""A video file's frames by number: the same picture for the same number, in whatever order they are asked for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array
from drivewm.data.cache import remembered, state_of

PACKET = np.dtype([("pts", "f8"), ("dts", "f8"), ("place", "i8"), ("size", "i8"), ("key", "?"), ("shown", "?")])
BARE_STREAMS = ("h264", "hevc")  # with no container, and so no timestamps and no seeking
DECODE_AHEAD = 30  # frames; further than this, seeking is quicker


def _packets_of(container: Any) -> Iterator[Any]:
    return (packet for packet in container.demux(container.streams.video[0]) if packet.size)


def _identity(packet: Any) -> tuple[int, int]:
    return -1 if packet.pos is None else packet.pos, packet.size


class Video:
    """Packets are numbered in the order of the file, and each frame is known by the number of its packet.

    Timestamps would not do: a bare stream has none, and with B-frames those of an AVI belong to other frames.
    """

    def __init__(self, path: Path) -> None:
        import av

        self.path = path
        with reading(path, av.FFmpegError), av.open(str(path)) as container:
            if not container.streams.video:
                raise ValueError("has no video stream")
            stream, self._bare = container.streams.video[0], container.format.name in BARE_STREAMS
            rows = [(p.pts, p.dts, *_identity(p), p.is_keyframe, not p.is_discard) for p in _packets_of(container)]
            self._packets = packets = np.array(rows, PACKET)
            rate = stream.codec_context.framerate if self._bare else stream.average_rate
            self.stated_rate_hz, self.stated_frames = float(rate) if rate else None, stream.frames
            # Recordings that were joined end to end start their clock again.
            timed = np.isfinite(packets["pts"]).all() and not (np.diff(packets["dts"]) < 0).any()
            in_order = (np.diff(packets["pts"]) > 0).all()
            if not timed or (in_order and stream.codec_context.has_b_frames):
                self._order = remembered("videos", state_of([path]), self._decode_order)["order"]
            else:
                self._order = self._stamped_order()
            if not len(self._order):
                raise ValueError("has no frame that can be decoded")
            stamps = np.sort(packets["pts"][self._order])
            self.times = (stamps - stamps[0]) * float(stream.time_base or 1) if timed else None
        self.stored_frames = len(packets)
        self._keyframes = np.flatnonzero(packets["key"][self._order])

    def _stamped_order(self) -> Array:
        """What comes before the first keyframe, as in a recording that was cut, cannot be decoded."""
        packets, first = self._packets, int(self._packets["key"].argmax()) if len(self._packets) else 0
        order = packets["pts"].argsort(kind="stable")
        return order[
            packets["shown"][order] & (order >= first) & (packets["pts"][order] >= packets["pts"][first:][:1])
        ]

    def _decode_order(self) -> dict[str, Array]:
        return {"order": np.array([frame.pts for frame in self._decode(0)], int)}

    def __len__(self) -> int:
        return len(self._order)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reader"}

    def _packets_from(self, container: Any, start: int) -> Iterator[Any]:
        import av

        if self._bare:
            with self.path.open("rb") as file:
                for place, size in self._packets[["place", "size"]][start:]:
                    file.seek(place)
                    yield av.Packet(file.read(size))
            return
        wanted = self._packets[start]
        shared = (self._packets["place"][max(start - 1, 0) : start + 2] == wanted["place"]).sum() > 1

        def is_earlier(packet: Any) -> bool:
            """Small packets can share a place in the file, and then their timestamps tell them apart."""
            place = _identity(packet)[0]
            return place < wanted["place"] or (shared and place == wanted["place"] and packet.pts != wanted["pts"])

        if start and wanted["place"] >= 0:
            # Some containers land a little late, so a seek may have to aim at an earlier packet.
            for aim in self._packets[[start, max(start - DECODE_AHEAD, 0)]]:
                container.seek(
                    int(np.nan_to_num(np.fmin(aim["pts"], aim["dts"]))), stream=container.streams.video[0]
                )
                packets = dropwhile(is_earlier, _packets_of(container))
                if (first := next(packets, None)) and _identity(first) == (wanted["place"], wanted["size"]):
                    yield from chain([first], packets)
                    return
        with av.open(str(self.path)) as afresh:
            yield from islice(_packets_of(afresh), start, None)

    def _decode(self, start: int) -> Iterator[Any]:
        """The frames from packet `start` on, in the order of showing. Each has its packet's number as `pts`."""
        import av

        with av.open(str(self.path)) as container:
            decoder = container.streams.video[0].codec_context
            for number, packet in enumerate(self._packets_from(container, start), start):
                packet.pts, packet.dts = number, None
                with suppress(av.InvalidDataError):  # its frame is then missed, and named if it is asked for
                    yield from decoder.decode(packet)
            yield from decoder.decode(None)

    def _attempts(self, index: int) -> Iterator[Iterator[Any]]:
        """Runs of frames that should hold this one, the cheapest first."""
        process, last, frames = getattr(self, "_reader", (None, 0, iter(())))
        if process == os.getpid() and 0 < index - last <= DECODE_AHEAD:  # a forked worker must not share the file
            yield frames
        # A keyframe that only begins a gradual refresh does not give whole pictures at once.
        for keyframe in self._keyframes[: self._keyframes.searchsorted(index, side="right")][:-3:-1]:
            yield self._decode(int(self._order[keyframe]))
        yield self._decode(0)

    def __getitem__(self, index: int) -> Array:
        """(H, W, 3) RGB, turned as a player would."""
        import av

        index = range(len(self))[index]
        later = set(self._order[index + 1 : index + DECODE_AHEAD].tolist())
        with reading(f"{self.path}, frame {index}", av.FFmpegError):
            for frames in self._attempts(index):
                frame = next(
                    (each for each in frames if each.pts == self._order[index] or each.pts in later), None
                )
                if frame is not None and frame.pts == self._order[index]:
                    self._reader = os.getpid(), index, frames
                    return np.ascontiguousarray(
                        np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                    )
        raise InputError(f"{self.path}, frame {index}: cannot be decoded")
