from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from lookdown import LookdownError
from lookdown.datasets.readers.formats import FORMATS

CAR = ("car", 20, 10, 60, 30)


def voc(*objects, size=(200, 100)):
    body = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
        "</bndbox></object>"
        for name, x1, y1, x2, y2 in objects
    )
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{body}</annotation>"


def write(folder, kind, objects):
    """One image's objects in any of the box formats."""
    if kind == "coco":
        folder.coco(
            "labels.json", {"a.jpg": [(c, [x1, y1, x2 - x1, y2 - y1]) for c, x1, y1, x2, y2 in objects]}
        )
        return
    folder.image("images/a.jpg")
    if kind == "voc":
        folder.text("xml/a.xml", voc(*objects))
        return
    folder.text("data.yaml", "names: {0: car, 1: bus}")
    rows = []
    for name, x1, y1, x2, y2 in objects:
        number, outline = ["car", "bus"].index(name), [x1, y1, x2, y1, x2, y2, x1, y2]
        rows.append(
            {
                "yolo": [number, (x1 + x2) / 400, (y1 + y2) / 200, (x2 - x1) / 200, (y2 - y1) / 100],
                "yolo-obb": [number, *(value / (200, 100)[n % 2] for n, value in enumerate(outline))],
                "dota": [*outline, name, 0],
                "visdrone": [x1, y1, x2 - x1, y2 - y1, 1, (4, 9)[number], 0, 0],
            }[kind]
        )
    separator = "," if kind == "visdrone" else " "
    folder.text("text/a.txt", "".join(separator.join(map(str, row)) + "\n" for row in rows))


boxes = st.builds(
    lambda name, x, y, w, h: (name, x, y, x + w, y + h),
    st.sampled_from(["car", "bus"]),
    st.integers(0, 150),
    st.integers(0, 50),
    st.integers(2, 50),
    st.integers(2, 50),
)


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo", "yolo-obb", "dota", "visdrone"])
@settings(max_examples=20)
@given(objects=st.lists(boxes, min_size=1, max_size=5, unique_by=lambda box: box[1] // 8))
def test_every_box_format_is_recognised_and_gives_the_same_boxes(new_folder, kind, objects):
    folder = new_folder()
    write(folder, kind, objects)
    assert folder.objects() == {"a.jpg": objects}
    assert folder.objects(format=kind) == {"a.jpg": objects}


@settings(max_examples=40)
@given(
    junk=st.text('0123456789 .,;-e\nnaif"', max_size=40), kind=st.sampled_from(["yolo", "dota", "visdrone"])
)
def test_junk_after_a_good_line_never_crashes_or_leaves_the_image(new_folder, junk, kind):
    folder = new_folder()
    write(folder, kind, [CAR])
    folder.text("text/a.txt", (folder.root / "text/a.txt").read_text() + junk)
    found = folder.objects(format=kind)["a.jpg"]
    assert found[0] == CAR
    assert all(0 <= x1 <= x2 <= 200 and 0 <= y1 <= y2 <= 100 for _, x1, y1, x2, y2 in found)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0 0.2 0.2 0.2 0.2\r\n\r\n",
        "0\t0.2\t0.2\t0.2\t0.2",
        "0 0,2 0,2 0,2 0,2",
        "0;0,2;0,2;0,2;0,2;",
        "0, 0.2, 0.2, 0.2, 0.2",
        "class x y w h\n0.0 0.2 0.2 0.2 0.2 0.93",
    ],
)
def test_label_files_as_people_save_them(folder, text):
    folder.image("Images/A.JPG")
    folder.text("Labels/a.TXT", text)
    folder.text("Labels/classes.txt", "\ufeffCar\r\n\r\n")
    assert folder.counts() == {("A.JPG", "car"): "1"}
    assert folder.objects() == {"A.JPG": [CAR]}


def test_dota_takes_any_image_type_and_names_a_label_without_an_image(folder):
    for name in ("a.png", "b.jpg", "c.TIF"):
        folder.image(f"images/{name}")
    row = "20 10 60 10 60 30 20 30 small-vehicle 0\n"
    for stem, header in (("a", "imagesource:GoogleEarth\ngsd:0.25\n"), ("b", ""), ("c", ""), ("d", "")):
        folder.text(f"labelTxt/{stem}.txt", header + row)
    folder.image("images/e.png")
    collection = folder.read()
    assert [len(annotation.objects) for annotation in collection.annotations] == [1, 1, 1]
    assert [problem.file for problem in collection.log.missing_images] == ["survey/labelTxt/d.txt"]
    assert (collection.log.unlabelled_images, collection.log.skipped) == (["survey/images/e.png"], [])


def test_voc_keeps_fractions_and_names_the_file_and_field_of_a_bad_number(folder):
    for stem, xmin in (("a", "12.5"), ("b", "12.0"), ("c", "abc")):
        folder.image(f"{stem}.jpg")
        folder.text(f"{stem}.xml", voc(("car", xmin, 10, 60, 30)))
    assert [objects[0][1] for objects in folder.objects().values() if objects] == [12.5, 12.0]
    assert list(map(str, folder.read().log.skipped)) == [
        "survey/c.xml, object 1: xmin is 'abc', not a number"
    ]
    assert ("c.jpg", "car") not in folder.counts()


def test_a_dji_photo_with_a_preview_is_one_image(folder):
    preview = Image.new("RGB", (160, 120))
    folder.image("DJI_0001.JPG", (400, 300), format="MPO", save_all=True, append_images=[preview])
    folder.text("DJI_0001.txt", "0 0.5 0.5 0.5 0.5")
    assert folder.objects(classes="car") == {"DJI_0001.JPG": [("car", 100, 75, 300, 225)]}


