from dataclasses import dataclass

from lookdown.answer.asks import MAX_QUESTION
from lookdown.core.files import size_in_words


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 16_000_000_000
    stored_bytes: int = 64_000_000_000
    """Of all uploads together."""
    request_bytes: int = 100_000_000
    """Of any body but an upload's, so of a data URL too."""
    request_values: int = 5_000_000
    """Of the same, by its commas and brackets. Parsed, a value takes many times its bytes."""
    mosaic_pixels: int = 20_000_000_000
    """Of an uploaded TIFF or JPEG 2000, which is read by window."""
    photo_pixels: int = 250_000_000
    """Of whatever has to be decoded in one piece."""
    question_characters: int = MAX_QUESTION
    queue: int = 64


class Refusal(Exception):
    """A request that is turned down with this HTTP status, for the reason given."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def too_large(what: str, limit: int) -> Refusal:
    return Refusal(413, f"{what} is past the limit of {size_in_words(limit)}")
