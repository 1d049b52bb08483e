"""The HTTP service, on real sockets of this machine."""

import http.client
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import httpx2
import pypdfium2
import pytest
import uvicorn
from common import script
from helpers import PDF, RECEIPT, SIGN, red_bars, rows_of, run
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from craft_sdk import Detector, ModelError
from craft_sdk.server import listening
from craft_sdk.server.app import create_app
from craft_sdk.server.limits import Limits
from craft_sdk.server.schemas import ErrorRow, PageRow

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def bar(width=100):
    """The ink model finds one word in this."""
    return Image.fromarray(red_bars(width, 60, [(20, 20, 80, 40)]))


def blank_pdf(*sides):
    file = io.BytesIO()
    with pypdfium2.PdfDocument.new() as document:
        for side in sides:
            document.new_page(side, side)
        document.save(file)
    return file.getvalue()


BAR = saved(bar())


def client_of(url):
    return httpx2.Client(base_url=url, trust_env=False, timeout=60)


@contextmanager
def served(detector, api_key=None, **limits):
    """A client of the app, which runs on a thread."""
    server = uvicorn.Server(uvicorn.Config(create_app(detector, Limits(**limits), api_key), log_config=None))
    listener = listening.listen("127.0.0.1", 0)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    with client_of(listening.url_of(listener)) as client:
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join(30)


@pytest.fixture(scope="module")
def client(detector):
    with served(detector) as client:
        yield client


@pytest.fixture(scope="module")
def strict(ink):
    with served(Detector(ink, "cpu", max_pixels=200_000), max_bytes=100_000, max_pages=3) as client:
        yield client


class Stalling(Detector):
    """Notes each page that it starts, and holds it until `go` is set."""

    def __init__(self, model):
        super().__init__(model, "cpu", threads=1)
        self.go, self.started = threading.Event(), []

    def detecting(self, image, page=1, **thresholds):
        self.started.append(image)
        assert self.go.wait(60)
        return super().detecting(image, page, **thresholds)


def begun(client, length, sent=b""):
    """A connection that has promised `length` bytes, and sent only these."""
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=60)
    connection.request("POST", "/detect", sent, {"Content-Length": str(length)})
    return connection


def metric(client, name, **labels):
    samples = (one for family in text_string_to_metric_families(client.get("/metrics").text) for one in family.samples)
    return sum(one.value for one in samples if (one.name, one.labels) == (name, labels))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def refusal(reply):
    return reply.status_code, reply.json()["detail"]


def test_rows_are_those_of_the_command(client):
    options = "--provider", "cpu", "--level", "line", "--include", "angles,characters,lines"
    expected = rows_of(run("craft-detect", PDF.name, *options, cwd=PDF.parent).stdout)
    url = "/detect?level=line&include=angles,characters&include=lines"
    rows = client.post(url, files={"file": (PDF.name, PDF.read_bytes())}).json()
    assert rows == expected
    assert [(row.page, bool(row.detections)) for row in map(PageRow.model_validate, rows)] == [(1, True), (2, True)]


@pytest.mark.parametrize("kind", ["image/jpeg", "application/x-www-form-urlencoded"])  # the second is curl's default
def test_the_body_can_be_the_file(client, detector, kind):
    reply = client.post("/detect", content=SIGN.read_bytes(), headers={"Content-Type": kind})
    assert reply.json() == [detector.detect(SIGN).to_dict() | {"source": "-"}]


def test_clients_at_once_get_their_own_image_and_thresholds(strict):
    dim = bar(300).point(lambda value: value * 0.6)  # scores 0.6

    def ask(width):
        options = {"text_threshold": 0.5} if width % 2 else {}
        (row,) = strict.post("/detect", params=options, content=saved(dim.crop((0, 0, width, 60)))).json()
        return row["width"], len(row["detections"])

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(ask, range(100, 164))) == [(width, width % 2) for width in range(100, 164)]


