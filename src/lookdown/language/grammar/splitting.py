"""Finds the questions in a string, and sets aside the talk around them."""

from collections.abc import Iterator

from lookdown.language.categories import EVERYDAY
from lookdown.language.grammar.phrases import Phrase

_ASKS = "[count what where how describe] | ^ [be any has]"
_MAY_ASK = f"{_ASKS} | [any there share fact dimension minus subtract ratio difference hue facing untellable]"
_SUBJECT = "[noun pronoun picture fact craft]"
_OPENER = (
    "[count where how describe] | what (?!be [colour not trait in bound])"
    " | be [there picture all pronoun any]"
    " | that untellable | that be pronoun | any noun"
    " | there [any noun be] | [fact dimension untellable facing] be | pronoun summary? [dimension hue fact]"
    " | summary? [dimension hue] of"
)
_LEADS_TO_A_NAME = "[count any no all where there be of or than relation noun colour trait bound picture]"
_SETS_THE_SCENE = "^ [in of among near side within between except place part bound box from to each]"


def questions_in(phrase: Phrase, unread: list[str]) -> list[Phrase]:
    return [
        _without_talk(one, unread) for sentence in _sentences(phrase, unread) for one in _clauses(sentence)
    ]


def _sentences(phrase: Phrase, unread: list[str]) -> list[Phrase]:
    """Those that ask something. A scrap such as 'in feet' goes with its neighbour."""
    found: list[tuple[Phrase, bool]] = []
    while phrase:
        sentence, stops, phrase = phrase.parts("[comma and]* ([^stop]*?) comma* (stop+|$) (.*)")
        found += [(sentence, "?" in stops.text or not stops)] if sentence else []
    asking = [sentence.has(_MAY_ASK if is_marked else _ASKS) for sentence, is_marked in found]
    if not any(asking):
        return [sentence for sentence, _ in found]
    kept, waiting, subject = list[Phrase](), phrase, phrase
    for (sentence, is_marked), asks in zip(found, asking, strict=True):
        is_scrap = not sentence.has("[noun craft picture untellable]") or sentence.has("^ [except only]")
        is_another = sentence.has("again") or (
            kept and sentence.has("^ in? [colour part place]") and not sentence.has("noun")
        )
        if asks or (is_marked and (is_another or not is_scrap)):
            if subject and not sentence.has("[noun picture fact craft]"):
                sentence += Phrase(subject.source, [subject[0]._replace(tag="among"), *subject])
            kept.append(sentence + waiting)
            waiting = subject = phrase
        elif is_scrap and kept:
            kept[-1] += sentence
        elif is_scrap:
            waiting += sentence
        else:
            subject = _subject_of(sentence)
            unread += [sentence.text] * (len(subject) < len(sentence))
    return [*kept, subject] if subject and not unread else kept  # 'Count the buses. Then the vans.'


def _clauses(sentence: Phrase) -> Iterator[Phrase]:
    start = 0
    for at in range(len(sentence)):
        end = at + sentence.length_of("[comma and]+ | or (?=count)", at)
        if start < at < end < len(sentence):
            before, rest = sentence.cut(start, at), sentence.cut(end)
            if _starts_anew(before, rest, sentence.cut(at, end).has("[and or]")):
                yield before
                start = end
    yield sentence.cut(start)


def _starts_anew(before: Phrase, rest: Phrase, by_and: bool) -> bool:
    if rest.has("^ [dimension hue] $") and before.has("noun .* [dimension hue] $"):  # 'bus colour and length'
        return True
    if not before.has(_MAY_ASK) or (
        before.has("[difference ratio between]") and not before.has("between .* and")
    ):
        return False
    if rest[0].value == "number" and (before + rest).has("relation"):  # 'the number of A and the number of B'
        return False
    if rest.has("^ [fact dimension]") and before.has("[fact dimension] [of picture unit in]* $"):
        names = {*before.values("fact")[-1:], rest[0].value}
        return by_and and len(names) == 2 and names not in ({"latitude", "longitude"}, {"date", "time"})
    asks_too = rest.has(f"^ (?:{_OPENER})") or (
        rest.has("^ be [noun colour extreme craft]") and bool(rest[1].article)
    )
    is_whole = by_and or rest.has(f"{_SUBJECT} | [place part colour]") or before.has("^ [be any]")
    return (
        asks_too
        and is_whole
        and before.has(f"{_SUBJECT} | ^ [dimension facing untellable] be")
        and not _is_talk(before)
    )


def stray_words(question: Phrase) -> Phrase:
    """Unknown words that stand where no name of a thing would, in a question that names a known one."""
    if question.has("noun and noun") or not any(map(EVERYDAY.knows, question.values("noun"))):
        return question.cut(0, 0)
    strays = [
        token
        for at, token in enumerate(question)
        if not (token.plural or token.article)
        and question.length_of(f"(?<!{_LEADS_TO_A_NAME}) noun (?![noun count]|dimension (?!.* noun))", at)
        and not EVERYDAY.knows(token.value)
    ]
    return Phrase(question.source, strays)


def _is_talk(phrase: Phrase) -> bool:
    strange = any(token.tag == "noun" and not EVERYDAY.knows(token.value) for token in phrase)
    return strange and not phrase.has(f"{_ASKS} | {_SETS_THE_SCENE} [^be]{{0,4}} $")


def _without_talk(clause: Phrase, unread: list[str]) -> Phrase:
    """'I am helping at the farm and wonder how many cows there are.' A place in the talk still counts."""
    opener = "[where how what dimension] | count (?=of? [colour trait]* noun | of) | be there"
    if not (
        parts := clause.parts(
            f"([^count where how what fact dimension hue]{{1,40}}?) ((?:{opener}) .* noun .*)"
        )
    ):
        return clause
    talk, question = parts
    knows = [any(map(EVERYDAY.knows, part.values("noun"))) for part in parts]
    is_in_a_name = talk.has("noun $") and not (question[0].value == "many" or question[0].article)
    if (
        knows != [False, True]
        or not talk.has("noun")
        or is_in_a_name
        or talk.has(f"{_SETS_THE_SCENE} [^be]{{0,3}} $")
    ):
        return clause
    unread.append(talk.without("comma", "and", "be", "part").text)
    return question + Phrase(clause.source, [token for token in talk if token.tag == "part"])


def _subject_of(talk: Phrase) -> Phrase:
    """The one known thing that it speaks of, which a question without a subject is then about."""
    known = [at for at, token in enumerate(talk) if token.tag == "noun" and EVERYDAY.knows(token.value)]
    return (
        talk.cut(0, known[0] + 1).parts(".*? ([colour extreme]* noun)")[0]
        if len(known) == 1
        else talk.cut(0, 0)
    )
