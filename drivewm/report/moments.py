"""Moments of logs, for a gallery."""

from pathlib import Path

from drivewm.core.geometry import Array
from drivewm.data.clips import frames_at_rate
from drivewm.report.gallery import Clip
from drivewm.report.pictures import panel
from drivewm.report.replay import scan_from_above
from drivewm.report.video import write_video
from drivewm.scenarios.mining import Moment

BEFORE_S, AFTER_S, FASTEST_HZ = 2.0, 3.0, 5.0


def film_moment(moment: Moment, video: Path) -> Clip:
    score, log, frame = moment
    since, rate = log.times - log.times[frame], min(log.rig.rate_hz, FASTEST_HZ)

    def picture(index: int) -> Array:
        cameras = [log.image(index, camera.name) for camera in log.rig.cameras[:1]]
        return panel(cameras, [scan_from_above(log.points(index))], f"{since[index]:+.1f} s")

    if not video.exists():
        shown = [n for n in frames_at_rate(log.times, 1 / rate).tolist() if -BEFORE_S <= since[n] <= AFTER_S]
        write_video(video, map(picture, shown or [frame]), rate)
    seen = log.situation(frame)
    return Clip(
        video, f"{log.name}:{frame}", log.caption(frame), [seen.event], " ".join(seen.weather), max(score, 0)
    )
