import shutil
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from doubles import StubDetector, StubModel, StubSegmenter
from web.parts import Client

from lookdown import Lookdown
from lookdown.store.project import Project
from lookdown.web.app import create_app
from lookdown.web.hosting import Listener


@pytest.fixture
def host(tmp_path):
    """Runs the app that `make(scratch)` gives on a loopback port, and returns a client of it."""
    with ExitStack() as stack:

        def start(make):
            scratch = Path(tempfile.mkdtemp(dir=tmp_path))
            listener = stack.enter_context(Listener())
            thread = threading.Thread(target=listener.run, args=[make(scratch)])
            thread.start()
            stack.callback(thread.join)
            stack.callback(listener.stop)
            client = stack.enter_context(Client(listener.url, scratch))
            client.get("/static/icon.svg")  # answered once the server runs
            return client

        yield start


@pytest.fixture
def serve(host, tmp_path):
    def start(model=None, detector=None, partner=None, segmenter=None, **options):
        engine = Lookdown(
            model or StubModel(),
            detector or StubDetector(),
            partner=partner,
            segmenter=segmenter or StubSegmenter(),
        )
        project = Project(Path(tempfile.mkdtemp(dir=tmp_path)))
        client = host(lambda scratch: create_app(engine, scratch, project, **options))
        client.link, client.project = f"/?token={options.get('token') or project.key}", project
        return client

    return start


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a server's page in a new profile, or `beside` a tab. It must not fail, or load from elsewhere."""
    contexts, faults = [], []

    def open_page(client, path=None, size=(1280, 800), beside=None, **options):
        if not beside:
            contexts.append(browser.new_context(viewport={"width": size[0], "height": size[1]}, **options))
        page, own = (beside.context if beside else contexts[-1]).new_page(), (client.url, "blob:", "data:")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(client.url + (path or client.link))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
