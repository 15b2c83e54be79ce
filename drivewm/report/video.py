"""MP4 files that browsers play."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av

from drivewm.core.files import replacing
from drivewm.core.geometry import Array


@contextmanager
def video_writer(path: Path, frames_per_second: float, crf: int = 20) -> Iterator[Callable[[Array], None]]:
    """H.264, from (H, W, 3) uint8 frames of even size. A higher `crf` makes a smaller, coarser file."""
    with replacing(path) as scratch:
        scratch.touch()  # a video with no frames is an empty file
        with av.open(str(scratch), "w", options={"movflags": "faststart"}) as container:
            rate = Fraction(frames_per_second).limit_denominator(1000)
            # With the macroblock tree, the same frames do not always give the same bytes.
            options = {"crf": str(crf), "preset": "veryfast", "g": "20", "threads": "1", "mbtree": "0"}
            stream = container.add_stream("libx264", rate=rate, options=options)
            encoder = stream.cctx

            def add(frame: Array) -> None:
                if not encoder.is_open:
                    encoder.height, encoder.width, encoder.pix_fmt = frame.shape[0], frame.shape[1], "yuv420p"
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))

            yield add
            if encoder.is_open:
                container.mux(stream.encode())


def write_video(path: Path, frames: Iterable[Array], frames_per_second: float) -> None:
    with video_writer(path, frames_per_second) as add:
        for frame in frames:
            add(frame)
