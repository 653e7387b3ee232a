"""Questions about whether, where and what. Each rule gives None if its cue is not there."""

from dataclasses import replace

from msgspec import structs

from lookdown.core.filters import (
    ANYTHING,
    Extreme,
    Filter,
    Near,
    Not,
    Or,
    Side,
    The,
    Unread,
    Within,
    all_of,
    any_of,
    conjuncts,
    kinds_in,
    negated,
)
from lookdown.core.queries import (
    Breakdown,
    Choose,
    Count,
    Describe,
    Every,
    Exists,
    Judge,
    Locate,
    Measure,
    Query,
    Untellable,
    Which,
    walk,
)
from lookdown.language.categories import EVERYDAY
from lookdown.language.choices import YES_NO, choices_in
from lookdown.language.grammar.clause import Clause, bounded
from lookdown.language.grammar.phrases import Phrase
from lookdown.language.grammar.things import Thing, are_opposite, filter_of
from lookdown.language.writing import condition_in_words

_WIDE = {ANYTHING.name, "vehicle", "animal", "aircraft"}


def follow_up(clause: Clause) -> Query | None:
    """'And the white ones?'"""
    last, phrase = clause.context.last, clause.phrase.without("again")
    only_things = (
        "^ (?:[noun colour trait extreme in of near side place part not and or] | (?<=.) pronoun)+ $"
    )
    if not (isinstance(last, Count | Exists | Locate | Breakdown | Measure) and phrase.has(only_things)):
        return None
    if not clause.phrase.has("again") and not all(map(EVERYDAY.knows, phrase.values("noun"))):
        return None
    return structs.replace(last, of=clause.filter(phrase, named=isinstance(last, Breakdown | Measure)))


def description(clause: Clause) -> Query | None:
    return Describe(clause.text) if clause.phrase.has("describe") else None


def untellable(clause: Clause) -> Query | None:
    phrase = clause.phrase
    said = {
        *phrase.values("dimension"),
        *phrase.values("fact"),
        *(
            one.dimension
            for one in phrase.values("bound")
            if one.limits[0][1].unit or one.dimension == "date"
        ),
    }
    compared = {dimension for dimension, _ in phrase.values("comparative")}
    said |= compared - {"height"} if phrase.has("count") and "higher" in phrase.text.lower() else compared
    if phrase.has("untellable"):
        return Untellable(phrase.value("untellable"))
    if said & {"height", "altitude", "elevation"}:
        return Untellable("height")
    if said & {"date", "year", "time"}:
        return Untellable("change")
    return Untellable("records") if phrase.text.lower().startswith("who") else None


def breakdown(clause: Clause) -> Query | None:
    phrase = clause.phrase
    if clause.is_closed or not phrase.has("[hue kind commonest] | each [be there]* $ | ^ each noun .* and"):
        return None
    refers_back = clause.context.earlier and phrase.has("[pronoun extreme] | ^ (?:what be?)? hue $")
    if not (phrase.has("[noun box each]") or refers_back):
        return None
    by = "colour" if phrase.has("hue") else "class"
    show = phrase.value("commonest") or (
        "number" if phrase.has("count [hue kind]") else "counts" if phrase.has("count | ^ each") else "all"
    )
    said = phrase.joined(
        "[has to noun]+ $", lambda run: ("be", None) if phrase.has("box [has to noun]+ $") else None
    )
    things = clause.filter(said, "hue kind commonest each summary", named=show == "all")
    is_vague = by == "class" and not phrase.has("count") and not all(map(EVERYDAY.knows, kinds_in(things)))
    return None if is_vague else Breakdown(things, by, show)


def location(clause: Clause) -> Query | None:
    phrase = clause.phrase
    if clause.is_closed or not phrase.has("[where fact] | what half"):
        return None
    if (
        parts := phrase.parts("(.*?) comma? in? ([place part]) or in? ([place part]) (.*)")
        if phrase.has("what half")
        else []
    ):
        thing = clause.filter(
            (parts[0] + parts[3]).joined("in (?=what|$)", lambda _: ("be", None)), "half", named=True
        )
        sides = tuple(part[0].value for part in parts[1:3])
        return Which(sides, tuple(Every(thing, Within(side)) for side in sides), "true")
    if phrase.has("what half"):
        phrase = phrase.joined("in (?=what|$)", lambda _: ("be", None))
    on_earth = any(fact != "position" for fact in phrase.values("fact"))
    return Locate(clause.filter(phrase, "fact half each"), on_earth)


