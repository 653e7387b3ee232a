"""Times ground cover by name beside SAM 2.1-tiny's automatic masks, on one picture.

python benchmarks/cover_speed.py PICTURE [PROMPTS_A_SIDE]

SAM's own default is 32 prompts a side, which takes minutes.
"""

import sys
import time

from PIL import Image
from transformers import pipeline

from lookdown import Lookdown
from lookdown.models.loading import DEFAULT_OUTLINER

image, prompts = Image.open(sys.argv[1]).convert("RGB"), int(sys.argv[2]) if sys.argv[2:] else 32
engine, sam = Lookdown(None, None), pipeline("mask-generation", DEFAULT_OUTLINER)
engine.segment(image.resize((32, 32)))
contenders = {
    "Lookdown": lambda: engine.segment(image),
    "SAM": lambda: sam(image, points_per_crop=prompts, points_per_batch=16),
}
for name, run in contenders.items():
    start = time.process_time()
    run()
    print(
        f"{name}: {(time.process_time() - start) / (image.width * image.height) * 1e6:.1f} CPU s a megapixel"
    )
