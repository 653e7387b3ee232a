import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookdown.evaluate.score.judge import Judge
from lookdown.language.categories import Categories
from lookdown.language.keywords import TrainedWords, in_order, telling_words
from lookdown.language.nouns import canonical, old_stem, plural, with_article

PAIRS = """mangrove mangroves, grave graves, olive olives, grove groves, hive hives, wave waves, curve curves,
valve valves, reserve reserves, shelf shelves, leaf leaves, wharf wharves, knife knives, calf calves,
roof roofs, giraffe giraffes, bus buses, minibus minibuses, gas gases, oasis oases, base bases,
airbase airbases, house houses, fuse fuses, lorry lorries, cookie cookies, prairie prairies, tie ties,
person people, fisherman fishermen, woman women, human humans, specimen specimens, child children, ox oxen,
canvas canvases, lens lenses, glass glasses, cactus cacti, campus campuses, walrus walruses, emu emus,
antenna antennas, stadium stadiums, axis axes, potato potatoes, volcano volcanoes, silo silos, shoe shoes,
canoe canoes, backhoe backhoes, floe floes, quarry quarries, valley valleys, ski skis, taxi taxis,
safari safaris, ferry ferries, church churches, avalanche avalanches, crevasse crevasses, box boxes,
trellis trellises, plateau plateaus, pergola pergolas, uav uavs, species species, cattle cattle,
sheep sheep, deer deer, aircraft aircraft, debris debris, headquarters headquarters, barracks barracks,
police police, chassis chassis"""


@pytest.mark.parametrize(("one", "many"), [pair.split() for pair in PAIRS.split(",")])
def test_a_noun_has_its_two_forms_and_is_found_from_the_stem_that_was_stored(one, many):
    for form in (one, many, many.upper(), old_stem(one), old_stem(many)):
        assert (canonical(form), plural(form)) == (one, many)


@pytest.mark.parametrize(
    ("written", "one", "many"),
    [
        ("busses", "bus", "buses"),
        ("persons", "person", "people"),
        ("antennae", "antenna", "antennas"),
        ("caves", "cave", "caves"),
        ("cafes", "cafe", "cafes"),
        ("OliveGroves", "olive grove", "olive groves"),
        ("places_of_worship", "place of worship", "places of worship"),
        ("", "", ""),
    ],
)
def test_other_spellings(written, one, many):
    assert (canonical(written), plural(written)) == (one, many)


@pytest.mark.parametrize("word", ["does", "this", "was", "has", "its", "as", "is", "less", "yes", "across"])
def test_a_function_word_stays(word):
    assert canonical(word) == word


@given(st.from_regex(r"([a-z]{0,5}(ves|fe|ies|ses|oes|us|is|men|man|s|y|e|) ?(of )?){1,3}", fullmatch=True))
def test_every_form_of_a_name_has_one_spelling(name):
    assert canonical(canonical(name)) == canonical(plural(name)) == canonical(name)


@pytest.mark.parametrize(
    "phrase",
    [
        *("an hour", "a house", "a utility pole", "an umbrella", "a unit", "an unpaved road", "a UAV"),
        *("an SUV", "an suv", "an RV", "a BMX track", "a u-turn", "an F16", "an 18 wheeler", "a 4x4"),
        *("a eucalyptus", "a ewe", "a one-way street", "an Oil tank", "an \u00e9tang"),
    ],
)
def test_the_article_goes_by_the_sound(phrase):
    assert with_article(phrase.split(" ", 1)[1]) == phrase


@pytest.mark.parametrize(
    ("stored", "reply"), [("mangrofe", "Mangroves."), ("cano", "a canoe"), ("ty", "ties")]
)
def test_a_class_that_was_stored_as_a_stem_matches_its_name(stored, reply):
    assert Judge([stored, "car"], Categories()).accepts(reply, stored)
    assert Categories().is_a(stored, reply.split()[-1])


def test_a_model_with_stored_stems_reads_each_form_as_it_did_in_training():
    words = TrainedWords(["how", "many", "do", "ha", "mangrofe", "mangrove", "cafe", "cano", "car"])
    assert words.read("It has mangroves. How many does this?") == ("ha", "mangrofe", "how", "many", "do")
    assert words.read("A mangrove, caves, a canoe, its cars") == ("mangrove", "cafe", "cano", "car")
    assert words.new_in("How many graves and mangroves?") == ["grave", "and"]


def test_a_word_list_keeps_the_order_that_its_stems_had():
    words = ["has", "half", "if", "is", "was", "wall"]
    assert in_order(reversed(words)) == words


def test_a_new_model_reads_as_it_was_trained():
    question = "It has 3 ha of caves, cafes, bases and mangroves; does this?"
    assert TrainedWords(telling_words(question)).read(question) == telling_words(question)
