from lookdown.answer.measuring.filtering import CENTRE, part_towards
from lookdown.answer.verdicts import UNKNOWN
from lookdown.core.answers import Answer
from lookdown.core.boxes import Box
from lookdown.core.filters import PICTURE_SIDES, Within, all_of, conjuncts
from lookdown.core.queries import Count
from lookdown.language.given_names import read_with_names
from lookdown.language.nouns import canonical
from lookdown.language.writing import things_in_words
from lookdown.web.schemas import Counted


def what_was_counted(answer: Answer, region: Box) -> Counted | None:
    """None unless the answer is a count with one box an object, so that its boxes can be corrected.

    The label keeps the question's conditions: a detector must not learn that only red cars are cars.
    """
    names = list({canonical(one.label) for one in answer.boxes})  # examples may be called anything
    (query, _), *others = read_with_names(answer.reading or answer.question, names).parts
    if (
        answer.error
        or others
        or answer.is_of_video
        or not isinstance(query, Count)
        or answer.answer not in (str(len(answer.boxes)), UNKNOWN)
    ):
        return None
    parts = {Within(side): part_towards(*steps) for side, steps in PICTURE_SIDES.items()} | {
        Within("centre"): CENTRE
    }
    place = next((one for one in conjuncts(query.of) if isinstance(one, Within) and one in parts), None)
    label = things_in_words(all_of(one for one in conjuncts(query.of) if one != place), "bare")
    return Counted(
        label=label.removeprefix("the ")[:200], region=[*(region.part(parts[place]) if place else region)]
    )
