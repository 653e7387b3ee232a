"""Several label files about the same images, and files that repeat or contradict themselves."""

import json

import numpy as np
import pytest
from PIL import Image

from lookdown.datasets.load import load_annotations
from lookdown.train.detection.labelled_pictures import PictureLabeller

CAR, OTHER_CAR = ("car", [20, 10, 40, 20]), ("car", [100, 10, 40, 20])
PERSON = ("person", [70, 50, 10, 10])
VOC_PERSON = (
    "<annotation><object><name>person</name><bndbox><xmin>70</xmin><ymin>50</ymin><xmax>80</xmax>"
    "<ymax>60</ymax></bndbox></object></annotation>"
)


def counts(folder):
    return folder.counts(split=(1, 0, 0))


@pytest.mark.parametrize("lists_all_classes", [False, True])
def test_a_file_for_each_class_gives_the_union_and_no_false_absence(folder, lists_all_classes):
    cars = folder.coco("cars.json", {"a.jpg": [CAR, OTHER_CAR], "b.jpg": [CAR], "c.jpg": []})
    folder.coco("people.json", {"a.jpg": [PERSON], "c.jpg": [PERSON]})
    if lists_all_classes:
        content = json.loads(cars.read_text())
        content["categories"].append({"id": 9, "name": "person"})
        folder.text("cars.json", content)
    assert counts(folder) == {
        ("a.jpg", "car"): "2",
        ("a.jpg", "person"): "1",
        ("b.jpg", "car"): "1",
        ("c.jpg", "car"): "0",
        ("c.jpg", "person"): "1",
    }
    assert not any(
        "person" in q.question + q.answer
        for q in folder.questions()
        if q.image.endswith("b.jpg") and not q.region
    )
    annotations = load_annotations(folder.root)
    assert PictureLabeller(annotations).scene(annotations[1]).marks.complete.tolist() == [True, False]


def test_classes_in_two_formats_are_joined(folder):
    folder.coco("cars.json", {"a.jpg": [CAR]})
    folder.text("people/a.xml", VOC_PERSON)
    assert counts(folder) == {("a.jpg", "car"): "1", ("a.jpg", "person"): "1"}


def test_namesakes_in_two_formats_are_both_kept(folder):
    folder.image("day1/a.jpg")
    folder.text("day1/a.xml", VOC_PERSON)
    folder.image("day2/a.jpg", (400, 200))
    folder.text("day2/a.txt", "0 0.5 0.5 0.1 0.1")
    folder.text("day2/classes.txt", "person")
    assert len(folder.read().annotations) == 2


def test_a_broader_class_is_counted_only_where_all_its_kinds_were_sought(folder):
    folder.coco("cars.json", {"a.jpg": [CAR], "b.jpg": [CAR]})
    folder.coco("trucks.json", {"a.jpg": [("truck", OTHER_CAR[1])]})
    assert {key: n for key, n in counts(folder).items() if "vehicle" in key} == {("a.jpg", "vehicle"): "2"}


def test_masks_for_each_class_are_joined(folder):
    folder.image("images/a.jpg")
    folder.image("images/b.jpg")
    for name, stem, rows in (("water", "a", 50), ("road", "a", 10), ("water", "b", 20)):
        mask = np.zeros((100, 200), np.uint8)
        mask[:rows] = 255
        Image.fromarray(mask).save(folder.image(f"masks/{name}/{stem}.png"))
        folder.text(f"masks/{name}/classes.txt", name)
    assert [one.areas for one in folder.read().annotations] == [{"road": 0.1, "water": 0.5}, {"water": 0.2}]
    assert not any(q.answer == "no" for q in folder.questions(split=(1, 0, 0)) if q.type == "presence")


@pytest.mark.parametrize("again", [CAR, ("car", [20.4, 10, 40, 20.3]), ("vehicle", CAR[1])])
def test_a_box_written_twice_is_counted_once(folder, again):
    folder.coco("labels.json", {"a.jpg": [again, OTHER_CAR, CAR]})
    assert counts(folder) == {("a.jpg", "car"): "2"}
    assert "labelled twice" in folder.said()


def test_one_box_with_two_classes_is_counted_as_neither(folder):
    folder.coco("labels.json", {"a.jpg": [CAR, ("truck", CAR[1]), OTHER_CAR, PERSON]})
    assert counts(folder) == {("a.jpg", "person"): "1"}
    assert "labelled truck too" in folder.said()


def test_two_files_that_agree_count_once(folder):
    folder.coco("ann.json", {"a.jpg": [CAR, OTHER_CAR]})
    folder.coco("bob.json", {"a.jpg": [OTHER_CAR, ("car", [23, 12, 38, 20]), PERSON]})
    assert counts(folder) == {("a.jpg", "car"): "2", ("a.jpg", "person"): "1"}
    assert "repeated in survey/ann.json and survey/bob.json" in folder.said()


@pytest.mark.parametrize("second", [[CAR, OTHER_CAR], [OTHER_CAR], []])
def test_two_files_that_disagree_give_no_count(folder, second):
    folder.coco("ann.json", {"a.jpg": [CAR, PERSON]})
    folder.coco("bob.json", {"a.jpg": [*second, PERSON], "b.jpg": [CAR]})
    assert [key for key in counts(folder) if "a.jpg" in key] == [("a.jpg", "person")]
    assert f"mark 1 and {len(second)}" in folder.said()


def test_a_category_id_with_two_names_is_neither(folder):
    content = json.loads(folder.coco("labels.json", {"a.jpg": [CAR, PERSON]}).read_text())
    content["categories"].append({"id": 1, "name": "boat"})
    folder.text("labels.json", content)
    assert [label for label, *_ in folder.objects()["a.jpg"]] == ["person"]
    assert "the id 1 is both car and boat" in folder.said()


def test_two_categories_with_one_name_are_one_class(folder):
    content = json.loads(folder.coco("labels.json", {"a.jpg": [CAR, PERSON]}).read_text())
    content["categories"] = [{"id": number, "name": "sheep"} for number in (0, 1, 4)]
    folder.text("labels.json", content)
    assert counts(folder) == {("a.jpg", "sheep"): "2"}


def test_contradicting_answers_are_reported(folder):
    folder.image("a.png")
    folder.text("q.csv", "image,question,answer\na.png,Wet?,yes\na.png,Wet?,Yes\na.png,Wet?,no\n")
    assert "are kept: 2" in folder.said()
    assert "1 contradict the first answer, such as 'Wet?' about survey/a.png" in folder.said()
