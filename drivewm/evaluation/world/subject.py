"""The model under test, and the moments that it is tested on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import yaml
from torch import Tensor

from drivewm.core.action import action_of
from drivewm.core.checkpoint import Run
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.progress import track
from drivewm.data.clips import Span, motions
from drivewm.data.recording import Recording
from drivewm.data.resampling import resampled_frame
from drivewm.world.config import SamplingConfig
from drivewm.world.decoder import VideoDecoder
from drivewm.world.film import Film
from drivewm.world.loading import load_decoder
from drivewm.world.model import TokenWorldModel
from drivewm.world.state import TokenState
from drivewm.world.tokenizers import from_pixels

type Figures = dict[str, Any]
CONTEXT = 3  # frames


class Unmeasurable(Exception):
    """The run or the data lacks something that a part needs. The message says what."""


class Moment(NamedTuple):
    log: Log
    frames: Array  # the context's, then the future's
    actions: Array  # between them

    @property
    def now(self) -> int:
        return int(self.frames[CONTEXT - 1])

    @property
    def later(self) -> Array:
        return self.frames[CONTEXT:]

    @property
    def speed(self) -> float:
        return float(self.actions[CONTEXT - 2, 0])

    @property
    def recorded(self) -> Array:
        """The future's actions."""
        return self.actions[CONTEXT - 1 :]

    @property
    def steady_weather(self) -> bool:
        return len({self.log.situation(index).weather for index in self.frames.tolist()}) == 1


class Need(NamedTuple):
    """What a part asks of a moment, and the words that tell a user so."""

    words: str
    met_by: Callable[[Moment], bool]


STEADY_WEATHER = Need("steady weather", lambda moment: moment.steady_weather)


@dataclass
class Subject:
    run: Run
    model: TokenWorldModel
    sampling: SamplingConfig
    tested: list[Span]
    for_judges: list[Span]  # other logs, whose real frames teach the judges
    samples: int  # scales every count
    seed: int
    maps: Path | None = None

    @cached_property
    def decoder(self) -> VideoDecoder | None:
        decodes = self.sampling.decoder_steps and self.run.path("decoder").is_file()
        return load_decoder(self.run, str(self.model.perception.device)) if decodes else None

    @cached_property
    def wordings(self) -> dict[str, dict[str, list[str]]]:
        return yaml.safe_load(Path(__file__).with_name("wordings.yaml").read_bytes())

    def all_moments(self, steps: int, spans: list[Span] | None = None) -> Iterator[Moment]:
        for span in self.tested if spans is None else spans:
            for frames in span.clips(CONTEXT + steps, self.model.step_s):
                actions = action_of(motions(span.log.world_from_ego[frames]), self.model.step_s)
                yield Moment(span.log, frames, actions)

    def recordings(self) -> list[Span]:
        """The tested spans that the simulator can replay, and whose events are known."""
        if spans := [span for span in self.tested if isinstance(span.log, Recording)]:
            return spans
        raise Unmeasurable("needs logs from `drivewm collect`, and no held-out log is one")

    def moments(
        self, name: str, share: float, steps: int, need: Need | None = None, spans: list[Span] | None = None
    ) -> Iterator[Moment]:
        """A random `share * samples` of the moments that have `steps` of future and meet the `need`."""
        spans, step_s = spans or self.tested, self.model.step_s
        if not (found := list(self.all_moments(steps, spans))):
            longest = max(np.ptp(span.log.times[span.start : span.stop]) for span in spans)
            raise Unmeasurable(
                f"needs {CONTEXT + steps} held-out frames {step_s:g} s apart,"
                f" over {(CONTEXT + steps - 1) * step_s:g} s; the longest held-out stretch lasts {longest:.1f} s"
            )
        if need and not (found := list(filter(need.met_by, found))):
            raise Unmeasurable(f"no held-out clip has {need.words}")
        chosen = np.random.default_rng(self.seed).permutation(len(found))[: self.count(share)]
        return track((found[number] for number in chosen), name, len(chosen))

    def count(self, share: float) -> int:
        return max(round(share * self.samples), 1)

    def frames(self, log: Log, indices: Array) -> list[Frame]:
        return [resampled_frame(log, index, self.model.rig) for index in indices.tolist()]

    def context(self, moment: Moment) -> list[Frame]:
        return self.frames(moment.log, moment.frames[:CONTEXT])

    def state(self, moment: Moment) -> TokenState:
        return self.model.observe_all(self.context(moment))

    def pictures(
        self, context: list[Frame], tokens: Tensor, actions: Array, seed: int, text: Tensor | None = None
    ) -> Tensor:
        """The first camera's (T, 3, H, W) future, as `generate` shows it."""
        film = Film(self.model, self.decoder, self.sampling.model_copy(update={"upsample": 1}), context)
        stills = [still.pictures[0] for still in film.stills(tokens, actions, seed, text)]
        return from_pixels(torch.from_numpy(np.stack(stills[len(context) :])))


def share(hits: Any) -> float:
    return round(float(np.mean(hits)), 3)
