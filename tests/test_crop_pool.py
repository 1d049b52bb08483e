import multiprocessing
import os
import signal
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from craft_export.training.crop_pool import CropPool
from craft_export.training.devices import in_few_sizes
from craft_export.training.recipe import Recipe, Stage
from craft_sdk import UsageError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="crops are made in forked processes")


class NumberedLoader:
    """Each crop and its targets hold the example's number."""

    def __init__(self, on_example=lambda number: None):
        self.on_example = on_example

    def fill_caches(self):
        pass

    def example(self, number, size, window=0):
        self.on_example(number)
        return np.full((size, size, 3), number, np.int32), np.full((size // 2, size // 2), number, np.float32)


def numbers_drawn(steps, processes, loader=None, **settings):
    stage, drawn = Stage(crop=32, batch=8, **settings), []
    with closing(CropPool(loader or NumberedLoader(), stage, steps, 0, processes)) as pool:
        for step in steps:
            is_wide = bool(stage.wide_every) and step % stage.wide_every == 0
            crops, targets = pool.batch(step, is_wide)
            assert crops.shape == ((2, 64, 64, 3) if is_wide else (8, 32, 32, 3))
            assert (crops[:, ::2, ::2, 0] == targets).all()
            drawn += crops[:, 0, 0, 0].tolist()
    return drawn


def test_batches_do_not_depend_on_the_number_of_processes():
    steps = range(700)  # long enough for every slot to be filled again
    assert numbers_drawn(steps, 1, wide_every=4) == numbers_drawn(steps, 3, wide_every=4)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("reuse", [1, 4])
def test_a_crop_is_drawn_as_often_as_asked(reuse):
    counts = Counter(numbers_drawn(range(1000 * reuse), 2, crop_reuse=reuse))
    assert np.mean([counts[number] for number in range(2000, 6000)]) == pytest.approx(reuse, rel=0.05)


def test_a_later_round_has_new_crops():
    assert min(numbers_drawn(range(500, 600), 2)) >= 500 * 8


def test_closing_frees_the_shared_memory():
    def shared_maps():
        return Path("/proc/self/maps").read_text().count("/dev/zero")

    before = shared_maps()
    pool = CropPool(NumberedLoader(), Stage(crop=32, batch=8), range(10), 0, 1)
    assert shared_maps() > before
    pool.close()
    assert shared_maps() <= before


def test_an_error_in_a_process_reaches_the_trainer():
    def fail(number):
        if number == 70:
            raise UsageError("photo.jpg: damaged")

    with pytest.raises(UsageError, match=r"photo\.jpg: damaged"):
        numbers_drawn(range(10), 2, NumberedLoader(fail))


def test_a_killed_process_stops_the_run():
    loader = NumberedLoader(lambda number: number == 70 and os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(UsageError, match="set fewer processes"):
        numbers_drawn(range(10), 2, loader)


def test_settings_that_need_or_forbid_processes():
    with pytest.raises(UsageError, match="crop_reuse needs processes"):
        Recipe((Stage(crop_reuse=2),))
    with pytest.raises(UsageError, match="cannot have processes"):
        Recipe(weights="lite", corrections_only=True, processes=2)


def test_padding_to_few_sizes_keeps_the_maps():
    sizes = set()
    network = in_few_sizes(lambda image: sizes.add(image.shape[:2]) or image[::2, ::2])
    for shape in (32, 64), (1024, 96), (736, 1280), (1600, 928):
        image = np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8)
        assert (network(image) == image[::2, ::2]).all()
    assert sizes == {(1024, 1024), (2048, 2048)}