def test_xml_entities_and_yaml_tags_are_refused(folder):
    folder.image("a.jpg")
    secret = folder.text("secret", "hidden")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]>' + voc(("&e;", 1, 1, 9, 9))
    for encoding in ("utf-8", "utf-16"):
        (folder.root / "a.xml").write_text(entity, encoding)
        with pytest.raises(LookdownError, match=r"a\.xml: XML with a DOCTYPE"):
            folder.read()
    folder.text("a.txt", "0 0.5 0.5 0.1 0.1")
    folder.text("data.yaml", f"names: !!python/object/apply:os.mkdir ['{folder.root}/made']")
    with pytest.raises(LookdownError, match=r"data\.yaml, line 1"):
        folder.read()
    assert not (folder.root / "made").exists()


def test_a_broken_record_spoils_only_the_count_of_its_own_class(folder):
    labels = [("car", [1, 1, 9, 9]), ("car", [1, "x", 9, 9]), ("person", [50, 50, 9, 9])]
    folder.coco("labels.json", {"a.jpg": labels})
    assert folder.counts() == {("a.jpg", "person"): "1"}
    [problem] = folder.read().log.skipped
    assert (problem.file, problem.where) == ("survey/labels.json", "annotations[1]")
    assert "bbox" in problem.reason


def test_broken_json_is_named_by_line(folder):
    folder.image("a.jpg")
    folder.text("labels.json", '{"images": [\n\n{"id": 1,, }]}')
    with pytest.raises(LookdownError, match=r"labels\.json: not valid JSON at line 3"):
        folder.read()


def test_crowds_and_ignored_regions_give_no_objects_and_no_wrong_counts(folder):
    car, person = ("car", [10, 10, 20, 20]), ("person", [50, 50, 10, 10])
    folder.coco(
        "val.json",
        {
            "crowd.jpg": [car, person, ("person", [100, 10, 80, 80], {"iscrowd": 1})],
            "ignored.jpg": [car, ("DontCare", [100, 10, 80, 80])],
        },
    )
    assert folder.counts() == {("crowd.jpg", "car"): "1", ("ignored.jpg", "car"): "1"}
    questions = folder.questions()
    [count] = [q for q in questions if q.task == "count" and "ignored" in q.image]
    assert count.question.endswith("Leave out anything in {<100><10><180><90>}.")
    assert not any("dont" in (q.question + q.answer).lower() for q in questions)
    assert not any(q.answer == "no" and q.type == "presence" for q in questions)


def test_visdrone_drops_what_its_benchmark_does_not_score(folder):
    folder.image("images/a.jpg")
    rows = ["20,10,40,20,1,4,0,0,", "100,0,100,100,0,0,0,0", "120,10,9,9,1,4,0,0", "5,50,9,9,0,11,0,0"]
    folder.text("annotations/a.txt", "\n".join(rows))
    [annotation] = folder.read().annotations
    assert folder.objects() == {"a.jpg": [CAR]}
    assert len(annotation.ignored) == 2


def test_the_fuller_of_two_formats_is_used_and_named(folder):
    folder.coco("all.json", {"a.jpg": [("car", [20, 10, 40, 20])], "b.jpg": []})
    folder.text("xml/a.xml", voc(("car", 1, 1, 9, 9)))
    assert folder.objects() == {"a.jpg": [CAR], "b.jpg": []}
    assert "using the fuller, coco" in folder.read().log.notes[0]
    assert folder.objects(format="VOC") == {"a.jpg": [("car", 1, 1, 9, 9)]}


def test_labels_are_never_matched_to_a_namesake_in_another_split(folder):
    folder.image("images/train/1.jpg")
    folder.image("images/val/1.jpg")
    folder.image("images/val/2.jpg")
    for name, number in (("train/1", 0), ("val/1", 1), ("train/2", 0)):
        folder.text(f"labels/{name}.txt", f"{number} 0.5 0.5 0.1 0.1")
    collection = folder.read(classes="car,bus")
    assert [(a.split, a.objects[0].label) for a in collection.annotations] == [
        ("train", "car"),
        ("val", "bus"),
    ]
    assert len(collection.log.missing_images) == 1


def test_boxes_follow_a_resized_image_and_are_refused_on_a_turned_one(folder):
    folder.image("half.jpg", (100, 50))
    folder.image("turned.jpg", (100, 200))
    for stem in ("half", "turned"):
        folder.text(f"{stem}.xml", voc(CAR))
    assert folder.objects() == {"half.jpg": [("car", 10, 5, 30, 15)]}
    assert "100 x 200 upright" in folder.read().log.skipped[0].reason


def test_au_air_gives_its_altitude_in_metres(folder):
    folder.image("images/f.jpg")
    box = {"top": 10, "left": 20, "height": 20, "width": 40, "class": 1}
    frames = [{"image_name": "f.jpg", "altitude": 19921.6, "bbox": [box]}]
    folder.text("annotations.json", {"categories": ["Human", "Car"], "annotations": frames})
    assert folder.objects() == {"f.jpg": [CAR]}
    altitudes = {q.type: q.answer for q in folder.questions("vqa") if "altitude" in q.type}
    assert altitudes == {"altitude_class": "low", "altitude_integer": "20", "altitude_decimal": "19.9"}


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "coco"])
def test_the_wrong_format_gives_one_line(folder, name):
    folder.coco("labels.json", {"a.jpg": [("car", [20, 10, 40, 20])]})
    folder.text("classes.txt", "car")
    with suppress(LookdownError):
        assert set(folder.read(format=name).formats["survey"]) == {name}
