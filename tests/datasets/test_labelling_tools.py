"""Exports of LabelMe, CVAT, Label Studio and Roboflow, about images of 200 x 100 pixels."""

import pytest

from lookdown import LookdownError


def labelme(folder, stem, *shapes, **more):
    folder.image(f"{stem}.jpg")
    keys = ("label", "shape_type", "points", "group_id")
    content = {
        "shapes": [dict(zip(keys, shape, strict=False)) for shape in shapes],
        "imagePath": "..\\old.jpg",
    }
    folder.text(f"{stem}.json", content | {"imageWidth": 200, "imageHeight": 100, "imageData": None} | more)


def test_labelme_shapes_in_folders_that_are_not_classes(folder):
    labelme(
        folder,
        "north/a",
        ("car", "rectangle", [[60, 30], [20, 10]]),
        ("tank", "circle", [[100, 50], [103, 54]]),
        ("roof", "polygon", [[120, 10], [130, 10], [130, 20]], 1),
        ("roof", "polygon", [[140, 10], [150, 10], [150, 30]], 1),
        ("tree", "point", [[5, 6]]),
    )
    labelme(folder, "south/b")
    found = [
        ("car", 20, 10, 60, 30),
        ("tank", 95, 45, 105, 55),
        ("roof", 120, 10, 150, 30),
        ("tree", 5, 6, 5, 6),
    ]
    assert folder.objects() == {"a.jpg": found, "b.jpg": []}
    assert folder.read().formats == {"survey": ["labelme"]}


def test_a_tag_is_the_class_where_no_shape_was_drawn(folder):
    labelme(folder, "a", flags={"forest": True, "lake": False})
    assert [question.answer for question in folder.questions()] == ["forest"]


def test_labels_in_an_unknown_format_do_not_give_way_to_folder_names(folder):
    folder.image("north/a.jpg")
    folder.image("south/b.jpg")
    folder.text("about.json", {"pilot": "Ann", "coordinates": [10, 60]})
    folder.text("notes.txt", "a.jpg has control points")
    assert folder.read().formats == {"survey": ["folders"]}
    folder.text("north/a.json", {"objects": [{"title": "car", "points": [[1, 1], [9, 9]]}]})
    with pytest.raises(LookdownError, match=r"a\.json: it seems to mark objects.*--format folders"):
        folder.read()


def test_cvat_for_images(folder):
    folder.image("images/Train/a.jpg")
    folder.image("images/Validation/a.jpg")
    folder.text(
        "annotations.xml",
        """<annotations><meta><task><labels><label><name>car</name></label></labels></task></meta>
        <image name="a.jpg" subset="Train" width="200" height="100">
          <box label="car" xtl="20" ytl="40" xbr="60" ybr="60" rotation="90.00"/>
          <polygon label="roof" points="120,10;130,10;130,20"/><points label="tree" points="5,6;7,8"/>
          <ellipse label="tank" cx="100" cy="50" rx="10" ry="5"/><tag label="sharp"/>
          <mask label="pond" rle="0, 100" left="150" top="70" width="10" height="10"/>
        </image><image name="a.jpg" subset="Validation" width="200" height="100"/></annotations>""",
    )
    train, val = folder.read().annotations
    assert (train.split, val.split, val.objects, val.exhaustive) == ("train", "val", [], True)
    assert [(found.label, *found.box) for found in train.objects] == [
        ("car", 30, 30, 50, 70),
        ("roof", 120, 10, 130, 20),
        ("tree", 5, 6, 5, 6),
        ("tree", 7, 8, 7, 8),
        ("tank", 90, 45, 110, 55),
        ("pond", 150, 70, 160, 80),
    ]


def test_a_cut_off_cvat_file_is_named(folder):
    folder.image("a.jpg")
    folder.text("annotations.xml", "<annotations><image")
    with pytest.raises(LookdownError, match=r"annotations\.xml: not valid XML"):
        folder.read()


def test_cvat_for_video(folder):
    boxes = ""
    for frame in range(3):
        folder.image(f"images/frame_{frame:06}.PNG")
        boxes += f'<box frame="{frame}" outside="{frame // 2}" xtl="{frame}" ytl="1" xbr="9" ybr="9"/>'
    folder.text("annotations.xml", f'<annotations><track id="0" label="car">{boxes}</track></annotations>')
    assert folder.objects(every=1) == {f"frame_00000{n}.PNG": [("car", n, 1, 9, 9)] for n in (0, 1)}


