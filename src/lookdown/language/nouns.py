"""The names of things: one spelling for each, its plural and its article."""

import re
import unicodedata
from functools import lru_cache

import inflection


def _listed(text: str, separator: str | None = None) -> list[str]:
    return text.split(separator)


_NOT_NOUNS = _listed(
    "yes this his its hers ours yours theirs was has does always perhaps sometimes besides towards whereas"
    " afterwards backwards forwards upwards downwards sideways indoors outdoors overseas amen upstairs"
    " downstairs nowadays themselves ourselves yourselves"
)
_UNCHANGING = _listed(
    "cattle sheep deer reindeer moose bison swine salmon trout tuna livestock poultry"
    " wildlife police personnel offspring debris equipment information money rice pasta species series"
    " headquarters barracks crossroads gallows outskirts premises waterworks gasworks steelworks ironworks"
    " brickworks chassis corps news jeans clothes asbestos chaos tennis cannabis pampas athletics logistics"
    " diabetes christmas paris texas gps gis uas subspecies chamois scissors pliers trousers machinery"
    " furniture luggage baggage"
)
# These look plural, and take -es.
_IN_S = _listed(
    "biogas lens canvas atlas alias bias iris ibis trellis pelvis mantis rhinoceros thermos cosmos dais"
    " metropolis campus circus walrus citrus lotus virus status apparatus census bonus"
)
# These take a plain -s, which the rules would misread.
_PLAIN = _listed(
    "canoe oboe aloe floe hoe backhoe toe tiptoe roe sloe foe woe throe mistletoe"
    " cookie prairie movie tie crosstie necktie pie magpie lie zombie eyrie aerie collie calorie coolie"
    " brownie birdie genie goalie hippie hoodie rookie selfie smoothie sortie veggie menagerie brasserie"
    " bogie cabbie doggie junkie newbie pixie"
    " cache niche avalanche creche quiche ache headache moustache mustache cloche tranche crevasse impasse"
    " posse mousse valve bivalve curve nerve emu gnu menu guru zebu bayou caribou tutu"
    " specimen abdomen bitumen lumen stamen regimen yemen human german roman caiman shaman talisman"
    " ottoman mongoose cyclamen ramen slice pumice"
)
# The singular, the plural to write, and others to read.
_IRREGULAR = [
    forms.split()
    for forms in _listed(
        "ox oxen, mouse mice, louse lice, quiz quizzes, passerby passersby, bus buses busses,"
        " gas gases gasses, chili chilies, bacterium bacteria, omen omens,"
        " axis axes, oasis oases, crisis crises, analysis analyses, thesis theses, diagnosis diagnoses,"
        " hypothesis hypotheses, synopsis synopses, parenthesis parentheses, life lives, elf elves,"
        " cactus cacti, fungus fungi, radius radii, nucleus nuclei, octopus octopuses octopi,"
        " terminus termini, eucalyptus eucalyptuses eucalypti, hippopotamus hippopotamuses hippopotami,"
        " antenna antennas antennae, larva larvae, formula formulas formulae, stadium stadiums stadia,"
        " aquarium aquariums aquaria, gymnasium gymnasiums gymnasia, auditorium auditoriums auditoria,"
        " plateau plateaus plateaux, chateau chateaux, index indices, vertex vertices, vortex vortices,"
        " matrix matrices, criterion criteria, phenomenon phenomena, roof roofs rooves, turf turfs turves,"
        " gulf gulfs gulves, potato potatoes, tomato tomatoes, volcano volcanoes, tornado tornadoes,"
        " buffalo buffaloes, mango mangoes, cargo cargoes, hero heroes, echo echoes, torpedo torpedoes,"
        " mosquito mosquitoes, domino dominoes, stomach stomachs, monarch monarchs, loch lochs",
        ",",
    )
]
_PLURALS = (
    {word: word for word in _NOT_NOUNS + _UNCHANGING}
    | {word: f"{word}es" for word in _IN_S}
    | {word: f"{word}s" for word in _PLAIN}
    | {forms[0]: forms[1] for forms in _IRREGULAR}
)
# These change at the end of a longer word too: fishermen, bookshelves.
_ENDINGS = {"man": "men", "person": "people", "child": "children", "foot": "feet", "tooth": "teeth"}
_ENDINGS |= {"goose": "geese", "knife": "knives", "wife": "wives"}
_ENDINGS |= {f"{s}f": f"{s}ves" for s in _listed("lea loa shea thie hoo cal hal shel sel wol whar scar dwar")}


def _rules(*rules: tuple[str, str]) -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(f"{ending}$"), replacement) for ending, replacement in rules]


