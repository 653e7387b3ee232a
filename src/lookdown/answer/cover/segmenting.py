"""What `segment` gives for one region or zone."""

from collections.abc import Sequence

from lookdown.answer.asked_part import AskedPart
from lookdown.answer.cover import amounts
from lookdown.answer.cover.ground import REST, Ground
from lookdown.answer.verdicts import CannotTell
from lookdown.core.answers import ClassCover, Cover
from lookdown.core.errors import LookdownError
from lookdown.core.filters import Class, Filter
from lookdown.language.nouns import canonical
from lookdown.models.protocols import Segmenter


def class_names(names: Sequence[str], segmenter: Segmenter) -> list[str]:
    if not (names or segmenter.labels):
        raise LookdownError(f"segmenter {segmenter.name} has no classes of its own: name what to look for")
    if not all(map(canonical, names)):
        raise LookdownError("a class is empty")
    return list(dict.fromkeys(names or (label for label in segmenter.labels or () if label != REST)))


def segment(part: AskedPart, segmenter: Segmenter, scans: dict, names: Sequence[str]) -> Cover:
    viewing = part.viewing
    if part.is_empty:
        return _not_known(viewing.picture.name, names)
    filters = {name: Class(canonical(name)) for name in names}
    ground = Ground(viewing, segmenter, scans, list(filters.values()))
    classes, unknown = list[tuple[str, Filter | None]](), []
    for name, condition in filters.items():
        try:
            ground.require(condition)
            classes.append((name, condition))
        except CannotTell as reason:
            classes.append((name, None))
            unknown.append(str(reason))
    if len(unknown) == len(names):
        return _not_known(viewing.picture.name, names, " ".join(unknown))
    found, mask = amounts.measure(ground, classes)
    points_off = max(one.points_off for one in found if one)
    doubts = [*unknown, *amounts.cautions(ground, points_off)]
    return Cover(
        image=viewing.picture.name,
        confidence=amounts.confidence(ground, points_off),
        unsure=bool(doubts),
        model=ground.model,
        note=" ".join([*doubts, *amounts.remarks(ground)]) or None,
        mask=mask,
        classes=tuple(_of_class(ground, name, one) for name, one in zip(names, found, strict=True)),
    )


def _not_known(image: str, names: Sequence[str], note: str | None = None) -> Cover:
    classes = tuple(map(ClassCover, names))
    return Cover(image=image, confidence=0.0, unsure=True, model="none", note=note, classes=classes)


def _of_class(ground: Ground, name: str, amount: amounts.Amount | None) -> ClassCover:
    if amount is None:
        return ClassCover(name)
    one = ClassCover(
        name, amount.share, amount.share_range, unsure=bool(amounts.cautions(ground, amount.points_off))
    )
    if ground.viewing.picture.georeference is None:
        return one
    return one._replace(area=amount.value, area_range=amount.area_range(ground))
