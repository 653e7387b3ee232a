from lookdown.answer.intents import Wants, intent_of
from lookdown.answer.subjects import Vocabulary
from lookdown.core.answers import Answer
from lookdown.core.boxes import Box
from lookdown.language.categories import Categories
from lookdown.web.schemas import Counted


def what_was_counted(answer: Answer, region: Box) -> Counted | None:
    """None unless the answer stands for one box an object, so that its boxes can be corrected.

    The label keeps the question's conditions: a detector must not learn that only red cars are cars.
    """
    intent = intent_of(answer.question)
    if answer.error or not (answer.counted or intent.wants is Wants.PLACES) or not intent.subjects:
        return None
    if (subject := Vocabulary(None, Categories()).subject(intent.subjects[0])) is None:
        return None
    kinds = (" ".join(filter(None, (kind.extreme, kind.colour, kind.name))) for kind in subject.kinds)
    label = " ".join([" or ".join(kinds), *subject.unhandled])
    x1, y1, x2, y2 = subject.part or (0, 0, 1, 1)
    left, right = (region.x1 + share * region.width for share in (x1, x2))
    top, bottom = (region.y1 + share * region.height for share in (y1, y2))
    return Counted(label=label[:200], region=[left, top, right, bottom])
