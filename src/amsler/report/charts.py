"""What each figure shows."""

import re
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from amsler.report.answer import METRIC_NAMES, shown_splits, split_title
from amsler.report.canvas import COLOURS, GREY, Chart, bounds, legend, line_style, short
from amsler.results.schema import LearningCurve, ModelResult, SplitResult
from amsler.stats.intervals import Estimate
from amsler.stats.scores import Curve

UNIT = (-0.02, 1.02)
MOST_CLASSES_NUMBERED = 12


def of_model(model: ModelResult) -> list[Chart]:
    charts = []
    if curve := model.learning_curve:
        folds = " Faint lines are single folds." * (len(curve.folds) > 1)
        best = [one.best_epoch for one in model.fitted if one.best_epoch]
        folds += " A star marks the epoch that was kept." * bool(best)
        captions = {"accuracy": "Healthy curves draw together as they go.", "loss": "Lower is better."}
        charts += [
            Chart(f"learning-{name}", f"Learning curve: {name}", caption + folds, partial(_learning, curve, best, name))
            for name, caption in captions.items()
            if {f"train_{name}", f"val_{name}"} <= set(curve.mean)
        ]
    if len(model.splits) > 1:
        caption = "Scores should hold or fall gently from left to right. Bars are 95% intervals."
        charts.append(Chart("ladder", "From training to new data", caption, partial(_ladder, model.splits)))
    return charts


def of_split(split: SplitResult, prevalence: float | None) -> list[Chart]:
    assumed = f" at a prevalence of {prevalence:.1%}" if prevalence and split.positive else ""
    confusion = "Counts, and shares of each true class. The diagonal is right."
    roc = "The nearer the top left corner, the better. The grey line is guessing."
    precision = "How often a call is right, as more of the class is found."
    reliability = "Points on the diagonal mean what they say. Numbers count samples; bands are 95% intervals."
    benefit = f"Net benefit{assumed}, with 95% bands. A model helps where it beats zero and treating all (thin)."
    referral = "Accuracy on the cases that the model keeps, with a 95% band, as more go to a person."
    errs = np.trace(split.confusion) < split.n
    weakest = "The class that is missed most often: what it is mistaken for, and what is mistaken for it."
    charts = [
        (True, Chart("confusion", "Confusion matrix", confusion, partial(_confusion, split))),
        (split.curves, Chart("roc", "ROC curve", roc, partial(_roc, split))),
        (split.curves, Chart("precision-recall", "Precision and recall", precision, partial(_precision, split))),
        (True, Chart("reliability", "Calibration", reliability, partial(_reliability, split))),
        (split.curves, Chart("decision", "Decision curve", benefit, partial(_decision, split))),
        (split.referral, Chart("referral", "Referring the least certain", referral, partial(_referral, split))),
        (not split.positive, Chart("classes", "By class", "Bars are 95% intervals.", partial(_classes, split))),
        (errs and not split.positive, Chart("weakest", "The weakest class", weakest, partial(_weakest, split))),
    ]
    return [chart for applies, chart in charts if applies]


def of_models(models: dict[str, ModelResult]) -> list[Chart]:
    """With two classes, every model's curve in one figure."""
    charts = []
    for title in shown_splits(next(iter(models.values())).splits):
        own = {name: model.splits[title] for name, model in models.items() if title in model.splits}
        if len(own) > 1 and all(one.positive and one.curves for one in own.values()):
            stem, where = re.sub(r"\W+", "-", title)[:40], f": {split_title(title)}"
            charts += [
                Chart(f"{stem}-roc", "ROC curves" + where, "The grey line is guessing.", partial(_rocs, own)),
                Chart(f"{stem}-calibration", "Calibration" + where, "In five bins.", partial(_reliabilities, own)),
                Chart(f"{stem}-decision", "Decision curves" + where, "Grey: treating all.", partial(_decisions, own)),
            ]
    return charts


def _rocs(splits: dict[str, SplitResult], axes: Axes) -> None:
    _roc_curves({name: split.curves[split.positive or ""] for name, split in splits.items()}, axes)
    legend(axes, "lower right")


