"""The questions that a detector without a general model was in no position to answer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lookdown.core.queries import kind_of
from lookdown.core.questions import Question
from lookdown.evaluate.predictions import Prediction
from lookdown.language.reading import read

_DETECTORS_TASKS = ("count", "detection", "grounding")


def beyond_a_detector(questions: Sequence[Question], predictions: Sequence[Prediction]) -> NDArray[np.bool_]:
    """One about a class that this detector lacks is not among them, since another could answer it."""
    return np.array(
        [
            prediction.needs_a_model
            and question.task not in _DETECTORS_TASKS
            and kind_of(read(question.plain).query) == "other"
            for question, prediction in zip(questions, predictions, strict=True)
        ],
        dtype=np.bool_,
    )