SIZE = {"original_width": 200, "original_height": 100}
REGIONS = [
    {"x": 30, "y": 10, "width": 20, "height": 20, "rotation": 90, "rectanglelabels": ["Car"]},
    {"points": [[60, 10], [65, 10], [65, 20]], "polygonlabels": ["Roof"]},
    {"x": 5, "y": 6, "width": 0.3, "keypointlabels": ["Tree"]},
]


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize(
    "url",
    [
        "/data/upload/3/0a1b2c3d-a b.jpg",
        "/data/local-files/?d=set/images/a%20b.jpg",
        "s3://bucket/a b.jpg?v=1",
    ],
)
def test_label_studio(folder, short, url):
    folder.image("images/a b.jpg")
    task = {"data": {"image": url}, "annotations": [{"result": [SIZE | {"value": one} for one in REGIONS]}]}
    folder.text("export.json", [{"image": url, "label": [SIZE | one for one in REGIONS]} if short else task])
    found = [("car", 40, 10, 60, 50), ("roof", 120, 10, 130, 20), ("tree", 10, 6, 10, 6)]
    assert folder.objects() == {"a b.jpg": found}


def test_label_studio_counts_only_what_people_finished(folder):
    car = {"result": [SIZE | {"value": REGIONS[0]}]}
    box = {"x": 1, "y": 1, "width": 5, "height": 5}
    apart = {"result": [{"id": "x", "value": box}, {"id": "x", "value": box | {"labels": ["Car"]}}]}
    skipped = {"result": [], "was_cancelled": True}
    answers = {
        "two": [car, car],
        "apart": [apart],
        "empty": [{"result": []}],
        "skipped": [skipped],
        "new": [],
    }
    tasks = [
        {"data": {"photo": folder.image(f"{name}.jpg").name}, "annotations": done, "predictions": [car]}
        for name, done in answers.items()
    ]
    folder.text("export.json", tasks)
    assert {image: len(found) for image, found in folder.objects().items()} == {
        "two.jpg": 1,
        "apart.jpg": 1,
        "empty.jpg": 0,
    }


@pytest.mark.parametrize(
    "table",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\n\na.jpg,200,100,car,20,10,60,30\nb.jpg,200,100,,,,,\n",
        "a.jpg,20,10,60,30,car,\nb.jpg,,,,,\n",
        "Boxes\nImage Path;XMin;YMin;XMax;YMax;Label\na.jpg;0,1;0,1;0,3;0,3;car\nb.jpg\n",
    ],
)
def test_tables_of_boxes(folder, table):
    folder.image("valid/a.jpg")
    folder.image("valid/b.jpg")
    folder.text("valid/_annotations.csv", table)
    assert folder.objects() == {"a.jpg": [("car", 20, 10, 60, 30)], "b.jpg": []}
    assert set(folder.splits().values()) == {"val"}


@pytest.mark.parametrize("row", ["a.jpg,1,1,x,9,car", "a.jpg,1,100,1,9,9,car", ",1,1,9,9,car"])
def test_a_broken_row_spoils_the_count(folder, row):
    folder.image("a.jpg")
    folder.text("boxes.csv", f"a.jpg,20,10,60,30,car\n{row}\n")
    assert folder.counts() == {}
    assert "line 2" in folder.said()


@pytest.mark.parametrize("name", ["q.csv", "q.txt"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_a_table_in_utf_16_is_refused_for_that(folder, name, encoding):
    folder.image("a.jpg")
    path = folder.text(name, "image\tquestion\tanswer\na.jpg\tWet?\tno\n")
    folder.text("notes.txt", "Each row has an id, image, question, answer.\nThanks, Ann\n")
    assert (len(folder.questions()), folder.read().log.skipped) == (1, [])
    path.write_text(path.read_text(), encoding)
    with pytest.raises(LookdownError, match=f"{name}: not UTF-8 text"):
        folder.read()


def test_turned_boxes_in_coco_and_voc(folder):
    folder.coco("a.json", {"a.jpg": [("car", [60, 35, 80, 30], {"attributes": {"rotation": 90}})]})
    folder.image("b.jpg")
    folder.text(
        "b.xml",
        "<annotation><object><name>car</name><robndbox><cx>100</cx><cy>50</cy><w>80</w><h>30</h>"
        "<angle>1.5707963</angle></robndbox></object></annotation>",
    )
    assert folder.objects() == {name: [("car", 85, 10, 115, 90)] for name in ("a.jpg", "b.jpg")}
