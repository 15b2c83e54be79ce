"""Settings of the training loop."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from drivewm.core.settings import Settings
from drivewm.data.readers import Corpus
from drivewm.lidar.config import DetectorConfig, JepaConfig, ObjectsConfig
from drivewm.planning.config import PolicyConfig
from drivewm.world.config import (
    CastingConfig,
    DecoderConfig,
    PathsConfig,
    SignalsConfig,
    TokenizerConfig,
    WorldConfig,
)
from drivewm.world.families.config import (
    DreamerConfig,
    JepaAcConfig,
    LatentActionsConfig,
    MdnRnnConfig,
    MuZeroConfig,
    VideoJepaConfig,
)

# Each stage, with the stages that it is trained on.
FAMILIES = {
    "mdn-rnn": ("signals",),
    "dreamer": ("signals",),
    "muzero": ("signals",),
    "video-jepa": (),
    "jepa-ac": ("video-jepa",),
    "latent-actions": (),
}
STAGES = {
    "jepa": (),
    "detector": ("jepa",),
    "objects": ("jepa",),
    "tokenizer": ("jepa",),
    "world": ("tokenizer",),
    "paths": ("world",),
    "casting": ("world",),
    "signals": ("tokenizer",),
    "policy": ("world", "signals"),
    "decoder": ("tokenizer",),
    **FAMILIES,
}
WORLD_MODEL_STAGES = (
    "latent-actions",
    "jepa",
    "objects",
    "tokenizer",
    "world",
    "paths",
    "casting",
    "signals",
    "policy",
    "decoder",
)
# The stages that learn from one sensor alone. The tokenizer has a part for each.
OF_SENSOR = {"camera": ("signals", "decoder"), "lidar": ("jepa", "objects")}
NEEDING_OBJECTS = ("tokenizer", "world", "paths", "casting")
INFERRING_ACTIONS = ("world", "decoder")  # they take video with no poses, through the latent-actions stage
MACHINE_SETTINGS = {"compile", "recompute", "shard", "save_every_s"}
LIDAR_STAGES = ("jepa", "detector", "objects")


class Schedule(Settings):
    """One cycle of the learning rate."""

    steps: PositiveInt
    batch: PositiveInt  # over all processes
    learning_rate: PositiveFloat
    optimiser: Literal["adamw", "muon"] = "adamw"
    warm_up: float = Field(0.05, gt=0, lt=1)  # share of the steps
    weight_decay: float = Field(0.01, ge=0)
    clip: PositiveFloat = 1.0
    precision: Literal["fp32", "bf16"] = "fp32"
    accumulate: PositiveInt = 1  # passes that a batch is split into, to save memory
    failure_weight: int = Field(1, ge=1, le=100)  # how many times as often a log's failures are drawn
    held_out: PositiveInt = 64  # samples to measure at the end
    # These suit a machine, and may change when a run resumes.
    compile: bool = False  # torch.compile, which needs a C++ compiler on a CPU and Triton on a GPU
    recompute: bool = False  # activation checkpointing
    shard: bool = False  # FSDP, where there are several processes
    save_every_s: float = Field(60.0, ge=0)


class Schedules(Settings):
    jepa: Schedule
    detector: Schedule
    objects: Schedule
    tokenizer: Schedule
    world: Schedule
    paths: Schedule
    casting: Schedule
    signals: Schedule
    policy: Schedule
    decoder: Schedule
    mdn_rnn: Schedule = Field(alias="mdn-rnn")
    dreamer: Schedule
    muzero: Schedule
    video_jepa: Schedule = Field(alias="video-jepa")
    jepa_ac: Schedule = Field(alias="jepa-ac")
    latent_actions: Schedule = Field(alias="latent-actions")


class FineTuneConfig(Settings):
    """What `train --model` does besides starting from a run's weights."""

    rate_share: float = Field(0.1, gt=0, le=1)  # of each stage's learning rate
    simulated_share: float = Field(0.5, ge=0, lt=1)  # of the samples
    episodes: int = Field(14, ge=2)  # that are simulated for them
    keep: Literal["camera", "lidar"] | None = None  # the sensor whose stages and tokenizer stay as they are


