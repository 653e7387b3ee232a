"""How likely a general model must find its yes or no for it to be right 19 times in 20.

Chosen for the default model on the fitting sets of benchmarks/sure_answers.py.
"""

import numpy as np

from lookdown.models.protocols import Model
from lookdown.perceive.tile_runner import Viewing

SURE_YES = 0.95
SURE_YES_AMONG_LOOK_ALIKES = 0.99
"""Where the detector found none, but found their like: cars, when trucks were asked for."""
SURE_CHOICE = 0.95
CONFIRMS_A_BOX, DISPROVES_A_BOX = 0.9, 0.2
PLAINLY_THERE = 0.9
"""The score from which a box of the starter detector needs no second opinion."""
SURE_NO = 0.0201
"""The most that the chance of a yes may be. It is halved for each reason to miss a thing."""


def sure_no(model: Model, viewing: Viewing, detector_agrees: bool) -> float:
    """Small things are lost in a much reduced view, and a grey one may be thermal."""
    region = viewing.region
    pixels = np.asarray(viewing.shown.view(region, model.input_side))[::8, ::8]
    is_hard = max(region.width, region.height) > 2 * model.input_side or np.ptp(pixels, axis=-1).mean() <= 2
    return SURE_NO / (1 if detector_agrees else 2) / (2 if is_hard else 1)
