"""Read an image's text, with Tesseract as the recogniser: python examples/read_with_tesseract.py IMAGE"""

import io
import subprocess
import sys

from PIL import Image

from craft_sdk import Detector

words = Detector().detect(sys.argv[1])
crops = [Image.fromarray(crop) for crop in words.crops(sys.argv[1], height=48)]
if crops:
    # One multi-page TIFF, so that Tesseract starts once. It puts a form feed between pages.
    tiff = io.BytesIO()
    crops[0].save(tiff, "TIFF", save_all=True, append_images=crops[1:])
    read = subprocess.run(["tesseract", "-", "-", "--psm", "8"], input=tiff.getvalue(), capture_output=True, check=True)
    texts = [text.strip() for text in read.stdout.decode().split("\f")]
    for line in words.lines:
        print(" ".join(texts[word] for word in line))
