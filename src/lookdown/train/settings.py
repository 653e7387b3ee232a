import math

import msgspec

from lookdown.core.errors import LookdownError

_POSITIVE = ("minutes", "steps", "batch", "learning_rate", "answers", "side", "per_image", "rank", "alpha")


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """What a user can choose. None leaves the choice to the recipe."""

    base: str | None = None
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    fraction: float = 1.0
    """Of the training images."""
    balance: bool = False
    """Draw every task equally often."""
    batch: int | None = None
    """Questions, or a detector's crops, in a step."""
    learning_rate: float | None = None
    answers: int | None = None
    """How many of the commonest answers the model can give."""
    side: int | None = None
    """The size at which an adapted or tuned model sees a picture."""
    per_image: int | None = None
    """The most questions about one image in a step."""
    muon: bool = False
    """Train adapters with Muon in place of AdamW."""
    text_base: str | None = None
    """The head's encoder of words."""
    contrastive_weight: float | None = None
    caption_weight: float | None = None
    rank: int | None = None
    alpha: float | None = None
    fusion: bool = False
    """Join the features of the whole picture with those of its four enlarged quarters."""
    identifiers: bool = True
    """Start each question with its task's identifier."""
    level: str | None = None
    """Only the tasks about a whole 'image', or only those about a 'region'."""
    checkpointing: bool | None = None
    """Work each layer's activations out again for the backward pass, to save memory."""
    precision: str | None = None

    def __post_init__(self) -> None:
        for name in _POSITIVE:
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise LookdownError(f"{option(name)} {value}: must be more than 0")
        for name in ("contrastive_weight", "caption_weight"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise LookdownError(f"{option(name)} {getattr(self, name)}: must be 0 or more")
        if self.level not in (None, "image", "region"):
            raise LookdownError(f"--level {self.level}: must be image or region")
        if not 0 < self.fraction <= 1:
            raise LookdownError(f"--fraction {self.fraction}: must be more than 0 and at most 1, such as 0.3")
        if not 0 <= self.seed < 2**32:
            raise LookdownError(f"--seed {self.seed}: must be from 0 to {2**32 - 1}")
        if self.minutes and self.steps:
            raise LookdownError("give --minutes or --steps, not both")

    @property
    def chosen(self) -> set[str]:
        """The names of those that differ from their default."""
        fields = msgspec.structs.fields(self)
        return {field.name for field in fields if getattr(self, field.name) != field.default}


def option(name: str) -> str:
    return "--" + name.replace("_", "-")
