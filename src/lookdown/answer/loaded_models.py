import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lookdown.answer.two_models.collaboration import Policy
from lookdown.core.errors import LookdownError
from lookdown.core.progress import Progress
from lookdown.models.loading import (
    AUTO,
    DEFAULT_DETECTOR,
    DEFAULT_MODEL,
    DEFAULT_OUTLINER,
    load_detector,
    load_model,
    load_outliner,
    load_segmenter,
)
from lookdown.models.protocols import Detector, Model, Outliner, Segmenter, is_specialist

ModelSource = str | Path | Model | None
DetectorSource = str | Path | Detector | None
SegmenterSource = str | Path | Segmenter | None
OutlinerSource = str | Path | Outliner | None


def check_policy(policy: str | None, partner: object) -> None:
    if policy not in (None, "paper", "fitted"):
        raise LookdownError(f"unknown policy {policy!r}: choose from paper, fitted")
    if policy and partner is None:
        raise LookdownError("--policy settles disagreements with a second model; name one with --partner")


class LoadedModels:
    """The models at hand. Each is loaded when a question first needs it."""

    def __init__(
        self,
        model: ModelSource,
        detector: DetectorSource,
        partner: ModelSource,
        precision: str | None,
        policy: str | None,
        segmenter: SegmenterSource,
        outliner: OutlinerSource,
    ) -> None:
        check_policy(policy, partner)
        self._wanted_policy = policy
        self._policy: Policy | None = None
        self._members: dict[str, Any] = {"model": model, "detector": detector, "partner": partner}
        self._precision, self._loading = precision, threading.Lock()
        self._has_the_default = model == DEFAULT_MODEL
        self._chose_only_a_model = not self._has_the_default and detector == AUTO
        if detector == AUTO:
            self._members["detector"] = DEFAULT_DETECTOR
        self._members |= {"segmenter": segmenter, "starter": AUTO}
        self._role_of_the_starter = "segmenter" if segmenter == AUTO else "starter"
        self.chose_a_segmenter = segmenter not in (None, AUTO)
        self.has_model, self.searches = model is not None, detector == AUTO
        if outliner == AUTO:  # whoever brings a detector of their own, and no more, expects no download
            is_own = not isinstance(detector, str | Path) or (model is None and detector != AUTO)
            outliner = None if is_own else DEFAULT_OUTLINER
        self._members["outliner"] = outliner

    @property
    def model(self) -> Model | None:
        return self._loaded("model", load_model)

    @property
    def partner(self) -> Model | None:
        return self._loaded("partner", load_model)

    @property
    def detector(self) -> Detector | None:
        return self._loaded("detector", load_detector)

    @property
    def outliner(self) -> Outliner | None:
        """Boxes will do where the default cannot be had, as without a network."""
        try:
            return self._loaded("outliner", load_outliner)
        except LookdownError as error:
            if self._members["outliner"] not in (DEFAULT_OUTLINER, None):
                raise
            logging.getLogger(__name__).warning("note: %s; boxes stand in for outlines", error)
            self._members["outliner"] = None
            return None

    @property
    def detector_for_questions(self) -> Detector | None:
        """The default detector does not take questions away from a model that was trained for them."""
        return None if self._chose_only_a_model and is_specialist(self.model) else self.detector

    @property
    def segmenter(self) -> Segmenter | None:
        return self._loaded("segmenter", load_segmenter)

    @property
    def first_guess(self) -> Any:
        """The segmenter that marked examples correct."""
        return self.segmenter if hasattr(self.segmenter, "cells") else self.starter_segmenter

    @property
    def starter_segmenter(self) -> Segmenter:
        """Change is told by its features, whatever the segmenter."""
        return self._loaded(self._role_of_the_starter, load_segmenter)

    @property
    def segmenter_for_questions(self) -> Segmenter | None:
        """Nor does the default segmenter."""
        return None if self.has_specialist and not self.chose_a_segmenter else self.segmenter

    @property
    def has_general(self) -> bool:
        """Told without loading the default model."""
        return self.has_model and (self._has_the_default or not is_specialist(self.model))

    @property
    def names_things(self) -> bool:
        """What the detector does not know is searched for, unless the user chose that detector."""
        return self.searches and self.has_general

    @property
    def has_specialist(self) -> bool:
        return (self.has_model and not self.has_general) or is_specialist(self.partner)

    def is_a_model(self, name: str) -> bool:
        """Told without loading any."""
        return name in (getattr(self._members[role], "name", None) for role in ("model", "partner"))

    def general(self) -> Model | None:
        """The model, if it can be asked anything."""
        return None if is_specialist(self.model) else self.model

    def policy(self, model: Model, partner: Model, progress: Progress) -> Policy:
        from lookdown.answer.two_models.policy_choice import choose_policy

        with self._loading:
            self._policy = self._policy or choose_policy(model, partner, self._wanted_policy, progress)
            return self._policy

    def _loaded(self, role: str, load: Callable[[str, str | None], Any]) -> Any:
        with self._loading:
            if isinstance(self._members[role], str | Path):
                self._members[role] = load(str(self._members[role]), self._precision)
            return self._members[role]
