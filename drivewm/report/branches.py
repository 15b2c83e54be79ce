"""Imagined futures above what really happened."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.report.pictures import panel, top_down
from drivewm.world.film import Still
from drivewm.world.perception import Perception


def as_seen(perception: Perception, frame: Frame, caption: str) -> Array:
    maps = perception.perceive(perception.read([frame])).maps[0].cpu().numpy()
    from_above = [top_down(maps, perception.grid)] if perception.rig.lidar else []
    return panel(list(frame.images.values()), from_above, caption)


def above(
    stills: Iterable[Still], happened: Sequence[Array], perception: Perception, told: str, upsample: int
) -> Iterator[Array]:
    """`happened` has a picture for each of the model's steps from the first still on, until the log ends."""
    for number, (time, cameras, maps) in enumerate(stills):
        caption = f"imagined +{time:.1f} s | {told}" if time > 0 else "observed"
        imagined, step = panel(cameras, [top_down(maps, perception.grid)], caption), number // upsample
        yield np.vstack([imagined, happened[step] if step < len(happened) else np.zeros_like(imagined)])
