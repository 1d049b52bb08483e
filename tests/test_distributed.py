"""Ray's actors, called without Ray. test_examples.py runs them on it."""

import json
import threading

import numpy as np
import pytest
from helpers import PDF, RECEIPT, SIGN

from craft_sdk.distributed import DetectBatches, DetectRows
from craft_sdk.engine import Engine


@pytest.fixture
def overlapping(monkeypatch):
    """The first run waits for a second one to begin."""
    meeting, inner, runs = threading.Barrier(2), Engine.run, []

    def run(engine, canvas):
        runs.append(1)
        if len(runs) <= 2:
            meeting.wait(20)
        return inner(engine, canvas)

    monkeypatch.setattr(Engine, "run", run)


def test_the_pages_of_a_record_overlap(overlapping, ink):
    records = DetectRows(model=ink, provider="cpu", threads=1)({"path": "a.pdf", "bytes": PDF.read_bytes()})
    assert [(record["source"], record["page"]) for record in records] == [("a.pdf", 1), ("a.pdf", 2)]


def test_the_files_of_a_batch_overlap(overlapping, ink):
    paths = [str(RECEIPT), "missing.png", str(SIGN)]
    batch = DetectBatches(model=ink, provider="cpu", threads=1)({"path": np.array(paths, object)})
    assert (batch["source"], batch["page"]) == (paths, [1, 1, 1])
    assert ["error" in json.loads(row) for row in batch["row"]] == [False, True, False]
