"""What people call the kinds of ground, and which of a segmenter's labels those names stand for."""

import re
from collections.abc import Sequence

from lookdown.language.categories import COVER, EVERYDAY
from lookdown.language.nouns import canonical, words_in

_NAMES = {
    "water": "flood,flooding,flooded,flood water,floodwater,water body,open water,surface water"
    ",standing water,lake,pond,river,sea,ocean,canal,reservoir,inundation",
    "building": "built,built up,house,housing,home,roof,rooftop,structure,building footprint",
    "road": "street,highway,roadway",
    "tree": "forest,woodland,wood,canopy,tree canopy,wooded,forested",
    "low vegetation": "grass,grassland,lawn,meadow,pasture",
    "bare ground": "bare,bare soil,bare earth,bare land,barren,barren land,soil,dirt,earth,sand",
    "vegetation": "greenery,green space,plant,vegetated",
    "paved": "paving,pavement,asphalt,tarmac",
    "impervious": "sealed",
}
_MEANT = {name: kind for kind, names in _NAMES.items() for name in (kind, *names.split(","))}
_PARTS = {
    "vegetation": ("tree", "low vegetation"),
    "paved": ("road",),
    "impervious": ("building", "road", "paved"),
}
_NOT_TOLD_APART = {
    "lake",
    "pond",
    "river",
    "sea",
    "ocean",
    "canal",
    "reservoir",
    "house",
    "home",
    "highway",
    "sand",
}
_DENIALS = {"non", "not", "no", "un"}
_ENDINGS = re.compile(r" (?:area|surface|cover|coverage|patch)$")
ALL_GROUND = frozenset({"ground", "object", "area", "surface"})
WET = frozenset({"flooded", "underwater", "submerged", "inundated", "wet", "waterlogged"})

_KINDS = "tree|canopy|forest|vegetation|grass|water|snow|cloud|building|flood"
_RESPELT = [
    (r"\bbuilt[- ](?:on|upon|over)\b|(?<=is )built[- ]up\b", "covered by buildings"),
    (r"\bbuilt[- ]up (?:area|land)\b", "area covered by buildings"),
    (r"\bunder ?water\b|\b(?:submerged|inundated)\b", "flooded"),
    (r"(?<=much of )it(?= is (?:flooded|water|covered))", "the picture"),
    (r"\b(?:non|un)[- ]?flooded (buildings|houses|roads|cars|vehicles)\b", r"\1 that are not flooded"),
    (rf"^what(?: is|'s) the (?:tree )?({_KINDS}) cover(?:age)?(?=[?. ]*$)", r"what share is covered by \1"),
    (r"\b(?:extent|size|area) of (?:the )?flood(?:ing|s)?\b|\bflood(?:ed)? (?:extent|area)\b(?=[?.]| in )",
     "total area of the water"),
    (rf"^is (?:it|this|the (?:area|picture|image|scene)) mostly ({_KINDS}|flooded)(s?)\b",
     r"is more than half of the picture \1\2"),
]  # fmt: skip


def respelt(text: str) -> str:
    """With the idioms about ground put in words that the grammar reads."""
    for pattern, plain in _RESPELT:
        text = re.sub(pattern, plain, text, flags=re.IGNORECASE)
    return text


def kind_of_ground(name: str) -> str | None:
    """The usual name, if this is a word for ground cover."""
    name = _ENDINGS.sub("", canonical(name))
    return _MEANT.get(name) or (name if name in COVER else None)


def is_counted(name: str) -> bool:
    """Lakes and buildings are, and water is not."""
    plain = canonical(name)
    return plain.endswith((" area", " body", " patch")) or plain in {*_NOT_TOLD_APART, "building", "road"} - {
        "sand"
    }


def labels_for(name: str, labels: Sequence[str]) -> tuple[frozenset[str], str]:
    """With a doubt, if they are not just what was asked for."""
    plain, kind = _ENDINGS.sub("", canonical(name)), kind_of_ground(name)
    own = {label: canonical(label) for label in labels}
    meant = {label: kind_of_ground(label) or said for label, said in own.items()}
    same = {label for label, said in own.items() if said in (plain, canonical(name))}
    if plain == kind or not same:  # 'water' takes in a label 'river', but 'river' takes in no label 'sea'
        wanted = {kind or plain, *_PARTS.get(kind or "", ())}
        same |= {
            label
            for label in labels
            if wanted & {meant[label], _head(label)} or EVERYDAY.is_a(own[label], plain) > bool(kind)
        }
    if not same and plain == "land" and (water := labels_for("water", labels)[0]):
        same = set(labels) - water
    is_wider = plain in _NOT_TOLD_APART and plain not in own.values()
    return frozenset(same), f"All {kind} is taken, whether or not it is {plain}." * (is_wider and bool(same))


def said_to_be_wet(labels: Sequence[str]) -> frozenset[str]:
    """Such as 'flooded road', but not 'non-flooded road'."""
    said = {label: {*words_in(label)} for label in labels}
    return frozenset(label for label, words in said.items() if words & WET and not words & _DENIALS)


def _head(label: str) -> str | None:
    """'Road' for 'flooded road' and 'road, non-flooded', but nothing for 'no water'."""
    words = re.sub(r"\b(?:(?:non|not|un) )?\w+ed\b", "", " ".join(words_in(label))).split()
    return kind_of_ground(words[-1]) if words and _DENIALS.isdisjoint(words) else None
