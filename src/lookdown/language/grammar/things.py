"""Reads 'red cars and vans within 10 m of the bus' as filters."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

from msgspec import structs

from lookdown.core.filters import (
    ANYTHING,
    DIRECTIONS,
    And,
    Between,
    Class,
    Colour,
    Extreme,
    Filter,
    Near,
    Not,
    Side,
    Size,
    The,
    Trait,
    Unread,
    Within,
    all_of,
    any_of,
    conjuncts,
    kinds_in,
    negated,
)
from lookdown.core.queries import Query
from lookdown.core.units import SIZES, Amount, is_area
from lookdown.language.categories import COVER, EVERYDAY
from lookdown.language.grammar.joining import Bound
from lookdown.language.grammar.phrases import Phrase, Token
from lookdown.language.nouns import canonical

TOUCHING, INSIDE = Amount(0, "m"), Amount(0)
_REACHES = {"near": None, "touch": TOUCHING, "on": TOUCHING, "in": INSIDE}
_THE_REST = Class("")
"""What a superlative picks from, until the rest of its phrase is known."""
_MODIFIER = "not? [colour trait place part extreme ordinal amount bound]"
_THING = f"[any all]? (?:{_MODIFIER} [and or comma roof]?)* (?:noun|pronoun|extreme)"
_FIRM_CONDITION = "in [place part] | [near side outside between bound except box be comma and or that]"


@dataclass
class Context:
    """What the questions of one string share."""

    earlier: Filter | None = None
    """What 'them' stands for."""
    last: Query | None = None
    """What 'and the vans?' repeats."""
    unread: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)


@dataclass
class Thing:
    """One item of a list of things, before it is known what is asked about it."""

    kind: Filter | None = None
    before: list[Filter] = field(default_factory=list)
    after: list[Filter] = field(default_factory=list)
    said_of_it: int | None = None
    """Where in `after` the verb came."""
    article: str = ""
    plural: bool = False
    denied: bool = False
    every: bool = False
    bound: Bound | None = None
    joined_by: str = "and"
    on_both_sides: bool = False
    """'On the left and on the right': one count, but two claims."""

    @property
    def is_the_one(self) -> bool:
        return self.article in ("the", "this") and not (self.plural or self.every)

    @property
    def filter(self) -> Filter:
        parts = [*conjuncts(self.kind or ANYTHING), *self.before, *self.after]
        picks = [part for part in parts if isinstance(part, Extreme) and part.among == _THE_REST]
        whole: Filter = all_of(part for part in parts if part not in picks)
        for pick in picks:
            whole = structs.replace(pick, among=whole)
        return whole

    @property
    def named(self) -> Filter:
        """As something that the question takes to be there."""
        whole = self.filter
        is_cover = not COVER.isdisjoint(kinds_in(whole))
        return The(whole) if self.is_the_one and not (is_cover or isinstance(whole, Extreme | The)) else whole

    def split(self) -> tuple["Thing", Filter] | None:
        """Into a subject and what is said of it."""
        at = len(self.after) - 1 if self.said_of_it in (None, len(self.after)) else self.said_of_it
        if at is None or at < 0:
            return None
        subject = replace(self, after=self.after[:at])
        rivals = (self.kind if subject.before or subject.after else None) or ANYTHING
        said = [
            structs.replace(one, among=rivals) if isinstance(one, Extreme) and one.among == _THE_REST else one
            for one in self.after[at:]
        ]
        return subject, all_of(said)


def things_in(phrase: Phrase, context: Context) -> list[Thing]:
    things = _Parser(phrase, context).all()
    if len(things) > 1 and not (
        things[0].kind or things[0].before
    ):  # 'take the left half and count the cars'
        opening, *things = things
        things = [replace(thing, after=[*opening.after, *thing.after]) for thing in things]
    for thing, following in reversed(list(pairwise(things))):
        if not (thing.after or thing.is_the_one or following.kind is None):  # 'cars and vans on the left'
            thing.after, thing.said_of_it = following.after, following.said_of_it
        if thing.kind is None:  # 'red and blue cars'
            thing.kind, thing.plural = following.kind, following.plural
    for earlier, thing in pairwise(things):
        if thing == Thing(joined_by=thing.joined_by) and thing.joined_by == "or":
            context.doubts.append("Nothing that was understood follows the last 'or'.")
        if thing.kind is None and earlier.kind:  # 'red cars and blue ones'
            thing.kind, thing.plural = earlier.kind, earlier.plural
        if earlier.before and not (thing.before or thing.article or thing.bound or thing.denied):
            context.doubts.append("It is not clear whether what comes before the first name goes for all.")
    for thing in things:
        if thing.kind is None and context.earlier:  # 'and how many on the right?'
            changed = {type(one.part if isinstance(one, Not) else one) for one in thing.before + thing.after}
            kept = [one for one in conjuncts(context.earlier) if type(one) not in changed - {Class}]
            thing.kind = all_of(kept) if kept else None
    return things


def filter_of(things: list[Thing], named: bool = False) -> Filter:
    """All that the list stands for."""
    each = [one.named if named else one.filter for one in things]
    return any_of(
        all_of([ANYTHING, Not(whole)]) if one.denied else whole
        for one, whole in zip(things, each, strict=True)
    )


class _Parser:
    def __init__(self, phrase: Phrase, context: Context) -> None:
        self._phrase, self._context, self._at = phrase, context, 0

    def all(self) -> list[Thing]:
        things = [self._thing()]
        while self._at < len(self._phrase):
            joint = self._take("[and or comma]*")
            thing = self._thing()
            thing.joined_by = "or" if joint.has("or") else "and" if joint.has("and") else ""
            things.append(thing)
        return things

    def _sees(self, pattern: str) -> bool:
        return self._phrase.length_of(pattern, self._at) > 0

    def _take(self, pattern: str) -> Phrase:
        start, self._at = self._at, self._at + self._phrase.length_of(pattern, self._at)
        return self._phrase.cut(start, self._at)

    def _next(self) -> Token:
        self._at += 1
        return self._phrase[self._at - 1]

    def _thing(self) -> Thing:
        thing = Thing()
        while self._at < len(self._phrase):  # what comes first in 'on the left, are there no cars'
            if self._take("no | not (?=be|noun|any|all|has|no)"):
                thing.denied = not thing.denied
            elif self._take("all"):
                thing.every = True
            elif self._take("any"):
                thing.article = "a"
            elif self._sees(_THING) and not self._sees("[place part] (?!noun|colour)"):
                break
            elif self._take("[be has comma that among] | of (?!part)"):
                continue
            elif self._sees("[and or]"):
                return thing
            else:
                thing.after.append(self._conditions(thing))
        self._head(thing)
        while self._at < len(self._phrase) and not self._at_another_thing():
            if self._take("absent | not (?=be* $)"):
                thing.denied = not thing.denied
            elif thing.kind is None and self._take(f"[of among] (?={_THING})"):  # 'the largest of the boats'
                is_one, article = thing.is_the_one, thing.article
                self._take("all")
                self._head(thing)
                thing.plural, thing.article = not is_one, article
            elif verb := self._take("[be comma that and all any pronoun]"):
                if verb.has("be") and thing.said_of_it is None and self._phrase[self._at - 2].tag != "that":
                    thing.said_of_it = len(thing.after)
            elif (extreme := self._awaiting_its_other(thing)) is not None and self._take("[to from]"):
                thing.before[extreme] = structs.replace(thing.before[extreme], other=self._other())
            else:
                thing.after.append(self._conditions(thing))
        return thing

    def _awaiting_its_other(self, thing: Thing) -> int | None:
        waiting = (isinstance(one, Extreme) and one.by == "distance" for one in thing.before)
        return next((at for at, waits in enumerate(waiting) if waits), None)

    def _at_another_thing(self) -> bool:
        if not self._sees(f"[and or comma]+ be* no? (?:{_THING}) | or be* $"):
            return False
        following = self._phrase[
            min(self._at + self._phrase.length_of("[and or comma be]+", self._at), len(self._phrase) - 1)
        ]
        says_more = (
            "[and or comma]+ be* (?:not? colour pronoun? $ | pronoun be* $ | extreme (?!noun|pronoun))"
        )
        return not self._sees(says_more) or (following.tag == "colour" and bool(following.article))

    def _head(self, thing: Thing) -> None:
        """The name and what stands before it."""
        ranks = (1, 1)
        while self._sees(f"{_MODIFIER} | noun"):
            denied, token = bool(self._take("not")), self._phrase[self._at]
            thing.article = thing.article or token.article
            if token.tag == "noun" and not (_is_a_state(token.value) and self._sees("noun noun")):
                break
            self._at += 1
            if token.tag == "ordinal":
                ranks = (token.value, token.value)
            elif token.tag == "amount" and self._sees("extreme"):
                ranks, thing.plural = (1, int(token.value.value)), True
            elif token.tag == "extreme":
                thing.before.append(Extreme(token.value[0], _THE_REST, token.value[1], ranks))
            elif token.tag in ("amount", "bound") and not _size(bound := as_bound(token)):
                is_any = token.value == Amount(1) and not self._phrase.has("bound | amount .* amount")
                thing.bound, thing.denied = None if is_any else bound, thing.denied != denied
                self._take("of")
            else:
                one = self._modifier(token)
                if self._sees("or [colour trait]"):  # 'a red or blue car' is one thing
                    self._take("or")
                    one = any_of([one, self._modifier(self._next())])
                thing.before.append(negated(one) if denied else one)
        if pronoun := self._take("pronoun"):
            thing.article = thing.article or "the" * (pronoun[0].value == "same")
            thing.plural = pronoun.text.lower().split()[-1] not in ("it", "one")
            thing.kind = self._context.earlier if pronoun[0].value == "same" else None
        elif self._sees("noun"):
            thing.kind, thing.plural = self._name()
        if thing.is_the_one:  # 'the left car'
            thing.before = [
                Extreme(one.place, _THE_REST) if isinstance(one, Within) and one.place in DIRECTIONS else one
                for one in thing.before
            ]

    def _modifier(self, token: Token) -> Filter:
        if token.tag == "colour":
            self._take("roof (?=noun)")
            return Colour(token.value)
        if token.tag in ("place", "part"):
            return Within(token.value)
        if token.tag in ("amount", "bound"):
            return _size(as_bound(token)) or ANYTHING
        return Trait(token.value)

    def _name(self) -> tuple[Filter, bool]:
        words = [self._next()]
        while self._sees("noun"):
            token, last = self._phrase[self._at], words[-1]
            if token.article or _is_a_participle(token.value) or (last.plural and EVERYDAY.knows(last.value)):
                break
            words.append(self._next())
        if len(words) == 1 and _is_a_state(words[0].value):  # 'how much is flooded'
            return And((Class("ground"), Trait(words[0].value))), False
        name = canonical(" ".join(word.value for word in words))
        return Class(name), words[-1].plural or name in ("cattle", "livestock")

    def _other(self, whole_list: bool = True) -> Filter:
        """What a thing is near, left of, or longer than."""
        thing = Thing()
        self._take("[any all]")
        self._head(thing)
        if thing.kind is None:
            return Unread(self._take("[^be comma]*").text)
        that = self._phrase.cut(self._at, self._at + 2)
        if that.has("that be") and (that.value("be") == "are") == thing.plural:
            self._at += 2
            thing.after.append(self._conditions(thing, alone=True))
        elif thing.is_the_one and self._sees("in [place part] | extreme [to from]"):
            thing.after.append(self._condition(thing))
        if whole_list and self._sees(f"[and or] {_THING}") and not self._sees("[and or] [bound amount]"):
            self._take("[and or]")
            return any_of([thing.named, self._other()])
        return thing.named

    def _conditions(self, thing: Thing, alone: bool = False) -> Filter:
        """Those that a 'not' or an 'or' holds together."""
        denied = bool(self._take("[not no]"))
        self._take("be")
        parts, is_a_class = [self._condition(thing)], False
        while not alone and self._sees("[or comma and]+ ."):
            is_a_class = bool(kinds_in(parts[0]))
            same_sort = self._sees("[comma and]+ colour") and isinstance(parts[0], Colour)
            opposite = self._sees("and in? [place part]") and self._next_is_opposite(parts[0])
            if not (self._sees("comma? or (?!not|no)") or same_sort or opposite):
                break
            if self._at_another_thing() and not is_a_class:
                break
            thing.on_both_sides |= opposite
            self._take("[or comma and]+ be?")
            parts.append(self._condition(thing))
        whole = negated(any_of(parts)) if denied else any_of(parts)
        if not alone and self._take("or (?=not)"):
            return any_of([whole, self._conditions(thing)])
        return whole

    def _next_is_opposite(self, first: Filter) -> bool:
        second = next(one.value for one in self._phrase.cut(self._at) if one.tag in ("place", "part"))
        return are_opposite(first, Within(second))

    def _condition(self, thing: Thing) -> Filter:
        start = self._at
        made = self._placing(thing) or self._sizing() or self._other_condition(thing)
        if made and not (isinstance(made, Near | Side) and isinstance(made.other, Unread)):
            return made
        self._at = min(max(self._at, start + 1), len(self._phrase))
        if not made:
            self._take(f"(?:(?!{_FIRM_CONDITION}).)*")
        words = self._phrase.cut(start, self._at)
        return Unread(" ".join(words.source[one.start : one.end] for one in words))

    def _placing(self, thing: Thing) -> Filter | None:
        if self._take("outside (?=[place part])"):
            return Not(Within(self._next().value))
        if box := self._take("box"):
            return Within(box[0].value)
        if words := self._take("[in to within near from of]? [place part] (?!noun)"):
            place = words[-1].value
            if self._sees("[of than]") and not self._sees(
                "of (?:noun|pronoun|colour|extreme|any|trait|place)"
            ):
                self._take("of")
            if self._sees("of"):
                inside = words[-1].tag == "part" or words.value("in") == "in" or place == "centre"
                if inside and not (words[-1].tag == "part" and words.value("in") == "on"):
                    return all_of([Within(place), Unread(self._take("of [^be comma and or]*").text)])
                self._take("of")
                return Side(place, self._other())
            remains = (
                place == "left"
                and words.has("^ place $")
                and self._phrase[self._at - 2].tag in ("be", "noun")
            )
            return Unread(words.text) if remains and not words[0].article else Within(place)
        if side := self._take("side than?"):
            return Side(side[0].value, self._other())
        if near := self._take(f"[near in within] (?={_THING})"):
            how, other = near[0].value or "in", self._other()
            return Not(Near(other)) if how == "far" else Near(other, _REACHES[how])
        if self._take(f"between (?={_THING})"):
            first = self._other(whole_list=False)
            return Between(first, self._other(whole_list=False) if self._take("and") else first)
        return None

    def _sizing(self) -> Filter | None:
        if self._sees("comparative than? (?:" + _THING + ")"):
            dimension, relation = self._phrase[self._at].value
            if dimension in ("length", "width", "size"):
                self._take("comparative than?")
                return Size("area" if dimension == "size" else dimension, relation, self._other(False))
        if not (words := self._phrase.length_of("has? (?:dimension [of be]*)? of? [bound amount]", self._at)):
            return None
        said = self._phrase.cut(self._at, self._at + words)
        bound = as_bound(said[-1])
        bound = bound._replace(dimension=said.value("dimension") or bound.dimension)
        if not (size := _size(bound)):
            return None
        self._at += words
        if bound.dimension in ("", "distance") and self._sees(f"to? place? [of from to] {_THING}"):
            side, other = self._take("to? place? [of from to]").value("place"), self._other()
            near = [Near(other, to) if rel[0] != ">" else Not(Near(other, to)) for rel, to in bound.limits]
            if bound.limits[0][0] == "==":
                self._context.doubts.append("A bare distance was taken as the most that it may be.")
            return all_of([*near, *([Side(side, other)] if side else [])])
        return None if bound.dimension == "distance" else size

    def _other_condition(self, thing: Thing) -> Filter | None:
        if self._sees(
            f"has {_THING} (?:near | bound of?) pronoun? (?![noun colour])"
        ):  # 'with a tent nearby'
            self._take("has")
            neighbour, how = self._other(whole_list=False), self._take("(?:near | bound of?) pronoun?")
            bound = how.value("bound")
            is_a_reach = bound and bound.dimension == "distance" and bound.limits[0][0] in ("<", "<=")
            return Near(neighbour, bound.limits[0][1]) if is_a_reach else None if bound else Near(neighbour)
        if self._take("except"):
            first = self._at
            self._take("(?:that be | [^be comma])*")
            left_out = things_in(self._phrase.cut(first, self._at), replace(self._context, earlier=None))
            if self._phrase.cut(first, self._at).has("^ pronoun $"):  # nothing is near itself anyway
                return thing.kind
            return Not(any_of(_without_anything(one.filter) for one in left_out))
        if self._sees(_THING) and self._is_a_predicate():
            other = Thing()
            self._head(other)
            if other.kind:
                return other.filter if _may_be_both(thing.kind, other.kind) else None
            return all_of(other.before) if other.before else None
        if colour := self._take("[has in of]? colour roof?"):
            return Colour(colour.value("colour"))
        if pick := self._take("ordinal? extreme"):
            (by, most), rank = pick.value("extreme"), pick.value("ordinal", 1)
            self._take("[to from]" if by == "distance" else "of (?=all? $)")
            origin = self._other() if by == "distance" and self._sees(_THING) else None
            return Extreme(by, _THE_REST, most, (rank, rank), origin)
        if self._sees("trait") or (self._sees("noun") and _is_a_state(self._phrase[self._at].value)):
            return Trait(self._next().value)
        return None

    def _is_a_predicate(self) -> bool:
        """'Trucks' in 'how many vehicles are trucks', and 'the longest vehicle' in 'is the bus ...'."""
        run = self._phrase.cut(self._at, self._at + self._phrase.length_of(_THING, self._at))
        before = self._phrase[self._at - 1]
        follows_a_verb = before.tag in ("be", "not", "no", "or", "all", "and") and before.value != "do"
        if run.has("extreme noun") and run[1].article and run[0].tag == "extreme":  # 'nearest the bus'
            return False
        if not (follows_a_verb or run[0].article or before.plural):
            return False
        if run[-1].tag == "pronoun":
            return len(run) > 1
        return (
            run[-1].tag == "noun"
            and before.value != "do"
            and (EVERYDAY.knows(run[-1].value) or bool(run[0].article))
        )


def _may_be_both(first: Filter | None, second: Filter) -> bool:
    """A vehicle may be a truck. If a truck is said to be a boat, something was misread."""
    names = [name for one in (first, second) if one for name in kinds_in(one) if name != ANYTHING.name]
    if len(names) != 2 or not all(map(EVERYDAY.knows, names)):
        return True
    return bool(EVERYDAY.broader(names[0]) & EVERYDAY.broader(names[1]))


def are_opposite(first: Filter, second: Filter) -> bool:
    places = (one.place for one in (first, second) if isinstance(one, Within))
    steps = [DIRECTIONS[place] for place in places if isinstance(place, str) and place in DIRECTIONS]
    return len(steps) == 2 and any(a * b < 0 for a, b in zip(*steps, strict=True))


def _without_anything(things: Filter) -> Filter:
    return all_of([one for one in conjuncts(things) if one != ANYTHING] or [ANYTHING])


def as_bound(token: Token) -> Bound:
    return token.value if token.tag == "bound" else Bound((("==", token.value),))


def _size(bound: Bound) -> Filter | None:
    unit = bound.limits[0][1].unit
    if unit not in SIZES and unit not in ("px", "px2"):
        return None
    dimension = "area" if is_area(unit) else "width" if bound.dimension == "width" else "length"
    sizes: list[Filter] = [Size(dimension, relation, limit) for relation, limit in bound.limits]
    return all_of(sizes)


def _is_a_state(word: str) -> bool:
    return word.endswith("ed") and len(word) > 5 and not EVERYDAY.knows(word)


def _is_a_participle(word: str) -> bool:
    return _is_a_state(word) or (word.endswith("ing") and len(word) > 5 and not EVERYDAY.knows(word))
