"""Reading a sentence as a template. Every word must be understood: a guess would test something else."""

import re
from typing import Any

from drivewm.core.errors import InputError
from drivewm.core.hazards import HAZARDS
from drivewm.scenarios.template import Template

LONGEST = 1000
# A number stands by itself. After a sign or any other symbol it means something else, and is left to be refused.
NUMBER = r"(?<![^\s(:+])(?<![^\w\s(:)] )(\d+(?:\.\d+)?|\.\d+)"
CLAUSE_END = r"\bthen\b|\band\b|;|[,.](?!\d)"
ACTORS = {
    "truck": r"trucks?|lorry|lorries",
    "car": r"cars?|vehicles?",
    "pedestrian": r"pedestrians?|person|man|woman",
    "cyclist": r"cyclists?|bicycles?|bikes?",
    "barrier": r"barriers?|roadworks",
}
# Each kind: its words, who can play it, and the parameter that says who does.
EVENTS = {
    "red_light_runner": (r"(?:runs?|running|jumps?|ignores?) (?:a |the |its )?red(?: light)?", ("car",), ""),
    "unprotected_left": (
        r"unprotected left(?: turn)?|(?:left turn|turn(?:s|ing)? left) across(?: oncoming)?(?: traffic)?",
        ("car",),
        "",
    ),
    "merge": (r"merg(?:es?|ing)(?: (?:into|with)(?: traffic)?)?", ("car",), ""),
    "cut_in": (r"(?:cuts?|cutting|swerves?)[ -]in|pull(?:s|ing)? out", ("car", "truck"), "vehicle"),
    "lead_brake": (r"brak(?:es?|ing)(?: hard)?|stops(?: dead)?|slams on (?:the |its )?brakes", ("car",), ""),
    "obstacle": (r"block(?:s|ing)?|broken[ -]down|stalled|obstacle", ("car", "truck", "barrier"), "object"),
    "hidden_pedestrian": (
        r"(?:step|run|dart|walk)(?:s|ning|ping|ing)? out(?: from behind a (?:parked )?(?:truck|vehicle))?"
        r"|jaywalks?|cross(?:es|ing)?",
        ("pedestrian",),
        "",
    ),
    "crossing_cyclist": (r"cross(?:es|ing)?|rides? across", ("cyclist",), ""),
}
SKIES = {
    "heavy rain": r"(?:heavy|hard|pouring) rain|storm|downpour",
    "light rain": r"(?:light|soft) rain|drizzle",
    "rain": r"rain(?:y|ing)?",
    "fog": r"fog(?:gy)?|mist(?:y)?",
    "wet": r"wet",
    "cloudy": r"cloudy|overcast",
    "clear": r"clear(?: sky)?|sunny|dry",
}
TIMES = {"night": r"night|dark", "dusk": r"dusk|sunset|evening", "day": r"day(?:light|time)?|noon|midday"}
PRESET_TIMES = {"day": "Noon", "dusk": "Sunset", "night": "Night"}
RAINS = {"heavy rain": "HardRain", "light rain": "SoftRain"}
TRAFFIC = {
    r"(?:no|without) (?:other )?traffic|empty": {"vehicles": 0, "pedestrians": 0},
    r"(?:heavy|dense) traffic|busy|rush hour": {"vehicles": [12, 16], "pedestrians": [15, 25]},
    r"light traffic|quiet": {"vehicles": [2, 4]},
}
SPEED_UNITS = {"km/h": 1 / 3.6, "kph": 1 / 3.6, "mph": 0.44704, "m/s": 1.0}
FILLER = (
    r"an?|the|on|in|at|by|of|while|during|with|is|it|we|us|our|ego"
    r"|front|ahead|lead|road|street|lane|weather|suddenly"
)


