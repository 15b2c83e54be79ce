from collections import defaultdict

import numpy as np
import pytest
import torch
from benchmarks.plain_jepa import PlainJepa
from hypothesis import given
from hypothesis import strategies as st

from drivewm.core.joint_embedding import health
from drivewm.lidar.config import JepaConfig, VoxelConfig
from drivewm.lidar.jepa import AdLJepa, draw_mask, occupied_cells
from drivewm.lidar.occupancy import occupancy
from drivewm.lidar.voxels import batch_voxels, voxelise

VOXELS = VoxelConfig(lower=(0, 0, 0), upper=(24, 16, 6), size=(0.5, 0.5, 0.25), max_points=1000)
CONFIG = JepaConfig(voxels=VOXELS, channels=(4, 4, 8, 8, 8))


def cloud(count, seed=0, upper=(25, 17, 7, 1)):
    return np.random.default_rng(seed).uniform(-1, upper, (count, 4)).astype("f4")


@given(st.integers(0, 300), st.integers(0, 99))
def test_voxels_are_the_means_of_their_points(count, seed):
    points, groups = cloud(count, seed, upper=(2, 2, 1, 1)), defaultdict(list)
    for point in points[(points[:, :3] >= 0).all(1)]:
        groups[0, int(point[2] * 4), int(point[1] * 2), int(point[0] * 2)].append(point)
    voxels = voxelise(points, VOXELS)
    assert sorted(groups) == list(map(tuple, voxels.coordinates.tolist()))
    assert np.allclose(
        voxels.features, np.reshape([np.mean(groups[key], 0) for key in sorted(groups)], (-1, 4)), atol=1e-5
    )


def test_caps_keep_real_points():
    points = cloud(5000)
    voxels = voxelise(points, VOXELS.model_copy(update={"max_points": 1, "max_voxels": 100}))
    assert len(voxels.features) == 100
    assert set(map(tuple, voxels.features.tolist())) <= set(map(tuple, points.tolist()))


def test_occupancy_shows_a_wall_but_not_a_slope_or_a_branch():
    x, y = (axis.ravel() for axis in np.mgrid[0.1:24:0.25, 0.1:16:0.25])
    slope = np.stack([x, y, 0.05 * x], axis=1)
    things = np.array([[20.2, 8.2, 2.0], [5.2, 3.2, 3.5]])
    assert np.argwhere(
        occupancy(np.pad(np.concatenate([slope, things]), ((0, 0), (0, 1))), VOXELS.bev_grid(2))
    ).tolist() == [[8, 20]]


def test_masks_hide_half_of_the_occupied_cells():
    scan = voxelise(cloud(25), VOXELS)
    occupied, hidden = occupied_cells(scan, CONFIG)[0], draw_mask(scan, CONFIG, np.random.default_rng(0))
    assert (occupied & ~hidden).sum() == occupied.sum() // 2 > 2


def test_the_prediction_cannot_see_hidden_cells():
    torch.manual_seed(0)
    model, points = AdLJepa(CONFIG), cloud(3000)
    hidden = torch.zeros(1, 4, 6, dtype=torch.bool)
    hidden[..., 3:] = True
    scans = (points, points[points[:, 0] < 12], points[::2])
    whole, visible, other = (model.occupancy_scores(voxelise(scan, VOXELS), hidden) for scan in scans)
    assert torch.allclose(whole, visible, atol=1e-4) and not torch.allclose(whole, other, atol=1e-2)


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_nearly_empty_scans_give_finite_gradients(count):
    model, scan = AdLJepa(CONFIG), voxelise(abs(cloud(count, upper=(20, 14, 5, 1))), VOXELS)
    model(scan, draw_mask(scan, CONFIG, np.random.default_rng(0))[None])["loss"].backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.requires_grad)


@pytest.mark.parametrize("training", [True, False])
def test_loss_and_gradients_equal_those_of_the_dense_recipe(training):
    torch.manual_seed(0)
    config = CONFIG.model_copy(update={"voxels": VOXELS.model_copy(update={"upper": (96, 80, 6)})})
    scans = [voxelise(cloud(30, seed, (96, 80, 5, 1)), config.voxels) for seed in range(2)]
    hidden = torch.stack([draw_mask(scan, config, np.random.default_rng(0)) for scan in scans])
    ours = AdLJepa(config)
    plain = PlainJepa(ours)
    losses = []
    for model in (ours, plain):
        model(batch_voxels(scans), hidden)  # sets the running statistics
        losses.append(model.train(training)(batch_voxels(scans), hidden)["loss"])
        losses[-1].backward()
    torch.testing.assert_close(*losses)
    gradients = [[m.mask_token.grad, m.empty_token.grad, m.encoder.conv2[0][0].weight.grad] for m in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-2)
    torch.testing.assert_close(
        ours.predictor.conv1.weight.grad, plain.predictor[0].weight.grad, atol=1e-4, rtol=1e-2
    )


def test_health_tells_spread_from_collapse():
    spread = health(torch.eye(8).repeat(10, 1))
    collapsed = health(torch.ones(80, 8) / 8**0.5)
    assert (spread["embedding_variance"], spread["effective_rank"]) == pytest.approx((0.886, 7), abs=0.02)
    assert collapsed["embedding_variance"] < 1e-6


def test_the_target_follows_the_encoder_ever_more_slowly():
    model = AdLJepa(CONFIG)
    online, target = (encoder.conv_input[0].weight.data for encoder in (model.encoder, model.target_encoder))
    for progress, moved in ((0, 0.004), (0.5, 0.002), (1, 0)):
        online.fill_(1), target.zero_()
        model.update_target(progress)
        assert target.mean().item() == pytest.approx(moved)
