"""Times a warm count with the defaults beside SAHI with DETR, on pictures that neither has just seen.

python benchmarks/count_speed.py "How many cars are there?" PICTURE...
"""

import sys
import time

from detect_speed import sahi

from lookdown import Lookdown
from lookdown.models.loading import EVERYDAY_DETECTOR

question, first, *pictures = sys.argv[1:]
engine = Lookdown()
contenders = {"SAHI": sahi(EVERYDAY_DETECTOR, 0.7), "Lookdown": lambda picture: engine.ask(picture, question)}
seconds = dict.fromkeys(contenders, 0.0)
for run in contenders.values():
    run(first)
for picture in pictures:
    for name, run in contenders.items():
        start = time.perf_counter()
        run(picture)
        seconds[name] += (time.perf_counter() - start) / len(pictures)
print(
    *(f"{name} {each:.2f} s;" for name, each in seconds.items()),
    f"{seconds['SAHI'] / seconds['Lookdown']:.1f}x",
)
