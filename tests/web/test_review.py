import json
import shutil

import pytest
from doubles import scene
from web.parts import drag, on_screen, refusal

import lookdown
from lookdown import LookdownError
from lookdown.core.questions import Question
from lookdown.datasets.load import load_annotations, load_questions
from lookdown.web.reviews.checks import Case, Correction, Decision
from lookdown.web.reviews.reviewing import open_review

SIZE = (400, 300)
CARS = [(40, 100, 100, 130), (200, 200, 260, 230)]
COUNT, DETECTION = "count", "detection"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def dataset(tmp_path):
    """Two images, each with a count and a detection question about its two cars."""
    (source := tmp_path / "source").mkdir()
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "car"}]}
    for number, colour in enumerate(("red", "blue")):
        scene(SIZE, **{colour: CARS}).save(source / f"{colour}.png")
        coco["images"].append({"id": number, "file_name": f"{colour}.png"})
        coco["annotations"] += [
            {"image_id": number, "category_id": 1, "bbox": [*b[:2], 60, 30]} for b in CARS
        ]
    (source / "labels.json").write_text(json.dumps(coco))
    options = {"tasks": [COUNT, DETECTION], "split": (1, 0, 0), "box_scale": "hundredths", "export": "llava"}
    folder = lookdown.build(source, tmp_path / "data", **options).folder
    assert [one["task"] for one in lines(folder / "review.jsonl")] == [COUNT, COUNT, DETECTION, DETECTION]
    return folder


@pytest.fixture
def runs(tmp_path):
    records = [{"image": f"{n}.png", "question": "Describe it.", "answer": "Two cars."} for n in range(2)]
    for record in records:
        scene(SIZE, red=CARS).save(tmp_path / record["image"])
    text = "".join(
        json.dumps(one | {"task": "caption", "question_id": n}) + "\n" for n, one in enumerate(records)
    )
    (data := tmp_path / "captions.jsonl").write_text(text)
    for name, words in {"keen": "Two red cars", "dreamer": "A <b>whale</b>"}.items():
        said = (json.dumps({"question_id": n, "answer": f"{words} {n}"}) for n in range(2))
        (tmp_path / f"{name}.jsonl").write_text("\n".join(said))
        lookdown.eval(data, tmp_path / name, predictions=tmp_path / f"{name}.jsonl", name=name)
    return [tmp_path / "keen", tmp_path / "dreamer"]


@pytest.fixture
def review(host):
    return lambda *paths: host(lambda scratch: open_review(paths, None, None, 50).app(scratch, None))


@pytest.fixture
def expect():
    check = pytest.importorskip("playwright.sync_api").expect
    check.set_options(timeout=20_000)
    return check


def queue(client, name, **more):
    return [key for key, _ in client.get("/review/queue", params={"name": name} | more).json()]


def decide(client, key, name, verdict, **more):
    return client.post(f"/review/items/{key}", json={"name": name, "verdict": verdict} | more)


def sign_in(page, name, arbiter=False):
    page.fill("#name", name)
    if arbiter:
        page.check("#arbiter")
    page.get_by_role("button", name="Start").click()
    return page


def reach(page, position):
    """Waits until the record can be decided."""
    page.locator("#position", has_text=position).wait_for()
    page.locator("#item:not([aria-busy=true])").wait_for()


def press(page, position, key):
    reach(page, position)
    page.keyboard.press(key)


def figures_of(*paths, sample=50):
    return open_review(paths, None, None, sample).summary()


def key_for(client, task, name="A"):
    items = {
        key: client.get(f"/review/items/{key}", params={"name": name}).json() for key in queue(client, name)
    }
    return next((key, item) for key, item in items.items() if item["task"] == task)


def rebuild(dataset, change, tasks=(COUNT, DETECTION)):
    labels = dataset.with_name("source") / "labels.json"
    change(coco := json.loads(labels.read_text()))
    labels.write_text(json.dumps(coco))
    options = {"tasks": tasks, "split": (1, 0, 0), "box_scale": "hundredths", "overwrite": True}
    lookdown.build(labels.parent, dataset, **options)


