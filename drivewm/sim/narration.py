"""Captions of simulated drives, made from templates. Each episode keeps one choice of words."""

import numpy as np

from drivewm.core.weather import Weather

PHRASES = {
    "clear": ("clear sky", "fine weather", "a cloudless sky", "dry and clear"),
    "cloudy": ("cloudy", "overcast", "a grey sky", "heavy cloud"),
    "wet": ("wet roads", "puddles on the road", "a damp street", "just after a shower"),
    "rain": ("rain", "it is raining", "rainy weather", "a downpour"),
    "fog": ("fog", "foggy", "thick mist", "poor visibility in fog"),
    "day": ("by day", "at noon", "in daylight", "in the daytime"),
    "dusk": ("at dusk", "at sunset", "in the evening light", "as the sun goes down"),
    "night": ("at night", "after dark", "in the dark", "late at night"),
    "stopped": ("stopped", "standing still", "we are waiting"),
    "driving straight": ("driving straight", "going ahead", "cruising along"),
    "turning left": ("turning left", "bearing left", "we take a left"),
    "turning right": ("turning right", "bearing right", "we take a right"),
    "speeding up": ("speeding up", "accelerating", "picking up speed"),
    "slowing down": ("slowing down", "braking", "losing speed"),
    "lead_brake": ("the car ahead brakes hard", "the lead vehicle stops suddenly", "an emergency stop in front"),
    "cut_in": ("a vehicle cuts in", "someone pulls into our lane", "a vehicle swerves in front of us"),
    "hidden_pedestrian": (
        "a pedestrian steps out",
        "someone walks out from behind a parked truck",
        "a person crosses",
    ),
    "crossing_cyclist": ("a cyclist crosses the road", "a bicycle rides across", "a cyclist cuts across our path"),
    "obstacle": ("an obstacle blocks the lane", "something is in our way", "the lane is blocked"),
    "red_light_runner": (
        "a car runs the red light",
        "cross traffic ignores the signal",
        "someone jumps the lights",
    ),
    "unprotected_left": (
        "oncoming cars at a left turn",
        "a left turn across traffic",
        "oncoming traffic does not yield",
    ),
    "merge": ("merging into traffic", "a stream of cars joins our lane", "traffic to merge with"),
    "collision": ("a collision", "we crash", "we hit something"),
}


class Narrator:
    def __init__(self, rng: np.random.Generator) -> None:
        self._words = {meaning: str(rng.choice(phrases)) for meaning, phrases in PHRASES.items()}
        self._order = rng.permutation(3)

    def caption(self, weather: Weather, manoeuvre: str, event: str) -> str:
        """`manoeuvre` and `event` are keys of `PHRASES`, or empty."""
        words = self._words
        parts = (
            f"{words[weather.condition]} {words[weather.time_of_day]}",
            words.get(manoeuvre),
            words.get(event),
        )
        return ", ".join(filter(None, (parts[index] for index in self._order)))
