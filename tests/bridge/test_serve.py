"""Ordinary CARLA scripts, with the real client, against `drivewm serve`."""

import queue
import socket

import carla
import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carla_bridge.server.calls import Calls
from carla_bridge.server.wire import MOST_BYTES


def fresh_world(port):
    client = carla.Client("127.0.0.1", port)
    client.set_timeout(60)
    world = client.load_world("Sample")
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
    return client, world, world.get_blueprint_library(), world.get_map().get_spawn_points()[0]


def ticks(world, count):
    return [world.tick() for _ in range(count)][-1]


def ahead_of(start, x, y=0.0):
    return carla.Transform(carla.Location(start.transform(carla.Location(x, y))), start.rotation)


def maps_and_time(port):
    client, world, _, start = fresh_world(port)
    assert client.get_available_maps() == ["/Game/Carla/Maps/Sample"] and world.get_map().name.endswith("Sample")
    lane = world.get_map().get_waypoint(start.location).transform
    assert (
        lane.location.distance(start.location) < 0.4
        and lane.get_forward_vector().dot(start.get_forward_vector()) > 0.99
    )
    before = world.get_snapshot().timestamp
    assert ticks(world, 20) == before.frame + 20
    assert world.get_snapshot().timestamp.elapsed_seconds == pytest.approx(before.elapsed_seconds + 1)
    world.set_weather(carla.WeatherParameters.HardRainNoon)
    assert world.get_weather().precipitation == 100
    world.get_spectator().set_transform(start)
    world.debug.draw_point(start.location)
    world.apply_settings(carla.WorldSettings())
    assert world.wait_for_tick().frame < world.wait_for_tick().frame
    assert client.reload_world().id != world.id
    with pytest.raises(RuntimeError, match="unknown town Nowhere"):
        client.load_world("Nowhere")


def vehicles_and_walkers(port):
    client, world, library, start = fresh_world(port)
    car = world.spawn_actor(library.find("vehicle.tesla.model3"), start)
    assert world.try_spawn_actor(library.filter("vehicle.*")[0], start) is None
    walker = world.spawn_actor(library.filter("walker.*")[0], ahead_of(start, 0, 30))
    walker.apply_control(carla.WalkerControl(carla.Vector3D(0, 1, 0), 1.5))
    car.apply_control(carla.VehicleControl(throttle=0.5, reverse=True))
    ticks(world, 20)
    assert (car.get_location() - start.location).dot(start.get_forward_vector()) < -0.5
    assert walker.get_velocity().y == pytest.approx(1.5) and walker.get_control().speed == 1.5
    car.apply_control(carla.VehicleControl(throttle=1, steer=0.2))
    ticks(world, 40)
    assert car.get_transform().get_forward_vector().dot(start.get_right_vector()) > 0.1
    assert car.get_angular_velocity().z > 0 and car.get_control().throttle == 1 and car.get_speed_limit() >= 29

    spawn = carla.command.SpawnActor(library.find("vehicle.audi.tt"), ahead_of(start, 40))
    driven = spawn.then(carla.command.ApplyVehicleControl(carla.command.FutureActor, carla.VehicleControl(1.0)))
    first, second = client.apply_batch_sync([driven, driven], True)
    assert not first.error and "collision at spawn position" in second.error
    assert world.tick() and world.get_actor(first.actor_id).get_velocity().length() > 0
    client.apply_batch([carla.command.DestroyActor(each) for each in (first.actor_id, walker.id)])
    assert car.destroy() and world.tick() and not world.get_actors().filter("[vw]*")


def traffic_lights(port):
    _, world, library, _ = fresh_world(port)
    world.tick()
    light = world.get_actors().filter("traffic.traffic_light")[0]
    assert light.get_opendrive_id() in {mark.id for mark in world.get_map().get_all_landmarks()}
    for each in light.get_group_traffic_lights():
        each.set_green_time(0.5), each.set_yellow_time(0.2), each.set_red_time(0.1)
    assert len({(world.tick(), light.state)[1] for _ in range(80)}) == 3
    world.freeze_all_traffic_lights(True)
    light.set_state(carla.TrafficLightState.Red)
    car = world.spawn_actor(library.find("vehicle.audi.tt"), light.get_stop_waypoints()[0].transform)
    ticks(world, 80)
    assert light.is_frozen() and car.is_at_traffic_light() and car.get_traffic_light().id == light.id
    assert car.get_traffic_light_state() == carla.TrafficLightState.Red