def add_truck(coco):
    coco["categories"].append({"id": 2, "name": "truck"})
    coco["annotations"].append({"image_id": 0, "category_id": 2, "bbox": [300, 20, 80, 40]})


def drawn(page):
    """How many pixels of the boxes' colours are on screen: yellow, and green."""
    return page.evaluate("""async () => {
      await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
      const canvas = document.querySelector("#map canvas");
      if (!canvas) return [0, 0];
      const [all, map] = [canvas, document.querySelector("#map")].map((one) => one.getBoundingClientRect());
      const shown = [map.x - all.x, map.y - all.y, map.width, map.height];
      const { data } = canvas.getContext("2d").getImageData(...shown);
      const count = (red) => data.filter((v, n) => n % 4 === 0 && v === red && data[n + 1] > 200).length;
      return [count(255), count(77)];
    }""")


def test_two_reviewers_and_an_arbiter_correct_a_dataset(dataset, review, visit, expect):
    client, sample = review(dataset), lines(dataset / "review.jsonl")

    ana = sign_in(visit(client), "Ana")
    press(ana, "1 of 4", "r")
    press(ana, "2 of 4", "c")
    ana.keyboard.type("many\n")
    expect(ana.locator(".notice")).to_contain_text("whole number")
    ana.fill("#new-answer", "7")
    ana.click("#save")
    expect(ana.locator("#position")).to_have_text("3 of 4")
    assert len(lines(dataset / "decisions.jsonl")) == 2
    ana.reload()
    press(ana, "3 of 4", "c")
    ana.mouse.click(*on_screen(ana, SIZE, 70, 115))
    drag(ana, SIZE, (300, 60, 360, 90))
    ana.click("#save")
    press(ana, "4 of 4", "a")
    expect(ana.frame_locator("#report").locator(".tiles b").first).to_have_text("25.0%")

    ben = sign_in(visit(client), "Ben")
    press(ben, "1 of 4", "r")
    expect(ben.locator("#position")).to_have_text("2 of 4")
    assert "Ana" not in ben.inner_text("body")
    press(ben, "2 of 4", "a")
    expect(ben.locator("#outcome p").first).to_have_text("You accepted 1, corrected 0 and rejected 1.")
    assert "once you are done" in refusal(client.get("/report", params={"name": "Ben"}), 403)
    assert "summary" not in client.get("/review").json()

    cy = sign_in(visit(client), "Cy", arbiter=True)
    expect(cy.locator(".opinion p")).to_have_text(["Ana corrected it: 7", "Ben accepted it."])
    cy.get_by_role("button", name="Take this correction").click()
    expect(cy.locator("#finished")).to_be_visible()
    cy.click("#write")
    expect(cy.locator("#written")).to_contain_text("data-reviewed")

    written = load_questions(dataset.with_name("data-reviewed"))
    by_id = {question.question_id: question for question in written.questions}
    rejected, count, boxes, accepted = (by_id.get(one["question_id"]) for one in sample)
    assert (rejected, count.answer, accepted.answer) == (None, "7", sample[3]["answer"])
    assert [tuple(box) for box in boxes.boxes] == [CARS[1], pytest.approx((300, 60, 360, 90), abs=2)]
    assert boxes.answer == "{<50><67><65><77>}{<75><20><90><30>}"


