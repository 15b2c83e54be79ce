"""What the `paths` stage adds to a trained transformer."""

from torch import nn

from drivewm.core.forecast import BevGrid
from drivewm.world.casting import Casting
from drivewm.world.config import WorldConfig
from drivewm.world.reactions import ReactivePathHead


class ObjectHeads(nn.Module):
    def __init__(self, config: WorldConfig, grid: BevGrid, text_width: int) -> None:
        super().__init__()
        self.paths, self.casting = ReactivePathHead(config, grid, text_width), Casting(text_width)
