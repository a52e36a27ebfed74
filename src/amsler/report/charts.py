"""The figures of a model's training and performance."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from amsler.arrays import Floats, Ints
from amsler.report.answer import METRIC_NAMES, detailed_splits, split_title
from amsler.report.canvas import COLOURS, GREY, Chart, add_legend, line_style, shorten, values_and_bounds
from amsler.results.schema import LearningCurve, ModelResult, SplitResult
from amsler.stats.calibration import BINS as CALIBRATION_BINS
from amsler.stats.scores import Bin, Curve, Metrics

UNIT_LIMITS = (-0.02, 1.02)  # an axis from 0 to 1, with room for lines along its ends
MAX_LABEL_LENGTH = 12  # characters in the name of a class or split on an axis
MAX_UPRIGHT_CHARACTERS = 34  # labels along the x axis are slanted if together they may be longer
MAX_CLASSES_WITH_COUNTS = 12  # a larger confusion matrix has only colours
MAX_CLASSES_WITH_SHARES = 6  # a larger one has counts but no percentages
DARK_CELL_SHARE = 0.55  # a darker cell needs white text
MAX_MARKED_STEPS = 29  # a longer learning curve has no markers
MERGED_CALIBRATION_BINS = 5  # where several models share a figure
METRIC_MARKERS = ("o", "s", "D", "^")


def of_model(model: ModelResult) -> list[Chart]:
    """The learning curves, and the scores from split to split."""
    charts = []
    if model.learning_curve:
        best_epochs = [fit.best_epoch for fit in model.fitted if fit.best_epoch]
        charts += _learning_charts(model.learning_curve, best_epochs)
    if len(model.splits) > 1:
        caption = "Scores should hold or fall gently from left to right. Bars are 95% intervals."
        charts.append(Chart("ladder", "From training to new data", caption, partial(_draw_split_scores, model.splits)))
    return charts


def _learning_charts(curve: LearningCurve, best_epochs: list[int]) -> list[Chart]:
    captions = {"accuracy": "Healthy curves draw together as they go.", "loss": "Lower is better."}
    charts = []
    for measure, caption in captions.items():
        if f"train_{measure}" not in curve.mean or f"val_{measure}" not in curve.mean:
            continue
        if len(curve.folds) > 1:
            caption += " Faint lines are single folds."
        if best_epochs:
            caption += " A star marks the epoch that was kept."
        draw = partial(_draw_learning_curve, curve, best_epochs, measure)
        charts.append(Chart(f"learning-{measure}", f"Learning curve: {measure}", caption, draw))
    return charts


def of_split(split: SplitResult, prevalence: float | None) -> list[Chart]:
    """One model's performance on one split. `prevalence` is what the user gave for the decision curve, if anything."""
    charts = []

    def add(name: str, title: str, draw: Callable[[SplitResult, Axes], None], caption: str) -> None:
        charts.append(Chart(name, title, caption, partial(draw, split)))

    caption = "Counts, and shares of each true class. The diagonal is right."
    add("confusion", "Confusion matrix", _draw_confusion, caption)
    if split.curves:
        add("roc", "ROC curve", _draw_roc, "The nearer the top left corner, the better. The grey line is guessing.")
        caption = "How often a call is right, as more of the class is found."
        add("precision-recall", "Precision and recall", _draw_precision_recall, caption)
    caption = "Points on the diagonal mean what they say. Numbers count samples; bands are 95% intervals."
    add("reliability", "Calibration", _draw_calibration, caption)
    if split.curves:
        assumed = f" at a prevalence of {prevalence:.1%}" if prevalence and split.positive else ""
        caption = f"Net benefit{assumed}, with 95% bands. A model helps where it beats zero and treating all (thin)."
        add("decision", "Decision curve", _draw_decision_curve, caption)
    if split.referral:
        caption = "Accuracy on the cases that the model keeps, with a 95% band, as more go to a person."
        add("referral", "Referring the least certain", _draw_referral, caption)
    if not split.positive:
        add("classes", "By class", _draw_class_scores, "Bars are 95% intervals.")
        has_errors = np.trace(split.confusion) < split.n
        if has_errors:
            caption = "The class that is missed most often: what it is mistaken for, and what is mistaken for it."
            add("weakest", "The weakest class", _draw_weakest_class, caption)
    return charts


