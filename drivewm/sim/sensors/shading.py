"""From what each ray hit to its colour."""

import math

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.sensors import meshes
from drivewm.sim.sensors.instances import BRAKING, OFF
from drivewm.sim.sensors.lighting import GLOW_CELL, GLOW_CELLS, NOISE_SIZE
from drivewm.sim.sensors.models import LAMP_COLOURS
from drivewm.sim.sensors.raster import MISS

type Colour = tuple[float, float, float]
# What all pixels of one face share. `lit` is its colour by daylight; `albedo` is what lamps can add to.
SURFACE = np.dtype([("albedo", "f4", 3), ("lit", "f4", 3), ("normal", "f4", 3), ("finish", "i4")])
WARM = (1.0, 0.88, 0.66)
STOREY, BAY = 3.0, 3.0


@kernel(inline=True, fastmath=True)
def _rgb(values: Array) -> Colour:
    return np.float64(values[0]), np.float64(values[1]), np.float64(values[2])


@kernel(inline=True, fastmath=True)
def _mix(a: Colour, b: Colour, share: float) -> Colour:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])


@kernel(inline=True, fastmath=True)
def _times(a: Colour, factor: float) -> Colour:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel(inline=True, fastmath=True)
def _share(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@kernel(inline=True, fastmath=True)
def _noise(texture: Array, u: float, v: float) -> float:
    return texture[int(u + 2.0**30) & (NOISE_SIZE - 1), int(v + 2.0**30) & (NOISE_SIZE - 1)]


@kernel(inline=True, fastmath=True)
def _bilinear(table: Array, u: float, v: float, wrap: int) -> float:
    i, j = int(u), int(v)
    du, dv = u - i, v - j
    near = table[i & wrap, j & wrap] * (1 - dv) + table[i & wrap, (j + 1) & wrap] * dv
    far = table[(i + 1) & wrap, j & wrap] * (1 - dv) + table[(i + 1) & wrap, (j + 1) & wrap] * dv
    return near + du * (far - near)


@kernel(inline=True, fastmath=True)
def _lamp_strength(triangle: np.record, lamps: int, night: float) -> float:
    if triangle.finish == meshes.SIGNAL_LAMP:
        return 1.0 if abs(triangle.colour[1] - LAMP_COLOURS[lamps][1]) < 0.01 else 0.0
    if lamps == OFF:
        return 0.0
    if triangle.finish == meshes.TAIL_LAMP:
        return 1.0 if lamps == BRAKING else 0.6 * night
    return night


@kernel(fastmath=True)
def light_faces(
    faces: Array, triangles: Array, instances: Array, world_from_camera: Array, lighting: Array
) -> Array:
    light, surfaces = lighting[0], np.empty(len(faces), SURFACE)
    for number in range(len(faces)):
        face, surface = faces[number], surfaces[number]
        triangle, instance = triangles[face.triangle], instances[face.instance]
        surface.finish, to_sun = triangle.finish, 0.0
        for axis in range(3):
            row = world_from_camera[axis]
            surface.normal[axis] = row[0] * face.normal[0] + row[1] * face.normal[1] + row[2] * face.normal[2]
            to_sun += surface.normal[axis] * light.sun[axis]
        sky_view = 0.85 + 0.15 * surface.normal[2] + 0.07 * surface.normal[1]
        glossy = 0.25 if triangle.finish == meshes.GLASS else 0.08 if triangle.finish == meshes.PAINT else 0.0
        shining = (
            _lamp_strength(triangle, instance.lamps, light.night) if triangle.finish >= meshes.NIGHT_LAMP else 0.0
        )
        dull = (
            0.12 if triangle.finish == meshes.SIGNAL_LAMP else 0.45 if triangle.finish == meshes.TAIL_LAMP else 1.0
        )
        for channel in range(3):
            albedo = instance.paint[channel] if triangle.finish == meshes.PAINT else triangle.colour[channel]
            lit = dull * albedo * (light.ambient[channel] * sky_view + light.sunlight[channel] * max(to_sun, 0.0))
            lit += glossy * light.horizon[channel] * (0.4 + _share(surface.normal[2]))
            surface.albedo[channel], surface.lit[channel] = dull * albedo, lit + shining * (albedo - lit)
    return surfaces


@kernel(inline=True, fastmath=True)
def _sky(light: np.record, texture: Array, dx: float, dy: float, dz: float) -> Colour:
    scale = 1 / math.sqrt(dx * dx + dy * dy + dz * dz)
    up = max(dz * scale, 0.0)
    colour = _mix(_rgb(light.horizon), _rgb(light.zenith), up * 1.25 / (up + 0.25))
    spread = 38 * scale / (up + 0.12)
    cover = (
        _bilinear(texture, 4096 + dx * spread, 4096 + dy * spread, NOISE_SIZE - 1) + 1.2 * light.cloudiness - 0.5
    )
    colour = _mix(colour, _rgb(light.cloud), _share(1.6 * cover) * _share(8 * up))
    glare = _share((dx * light.sun[0] + dy * light.sun[1] + dz * light.sun[2]) * scale) ** 32
    colour = _mix(colour, (1.1, 1.0, 0.8), min(glare * light.sunlight[0] * 1.3, 1.0))
    return _mix(colour, _rgb(light.horizon), _share(light.fog * 25))


@kernel(inline=True, fastmath=True)
def _facade(colour: Colour, light: np.record, texture: Array, along: float, height: float) -> Colour:
    bay, storey = math.floor(along / BAY), math.floor(height / STOREY)
    u, v = along / BAY - bay, height / STOREY - storey
    shop = storey == 0
    if abs(u - 0.5) < (0.4 if shop else 0.26) and (0.12 if shop else 0.3) < v < 0.8:
        luck = _noise(texture, bay * 37.0, storey * 53.0 + bay * 11.0)
        glass = _mix((0.04, 0.05, 0.07), _rgb(light.horizon), 0.2 + 0.1 * luck + 0.12 * v)
        return _mix(glass, (0.95, 0.78, 0.45), 0.85 * light.night * (luck > 0.15))
    return _times(colour, 0.85) if v > 0.93 else colour


@kernel(fastmath=True)
def shade(
    y: Array,
    z: Array,
    nearness: Array,
    face: Array,
    surfaces: Array,
    world_from_camera: Array,
    lighting: Array,
    texture: Array,
    glow: Array,
    samples: int,
) -> Array:
    """(rows, columns, 3) float32 colours, each the mean of `samples` by `samples` rays."""
    light, w, weight = lighting[0], world_from_camera, 1 / samples**2
    image = np.zeros((len(z) // samples, len(y) // samples, 3), np.float32)
    horizon, shift = _rgb(light.horizon), samples - 1
    for row in range(len(z)):
        for column in range(len(y)):
            dx = w[0, 0] + w[0, 1] * y[column] + w[0, 2] * z[row]
            dy = w[1, 0] + w[1, 1] * y[column] + w[1, 2] * z[row]
            dz = w[2, 0] + w[2, 1] * y[column] + w[2, 2] * z[row]
            if face[row, column] == MISS:
                colour = _sky(light, texture, dx, dy, dz)
            else:
                surface, depth = surfaces[face[row, column]], 1 / nearness[row, column]
                px, py, pz = w[0, 3] + dx * depth, w[1, 3] + dy * depth, w[2, 3] + dz * depth
                colour = _rgb(surface.lit)
                u, v = dx * depth / GLOW_CELL + GLOW_CELLS / 2, dy * depth / GLOW_CELL + GLOW_CELLS / 2
                if light.night and 0 <= u < GLOW_CELLS - 1 and 0 <= v < GLOW_CELLS - 1:
                    lamps = light.night * _bilinear(glow, u, v, -1) * _share(1 - 0.15 * dz * depth)
                    albedo = _times(_rgb(surface.albedo), lamps)
                    colour = (
                        colour[0] + albedo[0] * WARM[0],
                        colour[1] + albedo[1] * WARM[1],
                        colour[2] + albedo[2] * WARM[2],
                    )
                if surface.finish == meshes.GROUND:
                    grain = _noise(texture, px * 8, py * 8)
                    colour = _times(colour, 1 + 0.09 * grain - 0.35 * light.wetness)
                    mirror = light.wetness * _share(0.55 + 1.2 * grain) * (0.12 + 0.35 * _share(1 + 4 * dz))
                    colour = _mix(colour, horizon, mirror)
                elif surface.finish == meshes.FOLIAGE:
                    colour = _times(colour, 1 + 0.55 * _noise(texture, (px + py) * 14, pz * 20))
                elif surface.finish == meshes.FACADE and abs(surface.normal[2]) < 0.5:
                    # Unrounded, the normal's last bit would shift the windows of far-off buildings.
                    along = py * round(surface.normal[0] * 256) / 256 - px * round(surface.normal[1] * 256) / 256
                    colour = _facade(colour, light, texture, along, pz)
                murk = light.haze * depth + light.fog * max(depth - light.fog_distance, 0.0)
                colour = _mix(horizon, colour, 1 / (1 + murk * (1 + murk * (0.5 + murk / 6))))
            for channel in range(3):
                image[row >> shift, column >> shift, channel] += weight * colour[channel]
    return image
