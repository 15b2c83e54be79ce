"""Hills for generated towns."""

from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import numpy as np


def with_hills(opendrive: str, seed: int) -> str:
    """The same streets, with each junction level at a height of its own. The streets ease from one to the next."""
    root, rng = fromstring(opendrive), np.random.default_rng([seed, 18])
    relief = rng.uniform(1, 6)  # metres, which give slopes of up to 10%
    heights = {junction.get("id"): rng.uniform(0, relief) for junction in root.iter("junction")}
    for road in root.iter("road"):
        ends = (
            [road.get("junction")] * 2
            if road.get("junction") in heights
            else [end.get("elementId") for end in road[0]]
        )
        start, rise, length = heights[ends[0]], heights[ends[1]] - heights[ends[0]], float(road.attrib["length"])
        cubic = {"s": 0, "a": start, "b": 0, "c": 3 * rise / length**2, "d": -2 * rise / length**3}
        profile = Element("elevationProfile")
        SubElement(profile, "elevation", {name: f"{value:.9g}" for name, value in cubic.items()})
        road.insert([part.tag for part in road].index("lanes"), profile)
    return tostring(root, encoding="unicode")
