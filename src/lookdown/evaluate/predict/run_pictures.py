"""Ties a run's answers to the pictures that they are about."""

import logging
from functools import cache
from pathlib import Path

from lookdown.core.errors import LookdownError
from lookdown.evaluate.predictions import Prediction
from lookdown.evaluate.score.question_sample import QuestionSample
from lookdown.store.file_versions import picture_digest

_COPYING_SECONDS = 2
"""By which a copy of a project may leave its pictures newer than its answers."""


class RunPictures:
    def __init__(self, sheet: QuestionSample, log: Path, blind: bool) -> None:
        asked = [] if blind else sheet.questions
        examples = {one.image: one for one in asked}
        by_image = {image: sheet.data.image_path(one) for image, one in examples.items()}
        self._log, self._paths = log, {str(one.question_id): by_image[one.image] for one in asked}
        self._digest = cache(picture_digest)

    def marked(self, answers: list[Prediction]) -> list[Prediction]:
        for answer in answers:
            if path := self._paths.get(str(answer.question_id)):
                answer.picture_digest = self._digest(path)
        return answers

    def still_valid(self, answers: dict[str, Prediction]) -> dict[str, Prediction]:
        """Without those whose picture has changed. The pictures of the other questions must be there."""
        kept = {key: one for key, one in answers.items() if not self._has_changed(key, one)}
        self._require({path for key, path in self._paths.items() if key not in kept})
        if len(kept) < len(answers):
            logging.getLogger(__name__).warning(
                "note: answers that are asked for again, as their pictures have changed: %d",
                len(answers) - len(kept),
            )
        self.marked([one for one in kept.values() if not one.picture_digest])
        return kept

    def _has_changed(self, key: str, answer: Prediction) -> bool:
        if (path := self._paths.get(key)) is None or self._digest(path) is None:
            return False
        if answer.picture_digest is None:  # a run of 0.2.0
            return path.stat().st_mtime > self._log.stat().st_mtime + _COPYING_SECONDS
        return answer.picture_digest != self._digest(path)

    def _require(self, paths: set[Path]) -> None:
        """A lost picture costs only its own questions, but a lost folder would spoil every score."""
        missing = sorted(path for path in paths if not path.exists())
        any_left = any(map(Path.exists, set(self._paths.values())))
        if lost := [path for path in missing if not (any_left and path.parent.is_dir())]:
            raise LookdownError(
                f"{lost[0]}: no such picture ({len(lost):,} are missing); if the dataset was moved without"
                " its pictures, move it back or build it again"
            )
