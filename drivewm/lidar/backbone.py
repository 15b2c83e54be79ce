"""VoxelBackBone8x, with OpenPCDet's tensor names and layouts."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.lidar.neighbours import Sites, Table, Triple, output_shape, strided_table, submanifold_table
from drivewm.lidar.sparse import SparseConv3d, densify
from drivewm.lidar.voxels import Voxels

# Kernel, stride and padding, in z, y, x order, of conv2, conv3, conv4 and conv_out.
REDUCTIONS: tuple[tuple[Triple, Triple, Triple], ...] = (
    ((3, 3, 3), (2, 2, 2), (1, 1, 1)),
    ((3, 3, 3), (2, 2, 2), (1, 1, 1)),
    ((3, 3, 3), (2, 2, 2), (0, 1, 1)),
    ((3, 1, 1), (2, 1, 1), (0, 0, 0)),
)


class ConvBlock(nn.ModuleList):
    """Convolution, batch norm over the active sites, ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: Triple = (3, 3, 3)) -> None:
        super().__init__([SparseConv3d(inputs, outputs, kernel), nn.BatchNorm1d(outputs, eps=1e-3, momentum=0.01)])

    def forward(self, features: Tensor, table: Table) -> Tensor:
        convolution, norm = self
        features = convolution(features, table)
        if self.training and len(features) == 1:  # one site has no variance, and batch norm refuses it
            return F.relu(norm(features.expand(2, -1))[:1])
        return F.relu(norm(features))


def _stage(inputs: int, outputs: int) -> nn.ModuleList:
    return nn.ModuleList([ConvBlock(inputs, outputs), ConvBlock(outputs, outputs), ConvBlock(outputs, outputs)])


class VoxelBackBone8x(nn.Module):
    def __init__(self, grid: Triple, channels: Sequence[int] = (16, 32, 64, 64, 128), inputs: int = 4) -> None:
        super().__init__()
        self.shape = (grid[0] + 1, grid[1], grid[2])  # OpenPCDet's spare top layer
        self.conv_input = ConvBlock(inputs, channels[0])
        self.conv1 = nn.ModuleList([ConvBlock(channels[0], channels[0])])
        self.conv2 = _stage(channels[0], channels[1])
        self.conv3 = _stage(channels[1], channels[2])
        self.conv4 = _stage(channels[2], channels[3])
        self.conv_out = ConvBlock(channels[3], channels[4], REDUCTIONS[-1][0])
        shape = self.shape
        for reduction in REDUCTIONS:
            shape = output_shape(shape, *reduction)
        self.bev_channels = channels[4] * shape[0]

    def forward(self, voxels: Voxels) -> Tensor:
        """(samples, bev_channels, rows / 8, columns / 8); channel = feature * layers + layer."""
        table = submanifold_table(Sites(voxels.coordinates, self.shape))
        features = self.conv1[0](self.conv_input(voxels.features, table), table)
        for (reduce, *refine), reduction in zip((self.conv2, self.conv3, self.conv4), REDUCTIONS):
            table = strided_table(table.output, *reduction)
            features = reduce(features, table)
            table = submanifold_table(table.output)
            for block in refine:
                features = block(features, table)
        table = strided_table(table.output, *REDUCTIONS[-1])
        return densify(self.conv_out(features, table), table.output, voxels.samples).flatten(1, 2)
