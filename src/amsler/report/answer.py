"""The answer in words: how good, how sure, on whom."""

from amsler.findings import count
from amsler.recipes import BASELINE
from amsler.results.schema import ModelResult, Results, SplitResult

VERDICTS = {
    "pass": "No check found a fault. That supports further study; it does not show fitness for clinical use.",
    "caution": "The scores stand, with reservations that belong in any write-up.",
    "incomplete": "Evidence is missing, so it cannot yet be said whether this model can be trusted.",
    "fail": "A check failed. Do not rely on this model or publish its scores as they are.",
}
DATA_VERDICTS = {
    "pass": "No check found a fault in the data.",
    "caution": "The data can be used, with reservations that belong in any write-up.",
    "fail": "Used as it is, this data would give scores that cannot be trusted.",
}
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "auc_delong": "AUC, DeLong-Obuchowski interval",
    "average_precision": "Average precision",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "npv": "Negative predictive value",
    "ppv_at_prevalence": "Positive predictive value at the given prevalence",
    "npv_at_prevalence": "Negative predictive value at the given prevalence",
    "recall": "Recall",
    "f1": "F1",
    "kappa": "Cohen's kappa",
    "mcc": "Matthews correlation",
    "ece": "ECE, top label",
    "mce": "MCE, top label",
    "ece_classwise": "ECE, one against the rest",
    "mce_classwise": "MCE, one against the rest",
    "brier": "Brier score, one against the rest",
    "brier_summed": "Brier score, summed over classes",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
MEANINGS = {
    "accuracy": "Share of all calls that were right.",
    "balanced_accuracy": "The same, with every class counting equally.",
    "auc": "How well it tells classes apart: 0.5 is guessing, 1 is perfect.",
    "sensitivity": "Share of {positive} that was found.",
    "specificity": "Share of {negative} that was rightly cleared.",
}
SPLIT_NAMES = {"train": "Training", "val": "Validation", "test": "Test", "holdout": "Holdout", "external": "External"}


def verdict_in_words(results: Results) -> str:
    return (VERDICTS if results.models else DATA_VERDICTS)[results.verdict]


def split_title(split: str) -> str:
    kind, _, name = split.partition(":")
    return SPLIT_NAMES[kind] + (f": {name}" if name else "")


def shown_splits(splits: dict[str, SplitResult]) -> dict[str, SplitResult]:
    """Those scored in detail: the held-out ones, or else the last."""
    return {name: split for name, split in splits.items() if split.reliability}


def headline_metrics(split: SplitResult) -> list[str]:
    return (
        ["auc", "sensitivity", "specificity", "accuracy"]
        if split.positive
        else ["accuracy", "balanced_accuracy", "auc"]
    )


def class_counts(split: SplitResult) -> str:
    return ", ".join(f"{number:,} {label}" for label, number in split.support.items())


def on_whom(split: SplitResult, noun: str, by_class: bool = False) -> str:
    patients = f"from {count(split.patients, 'patient')}" if split.identified else "without patient ids"
    return f"{count(split.distinct, noun)}{f' ({class_counts(split)})' * by_class} {patients}"


def in_words(name: str, split: SplitResult, noun: str) -> str:
    right = sum(row[index] for index, row in enumerate(split.confusion))
    source = {
        "train": "that it learned from, which says little about new ones",
        "val": "that were used to tune it, which tends to flatter",
        "test": "held out from the data it was developed on",
        "holdout": "that were set aside beforehand",
    }.get(name, "from another source")
    commonest = max(split.support.values()) / split.n
    return (
        f"The model was right for {right:,} of {count(split.n, noun)} {source} ({class_counts(split)}). "
        f"Always naming the commonest class would score {commonest:.0%}."
    )


def meaning(metric: str, split: SplitResult) -> str:
    """What a headline score is, and for sensitivity and specificity whose it is."""
    negative = next((name for name in split.support if name != split.positive), "")
    return MEANINGS[metric].format(positive=split.positive, negative=negative)


def thresholds(results: Results, model: ModelResult) -> list[str]:
    """Which threshold gave which sensitivity, where the folds' differ from the stored model's."""
    of_folds = [one.threshold for one in model.fitted if one.fold and one.threshold is not None]
    stored = model.fitted[-1].threshold if model.fitted else None
    if stored is None or all(one == stored for one in of_folds):
        return []
    return [
        f"The cross-validated sensitivity and specificity come from each fold's own threshold ({min(of_folds):.3f} to "
        f"{max(of_folds):.3f}). The stored model's threshold for {results.positive}, {stored:.3f}, applies to new, "
        "holdout and external cases; it does not reproduce the cross-validated figures."
    ]


def against_baseline(results: Results) -> list[str]:
    """Whether an ensemble earns its keep."""
    ensembles, lines = {model.member_of for model in results.models.values()}, []
    for one in results.comparisons:
        pair = {one.first, one.second}
        if one.metric == "auc" and one.split != "val" and BASELINE in pair and pair & ensembles:
            better = one.first if (one.difference.value or 0) > 0 else one.second
            outcome = f"{better} is ahead" if one.p < 0.05 else "these data cannot tell them apart"
            lines.append(
                f"{split_title(one.split)} AUC, {one.first} less {one.second}: {one.difference}, paired p = "
                f"{one.p:.2g}; {outcome}. ({BASELINE} is plain logistic regression.)"
            )
    return lines


def summary(results: Results) -> list[str]:
    """For the terminal."""
    lines = ["SYNTHETIC DATA: these scores say nothing about real eyes."] * results.synthetic
    findings = results.findings
    if results.selected is not None:
        model = results.models[results.selected]
        findings = findings + model.findings
        positive = f" (positive class: {results.positive})" if results.positive else ""
        lines.append(f"Model: {results.selected}{positive}. Scores with 95% intervals:")
        for name, split in shown_splits(model.splits).items():
            lines.append(f"  {split_title(name)}, {on_whom(split, results.run.noun)}")
            for metric in headline_metrics(split):
                whose = f"  for {split.positive}" if metric == "sensitivity" else ""
                lines.append(f"    {METRIC_NAMES[metric]:<18}{split.metrics[metric]}{whose}")
        lines += [*filter(None, [results.selection]), *thresholds(results, model)]
    lines += against_baseline(results)
    lines.append(f"Verdict: {results.verdict}. {verdict_in_words(results)}")
    return lines + [
        f"  {one.severity}: {one.message}" for one in findings if one.severity != "info" or not results.models
    ]
