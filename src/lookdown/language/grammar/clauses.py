"""Reads one question. Each rule looks for its cue, and the first that fits makes the query."""

from collections.abc import Callable
from dataclasses import replace

from lookdown.core.filters import (
    ANYTHING,
    PICTURE_SIDES,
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
)  # fmt: skip
from lookdown.core.queries import (
    Arithmetic,
    Bearing,
    Breakdown,
    Choose,
    Compare,
    Count,
    Describe,
    Distance,
    Every,
    Exists,
    Fact,
    Judge,
    Locate,
    Measure,
    Query,
    Untellable,
    Which,
    walk,
)  # fmt: skip
from lookdown.core.units import Amount, for_area, is_area
from lookdown.language.categories import COVER, EVERYDAY
from lookdown.language.choices import YES_NO, choices_in
from lookdown.language.grammar.file_facts import about_the_file
from lookdown.language.grammar.lexer import Bound
from lookdown.language.grammar.phrases import Phrase
from lookdown.language.grammar.things import TOUCHING, Context, Thing, filter_of, things_in
from lookdown.language.writing import condition_in_words, things_in_words

_CUES = (
    "there", "count", "what", "how", "where", "summary", "share", "hue", "kind", "commonest", "dimension", "unit",
    "cover", "centres", "precision", "fact", "difference", "ratio", "density", "picture", "each", "only", "half",
)  # fmt: skip
_ROOFED = ("building", "tent", "shelter", "vehicle", "airplane")
_QUARTERS = [side for side in PICTURE_SIDES if " " in side]


