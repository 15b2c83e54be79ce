from collections import defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drivewm.lidar.config import JepaConfig, VoxelConfig
from drivewm.lidar.jepa import AdLJepa, draw_mask, occupied_cells, variance_hinge
from drivewm.lidar.occupancy import occupancy
from drivewm.lidar.voxels import voxelise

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
    assert np.argwhere(occupancy(np.concatenate([slope, things]), VOXELS.bev_grid(2))).tolist() == [[8, 20]]


def test_masks_hide_half_of_the_occupied_cells():
    scan = voxelise(cloud(25), VOXELS)
    occupied, hidden = occupied_cells(scan, CONFIG)[0], draw_mask(scan, CONFIG, np.random.default_rng(0))
    assert (occupied & ~hidden).sum() == occupied.sum() // 2 > 2


def test_the_prediction_cannot_see_hidden_cells():
    torch.manual_seed(0)
    model, points = AdLJepa(CONFIG), cloud(3000)
    hidden = torch.zeros(1, 4, 6, dtype=torch.bool)
    hidden[..., 3:] = True
    predictions = [
        model.predict(voxelise(scan, VOXELS), hidden)[1]
        for scan in (points, points[points[:, 0] < 12], points[::2])
    ]
    assert torch.allclose(predictions[0], predictions[1], atol=1e-4)
    assert not torch.allclose(predictions[0], predictions[2], atol=1e-2)


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_nearly_empty_scans_give_finite_gradients(count):
    model, scan = AdLJepa(CONFIG), voxelise(abs(cloud(count, upper=(20, 14, 5, 1))), VOXELS)
    model(scan, draw_mask(scan, CONFIG, np.random.default_rng(0))[None])["loss"].backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.requires_grad)


def test_the_variance_term_follows_the_paper():
    torch.manual_seed(0)
    embeddings, cells = 0.2 * torch.rand(2, 16, 4, 4), torch.rand(2, 4, 4) < 0.5
    each = [
        (0.25 - (sample[:, mask].var(dim=1) + 1e-4).sqrt()).relu().mean()
        for sample, mask in zip(embeddings, cells)
    ]
    torch.testing.assert_close(variance_hinge(embeddings, cells), sum(each) / 2)


def test_the_target_follows_the_encoder_ever_more_slowly():
    model = AdLJepa(CONFIG)
    online, target = (encoder.conv_input[0].weight.data for encoder in (model.encoder, model.target_encoder))
    for progress, moved in ((0, 0.004), (0.5, 0.002), (1, 0)):
        online.fill_(1), target.zero_()
        model.update_target(progress)
        assert target.mean().item() == pytest.approx(moved)
