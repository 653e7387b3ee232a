"""Which names go with which label files, and what data.yaml says of splits and empty images."""

import pytest

from lookdown import LookdownError

ROW = "0 0.2 0.2 0.2 0.2\n"


def labelled(folder, *stems, under=""):
    for stem in stems:
        folder.image(f"{under}images/{stem}.jpg")
        folder.text(f"{under}labels/{stem}.txt", ROW)


def classes(folder):
    return {image: [label for label, *_ in objects] for image, objects in folder.objects().items()}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("day1/data.yaml", "day2/classes.txt"),
        ("data.yaml", "day2/labels/classes.txt"),
        ("day1/meta/data.yaml", "day2/meta/obj.names"),
        ("day1/data.yaml", "day2/_darknet.labels"),
    ],
)
def test_each_folder_has_its_own_classes(folder, first, second):
    labelled(folder, "a", under="day1/")
    labelled(folder, "b", under="day2/")
    folder.text(first, "names: [car]")
    folder.text(second, "person\n")
    assert folder.counts(split=(1, 0, 0)) == {("a.jpg", "car"): "1", ("b.jpg", "person"): "1"}


def test_names_are_lent_to_another_split_but_not_to_another_day(folder):
    labelled(folder, "train/a", "val/b", under="day1/")
    labelled(folder, "c", under="day2/")
    folder.text("day1/labels/train/classes.txt", "car")
    assert classes(folder) == {"a.jpg": ["car"], "b.jpg": ["car"], "c.jpg": ["class 0 object"]}


def test_two_configs_in_one_folder_each_name_their_own_images(folder):
    for name, stem in (("car", "a"), ("person", "b")):
        labelled(folder, stem, under=f"set-{stem}/")
        folder.text(f"{name}.yaml", f"path: /home/me/set-{stem}\ntrain: images\nnames: [{name}]")
    assert classes(folder) == {"a.jpg": ["car"], "b.jpg": ["person"]}


def test_two_lists_of_names_that_differ_are_reported(folder):
    labelled(folder, "a")
    folder.text("data.yaml", "names: [car]")
    folder.text("classes.txt", "person")
    assert "survey/data.yaml and survey/classes.txt name the classes differently" in folder.said()
    folder.text("data.yaml", "")
    folder.text("classes.txt", "0 car\n0 person")
    with pytest.raises(LookdownError, match="0 stands for both car and person"):
        folder.read()


@pytest.mark.parametrize(
    ("names", "first"),
    [
        ("20 ft container\n40 ft container", "20 ft container"),
        ("1 storey house\n2 storey house", "1 storey house"),
        ("1 storey house\n20 ft container", "1 storey house"),
        ("2 wheeler", "2 wheeler"),
        ("737 jet\n747 jumbo", "737 jet"),
        ("1 bus\n0 20 ft container", "20 ft container"),
    ],
)
def test_a_name_may_start_with_a_number(folder, names, first):
    labelled(folder, "a")
    folder.text("classes.txt", names)
    assert classes(folder) == {"a.jpg": [first]}


@pytest.mark.parametrize(
    ("train", "val", "line"),
    [
        ("autosplit_train.txt", "autosplit_val.txt", "./images/{}.jpg\n"),
        ("lists/fold 1.txt", "lists/test.txt", "C:\\data\\set\\images\\{}.jpg\r\n"),
    ],
)
def test_lists_in_the_config_decide_the_splits(folder, train, val, line):
    labelled(folder, *"abcde")
    folder.text("data.yaml", f"path: ../datasets/set\ntrain: {train}\nval: [{val}]\nnames: [car]")
    folder.text(train, "".join(map(line.format, "ace")))
    folder.text(val, "".join(map(line.format, "bd")))
    assert list(folder.splits().values()) == ["train", "val", "train", "val", "train"]


def test_folders_in_the_config_hold_their_subfolders(folder):
    labelled(folder, "north/a", under="one/")
    labelled(folder, "south/b", under="two/")
    folder.text("data.yaml", "train: ../one/images\nval: ../two/images\nnames: [car]")
    assert folder.splits() == {"a.jpg": "train", "b.jpg": "val"}


def test_an_image_with_no_label_file_is_background_unless_its_split_has_no_labels(folder):
    labelled(folder, "train/a")
    for name in ("train/empty.jpg", "test/unknown.jpg", "spare/other.jpg"):
        folder.image(f"images/{name}")
    folder.text("classes.txt", "car")
    assert folder.counts() == {("a.jpg", "car"): "1"}
    folder.text("data.yaml", "train: images/train\ntest: images/test\nnames: [car]")
    assert folder.counts() == {("a.jpg", "car"): "1", ("empty.jpg", "car"): "0"}
    assert len(folder.read().log.unlabelled_images) == 2


def test_boxes_and_outlines_in_one_file(folder):
    folder.image("a.jpg")
    folder.text("a.txt", ROW + "0 0.5 0.5 0.6 0.5 0.6 0.7\n0 0.7 0.1 0.9 0.1 0.9 0.3 0.8 0.4 0.7 0.3\n")
    boxes = [(20, 10, 60, 30), (100, 50, 120, 70), (140, 10, 180, 40)]
    assert folder.objects(classes="car") == {"a.jpg": [("car", *box) for box in boxes]}


@pytest.mark.parametrize("test", ["test/images", "images/held"])
def test_a_test_split_that_is_missing_or_is_val_takes_nothing(folder, test):
    labelled(folder, "fit/a", "held/b")
    folder.text("data.yaml", f"train: images/fit\nval: images/held\ntest: {test}\nnames: [car]")
    assert folder.splits() == {"a.jpg": "train", "b.jpg": "val"}
