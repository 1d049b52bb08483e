"""A Detector inside someone else's program: live sources, threads, memory, pickling and forks."""

import pickle
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import PDF, RECEIPT, red_bars
from PIL import Image

from craft_sdk import Detector, ImageError
from craft_sdk import detector as detector_module
from craft_sdk.inputs import ReadOptions, held_page, loading
from craft_sdk.support.concurrency import Budget, ordered_map

BAR = red_bars(200, 64, [(20, 20, 120, 40)])
PATIENCE = 60  # seconds before a test that hangs is failed


def test_results_come_before_the_sources_error(ink):
    def frames():
        yield from [BAR] * 10
        raise ConnectionError

    found = []
    with pytest.raises(ConnectionError):
        for words in Detector(ink).detect_many(frames()):
            found.append(len(words))
    assert found == [1] * 10


def test_a_result_does_not_wait_for_the_next_input(ink):
    camera = queue.SimpleQueue()
    results = Detector(ink).detect_many(iter(lambda: camera.get(timeout=PATIENCE), None))
    for _ in range(3):
        camera.put(RECEIPT)
        assert next(results).source == str(RECEIPT)
    camera.put(None)
    assert not list(results)


def test_stopping_early_hands_the_source_back():
    source = (number for number in range(1000))
    results = ordered_map(str, source, 2)
    assert next(results) == "0"
    results.close()
    assert next(source) <= 4


def test_heavy_items_are_not_read_ahead():
    drawn = []
    items = (drawn.append(number) for number in range(5))
    assert [len(drawn) for _ in ordered_map(str, items, 4, lambda _: 1)] == [1, 2, 3, 4, 5]


def test_a_program_can_end_while_its_source_waits(ink):
    code = f"""import sys, craft_sdk
results = craft_sdk.Detector({str(ink)!r}).detect_many(line.strip() for line in sys.stdin)
print(next(results).width)"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(f"{RECEIPT}\n".encode())
        process.stdin.flush()
        assert (process.wait(PATIENCE), process.stdout.read()) == (0, b"420\n")


def test_one_unloaded_pil_image_many_times(ink):
    detector = Detector(ink)
    for _ in range(5):
        assert [words.width for words in detector.detect_many([Image.open(RECEIPT)] * 4)] == [420] * 4


def test_a_bad_pil_image_from_a_generator_is_that_items_error(ink, tmp_path):
    (tmp_path / "cut.png").write_bytes(RECEIPT.read_bytes()[:3000])
    images, errors = (Image.open(path) for path in (tmp_path / "cut.png", RECEIPT)), []
    assert len(list(Detector(ink).detect_many(images, errors.append))) == len(errors) == 1


@pytest.mark.parametrize("source", [RECEIPT, PDF, BAR], ids=["image", "pdf", "array"])
def test_a_page_waits_for_room(monkeypatch, source):
    monkeypatch.setattr(loading, "_pixel_budget", Budget(1000))

    def hold():
        with held_page(source, 1, ReadOptions()):
            return True

    with ThreadPoolExecutor(1) as pool:
        with held_page(source, 1, ReadOptions()):
            second = pool.submit(hold)
            with pytest.raises(TimeoutError):
                second.result(0.2)
        assert second.result(PATIENCE)


def test_small_pages_are_held_together():
    together = threading.Barrier(3)

    def hold(_):
        with held_page(BAR, 1, ReadOptions()):
            return together.wait(PATIENCE)

    assert sorted(ordered_map(hold, range(3), 3)) == [0, 1, 2]


def test_running_out_of_memory_is_that_pages_error(ink, monkeypatch):
    monkeypatch.setattr(detector_module, "find", lambda *_: np.empty(1 << 60, "u1"))
    with pytest.raises(ImageError, match=r"receipt\.png: not enough memory") as caught:
        Detector(ink).detect(RECEIPT)
    assert pickle.loads(pickle.dumps(caught.value)).may_pass


def test_a_pickled_detector_keeps_its_options():
    detector = Detector(provider="cpu", dpi=100, text_threshold=0.8)
    assert np.array_equal(pickle.loads(pickle.dumps(detector)).detect(PDF).quads, detector.detect(PDF).quads)


def test_a_child_forked_in_the_midst_of_work_detects_and_exits():
    code = f"""import itertools, os, signal, sys, craft_sdk
detector = craft_sdk.Detector(provider="cpu", dpi=72)
expected = [len(words) for words in detector.detect_many([{str(PDF)!r}])]
busy = detector.detect_many(itertools.repeat({str(PDF)!r}))
next(busy)
if not os.fork():
    signal.alarm({PATIENCE})
    sys.exit([len(words) for words in detector.detect_many([{str(PDF)!r}])] != expected)
busy.close()
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=2 * PATIENCE)