# The first that fits applies. Those for -fe and basis mend what `old_stem` made of -ves and bases.
_TO_SINGULAR = _rules(
    *((many, one) for one, many in _ENDINGS.items()),
    (r"(lea|loa|shea|thie|hoo)fe", r"\1f"),
    (r"(knife|wife|(?<!o)life|safe|^cafe|carafe|chafe|strife|strafe|^rife|^fife)s?", r"\1"),
    (r"(?<=[aeiou])fe", "ve"),
    (r"basis", "base"),
    (r"((?:[aeof]|^|^[mr]|^am|^ab|cc|xc|is|cl|ten|ver)use)s", r"\1"),
    (r"(us|polis)es", r"\1"),
    (r"(?<=bus)s(es)?", ""),
    (r"(?<=eau)s", ""),
    (r"(ss|us|sis|itis|polis)", r"\1"),
    (r"(?<=shoe)s", ""),
    (r"(ss|x|ch|sh|zz|tz|o)es", r"\1"),
    (r"([^aeiou]|qu)ies", r"\1y"),
    (r"(?<=\w\w)s", ""),
)
_TO_PLURAL = _rules(
    *_ENDINGS.items(),
    (r"(craft|fish)", r"\1"),
    (r"(s|x|ch|sh|z)", r"\1es"),
    (r"([^aeiou]|qu)y", r"\1ies"),
    (r"", "s"),
)
_SPELT_OUT = re.compile(
    r"(?:[b-df-hj-np-tv-xz]+|[a-z]|u[ns]|suv|uav|uas|ugv|usv|hgv|lgv|mpv|fpv|utv|ufo|hvac)\d*"
)
_VOWEL_SOUND = re.compile(
    r"hour|honest|honou?r|heir|8|1[18](?!\d)|un(?:i[dmn]|[^ai]|a(?!nim))"
    r"|(?!eu|ewe|onc?e(?!r)|u[^aeiou][aeiou]|ukr)[aeiou]"
)


def old_stem(word: str) -> str:
    """What 0.2.0 took for the singular and stored in datasets and models: 'mangrofe' for mangroves."""
    if len(word) < 3 or word == "yes" or word.endswith(("us", "sis", "nis", "ris", "ss", "ia", "ta")):
        return word
    return inflection.singularize(word)


@lru_cache(maxsize=1)
def _singulars() -> dict[str, str]:
    forms = {many: one for one, many in _PLURALS.items()} | {one: one for one in _PLURALS}
    forms |= {form: one for one, *others in _IRREGULAR for form in others}
    stems = {old_stem(form): one for form, one in forms.items() if one not in _NOT_NOUNS}
    return {
        stem: one for stem, one in stems.items() if stem not in ("to", "oman", "gi", "corp", "premise")
    } | forms


def _changed(word: str, rules: list[tuple[re.Pattern[str], str]]) -> str:
    return next((rule.sub(to, word, count=1) for rule, to in rules if rule.search(word)), word)


def _singular(word: str) -> str:
    while (shorter := _singulars().get(word) or _changed(word, _TO_SINGULAR)) != word:
        word = shorter
    return word


def _head(words: list[str]) -> int:
    """The place of the word that takes the plural: bodies of water, water tanks."""
    return words.index("of", 1) - 1 if "of" in words[1:-1] else len(words) - 1


def words_in(name: str) -> list[str]:
    """In lower case, split at punctuation and inner capitals. Accents and vowel signs stay in their word."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", name)).lower()
    return "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in spaced).split()


@lru_cache(maxsize=65536)
def canonical(name: str) -> str:
    """One spelling for a class name: 'OtherVehicles' and 'other-vehicle' are both 'other vehicle'."""
    words = words_in(name)
    for place in {_head(words), len(words) - 1} if words else ():
        words[place] = _singular(words[place])
    return " ".join(words)


@lru_cache(maxsize=65536)
def plural(name: str) -> str:
    if words := canonical(name).split():
        one = words[place := _head(words)]
        # A plural that would be read as another thing is not used: the axes of 'axe' are those of 'axis'.
        if _singular(many := _PLURALS.get(one) or _changed(one, _TO_PLURAL)) == one:
            words[place] = many
    return " ".join(words)


def with_article(name: str) -> str:
    """By the sound: an hour, a utility pole, a UAV, an SUV."""
    first = "".join(words_in(name)[:1])
    if _SPELT_OUT.fullmatch(first):
        vowel = first[0] in "aefhilmnorsx"
    else:
        vowel = bool(_VOWEL_SOUND.match(unicodedata.normalize("NFD", first)))
    return f"{'an' if vowel else 'a'} {name}"
