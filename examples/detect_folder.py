"""Count the words in every image of a folder: python examples/detect_folder.py FOLDER"""

import sys

from craft_sdk import Detector

for words in Detector().detect_many([sys.argv[1]], on_error=lambda error: print("skipped", error)):
    print(f"{words.source}, page {words.page}: {len(words)} words in {len(words.lines)} lines")
