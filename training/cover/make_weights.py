"""Makes the starter cover weights: python training/cover/make_weights.py DATA WORK OUT [--without NAME]

A first head learns from the strokes and fills in the rest of their pictures. The head that ships learns from
made-up views of those. Each stage is kept in WORK.
"""

import argparse
import pickle
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from pictures import CLASSES, labelled_pictures
from PIL import Image
from safetensors.torch import save_file
from scenes import scene

from lookdown.models.runtime.patch_encoder import CELL, patch_encoder
from lookdown.models.segmenters.cells import CellHead, cell_features
from lookdown.perceive.cover.edges import resized, snapped

POOLS = {
    "ucmerced": 5,
    "river": 2.5,
    "dubai-seg": 2,
    "rsvqa-lr": 0.8,
    "rsvqa-hr": 0.8,
    "urban-trees-rgb": 0.8,
}
POOLS |= {"survey": 0.3, "aerial-cars": 0.4} | {f"buildings/site{n}.tif": 1 for n in (1, 2, 3)}
SCENES_A_FILE, CELLS_A_SCENE = 200, 200
BITS = 1 << torch.arange(len(CLASSES))


def kept(path, make):
    if not path.exists():
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def labelled_cells(features, allowed, count):
    """Some cells, each with what is allowed at four of its pixels."""
    rows, columns = features.shape[:2]
    fine = np.array(Image.fromarray(allowed).resize((columns * 2, rows * 2), Image.Resampling.NEAREST))
    labels = torch.from_numpy(fine).reshape(rows, 2, columns, 2).permute(0, 2, 1, 3).reshape(-1, 4)
    known = labels.any(1).nonzero()[:, 0]
    chosen = known[torch.randperm(len(known))[:count]]
    return features.flatten(0, 1)[chosen].bfloat16(), labels[chosen]


def fit(cells, epochs):
    features, labels = (torch.cat(part) for part in zip(*cells, strict=True))
    head, batch = CellHead(features.shape[1], len(CLASSES)), 512
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, epochs * -(-len(labels) // batch))
    for _ in range(epochs):
        for rows in torch.randperm(len(labels)).split(batch):
            allowed = (labels[rows, :, None] & BITS > 0).float()
            with torch.autocast("cpu", torch.bfloat16):
                logits = head(features[rows])
            chances = (allowed * logits.float().softmax(-1)[:, None]).sum(-1)[allowed.any(-1)]
            loss = ((1 - (chances + 1e-6) ** 0.3) / 0.3).mean()  # bounded, since some labels are wrong
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return head.eval().requires_grad_(False)


def encoded_whole(one):
    image = Image.fromarray(one.pixels)
    image = image.resize([round(side * one.zoom / CELL) * CELL for side in image.size])
    strips = [
        [
            image.crop((x, y, min(x + 512, image.width), min(y + 512, image.height)))
            for x in range(0, image.width, 512)
        ]
        for y in range(0, image.height, 512)
    ]
    return torch.cat(
        [torch.cat([cell_features(patch_encoder(), t) for t in row], 1) for row in strips]
    ).bfloat16()


def filled_in(data):
    pictures = list(labelled_pictures(data))
    stroked = [one for one in pictures if one.source != "dubai-seg"]
    features = [encoded_whole(one) for one in stroked]
    counts = [8000 if one.source == "buildings" else 400 for one in stroked]
    head = fit(
        [labelled_cells(f, one.allowed, n) for f, one, n in zip(features, stroked, counts, strict=True)], 5
    )
    for one, cells in zip(stroked, features, strict=True):
        image = Image.fromarray(one.pixels)
        guide = image.resize([side * 4 for side in cells.shape[1::-1]], Image.Resampling.BOX)
        chances = resized(snapped(head(cells.float()).softmax(-1).permute(2, 0, 1), guide), image.size)
        allowed = torch.from_numpy(np.where(one.allowed, one.allowed, 255))
        chances *= allowed & BITS[:, None, None].byte() > 0
        chances[CLASSES.index("building")] **= 3  # it takes a yard for a part of the house
        best, likeliest = chances.max(0)
        one.likeliest = likeliest.byte().numpy()
        one.allowed = np.where(best > 0.65 * chances.sum(0), 1 << one.likeliest, one.allowed).astype(np.uint8)
    for one in pictures:
        if one.likeliest is None:
            one.likeliest = np.log2(np.where(one.allowed, one.allowed & -one.allowed, 32)).astype(np.uint8)
    return pictures


def pool_of(picture):
    is_river = any(word in picture.name for word in ("river/", "beach/", "golfcourse/", "agricultural/"))
    return picture.name if picture.source == "buildings" else "river" if is_river else picture.source


def scene_cells(pictures, seed):
    pools, random, made = defaultdict(list), np.random.default_rng(seed), []
    for one in pictures:
        pools[pool_of(one)].append(one)
    pools["ucmerced"] += pools["river"]
    torch.manual_seed(seed)
    for name in random.choice(
        list(POOLS), SCENES_A_FILE, p=np.divide(list(POOLS.values()), sum(POOLS.values()))
    ):
        image, allowed = scene(pools[name], random)
        made.append((name, labelled_cells(cell_features(patch_encoder(), image), allowed, CELLS_A_SCENE)))
    return made


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "work", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--without", default="", help="Sets to leave out of the last stage, to measure on.")
    parser.add_argument("--files", type=int, default=4)
    given = parser.parse_args()
    torch.manual_seed(0)
    given.work.mkdir(parents=True, exist_ok=True)
    pictures = kept(given.work / "pictures.pickle", lambda: filled_in(given.data))
    cells = [
        some
        for seed in range(given.files)
        for name, some in kept(given.work / f"scenes-{seed}.pickle", lambda s=seed: scene_cells(pictures, s))
        if name.split("/")[0] not in given.without.split(",")
    ]
    torch.manual_seed(0)
    save_file({name: tensor.half() for name, tensor in fit(cells, 4).state_dict().items()}, given.out)


if __name__ == "__main__":
    main()
