import copy
import io
import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation
from streets import HEIGHT, scan, street

from drivewm import InputError, open_data
from drivewm.core.geometry import pose
from drivewm.core.rig import OPTICAL_FROM_CAMERA
from drivewm.data.bags.messages import records_of

rosbag1, rosbag2, typesys = (pytest.importorskip(f"rosbags.{name}") for name in ("rosbag1", "rosbag2", "typesys"))
START_S = 1_700_000_000


class Recorder:
    """Collects messages, and writes them as a ROS 1 bag or as a ROS 2 bag of either storage."""

    def __init__(self, kind="mcap"):
        self.kind, self.ros1, self.messages = kind, kind == "bag", []
        self.store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC if self.ros1 else typesys.Stores.ROS2_JAZZY)
        if self.ros1:
            text = "geometry_msgs/TransformStamped[] transforms"
            self.store.register(typesys.get_types_from_msg(text, "tf2_msgs/msg/TFMessage"))

    def make(self, name, *fields):
        return next(kind for key, kind in self.store.types.items() if key.endswith(f"/{name}"))(*fields)

    def header(self, seconds, frame):
        stamp = self.make("Time", START_S, round(seconds * 1e9))
        return self.make("Header", *[0] * self.ros1, stamp, frame)

    def add(self, topic, seconds, name, *fields):
        """It is recorded with a delay that varies."""
        recorded = START_S * 10**9 + round((seconds + 0.2 + 0.03 * math.sin(40 * seconds)) * 1e9)
        self.messages.append((recorded, topic, self.make(name, *fields)))

    def placement(self, matrix, kind):
        turn = self.make("Quaternion", *Rotation.from_matrix(matrix[:3, :3]).as_quat())
        return self.make(kind, self.make("Point" if kind == "Pose" else "Vector3", *matrix[:3, 3]), turn)

    def clouds(self, cloud, topic="/points", frame="lidar"):
        fields = [
            self.make("PointField", name, 4 * at, 7, 1) for at, name in enumerate(["x", "y", "z", "intensity"])
        ]
        for seconds in (0, 0.05, 0.1):
            data = np.frombuffer(cloud.tobytes(), "u1")
            layout = 1, len(cloud), fields, False, 16, len(data)
            self.add(topic, seconds, "PointCloud2", self.header(seconds, frame), *layout, data, True)

    def link(self, topic, seconds, parent, child, matrix):
        link = self.make(
            "TransformStamped", self.header(seconds, parent), child, self.placement(matrix, "Transform")
        )
        self.add(topic, seconds, "TFMessage", [link])

    def write(self, folder):
        path = folder / ("drive.bag" if self.ros1 else "drive")
        plugin = rosbag2.StoragePlugin.MCAP if self.kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        serialize = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        with (
            rosbag1.Writer(path) if self.ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin) as writer
        ):
            kinds = {topic: message.__msgtype__ for _, topic, message in self.messages}
            connections = {
                topic: writer.add_connection(topic, kinds[topic], typestore=self.store) for topic in kinds
            }
            for recorded, topic, message in sorted(self.messages, key=lambda each: each[0]):
                writer.write(connections[topic], recorded, serialize(message, kinds[topic]))
        return path