def of_models(models: dict[str, ModelResult]) -> list[Chart]:
    """Figures with a curve for each model. There are none unless there are two classes and several models."""
    first_model = next(iter(models.values()))
    charts = []
    for split_name in detailed_splits(first_model.splits):
        by_model = {name: model.splits[split_name] for name, model in models.items() if split_name in model.splits}
        if len(by_model) < 2 or not all(split.positive and split.curves for split in by_model.values()):
            continue
        stem = re.sub(r"\W+", "-", split_name)[:40]
        for kind, title, caption, draw in (
            ("roc", "ROC curves", "The grey line is guessing.", _draw_models_roc),
            ("calibration", "Calibration", "In five bins.", _draw_models_calibration),
            ("decision", "Decision curves", "Grey: treating all.", _draw_models_decision_curves),
        ):
            full_title = f"{title}: {split_title(split_name)}"
            charts.append(Chart(f"{stem}-{kind}", full_title, caption, partial(draw, by_model)))
    return charts


# One model


def _draw_learning_curve(curve: LearningCurve, best_epochs: list[int], measure: str, axes: Axes) -> None:
    steps = curve.mean["step"]
    marker = "o" if len(steps) <= MAX_MARKED_STEPS else ""
    for index, split_name in enumerate(("train", "val")):
        column = f"{split_name}_{measure}"
        style = line_style(index)
        if len(curve.folds) > 1:
            for fold in curve.folds:
                axes.plot(fold["step"], fold[column], alpha=0.25, linewidth=0.7, color=style["color"])
        axes.plot(steps, curve.mean[column], marker=marker, ms=3.5, label=split_title(split_name), **style)
    for fold, epoch in zip(curve.folds, best_epochs, strict=False):
        axes.plot(epoch, fold[f"val_{measure}"][epoch - 1], "*", ms=9, color="black")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="Training samples" if curve.unit == "rows" else "Epoch", ylabel=measure.capitalize())
    add_legend(axes, "best")


def _draw_split_scores(splits: dict[str, SplitResult], axes: Axes) -> None:
    by_split = {name.removeprefix("external:"): split.metrics for name, split in splits.items()}
    _draw_grouped_scores(by_split, ("accuracy", "f1", "precision", "recall"), axes)


# One split


def _draw_confusion(split: SplitResult, axes: Axes) -> None:
    names = list(split.support)
    counts = np.array(split.confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    edges = np.arange(len(names) + 1) - 0.5

    left = 0.12 + 0.02 * _longest_label(names)  # room for the classes' names
    axes.set_position((left, 0.15, 0.96 - left, 0.79))
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    if len(names) <= MAX_CLASSES_WITH_COUNTS:
        _write_confusion_counts(counts, shares, axes)
    axes.set_yticks(range(len(names)), [shorten(name, MAX_LABEL_LENGTH) for name in names], size=8)
    _label_columns(names, axes)
    axes.set(xlabel="Called by the model", ylabel="True class", ylim=(edges[-1], edges[0]))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _write_confusion_counts(counts: Ints, shares: Floats, axes: Axes) -> None:
    """Both arrays are (true classes, predicted classes)."""
    n_classes = len(counts)
    font_size = min(9, 50 / n_classes)
    for row, column in np.ndindex(counts.shape):
        share = shares[row, column]
        text = f"{counts[row, column]:,}"
        if n_classes <= MAX_CLASSES_WITH_SHARES:
            text += f"\n{share:.0%}"
        colour = "white" if share > DARK_CELL_SHARE else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour, size=font_size)


def _draw_roc(split: SplitResult, axes: Axes) -> None:
    _draw_roc_curves(split.curves, axes)
    if split.positive:
        sensitivity = split.metrics["sensitivity"].value or 0
        specificity = split.metrics["specificity"].value or 0
        axes.plot(1 - specificity, sensitivity, "o", color=COLOURS[1], label="At the threshold")
    add_legend(axes, "lower right")


def _draw_precision_recall(split: SplitResult, axes: Axes) -> None:
    for index, (name, curve) in enumerate(split.curves.items()):
        # Extend the first step to a recall of 0.
        recall = [0, *curve["recall"]]
        precision = [curve["precision"][0], *curve["precision"]]
        axes.step(recall, precision, label=shorten(name), **line_style(index))
    axes.set(xlabel="Recall", ylabel="Precision", xlim=UNIT_LIMITS, ylim=UNIT_LIMITS)
    add_legend(axes, "lower left")


