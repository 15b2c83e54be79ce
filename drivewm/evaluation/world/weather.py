"""Whether generated frames show the weather and time of day that a text asks for, in words never trained on."""

from collections import defaultdict
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.frame import Frame
from drivewm.core.progress import track
from drivewm.data.clips import Span
from drivewm.data.resampling import resampled_images
from drivewm.evaluation.world.judge import train_judge
from drivewm.evaluation.world.subject import STEADY_WEATHER, Figures, Subject, Unmeasurable, share
from drivewm.world.commands import CRUISING_SPEED, actions_for
from drivewm.world.film import stack_tokens
from drivewm.world.tokenizers import from_pixels

FRAMES = 2  # generated; the last is judged
JUDGE_SIZE = (16, 32)  # so small that it goes by the light and the air, and not by a renderer's fine grain
JUDGE_STEPS = 25  # for each of the subject's samples
type Sky = tuple[str, str]


class WeatherJudge(nn.Sequential):
    def __init__(self, skies: int) -> None:
        super().__init__()
        for inputs, outputs, stride in ((3, 32, 1), (32, 48, 2), (48, 64, 2)):
            self.extend([nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()])
        self.extend([nn.AdaptiveAvgPool2d((4, 1)), nn.Flatten(), nn.Linear(4 * 64, skies)])

    def verdicts(self, pictures: Tensor) -> list[int]:
        return self(F.adaptive_avg_pool2d(pictures, JUDGE_SIZE)).argmax(1).tolist()


def _real_frames(subject: Subject, spans: list[Span], skies: list[Sky], every: int) -> tuple[Tensor, Tensor]:
    rig, pictures, labels = subject.model.rig, [torch.zeros(0, 3, *JUDGE_SIZE)], []
    for span in spans:
        for index in range(span.start, span.stop, every):
            if (sky := span.log.situation(index).weather) in skies:
                pixels = resampled_images(span.log, index, rig)[rig.cameras[0].name]
                pictures.append(F.adaptive_avg_pool2d(from_pixels(torch.from_numpy(pixels)), JUDGE_SIZE)[None])
                labels.append(skies.index(sky))
    return torch.cat(pictures), torch.tensor(labels)


def _coarse(sky: Sky) -> Sky:
    """Clear, cloudy and wet differ in little at this size, and count as one."""
    return sky[0] if sky[0] in ("rain", "fog") else "", sky[1]


def _nth(phrases: list[str], number: int) -> str:
    return phrases[number % len(phrases)]


def measure_weather(subject: Subject) -> Figures:
    model, conditions, times = subject.model, subject.wordings["conditions"], subject.wordings["times"]
    skies = list(product(conditions, times))
    pictures, labels = _real_frames(subject, subject.for_judges, skies, 1)
    if not len(labels):
        raise Unmeasurable("no training frame is labelled with its weather and time of day, to teach the judge")
    moments = subject.moments("weather contexts", 0.2, 0, STEADY_WEATHER)
    torch.manual_seed(subject.seed)
    judge = WeatherJudge(len(skies))
    train_judge(
        judge,
        torch.cat([pictures, pictures.flip(-1)]),
        labels.repeat(2),
        F.cross_entropy,
        subject.count(JUDGE_STEPS),
    )

    hits: dict[str, list[bool]] = defaultdict(list)
    starts: list[tuple[str, list[Frame], float]] = []
    for moment in moments:
        starts += [("from_context", subject.context(moment), moment.speed), ("from_nothing", [], CRUISING_SPEED)]
    for number, (origin, context, speed) in enumerate(track(starts, "weather", len(starts))):
        texts = [
            f"{_nth(conditions[sky], number // 2)} {_nth(times[time], number // 2 + place)}"
            for place, (sky, time) in enumerate(skies)
        ]
        actions, seed = actions_for("straight", speed, FRAMES, model.step_s), subject.seed + number
        prompt, state = model.prompt([*texts, ""]), model.observe_all(context)
        futures = stack_tokens(
            model.sample(state, np.tile(actions, (len(texts) + 1, 1, 1)), subject.sampling, seed, prompt)
        )
        last = [
            subject.pictures(context, tokens, actions, seed, text)[-1]
            for tokens, text in zip(futures, prompt.text)
        ]
        *shown, unprompted = (skies[verdict] for verdict in judge.verdicts(torch.stack(last)))
        for wanted, seen in zip(skies, shown):
            for name in ("as_requested", f"as_requested_{origin}", f"as_requested_{wanted[0]}"):
                hits[name].append(seen == wanted)
            hits["as_requested_coarsely"].append(_coarse(seen) == _coarse(wanted))
            hits["time_of_day_as_requested"].append(seen[1] == wanted[1])
            hits["as_requested_unprompted"].append(unprompted == wanted)
    pictures, labels = _real_frames(subject, subject.tested, skies, 4)
    for verdict, label in zip(judge.verdicts(pictures), labels.tolist()):
        hits["judge_accuracy"].append(verdict == label)
        hits["judge_accuracy_coarsely"].append(_coarse(skies[verdict]) == _coarse(skies[label]))
    counts = {"generations": len(hits["as_requested"]), "real_frames": len(labels)}
    return counts | {name: share(values) for name, values in sorted(hits.items()) if values}
