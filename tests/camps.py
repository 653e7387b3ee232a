"""Pictures for the real encoder: orange tents and round ponds on noisy grass."""

import numpy as np
from PIL import Image, ImageDraw

from lookdown.core.prompts import Reply

SIZE = (400, 300)
TENTS = [(40, 40), (140, 60), (330, 50), (60, 200), (200, 170), (270, 250), (360, 170)]
PONDS = [(240, 50), (140, 250), (110, 135)]


def field(tents, ponds):
    noise = np.random.default_rng(0).normal((95, 120, 70), 12, (300, 400, 3))
    image = Image.fromarray(noise.clip(0, 255).astype(np.uint8))
    pen = ImageDraw.Draw(image)
    for number, (x, y) in enumerate(tents):
        pen.regular_polygon((x, y, 20), 3, rotation=25 * number, fill="orange", outline="black")
    for x, y in ponds:
        pen.circle((x, y), 18, fill="navy")
    return image


def around(*spots):
    return [(x - 20, y - 20, x + 20, y + 20) for x, y in spots]


def are_on(boxes, spots):
    """One on each, and no other."""
    return len(boxes) == len(spots) and all(any(one.box.contains(*at) for one in boxes) for at in spots)


class ColourNamer:
    """Takes an orange middle for a tent and a navy one for a well."""

    name, input_side = "colour-namer", 64

    def __init__(self, yes_to_all=False):
        self.yes_to_all, self.looks = yes_to_all, 0

    def answer(self, image, prompts):
        self.looks += 1
        red, _, blue = image.getpixel((image.width // 2, image.height // 2))
        seen = "tent" if red > 220 else "well" if red < 20 < blue else "tree"
        return [self._reply(prompt, seen) for prompt in prompts]

    def _reply(self, prompt, seen):
        yes = 0.95 if self.yes_to_all or seen in prompt.text else 0.05
        return Reply("yes" if yes > 0.5 else "no", 0.95, {"yes": yes, "no": 1 - yes})


CAMP = field(TENTS, PONDS)
