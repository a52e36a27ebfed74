"""Every feature beside its peers, in one run. Writes the tables of docs/performance.md. `make bench` runs it.

usage: python benchmarks/bench.py PEERS [RACE ...]      with races named, their rows are only printed
"""

import csv
import json
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from timing import HERE, Timing, amsler, call, octid_as_external, real_data, timed

PAGE = HERE.parent / "docs/performance.md"
HEADER = "| work | seconds | peak MB | peer | its seconds | its peak MB | times as fast |\n" + "|---" * 7 + "|"
RUNTIMES = ("ONNX Runtime", "OpenVINO")
RACES = ("start", "vgg16", "densenet", "default_model", "tables", "optidon", "bootstrap", "copies", "screen")
Row = tuple[str, Timing, dict[str, Timing]]


class Races:
    def __init__(self, peers: Path, scratch: Path) -> None:
        self.pycaret, self.others = (peers / name / "bin/python" for name in ("pycaret", "others"))
        self.scratch, self.kermany, self.table = (
            scratch,
            real_data() / "scans/kermany",
            real_data() / "tables/GlaucomaM.csv",
        )
        self.notes = []
        os.environ.update(AMSLER_CACHE=str(scratch / "cache"), TQDM_DISABLE="1")

    def new(self, suffix: str = "") -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch), f"out{suffix}")

    def cold(self, *arguments: object) -> Timing:
        return amsler(*arguments, "--cache", self.new())

    def some_scans(self, number: int) -> Path:
        folder, every = self.new(), sorted(self.kermany.glob("*/*"))
        for path in every[:: len(every) // number]:
            (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / path.parent.name)
        return folder

    @cached_property
    def synthetic(self) -> Path:
        call("synthetic.write", folder := self.new(), 10_000)
        return folder

    def start(self) -> Iterator[Row]:
        yield "`--help`", sorted(amsler("--help") for _ in range(5))[2], {}

    def vgg16(self) -> Iterator[Row]:
        scans, model = self.some_scans(200), self.new(".onnx")
        call("plain.vgg16_as_onnx", model)
        peers = {"plain PyTorch": call("plain.vgg16_features", scans)}
        peers |= {name: call("runtimes.vgg16_features", name, model, scans, python=self.others) for name in RUNTIMES}
        yield "VGG16 features of 200 scans †", call("networks.vgg16_features", scans), peers
        script = {"plain PyTorch": call("plain.vgg16_mlp", self.kermany)}
        for title in ("`train --model vgg16-mlp`, 1,000 scans", "the same again, from the cache"):
            yield title, amsler("train", self.kermany, "--model", "vgg16-mlp", "--out", self.new()), script

    def densenet(self) -> Iterator[Row]:
        ours = call("networks.densenet", self.some_scans(500), 2, links := self.new())
        title = f"DenseNet201, 2 epochs of {len(list(links.glob('*/*')))} scans †"
        yield title, ours, {"plain PyTorch": call("plain.densenet", links, 2)}

    def densenet_at_scale(self) -> Iterator[Row]:
        """For a GPU."""
        call("synthetic.write", scans := self.new(), 84_484)
        ours = call("networks.densenet", scans, 1, links := self.new())
        title = f"DenseNet201, an epoch of {len(list(links.glob('*/*'))):,} synthetic scans †"
        yield title, ours, {"plain PyTorch": call("plain.densenet", links, 1)}

    def default_model(self) -> Iterator[Row]:
        run, model, one, gap = self.new(), self.new(".onnx"), self.some_scans(1), 0.0
        yield "`train`, 1,000 scans and OCTID", self.cold("train", self.kermany, *octid_as_external(), "--out", run), {}
        external = json.loads((run / "results.json").read_text())["models"]["auto"]["splits"]["external"]["metrics"]
        self.notes.append(
            "The default model's accuracy on OCTID is {value:.3f} ({low:.3f} to {high:.3f}).".format(
                **external["accuracy"]
            )
        )
        yield "`export` of that model", amsler("export", run, "--out", model), {}
        for title, scans in (("one scan", one), ("1,000 scans", self.kermany)):
            outs = {name: self.new(".json") for name in ("plain PyTorch", *RUNTIMES)}
            peers = {"plain PyTorch": call("plain.predict", run / "models/auto", scans, outs["plain PyTorch"])}
            peers |= {
                name: call("runtimes.predict", name, model, scans, outs[name], python=self.others) for name in RUNTIMES
            }
            yield f"`predict`, {title}", self.cold("predict", run, scans, "--out", ours := self.new(".csv")), peers
            rows = list(csv.reader(ours.read_text().splitlines()))[1:]
            for theirs in (json.loads(out.read_text()) for out in outs.values()):
                gap = max(
                    gap, *(abs(float(a) - b) for row in rows for a, b in zip(row[2:6], theirs[row[0]], strict=True))
                )
        self.notes.append(f"Its probabilities and the three peers' differ by at most {gap:.0e}.")
        yield "Python: `predict`, one scan †", call("api.predict", run, one, 9), {}
        yield "Python: `predict`, 1,000 scans †", call("api.predict", run, self.kermany, 1), {}
        yield (
            "`train --model frozen`, 1,000 scans",
            self.cold("train", self.kermany, "--model", "frozen", "--out", self.new()),
            {},
        )

    def tables(self) -> Iterator[Row]:
        run, row, stored = self.new(), self.new(".csv"), self.new()
        row.write_text("\n".join(self.table.read_text().splitlines()[:2]))
        peer = {"PyCaret": call("table_peers.train", self.table, stored, python=self.pycaret)}
        yield "`train`, GlaucomaM", amsler("train", self.table, "--out", run), peer
        yield "Python: the same †", call("api.train", self.table), {}
        cold, warm = (call("table_peers.predict", stored, row, repeats, python=self.pycaret) for repeats in (0, 9))
        yield "`predict`, one row", amsler("predict", run, row, "--out", self.new(".csv")), {"PyCaret": cold}
        yield "Python: the same †", call("api.predict", run, row, 9), {"PyCaret": warm}

    def optidon(self) -> Iterator[Row]:
        loop, run = {"scikit-learn loop ‡": call("optidon.search", "plain")}, self.new()
        yield "OptiDON's search of 10,000 subsets †", call("optidon.search", "Amsler"), loop
        yield (
            "`train --recipe optidon`, beside that search",
            amsler("train", self.table, "--recipe", "optidon", "--out", run),
            loop,
        )
        ours, theirs = (call("optidon.explain", who, run) for who in ("Amsler", "shap"))
        yield "SHAP of that ensemble, a row at equal error †", ours, {"shap": theirs}

    def bootstrap(self) -> Iterator[Row]:
        loop = {"scikit-learn loop ‡": call("bootstrap.plain")}
        yield "1,000 resamples of 83,484 synthetic rows †", call("bootstrap.ours"), loop
        call("bootstrap.write", path := self.new(".csv"))
        yield "`evaluate` of those rows", amsler("evaluate", path, "--out", self.new()), loop

    def copies(self) -> Iterator[Row]:
        for title, scans in (("1,000 scans", self.kermany), ("10,000 synthetic scans", self.synthetic)):
            finder = (HERE / "copy_finders.py", scans, self.new(".json"))
            peers = {name: timed(*finder, name, python=self.others) for name in ("CleanVision", "ImageHash")}
            yield f"`check`, {title}", self.cold("check", scans, "--out", self.new()), peers

    def screen(self) -> Iterator[Row]:
        ours, peer = call("screen.ours", self.scratch), call("table_peers.screen", self.scratch, python=self.pycaret)
        call("screen.write_accuracies", self.scratch)
        yield "The screen, 696 scans in two folds †", ours, {"PyCaret": peer}


def lines(title: str, ours: Timing, peers: dict[str, Timing]) -> Iterator[str]:
    def cells(one: Timing) -> str:
        return f"{float(f'{one.seconds:.3g}'):,g} | {one.megabytes:,.0f}"

    theirs = [f"{name} | {cells(one)} | {one.seconds / ours.seconds:.2f}" for name, one in peers.items()]
    for number, peer in enumerate(theirs or [" | | |"]):
        yield f"| {' | |' if number else f'{title} | {cells(ours)}'} | {peer} |"


def hardware() -> str:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else f"model name: {platform.processor()}"
    name, memory = re.findall(r"model name\s*: (.*)", info), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return (
        f"Measured on {os.cpu_count()} cores of {name[0] if name else platform.machine()}"
        f"{' with bfloat16' * ('avx512_bf16' in info)}, {memory / 2**30:.0f} GB of memory and "
        f"{'a' if shutil.which('nvidia-smi') else 'no'} CUDA GPU."
    )


def publish(name: str, text: str) -> None:
    block = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    PAGE.write_text(block.sub(lambda _: f"\n{text}\n\n", PAGE.read_text(encoding="utf-8"), 1), encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        races, table = Races(Path(sys.argv[1]).absolute(), Path(scratch)), [HEADER]
        for line in (line for race in sys.argv[2:] or RACES for row in getattr(races, race)() for line in lines(*row)):
            print(line, flush=True)
            table.append(line)
        if not sys.argv[2:]:
            publish("bench", "\n".join([hardware(), "", *table, "", *races.notes]))
            publish("screen", Path(scratch, "screen.md").read_text())
