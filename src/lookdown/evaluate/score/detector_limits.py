"""The questions that a detector without a general model was in no position to answer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lookdown.answer.intents import Wants, intent_of
from lookdown.core.questions import Question
from lookdown.evaluate.predictions import Prediction

_NEEDS_A_MODEL = "only a general model could answer this"
_DETECTORS_TASKS = ("count", "detection", "grounding")


def beyond_a_detector(questions: Sequence[Question], predictions: Sequence[Prediction]) -> NDArray[np.bool_]:
    """One about a class that this detector lacks is not among them, since another could answer it."""
    return np.array(
        [
            prediction.error == _NEEDS_A_MODEL
            and question.task not in _DETECTORS_TASKS
            and intent_of(question.plain).wants is Wants.OTHER
            for question, prediction in zip(questions, predictions, strict=True)
        ],
        dtype=np.bool_,
    )
