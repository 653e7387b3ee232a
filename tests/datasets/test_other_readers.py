from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lookdown import LookdownError
from lookdown.core.boxes import Box


def asked(folder, **options):
    return [(Path(q.image).name, q.question, q.answer) for q in folder.questions(**options)]


def frames(folder, pattern, numbers):
    for number in numbers:
        folder.image(pattern.format(number))


def test_mot_is_sampled_counts_from_one_and_ignores_flagged_rows(folder):
    frames(folder, "drive/img1/{:06}.jpg", range(1, 6))
    rows = [f"{frame},1,21,11,40,20,1,3,1\n{frame},2,100,50,9,9,0,1,1\n" for frame in range(1, 6)]
    folder.text("drive/gt/gt.txt", "".join(rows))
    folder.text("drive/det/det.txt", "1,-1,5,5,9,9,0.9,-1,-1,-1\n")
    assert folder.objects(every=2) == {f"00000{n}.jpg": [("car", 20, 10, 60, 30)] for n in (1, 3, 5)}
    log = folder.read(every=2).log
    assert (log.unlabelled_images, log.skipped) == ([], [])
    folder.text("drive/gt/labels.txt", "sheep\ngoat\ncow\n")
    assert folder.objects()["000001.jpg"][0][0] == "cow"


def test_visdrone_tracks_have_visdrones_classes(folder):
    frames(folder, "sequences/uav1_v/{:07}.jpg", [1])
    folder.text("annotations/uav1_v.txt", "1,0,20,10,40,20,1,9,0,0\n")
    assert folder.objects() == {"0000001.jpg": [("bus", 20, 10, 60, 30)]}


def test_uavdt_has_classes_ignored_areas_conditions_and_splits(folder):
    frames(folder, "frames/M0101/img{:06}.jpg", [1, 2])
    folder.text("GT/M0101_gt_whole.txt", "1,1,20,10,40,20,2,1,3\n1,2,150,10,9,9,1,1,1\n")
    folder.text("GT/M0101_gt.txt", "1,1,20,10,40,20,1,1,-1\n")
    folder.text("GT/M0101_gt_ignore.txt", "1,1,100,0,100,100,1,-1,-1\n")
    folder.text("M_attr/test/M0101_attr.txt", "0,1,0,0,0,1,1,0,0,0")
    [found] = folder.read().annotations
    assert ([o.label for o in found.objects], found.ignored) == (["bus"], [Box(100, 0, 200, 100)])
    assert (found.lighting, found.altitude_band, found.split) == ("night", "high", "test")


def test_uav123_skips_hidden_targets_starts_parts_where_told_and_is_never_counted(folder):
    frames(folder, "data_seq/bird1/{:06}.jpg", range(1, 6))
    folder.text("anno/bird1_1.txt", "21,11,40,20\nNaN,NaN,NaN,NaN\n")
    folder.text("anno/bird1_2.txt", "31,11,40,20\n")
    assert folder.objects(every=1) == {"000001.jpg": [("bird", 20, 10, 60, 30)]}
    assert "configSeqs.m" in folder.read().log.skipped[0].reason
    folder.text("configSeqs.m", "struct('name','bird1_2','path','x','startFrame',5,'endFrame',5)")
    assert folder.objects(every=1)["000005.jpg"] == [("bird", 30, 10, 70, 30)]
    assert {q.task for q in folder.questions()} == {"region_classification", "region_vqa"}


COLOURS = np.array([(0, 0, 0), (10, 20, 200), (90, 90, 90)], np.uint8)


@pytest.mark.parametrize(
    ("mode", "legend", "content"),
    [
        ("L", "classes.txt", "background\nwater\nroad\n"),
        ("P", "classes.json", {"water": 1, "road": 2}),
        ("P", "palette.json", {"water": "#0A14C8", "road": [90, 90, 90]}),
        ("RGB", "class_dict.csv", "name;r;g;b\nwater;10;20;200\nroad;90;90;90\n"),
        ("RGB", "class_dict.csv", "Legend\nBlue,Name,Green,Red,Note\n200.0,water,20,10,x\n90,road,90,90,x\n"),
        ("RGB", "labelmap.txt", "# label:color_rgb:parts:actions\nwater:10,20,200::\nroad:90,90,90::\n"),
    ],
)
def test_masks_by_index_or_colour_give_the_same_areas(folder, mode, legend, content):
    folder.image("images/a.jpg")
    indices = np.zeros((100, 200), np.uint8)
    indices[:50], indices[50:60] = 1, 2
    mask = Image.fromarray(COLOURS[indices] if mode == "RGB" else indices)
    if mode == "P":
        mask.putpalette(COLOURS.tobytes())
    mask.save(folder.image("masks/a.png"))
    folder.text(legend, content)
    assert folder.read().annotations[0].areas == {"road": 0.1, "water": 0.5}
    questions = {q.type: q for q in folder.questions()}
    assert "count" not in questions
    assert questions["detailed_classification"].answer == "road, water"
    text = questions["comparison"].question
    assert (questions["comparison"].answer == "yes") == (text.index("water") < text.index("road"))


