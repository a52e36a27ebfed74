"""The flow diagram of samples in and out."""

from functools import partial

from matplotlib.axes import Axes

from amsler.findings import count
from amsler.report.accounting import left_out, parts
from amsler.report.answer import on_whom
from amsler.report.canvas import GREY, Chart, short
from amsler.results.schema import Results

INCHES_A_LINE = 0.17
MOST_CLASSES_LISTED = 8


def chart(results: Results) -> Chart:
    noun, lost = results.run.noun, left_out(results)
    boxes = [[f"Read: {count(results.samples, noun)}"]]
    boxes.append([f"Left out: {sum(lost.values()):,}", *(f"{number:,} {why}" for why, number in lost.items())])
    for title, split in parts(results).items():
        classes = [f"{short(name, 14)} {number:,}" for name, number in split.support.items()][:MOST_CLASSES_LISTED]
        rows = [", ".join(classes[start : start + 2]) for start in range(0, len(classes), 2)]
        more = ["and further classes"] * (len(split.support) > MOST_CLASSES_LISTED)
        boxes.append([short(title, 42), on_whom(split, noun), *rows, *more])
    lines = sum(len(box) + 1.4 for box in boxes)
    caption = f"Every {noun} that was read, and where it went."
    return Chart("flow", "Flow of samples", caption, partial(_draw, boxes, lines), INCHES_A_LINE * lines)


def _draw(boxes: list[list[str]], lines: float, axes: Axes) -> None:
    axes.set_position((0, 0, 1, 1))
    axes.set(xlim=(0, 1), ylim=(lines, 0))
    axes.set_axis_off()
    top = 0.4
    for index, box in enumerate(boxes):
        left, bottom = 0.16 if index else 0.02, top + len(box) + 0.7
        colour, right = "white" if index == 1 else "#e6ecf5", 0.98 if index else 0.62
        axes.fill_between([left, right], top, bottom, facecolor=colour, edgecolor=GREY, linewidth=0.8)
        for number, line in enumerate(box):
            axes.text(
                left + 0.02, top + 0.85 + number, line, size=8, va="center", weight="normal" if number else "bold"
            )
        if index:
            arrow = {"arrowstyle": "->", "connectionstyle": "angle,angleA=90,angleB=0", "color": GREY, "shrinkA": 0}
            axes.annotate("", (left, (top + bottom) / 2), (0.07, 2.1), arrowprops=arrow)
        top = bottom + 0.7