def _draw_calibration(split: SplitResult, axes: Axes) -> None:
    _draw_diagonal(axes)
    predicted = [bin_.predicted for bin_ in split.reliability]
    observed, low, high = values_and_bounds([bin_.observed for bin_ in split.reliability])
    axes.fill_between(predicted, low, high, color=COLOURS[0], alpha=0.12, linewidth=0)
    axes.vlines(predicted, low, high, COLOURS[0], linewidth=0.6)
    if split.uncalibrated:
        raw_predicted = [bin_.predicted for bin_ in split.uncalibrated.reliability]
        raw_observed = [bin_.observed.value or 0 for bin_ in split.uncalibrated.reliability]
        style = line_style(1)
        axes.plot(raw_predicted, raw_observed, marker="s", ms=3, linewidth=1, label="Before calibration", **style)
    axes.plot(predicted, observed, marker="o", ms=4, label="As reported", **line_style(0))
    _write_bin_counts(split.reliability, axes)

    subject = shorten(split.positive) if split.positive else "the likeliest class"
    axes.set(xlabel=f"Probability given to {subject}", ylabel="How often it was so")
    axes.set(xlim=UNIT_LIMITS, ylim=(-0.1, UNIT_LIMITS[1]))  # with room for the counts
    if split.uncalibrated:
        add_legend(axes, "upper left")


def _write_bin_counts(bins: list[Bin], axes: Axes) -> None:
    """Write each bin's number of samples below its middle."""
    for bin_ in bins:
        # A probability on the edge between two bins belongs to the lower.
        index = min(int(bin_.predicted * CALIBRATION_BINS - 1e-9), CALIBRATION_BINS - 1)
        middle = index / CALIBRATION_BINS + 0.5 / CALIBRATION_BINS
        text = f"{bin_.count / 1000:.0f}k" if bin_.count >= 10_000 else str(bin_.count)
        axes.text(middle, -0.08, text, ha="center", size=6.5, color=GREY)


def _draw_decision_curve(split: SplitResult, axes: Axes) -> None:
    for index, (name, curve) in enumerate(split.decision_curves.items()):
        thresholds = curve["threshold"]
        style = line_style(index)
        axes.fill_between(thresholds, curve["low"], curve["high"], color=style["color"], alpha=0.15, linewidth=0)
        axes.plot(thresholds, curve["treat_all"], color=style["color"], linewidth=0.6)
        axes.plot(thresholds, curve["net_benefit"], label=shorten(name), **style)
    max_benefit = max(max(curve["high"]) for curve in split.decision_curves.values())
    _finish_decision_axes(max_benefit, axes)


def _draw_referral(split: SplitResult, axes: Axes) -> None:
    curve = split.referral
    axes.fill_between(curve["referred"], curve["low"], curve["high"], color=COLOURS[0], alpha=0.15, linewidth=0)
    axes.plot(curve["referred"], curve["value"], marker="o", ms=3, **line_style(0))
    axes.set(xlabel="Share referred to a person", ylabel="Accuracy on the rest", xlim=(-0.01, 0.51))


def _draw_class_scores(split: SplitResult, axes: Axes) -> None:
    by_class = {name: scores for name, scores in split.per_class.items() if split.support[name]}
    _draw_grouped_scores(by_class, ("precision", "recall", "specificity", "f1"), axes)


def _draw_weakest_class(split: SplitResult, axes: Axes) -> None:
    """For the class with the lowest recall, draw its false negatives and false positives against each other class."""
    names = list(split.support)
    counts = np.array(split.confusion)
    present = np.flatnonzero(counts.sum(axis=1))
    weakest = min(present, key=lambda index: counts[index, index] / counts[index].sum())
    others = np.delete(np.arange(len(names)), weakest)

    label = shorten(names[weakest], MAX_LABEL_LENGTH)
    errors_by_title = {f"{label} called this": counts[weakest, others], f"This called {label}": counts[others, weakest]}
    bar_width = 0.4
    for index, (title, errors) in enumerate(errors_by_title.items()):
        positions = np.arange(len(others)) + bar_width * index - bar_width / 2
        bars = axes.bar(positions, errors, bar_width, color=COLOURS[index])
        axes.bar_label(bars)
        axes.plot([], [], "s", color=COLOURS[index], label=title)  # the legend lists lines, not bars

    _label_columns([names[other] for other in others], axes)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    max_errors = max(errors.max() for errors in errors_by_title.values())
    axes.set(ylabel="Errors", ylim=(0, 1 + 1.5 * max_errors))  # with room for the text and legend
    recall = split.per_class[names[weakest]]["recall"]
    axes.text(0.02, 0.98, f"{label}: recall {recall}", transform=axes.transAxes, va="top")
    add_legend(axes, (0.0, 0.76))


# Several models on one split, with two classes


def _draw_models_roc(by_model: dict[str, SplitResult], axes: Axes) -> None:
    _draw_roc_curves({name: split.curves[split.positive or ""] for name, split in by_model.items()}, axes)
    add_legend(axes, "lower right")