class Clause:
    def __init__(self, phrase: Phrase, text: str, context: Context) -> None:
        self._text, self._context = text, context
        self._closed = phrase.has("^ [and comma]* (?:be (?!count .* $(?<!be)(?=.)) | has | there | any)")
        if self._closed and phrase.has("^ be not") and "n't" in phrase.cut(0, 2).text.replace("nt", "n't"):
            context.doubts.append("A question that starts with a 'not' can be taken both ways.")
            phrase = phrase.cut(0, 1) + phrase.cut(2)
        self._whole = phrase
        self._phrase = self._with_names(phrase)

    def query(self) -> Query:
        rules: list[Callable[[], Query | None]] = [
            self._description, self._of_the_file, self._untellable, self._arithmetic, self._share, self._which,
            self._comparison, self._breakdown, self._distance, self._measure, self._count, self._location,
            self._choice, self._yes_or_no, self._bare,
        ]  # fmt: skip
        for rule in rules:
            doubts, subjects = len(self._context.doubts), len(self._context.subjects)
            if (query := rule()) is not None:
                return Untellable("inside") if _looks_under_a_roof(query) else query
            del self._context.doubts[doubts:], self._context.subjects[subjects:]
        return Describe(self._text)

    def _with_names(self, phrase: Phrase) -> Phrase:
        """Words that are cues elsewhere, where they name things: a drone, a water area, the bus's colour."""
        asks_for_things = self._closed or phrase.has("count (?!unit|dimension) | where (?!be? dimension)")

        def area(run: Phrase) -> tuple[str, str] | None:
            is_name = (
                run[-1].plural
                or run[0].article == "a"
                or (asks_for_things and not phrase.has("[bound unit]"))
            )
            return ("noun", "area") if run[-1].value == "area" and is_name else None

        def possessive(run: Phrase) -> tuple[str, None] | None:
            return (
                ("filler", None)
                if run.text.endswith("s") and len(run.text) == 2 and run.text[0] != "i"
                else None
            )

        phrase = phrase.joined("(?<=noun) dimension (?!of)", area).joined("(?<=noun) be", possessive)
        phrase = phrase.joined("craft", lambda run: ("noun", run.text.lower().split()[-1]))
        phrase = phrase.joined("(?<!colour) roof", lambda run: ("noun", run.text.lower().split()[-1]))
        phrase = phrase.joined("(?<=^be) dimension (?=no|noun absent)", lambda run: ("picture", None))
        phrase = phrase.joined("(?<=picture) where", lambda run: ("there", None))
        phrase = phrase.joined("(?<=box) where", lambda run: ("there", None))
        return phrase.joined("of picture", lambda run: ("picture", None)).without("filler")

    def _things(self, phrase: Phrase) -> list[Thing]:
        said = phrase.joined("[in of than]+ (?=[unit precision hue kind]|$)", lambda run: ("be", None))
        said = said.joined("(?<=[noun pronoun]) what (?=be)", lambda run: ("that", None))
        said = said.joined("where (?=noun)", lambda run: None)
        nouns = said.joined("dimension (?=[of be]* [bound amount])", lambda run: ("centres", run[0].value))
        kept = [
            new._replace(tag="dimension") if new.tag == "centres" and old.tag == "dimension"
            else new._replace(tag="be", value=None) if new.tag in _CUES
            else new
            for old, new in zip(said, nouns, strict=True)
        ]  # fmt: skip
        things = things_in(Phrase(phrase.source, kept), self._context)
        named = said.joined(
            f"^[{' '.join(_CUES)} be any has]+ | [{' '.join(_CUES)} be]+ $", lambda _: ("filler", 0)
        )
        self._context.subjects.append(named.without("filler").text)
        return things

    def _filter(self, phrase: Phrase, named: bool = False) -> Filter:
        things = self._things(phrase)
        for thing in things:
            if thing.bound:
                self._context.unread.append(f"{thing.bound.limits[0][1].value:g}")
        self._context.earlier = filter_of(things)
        return filter_of(things, named)

    def _pair(self, first: Phrase, second: Phrase) -> tuple[Filter, Filter]:
        one, other = self._filter(first), self._filter(second)
        place = [part for part in conjuncts(other) if isinstance(part, Within)]
        if kinds_in(one) == ["object"] and first.has("[colour trait]"):  # 'more red than white cars'
            one = all_of([conjuncts(other)[0], *conjuncts(one)[1:]])
        if not any(isinstance(part, Within) for part in walk(one)) and all_of([one, *place]) != other:
            one = all_of([one, *place])  # 'more cars than buses on the left' is all about the left
        return one, other

    def _description(self) -> Query | None:
        return Describe(self._text) if self._phrase.has("describe") else None

    def _of_the_file(self) -> Query | None:
        return None if self._whole.has("untellable") else about_the_file(self._whole, self._context)

    def _untellable(self) -> Query | None:
        phrase = self._phrase
        dimensions = [*phrase.values("dimension"), *(bound.dimension for bound in phrase.values("bound"))]
        facts, compared = phrase.values("fact"), [dimension for dimension, _ in phrase.values("comparative")]
        if phrase.has("untellable"):
            return Untellable(phrase.value("untellable"))
        if phrase.has("count | relation"):
            compared = [one for one in compared if one != "height" or not phrase.has("count .* comparative")]
            compared += ["height"] * ("taller" in phrase.text.lower())
        if "height" in dimensions + compared or {"altitude", "elevation"} & {*facts}:
            return Untellable("height")
        if "date" in dimensions + compared or {"date", "year", "time"} & {*facts}:
            return Untellable("change")
        return Untellable("records") if phrase.has("^ that") else None

    def _arithmetic(self) -> Query | None:
        phrase = self._phrase
        if phrase.has("density | each unit"):
            area = Fact("area", phrase.value("unit") if is_area(phrase.value("unit", "")) else "ha")
            return Arithmetic("ratio", Count(self._filter(phrase)), area)
        if parts := phrase.parts("(.+) minus (.+)"):
            return Arithmetic("minus", *self._quantities(*parts))
        if phrase.has("ratio | noun be* there? each noun (?<!all)") and (
            parts := phrase.without("between", "relation").parts(
                "(.*? noun .*?) [to and than each ratio] (.+)"
            )
        ):
            return Arithmetic("ratio", *self._quantities(*parts))
        if phrase.has("difference") and (parts := phrase.parts("(?:(.*) between)? (.+) [and or from] (.+)")):
            before = parts[0].without("in", "of").retagged("be", "difference")
            return Arithmetic("difference", *self._quantities(before + parts[1], parts[2]))
        parts = phrase.parts("each? count (unit?) be? ([relation comparative]) (.+) than (.+)")
        parts = parts or self._with_the_relation_late(phrase)
        if parts and (parts[0] or parts[1].has("comparative")):
            dimension, relation = parts[1].value("comparative", ("length", parts[1][0].value))
            dimension, unit = "area" if dimension == "size" else dimension, phrase.value("unit", "")
            first, second = (Measure(dimension, self._filter(part, named=True), unit) for part in parts[2:])
            return Arithmetic("minus", *((first, second) if relation == ">" else (second, first)))
        if parts:
            counts = self._quantities(*parts[2:])
            return Arithmetic("minus", *(counts if parts[1][0].value == ">" else counts[::-1]))
        return None

    def _with_the_relation_late(self, phrase: Phrase) -> list[Phrase]:
        """'By how many do cars outnumber trucks?'"""
        parts = phrase.parts("each count (be) (.+) (relation) than? (.+)")
        return parts and [phrase.cut(0, 0), parts[2], parts[1], parts[3]]

    def _quantities(self, first: Phrase, second: Phrase) -> tuple[Query, Query]:
        both = first + second
        dimension = both.value("dimension") or ("area" if both.has("[cover share]") else None)
        if not dimension:
            return Count((pair := self._pair(first, second))[0]), Count(pair[1])
        one, other = (self._measured(part, dimension, both) for part in (first, second))
        return one, other

    def _measured(self, phrase: Phrase, dimension: str, cues: Phrase) -> Measure:
        unit = next((unit for unit in cues.values("unit") if unit != "degrees"), "")
        dimension = "area" if is_area(unit) else dimension
        things, summary = self._filter(phrase, named=True), cues.values("summary")
        is_total = dimension == "area" and not isinstance(things, The | Extreme) and not cues.has("each")
        how = "mean" if "mean" in summary else "total" if summary or is_total else ""
        return Measure(dimension, things, for_area(unit) if dimension == "area" else unit, how)

    def _share(self) -> Query | None:
        phrase, bound = self._phrase, None
        if self._closed and not phrase.has("or") and phrase.has("^ be commonest"):
            bound, phrase = Bound(((">", Amount(50, "%")),)), phrase.cut(2)
        for at, token in enumerate(phrase):
            limits = token.value.limits if token.tag == "bound" else (("==", token.value),)
            if token.tag in ("bound", "amount") and limits[0][1].unit == "%":
                bound, phrase = Bound(limits), phrase.cut(0, at) + phrase.cut(at + 1)
                break
        if not (bound or phrase.has("share")) or phrase.has("[relation comparative] .* than"):
            return None
        share = self._share_of(phrase)
        return all_of(Compare(share, rel, limit) for rel, limit in bound.limits) if bound else share

    def _share_of(self, phrase: Phrase) -> Query:
        if parts := phrase.parts("(.* noun .*) (?:among | be what share of) (.+)"):
            part, whole = self._pair(*parts)
            return Arithmetic("share", Count(all_of([whole, part])), Count(whole))
        of_ground = phrase.has("cover | [share be] of? [picture dimension] .* [noun trait]")
        things = self._things(phrase.retagged("be", "among"))
        kinds = {name for thing in things for name in kinds_in(thing.filter)}
        if (
            of_ground
            or kinds & COVER
            or not any(thing.plural or EVERYDAY.knows(*kinds_in(thing.filter)[:1]) for thing in things)
        ):
            return Arithmetic(
                "share", Measure("area", filter_of(things), "px2", "total"), Fact("area", "px2")
            )
        splits = [thing.split() or (replace(thing, before=[]), ANYTHING) for thing in things]
        whole, part = filter_of([subject for subject, _ in splits]), filter_of(things)
        self._context.earlier = whole
        return Arithmetic("share", Count(part), Count(ANYTHING if part == whole else whole))

    def _which(self) -> Query | None:
        phrase = self._phrase
        relation = phrase.value("relation") or {"most": ">", "least": "<"}.get(phrase.value("commonest"))
        if phrase.has("what half") and relation in (">", "<"):
            places = [token.value for token in phrase if token.tag in ("place", "part")]
            places = places or (_QUARTERS if phrase.value("half") == "quarter" else ["left", "right"])
            things = self._filter(phrase.without("place", "part", "or", "relation", "comma", "has"))
            counts = tuple(Count(all_of([things, Within(place)])) for place in places)
            return Which(tuple(places), counts, "most" if relation == ">" else "least")
        if not phrase.has("or") or phrase.has("than"):
            return None
        if relation in (">", "<") and not phrase.has("^ count"):
            if len(parts := phrase.parts("(.*?) (in? [place part]) or (in? [place part] .*)")) == 3:
                phrase = parts[0] + parts[1] + phrase.parts(".*? (or) .*")[0] + parts[0] + parts[2]
            options = self._things(phrase.retagged("be", "relation").without("of", "has"))
            kinds = [kinds_in(option.filter) for option in options]
            by_place = len({*map(tuple, kinds)}) == 1 and all(option.after for option in options)
            names = [
                condition_in_words(option.after[-1]) if by_place else things_in_words(option.filter)
                for option in options
            ]
            area = phrase.has("[cover dimension]") or any(COVER & {*kind} for kind in kinds)
            amounts = [
                Measure("area", o.filter, "px2", "total") if area else Count(o.filter) for o in options
            ]
            if len(options) > 1:
                return Which(tuple(names), tuple(amounts), "most" if relation == ">" else "least")
        if parts := phrase.parts("what be ([comparative extreme]) (?:[to from] (.+?))? comma (.+ or .+)") or (
            phrase.parts("what be ([comparative extreme]) () (.+ or .+)")
        ):
            (dimension, way), options = parts[0][0].value, self._things(parts[2])
            dimension, origin = (
                "area" if dimension == "size" else dimension,
                parts[1] and self._filter(parts[1], True),
            )
            if dimension in ("length", "width", "area") or (dimension == "distance" and origin):
                unit = "px2" if dimension == "area" else "px"
                sizes = tuple(
                    Distance(one.named, origin, unit) if origin else Measure(dimension, one.named, unit)
                    for one in options
                )
                names = [things_in_words(one.filter, "bare") for one in options]
                return Which(tuple(names), sizes, "most" if way in (">", True) else "least")
        return None

    def _comparison(self) -> Query | None:
        phrase = self._phrase
        if self._is_open or not phrase.has("relation | [count cover dimension share] .* [comparative bound]"):
            return None
        if (
            (parts := phrase.parts("(.* count .*? noun .*?) be? (bound|amount) be*"))
            and not parts[1][0].value[0][0][1].unit
            if phrase.has("bound be* $")
            else None
        ):
            return _bounded(Count(self._filter(parts[0])), parts[1][0].value)
        if (parts := phrase.parts("(.* [summary cover] .*?) (bound) .*")) and phrase.has("[dimension cover]"):
            bound = parts[1][0].value
            dimension = "area" if is_area(bound.limits[0][1].unit) else phrase.value("dimension", "length")
            return _bounded(self._measured(parts[0], dimension, phrase), bound)
        way = "([relation comparative])" if phrase.has("[count cover dimension share]") else "(relation)"
        shapes = [
            (f"([^noun]*?) {way} (.* [noun colour] .*?) than (.+)", (1, 2, 3)),
            ("([^noun]*?) (relation) (.* noun .*?) and (.+)", (1, 2, 3)),
            (f"(.* noun .*?) {way} .*? than (.+)", (1, 0, 2)),
            (f"(.* noun .*?) {way} to? (.* [noun pronoun] .*)", (1, 0, 2)),
            ("(.* noun .*?) and (.+?) (relation) [in count be]*", (2, 0, 1)),
        ]
        for pattern, order in shapes:
            if (
                parts := phrase.without("times", "not").parts(pattern)
                if not phrase.has("noun .* not")
                else phrase.parts(pattern)
            ):
                said, first, second = (parts[at] for at in order)
                relation = said.value("relation") or said.value("comparative")[1]
                cues = Phrase(
                    phrase.source, [one for one in phrase if one.tag in ("dimension", "cover", "share")]
                )
                left, right = self._quantities(first + cues, second)
                if isinstance(left, Measure) and isinstance(right, Measure):
                    unit = "px2" if left.dimension in ("area", "size") else "px"
                    left, right = (Measure(m.dimension, m.of, unit, m.summary) for m in (left, right))
                if times := phrase.value("times"):
                    right = Arithmetic("times", Amount(times), right)
                    relation = phrase.values("relation")[0]
                query = Compare(left, relation, right)
                return Not(query) if phrase.has("^ [^noun]* not") else query
        return None

    @property
    def _is_open(self) -> bool:
        """It asks for a number or a name, not for yes or no."""
        return not self._closed and (
            self._phrase.has("[what where how]") or "many" in self._phrase.values("count")
        )

    def _breakdown(self) -> Query | None:
        phrase = self._phrase
        if self._closed or not phrase.has("[hue kind commonest] | each (?!unit) (?:noun)? be* $"):
            return None
        if phrase.has("each noun") and not phrase.has("count"):
            return None
        by = "colour" if phrase.has("hue") else "class"
        show = phrase.value("commonest") or ("number" if phrase.has("count [hue kind]") else "all")
        things = self._filter(
            phrase.without("to", "has") if phrase.has("box") else phrase, named=show == "all"
        )
        named = [name for name in kinds_in(things) if name != "object"]
        if not (phrase.has("[noun pronoun box each]")) or (not named and not phrase.has("[noun box each]")):
            return None
        is_vague = by == "class" and show != "number" and not all(map(EVERYDAY.knows, named))
        return None if is_vague else Breakdown(things, by, show)

    def _distance(self) -> Query | None:
        phrase = self._phrase
        is_distance = "distance" in phrase.values("dimension") or phrase.has("count unit .* [between from]")
        if (
            not (is_distance or phrase.has("facing"))
            or self._closed
            or (not is_distance and phrase.has("count"))
        ):
            return None
        parts = phrase.without("facing").parts(
            "(?:.*? between | [^noun]*? from)? (.*? [noun pronoun] (?:extreme to .+?)??  [^to from and]*?) [from to and among] (.+)"
        )
        if not parts:
            return (
                Untellable("between" if is_distance else "motion")
                if is_distance or phrase.has("^ in? facing")
                else None
            )
        first, second = (_nearest_goes_without_saying(self._filter(part, named=True)) for part in parts)
        if not is_distance:
            return Bearing(first, second)
        return Distance(first, second, phrase.value("unit", ""), phrase.has("centres"))

    def _measure(self) -> Query | None:
        phrase = self._phrase.joined("dimension [of be]* [bound amount]", lambda _: ("bound", None))
        is_cover = phrase.value("count") == "much" and not any(token.plural for token in phrase)
        if self._closed or not (
            is_cover or phrase.has("dimension | count (?:unit|noun? be? noun cover) | unit")
        ):
            return None
        dimensions = dict.fromkeys(phrase.values("dimension"))
        dimension = "size" if len(dimensions) > 1 else next(iter(dimensions), "area")
        if not dimensions and phrase.has("unit") and not is_area(phrase.value("unit")):
            dimension = "length"
        said = self._phrase.joined(
            "(?<=count) noun (?=be)", lambda run: ("be", None) if run[0].value in ("land", "ground") else None
        )
        return self._measured(said, dimension, phrase)

    def _count(self) -> Query | None:
        phrase = self._phrase
        if not (phrase.has("count") or (phrase.has("summary") and not self._closed)) or (
            self._closed and phrase.has("^ be [^count]* there")
        ):
            return None
        if self._closed and (parts := phrase.parts("(.+) (amount) be*")):
            return Compare(Count(self._filter(parts[0])), "==", parts[1][0].value)
        return Count(self._filter(phrase))

    def _location(self) -> Query | None:
        phrase = self._phrase
        facts = phrase.values("fact")
        if not self._closed and (facts or phrase.has("where | what half")):
            said = phrase.without("in") if phrase.has("what half") else phrase
            return Locate(self._filter(said), on_earth=any(fact != "position" for fact in facts))
        if phrase.has("what | box") and not self._closed and not phrase.has("or"):
            things = self._things(phrase)
            whole = filter_of(things)
            placed = any(isinstance(one, Extreme | Near | Side) for one in walk(whole)) or phrase.has("box")
            names = kinds_in(whole)
            if not (placed or (phrase.has("^ what [^be]") and all(map(EVERYDAY.knows, names)))):
                return None
            if any(isinstance(one, Unread) for one in walk(whole)) and not phrase.has("box"):
                return None
            self._context.earlier = whole
            wide = any(name in ("object", "vehicle", "animal", "aircraft") for name in names)
            return Breakdown(whole, "class") if wide else Locate(whole)
        return None

    def _choice(self) -> Query | None:
        if not self._phrase.has("or") or (choices := choices_in(self._text)) in ((), YES_NO):
            return None
        (thing, *others) = self._things(self._phrase)
        if thing.kind and not others and (split := thing.split()) and isinstance(split[1], Or):
            if thing.every:
                return None
            subject, said = split
            if thing.article in ("the", "this") and not any(isinstance(one, Unread) for one in walk(said)):
                names = tuple(condition_in_words(part) for part in said.parts)
                return Which(names, tuple(Every(subject.named, part) for part in said.parts), "true")
        return Choose(self._text, choices, of_scene=self._is_of_the_scene)

    @property
    def _is_of_the_scene(self) -> bool:
        """'Is this a harbour?'"""
        parts = self._phrase.parts("be [picture pronoun]? not? (noun .*)")
        return (
            bool(parts) and parts[0][0].article in ("a", "this") and not parts[0].has("[trait colour in has]")
        )

    def _yes_or_no(self) -> Query | None:
        phrase = self._phrase
        asks_if_any = phrase.has("[there any no absent] | ^ be? [picture pronoun]? not? has")
        if not (self._closed or asks_if_any) or self._is_open:
            return None
        if phrase.has("noun [^be that]* [there has] [any all]? [noun trait]") and phrase.value("be") == "do":
            return self._judgement()
        is_of_it = phrase.has("^ be [picture pronoun]") and not (asks_if_any or phrase.has("box"))
        if is_of_it and not (phrase.has("^ be pronoun") and self._context.earlier):
            return self._judgement()
        if asks_if_any or phrase.has("box"):
            phrase = phrase.joined("(?<=be) pronoun (?=[there has no not noun])", lambda _: ("be", None))
        if phrase.has("only"):
            self._context.unread.append("only")
        if parts := phrase.parts("be (noun) (box) (noun .*)"):  # 'is the object in this box a car'
            phrase = parts[2] + parts[1]
        things = self._things(phrase.retagged("be", "that") if phrase.has("^ be that") else phrase)
        if any(thing.kind is None for thing in things):
            return self._judgement()
        self._context.earlier = filter_of([replace(thing, denied=False) for thing in things])
        if (
            not asks_if_any
            and phrase.value("be") == "do"
            and any(isinstance(x, Unread) for x in walk(self._context.earlier))
        ):
            return self._judgement()
        each = [self._claim(thing, asks_if_any) for thing in things]
        if any(claim is None for claim in each):
            return self._judgement()
        claims = [claim for claim in each if claim is not None]
        if (
            things[0].denied
            and not any(one.denied or one.bound for one in things[1:])
            and (things[-1].joined_by == "or" or not any(one.article for one in things[1:]))
        ):  # 'no cars or vans'
            return all_of(Not(claim) for claim in claims)
        claims = [
            negated(claim) if thing.denied else claim for thing, claim in zip(things, claims, strict=True)
        ]
        joints = {thing.joined_by for thing in things[1:]} - {""}
        if len(joints) > 1:
            self._context.doubts.append("With both 'and' and 'or', it is not clear which goes first.")
        return any_of(claims) if "or" in joints else all_of(claims)

    def _claim(self, thing: Thing, asks_if_any: bool) -> Query | None:
        if thing.bound:
            return _bounded(Count(thing.filter), thing.bound)
        if thing.every or (thing.article in ("the", "this") and not (asks_if_any and not thing.after)):
            if thing.denied and not thing.every:
                return Exists(thing.filter)  # 'none of the cars are red'
            if not (split := thing.split()) or any(isinstance(one, Unread) for one in conjuncts(split[1])):
                return None
            subject, said = split[0].named, split[1]
            if self._phrase.has("any"):
                return Exists(thing.filter)
            self._context.earlier = split[0].filter
            return (
                Not(Every(subject, said.part))
                if isinstance(said, Not) and isinstance(subject, The)
                else Every(subject, said)
            )
        return (
            Exists(thing.filter)
            if asks_if_any or thing.after or self._phrase.has("picture") or thing.article
            else None
        )

    def _judgement(self) -> Query:
        denials = [token for token in self._phrase if token.tag == "not"]
        source, whole = self._phrase.source, self._whole
        if len(denials) != 1:
            return Judge(self._text, self._is_of_the_scene)
        before, after = source[whole[0].start : denials[0].start], source[denials[0].end : whole[-1].end]
        return Not(Judge(f"{before.rstrip()} {after.lstrip(' -')}?", self._is_of_the_scene))

    def _bare(self) -> Query | None:
        """'Red cars?' and 'more than 10 people?'"""
        phrase = self._phrase
        if phrase.has("how | what be") or not phrase.has("[noun pronoun colour place part]"):
            return None
        things = self._things(phrase)
        whole = filter_of(things)
        if any(one.bound for one in things):
            return all_of(self._claim(one, True) or Exists(one.filter) for one in things)
        known = all(name != "object" and EVERYDAY.knows(name) for name in kinds_in(whole))
        if any(isinstance(one, Unread) for one in walk(whole)) or not (
            known or (len(phrase) == 1 and phrase[0].plural)
        ):
            return None
        self._context.earlier = whole
        if isinstance(whole, Extreme):
            return Locate(whole)
        return Count(whole) if any(one.plural for one in things) or not phrase.has("noun") else Exists(whole)


def _bounded(quantity: Query, bound: Bound) -> Query:
    if isinstance(quantity, Count) and bound.limits in (((">=", Amount(1)),), ((">", Amount(0)),)):
        return Exists(quantity.of)
    return all_of(Compare(quantity, relation, limit) for relation, limit in bound.limits)


def _nearest_goes_without_saying(things: Filter) -> Filter:
    is_bare = isinstance(things, Extreme) and things.by == "distance" and not (things.other or things.most)
    return things.among if isinstance(things, Extreme) and is_bare else things


def _looks_under_a_roof(query: Query) -> bool:
    return any(
        isinstance(one, Near)
        and one.reach == TOUCHING
        and any(EVERYDAY.is_a(name, roofed) for name in kinds_in(one.other) for roofed in _ROOFED)
        for one in walk(query)
    )
