import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import numpy as np
import pytest
import rasterio
from doubles import StubModel, scene, write_raster
from web.parts import HeldModel, about, data_url, encoded, refusal, wait_until

from lookdown import LookdownError
from lookdown.web.hosting import Listener, token_for
from lookdown.web.limits import Limits

STREET = scene((400, 300), red=[(20, 20, 60, 40)])
TOKEN = "a-long-enough-token"


def vrt(source):
    band = f"<SimpleSource><SourceFilename>{source}</SourceFilename></SimpleSource>"
    size = 'rasterXSize="400" rasterYSize="300"'
    return f'<VRTDataset {size}><VRTRasterBand dataType="Byte">{band}</VRTRasterBand></VRTDataset>'.encode()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8000"},
        {"Host": "["},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_other_sites_are_refused(serve, headers):
    client = serve()
    assert refusal(client.get("/v1/images", headers=headers), 403)
    assert client.get("/v1/images", headers={"Origin": client.url}).is_success


def test_only_loopback_goes_without_a_token():
    assert [token_for(host, None) for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    assert len({token_for(host, None) for host in ("0.0.0.0", "::", "")} - {None}) == 3
    with pytest.raises(LookdownError, match="at least 12"):
        token_for("0.0.0.0", "short")


def test_a_token_guards_every_route(serve):
    client = serve(token=TOKEN)
    for path in ("/", "/?token=wrong", "/health", "/docs", "/v1/images", "/static/page.js"):
        assert "token" in refusal(client.get(path, headers={"Authorization": "Bearer wrong"}), 401)
    assert client.openai(TOKEN).models.list().data
    assert client.get(f"/?token={TOKEN}", follow_redirects=True).url.query == b""
    assert client.get("/health", headers={"Host": "laptop.example"}).is_success  # by the cookie
    assert refusal(client.get("/health", headers={"Origin": "http://other.example"}), 403)


def test_only_the_named_folder_is_read(serve, tmp_path):
    (folder := tmp_path / "flight" / "day 1").mkdir(parents=True)
    secret = write_raster(tmp_path / "secret.tif", STREET)
    STREET.save(folder / "a.png")
    (folder / "link.tif").symlink_to(secret)
    (folder / "mosaic.vrt").write_bytes(vrt(secret))
    client = serve(folder=folder.parent)
    assert [one["name"] for one in client.get("/v1/images").json()] == ["day 1/a.png", "day 1/mosaic.vrt"]
    assert client.ask("day 1/a.png").json()["image"] == "day 1/a.png"
    for name in ("../secret.tif", str(secret), "day 1/link.tif"):
        assert refusal(client.ask(name), 404)
    assert "points at other files" in refusal(client.ask("day 1/mosaic.vrt"), 415)
    assert "fetches no URL" in refusal(client.ask(f"{client.url}/static/icon.svg"), 400)
    (folder / "a.png").unlink()
    (folder / "a.png").symlink_to(secret)
    assert refusal(client.ask("day 1/a.png"), 404)


def test_files_that_point_elsewhere_are_refused_whatever_their_name(serve, tmp_path):
    secret = write_raster(tmp_path / "secret.tif", STREET)
    with rasterio.open(tagged := write_raster(tmp_path / "tagged.tif", STREET), "r+") as dataset:
        dataset.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(secret))
    client = serve()
    for content in (vrt(secret), b"BM" + vrt(secret), tagged.read_bytes()):
        assert re.match("a.tif: .* points at other files", refusal(client.send_file(content, "a.tif"), 415))
        assert "points at other files" in refusal(client.ask(data_url(content)), 415)
    assert not any(client.scratch.iterdir())


