"""The planner with one thing changed, to show what its forecast is worth."""

from dataclasses import replace
from typing import Any

import numpy as np

from drivewm.core.driving import Control, Observation
from drivewm.core.forecast import PEDESTRIAN, VEHICLE, Forecast, Objects
from drivewm.core.geometry import Array, flatten, transform_points, yaw_of
from drivewm.planning.planner import Planner
from drivewm.planning.risk import STANDING
from drivewm.sim.expert import Expert
from drivewm.sim.sampling import training_scenario
from drivewm.sim.simulator import EmbeddedSimulator

NARROWEST = 0.15  # metres of spread, as in the model's own paths
DRIFT = 0.3  # metres of spread along and across, for each second and each 5 m/s
STRANGERS_ROUTE = 400.0


def _one_way(objects: Objects, poses: Array, spreads: Array) -> Objects:
    """With (N, T, 3) poses in every future."""
    shape = (len(objects.poses), len(poses), 1, poses.shape[1])
    return replace(
        objects,
        poses=np.broadcast_to(poses[:, None], (*shape, 3)),
        spreads=np.broadcast_to(spreads[:, None, :, None], (*shape, 2)),
        chances=objects.chances.sum(-1, keepdims=True),
    )


class ConstantVelocity(Planner):
    """Each perceived object keeps its velocity."""

    share = 1.0

    def imagine(self, observation: Observation, state: Any, actions: Array, react: bool) -> Forecast:
        forecast = super().imagine(observation, state, actions, react=False)
        objects, times = forecast.objects, self.model.step_s * np.arange(1, actions.shape[1] + 1)
        assert objects, "this needs a model that knows objects"
        speeds = np.hypot(*objects.velocities.T)
        velocities = np.pad(objects.velocities, ((0, 0), (0, 1))) * (self.share * (speeds > STANDING))[:, None]
        spreads = NARROWEST + DRIFT * np.hypot(*velocities.T[:2])[:, None] / 5 * times
        poses = objects.now[:, None] + velocities[:, None] * times[:, None]
        return replace(forecast, objects=_one_way(objects, poses, spreads))


class Frozen(ConstantVelocity):
    """Each stays where it is."""

    share = 0.0


class TrueFuture(Planner):
    """It is told what the expert is: where everyone is, hidden or not, and where they are about to go."""

    privileged = True

    def imagine(self, observation: Observation, state: Any, actions: Array, react: bool) -> Forecast:
        forecast, truth = super().imagine(observation, state, actions, react=False), observation.truth
        assert truth
        ego_from_world = np.linalg.inv(flatten(observation.world_from_ego))
        steps = np.rint(np.arange(actions.shape[1] + 1) * self.model.step_s / truth.step_s).astype(int)
        futures = truth.futures[:, steps]
        yaw = np.unwrap(futures[..., 2:], axis=1) + yaw_of(ego_from_world)
        poses = np.concatenate([transform_points(ego_from_world, futures[..., :2]), yaw], axis=-1)
        certain = np.ones((len(actions), len(poses), 1))
        objects = Objects(
            kinds=np.where(truth.half_sizes[:, 1] > 0.5, VEHICLE, PEDESTRIAN),
            sizes=2 * truth.half_sizes,
            now=poses[:, 0],
            velocities=(poses[:, 1, :2] - poses[:, 0, :2]) / self.model.step_s,
            poses=certain,
            spreads=certain,
            chances=certain,
        )
        return replace(
            forecast, objects=_one_way(objects, poses[:, 1:], np.full(poses[:, 1:, 0].shape, NARROWEST))
        )


class StrangersSensors(Planner):
    """Its camera and LiDAR are those of another episode, which the expert drives."""

    _stranger: EmbeddedSimulator | None = None

    def act(self, observation: Observation) -> Control:
        if self._stranger is None or self._stranger.world.progress > STRANGERS_ROUTE - 20:
            rng = np.random.default_rng([len(observation.route.points), round(observation.time)])
            self._stranger, self._driver = EmbeddedSimulator(), Expert()
            scenario = training_scenario("stranger", STRANGERS_ROUTE, 125, rng)
            self._seen = self._stranger.reset(scenario, self.rig, privileged=True).observation
            self._frame = self._seen.frame
        self._frame = self._seen.frame or self._frame
        self._seen = self._stranger.step(self._driver.act(self._seen)).observation
        if observation.frame and self._frame:
            frame = replace(observation.frame, points=self._frame.points, images=self._frame.images)
            observation = replace(observation, frame=frame)
        return super().act(observation)


ABLATIONS = {
    "planner-frozen": Frozen,
    "planner-constant-velocity": ConstantVelocity,
    "planner-true-future": TrueFuture,
    "planner-strangers-sensors": StrangersSensors,
}