def test_requests_reach_the_engine_together(ink, monkeypatch):
    detector = Detector(ink, "cpu")
    together, real = threading.Barrier(detector.engine.workers, timeout=60), detector.network
    monkeypatch.setattr(detector, "network", lambda canvas: (together.wait(), real(canvas))[1])
    with served(detector) as client, ThreadPoolExecutor(together.parties) as pool:
        replies = list(pool.map(lambda _: client.post("/detect", content=BAR), range(together.parties)))
    assert {reply.status_code for reply in replies} == {200}


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"content": b""}, 415, "the file is empty"),
        ({"content": b"\0\0\0\x18ftypmp42" + bytes(99)}, 415, "a video, not an image"),
        ({"content": BAR[:-40]}, 422, "truncated"),
        ({"content": BAR[:12]}, 422, "the PNG header is damaged"),
        ({"content": b"%PDF-1.7 and no more"}, 422, "damaged PDF"),
        ({"content": BAR + bytes(100_000)}, 413, "over the limit of 100,000 bytes"),
        ({"files": {"file": BAR + bytes(100_000)}}, 413, "over the limit of 100,000 bytes"),
        ({"content": saved(Image.new("1", (500, 401)))}, 413, "500x401 is over the limit of 200,000 pixels"),
        ({"content": saved(Image.new("1", (70_000, 1)))}, 413, "a side of 70,000 pixels"),
        ({"content": blank_pdf(72, 720)}, 413, "page 2: 150"),
        ({"content": blank_pdf(9, 9, 9, 9)}, 413, "4 pages are over the limit of 3"),
        ({"files": {"image": BAR}}, 400, 'the field "file"'),
        ({"files": [("file", BAR), ("file", BAR)]}, 400, "Too many files"),
        ({"files": {"file": BAR}, "data": {"level": "line"}}, 400, "options go in the query string"),
        ({"content": BAR, "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, 400, "multipart"),
        ({"content": BAR, "params": {"low_text": 2}}, 422, "low_text: "),
        ({"content": BAR, "params": {"low_text": "nan"}}, 422, "low_text: "),
        ({"content": BAR, "params": {"level": "page"}}, 422, "level: "),
        ({"content": BAR, "params": {"include": "colours"}}, 422, "cannot include colours"),
        ({"content": BAR, "params": {"treshold": 1}}, 422, "treshold: "),
    ],
)
def test_a_refusal_names_its_cause(strict, request_, status, cause):
    got, detail = refusal(strict.post("/detect", **request_))
    assert (got, cause in detail) == (status, True), detail


def test_a_request_at_the_limits_is_served(strict):
    assert strict.post("/detect", content=BAR.ljust(100_000, b"\0")).status_code == 200
    assert strict.post("/detect", content=saved(Image.new("1", (500, 400)))).status_code == 200
    assert len(strict.post("/detect", content=blank_pdf(9, 9, 9)).json()) == 3


def test_a_long_body_is_refused_before_it_has_arrived(strict):
    with closing(begun(strict, 10**12)) as declared:
        assert declared.getresponse().status == 413
    assert strict.post("/detect", content=iter([BAR, bytes(100_000)])).status_code == 413  # chunked


def test_a_named_path_or_url_is_not_opened(strict):
    with socket.create_server(("127.0.0.1", 0)) as other:
        for name in (str(RECEIPT), RECEIPT.as_uri(), listening.url_of(other)):
            assert strict.post("/detect", content=name).status_code == 415
            assert strict.post("/detect", files={"file": (None, name)}).status_code == 400
            assert strict.post("/detect", files={"file": (name, b"")}).status_code == 415
            assert strict.post("/detect", files={"file": (name, BAR)}).json()[0]["width"] == 100
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_bad_page_is_an_error_row(strict):
    tiff = saved(bar(), "TIFF", save_all=True, append_images=[bar()])
    good, bad = strict.post("/detect", files={"file": ("a.tif", tiff[:-5000])}).json()
    assert len(good["detections"]) == 1
    assert (bad["source"], bad["page"], "truncated" in ErrorRow(**bad).error) == ("a.tif", 2, True)


@pytest.mark.parametrize(("error", "status"), [(MemoryError(), 503), (ModelError("secret.onnx broke"), 500)])
def test_the_servers_own_failure_is_not_blamed_on_the_file(ink, monkeypatch, caplog, error, status):
    def fail(_):
        raise error

    detector = Detector(ink, "cpu")
    monkeypatch.setattr(detector, "network", fail)
    with served(detector) as client:
        got, detail = refusal(client.post("/detect", content=BAR))
    assert (got, "secret" in detail, "secret" in caplog.text) == (status, False, status == 500)


def test_a_full_server_refuses_at_once_and_recovers(ink):
    detector = Stalling(ink)
    with served(detector, max_requests=3) as client, ThreadPoolExecutor(3) as pool:
        held = [pool.submit(client.post, "/detect", content=BAR) for _ in range(3)]
        wait_until(lambda: metric(client, "craft_requests_held") == 3)
        with closing(begun(client, 1000)) as extra:
            reply = extra.getresponse()
            assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
        assert client.get("/health").json()["status"] == "ok"
        detector.go.set()
        assert [future.result().status_code for future in held] == [200] * 3
        assert client.post("/detect", content=blank_pdf(9, 9)).status_code == 200
        assert [metric(client, "craft_requests_total", status=status) for status in ("200", "429")] == [4, 1]
        names = "craft_pages_total", "craft_request_seconds_count", "craft_requests_held"
        assert [metric(client, name) for name in names] == [5, 4, 0]


def test_a_stalled_upload_gives_up_its_place(ink):
    with served(Detector(ink, "cpu"), upload_seconds=0.05) as client, closing(begun(client, 1000)) as stalled:
        assert stalled.getresponse().status == 408
        assert metric(client, "craft_requests_held") == 0