def test_a_palette_that_does_not_fit_the_masks_is_refused(folder):
    folder.image("images/a.jpg")
    folder.image("masks/a.png")
    folder.text("palette.json", {"water": "#0000ff"})
    with pytest.raises(LookdownError, match=r"masks/a\.png: 100% of its pixels match no class"):
        folder.read()


def test_class_folders_with_captions(folder):
    for name in ("train/Forest/a.jpg", "train/parking_lot/b.jpg", "test/Forest/c.jpg"):
        folder.image(name)
    images = [
        {"filename": name, "sentences": [{"raw": "Trees."}, {"raw": "A wood."}]}
        for name in ("a.jpg", "c.jpg")
    ]
    folder.text("dataset.json", {"images": images})
    assert [q.answer for q in folder.questions("classification")] == ["forest", "parking lot", "forest"]
    captions = folder.questions("caption")
    assert [(Path(q.image).name, q.answer) for q in captions] == [
        ("a.jpg", "Trees."),
        ("a.jpg", "A wood."),
        ("c.jpg", "Trees."),
    ]
    assert captions[-1].references == ("Trees.", "A wood.")


def test_folders_of_flights_are_not_classes(folder):
    folder.image("flight1/a.jpg")
    folder.image("flight2/b.jpg")
    with pytest.raises(LookdownError, match="no labels"):
        folder.read()


def test_referring_expressions_with_one_several_and_no_targets(folder):
    folder.image("a.jpg")
    texts = ["The red truck by the gate.", "The black and white cars.", "The boats."]
    images = [{"id": n, "file_name": "a.jpg", "caption": text} for n, text in enumerate(texts)]
    labels = [(0, [20, 10, 40, 20]), (1, [70, 10, 9, 9]), (1, [90, 10, 9, 9]), (2, [0, 0, 0, 0])]
    records = [{"image_id": n, "category_id": "6", "bbox": box, "empty": n == 2} for n, box in labels]
    folder.text("refs.json", {"images": images, "annotations": records, "categories": []})
    assert sorted((q.task, q.answer) for q in folder.questions()) == [
        ("detection", "none"),
        ("detection", "{<70><10><79><19>}{<90><10><99><19>}"),
        ("grounding", "{<20><10><60><30>}"),
        ("region_caption", "The red truck by the gate"),
        ("region_vqa", "red"),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "q.jsonl",
            '\ufeff{"img":"images\\\\a.png","question":"How many, roughly?","answer":3}\r\n\r\n',
        ),
        ("q.csv", 'image,question,answer\nimages/a.png,"How many, roughly?",3\n'),
        (
            "Q.CSV",
            "Survey;;\r\n\r\nImage ;Question;ANSWER\r\nC:\\me\\images\\A.PNG;How many, roughly?;3\r\n;;",
        ),
        ("q.tsv", "answer\tfile name\tquestion\n3\ta\tHow many, roughly?\n"),
        (
            "q.json",
            {
                "0": {
                    "Image_ID": "a.png",
                    "Question": "How many, roughly?",
                    "Ground_Truth": 3,
                    "Question_Type": "x",
                }
            },
        ),
        ("rsivqa.txt", "a:How many, roughly?3\n"),
        ("text/a.txt", "How many, roughly\uff1f\r\n3\r\n"),
    ],
)
def test_every_question_format_gives_the_same_question(folder, name, content):
    folder.image("images/a.png")
    folder.text(name, content)
    assert asked(folder) == [("a.png", "How many, roughly?", "3")]


def test_broken_question_records_are_named_by_line(folder):
    folder.image("a.png")
    folder.text(
        "q.csv", 'image,question,answer\na.png,"Two\nlines?",yes\na.png,Why?,\na.png,Is it, or not?,no\n'
    )
    assert [(problem.where, problem.reason[:17]) for problem in folder.read().log.skipped] == [
        ("line 4", "answer is missing"),
        ("line 5", "4 cells under 3 c"),
    ]


