"""Read an image's text, with RapidOCR's recogniser: python examples/read_with_rapidocr.py IMAGE

It needs `pip install rapidocr`, which brings the recogniser's model.
"""

import sys

from rapidocr import RapidOCR

from craft_sdk import Detector

words, pixels = Detector().detect_with_pixels(sys.argv[1])
crops = words.grouped("line").crops_of(pixels[..., ::-1])  # RapidOCR takes BGR
if crops:
    print(*RapidOCR(params={"Global.log_level": "error"}).recognize_txt(crops).txts, sep="\n")