class TrainingConfig(Settings):
    fine_tune: FineTuneConfig = FineTuneConfig()
    jepa: JepaConfig = JepaConfig()
    detector: DetectorConfig = DetectorConfig()
    objects: ObjectsConfig = ObjectsConfig()
    tokenizer: TokenizerConfig = TokenizerConfig()
    world: WorldConfig = WorldConfig()
    paths: PathsConfig = PathsConfig()
    casting: CastingConfig = CastingConfig()
    signals: SignalsConfig = SignalsConfig()
    policy: PolicyConfig = PolicyConfig()
    decoder: DecoderConfig = DecoderConfig()
    mdn_rnn: MdnRnnConfig = Field(MdnRnnConfig(), alias="mdn-rnn")
    dreamer: DreamerConfig = DreamerConfig()
    muzero: MuZeroConfig = MuZeroConfig()
    video_jepa: VideoJepaConfig = Field(VideoJepaConfig(), alias="video-jepa")
    jepa_ac: JepaAcConfig = Field(JepaAcConfig(), alias="jepa-ac")
    latent_actions: LatentActionsConfig = Field(LatentActionsConfig(), alias="latent-actions")
    train: Schedules

    def schedule(self, stage: str) -> Schedule:
        return getattr(self.train, stage.replace("-", "_"))

    def of_stage(self, stage: str) -> dict[str, Any]:
        """All that this config says about a stage's weights."""
        parts = {"model": getattr(self, stage.replace("-", "_")), "train": self.schedule(stage)}
        if stage == "detector" and not self.detector.pretrained:
            parts["encoder"] = self.jepa
        return {name: part.model_dump(mode="json", exclude=MACHINE_SETTINGS) for name, part in parts.items()}

    def stored_model(self, stage: str, stored: dict[str, Any]) -> dict[str, Any]:
        """A checkpoint's settings of its model, with the defaults of those that came after it was trained."""
        return type(getattr(self, stage.replace("-", "_"))).model_validate(stored["model"]).model_dump(mode="json")

    def world_model_stages(self, corpus: Corpus, has_objects: bool) -> list[str]:
        """What "all" trains, as far as the data has the labels for it. `objects` is only ever fine-tuned here."""
        lidar, cameras = self.tokenizer.lidar, self.tokenizer.cameras
        kept = OF_SENSOR.get(self.fine_tune.keep or "", ())
        wanted = {
            "latent-actions": cameras and not lidar and not all(log.has_poses for log in corpus.logs),
            "jepa": lidar,
            "objects": lidar and has_objects and corpus.labelled,
            "tokenizer": True,
            "world": True,
            **dict.fromkeys(("paths", "casting"), lidar and corpus.labelled),
            "signals": cameras and corpus.road_labelled,
            "policy": lidar and cameras and any(log.advice() for log in corpus.logs),
            "decoder": cameras,
        }
        return [stage for stage in WORLD_MODEL_STAGES if wanted[stage] and stage not in kept]

    def parents(self, stage: str) -> tuple[str, ...]:
        without_encoder = {
            "detector": not self.detector.pretrained,
            "objects": not self.objects.pretrained,
            "tokenizer": not self.tokenizer.lidar,
            "jepa-ac": self.jepa_ac.encoder is not None,
        }
        return () if without_encoder.get(stage) else STAGES[stage]


def check_bev_fits(jepa: JepaConfig, tokenizer: TokenizerConfig) -> None:
    if not tokenizer.lidar:
        return
    if (jepa.voxels.axes, jepa.voxels.sweeps, jepa.voxels.full_intensity) != ("ego", 1, 1):
        raise ValueError("the world model needs jepa.voxels with axes=ego, sweeps=1 and full_intensity=1")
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