def _reliabilities(splits: dict[str, SplitResult], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    for index, (name, split) in enumerate(splits.items()):
        bins = np.array([(one.count, one.predicted, one.observed.value) for one in split.reliability])
        fifth = np.unique(np.ceil(5 * bins[:, 1]).clip(1), return_inverse=True)[1]
        points = [np.bincount(fifth, bins[:, 0] * bins[:, k]) / np.bincount(fifth, bins[:, 0]) for k in (1, 2)]
        axes.plot(*points, marker="o", ms=3, linewidth=1, label=short(name), **line_style(index))
    axes.set(xlabel="Probability given", ylabel="How often it was so", xlim=UNIT, ylim=UNIT)
    legend(axes, "best")


def _decisions(splits: dict[str, SplitResult], axes: Axes) -> None:
    for index, (name, split) in enumerate(splits.items()):
        curve = split.decision_curves[split.positive or ""]
        axes.plot(curve["threshold"], curve["net_benefit"], linewidth=1, label=short(name), **line_style(index))
    axes.plot(curve["threshold"], curve["treat_all"], color=GREY, linewidth=0.7)
    _frame_benefit(axes, max(curve["high"]))


def _learning(curve: LearningCurve, best: list[int], measure: str, axes: Axes) -> None:
    for index, split in enumerate(("train", "val")):
        column, style = f"{split}_{measure}", line_style(index)
        for fold in curve.folds if len(curve.folds) > 1 else []:
            axes.plot(fold["step"], fold[column], alpha=0.25, linewidth=0.7, color=style["color"])
        marker = "o" if len(curve.mean["step"]) < 30 else ""
        axes.plot(curve.mean["step"], curve.mean[column], marker=marker, ms=3.5, label=split_title(split), **style)
    for fold, epoch in zip(curve.folds, best, strict=False):
        axes.plot(epoch, fold[f"val_{measure}"][epoch - 1], "*", ms=9, color="black")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="Training samples" if curve.unit == "rows" else "Epoch", ylabel=measure.capitalize())
    legend(axes, "best")


def _ladder(splits: dict[str, SplitResult], axes: Axes) -> None:
    columns = {name.removeprefix("external:"): split.metrics for name, split in splits.items()}
    _side_by_side(axes, columns, ("accuracy", "f1", "precision", "recall"))


def _classes(split: SplitResult, axes: Axes) -> None:
    present = {name: scores for name, scores in split.per_class.items() if split.support[name]}
    _side_by_side(axes, present, ("precision", "recall", "specificity", "f1"))


def _referral(split: SplitResult, axes: Axes) -> None:
    curve = split.referral
    axes.fill_between(curve["referred"], curve["low"], curve["high"], color=COLOURS[0], alpha=0.15, linewidth=0)
    axes.plot(curve["referred"], curve["value"], marker="o", ms=3, **line_style(0))
    axes.set(xlabel="Share referred to a person", ylabel="Accuracy on the rest", xlim=(-0.01, 0.51))


def _weakest(split: SplitResult, axes: Axes) -> None:
    counts, names = np.array(split.confusion), list(split.support)
    k = min(np.flatnonzero(counts.sum(1)), key=lambda k: counts[k, k] / counts[k].sum())
    name, others = short(names[k], 12), np.delete(np.arange(len(names)), k)
    sides = {f"{name} called this": counts[k, others], f"This called {name}": counts[others, k]}
    for index, (title, errors) in enumerate(sides.items()):
        axes.bar_label(axes.bar(np.arange(len(others)) + 0.4 * index - 0.2, errors, 0.4, color=COLOURS[index]))
        axes.plot([], [], "s", color=COLOURS[index], label=title)
    _name_columns(axes, [names[other] for other in others])
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(ylabel="Errors", ylim=(0, 1 + 1.5 * max(map(max, sides.values()))))
    axes.text(0.02, 0.98, f"{name}: recall {split.per_class[names[k]]['recall']}", transform=axes.transAxes, va="top")
    legend(axes, (0.0, 0.76))


def _side_by_side(axes: Axes, columns: dict[str, dict[str, Estimate]], metrics: tuple[str, ...]) -> None:
    for index, metric in enumerate(metrics):
        value, low, high = bounds([scores[metric] for scores in columns.values()])
        places, colour = np.arange(len(columns)) + (index - 1.5) * 0.15, COLOURS[index]
        axes.vlines(places, low, high, colour, linewidth=1.2)
        axes.plot(places, value, "osD^"[index], ms=4, color=colour, label=METRIC_NAMES[metric])
    _name_columns(axes, list(columns))
    bottom = axes.get_ylim()[0]
    axes.set(ylim=(bottom - (1 - bottom) * 0.35, 1 + (1 - bottom) * 0.02), ylabel="Score")
    axes.set_yticks([tick for tick in axes.get_yticks() if max(0, axes.get_ylim()[0]) <= tick <= 1.001])
    legend(axes, "lower left")


