"""Runs one finder of copies on a folder, in whichever environment has it, and writes the groups of file names.

usage: python benchmarks/copy_finders.py FOLDER OUT.json FINDER
"""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np


def amsler(folder: Path) -> list[list[str]]:
    from common import read

    from amsler.audit.duplicates.scans import duplicate_scans

    dataset = read(folder)
    return dataset.samples["id"].groupby(duplicate_scans(dataset.scans, os.cpu_count())).agg(list).tolist()


def perceptual_hash(path: Path) -> int:
    import imagehash
    from PIL import Image

    return int(str(imagehash.phash(Image.open(path))), 16)


def image_hash(folder: Path) -> list[list[Path]]:
    paths = sorted(folder.rglob("*.jp*g"))
    with ProcessPoolExecutor() as pool:
        hashes = np.array(list(pool.map(perceptual_hash, paths, chunksize=50)), np.uint64)
    near = (np.flatnonzero(np.bitwise_count(hashes[:later] ^ hashes[later]) <= 5) for later in range(len(paths)))
    return [[paths[earlier], path] for path, close in zip(paths, near, strict=True) for earlier in close]


def clean_vision(folder: Path) -> list[list[str]]:
    from cleanvision import Imagelab

    issues = {"exact_duplicates": {}, "near_duplicates": {}}
    lab = Imagelab(data_path=str(folder), verbose=False)
    lab.find_issues(issues, n_jobs=os.cpu_count(), verbose=False)
    return [group for issue in issues for group in lab.info[issue]["sets"]]


if __name__ == "__main__":
    finder = {"Amsler": amsler, "ImageHash": image_hash, "CleanVision": clean_vision}[sys.argv[3]]
    groups = [[Path(one).name for one in group] for group in finder(Path(sys.argv[1])) if len(group) > 1]
    Path(sys.argv[2]).write_text(json.dumps(groups))
