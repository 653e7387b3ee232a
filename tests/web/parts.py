"""A client of the test servers, and doubles that can be held up."""

import base64
import io
import threading
import time

import httpx2
from doubles import StubDetector, StubModel
from openai import OpenAI

from lookdown.web import verbs


class Client(httpx2.Client):
    def __init__(self, url, scratch):
        super().__init__(base_url=url, timeout=60, trust_env=False)
        self.url, self.scratch, self.link = url, scratch, "/"

    def send_file(self, content, name="a.png"):
        return self.post("/v1/images", params={"name": name}, content=encoded(content))

    def upload(self, content, name="a.png"):
        return self.send_file(content, name).raise_for_status().json()["id"]

    def ask(self, image, question="How many cars are there?", **more):
        return self.post("/v1/ask", json={"image": image, "question": question} | more)

    def openai(self, key="none"):
        return OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0, http_client=self)

    def wait_for_requests(self, count):
        wait_until(lambda: self.get("/health").json()["requests"] == count)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def encoded(image, format="PNG", **options):
    if isinstance(image, bytes):
        return image
    if hasattr(image, "read_bytes"):
        return image.read_bytes()
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def data_url(image):
    return f"data:image/png;base64,{base64.b64encode(encoded(image)).decode()}"


def about(image, text):
    url = image if isinstance(image, str) else data_url(image)
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": text}]
    return {"role": "user", "content": parts}


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


class HeldModel(StubModel):
    """Answers only once `gate` is set."""

    def __init__(self):
        super().__init__()
        self.entered, self.gate = threading.Event(), threading.Event()

    def answer(self, image, prompts):
        self.entered.set()
        assert self.gate.wait(30)
        return super().answer(image, prompts)


class SlowDetector(StubDetector):
    def detect(self, tile, labels, min_score):
        time.sleep(0.1)
        return super().detect(tile, labels, min_score)


def serve_stubs(folder, port):
    """`lookdown serve`, for a process that can be killed."""
    verbs._fetch_helpers = lambda *_: None
    verbs.serve(folder, port=port, model=StubModel(), detector=SlowDetector(tile_side=1200))


def drag(page, size, box):
    page.mouse.move(*on_screen(page, size, *box[:2]))
    page.mouse.down()
    page.mouse.move(*on_screen(page, size, *box[2:]), steps=3)
    page.mouse.up()


def on_screen(page, size, x, y):
    """Where a pixel of the image is, by the small copy that lies under the tiles."""
    shown = page.locator(".leaflet-under-pane img").bounding_box()
    return shown["x"] + x * shown["width"] / size[0], shown["y"] + y * shown["height"] / size[1]
