"""The built-in model beyond the dev sets: other kinds of picture, any size, overheads, and long runs."""

import io
import os
import subprocess
import time
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pages
from common import DEV, GATHERED, MODEL, SETS, WORK, best_time, run_parts, script, verdict
from PIL import Image

from craft_sdk import Detector
from craft_sdk.engine import BUILT_IN_INT8, BUILT_IN_MODEL
from craft_sdk.evaluation.datasets import read_dataset
from craft_sdk.evaluation.scoring import Tally, score_iou
from craft_sdk.inputs import load_image, load_page
from craft_sdk.passes.finders import find

DETECTOR = Detector(MODEL, "cpu")
# Debian's fonts-noto-core, fonts-noto-cjk, fonts-dejavu and fonts-liberation2 have these.
LATIN_FONTS = ("", "DejaVuSerif.ttf", "LiberationSans-Regular.ttf", "LiberationMono-Regular.ttf")
SCRIPTS = {
    "Chinese": ("NotoSansCJK-Regular.ttc", "北京欢迎你 火车站 请勿吸烟 营业时间 图书馆 紧急出口 价格 谢谢"),
    "Japanese": ("NotoSerifCJK-Regular.ttc", "東京駅 ありがとう コーヒー 営業時間 お手洗い 新幹線 ラーメン"),
    "Korean": ("NotoSansCJK-Regular.ttc", "안녕하세요 서울역 감사합니다 영업시간 화장실 출구 커피"),
    "Cyrillic": ("NotoSerif-Regular.ttf", "Добро пожаловать вокзал выход часы работы библиотека спасибо"),
    "Arabic": ("NotoNaskhArabic-Regular.ttf", "مرحبا محطة القطار مخرج ساعات العمل مكتبة شكرا"),
    "Devanagari": ("NotoSansDevanagari-Regular.ttf", "नमस्ते रेलवे स्टेशन निकास पुस्तकालय धन्यवाद समय"),
    "Tamil": ("NotoSansTamil-Regular.ttf", "வணக்கம் நிலையம் நூலகம் நன்றி நேரம் வெளியே"),
}


def score(examples: Iterable[pages.Page]) -> Tally:
    return sum((score_iou(DETECTOR.detect(image).polygons, labels) for image, labels in examples), Tally())


def other_pictures() -> None:
    tables = [pages.digit_table(size, font) for size in (12, 16, 24, 36) for font in LATIN_FONTS]
    verdict("% of lone digits in table cells found", score(tables).recall, at_least=97)
    kinds = {
        "thumbnails with 8-pixel print": [pages.prose(300, 200, 8, font=font) for font in LATIN_FONTS],
        "banners with 10-pixel print": [pages.prose(468, 60, 10, font=font) for font in LATIN_FONTS],
        "dark 1080p screenshots": [pages.prose(1920, 1080, 13, font=font, dark=True) for font in LATIN_FONTS[:2]],
        "receipts": [pages.prose(380, 1400, 18, font=LATIN_FONTS[3])],
        "slides": [pages.prose(1280, 720, size, font=font) for size in (40, 90) for font in LATIN_FONTS],
    }
    for name, (font, text) in SCRIPTS.items():
        kinds[name] = [pages.prose(800, 500, size, words=text.split(), font=font) for size in (16, 32)]
    for name, examples in kinds.items():
        verdict(f"H-mean on {name}", score(examples).hmean, at_least=85)


