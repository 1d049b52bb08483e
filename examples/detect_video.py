"""Count the words in each frame of a video: python examples/detect_video.py FILE [FRAMES_A_SECOND]"""

import sys

from craft_sdk import Detector

fps = float(sys.argv[2]) if len(sys.argv) > 2 else None
for words in Detector().detect_many(sys.argv[1], on_error=lambda error: sys.exit(str(error)), fps=fps):
    print(f"frame {words.page}, at {words.time:.2f} s: {len(words)} words")
