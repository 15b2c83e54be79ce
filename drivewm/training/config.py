"""Settings of the training loop."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from drivewm.core.settings import Settings
from drivewm.lidar.config import JepaConfig
from drivewm.world.config import DecoderConfig, TokenizerConfig, WorldConfig

# Each stage, in training order, with the stages that it is trained on.
STAGES = {"jepa": (), "tokenizer": ("jepa",), "world": ("tokenizer",), "decoder": ("tokenizer",)}


class Schedule(Settings):
    """AdamW under a one-cycle schedule."""

    steps: PositiveInt
    batch: PositiveInt  # over all processes
    learning_rate: PositiveFloat
    warm_up: float = Field(0.05, gt=0, lt=1)  # share of the steps
    weight_decay: float = Field(0.01, ge=0)
    clip: PositiveFloat = 1.0
    precision: Literal["fp32", "bf16"] = "fp32"
    held_out: PositiveInt = 64  # samples to measure at the end


class Schedules(Settings):
    jepa: Schedule
    tokenizer: Schedule
    world: Schedule
    decoder: Schedule


class TrainingConfig(Settings):
    jepa: JepaConfig = JepaConfig()
    tokenizer: TokenizerConfig = TokenizerConfig()
    world: WorldConfig = WorldConfig()
    decoder: DecoderConfig = DecoderConfig()
    train: Schedules

    @model_validator(mode="after")
    def _check_stages_fit(self) -> "TrainingConfig":
        check_bev_fits(self.jepa, self.tokenizer)
        check_decoder_fits(self.tokenizer, self.decoder)
        return self


def check_bev_fits(jepa: JepaConfig, tokenizer: TokenizerConfig) -> None:
    cells, stride = jepa.voxels.bev_grid(), 1 << (len(tokenizer.bev.channels) - 1)
    if cells.rows % stride or cells.columns % stride:
        raise ValueError(
            f"tokenizer.bev divides by {stride}, but jepa.voxels has {cells.columns}x{cells.rows} cells"
        )


def check_decoder_fits(tokenizer: TokenizerConfig, decoder: DecoderConfig) -> None:
    image = tokenizer.image
    if image.height % decoder.stride or image.width % decoder.stride:
        raise ValueError(
            f"decoder divides by {decoder.stride}, but tokenizer.image is {image.width}x{image.height}"
        )
