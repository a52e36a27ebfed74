"""Planted copies among the real scans, beside ImageHash and CleanVision. PEERS is a Python that has those two.

usage: python benchmarks/copies.py PEERS
"""

import json
import os
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from timing import real_data, timed

random = np.random.default_rng(11)
COPIES_AN_EDIT = 100


def cropped(image: Image.Image, most: float) -> Image.Image:
    left, top, right, bottom = random.uniform(0, most, 4) * np.tile(image.size, 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def turned(image: Image.Image, most: float) -> Image.Image:
    return image.rotate(random.choice([-1, 1]) * random.uniform(1, most), Image.Resampling.BILINEAR)


def brightened(image: Image.Image) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(random.uniform(1.1, 1.5))


def resized(image: Image.Image) -> Image.Image:
    return image.resize(np.round(random.uniform(0.35, 1.5) * np.array(image.size)).astype(int).tolist())


EDITS = {
    "re-saved": lambda image: image,
    "resized": resized,
    "mirrored": ImageOps.mirror,
    "brightened": brightened,
    "cropped": lambda image: cropped(image, 0.1),
    "rotated": lambda image: turned(image, 5),
    "all at once": lambda image: resized(brightened(ImageOps.mirror(cropped(turned(image, 3), 0.05)))),
}


def run(finder: str, folder: Path, scratch: Path) -> set[tuple[str, str]]:
    script, out = Path(__file__).with_name("copy_finders.py"), scratch / "groups.json"
    os.environ.update(AMSLER_CACHE=str(scratch / "cache"), TQDM_DISABLE="1")
    timed(script, folder, out, finder, python=sys.executable if finder == "Amsler" else sys.argv[1])
    return {pair for group in json.loads(out.read_text()) for pair in combinations(sorted(group), 2)}


def accuracy(scratch: Path) -> None:
    folder, originals = scratch / "scans", sorted(real_data().glob("scans/*/*/*"))
    folder.mkdir()
    for number, path in enumerate(originals):
        (folder / f"{number}.jpg").write_bytes(path.read_bytes())
    chosen = random.permutation(len(originals))[: COPIES_AN_EDIT * len(EDITS)].reshape(len(EDITS), -1)
    planted = {}
    for (name, edit), numbers in zip(EDITS.items(), chosen, strict=True):
        for number in numbers:
            edit(Image.open(originals[number])).save(folder / f"{number}c.jpg", quality=int(random.integers(40, 95)))
        planted[name] = {(f"{number}.jpg", f"{number}c.jpg") for number in numbers}
    true = set().union(*planted.values())
    print(f"| | {' | '.join(EDITS)} | recall | false pairs | precision |\n" + "|---" * (len(EDITS) + 4) + "|")
    for finder in ("Amsler", "ImageHash", "CleanVision"):
        pairs = run(finder, folder, scratch)
        each = " | ".join(str(len(pairs & some)) for some in planted.values())
        right = len(pairs & true)
        print(f"| {finder} | {each} | {right}/{len(true)} | {len(pairs - true)} | {right}/{len(pairs)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        accuracy(Path(scratch))
