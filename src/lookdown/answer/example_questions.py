"""Which questions go by marked examples, and how those are read."""

from lookdown.answer.measuring.selection import names_in
from lookdown.core.answers import Ask
from lookdown.language.categories import Categories
from lookdown.language.given_names import name_asked_for, read_with_names
from lookdown.language.labels import Labels
from lookdown.language.reading import Reading
from lookdown.models.protocols import Detector


def read_about(ask: Ask, examples: Detector) -> Reading:
    """What the examples are called is only a name: 'white cars' are not checked for being white."""
    after = ask.history[-1][0] if ask.history else ""
    names = examples.labels or [name_asked_for(ask.text), name_asked_for(after)]
    return read_with_names(ask.text, names, after)


def examples_for(ask: Ask, examples: Detector | None, categories: Categories) -> Detector | None:
    """Examples of some classes leave the questions about other classes to the detector."""
    if examples is None or examples.labels is None:
        return examples
    labels, names = Labels(examples.labels, categories), names_in(read_about(ask, examples).parts)
    return examples if any(labels.meaning(name).labels for name in names) else None