def test_captions_are_rated_blind_and_plotted(runs, review, visit, expect):
    client = review(*runs)
    page, heard = visit(client), []
    page.on("response", lambda response: "/review" in response.url and heard.append(response))
    sign_in(page, "Ana")
    for number in range(1, 5):
        reach(page, f"{number} of 4")
        assert refusal(client.get("/report", params={"name": "Ana"}), 403)
        page.keyboard.type("ddd" if "<b>whale</b>" in page.inner_text(".caption") else "aba")
    expect(page.frame_locator("#report").locator("img")).to_have_count(3)
    assert heard and not any(name in response.text() for response in heard for name in ("keen", "dreamer"))
    reach(page, "4 of 4 decided")
    page.click("#previous")
    expect(page.locator("#saved")).to_have_text("Saved")
    page.keyboard.type("cdd" if "whale" in page.inner_text(".caption") else "cba")
    expect(page.locator("#saved")).to_have_text("Not saved yet")
    page.keyboard.press("Enter")
    reach(page, "4 of 4 decided")
    assert sum(len(lines(run / "ratings.jsonl")) for run in runs) == 5
    figures = lookdown.review(runs, write=True)["runs"]
    assert figures["keen"]["position"] == {"A": 0, "B": 2, "C": 0, "D": 0}
    assert figures["dreamer"]["hallucination"] == {"A": 0, "B": 0, "C": 0, "D": 2}
    assert "dreamer" in (runs[0] / "ratings.html").read_text()


def test_only_a_third_person_arbitrates_and_only_a_dispute(dataset, review):
    client = review(dataset)
    first, second, *rest = queue(client, "Ana")
    for key, name, verdict in (
        (first, "Ana", "accept"),
        (first, " ANA", "reject"),
        (second, "Ana", "accept"),
    ):
        decide(client, key, name, verdict)
    figures = figures_of(dataset)
    assert (figures["rejected"], figures["seen_twice"], figures["rejection_rate"]) == (1, 0, 50)
    decide(client, second, "Ben", "accept")
    assert decide(client, first, "Ben", "accept").json() is None
    figures = figures_of(dataset)
    assert (figures["settled"], figures["awaiting_arbiter"]) == (1, 1)
    assert queue(client, "Cy") == rest
    assert [queue(client, name, arbiter=True) for name in ("Ben", "Cy")] == [[], [first]]
    for key, name in ((first, "ben"), (second, "Cy")):
        assert refusal(decide(client, key, name, "reject", arbiter=True), 409)
    decide(client, first, "Cy", "reject", arbiter=True)
    for late in ("accept", "reject"):
        decide(client, first, "Di", late)
    assert figures_of(dataset)["rejected"] == 1
    decide(client, first, "Ben", "correct", answer="5")
    assert figures_of(dataset)["awaiting_arbiter"] == 1


def test_the_corrected_dataset_is_whole_and_the_original_untouched(dataset, review, tmp_path):
    client, before = review(dataset), (dataset / "train.jsonl").read_bytes()
    assert "nothing was changed" in refusal(
        decide(client, queue(client, "A")[0], "A", "correct", answer="2"), 400
    )
    output = tmp_path / "far" / "away"
    for rejected, key in enumerate(queue(client, "A")[:2], 1):  # the second write replaces the first
        decide(client, key, "A", "reject")
        assert lookdown.review(dataset, output, write=True)["rejected"] == rejected
    data = load_questions(output)
    assert [question.task for question in data.questions] == [DETECTION] * 2
    assert all(data.image_path(question).is_file() for question in data.questions)
    assert len(json.loads((output / "train.llava.json").read_text())) == len(load_annotations(output)) == 2
    assert (dataset / "train.jsonl").read_bytes() == before
    for taken in (dataset, shutil.copytree(dataset, tmp_path / "other")):
        with pytest.raises(LookdownError, match="choose another folder"):
            lookdown.review(dataset, taken, write=True)


def test_stored_decisions_outlast_a_crash_and_never_pass_to_a_changed_record(dataset, review):
    client, journal = review(dataset), dataset / "decisions.jsonl"
    first, second, *_ = queue(client, "A")
    decide(client, first, "A", "reject")
    journal.write_bytes(journal.read_bytes() + b'{"format_version":1,"it')
    decide(review(dataset), second, "A", "reject")
    assert [one["format_version"] for one in lines(journal)] == [1, 1]
    for name in ("review.jsonl", "train.jsonl"):
        (dataset / name).write_text((dataset / name).read_text().replace('"answer":"2"', '"answer":"3"'))
    figures = lookdown.review(dataset, write=True)
    assert (figures["rejected"], figures["stale"]) == (0, 2)
    journal.write_text('{"format_version": 2}\n')
    with pytest.raises(LookdownError, match="line 1: its format is version 2"):
        lookdown.review(dataset, write=True)


