"""craft-serve's throughput beside detect_many's, its latency, and its memory. Linux only.

The clients run on the same cores as the server, so their work counts against it.
"""

import http.client
import io
import json
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import DEV, MODEL, publish_table, run_parts, script, verdict
from PIL import Image, ImageDraw

from craft_sdk import Detector
from craft_sdk.inputs.finding import find_images

CLIENTS = 32
ROUNDS = 2
SMALL_REQUESTS = 10_000


class Server(NamedTuple):
    port: int
    pid: int

    def megabytes(self) -> float:
        """Resident memory."""
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


class Load(NamedTuple):
    seconds: float
    latencies: list[float]
    replies: list[bytes]


@contextmanager
def started() -> Iterator[Server]:
    command = [script("craft-serve"), "--port", "0", *(["--model", MODEL] if MODEL else [])]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(int(line.split(":")[-1]) for line in process.stderr if line.startswith("serving"))
            yield Server(port, process.pid)
        finally:
            process.terminate()


def send_all(server: Server, files: Sequence[bytes], clients: int) -> Load:
    """Each client keeps one connection, and sends its next file as soon as it has a reply."""
    own = threading.local()

    def connect() -> None:
        own.connection = http.client.HTTPConnection("127.0.0.1", server.port)

    def send(file: bytes) -> tuple[float, bytes]:
        sent = time.perf_counter()
        own.connection.request("POST", "/detect", file)
        reply = own.connection.getresponse()
        body = reply.read()
        assert reply.status == 200, body
        return time.perf_counter() - sent, body

    began = time.perf_counter()
    with ThreadPoolExecutor(clients, initializer=connect) as pool:
        latencies, replies = zip(*pool.map(send, files), strict=True)
    return Load(time.perf_counter() - began, list(latencies), list(replies))


def table_row(name: str, loads: Sequence[Load]) -> list[str]:
    latencies = [latency for load in loads for latency in load.latencies]
    rate = len(latencies) / sum(load.seconds for load in loads)
    percentiles = [f"{1000 * value:.0f} ms" for value in np.percentile(latencies, (50, 99))]
    return [name, str(len(latencies)), f"{rate:.1f}", *percentiles]


def speed() -> None:
    """The two take turns, so that a change in the machine's load falls on both."""
    photos = [Path(path).read_bytes() for path in find_images([DEV / "icdar2015" / "images"])]
    detector, library_seconds, crowds = Detector(MODEL), 0.0, []
    with started() as server:
        list(detector.detect_many(photos[:8]))
        send_all(server, photos[:8], CLIENTS)
        for _ in range(ROUNDS):
            began = time.perf_counter()
            results = list(detector.detect_many(photos))
            library_seconds += time.perf_counter() - began
            crowds.append(send_all(server, photos, CLIENTS))
        alone = send_all(server, photos, 1)
    served = [json.loads(reply)[0]["detections"] for reply in crowds[-1].replies]
    same = sum(words == found.to_dict()["detections"] for words, found in zip(served, results, strict=True))
    print(f"{same} of {len(photos)} replies are the same as detect_many's results")
    images = ROUNDS * len(photos)
    rows = [
        ["`detect_many`, with no server", str(images), f"{images / library_seconds:.1f}", "", ""],
        table_row(f"{CLIENTS} clients", crowds),
        table_row("1 client", [alone]),
    ]
    publish_table("serving.py", ["Load", "Photos", "Photos a second", "Median", "99th percentile"], rows)
    verdict("share of detect_many's throughput", library_seconds / sum(load.seconds for load in crowds), at_least=0.85)


def small_image(number: int) -> bytes:
    """Each is different, so that a cache of requests would show as growth."""
    image, file = Image.new("L", (56 + number % 8, 20), 255), io.BytesIO()
    ImageDraw.Draw(image).text((4, 4), f"No{number}")
    image.save(file, "PNG")
    return file.getvalue()


def memory() -> None:
    files, step, sizes = [small_image(number) for number in range(SMALL_REQUESTS)], SMALL_REQUESTS // 10, []
    with started() as server:
        for start in range(0, SMALL_REQUESTS, step):
            send_all(server, files[start : start + step], CLIENTS)
            sizes.append(server.megabytes())
    print(f"MB after each {step} requests:", *(f"{size:.1f}" for size in sizes))
    verdict(f"memory after {SMALL_REQUESTS} requests, over that after {step}", sizes[-1] / sizes[0], at_most=1.05)


if __name__ == "__main__":
    run_parts(speed, memory)
