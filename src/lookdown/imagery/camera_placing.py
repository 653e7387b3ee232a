"""Places a photo by where its camera was and which way it looked."""

import math

import numpy as np

from lookdown.imagery.flight import Flight
from lookdown.imagery.georeference import Floats, Georeference, local_crs
from lookdown.imagery.picture import Size, Unplaced

MAX_TILT = 15
"""Degrees from straight down. Beyond it, taking the ground as flat misplaces too much."""


def from_flight(flight: Flight, size: Size) -> Georeference:
    """Project a downward photo onto flat ground at the height of the take-off point."""
    height, focal = flight.altitude, flight.focal_pixels
    if flight.fault:
        raise Unplaced(flight.fault)
    if flight.longitude is None or height is None or flight.yaw is None or flight.pitch is None or not focal:
        needed = {
            "GPS position": flight.longitude,
            "height above the ground": height,
            "heading": flight.yaw,
            "tilt": flight.pitch,
            "focal length": focal,
        }
        missing = [name for name, value in needed.items() if value is None]
        raise Unplaced(f"The photo does not record the camera's {' or '.join(missing)}.")
    if height <= 0:
        raise Unplaced("The camera was below its take-off point, so its height above the ground is unknown.")
    airframe = _turn(flight.yaw, 0, 1) @ _turn(flight.pitch + 90, 2, 0) @ _turn(flight.bank or 0, 1, 2)
    attitude = airframe @ _turn(-90, 2, 0) @ _turn(flight.roll or 0, 1, 2)
    if (tilt := math.degrees(math.acos(np.clip(attitude[2, 0], -1, 1)))) > MAX_TILT + 1e-6:
        raise Unplaced(
            f"The camera was tilted {tilt:.0f} degrees from straight down; the limit is {MAX_TILT}."
        )
    # Pixel to a ray (forward, right, down) of the camera, turned to (north, east, down), cut with the ground.
    to_ray = np.array([[0, 0, focal], [1, 0, -size[0] / 2], [0, 1, -size[1] / 2]])
    to_ground = np.array([[0, height, 0], [height, 0, 0], [0, 0, 1]])
    local = local_crs(flight.longitude, flight.latitude or 0)
    height_error = 2 + 0.03 * height  # a barometer drifts, and no ground is level
    scale_error = min(math.hypot(flight.focal_error, height_error / height), 0.9)
    # An aircraft swings between the reading of its angles and the exposure, as a gimbal does not.
    error = 2 + (0.03 if flight.bank is None else 0.2) * height
    return Georeference(to_ground @ attitude @ to_ray, local, error, scale_error)


def _turn(degrees: float, axis: int, towards: int) -> Floats:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    matrix = np.eye(3)
    matrix[np.ix_([axis, towards], [axis, towards])] = [[cos, -sin], [sin, cos]]
    return matrix
