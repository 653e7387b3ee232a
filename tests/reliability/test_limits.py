"""Each limit of docs/limits.md, in a process that has far too little memory to take the input in."""

import io
import json
import struct
import zipfile
import zlib
from contextlib import closing
from http.client import HTTPConnection

import httpx2
import pytest
import rasterio
from doubles import scene
from evaluate.sheets import write_questions
from reliability.processes import command, run, started, url_in
from web.parts import about, data_url, refusal

NO_MODELS = ("--model=none", "--detector=none")
PAST_4_GB = 4_000_000_001


def refused(*arguments):
    return run(command, *arguments, little_memory=True).refusal()


def sparse(path, size, start=""):
    """It takes no room on the disk."""
    with path.open("w") as file:
        file.write(start)
        file.truncate(size)
    return path


def empty_tiff(path, width, height, **layout):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine.scale(0.1, -0.1)}
    layout = {"count": 1, "dtype": "uint8", "tiled": True, "blockxsize": 8192, "blockysize": 8192} | layout
    rasterio.open(
        path, "w", "GTiff", width, height, compress="deflate", sparse_ok=True, **place, **layout
    ).close()
    return path


def claimed_png(path, width, height):
    """Its header claims the size. A decoder would take the memory before it missed the pixels."""
    scene((8, 8)).save(content := io.BytesIO(), "PNG")
    small = content.getvalue()
    header = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    path.write_bytes(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])
    return path


def claimed_bmp(path, side):
    scene((8, 8)).save(path, "BMP")
    small = path.read_bytes()
    path.write_bytes(small[:18] + struct.pack("<II", side, side) + small[26:])
    return path


def turned_jpeg(path, side):
    exif = (image := scene((16, 16))).getexif()
    exif[0x0112] = 6
    image.save(path, "JPEG", exif=exif)
    path.write_bytes(path.read_bytes().replace(b"\x08\0\x10\0\x10", b"\x08" + struct.pack(">HH", side, side)))
    return path


@pytest.fixture
def photo(tmp_path):
    scene((40, 30)).save(tmp_path / "a.png")
    return tmp_path / "a.png"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: empty_tiff(path, 1_000_001, 16), "past the limit of 1,000,000"),
        (lambda path: empty_tiff(path, 99, 99, count=9, dtype="uint16"), "blocks are past the limit of 1 GB"),
        (lambda path: claimed_png(path, 80_000, 80_000), "past the limit of 5,000,000,000"),
        (lambda path: claimed_bmp(path, 80_000), "past the limit of 5,000,000,000"),
        (lambda path: turned_jpeg(path, 14_000), "too large to turn upright"),
        (lambda path: sparse(path, 10**11, "PK\3\4"), "not an image"),
    ],
)
def test_pictures(tmp_path, make, cause):
    assert cause in refused("ask", make(tmp_path / "a.tif"), "What is this?", *NO_MODELS)


def test_questions(photo):
    listed = sparse(photo.with_name("questions.txt"), 10**9)
    for arguments, cause in [
        (["--questions", listed], "questions.txt: the file is past the limit of 10 MB"),
        (["--questions", "/dev/zero"], "past the limit of 10 MB"),
        (["why " * 1001], "past the limit of 4,000"),
        (["Which?", *(f"--choice={n}" for n in range(1001))], "at most 1,000 choices"),
    ]:
        assert cause in refused("ask", photo, *arguments, *NO_MODELS)


@pytest.mark.parametrize(
    ("name", "start", "limit"),
    [
        ("labels.json", '{"images": [', "4 GB"),
        ("labels.geojson", '{"features": [', "4 GB"),
        ("labels.jsonl", '{"image": "a.png"', "4 GB"),
        ("labels.csv", "image,question,answer\n", "4 GB"),
        ("a.txt", "0 0.5 0.5 0.2 0.2\n" * 300, "4 GB"),
        ("a.xml", "<annotation>", "100 MB"),
    ],
)
def test_label_files(photo, name, start, limit):
    sparse(photo.with_name(name), PAST_4_GB, start)
    assert f"{name}: the file is past the limit of {limit}" in refused(
        "build", photo.parent, "-o", photo.parent / "b"
    )


