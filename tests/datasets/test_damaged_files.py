"""Whatever is wrong with one file, a build goes on or stops with one line."""

import json

import pytest
from damage import spoilt
from doubles import scene, write_raster
from hypothesis import given, settings
from hypothesis import strategies as st

from lookdown import LookdownError
from lookdown.datasets.generation import generate
from lookdown.datasets.options import Options
from lookdown.datasets.output import json_lines

IMAGE = {"id": 1, "file_name": "1.jpg", "width": 200, "height": 100}
LABEL = {"image_id": 1, "category_id": 1, "bbox": [20, 10, 40, 20], "iscrowd": 0}
COCO = {"images": [IMAGE], "annotations": [LABEL], "categories": [{"id": 1, "name": "car"}]}
ASKED = {"image": "1.jpg", "question": "Where is the car?", "answer": "{<1><2><30><40>}", "question_id": 3}
DETAILS = {"box_scale": "hundredths", "width": 200, "height": 100, "altitude": 30, "split": "test"}
DETAILS |= {
    "task": "grounding",
    "type": "a",
    "choices": ["a"],
    "region": [1, 2, 9, 9],
    "ignored": [[1, 2, 9, 9]],
}
TURNS = [{"from": "human", "value": "<image>\nIs it wet?"}, {"from": "gpt", "value": "no"}]
RING = [[500_001, 5_999_999], [500_005, 5_999_999], [500_005, 5_999_995], [500_001, 5_999_999]]
RSVQA_QUESTION = {
    "id": 0,
    "active": True,
    "img_id": 1,
    "type": "count",
    "question": "Roads?",
    "answers_ids": [0],
}

SOURCES = {
    "coco": {"a.json": COCO | {"images": [IMAGE | {"altitude": 30, "split": "val", "video_id": 1}]}},
    "refdrone": {"a.json": COCO | {"images": [IMAGE | {"caption": "the red car"}]}},
    "coco-captions": {"a.json": COCO | {"annotations": [{"image_id": 1, "caption": "A road."}]}},
    "au-air": {
        "a.json": {
            "categories": ["car"],
            "annotations": [
                {
                    "image_name": "1.jpg",
                    "altitude": 20_000,
                    "bbox": [{"top": 1, "left": 2, "height": 30, "width": 40, "class": 0}],
                }
            ],
        }
    },
    "geojson": {
        "cars.geojson": {
            "type": "FeatureCollection",
            "crs": {"properties": {"name": "EPSG:32633"}},
            "features": [
                {"properties": {"class": "car"}, "geometry": {"type": "Polygon", "coordinates": [RING]}},
                {"properties": {"class": "car"}, "geometry": {"type": "Point", "coordinates": RING[0]}},
            ],
        }
    },
    "voc": {
        "1.xml": "<annotation><size><width>200</width><height>100</height></size><object>"
        "<name>car</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax></bndbox>"
        "</object></annotation>"
    },
    "labelme": {
        "1.json": {
            "imagePath": "1.jpg",
            "imageWidth": 200,
            "imageHeight": 100,
            "flags": {"wet": True},
            "shapes": [{"label": "car", "points": [[1, 2], [30, 40]], "shape_type": "circle", "group_id": 1}],
        }
    },
    "label-studio": {
        "a.json": [
            {
                "data": {"image": "1.jpg"},
                "annotations": [
                    {
                        "result": [
                            {
                                "id": "a",
                                "original_width": 200,
                                "original_height": 100,
                                "value": {
                                    "x": 9,
                                    "y": 9,
                                    "width": 9,
                                    "height": 9,
                                    "rotation": 5,
                                    "rectanglelabels": ["car"],
                                },
                            }
                        ]
                    }
                ],
            }
        ]
    },
    "cvat": {
        "a.xml": '<annotations><image name="1.jpg" width="200" height="100">'
        '<box label="car" xtl="1" ytl="2" xbr="30" ybr="40" rotation="5"/>'
        '<polygon label="bus" points="50,1;60,1;60,9"/></image></annotations>'
    },
    "box-csv": {"a.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n1.jpg,200,100,car,1,2,30,40\n"},
    "yolo": {"1.txt": "0 0.5 0.5 0.2 0.2\n", "data.yaml": "train: M01\nnames: {0: car}\n"},
    "dota": {"1.txt": "gsd:0.2\n20 10 60 10 60 30 20 30 car 0\n"},
    "visdrone": {"1.txt": "20,10,40,20,1,4,0,0\n100,10,40,20,0,0,0,0\n"},
    "mot": {"M01/gt/gt.txt": "1,1,20,10,40,20,1,1,1\n", "M01/gt/labels.txt": "1 car\n"},
    "uavdt": {
        "M01_gt_whole.txt": "1,1,20,10,40,20,1,1,1\n",
        "M01_gt_ignore.txt": "1,1,100,10,40,20,1,-1,-1\n",
        "M01_attr.txt": "1,0,0,0,1,0,0,1,0,0\n",
    },
    "uav123": {"M01.txt": "20,10,40,20\n"},
    "rsvqa": {
        "LR_test_questions.json": {"questions": [RSVQA_QUESTION]},
        "LR_test_answers.json": {"answers": [{"id": 0, "active": True, "answer": "12"}]},
    },
    "jsonl": {"a.jsonl": ASKED | DETAILS},
    "csv": {"a.csv": "image,question,answer,question_id,altitude\n1.jpg,Wet?,no,4,30\n"},
    "llava": {"a.json": [{"image": "1.jpg", "conversations": TURNS}]},
    "captions": {"a.json": {"images": [{"filename": "1.jpg", "sentences": [{"raw": "A road."}]}]}},
    "crsvqa": {"1.txt": "How many cars?\n3\n"},
    "rsivqa": {"all.txt": "1.jpg:How many cars?3\n"},
    "masks": {
        "palette.json": {
            "classes": [{"name": "roof", "color": "#ff0000"}, {"name": "land", "rgb": [90, 110, 80]}]
        }
    },
}


def write_source(folder, kind):
    if kind == "geojson":
        folder.root.mkdir()
        write_raster(folder.root / "site.tif", scene((200, 100)))
    else:
        folder.image("M01/1.jpg")
    if kind == "masks":
        scene((200, 100), red=[(0, 0, 50, 50)]).save(folder.image("masks/1.png"))
    for name, content in SOURCES[kind].items():
        folder.text(name, content)


def records_of(folder):
    collection = folder.read()
    for annotation, questions in generate(collection, Options(), folder.root):
        for found in annotation.objects:
            assert 0 <= found.x1 <= found.x2 <= 200 and 0 <= found.y1 <= found.y2 <= 100
        yield from map(json.loads, json_lines(questions).splitlines())


@pytest.mark.parametrize("kind", SOURCES)
def test_a_damaged_file_gives_sound_records_or_one_line(folder, kind):
    write_source(folder, kind)
    assert folder.read().formats == {"survey": [kind]}
    assert list(records_of(folder)) and not folder.read().log.skipped

    @settings(max_examples=60)
    @given(st.one_of(st.tuples(st.just(name), spoilt(content)) for name, content in SOURCES[kind].items()))
    def check(damage):
        name, content = damage
        (folder.root / name).write_bytes(content)
        try:
            for record in records_of(folder):
                assert record["question"].strip() and record["answer"].strip() and None not in record.values()
        except LookdownError as error:
            assert "\n" not in str(error) and "survey" in str(error)
        finally:
            folder.text(name, SOURCES[kind][name])

    check()
