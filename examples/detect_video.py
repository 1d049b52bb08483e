"""Count the words in each frame of a video: python examples/detect_video.py FILE"""

import sys
from collections.abc import Iterator

import cv2
import numpy as np

from craft_sdk import Detector


def frames(path: str) -> Iterator[np.ndarray]:
    video = cv2.VideoCapture(path)
    if not video.isOpened():
        sys.exit(f"{path}: not a readable video")
    while (frame := video.read()[1]) is not None:
        yield frame
    video.release()


for number, words in enumerate(Detector(bgr=True).detect_many(frames(sys.argv[1]))):
    print(f"frame {number}: {len(words)} words")
