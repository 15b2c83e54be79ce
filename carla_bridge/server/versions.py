"""How the versions of CARLA's client differ. A client does not say which it is, so the server has to be told."""

from typing import NamedTuple


class Version(NamedTuple):
    name: str
    world_state: int  # its place in the client's registry of sensors
    first_attribute_type: int  # the number of Bool, which the other types follow
    flips_latitude: bool


VERSIONS = {each.name: each for each in (Version("0.9.15", 16, 0, False), Version("0.9.16", 17, 1, True))}
