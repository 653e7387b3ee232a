"""One question's words, and the ways to take things and quantities from them."""

from lookdown.core.filters import ANYTHING, Extreme, Filter, The, Within, all_of, conjuncts, kinds_in
from lookdown.core.queries import Compare, Count, Exists, Measure, Query, walk
from lookdown.core.units import Amount, for_area, is_area
from lookdown.language.categories import COVER, EVERYDAY
from lookdown.language.grammar.joining import Bound
from lookdown.language.grammar.phrases import Phrase
from lookdown.language.grammar.things import Context, Thing, filter_of, things_in

_HARMLESS = "there picture what how where count only"
MEASURING = "dimension unit cover summary precision each share"


class Clause:
    def __init__(self, phrase: Phrase, text: str, context: Context) -> None:
        self.text, self.context = text, context
        phrase = self._without_opening_talk(phrase)
        self.is_closed = phrase.has("^ [be has there any] | ^ not all") and not (
            "many" in phrase.values("count")
            or (phrase.has("[what where how]") and not phrase.has("^ be [picture box part]"))
        )
        self.is_open = not self.is_closed and (
            phrase.has("[what where how]") or "many" in phrase.values("count")
        )
        if self.is_closed and phrase.has("^ be not") and phrase[1].start <= phrase[0].end:  # "aren't there"
            context.doubts.append("A question that starts with a 'not' can be taken both ways.")
            phrase = phrase.cut(0, 1) + phrase.cut(2)
        self.as_typed = phrase
        self.phrase = self._with_names(phrase)

    def _without_opening_talk(self, phrase: Phrase) -> Phrase:
        """Words that it does not know, such as 'Reckon up', before a question about things that it does."""
        talk, rest = phrase.parts("((?:noun+ [facing comma]*)?) (.*)")
        nouns = [token for token in talk if token.tag == "noun"]
        if not (talk and any(map(EVERYDAY.knows, rest.values("noun")))):
            return phrase
        if any(one.plural or one.article or EVERYDAY.knows(one.value) for one in nouns):
            return phrase
        if not (
            rest[0].article
            or rest.has("^ [what how where be all]")
            or (rest[0].value == "many" and len(nouns) > 1)
        ):
            return phrase
        self.context.unread.append(talk.without("comma").text)
        return rest

    def _with_names(self, phrase: Phrase) -> Phrase:
        """Words that are cues elsewhere, where they name things: a drone, a water area, the bus's colour."""
        asks_for_things = self.is_closed or phrase.has("count (?!unit|dimension) | where (?!be? dimension)")
        asks_for_things &= not phrase.has("[bound unit comparative]")

        def area(run: Phrase) -> tuple[str, str] | None:
            return ("noun", "area") if run[0].value == "area" and (run[0].plural or asks_for_things) else None

        def as_noun(run: Phrase) -> tuple[str, str]:
            return "noun", run.text.lower().split()[-1]

        phrase = phrase.joined("(?<=noun) dimension (?!of)", area).joined("craft | (?<!colour) roof", as_noun)
        phrase = phrase.joined(
            "(?<=noun) be", lambda run: None if run.text[0].isalpha() else ("filler", None)
        )
        phrase = phrase.joined("(?<=be) dimension (?=not? (?:no|noun absent))", lambda _: ("picture", None))
        phrase = phrase.joined("(?<=[picture box part]) where | cover (?=any)", lambda _: ("there", None))
        return phrase.joined("of picture", lambda _: ("picture", None))

    def things(self, phrase: Phrase, cues: str = "") -> list[Thing]:
        """`cues` are the tags that the rule has dealt with. Any other that does not fit in is unread."""
        spent = f"[{_HARMLESS} {cues}]"
        phrase = phrase.joined("(?<=[noun pronoun]) what (?=be)", lambda _: ("that", None))
        phrase = phrase.joined(
            f"(?:[in than] (?={spent}))? (?!dimension [of be]* [bound amount]) {spent}", _pause
        )
        start = phrase.length_of("[be any has of comma]*")
        self.context.subjects.append(phrase.cut(start).parts("(.*?) be*")[0].text)
        return things_in(phrase, self.context)

    def filter(self, phrase: Phrase, cues: str = "", named: bool = False) -> Filter:
        things = self.things(phrase, cues)
        self.context.unread += [f"{one.bound.limits[0][1].value:g}" for one in things if one.bound]
        self.context.earlier = filter_of(things)
        return filter_of(things, named)

    def pair(self, first: Phrase, second: Phrase) -> tuple[Filter, Filter]:
        one, other = self.filter(first, "summary"), self.filter(second, "summary")
        if kinds_in(one) == [ANYTHING.name] and not first.has("noun"):  # 'more red than white cars'
            one = all_of([conjuncts(other)[0], *conjuncts(one)[1:]])
        place: list[Filter] = [part for part in conjuncts(other) if isinstance(part, Within)]
        if not any(isinstance(part, Within) for part in walk(one)) and all_of([one, *place]) != other:
            one = all_of([one, *place])  # 'more cars than buses on the left' is all about the left
        return one, other

    def quantities(self, first: Phrase, second: Phrase, *, unit: str | None = None) -> tuple[Query, Query]:
        """Their numbers, or their sizes if the question speaks of any."""
        both = self.phrase.joined("dimension [of be]* [bound amount] | dimension (?=between)", _pause)
        of_ground = both.has("[cover share]") or any(map(_is_cover, (first, second)))
        if dimension := both.value("dimension", "area" if of_ground else None):
            return self.measure(first, dimension, unit), self.measure(second, dimension, unit)
        one, other = self.pair(first, second)
        return Count(one), Count(other)

    def measure(self, phrase: Phrase, dimension: str, unit: str | None = None) -> Measure:
        unit = unit or self.phrase.value("unit", "")
        dimension = "area" if is_area(unit) else dimension
        things, summaries = self.filter(phrase, MEASURING, named=True), self.phrase.values("summary")
        adds_up = dimension == "area" and not (isinstance(things, The | Extreme) or self.phrase.has("each"))
        summary = "mean" if "mean" in summaries else "total" if summaries or adds_up else ""
        return Measure(dimension, things, for_area(unit) if dimension == "area" else unit, summary)


def _is_cover(phrase: Phrase) -> bool:
    """'Water', but not 'water areas'."""
    return not phrase.has("count | noun noun") and phrase.value("noun") in COVER


def _pause(_: Phrase) -> tuple[str, None]:
    return "be", None


def bounded(quantity: Query, bound: Bound) -> Query:
    if isinstance(quantity, Count) and bound.limits in (((">=", Amount(1)),), ((">", Amount(0)),)):
        return Exists(quantity.of)
    comparisons: list[Query] = [Compare(quantity, relation, limit) for relation, limit in bound.limits]
    return all_of(comparisons)