def close_crops() -> None:
    for size in (16, 40, 120, 600):
        crops = [pages.close_crop(size, LATIN_FONTS[seed // 2 % 4], seed) for seed in range(80)]
        verdict(f"H-mean on close crops of one word in {size}-pixel type", score(crops).hmean, at_least=90)


def number_grids() -> None:
    for digits in (1, 2, 3, 5, 8):
        styles = product((13, 20), (1.3, 1.6, 2.2), LATIN_FONTS)
        grids = [pages.number_grid(size, digits, leading, font) for size, leading, font in styles]
        results = [(DETECTOR.detect(image), labels) for image, labels in grids]
        tally = sum((score_iou(words.polygons, labels) for words, labels in results), Tally())
        verdict(f"H-mean on grids of {digits}-digit numbers", tally.hmean, at_least=95)
        angles = np.concatenate([words.angles for words, _ in results])
        verdict("% of them that are reported upright", 100 * np.mean(abs(angles) < 20), at_least=97)


def no_text() -> None:
    """The halves of the dev photos that hold no label of any kind."""
    counts = []
    for sample in (sample for name in SETS[:2] for sample in read_dataset(DEV / name).samples):
        image = load_image(sample.image)
        middle, heights = len(image) // 2, np.concatenate([label.polygon[:, 1] for label in sample.labels] or [[0]])
        if heights.max() < middle or heights.min() > middle:
            counts.append(len(DETECTOR.detect(image[middle:] if heights.max() < middle else image[:middle])))
    print(f"{counts.count(0)} of {len(counts)} halves without text gave nothing; {sum(counts)} detections in all")


def any_size() -> None:
    forms = read_dataset(DEV / "funsd").samples[:24]
    cases = {
        "a 300-dpi page of 7-point print": ([pages.prose(1240, 877, 29, seed) for seed in range(8)], 2),
        "a 600x20000 screenshot": ([pages.prose(600, 1000, 13, seed) for seed in range(20)], 1),
        "an 8000x6000 drawing": ([pages.drawing(1000, 750, 13, seed) for seed in range(64)], 8),
        "a sheet of 24 forms": ([(load_image(form.image)[:1000, :754], form.labels) for form in forms], 6),
    }
    for name, (parts, columns) in cases.items():
        whole, started = pages.assemble(parts, columns), time.perf_counter()
        words = DETECTOR.detect(whole[0])
        seconds, joined, apart = (
            time.perf_counter() - started,
            score_iou(words.polygons, whole[1]).hmean,
            score(parts).hmean,
        )
        verdict(f"points lost on {name} ({joined:.1f} against {apart:.1f}, {seconds:.1f} s)", apart - joined, at_most=3)
    large = [sample for sample in read_dataset(DEV / "totaltext").samples if max(Image.open(sample.image).size) > 3000]
    photos = [(load_image(sample.image), sample.labels) for sample in large]
    seconds = best_time(lambda: [DETECTOR.detect(image) for image, _ in photos], 1) / len(photos)
    shrunk = [
        (
            cv2.resize(image, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA),
            [label.moved(0.3 * np.eye(2, 3)) for label in labels],
        )
        for image, labels in photos
    ]
    print(
        f"{len(photos)} photos of 7 to 12 MP: H-mean {score(photos).hmean:.1f} in {1000 * seconds:.0f} ms each; "
        f"shrunk first, {score(shrunk).hmean:.1f}"
    )


def pdf_examples(every: int) -> list[pages.Page]:
    """Real pages at 150 dpi, many of which have a footnote, a formula or a chart."""
    samples = read_dataset(GATHERED / "unseen-pages").samples[::every]
    return [(load_page(sample.image, sample.page).pixels, sample.labels) for sample in samples]


def pdf_pages() -> None:
    examples = pdf_examples(every=3)
    seconds = best_time(lambda: list(DETECTOR.detect_many(image for image, _ in examples)), 3) / len(examples)
    print(f"{len(examples)} PDF pages: H-mean {score(examples).hmean:.1f} in {1000 * seconds:.0f} ms each")


def overhead() -> None:
    """The time round the network, which bounds every GPU: its answers are recorded, and then played back."""
    for name in ("icdar2015", "funsd"):
        files, answers = sorted((DEV / name / "images").iterdir())[:25], []
        for file in files:
            find(
                lambda canvas: answers.append(DETECTOR.network(canvas)) or answers[-1], load_image(file), DETECTOR.info
            )

        def played_back() -> None:
            queue = iter(answers)
            for file in files:
                assert find(lambda _: next(queue), load_image(file), DETECTOR.info).polygons is not None

        total, reading = (
            1000 * best_time(job) / len(files) for job in (played_back, lambda: [load_image(f).size for f in files])
        )
        print(f"{name}: {total:.1f} ms a file with a network that takes no time, of which reading it is {reading:.1f}")
        if name == "icdar2015":
            verdict("ms round the network for a 720p photo", total, at_most=9)


def cold_start() -> None:
    command = [script("craft-detect"), DEV / "icdar2015" / "images" / "img_101.jpg"]
    verdict(
        "seconds for a cold craft-detect",
        best_time(lambda: subprocess.run(command, capture_output=True, check=True)),
        at_most=1,
    )
    verdict(
        "megabytes of model", sum(file.stat().st_size for file in (BUILT_IN_MODEL, BUILT_IN_INT8)) / 1e6, at_most=10
    )


def features() -> None:
    """Milliseconds for each feature, on a page and on one ten times as large."""
    for image, _ in (
        pages.prose(800, 600, 16),
        pages.assemble([pages.prose(800, 600, 16, seed) for seed in range(10)], 2),
    ):
        words, pdf = DETECTOR.detect(image), io.BytesIO()
        Image.fromarray(image).save(pdf, "PDF", resolution=150)
        jobs = {
            "detect": lambda: DETECTOR.detect(image),
            "PDF": lambda: DETECTOR.detect(pdf.getvalue()),
            **{name: lambda name=name: getattr(words[:], name) for name in ("angles", "lines", "characters")},
            "crops": lambda: words[:].crops(image),
            "JSON row": lambda: words[:].to_dict(),
        }
        print(f"{len(words)} words:", ", ".join(f"{name} {1000 * best_time(job, 3):.1f}" for name, job in jobs.items()))


def long_run() -> None:
    folder, peaks = WORK / "many", []
    for index in range(10_000):
        path = folder / f"{index // 1000}" / f"{index}.png"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pages.prose(60 + index % 50, 30 + index % 17, 10, index)[0]).save(path)
    for inputs in (folder / "0", folder):
        process = subprocess.Popen([script("craft-detect"), inputs], stdout=subprocess.DEVNULL)
        peak = 0
        while process.poll() is None:
            peak = max(peak, int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]))
            time.sleep(0.1)
        peaks.append(peak * os.sysconf("SC_PAGE_SIZE") / 2**20)
    verdict(
        f"memory for 10,000 files over 1,000 ({peaks[1]:.0f} and {peaks[0]:.0f} MB)", peaks[1] / peaks[0], at_most=1.15
    )


if __name__ == "__main__":
    scores = other_pictures, close_crops, number_grids, no_text, any_size, pdf_pages
    run_parts(*scores, overhead, cold_start, features, long_run)
