"""One bag: an index of what it holds, made in one pass, and its messages by number."""

import os
import weakref
from collections import defaultdict
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.errors import reading
from drivewm.core.extras import require
from drivewm.core.geometry import Array
from drivewm.data.bags import messages
from drivewm.data.cache import remembered, state_of
from drivewm.data.folders import files_in

BAG_SUFFIXES = (".bag", ".mcap", ".db3")
INDEX_VERSION = 1  # raising it discards the indices that users have cached


class _Opened:
    """An open reader, which is closed when nothing holds this any more."""

    def __init__(self, path: Path) -> None:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore

        # Before Iron, ROS 2 bags did not carry their messages' definitions.
        self.reader: Any = AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE))
        self.reader.open()
        weakref.finalize(self, self.reader.close)


@lru_cache(maxsize=32)
def _opened(path: Path, state: str, process: int) -> _Opened:
    """Opening takes long, so bags stay open. A forked worker must not share its parent's."""
    return _Opened(path)


class Bag:
    """Its index has one array for each key. A key is a kind, and the names that go with that kind:

    - "cloud" or "picture", topic, frame: (N, 2) nanoseconds at which each message was recorded and measured.
    - "lens", topic, frame: (1, 11) the intrinsic matrix, the width and the height.
    - "link", topic, parent frame, child frame: (N, 8) seconds, and the quaternion and translation at each.
    """

    def __init__(self, path: Path) -> None:
        require("rosbags", str(path))
        self.path, self.files = path, files_in(path, BAG_SUFFIXES) or [path]
        self._state = state_of(self.files)
        with reading(path, Exception):  # each storage format has its own errors
            self._index = remembered("bags", f"{self._state}-{INDEX_VERSION}", self._read_index)

    def listed(self, kind: str) -> dict[tuple[str, ...], Array]:
        """The index's arrays of one kind, by their names."""
        keys = {tuple(key.split(" ")): key for key in sorted(self._index)}
        return {names[1:]: self._index[key] for names, key in keys.items() if names[0] == kind}

    def message(self, topic: str, recorded: Array, number: int) -> Any:
        """One message of a topic, given the times at which all of them were recorded."""
        with reading(f"{self.path}, message {number} of {topic}", Exception):
            opened, time = _opened(self.path, self._state, os.getpid()), int(recorded[number])
            connections = [each for each in opened.reader.connections if each.topic == topic]
            found = opened.reader.messages(connections, start=time, stop=time + 1)
            connection, _, raw = next(islice(found, number - int(recorded.searchsorted(time)), None))
            return opened.reader.deserialize(raw, connection.msgtype)

    def _read_index(self) -> dict[str, Array]:
        opened = _opened(self.path, self._state, os.getpid())
        kinds = (messages.CLOUD, messages.LENS, *messages.PICTURES, *messages.TRANSFORMS, *messages.POSES)
        connections = [each for each in opened.reader.connections if each.msgtype in kinds]
        rows: dict[tuple[str, ...], list[Any]] = defaultdict(list)
        frames: dict[str, str] = {}  # a topic keeps the frame of its first message
        for connection, recorded, raw in opened.reader.messages(connections) if connections else ():
            topic, kind = connection.topic, connection.msgtype
            message = opened.reader.deserialize(raw, kind)
            if kind in messages.TRANSFORMS:
                for each in message.transforms:
                    place = messages.placement_of(each.transform.translation, each.transform.rotation)
                    key = "link", topic, messages.frame_of(each), each.child_frame_id.strip("/")
                    rows[key].append(((messages.stamp_of(each) or recorded) / 1e9, *place))
                continue
            frame, stamp = frames.setdefault(topic, messages.frame_of(message)), messages.stamp_of(message)
            if kind in messages.POSES:
                pose, child = getattr(message.pose, "pose", message.pose), getattr(message, "child_frame_id", "")
                place = messages.placement_of(pose.position, pose.orientation)
                rows["link", topic, frame, child.strip("/")].append(((stamp or recorded) / 1e9, *place))
            elif kind == messages.LENS:
                matrix = message.k if hasattr(message, "k") else message.K
                rows["lens", topic, frame] = [(*matrix, message.width, message.height)]
            elif kind == messages.CLOUD or messages.is_colour(message):
                rows["cloud" if kind == messages.CLOUD else "picture", topic, frame].append((recorded, stamp))
        return {" ".join(name.replace(" ", "_") for name in key): np.array(row) for key, row in rows.items()}
