"""The directed category dictionary: a car is a vehicle, but a vehicle is not a car."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

from lookdown.language.nouns import canonical

# Table II of the UAVBench paper: each name, and the names that may stand for it.
_PUBLISHED = {
    "awning tricycle": ["tricycle"],
    "bald tree": ["tree"],
    "bicycle": ["bike"],
    "bike": ["bicycle"],
    "bird": ["animal"],
    "boat": ["vessel"],
    "building": ["construction"],
    "bus": ["public transport", "vehicle"],
    "car": ["vehicle"],
    "construction": ["building"],
    "dog": ["animal"],
    "drone": ["aircraft", "uav"],
    "fire fighting": ["fire"],
    "flood": ["water body"],
    "freight car": ["vehicle"],
    "grass": ["low vegetation"],
    "group": ["person"],
    "human": ["person"],
    "low vegetation": ["vegetation"],
    "motor": ["motorbike"],
    "motorbike": ["motor"],
    "moving car": ["car"],
    "pedestrian": ["person"],
    "person": ["human"],
    "plant": ["vegetation"],
    "pool": ["water body"],
    "static car": ["car"],
    "trailer": ["vehicle"],
    "tree": ["vegetation"],
    "tricycle": ["vehicle"],
    "truck": ["vehicle"],
    "uav": ["drone"],
    "van": ["vehicle"],
    "vegetation": ["plant"],
    "vessel": ["boat"],
}

# Everyday words and common detector labels that the table lacks.
_SYNONYMS = [
    ("airplane", "plane", "aeroplane"),
    ("boat", "watercraft"),
    ("car", "automobile"),
    ("motorbike", "motorcycle"),
    ("pool", "swimming pool"),
    ("truck", "lorry"),
    ("water body", "water"),
]
_KINDS = {
    "aircraft": ["airplane", "helicopter"],
    "animal": ["bear", "cat", "cow", "deer", "elephant", "giraffe", "goat", "horse", "sheep", "zebra"],
    "boat": ["ship", "yacht"],
    "building": ["house"],
    "car": ["sedan", "suv", "taxi"],
    "livestock": ["cow", "goat", "horse", "sheep"],
    "person": ["child", "cyclist", "man", "swimmer", "woman"],
    "truck": ["pickup"],
    "vehicle": ["large vehicle", "minibus", "other vehicle", "small vehicle"],
}


# Asking follows ordinary English. Datasets are built and scored without these, as the paper's are.
_IN_ORDINARY_ENGLISH = {
    "aircraft": ["airliner", "glider", "jet"],
    "airplane": ["airliner", "jet"],
    "animal": ["cattle", "livestock"],
    "boat": ["barge", "canoe", "ferry", "kayak", "sailboat", "speed boat"],
    "building": ["barn", "home", "hut", "shed", "structure", "warehouse"],
    "bus": ["coach"],
    "car": ["auto", "passenger car"],
    "cattle": ["cow"],
    "motorbike": ["moped", "scooter"],
    "motor vehicle": ["vehicle"],
    "person": ["adult", "individual", "survivor", "worker"],
    "baseball diamond": ["baseball field"],
    "baseball field": ["ball field", "baseball diamond", "softball field"],
    "pier": ["jetty"],
    "running track": ["athletics track", "ground track field"],
    "sports court": ["basketball court", "tennis court"],
    "sports field": ["football field", "football pitch", "pitch", "playing field", "soccer field"],
    "storage tank": ["fuel tank", "oil tank", "silo", "water tank"],
    "truck": ["hgv", "pickup truck"],
    "vehicle": ["ambulance", "motorbike", "motor vehicle", "tractor"],
}
LOOSELY = {"auto": "car", "coach": "bus", "individual": "person", "passenger car": "car", "ship": "boat"}
LOOSELY |= {"jet": "airplane", "pedestrian": "person", "structure": "building", "hgv": "truck"}
LOOSELY |= dict.fromkeys(("dwelling", "home", "house", "roof", "rooftop"), "building")
LOOSELY |= {"dock": "pier", "jetty": "pier", "oil tank": "storage tank"}
LOOSELY |= dict.fromkeys(
    ("football field", "football pitch", "pitch", "playing field", "soccer field"), "sports field"
)
LOOSELY |= dict.fromkeys(("athletics track", "ground track field"), "running track")
"""People say these for the whole of the wider class, unless a detector tells them apart."""
COVER = frozenset({"water", "vegetation", "grass", "land", "ground", "snow", "sand", "flood", "smoke", "mud"})
"""What is not counted. A detector's pools are not all the water, nor its trees all the vegetation."""
_OTHER_THINGS = (
    "airport,baseball diamond,baseball field,basketball court,beach,bridge,car park,cemetery,city centre"
    ",container,crane,dam,farmland,farmyard,field,forest,golf course,ground track field,harbour,harbor"
    ",highway,hospital,intersection,island,lake,mobile home,object,orchard,park,parking,parking lot,pier"
    ",place of worship,pond,railway,river,road,roundabout,running track,runway,school,shelter"
    ",shopping centre,solar panel,sports centre,stadium,tennis court,tent,tower,town square,traffic light"
    ",train,village green,wind turbine"
)


class Categories:
    """The built-in relations, extended by `extra`: a name, and the names that may stand for it."""

    def __init__(self, extra: Mapping[str, Iterable[str]] | None = None) -> None:
        self._stands_for: dict[str, set[str]] = {}
        self._broader: dict[str, frozenset[str]] = {}
        for name, others in [*_PUBLISHED.items(), *(extra or {}).items()]:
            self._relate(name, others)
        for group in _SYNONYMS:
            for name in group:
                self._relate(name, group)
        for kind, names in _KINDS.items():
            for name in names:
                self._relate(name, [kind])

    def _relate(self, name: str, others: Iterable[str]) -> None:
        self._stands_for.setdefault(canonical(name), set()).update(map(canonical, others))

    def broader(self, name: str) -> frozenset[str]:
        """Every canonical name that is true of a `name`: itself, its synonyms and what it is a kind of."""
        name = canonical(name)
        if name not in self._broader:
            found, waiting = {name}, [name]
            while waiting:
                new = self._stands_for.get(waiting.pop(), set()) - found
                found |= new
                waiting += new
            self._broader[name] = frozenset(found)
        return self._broader[name]

    def is_a(self, name: str, kind: str) -> bool:
        return canonical(kind) in self.broader(name)

    def knows(self, name: str) -> bool:
        return canonical(name) in self.names

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(self._stands_for).union(*self._stands_for.values())

    @classmethod
    def everyday(cls) -> Self:
        extra: dict[str, list[str]] = {name: [] for name in (*_OTHER_THINGS.split(","), *COVER)}
        for kind, names in _IN_ORDINARY_ENGLISH.items():
            for name in names:
                extra.setdefault(name, []).append(kind)
        return cls(extra)


EVERYDAY = Categories.everyday()
