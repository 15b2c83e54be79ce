import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from drivewm.lidar.backbone import REDUCTIONS, VoxelBackBone8x
from drivewm.lidar.neighbours import Sites, strided_table, submanifold_table
from drivewm.lidar.sparse import SparseConv3d, densify
from drivewm.lidar.voxels import Voxels

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def random_sites(shape, density):
    coordinates = (torch.rand(2, *shape) < density).nonzero()
    return Sites(coordinates[torch.randperm(len(coordinates))], shape)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("reduction", [None, *REDUCTIONS[1:]])
@given(st.integers(0, 999), st.tuples(*[st.integers(3, 7)] * 3), st.sampled_from([0.0, 0.05, 0.4, 1.0]))
def test_values_and_gradients_match_dense_convolution(device, reduction, seed, shape, density):
    torch.manual_seed(seed)
    sites = random_sites(shape, density)
    sites = sites._replace(coordinates=sites.coordinates.to(device))
    kernel, stride, padding = reduction or ((3, 3, 3), 1, 1)
    table = strided_table(sites, *reduction) if reduction else submanifold_table(sites)
    layer = SparseConv3d(3, 4, kernel).to(device, torch.float64)
    features = torch.randn(len(sites.coordinates), 3).to(device, torch.float64).requires_grad_()

    sparse = densify(layer(features, table), table.output, 2)
    dense = F.conv3d(
        densify(features, sites, 2), layer.weight.permute(0, 4, 1, 2, 3), stride=stride, padding=padding
    )
    if not reduction:
        dense = dense * densify(torch.ones_like(features[:, :1]), sites, 2)
    torch.testing.assert_close(sparse, dense)
    upstream = torch.randn_like(dense)
    gradients = (torch.autograd.grad(output, (features, layer.weight), upstream) for output in (sparse, dense))
    torch.testing.assert_close(*gradients)


def test_the_backbone_has_openpcdets_tensors():
    backbone = VoxelBackBone8x((40, 1600, 1408))
    tensors = backbone.state_dict()
    assert (len(tensors), sum(p.numel() for p in backbone.parameters()), backbone.bev_channels) == (
        72,
        711_872,
        256,
    )
    assert tensors["conv_input.0.weight"].shape == (16, 3, 3, 3, 4)
    assert tensors["conv4.2.1.running_var"].shape == (64,)
    assert tensors["conv_out.0.weight"].shape == (128, 3, 1, 1, 64)


@pytest.mark.parametrize("training", [True, False])
def test_mixed_precision_stays_close(training):
    torch.manual_seed(0)
    sites = random_sites((24, 16, 16), 0.1)
    voxels = Voxels(torch.randn(len(sites.coordinates), 4), sites.coordinates, 2)
    backbone = VoxelBackBone8x(sites.shape).train(training)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = backbone(voxels)
    assert F.cosine_similarity(mixed.float().flatten(), backbone(voxels).flatten(), dim=0, eps=1e-20) > 0.98
