"""Print where each word is in a PDF's own coordinates: python examples/detect_pdf.py FILE"""

import sys

from craft_sdk import Detector

for words in Detector(dpi=150).detect_many([sys.argv[1]]):
    points = words.in_reading_order().quads @ words.to_pdf[:, :2].T + words.to_pdf[:, 2]
    for (left, bottom), (right, top) in zip(points.min(axis=1), points.max(axis=1), strict=True):
        print(f"page {words.page}: {left:.0f} {bottom:.0f} {right:.0f} {top:.0f}")
