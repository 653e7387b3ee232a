"""Questions about how many, how large and how far. Each rule gives None if its cue is not there."""

from dataclasses import replace

from lookdown.core.filters import ANYTHING, PICTURE_SIDES, Extreme, Filter, Not, Within, all_of, kinds_in
from lookdown.core.queries import (
    Arithmetic,
    Bearing,
    Breakdown,
    Compare,
    Count,
    Distance,
    Fact,
    Measure,
    Query,
    Untellable,
    Which,
)
from lookdown.core.units import Amount, is_area
from lookdown.language.categories import COVER, EVERYDAY
from lookdown.language.grammar.clause import MEASURING, Clause, bounded
from lookdown.language.grammar.joining import Bound
from lookdown.language.grammar.phrases import Phrase
from lookdown.language.grammar.things import as_bound, filter_of
from lookdown.language.writing import things_in_words

_QUARTERS = [side for side in PICTURE_SIDES if " " in side]
_OPENING = f"[be there has any picture pronoun count of that comma {MEASURING}]*?"
_PICKS = {">": "most", "<": "least", "most": "most", "least": "least", True: "most", False: "least"}


def density(clause: Clause) -> Query | None:
    if not clause.phrase.has("density | each unit"):
        return None
    unit = clause.phrase.value("unit", "")
    things = clause.filter(clause.phrase, "density each unit summary")
    return Arithmetic("ratio", Count(things), Fact("area", unit if is_area(unit) else "ha"))


def arithmetic(clause: Clause) -> Query | None:
    phrase = clause.phrase
    if parts := phrase.parts("(.+) minus (.+)") or phrase.parts(".*? subtract (.+) from (.+)")[::-1]:
        return Arithmetic("minus", *clause.quantities(*parts))
    if phrase.has("ratio | noun be* there? each noun"):
        sides = phrase.without("between", "relation").parts("(.*? noun .*?) [to and than each ratio] (.+)")
        if sides:
            return Arithmetic("ratio", *clause.quantities(*(side.without("ratio") for side in sides)))
    if phrase.has("difference | dimension between .* count"):
        sides = phrase.without("difference").parts("(?:.* between)? (.* noun .*?) [and or from] (.+)")
        if sides:
            return Arithmetic("difference", *clause.quantities(*sides))
    if parts := phrase.parts("each? count unit? be? ([relation comparative]) (.+) than (.+)"):
        way, first, second = parts
    elif parts := phrase.parts("each? count be (.+) ([relation comparative]) than? (.+)"):
        first, way, second = parts
    else:
        return None
    dimension, relation = way.value("comparative", (None, way[0].value))
    if dimension and not phrase.has("count .* count"):
        sizes = [clause.measure(one, "area" if dimension == "size" else dimension) for one in (first, second)]
        return Arithmetic("minus", *(sizes if relation == ">" else sizes[::-1]))
    counts = clause.quantities(first, second)
    return Arithmetic("minus", *(counts if relation == ">" else counts[::-1]))


def share(clause: Clause) -> Query | None:
    phrase, bound = clause.phrase, None
    if parts := phrase.parts("(be) commonest ([^or]+)") or phrase.parts(
        "(be [^or]+) commonest ([colour in] [^or]*)"
    ):
        bound, phrase = Bound(((">", Amount(50, "%")),)), parts[0] + parts[1]
    for at, token in enumerate(phrase):
        if token.tag in ("bound", "amount") and as_bound(token).limits[0][1].unit == "%":
            bound, phrase = as_bound(token), phrase.cut(0, at) + phrase.cut(at + 1)
            break
    if not bound and (not phrase.has("share") or phrase.has("share .* [relation comparative] than .* share")):
        return None
    return bounded(_share_of(clause, phrase), bound) if bound else _share_of(clause, phrase)


def _share_of(clause: Clause, phrase: Phrase) -> Query:
    sides = phrase.parts("(.* noun .*?) (?:among | (?:be what|than|cover what) share of?) (.* noun .*)")
    if sides := sides or phrase.parts("(?:among|of) (.* noun .*?) comma? what share (.* noun .*)")[::-1]:
        part, whole = clause.pair(*(side.without("share") for side in sides))
        return Arithmetic("share", Count(all_of([whole, part])), Count(whole))
    if sides := phrase.parts("what share (of .*? noun .*?) be (.* noun .*) cover"):  # '... do cars make up'
        whole, part = clause.pair(*sides)
        return Arithmetic("share", Count(all_of([whole, part])), Count(whole))
    things = clause.things(phrase, MEASURING)
    kinds = {name for thing in things for name in kinds_in(thing.filter)}
    is_counted = any(thing.plural for thing in things) or all(map(EVERYDAY.knows, kinds))
    if (
        phrase.has("cover | dimension | picture .* [noun trait] | share picture")
        or kinds & COVER
        or not is_counted
    ):
        return Arithmetic("share", Measure("area", filter_of(things), "px2", "total"), Fact("area", "px2"))
    subjects = [(thing.split() or [replace(thing, before=[])])[0] for thing in things]
    clause.context.earlier = whole = filter_of(subjects)
    return Arithmetic("share", Count(part := filter_of(things)), Count(ANYTHING if part == whole else whole))