def identity(clause: Clause) -> Query | None:
    """'Which boats are long?' and 'What is the largest thing?'"""
    phrase = clause.phrase
    if clause.is_closed or not phrase.has("what | box") or phrase.has("^ what be [noun picture]+ [comma of]"):
        return None
    things = filter_of(clause.things(phrase))
    names, inside = kinds_in(things), list(walk(things))
    is_placed = phrase.has("box") or any(isinstance(one, Extreme | Near | Side) for one in inside)
    is_named = phrase.has("^ what (?:of|[colour trait]* noun)") and all(map(EVERYDAY.knows, names))
    if not (is_placed or is_named) or (not is_named and any(isinstance(one, Unread) for one in inside)):
        return None
    clause.context.earlier = things
    return Breakdown(things, "class") if _WIDE.intersection(names) else Locate(things)


def choice(clause: Clause) -> Query | None:
    if not clause.phrase.has("or") or (choices := choices_in(clause.text)) in ((), YES_NO):
        return None
    thing, *others = clause.things(clause.phrase)
    if thing.kind and not others and (split := thing.split()) and isinstance(said := split[1], Or):
        if thing.article not in ("the", "this") or thing.every or "either" in clause.text.lower():
            return None
        if not any(isinstance(one, Unread) for one in walk(said)):
            names = [
                part.place if isinstance(part, Within) else condition_in_words(part) for part in said.parts
            ]
            return Which(
                tuple(map(str, names)), tuple(Every(split[0].named, one) for one in said.parts), "true"
            )
    if others and clause.is_closed and clause.phrase.has("[there any no not bound amount has]"):
        return None
    return Choose(clause.text, choices, _is_of_the_scene(clause))


def _is_of_the_scene(clause: Clause) -> bool:
    """'Is this a harbour?'"""
    parts = clause.phrase.parts("be [picture pronoun] not? (noun [noun or comma]*)")
    return bool(parts) and parts[0][0].article == "a"


def yes_or_no(clause: Clause) -> Query | None:
    phrase, context = clause.phrase, clause.context
    asks_if_any = phrase.has("[there any no absent box] | ^ be? [picture pronoun]? not? has (?!noun noun)")
    if clause.is_open or not (clause.is_closed or asks_if_any):
        return None
    if _needs_judging(clause, asks_if_any):
        return _judgement(clause)
    if asks_if_any:
        phrase = phrase.joined(
            "(?<=be) that | (?:^|(?<=be)) pronoun (?=[there has no not noun])", lambda _: ("be", None)
        )
    if parts := phrase.parts("be noun (box) (noun .*)"):  # 'is the object in this box a car'
        phrase = parts[1] + parts[0]
    if (parts := phrase.parts("(be) (noun+) (not? no .+)")) and parts[1][
        0
    ].article:  # 'is the road free of cars'
        on = Phrase(phrase.source, [parts[2][0]._replace(tag="in", value="on", article="")])
        phrase = parts[0] + parts[2] + on + parts[1]
    if parts := phrase.parts("be [there picture has]* only (noun)"):
        return Every(ANYTHING, clause.filter(parts[0]))
    context.unread += ["only"] * phrase.has("only")
    things = clause.things(phrase, "dimension" * phrase.has("bound"))
    context.earlier = filter_of([replace(thing, denied=False) for thing in things])
    claims = [claim for thing in things if thing.kind and (claim := _claim(clause, thing, asks_if_any))]
    if len(claims) < len(things):
        return _judgement(clause)
    first, *others = things
    is_one_list = things[-1].joined_by == "or" or not any(one.article for one in others)
    if (
        first.denied and is_one_list and not any(one.denied or one.bound for one in others)
    ):  # 'no cars or vans'
        return all_of(map(negated, claims))
    claims = [negated(claim) if thing.denied else claim for thing, claim in zip(things, claims, strict=True)]
    joints = {thing.joined_by for thing in others} - {""}
    if len(joints) > 1:
        context.doubts.append("With both 'and' and 'or', it is not clear which goes first.")
    return any_of(claims) if "or" in joints else all_of(claims)


