"""Averages two sets of weights from one training, which carries over to other places better than either.

python training/detector/blend.py EARLIER LATER OUT
"""

import sys

from safetensors.torch import load_file, save_file

earlier, later = map(load_file, sys.argv[1:3])
for name, weights in later.items():
    if weights.is_floating_point() and name != "prototypes":
        later[name] = ((weights.float() + earlier[name].float()) / 2).to(weights.dtype)
save_file(later, sys.argv[3])
