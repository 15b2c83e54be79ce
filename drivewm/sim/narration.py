"""Captions of simulated drives, made from the templates in phrases.yaml."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from drivewm.core.weather import Weather


@cache
def phrases() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_name("phrases.yaml").read_bytes())


class Narrator:
    """Keeps one choice of words for as long as the weather lasts."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._weather: tuple[str, str] | None = None

    def _pick(self, choices: Sequence[str]) -> str:
        return choices[int(self._rng.integers(len(choices)))]

    def _reword(self, condition: str, time_of_day: str) -> None:
        pick, words = self._pick, phrases()
        sky, time = words["conditions"][condition], words["times"][time_of_day]
        forms = (
            f"{pick(sky['phrases'])} {pick(time['phrases'])}",
            f"{pick(sky['phrases'])}, {pick(time['phrases'])}",
            f"{pick(time['phrases'])}, {pick(sky['phrases'])}",
            f"{pick(['a', 'on a', ''])} {pick(sky['adjectives'])} {pick(time['nouns'])}",
        )
        self._setting = " ".join(f"{pick(words['openings'])} {pick(forms)}".split())
        self._words = {meaning: pick(choices) for meaning, choices in words["happenings"].items()}
        self._tells_manoeuvres = self._rng.random() < 0.3
        self._order = self._rng.permutation(3)

    def caption(self, weather: Weather, manoeuvre: str, event: str) -> str:
        """`manoeuvre` and `event` are among the happenings of phrases.yaml, or empty."""
        if self._weather != (weather.condition, weather.time_of_day):
            self._weather = weather.condition, weather.time_of_day
            self._reword(*self._weather)
        parts = (
            self._setting,
            self._words.get(manoeuvre) if self._tells_manoeuvres else None,
            self._words.get(event),
        )
        return ", ".join(filter(None, (parts[index] for index in self._order)))
