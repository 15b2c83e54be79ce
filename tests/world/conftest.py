import pytest
import torch

import drivewm
from drivewm.data.resampling import resampled_frame


@pytest.fixture(scope="session")
def world(run):
    """The smoke model, stirred: layers that start at zero would hide a leak or a dead input."""
    world = drivewm.load_model(run, "cpu")
    torch.manual_seed(0)
    for parameter in world.dynamics.parameters():
        parameter.add_(0.05 * torch.randn_like(parameter))
    return world


@pytest.fixture(scope="session")
def state(world, logs):
    log = drivewm.open_data(logs).logs[0]
    return world.observe_all([resampled_frame(log, index, world.rig) for index in (20, 25, 30)])
