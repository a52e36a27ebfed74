"""The default and the papers' models on the Kermany scans, with OCTID as the external set. The runs stay in FOLDER.

usage: python benchmarks/recipes.py FOLDER [MODEL ...]
"""

import os
import sys
import tempfile
from pathlib import Path

from timing import amsler, octid_as_external, real_data

from amsler import load

if __name__ == "__main__":
    print("| model | training | test | OCTID | verdict | findings | seconds | peak MB |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["AMSLER_CACHE"] = cache
        for name in sys.argv[2:] or ("auto", "vgg16-mlp", "screen", "cnn", "cnn-aug", "densenet201", "fusion"):
            out, data = Path(sys.argv[1], name.replace(":", "-")), real_data() / "scans/kermany"
            seconds, megabytes = amsler("train", data, "--model", name, *octid_as_external(), "--out", out)
            model = load(out).results.models[name]
            scores = " | ".join(str(model.splits[split].metrics["accuracy"]) for split in ("train", "test", "external"))
            findings = ", ".join(dict.fromkeys(finding.code for finding in model.findings))
            print(f"| {name} | {scores} | {model.verdict} | {findings} | {seconds:.0f} | {megabytes:.0f} |", flush=True)
