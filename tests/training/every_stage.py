"""Run by torchrun: fine-tune each stage of a run for a few steps, in each of the given ways."""

import json
import sys

import drivewm
from drivewm.training.config import STAGES


def train_each(data, model, out, settings, stages=STAGES):
    for stage in stages:
        own = [f"train.{stage}.{setting}" for setting in ("batch=4", "steps=3", "held_out=2", *settings)]
        drivewm.train(
            stage, data=data, model=model, out=f"{out}/{stage}", config="smoke", overrides=own, device="cpu"
        )


if __name__ == "__main__":
    for arguments in json.loads(sys.argv[1]):
        train_each(*arguments)