def test_a_record_whose_image_is_gone_can_still_be_judged(dataset, review):
    shutil.rmtree(dataset.with_name("source"))
    client = review(dataset)
    key = queue(client, "A")[0]
    assert "No such file" in client.get(f"/review/items/{key}", params={"name": "A"}).json()["fault"]
    assert decide(client, key, "A", "reject").is_success


def test_what_cannot_be_reviewed_is_named(dataset, runs, tmp_path):
    with pytest.raises(LookdownError, match="lookdown build"):
        lookdown.review(tmp_path)
    with pytest.raises(LookdownError, match="nothing has been reviewed"):
        lookdown.review(dataset, write=True)
    with pytest.raises(LookdownError, match="not the questions"):
        lookdown.review(runs, data=dataset)


def test_a_double_click_decides_one_record_and_a_lost_server_costs_nothing(dataset, review, visit, expect):
    page = sign_in(visit(review(dataset)), "Ana")
    reach(page, "1 of 4")
    assert drawn(page)[0] > 0  # the two cars that were counted
    page.hover("#reject")
    page.clock.install(time=0)
    page.clock.pause_at(60)
    for _ in range(2):
        page.mouse.down()
        page.mouse.up()
        expect(page.locator("#position")).to_have_text("2 of 4")
        expect(page.locator(".leaflet-image-layer")).to_be_visible()
        page.clock.run_for(200)
    page.clock.resume()
    reach(page, "2 of 4")
    assert len(lines(dataset / "decisions.jsonl")) == 1
    page.route("**/review/**", lambda route: route.abort())
    page.click("#next")
    expect(page.locator(".notice")).to_contain_text("does not answer")
    page.unroute("**/review/**")
    press(page, "2 of 4", "a")
    reach(page, "3 of 4")
    assert [one["verdict"] for one in lines(dataset / "decisions.jsonl")] == ["reject", "accept"]


def test_a_rebuild_during_a_review_is_followed(dataset, review, visit, expect):
    client = review(dataset)
    for key in queue(client, "Ana")[:2]:
        decide(client, key, "Ana", "reject")
    page = sign_in(visit(client), "Ben")
    reach(page, "1 of 4")
    image = 0 if lines(dataset / "review.jsonl")[0]["image"].endswith("red.png") else 1
    rebuild(dataset, lambda coco: coco["annotations"].pop(2 * image))
    page.keyboard.press("a")
    expect(page.locator(".notice")).to_contain_text("the data has changed")
    page.click("#write")
    expect(page.locator("#written")).to_contain_text("data-reviewed")
    output = dataset.with_name("data-reviewed")
    figures = json.loads((output / "review-summary.json").read_text())
    assert (figures["rejected"], figures["stale"], len(lines(output / "train.jsonl"))) == (1, 1, 3)


def test_decisions_follow_records_that_get_other_numbers_or_leave_the_sample(dataset, review):
    client = review(dataset)
    for key in queue(client, "A")[2:]:
        decide(client, key, "A", "reject")
    rebuild(dataset, lambda coco: None, [COUNT, DETECTION, "vqa"])
    sample = (dataset / "review.jsonl").read_text().splitlines()
    (dataset / "review.jsonl").write_text(sample[0] + "\n")
    figures = lookdown.review(dataset, write=True)
    assert (figures["rejected"], figures["stale"]) == (2, 0)
    assert DETECTION not in {one["task"] for one in lines(dataset.with_name("data-reviewed") / "train.jsonl")}


