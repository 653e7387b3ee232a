"""Every family of model, fetched into an empty cache from a hub of the test's own."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest
import tiny
import torch
from evaluate.sheets import write_questions
from huggingface_hub import constants, hf_api
from PIL import Image
from safetensors.torch import load_file
from train import samples

import lookdown
from lookdown import LookdownError
from lookdown.core.prompts import Prompt
from lookdown.models.loading import load_detector, load_model
from lookdown.models.runtime import downloads
from lookdown.models.runtime.image_encoder import ImageEncoder
from lookdown.models.specialists.adapted import _load_towers
from lookdown.models.specialists.text_encoder import TextEncoder

COMMIT, NAME = "a" * 40, "makers/tiny"
IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(path := urlsplit(self.path).path)
        folder, file = self.server.folder, path.rpartition("/")[2]
        if file == self.server.breaks_at or ("/api/" in path and not self.server.lists):
            return self.send_error(403)
        if "/tree/" in path:
            rows = [{"type": "file", "path": one.name, "size": 1, "oid": "0"} for one in folder.iterdir()]
            body = json.dumps(rows).encode()
        elif "/api/models/" in path:
            files = [{"rfilename": one.name} for one in folder.iterdir()]
            body = json.dumps({"id": path, "siblings": files}).encode()
        elif "/resolve/" in path and (folder / file).is_file():
            body = (folder / file).read_bytes()
        else:
            self.send_response(404)
            self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("X-Repo-Commit", COMMIT)
            return self.end_headers()
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.requests, server.breaks_at, server.lists = tmp_path / "published", [], None, True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)
    monkeypatch.setattr(hf_api.api, "endpoint", address)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    yield server
    server.shutdown()


def answers(name):
    return load_model(name, "float32").answer(IMAGE, [Prompt("Is there a road?", ("yes", "no"))])


def boxes(name):
    return load_detector(name, "float32").detect(IMAGE, ["car"], 0.0)


def word_vectors(name):
    return TextEncoder(name).encode(["road", "lake"]).tolist()


FAMILIES = {
    **{name: (tiny.general_model, (name,), answers) for name in (*tiny.PACKED, *tiny.UNPACKED)},
    **{name: (tiny.detector, (name,), boxes) for name in ("detr", "owlv2", "grounding_dino")},
    "blip": (tiny.blip, (), answers),
    "text encoder": (samples.text_encoder, (), word_vectors),
    "image encoder": (samples.image_encoder, (), lambda name: ImageEncoder(name).encode([IMAGE]).tolist()),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_an_empty_cache_gives_what_the_folder_gives_and_is_then_left_alone(family, hub):
    publish, arguments, use = FAMILIES[family]
    publish(hub.folder, *arguments)
    assert use(NAME) == use(str(hub.folder))
    hub.requests.clear()
    use(NAME)
    assert hub.requests == []


def test_any_file_that_an_earlier_download_lacks_is_fetched(hub):
    expected = answers(tiny.general_model(hub.folder))
    answers(NAME)
    snapshot = downloads.downloaded_snapshot(NAME)
    for file in sorted(path.name for path in snapshot.iterdir()):
        (snapshot / file).resolve().unlink()
        (snapshot / file).unlink()
        assert answers(NAME) == expected, file


@pytest.mark.parametrize("lists", [True, False])
def test_a_cache_of_weights_alone_is_mended(hub, lists):
    expected = word_vectors(str(samples.text_encoder(hub.folder)))
    for file in ("config.json", "model.safetensors"):
        downloads._download(NAME, file, None)
    hub.lists = lists
    assert word_vectors(NAME) == expected


def as_bin(folder, **more):
    torch.save(load_file(folder / "model.safetensors") | more, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


@pytest.mark.parametrize("family", ["clip", "flava"])
def test_a_model_with_only_bin_weights_loads_and_is_then_left_alone(hub, family, monkeypatch):
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion", lambda *_, **__: hub.requests.append("convert")
    )
    expected = _load_towers(str(samples.answering_base(hub.folder, family))).state_dict()
    as_bin(hub.folder)
    torch.testing.assert_close(_load_towers(NAME).state_dict(), expected)
    assert "convert" not in hub.requests
    hub.requests.clear()
    _load_towers(NAME)
    assert hub.requests == []
    with pytest.raises(LookdownError, match="safetensors"):
        _load_towers(str(hub.folder))


def test_a_bin_file_with_more_than_tensors_is_refused(hub):
    samples.text_encoder(hub.folder)
    as_bin(hub.folder, extra=Prompt("an object"))
    with pytest.raises(LookdownError, match="more than tensors"):
        word_vectors(NAME)


def test_eval_notices_a_new_revision(hub, tmp_path, monkeypatch):
    tiny.blip(hub.folder)
    data = write_questions(tmp_path / "questions.jsonl", [{"answer": "yes"}])
    for _ in range(2):
        lookdown.eval(data, tmp_path / "run", model=NAME)
    monkeypatch.setitem(globals(), "COMMIT", "b" * 40)
    downloads._download(NAME, "config.json", None)
    with pytest.raises(LookdownError, match="model files that have changed"):
        lookdown.eval(data, tmp_path / "run", model=NAME)


def test_a_download_that_cannot_be_finished_is_refused(hub):
    tiny.general_model(hub.folder)
    hub.breaks_at = "chat_template.jinja"
    with pytest.raises(LookdownError, match=r"unfinished, and chat_template\.jinja"):
        answers(NAME)


def test_a_folder_without_its_tokenizer_is_refused(tmp_path):
    samples.text_encoder(tmp_path)
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(LookdownError, match="files of its tokenizer are missing"):
        word_vectors(str(tmp_path))
