"""The families' frozen models, from the checkpoints of a run."""

from typing import Any

from drivewm.core.checkpoint import Run
from drivewm.core.forecast import WorldModel
from drivewm.world.families.config import DreamerConfig, MdnRnnConfig, MuZeroConfig
from drivewm.world.families.dreamer import Dreamer
from drivewm.world.families.jepa_ac import load_jepa_ac
from drivewm.world.families.mdn_rnn import MdnRnn
from drivewm.world.families.muzero import MuZero
from drivewm.world.families.view_model import ViewWorldModel
from drivewm.world.loading import load_perception
from drivewm.world.signal_reader import load_signal_reader

ON_VIEWS: dict[str, tuple[Any, Any]] = {
    "mdn-rnn": (MdnRnn, MdnRnnConfig),
    "dreamer": (Dreamer, DreamerConfig),
    "muzero": (MuZero, MuZeroConfig),
}


def load_view_model(run: Run, stage: str, device: str = "cpu") -> ViewWorldModel:
    kind, settings = ON_VIEWS[stage]
    network = kind(settings.model_validate(run.config(stage)["model"]))
    run.load(stage, network)
    return ViewWorldModel(load_perception(run).to(device), load_signal_reader(run).to(device), network.to(device))


def load_family(run: Run, stage: str, device: str = "cpu") -> WorldModel[Any]:
    return load_view_model(run, stage, device) if stage in ON_VIEWS else load_jepa_ac(run, device)
