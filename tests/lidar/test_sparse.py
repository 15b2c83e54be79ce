import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from drivewm.lidar.backbone import REDUCTIONS, SparseConv3d, VoxelBackBone8x
from drivewm.lidar.neighbours import SUBMANIFOLD
from drivewm.lidar.sparse import SparseTensor
from drivewm.lidar.spconv_tensor import SpconvTensor
from drivewm.lidar.voxels import Voxels

CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
# float32 on the CPU takes the numba kernels. Everything else takes the torch path.
PLACES = [("cpu", torch.float32), ("cpu", torch.float64), pytest.param(("cuda", torch.float64), marks=CUDA)]


def random_voxels(shape, density, channels=4):
    coordinates = (torch.rand(2, *shape) < density).nonzero()
    return Voxels(torch.randn(len(coordinates), channels), coordinates[torch.randperm(len(coordinates))], 2)


def densify(features, coordinates, shape):
    volume = features.new_zeros(2, *shape, features.shape[1])
    return volume.index_put(tuple(coordinates.unbind(1)), features).permute(0, 4, 1, 2, 3)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("window", [SUBMANIFOLD, *REDUCTIONS[1:]])
@given(
    st.integers(0, 999),
    st.tuples(*[st.integers(3, 9)] * 3),
    st.sampled_from([0.0, 0.05, 0.4, 1.0]),
    st.sampled_from([(5, 16), (8, 3), (16, 128)]),
)
def test_values_and_gradients_match_dense_convolution(place, window, seed, shape, density, channels):
    torch.manual_seed(seed)
    features, coordinates, _ = random_voxels(shape, density, channels[0])
    features, coordinates = features.to(*place).requires_grad_(), coordinates.to(place[0])
    layer = SparseConv3d(*channels, window).to(*place)

    output = layer(SparseTensor.of(features, coordinates, shape, 2))
    sparse = densify(output.features, output.coordinates, output.sites.shape)
    dense = F.conv3d(
        densify(features, coordinates, shape), layer.weight.permute(0, 4, 1, 2, 3), None, *window[1:3]
    )
    if window.submanifold:
        dense = dense * densify(torch.ones_like(features[:, :1]), coordinates, shape)
    torch.testing.assert_close(sparse, dense)
    upstream = torch.randn_like(dense)
    gradients = (torch.autograd.grad(each, (features, layer.weight), upstream) for each in (sparse, dense))
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=1e-4)


def test_the_backbone_has_openpcdets_tensors():
    backbone = VoxelBackBone8x((40, 1600, 1408))
    tensors, parameters = backbone.state_dict(), sum(p.numel() for p in backbone.parameters())
    assert (len(tensors), parameters, backbone.bev_channels) == (72, 711_872, 256)
    assert tensors["conv_input.0.weight"].shape == (16, 3, 3, 3, 4)


def settled_backbone(residual):
    torch.manual_seed(0)
    voxels, backbone = random_voxels((40, 32, 24), 0.02), VoxelBackBone8x((40, 32, 24), residual=residual)
    for module in backbone.modules():
        module.momentum = 1.0
    backbone(voxels)
    return backbone.eval(), voxels


@pytest.mark.parametrize("residual", [False, True])
def test_folding_batch_norm_changes_nothing(residual):
    backbone, voxels = settled_backbone(residual)
    with torch.no_grad():
        folded = backbone(voxels)
    torch.testing.assert_close(folded, backbone(voxels), atol=1e-4, rtol=1e-4)
    assert folded.std() > 0.1


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.needs("spconv")
def test_the_same_weights_run_on_spconv_and_in_mixed_precision(training, mixed, one_thread):
    backbone, voxels = settled_backbone(residual=True)
    with torch.no_grad():
        expected = backbone.train(training)(voxels)
        for backbone.kind in (SparseTensor, SpconvTensor):
            with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
                torch.testing.assert_close(backbone(voxels), expected, atol=1e-4, rtol=1e-4)


def test_results_do_not_depend_on_the_threads(one_thread):
    layer, voxels, results = SparseConv3d(4, 16), random_voxels((20, 20, 20), 0.3), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        output = layer(SparseTensor.of(voxels.features, voxels.coordinates, (20, 20, 20), 2)).features
        results.append((output, *torch.autograd.grad(output.square().sum(), layer.weight)))
        assert torch.get_num_threads() == threads
    assert all(map(torch.equal, *results))
