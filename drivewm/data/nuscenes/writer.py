"""Writing any logs as a data set that the nuScenes devkit opens."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from drivewm.core.boxes import box_poses, points_in_boxes
from drivewm.core.files import write_json
from drivewm.core.geometry import Array, move_cloud, pose
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.core.rig import OPTICAL_FROM_CAMERA, Camera
from drivewm.data.nuscenes.names import CATEGORIES, detection_name
from drivewm.data.nuscenes.tables import LIDAR

VERSION = "v1.0-drivewm"
TABLES = (
    *("attribute", "calibrated_sensor", "category", "ego_pose", "instance", "log", "map"),
    *("sample", "sample_annotation", "sample_data", "scene", "sensor", "visibility"),
)
KEYFRAME_S = 0.5
EPOCH_US = 1_500_000_000_000_000
type Row = dict[str, Any]


def _token(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def placement(transform: Array) -> Row:
    x, y, z, w = Rotation.from_matrix(transform[:3, :3]).as_quat().tolist()
    return {"translation": transform[:3, 3].tolist(), "rotation": [w, x, y, z]}


def box_rows(boxes: Array, world_from_ego: Array) -> list[Row]:
    """Placements and sizes in the world, as nuScenes writes them."""
    rows = zip(world_from_ego @ box_poses(boxes), boxes["size"].tolist())
    return [placement(where) | {"size": [width, length, height]} for where, (length, width, height) in rows]


def _chain(rows: Sequence[Row]) -> None:
    for row in rows:
        row.update(prev="", next="")
    for before, after in pairwise(rows):
        before["next"], after["prev"] = after["token"], before["token"]


def _keyframes(log: Log) -> list[int]:
    chosen: list[int] = []
    for index in log.labelled().tolist() or range(len(log)):
        if not chosen or log.times[index] - log.times[chosen[-1]] > 0.85 * KEYFRAME_S:
            chosen.append(index)
    return chosen


def _channel(camera: Camera) -> str:
    return f"CAM_{camera.name.upper()}"


def _ego_poses(log: Log, index: int) -> dict[str, Array]:
    """`world_from_ego` at the moment when each channel of a frame fired."""
    poses = {LIDAR: log.world_from_ego[index]}
    for camera in log.rig.cameras:
        world_from_camera = poses[LIDAR] @ log.camera(index, camera.name).mount.ego_from_sensor
        poses[_channel(camera)] = world_from_camera @ np.linalg.inv(camera.mount.ego_from_sensor)
    return poses


class _Writer:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.tables: dict[str, dict[str, Row]] = {name: {} for name in TABLES}

    def add(self, table: str, key: object, **fields: Any) -> Row:
        token = _token(table, key)
        return self.tables[table].setdefault(token, {"token": token, **fields})

    def scene(self, log: Log, name: str, start_us: int) -> None:
        keyframes, stamps = (
            _keyframes(log),
            (start_us + 1e6 * (log.times - log.times[0])).round().astype(int).tolist(),
        )
        trip = self.add("log", name, logfile=log.name, vehicle="", date_captured="", location="drivewm")
        scene = self.add(
            "scene",
            name,
            name=name,
            description=log.caption(0),
            log_token=trip["token"],
            nbr_samples=len(keyframes),
        )
        samples = [
            self.add("sample", (name, index), timestamp=stamps[index], scene_token=scene["token"])
            for index in keyframes
        ]
        scene.update(first_sample_token=samples[0]["token"], last_sample_token=samples[-1]["token"])
        chains: dict[str, list[Row]] = defaultdict(list, samples=samples)
        for index in range(len(log)):
            sample = samples[min(int(np.searchsorted(keyframes, index)), len(samples) - 1)]
            shot = {
                "timestamp": stamps[index],
                "sample_token": sample["token"],
                "is_key_frame": index in keyframes,
            }
            poses = _ego_poses(log, index)
            for channel, fields in self._sensor_files(log, index, name, shot).items():
                where = placement(poses[channel])
                ego = self.add("ego_pose", (name, channel, index), timestamp=stamps[index], **where)
                chains[channel].append(
                    self.add("sample_data", (name, channel, index), ego_pose_token=ego["token"], **shot, **fields)
                )
            if index in keyframes and (boxes := log.boxes(index)) is not None:
                for row in self._annotations(log, index, boxes, name, sample):
                    chains[row["instance_token"]].append(row)
        for key, rows in chains.items():
            _chain(rows)
            if instance := self.tables["instance"].get(key):
                instance.update(
                    nbr_annotations=len(rows),
                    first_annotation_token=rows[0]["token"],
                    last_annotation_token=rows[-1]["token"],
                )

    def _sensor_files(self, log: Log, index: int, scene: str, shot: Row) -> dict[str, Row]:
        def describe(
            channel: str, suffix: str, ego_from_sensor: Array, lens: list[Any], size: tuple[int, int]
        ) -> Path:
            sensor = self.add("sensor", channel, channel=channel, modality="camera" if lens else "lidar")
            fitted = self.add(
                "calibrated_sensor",
                (scene, channel),
                sensor_token=sensor["token"],
                camera_intrinsic=lens,
                **placement(ego_from_sensor),
            )
            folder = "samples" if shot["is_key_frame"] else "sweeps"
            name = f"{folder}/{channel}/{scene}__{channel}__{shot['timestamp']}.{suffix}"
            rows[channel] = {
                "calibrated_sensor_token": fitted["token"],
                "filename": name,
                "fileformat": suffix[:3],
                "width": size[0],
                "height": size[1],
            }
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            return self.root / name

        rows: dict[str, Row] = {}
        assert log.rig.lidar
        mount = log.rig.lidar.mount
        ego_from_lidar = pose(mount.x, mount.y, mount.z, yaw=-math.pi / 2)  # x right, y forward
        points = move_cloud(np.linalg.inv(ego_from_lidar), log.points(index)) * np.array(
            [1, 1, 1, 255], np.float32
        )
        np.pad(points, ((0, 0), (0, 1))).astype("<f4").tofile(
            describe(LIDAR, "pcd.bin", ego_from_lidar, [], (0, 0))
        )
        for camera in log.rig.cameras:
            (across, down), focal, image = (
                camera.principal_point,
                camera.focal_length,
                Image.fromarray(log.image(index, camera.name)),
            )
            lens = [[focal, 0, across - 0.5], [0, focal, down - 0.5], [0, 0, 1]]
            ego_from_optical = camera.mount.ego_from_sensor @ OPTICAL_FROM_CAMERA.T
            image.save(describe(_channel(camera), "jpg", ego_from_optical, lens, image.size), quality=95)
        return rows

    def _annotations(self, log: Log, index: int, boxes: Array, scene: str, sample: Row) -> list[Row]:
        rows, counts = [], points_in_boxes(log.points(index), boxes).tolist()
        for number, (box, where, count) in enumerate(
            zip(boxes, box_rows(boxes, log.world_from_ego[index]), counts)
        ):
            label = box["label"].decode(errors="replace")
            name = CATEGORIES.get(detection_name(label) or "", (f"other.{label}",))[0]
            category = self.add("category", name, name=name, description="")
            identity = int(box["track"]) if box["track"] >= 0 else (index, number)
            instance = self.add("instance", (scene, identity), category_token=category["token"])
            links = {
                "sample_token": sample["token"],
                "instance_token": instance["token"],
                "visibility_token": "",
                "attribute_tokens": [],
            }
            rows.append(
                self.add(
                    "sample_annotation",
                    (scene, index, number),
                    **links,
                    **where,
                    num_lidar_pts=count,
                    num_radar_pts=0,
                )
            )
        return rows


def write_nuscenes(root: Path, splits: dict[str, Sequence[Log]]) -> dict[str, int]:
    """Each split is named `drivewm_<name>` in splits.json. Returns the length of each table."""
    listed = [(split, log) for split, logs in splits.items() for log in logs]
    writer, start_us = _Writer(root), EPOCH_US
    names: dict[str, list[str]] = defaultdict(list)
    for number, (split, log) in track(enumerate(listed), "exporting", len(listed)):
        for key in (f"drivewm_{split}", "drivewm_all"):
            names[key].append(f"scene-{number:04d}")
        writer.scene(log, f"scene-{number:04d}", start_us)
        start_us += round(1e6 * (np.ptp(log.times) + 100))
    (root / "maps").mkdir(exist_ok=True)
    Image.new("L", (8, 8)).save(root / "maps/blank.png")  # the devkit insists on one
    writer.add(
        "map", "blank", category="semantic_prior", filename="maps/blank.png", log_tokens=list(writer.tables["log"])
    )
    write_json(root / VERSION / "splits.json", {name: names[name] for name in sorted(names)})
    for name, rows in writer.tables.items():
        write_json(root / VERSION / f"{name}.json", list(rows.values()))
    return {name: len(rows) for name, rows in writer.tables.items()}