def _needs_judging(clause: Clause, asks_if_any: bool) -> bool:
    phrase = clause.phrase
    if phrase.has("^ has") and len(phrase) > 1 and phrase[1].article == "the" and phrase[1].tag == "noun":
        return True
    if phrase.value("be") == "do":  # 'does the roof have holes', 'does the river flood the fields'
        fits = "[there has any no absent box bound amount near side place part within]"
        return phrase.has("noun [^be that]* [there has] [any all]? [noun trait]") or not phrase.has(fits)
    is_of_it = phrase.has("^ be picture") or (phrase.has("^ be pronoun") and not clause.context.earlier)
    return is_of_it and not asks_if_any


def _claim(clause: Clause, thing: Thing, asks_if_any: bool) -> Query | None:
    if thing.bound:
        return bounded(Count(thing.filter), thing.bound)
    is_definite = thing.article in ("the", "this") and not (thing.denied or (asks_if_any and not thing.after))
    if not (thing.every or is_definite):
        if not (asks_if_any or thing.article) and thing.plural and thing.after:
            clause.context.doubts.append("It is not clear whether all of them are meant, or some.")
        is_asked = asks_if_any or thing.after or thing.article or clause.phrase.value("be") == "if"
        return _exists(thing) if is_asked else None
    split = thing.split()
    if not split or any(isinstance(one, Unread) for one in conjuncts(split[1])):
        return None
    clause.context.earlier = split[0].filter
    return _all_are(split[0].named, split[1])


def _exists(thing: Thing) -> Query:
    """Nothing is on both sides, so 'on the left and (not) on the right' is about different things."""
    places = [one for one in thing.after if any(isinstance(part, Within) for part in walk(one))]
    if thing.on_both_sides and isinstance(places[-1], Or):
        sides = list(places[-1].parts)
    elif len(places) == 2 and isinstance(places[1], Not) and are_opposite(places[0], places[1].part):
        sides = places
    else:
        return Exists(thing.filter)
    rest = replace(thing, after=[one for one in thing.after if one not in places]).filter
    claims: list[Query] = [
        Not(Exists(all_of([rest, side.part]))) if isinstance(side, Not) else Exists(all_of([rest, side]))
        for side in sides
    ]
    return all_of(claims)


def _all_are(subject: Filter, said: Filter) -> Query:
    is_one = isinstance(subject, The | Extreme)
    return Not(Every(subject, said.part)) if is_one and isinstance(said, Not) else Every(subject, said)


def _judgement(clause: Clause) -> Query:
    """A model is asked without the 'not', so that a question and its opposite cannot get the same answer."""
    denials, typed = [token for token in clause.phrase if token.tag == "not"], clause.as_typed
    if len(denials) != 1:
        return Judge(clause.text, _is_of_the_scene(clause))
    before, after = (
        typed.source[typed[0].start : denials[0].start],
        typed.source[denials[0].end : typed[-1].end],
    )
    return Not(Judge(f"{before.rstrip()} {after.lstrip(' -')}?".strip(), _is_of_the_scene(clause)))


def bare(clause: Clause) -> Query | None:
    """'Red cars?' and 'More than 10 people?'"""
    phrase = clause.phrase
    if phrase.has("how | what") or not phrase.has("[noun pronoun colour place part]"):
        return None
    things = clause.things(phrase, "again")
    whole, names = filter_of(things), kinds_in(filter_of(things))
    states = (one.article == "the" and one.said_of_it == 0 and one.after for one in things)
    is_claimed = any(states) or any(one.bound or one.every for one in things)
    if is_claimed and not clause.is_open:
        claims = [claim for one in things if one.kind and (claim := _claim(clause, one, True))]
        return all_of(claims) if len(claims) == len(things) else None
    is_known = all(name != ANYTHING.name and EVERYDAY.knows(name) for name in names)
    if any(isinstance(one, Unread) for one in walk(whole)) or not (
        is_known or (len(phrase) == 1 and phrase[0].plural)
    ):
        return None
    clause.context.earlier = whole
    if isinstance(whole, Extreme):
        return Locate(whole)
    return Count(whole) if any(one.plural for one in things) or not phrase.has("noun") else Exists(whole)
