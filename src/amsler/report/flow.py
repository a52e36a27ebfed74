"""The flow diagram: how many samples were read, left out, and put in each split."""

from functools import partial

from matplotlib.axes import Axes

from amsler.findings import count
from amsler.report.accounting import left_out, parts
from amsler.report.answer import describe_samples
from amsler.report.canvas import GREY, Chart, shorten
from amsler.results.schema import Results, SplitResult

MAX_CLASSES_LISTED = 8
CLASSES_PER_LINE = 2
INCHES_PER_LINE = 0.17
BOX_COLOUR = "#e6ecf5"
# Heights are in lines of text, from the top down. Widths are shares of the figure.
TOP_MARGIN = 0.4
BOX_PADDING = 0.7
BOX_GAP = 0.7
FIRST_LINE_OFFSET = 0.85  # from the top of a box to the middle of its first line
TEXT_INDENT = 0.02
SOURCE_BOX_SIDES = (0.02, 0.62)
BRANCH_BOX_SIDES = (0.16, 0.98)
ARROW_START = (0.07, 2.1)  # on the lower edge of the first box

Box = list[str]  # lines of text, of which the first is the title


def chart(results: Results) -> Chart:
    noun = results.run.noun
    excluded = left_out(results)
    read_box = [f"Read: {count(results.samples, noun)}"]
    left_out_box = [f"Left out: {sum(excluded.values()):,}"]
    left_out_box += [f"{number:,} {reason}" for reason, number in excluded.items()]
    split_boxes = [_split_box(title, split, noun) for title, split in parts(results).items()]

    boxes = [read_box, left_out_box, *split_boxes]
    height = sum(len(box) + (BOX_PADDING + BOX_GAP) for box in boxes)
    caption = f"Every {noun} that was read, and where it went."
    return Chart("flow", "Flow of samples", caption, partial(_draw, boxes, height), INCHES_PER_LINE * height)


def _split_box(title: str, split: SplitResult, noun: str) -> Box:
    lines = [shorten(title, 42), describe_samples(split, noun)]
    class_counts = [f"{shorten(name, 14)} {number:,}" for name, number in split.support.items()]
    listed = class_counts[:MAX_CLASSES_LISTED]
    for start in range(0, len(listed), CLASSES_PER_LINE):
        lines.append(", ".join(listed[start : start + CLASSES_PER_LINE]))
    if len(class_counts) > MAX_CLASSES_LISTED:
        lines.append("and further classes")
    return lines


def _draw(boxes: list[Box], height: float, axes: Axes) -> None:
    """Stack the boxes: the samples read, those left out, then the splits. Arrows lead from the first to the rest."""
    axes.set_position((0, 0, 1, 1))
    axes.set(xlim=(0, 1), ylim=(height, 0))
    axes.set_axis_off()
    arrow = {"arrowstyle": "->", "connectionstyle": "angle,angleA=90,angleB=0", "color": GREY, "shrinkA": 0}

    top = TOP_MARGIN
    for index, box in enumerate(boxes):
        is_source = index == 0
        is_left_out = index == 1
        left, right = SOURCE_BOX_SIDES if is_source else BRANCH_BOX_SIDES
        bottom = top + len(box) + BOX_PADDING
        colour = "white" if is_left_out else BOX_COLOUR
        axes.fill_between([left, right], top, bottom, facecolor=colour, edgecolor=GREY, linewidth=0.8)
        for number, line in enumerate(box):
            weight = "bold" if number == 0 else "normal"
            axes.text(left + TEXT_INDENT, top + FIRST_LINE_OFFSET + number, line, size=8, va="center", weight=weight)
        if not is_source:
            axes.annotate("", (left, (top + bottom) / 2), ARROW_START, arrowprops=arrow)
        top = bottom + BOX_GAP