def which_has_more(clause: Clause) -> Query | None:
    phrase = clause.phrase
    is_higher = phrase.value("comparative", ("", ""))[1] if phrase.has("count .* comparative") else None
    pick = _PICKS.get(phrase.value("relation") or phrase.value("commonest") or is_higher)
    if not pick or phrase.has("than | ^ count") or not phrase.has("or | what half | and .* what"):
        return None
    places = [token.value for token in phrase if token.tag in ("place", "part")]
    if phrase.has("what half | [place part] or in? [place part]"):
        places = places or (_QUARTERS if phrase.value("half") == "quarter" else ["left", "right"])
        rest = phrase.joined("in? [place part]", lambda _: ("or", None)).without("or", "comma", "has")
        things = clause.filter(rest, "relation commonest half")
        return Which(tuple(places), tuple(Count(all_of([things, Within(place)])) for place in places), pick)
    options = [
        one.filter
        for one in clause.things(phrase.without("of", "has"), f"relation comparative commonest {MEASURING}")
    ]
    if len(options) < 2:
        return None
    of_ground = phrase.has("[cover dimension]") or any(COVER & {*kinds_in(option)} for option in options)
    amounts = [Measure("area", option, "px2", "total") if of_ground else Count(option) for option in options]
    return Which(tuple(map(things_in_words, options)), tuple(amounts), pick)


def which_is_larger(clause: Clause) -> Query | None:
    way = "([comparative extreme])"
    parts = clause.phrase.parts(f"what noun? be {way} (?:to|from)? (.+?)?? comma (.+ or .+)")
    if not (parts := parts or clause.phrase.parts(f"what be {way} () (.+ or .+)")):
        if not (late := clause.phrase.parts(f"be? (.+ or .+?) (?:comma what be)? {way} (?:[to from] (.+))?")):
            return None
        parts = [late[1], late[2], late[0]]
    (dimension, direction), options = parts[0][0].value, clause.things(parts[2])
    origin = clause.filter(parts[1], named=True) if parts[1] else None
    if dimension == "distance" and origin:
        sizes: list[Query] = [Distance(option.named, origin, "px") for option in options]
    elif dimension in ("length", "width", "area", "size"):
        dimension, unit = ("area", "px2") if dimension in ("area", "size") else (dimension, "px")
        sizes = [Measure(dimension, option.named, unit) for option in options]
    else:
        return None
    return Which(
        tuple(things_in_words(one.filter, "bare") for one in options), tuple(sizes), _PICKS[direction]
    )


def bounded_quantity(clause: Clause) -> Query | None:
    """'Is the number of cars over 5?' and 'Do the tents cover more than a hectare?'"""
    if clause.is_open or not (
        parts := clause.phrase.parts("(.* noun .*?) be? (not)? ([bound amount]) [be picture summary]*")
    ):
        return None
    said, bound = parts[0], as_bound(parts[2][0])
    unit = bound.limits[0][1].unit
    if not unit and (said.has("count") or parts[2].has("bound")):
        query = bounded(Count(clause.filter(said, "summary")), bound)
    elif unit and "distance" in said.values("dimension") and (far := _between(clause, said)):
        query = bounded(Distance(*far, "", said.has("centres")), bound)
    elif unit and clause.phrase.has("[summary cover]"):
        dimension = said.value("dimension", bound.dimension or "length")
        query = bounded(clause.measure(said, "area" if is_area(unit) else dimension), bound)
    else:
        return None
    return Not(query) if parts[1] else query


def comparison(clause: Clause) -> Query | None:
    if clause.is_open and not clause.phrase.has("^ noun count relation than? noun count $"):
        return None
    factor = clause.phrase.value("times")
    phrase = clause.phrase.joined(
        "(?:relation than?)? times relation", lambda run: ("relation", run.value("relation"))
    )
    if phrase.has("relation hue") and phrase.value("relation") == "==":
        things = clause.filter(
            phrase.without("has", "all").joined("than", lambda _: ("and", None)), "relation hue", True
        )
        return Compare(Breakdown(things, "colour", "number"), "==", Amount(1))
    way = "([relation comparative])" if phrase.has("[count cover dimension share]") else "(relation)"
    if parts := phrase.parts(
        "[be has] in? (part) has? (relation .*?) (than .*)"
    ):  # 'has the left half more ...'
        phrase = parts[1] + parts[0] + parts[2]
    if parts := phrase.parts(f"{_OPENING} (not)? be? {way} (.* [noun colour] .*?) than (.+)") or (
        phrase.parts(f"{_OPENING} (not)? (relation) count (.* noun .*?) and (.+)")
    ):
        denied, said, first, second = parts
    elif parts := phrase.parts(
        f"(.* noun .*?) (not)? {way} (?:[{MEASURING} count in picture]* than | to)? (.+)"
    ) or (phrase.parts("(.* noun .*?) () () and (.+?) relation [in count be]*")):
        first, denied, said, second = parts
    else:
        return None
    if not second.has("[noun pronoun colour place part]"):
        return None
    said = said or phrase
    left, right = clause.quantities(first, second, unit="px")
    right = Arithmetic("times", Amount(factor), right) if factor else right
    query = Compare(left, said.value("relation") or said.value("comparative")[1], right)
    return Not(query) if denied else query