def test_a_bad_file_gets_one_message_with_its_own_name(serve, tmp_path):
    client, whole = serve(), write_raster(tmp_path / "a.tif", STREET).read_bytes()
    for content, status in ((b"", 400), (b"hello", 415), (whole[:9], 400), (b"\xff\xd8\xff junk", 400)):
        message = refusal(client.send_file(content, "bad.tif"), status)
        assert message.startswith("bad.tif: ") and str(tmp_path) not in message
    cut = client.upload(whole[: len(whole) // 2], "cut.tif")
    for response in (client.ask(cut), client.get(f"/v1/images/{cut}/thumbnail")):
        assert re.match(r"cut.tif: the image is damaged(?!.*[0-9a-f]{32})", refusal(response, 400))


def test_limits_are_stated_and_kept(serve, tmp_path):
    limits = Limits(upload_bytes=10**6, request_bytes=10**5, photo_pixels=10**6, mosaic_pixels=4 * 10**6)
    client = serve(limits=limits)
    assert client.get("/v1/about").json()["limits"]["upload_bytes"] == 10**6
    assert "limit of 1 MB" in refusal(client.send_file(bytes(10**6 + 1)), 413)
    for path in ("/v1/images", "/v1/ask"):  # with no length given beforehand
        assert "limit of" in refusal(client.post(path, content=iter([bytes(10**5)] * 11)), 413)
    assert "1,001 x 1,000 pixels" in refusal(client.send_file(scene((1001, 1000))), 413)
    mosaic = write_raster(tmp_path / "m.tif", np.zeros((1, 2001, 2000), np.uint8), compress="deflate")
    assert "limit of 4,000,000" in refusal(client.send_file(mosaic), 413)
    assert not any(client.scratch.iterdir())
    assert "limit of 4,000" in refusal(client.ask(data_url(STREET), "why " * 1001), 400)


def test_a_full_store_refuses_new_uploads_and_keeps_the_old(serve):
    client = serve(limits=Limits(stored_bytes=len(encoded(STREET)) + 100))
    first = client.upload(STREET)
    assert "all uploads" in refusal(client.send_file(STREET.rotate(180)), 413)
    assert client.ask(first).json()["answer"] == "1"
    assert refusal(client.ask(first, region=[900, 900, 999, 999]), 400)
    client.delete(f"/v1/images/{first}")
    wait_until(lambda: not any(client.scratch.iterdir()))
    assert client.send_file(STREET.rotate(180)).is_success


def test_uploads_are_limited_in_number(serve, monkeypatch):
    monkeypatch.setattr("lookdown.web.library._MOST_UPLOADS", 1)
    first = (client := serve()).upload(STREET)
    assert "limit of 1 uploads" in refusal(client.send_file(STREET), 507)
    assert client.ask(first).json()["answer"] == "1"


def test_a_full_queue_refuses_at_once(serve):
    client, image = serve(model := HeldModel(), limits=Limits(queue=2)), data_url(STREET)
    with ThreadPoolExecutor(3) as pool:
        asked = [pool.submit(client.ask, image, "What is this?")]
        assert model.entered.wait(30)
        asked += [pool.submit(client.ask, image, "What is this?") for _ in range(2)]
        client.wait_for_requests(3)
        assert "limit" in refusal(client.ask(image), 429)
        model.gate.set()
    assert all(future.result().is_success for future in asked)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{", "must be JSON"),
        (b'{"image": "a"}', "either question or questions"),
        (b'{"image": "a", "question": "Why?", "regoin": [0, 0, 9, 9]}', "regoin"),
        (b'{"image": "a", "question": "Why?", "region": [0, 0, NaN, 9]}', "region.2"),
        (b'{"image": "a", "question": "Why \\ud800?"}', "question"),
        (b'{"image": "a", "questions": []}', "no question"),
    ],
)
def test_a_malformed_body_names_its_fault(serve, content, cause):
    response = serve().post("/v1/ask", content=content, headers={"Content-Type": "application/json"})
    assert cause in refusal(response, 400)


def test_uploads_are_unlisted_and_removing_one_leaves_another_clients_copy(serve):
    client = serve()
    mine, theirs = client.upload(STREET, "mine.png"), client.upload(STREET, "theirs.png")
    assert client.get("/v1/images").json() == []
    assert refusal(client.ask(client.get(f"/v1/images/{mine}").json()["version"]), 404)
    client.delete(f"/v1/images/{mine}")
    assert refusal(client.ask(mine), 404)
    assert client.ask(theirs).json()["image"] == "theirs.png"


def test_data_urls_do_not_pile_up(serve):
    client = serve(model := StubModel())
    for width in range(10, 50):
        client.openai().chat.completions.create(model="any", messages=[about(scene((width, 9)), "What?")])
    model.calls.clear()
    assert len(list(client.scratch.iterdir())) <= 17


def test_a_failing_model_tells_no_internals_and_the_server_goes_on(serve):
    class Failing(StubModel):
        def answer(self, image, prompts):
            raise RuntimeError("internals")

    client = serve(Failing())
    assert "internals" not in refusal(client.ask(data_url(STREET), "What is this?"), 500)
    assert client.ask(data_url(STREET)).json()["answer"] == "1"


def test_a_busy_port_is_named():
    with Listener() as first, pytest.raises(LookdownError, match=r"port \d+: Address already in use$"):
        Listener(port=int(first.url.rpartition(":")[2]))


def test_the_command_listens_on_loopback_and_removes_its_uploads(tmp_path):
    command = [sys.executable, "-m", "lookdown", "serve", "--port=0", "--model=none", "--detector=none"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://[^/\s]+", line)))
            assert url.startswith("http://127.0.0.1:")
            assert httpx2.post(f"{url}/v1/images", content=encoded(STREET), timeout=30).is_success
            assert any(tmp_path.glob("lookdown-*/*"))
        finally:
            server.terminate()
        assert server.stderr.read() == ""
    assert server.returncode == 0 and not any(tmp_path.glob("lookdown-*"))
