"""How far a run has got, by steps or by the clock, and what follows from that."""

import math
import time

import msgspec

WARM_UP, DECAY_FROM = 0.04, 0.3
VALIDATIONS = 5
VALIDATING_SHARE = 0.08
"""Of a budget in minutes. Validations that would take more are left out, but never the last."""
_CLOSING_SECONDS = 3.0


class Clock:
    def __init__(self) -> None:
        self.budget = math.inf
        """In seconds."""
        self.overrun_is_known = False
        self._start = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    @property
    def share_used(self) -> float:
        return self.seconds / self.budget

    def go_on_from(self, seconds: float) -> None:
        self._start = time.monotonic() - seconds


class Position(msgspec.Struct):
    step: int = 0
    progress: float = 0.0
    """From 0 to 1."""
    training_seconds: float = 0.0
    validating_seconds: float = 0.0
    validations: int = 0
    mark: int = 0
    """The last of the evenly spaced points for validation that was passed."""


class Schedule:
    """Ends after `steps`, or so that the last validation finishes within the clock's budget."""

    def __init__(self, steps: int, clock: Clock, position: Position) -> None:
        self._steps, self._clock, self.position = steps, clock, position

    @property
    def finished(self) -> bool:
        return self.position.progress >= 1

    @property
    def rate(self) -> float:
        """The share of the highest learning rate: it rises, holds, and falls to zero at the end."""
        at = self.position
        stride = at.progress / at.step if at.step else 1 / self._steps
        return min(1, (at.progress + stride) / WARM_UP, (1 - at.progress) / (1 - DECAY_FROM))

    @property
    def seconds_left(self) -> float:
        at = self.position
        by_pace = at.training_seconds * (1 - at.progress) / max(at.progress, 1e-9)
        by_pace += self._validation_seconds * (VALIDATIONS - at.mark)
        return max(0, min(by_pace, self._clock.budget - self._clock.seconds))

    def stepped(self, seconds: float) -> None:
        at = self.position
        at.step, at.training_seconds = at.step + 1, at.training_seconds + seconds
        closing = min(_CLOSING_SECONDS, self._clock.budget / 20) + 1.2 * self._validation_seconds
        spare = max(self._clock.budget - self._clock.seconds - closing, 0)
        # The step takes its share of what was left, so a machine that slows down still ends on time.
        by_clock = at.progress + (1 - at.progress) * seconds / (seconds + spare) if spare > seconds else 1
        at.progress = min(1, max(at.step / self._steps, by_clock))

    def validation_is_due(self) -> bool:
        at = self.position
        mark = math.floor(at.progress * VALIDATIONS + 1e-9)
        if mark == at.mark:
            return False
        at.mark = mark
        affordable = VALIDATING_SHARE * self._clock.budget
        return self.finished or at.validating_seconds + 2 * self._validation_seconds <= affordable

    def validated(self, seconds: float) -> None:
        self.position.validations += 1
        self.position.validating_seconds += seconds

    @property
    def _validation_seconds(self) -> float:
        return self.position.validating_seconds / max(self.position.validations, 1)