def _draw_models_calibration(by_model: dict[str, SplitResult], axes: Axes) -> None:
    _draw_diagonal(axes)
    for index, (name, split) in enumerate(by_model.items()):
        predicted, observed = _merge_bins(split.reliability)
        axes.plot(predicted, observed, marker="o", ms=3, linewidth=1, label=shorten(name), **line_style(index))
    axes.set(xlabel="Probability given", ylabel="How often it was so", xlim=UNIT_LIMITS, ylim=UNIT_LIMITS)
    add_legend(axes, "best")


def _merge_bins(bins: list[Bin]) -> tuple[Floats, Floats]:
    """Merge calibration bins into wider ones. Return the predicted and observed shares of those that hold samples."""
    counts = np.array([bin_.count for bin_ in bins])
    predicted = np.array([bin_.predicted for bin_ in bins])
    observed = np.array([bin_.observed.value for bin_ in bins])
    wide_bins = np.ceil(MERGED_CALIBRATION_BINS * predicted).clip(min=1)
    _, groups = np.unique(wide_bins, return_inverse=True)  # numbered without gaps
    totals = np.bincount(groups, counts)
    return np.bincount(groups, counts * predicted) / totals, np.bincount(groups, counts * observed) / totals


def _draw_models_decision_curves(by_model: dict[str, SplitResult], axes: Axes) -> None:
    curves = {name: split.decision_curves[split.positive or ""] for name, split in by_model.items()}
    for index, (name, curve) in enumerate(curves.items()):
        axes.plot(curve["threshold"], curve["net_benefit"], linewidth=1, label=shorten(name), **line_style(index))
    last_curve = list(curves.values())[-1]  # treating everyone has the same benefit whatever the model
    axes.plot(last_curve["threshold"], last_curve["treat_all"], color=GREY, linewidth=0.7)
    _finish_decision_axes(max(last_curve["high"]), axes)


# Parts of several figures


def _draw_diagonal(axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)


def _draw_roc_curves(curves: dict[str, Curve], axes: Axes) -> None:
    _draw_diagonal(axes)
    for index, (name, curve) in enumerate(curves.items()):
        axes.plot([0, *curve["false_positive_rate"]], [0, *curve["recall"]], label=shorten(name), **line_style(index))
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=UNIT_LIMITS, ylim=UNIT_LIMITS)


def _draw_grouped_scores(groups: dict[str, Metrics], metrics: tuple[str, ...], axes: Axes) -> None:
    """Draw up to four metrics side by side for each group, as points with their intervals."""
    for index, metric in enumerate(metrics):
        value, low, high = values_and_bounds([scores[metric] for scores in groups.values()])
        offset = 0.15 * (index - (len(metrics) - 1) / 2)
        positions = np.arange(len(groups)) + offset
        axes.vlines(positions, low, high, COLOURS[index], linewidth=1.2)
        axes.plot(positions, value, METRIC_MARKERS[index], ms=4, color=COLOURS[index], label=METRIC_NAMES[metric])
    _label_columns(list(groups), axes)

    # Leave room for the legend below the scores, but put ticks only where a score can be.
    lowest = axes.get_ylim()[0]
    span = 1 - lowest
    axes.set(ylim=(lowest - 0.35 * span, 1 + 0.02 * span), ylabel="Score")
    min_tick = max(0, axes.get_ylim()[0])
    axes.set_yticks([tick for tick in axes.get_yticks() if min_tick <= tick <= 1.001])
    add_legend(axes, "lower left")


def _finish_decision_axes(max_benefit: float, axes: Axes) -> None:
    top = max_benefit + 0.01
    axes.axhline(0, color=GREY, linewidth=0.7)
    axes.set(xlabel="Risk at which one would treat", ylabel="Net benefit", xlim=(0, 1), ylim=(-0.2 * top, 1.1 * top))
    add_legend(axes, "best")


def _label_columns(names: list[str], axes: Axes) -> None:
    """Put the names along the x axis, slanted if they would overlap."""
    text_style: dict[str, Any] = {"size": 8}
    if len(names) * _longest_label(names) > MAX_UPRIGHT_CHARACTERS:
        text_style |= {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        box = axes.get_position()
        bottom = 0.28  # slanted labels need more room
        axes.set_position((box.x0, bottom, box.width, box.y1 - bottom))
    axes.set_xticks(range(len(names)), [shorten(name, MAX_LABEL_LENGTH) for name in names], **text_style)


def _longest_label(names: list[str]) -> int:
    return min(max(len(name) for name in names), MAX_LABEL_LENGTH)
