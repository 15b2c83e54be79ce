"""MP4 files that browsers play."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from drivewm.core.files import replacing
from drivewm.core.geometry import Array


def write_video(path: Path, frames: Iterable[Array], frames_per_second: float) -> None:
    """H.264, from (H, W, 3) uint8 frames of even size."""
    with replacing(path) as scratch, av.open(str(scratch), "w", options={"movflags": "faststart"}) as container:
        rate = Fraction(frames_per_second).limit_denominator(1000)
        stream = container.add_stream("libx264", rate=rate, options={"crf": "20", "preset": "veryfast"})
        for number, frame in enumerate(frames):
            if number == 0:
                stream.height, stream.width, stream.pix_fmt = frame.shape[0], frame.shape[1], "yuv420p"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
