"""The words that the grammar knows: for each tag, its values and the phrases that have them.

The longest phrase wins. A word that is not here is taken for a part of a thing's name.
"""

from typing import Any

from lookdown.core.filters import COLOURS, DIRECTIONS
from lookdown.language.alternatives import expanded

_TYPED_FOR = {
    "how": "hw hows", "many": "mny manny meny", "how many": "howmany hm", "people": "ppl peeps folks",
    "photo": "foto", "are": "r 're", "you": "u ya", "anyone": "any1 ne1", "someone": "some1",
    "what": "wat wht wot", "what is": "whats", "where": "wher whr", "where is": "wheres",
    "there is": "theres", "there": "ther thr", "the": "da teh", "is not": "isnt", "are not": "arent",
    "do not": "dont", "does not": "doesnt", "not": "n't", "i": "im", "number": "num nr nbr qty #",
    "count": "cnt", "and": "&", "at": "@", "white": "whit wite", "blue": "blu", "black": "blk",
    "green": "grn", "is there": "isthere", "can": "ca", "can not": "cannot cant", "is": "iz",
    "who is": "whos", "them": "em", "give me": "gimme", "anyone who is": "whoever", "are there": "arethere",
    "plus": "+", "percent": "% pct percents", "building": "bldg", "buildings": "bldgs",
    "vehicles": "veh vehs", "trees": "tress", "between": "btwn", "average": "avg", "colour": "color",
    "colours": "colors", "centre": "center ctr", "with": "w/", "without": "w/o", "per": "/",
    "more than": ">", "less than": "<", "at least": ">= \u2265", "at most": "<= \u2264", "equal": "= ==",
    "degrees": "\u00b0 deg", "would": "'d", "have": "'ve got",
}  # fmt: skip
SHORT_FORMS = {word: tuple(meant.split()) for meant, typed in _TYPED_FOR.items() for word in typed.split()}

_FOREIGN = "hay en la el los las es un una ci sono il le les des est une der die das ist sind ein eine"
_FOREIGN += " gibt im auf de het een er zijn op tem na um uma ada di ini och det finns jest czy ile"
FOREIGN_WORDS = frozenset(_FOREIGN.split())
"""Little words of other languages, many of which an English dictionary has too."""

_PICTURE = (
    "image|imagery|img|picture|pic|photo|photograph|snapshot|scene|frame|mosaic|orthomosaic|orthophoto|ortho"
    "|screen|sheet|aoi|survey|property|layer|dataset|raster|geotiff|tiff|tif|file|tile|map|view"
)
_GROUND = "area|region|plot|site|place|location|zone|shot|one"
_WHOLE = "whole|entire|given|full|overall|aerial|satellite|drone|uav|thermal|attached|survey|surveyed"
_LENGTHS = {
    "mm": "mm|millimet(re|er)(s|)",
    "cm": "cm|cms|centimet(re|er)(s|)",
    "m": "m|mtr(s|)|met(re|er)(s|)",
    "km": "km|kms|kilomet(re|er)(s|)",
    "in": "inch|inches",
    "ft": "ft|foot|feet",
    "yd": "yd|yds|yard(s|)",
    "mi": "mi|mile(s|)",
    "px": "px|pixel(s|)",
}
_PLACES = {
    "left": "left|left hand|lefthand|lhs",
    "right": "right|right hand|righthand|rhs",
    "top": "top|upper",
    "bottom": "bottom|lower|down (half|side|part)",
    "centre": (
        "centre|middle|central|midline|(centre|middle) line|(horizontal|vertical) (centre line|midline)"
    ),
    **{
        side: f"{side}(|ern|erly|ward|wards)|{side[0]} (half|side)"
        for side in ("north", "south", "east", "west")
    },
    **{
        f"{first} {second}": f"{first}{second}(|ern)|{first[0]}{second[0]}"
        for first in ("north", "south")
        for second in ("east", "west")
    },
}
_MONTHS = "january|jan february|feb march april|apr in_may june july august|aug september|sept"
_MONTHS += " october|oct november|nov december|dec"