def distance(clause: Clause) -> Query | None:
    phrase = clause.phrase
    is_distance = "distance" in phrase.values("dimension") or phrase.has(
        "count unit .* [between from] | from .* noun .* to .* unit"
    )
    if clause.is_closed or not (is_distance or phrase.has("^ [in what be]* facing")):
        return None
    if phrase.has("[summary utmost each]"):  # only that of the nearest two is measured
        return Untellable("wording")
    ends = _between(clause, phrase)
    if not ends and is_distance and phrase.has("noun [be there]* $") and any(one.plural for one in phrase):
        things = clause.filter(phrase.without("between", "amount"), f"{MEASURING} centres")
        ends = things, things  # 'how far apart are the cars'
    if not ends:
        return Untellable("between" if is_distance else "motion")
    return Distance(*ends, phrase.value("unit", ""), phrase.has("centres")) if is_distance else Bearing(*ends)


def _between(clause: Clause, phrase: Phrase) -> tuple[Filter, Filter] | None:
    phrase = phrase.joined("(?<=[noun pronoun]) facing (?=[from among])", lambda _: ("be", None))
    first = "(.*? [noun pronoun] [^to from and]*?)"
    parts = phrase.parts(
        f"(?:.*? between | [^noun]*? from)? {first} [from to and among] (.*? [noun pronoun] .*?) in? facing?"
    )
    if not parts:
        return None
    one, other = (clause.filter(part, f"{MEASURING} centres facing", named=True) for part in parts)
    return _without_nearest(one), _without_nearest(other)


def _without_nearest(things: Filter) -> Filter:
    """A distance is that of the nearest two anyway."""
    if isinstance(things, Extreme) and things.by == "distance" and not (things.other or things.most):
        return things.among
    return things


def measure(clause: Clause) -> Query | None:
    phrase = clause.phrase.joined("dimension [of be]* [bound amount]", lambda _: ("bound", None))
    is_cover = phrase.value("count") == "much" and (
        phrase.has("cover") or not any(token.plural for token in phrase)
    )
    if clause.is_closed or not (is_cover or phrase.has("dimension | unit")):
        return None
    dimensions, unit = [*dict.fromkeys(phrase.values("dimension"))], phrase.value("unit", "m2")
    dimension = (
        "size"
        if len(dimensions) > 1
        else dimensions[0]
        if dimensions
        else "area"
        if is_area(unit)
        else "length"
    )
    said = clause.phrase.joined(
        "(?<=count) noun (?=be | .* noun)",
        lambda run: ("be", None) if run[0].value in ("land", "ground") else None,
    )
    if not (utmost := said.parts("(.*) (utmost | extreme (?=dimension)) (.+)")):
        return clause.measure(said, dimension)
    whole, most = (
        clause.measure(utmost[0] + utmost[2], dimension),
        utmost[1].value("extreme", (0, utmost[1][0].value))[1],
    )
    return Measure(
        whole.dimension, Extreme("area" if dimension == "size" else dimension, whole.of, most), whole.unit
    )


def count(clause: Clause) -> Query | None:
    phrase = clause.phrase
    if not phrase.has("[count summary]") or (clause.is_closed and phrase.has("^ be [^count]* there")):
        return None
    if phrase.has("^ what count be") and phrase.value("count") == "number":  # painted on a roof, say
        return None
    if "mean" in phrase.values("summary") and not phrase.has("count"):
        return None
    if clause.is_closed and phrase[0].value in ("is", "are"):
        clause.context.doubts.append("This asks for yes or no, but only the count was understood.")
    if parts := phrase.parts(
        "(.* noun) has (count .* noun .* pronoun)"
    ):  # 'the bus has how many cars near it'
        clause.filter(parts[0])
        phrase = parts[1]
    phrase = phrase.joined(
        "(?<=count) in (?=noun $)", lambda run: None if phrase[-1].article else ("of", None)
    )
    phrase = phrase.joined("cover (?=bound)", lambda _: ("be", None))
    return Count(clause.filter(phrase, "summary" * (phrase.value("summary") == "total")))