@pytest.mark.parametrize(
    ("task", "first", "second", "disputed"),
    [
        ("detailed_classification", "water, road", "Road,water", False),
        ("detailed_classification", "water, road", "water", True),
        (COUNT, "7", "07", False),
        (COUNT, "7", "70", True),
        ("caption", "Two cars.", "two  cars", False),
    ],
)
def test_answers_that_mean_the_same_need_no_arbiter(task, first, second, disputed):
    case = Case(Question("a.png", "What?", "1", task=task))
    for name, answer in (("Ana", first), ("Ben", second)):
        fix = Correction("What?", answer, "")
        case.add(Decision(item="", question_id=0, reviewer=name, verdict="correct", correction=fix))
    assert case.disputed == disputed


@pytest.mark.parametrize(
    ("question", "category"),
    [("How many trucks are there?", "truck"), ("Please count the cars.", "car"), ("How many red cars?", "")],
)
def test_a_corrected_question_gets_the_category_that_it_names(dataset, review, question, category):
    client = review(dataset)
    decide(client, key_for(client, COUNT)[0], "A", "correct", question=question, answer="01")
    lookdown.review(dataset, write=True)
    written = load_questions(dataset.with_name("data-reviewed")).questions
    assert [(one.category, one.answer) for one in written if one.question == question] == [(category, "1")]


def test_corrected_boxes_are_shown_whole_and_reach_the_detectors_labels(dataset, review, visit, expect):
    rebuild(dataset, add_truck)
    client, new = review(dataset), [(42, 100, 104, 130), (300, 20, 380, 60), (10, 250, 50, 280)]
    items = {
        key: client.get(f"/review/items/{key}", params={"name": "A"}).json() for key in queue(client, "A")
    }
    key = next(
        key for key, one in items.items() if len(one["boxes"]) == 2 and one["image"]["name"] == "red.png"
    )
    decide(client, key, "A", "correct", boxes=new)
    lookdown.review(dataset, write=True)
    labels = {
        one.image.rpartition("/")[2]: sorted((found.label, found.box) for found in one.objects)
        for one in load_annotations(dataset.with_name("data-reviewed"))
    }
    assert labels == {"red.png": sorted(("car", box) for box in new), "blue.png": [("car", b) for b in CARS]}

    decide(client, key, "B", "accept")
    page = sign_in(visit(client), "C", arbiter=True)
    reach(page, "1 of 1")
    page.get_by_role("button", name="Show these boxes").click()
    whole = drawn(page)[1]
    page.mouse.move(500, 400)
    page.mouse.down()
    page.mouse.move(1200, 400, steps=3)
    assert drawn(page)[1] < whole * 0.9
    page.wait_for_timeout(100)  # or the image would glide on
    page.mouse.up()
    page.get_by_role("button", name="Show these boxes").click()
    assert drawn(page)[1] == pytest.approx(whole, rel=0.05)


def test_ratings_stay_in_the_plot_whatever_the_sample_and_the_runs(runs, review):
    client = review(runs[0])
    for key in queue(client, "A"):
        client.post(
            f"/review/items/{key}", json=dict.fromkeys(("name", "object", "position", "hallucination"), "A")
        )
    figures = figures_of(*runs, sample=1)
    assert [run["ratings"] for run in figures["runs"].values()] == [2, 0] and not figures["same_questions"]
    said = runs[0] / "predictions.jsonl"
    said.write_text(said.read_text().replace("red cars 0", "cars"))
    assert lookdown.review(runs, write=True)["stale"] == 1
    assert "changed by a later run: 1" in (runs[0] / "ratings.html").read_text()


@pytest.mark.parametrize("size", [(390, 750), (768, 1000)])
def test_the_pages_fit_a_small_screen(dataset, runs, review, visit, expect, size):
    for paths, last in (([dataset], "#reject"), (runs, "#hallucination-D")):
        page = sign_in(visit(review(*paths), size=size), "Anastasia Wolfeschlegelsteinhausen-Bergerdorff")
        reach(page, "1 of 4")
        page.locator(last).scroll_into_view_if_needed()
        for shown in ("#who", "#next", "#map", last):
            expect(page.locator(shown)).to_be_in_viewport(ratio=0.99)
        assert page.locator("#map").bounding_box()["height"] > 250