def test_files_that_name_classes(photo):
    build = ["build", photo.parent, "-o", photo.parent / "built"]
    photo.with_name("a.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    for option, name in [("--classes", "x.names"), ("--categories", "x.json")]:
        path = sparse(photo.with_name(name), 10**9)
        assert "limit of 10 MB" in refused(*build, option, path)
        path.unlink()
    levels = [f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]" for n in range(10)]
    photo.with_name("data.yaml").write_text("\n".join(["names: &a0 [car]", *levels, "train: *a10"]))
    assert "data.yaml: with its aliases written out it is past the limit of 1,000,000" in refused(*build)


def test_a_mask(photo):
    claimed_png(photo.with_name("a_mask.png"), 14_000, 14_000)
    message = refused("build", photo.parent, "-o", photo.parent / "built", "--classes=land,water")
    assert "a_mask.png" in message and "exceeds limit of 178956970 pixels" in message


def test_a_large_file_that_is_no_label_costs_a_build_nothing(photo):
    photo.with_name("a.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    for name in ("flight-log.txt", "video"):
        sparse(photo.with_name(name), 3 * 10**9)
    arguments = ["build", photo.parent, "-o", photo.parent / "built", "--classes=car", "--tasks=count"]
    assert run(command, *arguments, little_memory=True).status == 0


def test_an_archive(photo):
    with zipfile.ZipFile(path := photo.with_name("set.zip"), "w") as archive:
        archive.write(photo, photo.name)
    for verb in ("build", "eval"):
        assert "set.zip: archives are not read" in refused(verb, path, "-o", photo.parent / "out")


def test_questions_and_predictions_to_score(tmp_path):
    good, large = write_questions(tmp_path / "good.jsonl", [{"answer": "a"}]), tmp_path / "large.jsonl"
    for data, answers, size, cause in [
        (large, good, PAST_4_GB, "large.jsonl: the file is past the limit of 4 GB"),
        (good, large, PAST_4_GB, "large.jsonl: the file is past the limit of 4 GB"),
        (good, large, 10**9, "not enough memory"),  # within the limit, and so the cap is seen to hold
    ]:
        sparse(large, size)
        assert cause in refused("eval", data, "--predictions", answers, "-o", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_requests(tmp_path, photo):
    with started(command, ["serve", "--port=0", *NO_MODELS], little_memory=True) as (server, errors):
        with httpx2.Client(base_url=url_in(errors), timeout=120, trust_env=False) as client:
            check_uploads(client, tmp_path)
            check_bodies(client, data_url(photo))
            assert client.post("/v1/images", content=photo.read_bytes()).is_success
        server.terminate()
        server.join()


def check_uploads(client, folder):
    for path, cause in [
        (claimed_png(folder / "b.png", 16_000, 16_000), "limit of 250,000,000"),
        (empty_tiff(folder / "b.tif", 150_000, 150_000), "limit of 20,000,000,000"),
        (empty_tiff(folder / "c.tif", 99, 99, count=9, dtype="uint16"), "limit of 1 GB"),
    ]:
        assert cause in refusal(client.post("/v1/images", content=path.read_bytes()), 413)
    with closing(HTTPConnection(client.base_url.host, client.base_url.port, timeout=120)) as connection:
        connection.request("POST", "/v1/images", headers={"Content-Length": "16000000001"})
        assert b"limit of 16 GB" in connection.getresponse().read()


def check_bodies(client, image):
    def post(path, body):
        content = json.dumps(body) if isinstance(body, dict) else body
        return client.post(f"/v1/{path}", content=content, headers={"Content-Type": "application/json"})

    assert "limit of 100 MB" in refusal(post("ask", iter([b" " * 10**6] * 101)), 413)
    assert "limit of 5,000,000 values" in refusal(
        post("total", b'{"results": [' + b"{}," * 10**7 + b"{}]}"), 413
    )
    asked, many = {"image": image, "question": "Why?"}, [0] * 10**6
    long_chat = [about(image, "Why?"), {"role": "assistant", "content": "a" * 12_001}, {"role": "user"}]
    for path, body, cause in [
        ("ask", asked | {"question": "why " * 1001}, "limit of 4,000"),
        ("ask", {"image": image, "questions": many}, "at most 200"),
        ("ask", asked | {"choices": many}, "at most 1000"),
        ("ask", asked | {"like": many}, "at most 50"),
        ("ask", asked | dict.fromkeys(range(10**6), 0), "limit of 100"),
        ("detect", {"image": image, "classes": many}, "at most 200"),
        ("total", {"results": many}, "results.0"),
        ("total", {"results": [{"image": "a", "answer": {"boxes": many}}]}, "results.0.answer"),
        ("chat/completions", {"messages": many}, "at most 200"),
        ("chat/completions", {"messages": [{"role": "user", "content": many}]}, "at most 200"),
        ("chat/completions", {"messages": long_chat}, "limit of 12,000"),
    ]:
        assert cause in refusal(post(path, body), 400)