def sensors(port):
    _, world, library, start = fresh_world(port)
    car = world.spawn_actor(library.find("vehicle.tesla.model3"), start)
    truck = world.spawn_actor(library.find("vehicle.carlamotors.carlacola"), ahead_of(start, 15, 1))
    queues, attached = {}, []
    for name in ("rgb", "depth", "semantic_segmentation", "ray_cast", "imu", "gnss", "collision"):
        blueprint = library.filter(f"sensor.*.{name}")[0]
        settings = {"image_size_x": "160", "image_size_y": "120", "range": "50", "rotation_frequency": "20"}
        for key in filter(blueprint.has_attribute, settings):
            blueprint.set_attribute(key, settings[key])
        attached.append(world.spawn_actor(blueprint, carla.Transform(carla.Location(z=2)), attach_to=car))
        attached[-1].listen(queues.setdefault(name, queue.Queue()).put)
    frame = world.tick()
    rgb, depth, tags, lidar, imu, gnss = readings = [each.get(timeout=30) for each in list(queues.values())[:-1]]
    assert {reading.frame for reading in readings} == {frame}

    def pixels(image):
        return np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4)

    blue, _, red, _ = pixels(rgb)[2, 80]
    assert blue > red, "the sky"
    rows, columns = np.nonzero(pixels(tags)[..., 2] == int(carla.CityObjectLabel.Truck))
    assert columns.mean() > 83, "it is to the right"
    depth.convert(carla.ColorConverter.Depth)
    assert np.median(pixels(depth)[rows, columns, 0]) == int(255 * 11.8 / 1000)
    x, y, z, _ = np.frombuffer(lidar.raw_data, np.float32).reshape(-1, 4).T
    assert y[(abs(x - 11.8) < 0.3) & (z > -1.5) & (abs(y) < 3)].mean() == pytest.approx(1, abs=0.5)
    assert sum(map(lidar.get_point_count, range(lidar.channels))) == len(x)
    assert np.degrees(imu.compass) == pytest.approx((start.rotation.yaw + 90) % 360, abs=0.01)
    assert imu.accelerometer.z == pytest.approx(9.81)
    fix = world.get_map().transform_to_geolocation(attached[0].get_location())
    assert (gnss.latitude, gnss.longitude) == pytest.approx((fix.latitude, fix.longitude), abs=1e-8)

    for sensor in attached[:-1]:
        sensor.stop(), sensor.destroy()
    car.apply_control(carla.VehicleControl(throttle=1))
    ticks(world, 80)
    assert queues["collision"].get(timeout=5).other_actor.id == truck.id
    assert car.get_location().distance(truck.get_location()) > 5
    attached[-1].stop()


def refusals(port):
    _, world, library, start = fresh_world(port)
    car = world.spawn_actor(library.find("vehicle.tesla.model3"), start)
    with pytest.raises(RuntimeError, match="get_physics_control is not supported"):
        car.get_physics_control()
    car.add_impulse(carla.Vector3D(1, 0, 0))  # the client does not wait for this one
    with pytest.raises(RuntimeError, match="an earlier call failed: add_actor_impulse is not supported"):
        world.tick()
    camera = library.find("sensor.camera.rgb")
    camera.set_attribute("image_size_x", "100000")
    with pytest.raises(RuntimeError, match="pixels at most"):
        world.spawn_actor(camera, start)
    assert world.tick()


@pytest.mark.parametrize("script", [maps_and_time, vehicles_and_walkers, traffic_lights, sensors, refusals])
def test_script(script, as_client):
    as_client(script)


def call(connection, name, *arguments):
    connection.sendall(msgpack.packb([0, 7, name, [[False], *arguments]]))
    replies = msgpack.Unpacker(max_buffer_size=MOST_BYTES)
    while data := connection.recv(1 << 20):
        replies.feed(data)
        for reply in replies:
            return reply
    return None


OVERSIZED = b"\x94\x00\x01\xdb" + (MOST_BYTES + 9).to_bytes(4, "big") + bytes(MOST_BYTES + 9)


@pytest.mark.parametrize(
    "message",
    [b"GET / HTTP/1.1\r\n\r\n", b"\xc1", b"\x91" * 5000, b"\xdd\xff\xff\xff\xff", OVERSIZED],
    ids=range(5),
)
def test_a_bad_message_closes_only_its_connection(port, message):
    with (
        socket.create_connection(("127.0.0.1", port), 30) as good,
        socket.create_connection(("127.0.0.1", port), 30) as bad,
    ):
        try:
            bad.sendall(message)
            assert bad.recv(1) == b""
        except ConnectionError:
            pass
        assert call(good, "version") == [1, 7, None, [[1, "0.9.16"]]]


values = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 60) | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=7),
)


@given(st.sampled_from([name for name in vars(Calls) if "load" not in name]), st.lists(values, max_size=3))
def test_any_arguments_get_an_answer_and_leave_the_server_ticking(port, name, arguments):
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        assert call(connection, name, *arguments)[:2] == [1, 7]
        assert call(connection, "tick_cue")[3][0][0] == 1