class _Words:
    """A text from which what has been understood is taken away."""

    def __init__(self, text: str) -> None:
        self.left = text

    def take(self, pattern: str) -> re.Match[str] | None:
        if found := re.search(rf"(?<!\w)(?:{pattern})(?!\w)", self.left, re.IGNORECASE):
            self.left = f"{self.left[: found.start()]} {self.left[found.end() :]}"
        return found

    def has(self, pattern: str) -> bool:
        return bool(_Words(self.left).take(pattern))

    def one_of(self, patterns: dict[str, str]) -> str:
        return next((name for name, pattern in patterns.items() if self.take(pattern)), "")


def _weather(words: _Words) -> str | list[str]:
    sky, time = words.one_of(SKIES), words.one_of(TIMES)
    if sky in RAINS:
        return [RAINS[sky] + name for each, name in PRESET_TIMES.items() if time in ("", each)]
    return f"{sky} {time}".strip()


def _hazard(words: _Words, place: str) -> dict[str, Any] | None:
    kinds = [kind for kind, (pattern, _, _) in EVENTS.items() if words.has(pattern)]
    if not kinds:
        return None
    words.take(EVENTS[kinds[0]][0])
    actor = words.one_of(ACTORS)
    kind = next((kind for kind in kinds if EVENTS[kind][1][0] == actor), kinds[0])
    _, players, parameter = EVENTS[kind]
    if actor and actor not in players:
        raise InputError(f"{place}: cannot stage {kind} with a {actor}, only with a {' or '.join(players)}")
    hazard: dict[str, Any] = {"kind": kind} | ({parameter: actor} if parameter and actor else {})
    fields = HAZARDS[kind].model_fields
    if "speed" in fields and (speed := words.take(rf"{NUMBER} ?({'|'.join(SPEED_UNITS)})")):
        hazard["speed"] = round(float(speed[1]) * SPEED_UNITS[speed[2].lower()], 2)
    if "gap" in fields and (gap := words.take(rf"{NUMBER} ?(?:m|met(?:re|er)s?)(?!/)")):
        hazard["gap"] = float(gap[1])
    return hazard


def read_sentence(sentence: str) -> Template:
    place, words = f'"{" ".join(sentence.split())[:60]}"', _Words(" ".join(sentence.split()))
    if len(sentence) > LONGEST:
        raise InputError(f"{place}: longer than the limit of {LONGEST} characters")
    values: dict[str, Any] = {}
    if town := words.take(r"town\d\w*|gen-\d+"):
        values["town"] = town[0]
    if traffic := next((density for pattern, density in TRAFFIC.items() if words.take(pattern)), None):
        values["traffic"] = traffic
    if weather := _weather(words):
        values["weather"] = weather

    clauses = list(map(_Words, re.split(CLAUSE_END, words.left, flags=re.IGNORECASE)))
    if hazards := list(filter(None, (_hazard(clause, place) for clause in clauses))):
        values["hazards"] = hazards
    rest = re.findall(r"(?:[^\w\s]+ ?)?\d\S*|[\w/]+", " ".join(clause.left for clause in clauses))
    unknown = [word for word in rest if not re.fullmatch(FILLER, word, re.IGNORECASE)]
    if number := next((word for word in unknown if re.search(r"\d", word)), None):
        raise InputError(
            f"{place}: cannot stage {' '.join(unknown)!r}; {number!r} must be a speed or a gap of its hazard, "
            "above zero and with a unit, as in 0.5 m/s or 8 m"
        )
    if unknown or not values:
        what = f"cannot stage {' '.join(unknown)!r}" if unknown else "describes nothing"
        raise InputError(f"{place}: {what}; it knows weather, time of day, traffic and {', '.join(HAZARDS)}")
    return Template(values, place)


def hazards_named(text: str) -> list[str]:
    """Those that a free text mentions, for labelling. Words that it does not know are passed over."""
    words = _Words(text)
    actors = {actor for actor, pattern in ACTORS.items() if words.has(pattern)}
    return [
        kind
        for kind, (pattern, players, _) in EVENTS.items()
        if words.has(pattern) and ("car" in players or actors & {*players})
    ]