def _confusion(split: SplitResult, axes: Axes) -> None:
    counts, names = np.array(split.confusion), list(split.support)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    edges = np.arange(len(names) + 1) - 0.5
    longest = min(max(map(len, names)), 12)
    axes.set_position((left := 0.12 + 0.02 * longest, 0.15, 0.96 - left, 0.79))
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in product(range(len(names) * (len(names) <= MOST_CLASSES_NUMBERED)), repeat=2):
        text = f"{counts[row, column]:,}" + f"\n{shares[row, column]:.0%}" * (len(names) <= 6)
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour, size=min(9, 50 / len(names)))
    axes.set_yticks(range(len(names)), [short(name, 12) for name in names], size=8)
    _name_columns(axes, names)
    axes.set(xlabel="Called by the model", ylabel="True class", ylim=(edges[-1], edges[0]))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _name_columns(axes: Axes, names: list[str]) -> None:
    slanted: dict[str, Any] = {}
    if len(names) * min(max(map(len, names)), 12) > 34:
        slanted, box = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}, axes.get_position()
        axes.set_position((box.x0, 0.28, box.width, box.y1 - 0.28))
    axes.set_xticks(range(len(names)), [short(name, 12) for name in names], size=8, **slanted)


def _roc_curves(curves: dict[str, Curve], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    for index, (name, curve) in enumerate(curves.items()):
        axes.plot([0, *curve["false_positive_rate"]], [0, *curve["recall"]], label=short(name), **line_style(index))
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=UNIT, ylim=UNIT)


def _roc(split: SplitResult, axes: Axes) -> None:
    _roc_curves(split.curves, axes)
    if split.positive:
        found, cleared = (split.metrics[name].value or 0 for name in ("sensitivity", "specificity"))
        axes.plot(1 - cleared, found, "o", color=COLOURS[1], label="At the threshold")
    legend(axes, "lower right")


def _precision(split: SplitResult, axes: Axes) -> None:
    for index, (name, curve) in enumerate(split.curves.items()):
        precision = [curve["precision"][0], *curve["precision"]]
        axes.step([0, *curve["recall"]], precision, label=short(name), **line_style(index))
    axes.set(xlabel="Recall", ylabel="Precision", xlim=UNIT, ylim=UNIT)
    legend(axes, "lower left")


def _reliability(split: SplitResult, axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    predicted = [one.predicted for one in split.reliability]
    value, low, high = bounds([one.observed for one in split.reliability])
    axes.fill_between(predicted, low, high, color=COLOURS[0], alpha=0.12, linewidth=0)
    axes.vlines(predicted, low, high, COLOURS[0], linewidth=0.6)
    if split.uncalibrated:
        before = split.uncalibrated.reliability
        points = [one.predicted for one in before], [one.observed.value or 0 for one in before]
        axes.plot(*points, marker="s", ms=3, linewidth=1, label="Before calibration", **line_style(1))
    axes.plot(predicted, value, marker="o", ms=4, label="As reported", **line_style(0))
    for one in split.reliability:
        count = f"{one.count / 1000:.0f}k" if one.count >= 10_000 else str(one.count)
        axes.text(min(int(one.predicted * 10 - 1e-9), 9) / 10 + 0.05, -0.08, count, ha="center", size=6.5, color=GREY)
    subject = short(split.positive) if split.positive else "the likeliest class"
    axes.set(xlabel=f"Probability given to {subject}", ylabel="How often it was so", xlim=UNIT, ylim=(-0.1, 1.02))
    if split.uncalibrated:
        legend(axes, "upper left")


def _decision(split: SplitResult, axes: Axes) -> None:
    for index, (name, curve) in enumerate(split.decision_curves.items()):
        thresholds, style = curve["threshold"], line_style(index)
        axes.fill_between(thresholds, curve["low"], curve["high"], color=style["color"], alpha=0.15, linewidth=0)
        axes.plot(thresholds, curve["treat_all"], color=style["color"], linewidth=0.6)
        axes.plot(thresholds, curve["net_benefit"], label=short(name), **style)
    _frame_benefit(axes, max(max(curve["high"]) for curve in split.decision_curves.values()))


def _frame_benefit(axes: Axes, highest: float) -> None:
    top = highest + 0.01
    axes.axhline(0, color=GREY, linewidth=0.7)
    axes.set(xlabel="Risk at which one would treat", ylabel="Net benefit", xlim=(0, 1), ylim=(-0.2 * top, 1.1 * top))
    legend(axes, "best")
