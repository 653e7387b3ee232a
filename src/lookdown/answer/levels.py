"""How likely a general model must find its yes or no for it to be right 19 times in 20.

Chosen for the default model on the fitting sets of benchmarks/sure_answers.py.
"""

import numpy as np

from lookdown.models.protocols import Model
from lookdown.perceive.tile_runner import Viewing

SURE_YES = 0.95
SURE_YES_AGAINST_A_DETECTOR = 0.99
SURE_CHOICE = 0.95
CONFIRMS_A_BOX, DISPROVES_A_BOX = 0.9, 0.2
SURE_NO, _SURE_NO_IF_HARD_TO_SEE = 0.0201, 0.005
"""The most that the chance of a yes may be."""


def sure_no(model: Model, viewing: Viewing) -> float:
    """Small things are lost in a much reduced view, and a grey one may be thermal."""
    region = viewing.region
    if max(region.width, region.height) > 2 * model.input_side:
        return _SURE_NO_IF_HARD_TO_SEE
    pixels = np.asarray(viewing.picture.view(region, model.input_side).reduce(8))
    return SURE_NO if np.ptp(pixels, axis=-1).mean() > 2 else _SURE_NO_IF_HARD_TO_SEE