@pytest.mark.parametrize("kind", ["bag", "mcap", "db3"])
def test_a_bag_gives_scans_poses_and_pictures(tmp_path, kind):
    bag, base_from_lidar = Recorder(kind), pose(1, 0, HEIGHT - 0.5, yaw=math.pi / 2)
    bag.clouds(scan(mount=pose(z=0.5) @ base_from_lidar))
    bag.link("/tf_static", 0, "base_link", "/lidar", base_from_lidar)
    bag.link("/tf_static", 0, "base_link", "optical", pose(2, 0, 1) @ OPTICAL_FROM_CAMERA.T)
    for seconds in (0, 0.2):
        bag.link("/tf", seconds, "odom", "base_link", pose(10 * seconds, 0, 0.5, yaw=seconds))
    lens = np.zeros(5), np.array([8.0, 0, 7.5, 0, 8, 3.5, 0, 0, 1]), np.eye(3).ravel(), np.zeros(12)
    whole = bag.make("RegionOfInterest", 0, 0, 0, 0, False)
    bag.add("/front/camera_info", 0, "CameraInfo", bag.header(0, "optical"), 8, 16, "", *lens, 0, 0, whole)
    for number in range(3):
        seconds, pixels = number / 20 + 0.01, np.full((8, 16, 3), (number, 9, 200), "u1")
        header, stored = bag.header(seconds, "optical"), io.BytesIO()
        if kind == "mcap":
            Image.fromarray(pixels).save(stored, "png")
            data = np.frombuffer(stored.getvalue(), "u1")
            bag.add("/front/image_raw/compressed", seconds, "CompressedImage", header, "png", data)
        else:
            bag.add("/front/image_raw", seconds, "Image", header, 8, 16, "bgr8", 0, 48, pixels[..., ::-1].ravel())
    bag.write(tmp_path)

    data = open_data(tmp_path)
    log = copy.deepcopy(data.logs[0])
    assert (data.format, len(data.logs), log.rig.rate_hz, log.guesses()["poses"]) == ("rosbag", 1, 20, "/tf")
    assert log.times == pytest.approx([0, 0.05, 0.1]) and np.allclose(log.points(2), street(), atol=0.01)
    assert np.allclose(log.world_from_ego[2], pose(1, yaw=0.1), atol=0.01)
    assert [log.image(index, "front")[0, 0].tolist() for index in (2, 0)] == [[2, 9, 200], [0, 9, 200]]
    (camera,) = log.rig.cameras
    assert camera.fov == pytest.approx(math.pi / 2)
    assert np.allclose(camera.mount.ego_from_sensor, pose(2, 0, 1.5), atol=0.01)


def test_a_pose_topic_serves_without_a_tree_and_scans_outside_it_are_missing(tmp_path):
    bag = Recorder()
    bag.clouds(scan())
    for seconds in (0.14, 0.2):
        place = bag.placement(pose(10 * seconds), "Pose")
        bag.add("/pose", seconds, "PoseStamped", bag.header(seconds, "map"), place)
    (log,) = open_data(next(bag.write(tmp_path).glob("*.mcap"))).logs
    assert (len(log), log.missing_frames, log.world_from_ego[0, 0, 3]) == pytest.approx((2, 1, 1.4))


def test_one_of_several_topics_must_be_named(tmp_path):
    bag = Recorder("bag")
    bag.clouds(scan(90), "/left")
    bag.clouds(scan(99), "/right")
    path = bag.write(tmp_path)
    with pytest.raises(InputError, match="point clouds on /left, /right; name one with `lidar:`"):
        open_data(path)
    (tmp_path / "scans.yaml").write_text("lidar: right")
    assert len(open_data(path).logs[0].points(1)) == 99
    path.write_bytes(path.read_bytes()[:6000])
    with pytest.raises(InputError, match=r"drive\.bag"):
        open_data(path)


def test_clouds_in_the_worlds_frame_are_refused(tmp_path):
    bag = Recorder()
    bag.clouds(scan(), frame="map")
    for seconds in (0, 0.2):
        bag.link("/tf", seconds, "map", "base_link", pose(seconds))
    with pytest.raises(InputError, match="in the fixed frame 'map'"):
        open_data(bag.write(tmp_path))


@given(
    st.permutations("xyz"), st.integers(0, 5), st.integers(0, 5), st.booleans(), st.sampled_from([(7, 4), (8, 8)])
)
def test_points_are_found_however_a_cloud_is_padded(order, point_padding, row_padding, big_endian, kind):
    (code, size), values = kind, np.arange(18.0).reshape(2, 3, 3)
    packed = values.astype(f"{'<>'[big_endian]}f{size}")
    rows = (
        b"".join(point.tobytes() + bytes(point_padding) for point in row) + bytes(row_padding) for row in packed
    )
    data = b"".join(rows)
    cloud = SimpleNamespace(
        fields=[SimpleNamespace(name=name, offset=at * size, datatype=code) for at, name in enumerate(order)],
        height=2,
        width=3,
        is_bigendian=big_endian,
        point_step=3 * size + point_padding,
        row_step=len(data) // 2,
        data=np.frombuffer(data, "u1"),
    )
    assert np.array_equal(records_of(cloud)["y"], values[..., order.index("y")])
