"""What a run has done so far. It is saved with every checkpoint, and the report is made from it."""

import msgspec

from lookdown.train.engine.schedule import Position

_MOST_POINTS = 400


class Score(msgspec.Struct):
    step: int
    minutes: float
    score: float
    figures: dict[str, dict[str, float]]
    notes: list[str]


class History(msgspec.Struct):
    position: Position = msgspec.field(default_factory=Position)
    seconds: float = 0.0
    losses: list[float] = []
    """Each is the mean of `steps_a_loss` steps."""
    steps_a_loss: int = 1
    latest_losses: list[float] = []
    scores: list[Score] = []
    finished: bool = False

    @property
    def best(self) -> Score:
        """The later of equals, which has trained longer."""
        return max(self.scores, key=lambda one: (one.score, one.step))

    @property
    def is_at_its_best(self) -> bool:
        return bool(self.scores) and self.best.step == self.position.step

    @property
    def recent_loss(self) -> float:
        recent = self.losses[-max(1, 20 // self.steps_a_loss) :]
        return sum(recent) / len(recent)

    def add_loss(self, loss: float) -> None:
        self.latest_losses.append(loss)
        if len(self.latest_losses) == self.steps_a_loss:
            self.losses.append(sum(self.latest_losses) / self.steps_a_loss)
            self.latest_losses = []
        if len(self.losses) == _MOST_POINTS:
            self.losses = [(a + b) / 2 for a, b in zip(self.losses[::2], self.losses[1::2], strict=True)]
            self.steps_a_loss *= 2