@pytest.mark.parametrize(("prefix", "count"), [("LR", "between 10 and 100"), ("USGS", "57")])
def test_rsvqa_bins_counts_only_at_low_resolution(folder, prefix, count):
    folder.image("Data/7.tif")
    folder.image("Data/7.png")
    questions = [
        {"id": n, "img_id": 7, "type": kind, "question": "?", "answers_ids": [n], "active": True}
        for n, kind in ((4, "count"), (5, "area"))
    ]
    answers = [{"id": n, "answer": text, "active": True} for n, text in ((4, "57"), (5, "10m2"))]
    stub = {"id": 0, "active": False}
    folder.text(f"{prefix}_split_val_questions.json", {"questions": [stub, *questions]})
    folder.text(f"{prefix}_split_val_answers.json", {"answers": [stub, *answers]})
    assert [(q.question_id, q.answer) for q in folder.questions()] == [
        (4, count),
        (5, "between 0m2 and 10m2"),
    ]
    assert folder.read().annotations[0].split == "val"
    assert (list(folder.splits()), folder.read().log.unlabelled_images) == (["7.tif"], [])


def test_vrsbench_boxes_are_hundredths(folder):
    folder.image("Images_val/a.png")
    record = {
        "image_id": "a.png",
        "question": "The ship",
        "ground_truth": "{<10><10><30><30>}",
        "type": "ref",
    }
    folder.text("VRSBench_EVAL_referring.json", [record])
    [question] = folder.questions()
    assert (question.task, question.answer, question.boxes) == (
        "grounding",
        "{<20><10><60><30>}",
        [(20, 10, 60, 30)],
    )


def test_llava_takes_any_tag_and_never_guesses_a_scale(folder):
    folder.image("ERA/train/Fire/a.jpg")
    turns = ["<image>\n[img_cls] What is it?", "fire", "[odd] Is {<100><100><300><300>} hot?", "yes"]
    conversations = [{"from": ("human", "gpt")[n % 2], "value": text} for n, text in enumerate(turns)]
    elsewhere = {"image": "UAV123/car1/a.jpg", "conversations": conversations[:2]}
    folder.text(
        "UAVIT.json",
        [{"id": "x", "image": "ERA/train/Fire/a.jpg", "conversations": conversations}, elsewhere],
    )
    with pytest.raises(LookdownError, match="--source-box-scale"):
        folder.read()
    assert [(q.task, q.question) for q in folder.questions(source_box_scale="thousandths")] == [
        ("classification", "What is it?"),
        ("region_vqa", "Is {<20><10><60><30>} hot?"),
    ]


def test_conditions_come_from_a_name_pattern(folder):
    folder.coco("labels.json", {"1_80_30_fog_7.jpg": [("car", [1, 1, 9, 9])]})
    [found] = folder.read(name_pattern="{lighting:0=day,1=night}_{altitude}_{angle}_{weather}_*").annotations
    assert (found.lighting, found.altitude, found.weather) == ("night", 80, "fog")
    with pytest.raises(LookdownError, match="lighting is the code 1"):
        folder.read(name_pattern="{lighting}_*")
    with pytest.raises(LookdownError, match="fits no image"):
        folder.read(name_pattern="DJI-{altitude}")


def test_altitude_comes_from_the_photo(folder):
    xmp = b'<x:xmpmeta xmlns:x="x" xmlns:d="d"><d:Description d:RelativeAltitude="+35.98"/></x:xmpmeta>'
    folder.image("a.jpg", xmp=xmp)
    folder.text("a.txt", "0 0.5 0.5 0.1 0.1")
    assert folder.read().annotations[0].altitude == 35.98


def test_accents_match_however_they_are_stored(folder):
    folder.image("cafe\u0301.jpg")
    folder.text("caf\u00e9.txt", "1 0.5 0.5 0.1 0.1\n0 0.1 0.1 0.1 0.1")
    folder.text("classes.txt", "2 wheeler\nve\u0301lo\n")
    assert [found.label for found in folder.read().annotations[0].objects] == ["v\u00e9lo", "2 wheeler"]


def test_a_spreadsheet_error_is_a_broken_record_and_not_a_comment(folder):
    folder.image("a.jpg")
    folder.text("a.txt", "# by hand\n1,1,9,9,1,4,0,0\n#DIV/0!,1,9,9,1,4,0,0\n")
    assert [problem.where for problem in folder.read().log.skipped] == ["line 3"]


@pytest.mark.parametrize("broken", ["?,3,90,10,40,20,1,1,3", "1,3,1,100,10,40,20,1,1,3"])
def test_a_track_row_that_cannot_be_placed_spoils_the_counts(folder, broken):
    folder.image("M01/img000001.jpg")
    folder.text("M01_gt_whole.txt", f"frame,id,x,y\n1,1,20,10,40,20,1,1,1\n{broken}\n")
    folder.text("M01_attr.txt", "Attributes\n0,1,0,0,1,0,0,1,0,0\n")
    [frame] = folder.read().annotations
    assert ([found.label for found in frame.objects], frame.uncounted, frame.lighting) == (
        ["car"],
        ("*",),
        "night",
    )