_WORDS: dict[str, str | dict[Any, str]] = {
    "filler": (
        "please|pls|plz|kindly|thanks|thx|ty|cheers|thank you|we are|should be entered|ballpark|umm|uh|erm"
        "|or nah|edge to edge|any chance(| you could| you can)|first time (using this|here)"
        "|at the time of (capture|the survey|flight)|represent(|s)|stand(|s) for|correspond(|s) to"
        "|right then|sorry to be a (pain|bother)|put together|in plan|omg|aww|wow|yeah|yep|tho|though"
        "|quick q|have to (walk|go|travel|drive)|not counting itself|at random|in (|the) (data|results)"
        "|many thanks|sorry to (bother|trouble|disturb) you|do the needful|would like|wanting to know"
        "|thanks (a lot|so much|in advance)|sorry|lol|um|(hi|hello|hey)(| there)"
        "|good (morning|afternoon|evening)|yo|ok|okay|so|well|hmm|oh|right now|now|asap|urgent(|ly)"
        "|quick(|ly)|quick question|real quick|sir|mate|buddy|dear|also|then|actually|still|really|currently"
        "|today|at (all|the moment|present)|anywhere|somewhere|(|down |out |over )here"
        "|(can|could|would|will) you|(can|could|may) (i|we)(| get| have)|would you mind|be able to|you|i|we"
        "|us|me|my|our|your|i am|i 'm|for (me|us)|(tell|telling|let)(| me| us)(| know)|do you know|overall"
        "|(want|need|like|love|trying) to (know|find out)|i was|wonder(|ing)|curious|any idea|would"
        "|do you (think|reckon)|work out|figure out|find out|look at|looking at|just|simply|or not|yes or no"
        "|yes per no|either|individual|separate|distinct|different|single|approximate|exact|estimated|rough"
        "|current|located|situated|positioned|placed|found|detected|recorded|observed|identified|been|being"
        "|be|expressed|measured|given|stored|on the ground|in real life|true|due|directly|far|very|coloured"
        "|colored|painted|in colour|wearing|dressed in|apart|away|in number|(instance|sign|trace)(|s) of"
        "|any (kind|sort|type) of|of any (kind|sort|type|colour)|according to the (metadata|exif)|metadata"
        "|exif|as a whole number|grand|value|together|come(|s)|go(|es)|out|down|ever|clearly|basically"
        "|honestly|literally|definitely|perhaps|maybe|or what|dude|bro|guys|anyway|right away|so much as"
        "|on earth|in the world|measuring|wise|bottom line"
        "|(i|we) (think|guess|suppose|assume|believe|take it)|let 's|let us|go ahead and|one more thing|btw"
        "|fyi|(to be|should be|is|are) (stated|established|required|reported|given|determined)|of the two"
        "|in percentage terms|number wise|help (me|us) out|separates|separating|all the way"
        "|if (any|so|possible)|by any chance|the case that|happen to|whatsoever"
        "|(in|as the) (a straight line|crow flies)"
        f"|(in|on|at|across|inside|within|throughout|over) (the|this|that|our|my) (|{_WHOLE}) ({_GROUND})"
    ),
    # These are mere courtesy, except where they say what a thing does: 'people who need help'.
    "request": (
        "need|want|help|give|state|report|provide|estimate|calculate|compute|determine|measure(|s)|get|read"
        "|check|confirm|verify|advise|indicate|specify|name|list|use(|s|d)|using|say|quantify|express"
        "|consider|focus on|take (a look at|a look)|supply|return"
    ),
    "posture": "grow(|s|ing)|graz(e|es|ing)|lie(|s)|lying|sit(|s)|sitting|stand(|s|ing)|fall(|s|ing)",
    "both": "both",
    "article": {"the": "the|the only|the one", "a": "a|an"},
    "picture": (
        f"(|{_WHOLE}) ({_PICTURE})|(this|that|the whole|the entire) ({_GROUND})|site"
        "|(survey|surveyed|imaged|mapped|study) area|area surveyed|the plot"
    ),
    "this": "this|these|those",
    "craft": "drone|uav|camera|flight|sensor|quadcopter|gimbal",
    "taken": (
        "taken|shot|captured|snapped|flown at|capture|photographed|made|acquired|acquisition|flown|flying"
        "|fly|flew|take"
    ),
    "pronoun": {"same": "it|its|she|her|he|him|they|them|their", "like": "ones|others|the rest"},
    "be": {
        "is": "is|was|'s",
        "are": "are|were|am",
        "if": (
            "if|whether|see (if|whether)|is it (true|correct|the case|right)(| that)|true or false"
            "|would i be right (to say|in saying)(| that)"
            "|am i right (in thinking|that|to think|to say)(| that)"
        ),
        "do": "do|does|did|can|could|will|should|might|may|must",
    },
    "has": "has|have|had|having|with",
    "there": (
        "(|down |out |over )there|present|visible|seen|shown|see|spot|spotted|appear(|s)|exist(|s)"
        "|contain(|s)|include(|s)|shows|depict(|s|ed)|pictured|in (view|sight)|(is|are) their"
        "|(do|can|could) (you|we|i) (see|spot)|(do|can|could|did) (you|we) (find|detect) (any|a|an)"
        "|do (we|i|you) have|we have|make out|presence of|hold(|s)|remain(|s|ing)|crop(|s) up|show(|s) up"
        "|turn(|s) up|feature(|s|d)|to be (seen|found)"
        "|(would not|do not) (happen to|suppose you) (see|have|spot)|evidence of"
    ),
    "any": "any|some|(any|one|some|at least one|either|any part) of",
    "all": "all|every|all of|every one of|each of|entire|whole",
    "each": (
        "each|by (|each)|per|for each|of each|broken down by|respectively|(a|) separate count(|s)(| for| of)"
        "|separately|breakdown(| of| by)|break down"
    ),
    "no": (
        "no|none|none of|neither|zero|not (any|a single)|without|(free|clear|devoid|empty) (of|from)"
        "|lack(|s|ing)"
    ),
    "absent": "absent|free",
    "not": "not|non|never|is it false that|anything but",
    "except": (
        "except(| for)|excluding|exclude|excl|skip(|ping)|omit(|ting)|save for|disregard(|ing)|not to count"
        "|other then|leaving aside|bar|barring|all but|discounting|other than|apart from|aside from|besides"
        "|ignoring|ignore|not (counting|including)|without counting|leaving out|leave out|do not count"
    ),
    "whose": "whose",
    "radius": "radius|buffer(| zone)",
    "only": "only",
    "and": "and|as well as|along with|together with|in addition to",
    "but": "but",
    "plus": "plus",
    "or": "or|nor|and per or|vs|versus",
    "that": "that|who|whom",
    "of": "of|for|(in|across|over) all (the|of the)|across all",
    "in": {
        "in": "in|inside(| of)|into|(confined|limited|restricted) to|looking only at",
        "on": "on|at|on top of|over (on|at)|during|across|along",
    },
    "among": "among|amongst|out of|relative to",
    "to": "to|toward(|s)|until|till",
    "from": "from|off",
    "outside": "outside(| of)",
    "within": "within",
    "between": "(|in) between",
    "near": {
        "near": "near(| to)|nearby|next to|beside|close (to|by)|adjacent to|alongside|in the vicinity of",
        "touch": "touching|touch(|es)|overlap(|s|ping)(| with)|intersect(|s|ing)",
        "far": "far (|away) from|not near",
    },
    "side": {"top": "above|higher up", "bottom": "below|lower down"},
    "place": _PLACES,
    "half": {
        "half": "half|halves|side(|s)|part|portion|section|sector|end",
        "quarter": "quarter|quadrant|corner",
    },
    "colour": {name: name for name in COLOURS} | {"grey": "grey|gray|silver"},
    "roof": (
        "roof(|s|ed)|rooftop(|s)|paint|hull(|s)|crown(|s)|canop(y|ies)|body|coat|clothes|clothing|shirt(|s)"
        "|jacket(|s)"
    ),
    "trait": (
        "small|little|tiny|medium|medium sized|huge|short|narrow|square|rectangular|circular|round|curved"
        "|broken|straight|empty|dry|wet|intact|open|dark|bright|light|dead|old|burnt|burning|underwater"
        "|moving|stationary|hurt|asleep|alive|busy|full|bent|sunk(|en)|stuck|lost"
    ),
    "adjective": {"length": "long", "width": "wide|broad", "size": "big|large", "height": "tall|high|deep"},
    "dimension": {
        "length": (
            "length(|s)|how long|diameter|how much long|how longs|how much is long|loa"
            "|(|from) (end to end|bumper to bumper|bow to stern|nose to tail)|measures what"
        ),
        "width": (
            "width(|s)|breadth|how wide|how much wide|how much is wide|how broad|beam|(|from) side to side"
        ),
        "area": (
            "(|surface|ground|floor|plan|covered) area|areas|footprint(|s)|square footage|acreage|coverage"
        ),
        "size": "size(|s)|extent|dimensions|how (big|large|small)(| an| of an)|how much (big|large)",
        "height": "height(|s)|how (high|tall)(| up)",
        "distance": "distance|dist|how (far|close|near)|gap|separation|spacing|clear gap|ground distance",
    },
    "centres": (
        "centre to centre|centroid(|s)|(|the) (middle|centre) to (|the) (middle|centre)|(|the) centres of"
        "|between centres"
    ),
    "cover": (
        "cover(|s|ed|ing)(| by| with| in)|occup(y|ies|ied)(| by)|(take|takes|taken) up(| by)|span(|s)|space"
        "|make up|account for|stretch(|es)|extend(|s)"
    ),
    "comparative": {
        ("length", ">"): "longer|more long than",
        ("length", "<"): "shorter|more short than",
        ("width", ">"): "wider|broader|more wide than",
        ("width", "<"): "narrower|more narrow than",
        ("size", ">"): "larger|bigger|more (big|large) than",
        ("size", "<"): "smaller|more small than",
        ("height", ">"): "taller|higher|deeper",
        ("height", "<"): "lower than",
        ("distance", ">"): "farther|further",
        ("distance", "<"): "closer|nearer|more (close|near)",
        ("resolution", "<"): "better|finer|sharper",
        ("resolution", ">"): "worse|coarser",
        ("date", "<"): "before|earlier|prior to|older",
        ("date", ">"): "after|later|newer|more recent",
    },
    "relation": {
        ">": (
            "more|greater|over|exceed(|s|ed|ing)|in excess of|upwards of|outnumber(|s)|beyond"
            "|more (numerous|common|frequent|abundant|plentiful)"
        ),
        "<": (
            "fewer|less|lesser|under|(|fall|falls) short of|outnumbered by|less (numerous|common|frequent)"
            "|rarer"
        ),
        ">=": "at least(| as many)|(no|not) (fewer|less)|(a|) minimum of|(greater|more) than or equal",
        "<=": "at most|(no|not) (more|greater)|up to|(a|) maximum of|not exceed(|ing)|less than or equal",
        "==": "equal(|s)|same|identical|as many|match(|es)|equally (many|numerous|common)",
    },
    "or_more": {
        ">=": "or (more|greater|over|above|longer|larger|bigger)",
        "<=": "or (fewer|less|under|below)",
    },
    "hedge": {"==": "exactly|precisely", "~": "about|roughly|approx|approximately|around|circa"},
    "than": "than|as|compared (to|with)|than (that|those) of",
    "extreme": {
        (
            "area",
            True,
        ): "largest|biggest|most (big|large)|(larger|bigger) than (all the|any of the|the) (rest|others)",
        ("area", False): "smallest|tiniest|littlest|most small|least (big|large)",
        ("length", True): "longest|most long|longer than (all the|any of the|the) (rest|others)",
        ("length", False): "shortest|most short",
        ("width", True): "widest|broadest|most wide",
        ("width", False): "narrowest",
        ("distance", True): "farthest|furthest|most (distant|far)",
        ("distance", False): "nearest|closest|most (near|close)",
        ("top", True): "topmost|uppermost|top most",
        ("bottom", True): "bottommost|lowermost|lowest|bottom most",
        ("centre", False): "most central",
        **{
            (s, True): f"{s}(|ern)most|{s}(|ern) most|most {s}(ern|erly)"
            for s in DIRECTIONS
            if s not in ("top", "bottom") and " " not in s
        },
    },
    "utmost": {True: "greatest|maximum|max", False: "minimum|min"},
    "ordinal": {2: "second|2 nd", 3: "third|3 rd", 4: "fourth|4 th", 5: "fifth|5 th"},
    "commonest": {
        "most": (
            "most(| common| frequent| numerous| popular| often)|(|pre)dominates|prevalent|commonest"
            "|(pre|)dominant|majority|mostly"
        ),
        "least": "least(| common| frequent| numerous)|fewest|rarest",
    },
    "count": {
        "many": (
            "how many|count(| up)|tally(| up)|enumerate|head count|head of|headcount|counting|counted"
            "|put a (number|figure) on|tot up|count on|(a|) figure for|lost count of|keep losing count of"
            "|counts"
        ),
        "number": (
            "(number|numbers|abundance|amount|quantity|count|tally|headcount) of|number|quantity|n|no . of"
            "|no of"
        ),
        "much": "how much",
    },
    "summary": {
        "total": "total|in (total|all)|all told|altogether|combined|sum(| of)|summed|add up",
        "mean": "mean|average",
    },
    "share": "percent(|age)|per cent|share|proportion|fraction|how much of|what (part|portion) of",
    "minus": "minus|take away",
    "subtract": "subtract",
    "difference": "difference|differ",
    "ratio": "ratio|divided by|how many times",
    "density": "density",
    "times": {2: "twice|double", 3: "thrice|triple", 0: "times"},
    "hue": "(|paint) colour(|s)|hue|shade of|whose (paint|colour)",
    "kind": "(kind|type|sort)(|s)|class(|es|ify)|categor(y|ies)",
    "what": "what|which|which one",
    "again": "(what|how) about|same (|question) for",
    "how": "how",
    "where": (
        "where(|abouts)|find|locate|detect|mark|highlight|show|point (out|to|at)|pinpoint|identify|outline"
        "|select|marked|highlighted|pointed out|(single|pick|seek) out|light up|look for|search for"
        "|in (which|what) place|were (is|are)|zoom in on|which ones are|can not (find|locate)|flag|pin|tag"
        "|(draw|direct) (my|our|me) (attention|) to|take me to|circle|box|display"
        "|(draw|put) (a box|boxes) (around|on|round)|(box|boxes|bounding box|bounding boxes) of"
        "|(everything|the one object|every object) that (fits|matches)|this description|all that is meant by"
        "|locate this object|(the object|all the objects) described|is this :"
    ),
    "describe": (
        "describe|description|caption|explain|summari(s|z)e|summary|sum up|why|write|refer to|a phrase"
    ),
    "facing": (
        "(which|what)(| compass) (way|direction)|direction|heading|facing|face(|s)|point(s|ing)|orientation"
        "|oriented|bearing|yaw|azimuth|rotat(ed|ion)|up|compass|compass point"
    ),
    "fact": {
        "altitude": "altitude|alt|agl|above (|the) (ground|take off|takeoff)(| level| point)",
        "elevation": "elevation|asl|amsl|msl|(|above) (|the|mean) sea(| level)",
        "position": "position(|s)|location(|s)|where am i",
        "coordinates": "gps|coordinate(|s)|coords|geographic|geolocation|lat (|per|and) (lon|long|lng)",
        "latitude": "latitude|lat",
        "longitude": "longitude|lon|lng",
        "resolution": (
            "(|ground|spatial) resolution|res|gsd|ground sampl(e|ing) distance|pixel size|cell size|scale"
            "|size of (a|one|each) pixel"
        ),
        "crs": (
            "crs|srs|epsg(| code)|epsg number|projection|projected|datum|utm(| zone)|wgs(| 84)"
            "|spatial reference(| system)|(coordinate|coord|reference|coordinate reference) system"
        ),
        "date": (
            "when|date(|d)|date(|s) (from|back to)|timestamp|(what|which) day"
            "|how (old|recent) is (this|the) (image|photo|picture)"
        ),
        "time": "time(| of day)|hour",
        "year": "year",
        "month": "month",
        "camera": "(camera|drone) (model|make)|(what|which) (camera|drone|sensor)",
        "georeference": "georeferenced|geo referenced|geotagged|georeference|georeferencing",
    },
    "precision": {
        0: "whole (metres|meters)|to the nearest (metre|meter)|whole number of (metres|meters)",
        1: "(to|with) (one|1) decimal(| place)|to a tenth of a (metre|meter)",
        2: "(to|with) (two|2) decimal(s| places)",
    },
    "period": {
        ("hour", 5, 12): "morning",
        ("hour", 12, 18): "afternoon",
        ("hour", 18, 23): "evening",
        ("hour", 12, 12): "noon|midday",
        **{("month", n, n + 1): name for n, name in enumerate(_MONTHS.split(), 1)},
    },
    "hemisphere": "hemisphere|of the equator",
    "unit": {
        **_LENGTHS,
        **{
            f"{unit}2": f"(square|sq|sq .) ({words})|{unit}2|sq{unit}|({words}) squared"
            for unit, words in _LENGTHS.items()
        },
        "nmi": "nautical mile(s|)",
        "ha": "ha|hectare(s|)",
        "acres": "acre(s|)",
        "degrees": "degree(s|)",
    },
    "amount": {6: "half (a|) dozen", 2: "a (couple|pair)(| of)"},
    "untellable": {
        "height": (
            "tallest|highest|deepest|depth|how (deep|steep)|slope|volume|storeys|stories|floors|water level"
        ),
        "motion": (
            "speed(|s|ing)|velocity|how (fast|quickly|slow)|faster|fastest|slower|slowest|mph|kph|knots"
            "|(flying|heading|sailing) (to|for)|headed"
        ),
        "change": (
            "change(|s|d)|since|yesterday|tomorrow|ago|arrived|appeared|disappeared"
            "|(last|next) (week|month|year|night|time|flight|survey)|previous(|ly)|increase(|d)|decrease(|d)"
            "|grown|shrunk|moved|newly|new|used to|gone (up|down)|how long (has|have|will|until)"
            "|(have|has) left|rising|risen|reced(ed|ing)"
        ),
        "records": (
            "own(|s|ed|er|ers|ership)|stolen|worth|cost(|s)|price|how (old|heavy|expensive)|age|weigh(|s|t)"
            "|(licence|license|number) plate(|s)|registration|plate(|s)|breed|cargo|for sale|make and model"
            "|what make|(which|what) flag|structurally|safe to|locked|unlocked|pregnant|insured|name(|s) of"
            "|address|brand|population|live(|s) (in|here|there)|temperature|how (hot|cold|warm)"
        ),
    },
    "comma": ",|:|-",
    "stop": "?|.|!|;|(,|and) then",
}

PHRASES: dict[tuple[str, ...], tuple[str, Any]] = {
    tuple(phrase.replace("_", " ").split()): (tag, phrase if tag == "trait" else value)
    for tag, values in _WORDS.items()
    for value, pattern in (values if isinstance(values, dict) else {None: values}).items()
    for phrase in expanded(pattern)
    if phrase
}
TAGS = (*_WORDS, "noun", "bound", "box", "part", "moment", "epsg", "measures")