def test_the_pages_of_a_client_that_left_are_dropped(ink):
    detector, long = Stalling(ink), blank_pdf(*[9] * 20)
    with served(detector) as client:
        with closing(begun(client, len(long), long)):
            wait_until(lambda: len(detector.started) == detector.engine.workers)
        wait_until(lambda: metric(client, "craft_requests_total", status="499") == 1)
        detector.go.set()
        assert client.post("/detect", content=BAR).status_code == 200
    assert detector.started == [long] * detector.engine.workers + [BAR]


def test_a_key_guards_detection_and_metrics(ink):
    with served(Detector(ink, "cpu"), api_key="sesame") as client:
        for given, status in ((b"", 401), (b"Bearer sesam", 401), (b"Bearer s\xe9same", 401), (b"Bearer sesame", 200)):
            headers = {"Authorization": given}
            assert client.post("/detect", content=BAR, headers=headers).status_code == status
            assert client.get("/metrics", headers=headers).status_code == status
        assert client.get("/health").json()["model"] == "ink"


def test_the_command_listens_locally_and_finishes_its_requests_on_sigterm(ink):
    command = [script("craft-serve"), "--port", "0", "--model", ink, "--provider", "cpu"]
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        client = stack.enter_context(client_of(process.stderr.readline().split()[-1]))
        assert client.base_url.host == "127.0.0.1"
        half_sent = stack.enter_context(closing(begun(client, len(BAR), BAR[:50])))
        wait_until(lambda: metric(client, "craft_requests_held") == 1)
        process.send_signal(signal.SIGTERM)
        with pytest.raises(httpx2.TransportError):
            wait_until(lambda: client.get("/health").is_error)
        half_sent.send(BAR[50:])
        assert len(json.load(half_sent.getresponse())[0]["detections"]) == 1
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_a_wrong_set_up_is_named(ink):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = "--model", ink, "--provider", "cpu", "--port", taken.getsockname()[1]
        assert "cannot listen on 127.0.0.1 port" in run("craft-serve", *options, status=2).stderr
        assert "the API key" in run("craft-serve", *options, status=2, env=os.environ | {"CRAFT_API_KEY": ""}).stderr


def test_without_the_extra_the_command_says_what_to_install():
    program = "import sys; sys.modules['fastapi'] = None; from craft_sdk.cli.serve import app; app()"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, 'pip install ".[serve]"' in result.stderr) == (2, True)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@contextmanager
def visited(browser, client, path):
    """A page that may ask nothing of any other host."""
    page, own, foreign = browser.new_page(), str(client.base_url), []
    page.route(lambda url: not url.startswith(own), lambda route: foreign.append(route.request.url) or route.abort())
    page.goto(str(client.base_url.join(path)))
    yield page
    page.close()
    assert not foreign


@needs_chromium
def test_the_page_draws_a_dropped_file(browser, client, detector):
    words, name = detector.detect(RECEIPT), '<img src=x onerror="document.title=1">.png'
    with visited(browser, client, "/") as page:
        drop = """([bytes, name]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        }"""
        page.evaluate(drop, [list(RECEIPT.read_bytes()), name])
        page.get_by_text(f"{name}: {len(words)} words on 1 page").wait_for()
        assert (page.locator("polygon").count(), page.locator("img").count()) == (len(words), 0)
        picture, first = page.locator("image").bounding_box(), page.locator("polygon").first.bounding_box()
        middle = (first["x"] + first["width"] / 2 - picture["x"]) * words.width / picture["width"]
        assert middle == pytest.approx(words.quads[0, :, 0].mean(), abs=3)
        decoded_width = """async (image) => {
            const copy = Object.assign(new Image(), {src: image.href.baseVal});
            return copy.decode().then(() => copy.naturalWidth);
        }"""
        assert page.locator("image").evaluate(decoded_width) == words.width
        page.select_option("#level", "line")
        page.get_by_text(f"{len(words.grouped('line'))} lines on 1 page").wait_for()
        page.set_input_files("#file", PDF)
        page.get_by_text("on 2 pages").wait_for()
        page.set_input_files("#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"x"})
        page.get_by_text("a.txt: not an image").wait_for()
        assert not page.locator("figure").count()


@needs_chromium
def test_the_page_asks_for_the_key(browser, ink):
    with served(Detector(ink, "cpu"), api_key="sesame") as client, visited(browser, client, "/") as page:
        page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": BAR})
        page.fill("#key", "sesame")
        page.press("#key", "Enter")
        page.get_by_text("a.png: 1 word on 1 page").wait_for()


@needs_chromium
def test_the_api_docs_can_send_a_file(browser, strict):
    with visited(browser, strict, "/docs") as page:
        page.click(".opblock-post .opblock-summary-control")
        page.get_by_text("Try it out").click()
        page.set_input_files("input[type=file]", {"name": "bar.png", "mimeType": "image/png", "buffer": BAR})
        page.get_by_text("Execute").click()
        assert '"source": "bar.png"' in page.inner_text(".live-responses-table")
