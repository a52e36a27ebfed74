"""The main results in sentences, shared by the report, the terminal and the prediction page."""

from amsler.findings import count
from amsler.recipes import BASELINE
from amsler.results.schema import ModelResult, Results, SplitResult

SIGNIFICANCE_LEVEL = 0.05
VERDICTS = {
    "pass": "No check found a fault. That supports further study; it does not show fitness for clinical use.",
    "caution": "The scores stand, with reservations that belong in any write-up.",
    "incomplete": "Evidence is missing, so it cannot yet be said whether this model can be trusted.",
    "fail": "A check failed. Do not rely on this model or publish its scores as they are.",
}
# For `check`, which judges the data and trains no model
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
METRIC_MEANINGS = {
    "accuracy": "Share of all calls that were right.",
    "balanced_accuracy": "The same, with every class counting equally.",
    "auc": "How well it tells classes apart: 0.5 is guessing, 1 is perfect.",
    "sensitivity": "Share of {positive} that was found.",
    "specificity": "Share of {negative} that was rightly cleared.",
}
SPLIT_NAMES = {"train": "Training", "val": "Validation", "test": "Test", "holdout": "Holdout", "external": "External"}
# These complete "The model was right for 90 of 100 scans ...". Any other split is an external set.
SPLIT_DESCRIPTIONS = {
    "train": "that it learned from, which says little about new ones",
    "val": "that were used to tune it, which tends to flatter",
    "test": "held out from the data it was developed on",
    "holdout": "that were set aside beforehand",
}


def verdict_in_words(results: Results) -> str:
    sentences = VERDICTS if results.models else DATA_VERDICTS
    return sentences[results.verdict]


def selected_model(results: Results) -> ModelResult:
    """The model that the report leads with. The results must hold at least one."""
    return results.models[results.selected or ""]


def split_title(split_name: str) -> str:
    """A split's name for a reader: 'val' is 'Validation', and 'external:Leeds' is 'External: Leeds'."""
    kind, _, set_name = split_name.partition(":")
    if set_name:
        return f"{SPLIT_NAMES[kind]}: {set_name}"
    return SPLIT_NAMES[kind]


def detailed_splits(splits: dict[str, SplitResult]) -> dict[str, SplitResult]:
    """The splits that were scored in detail: the held-out ones, or the last split if none is held out."""
    return {name: split for name, split in splits.items() if split.reliability}


def headline_metrics(split: SplitResult) -> list[str]:
    """The few metrics that are shown first. Only a two-class outcome has a positive class."""
    if split.positive:
        return ["auc", "sensitivity", "specificity", "accuracy"]
    return ["accuracy", "balanced_accuracy", "auc"]


def describe_samples(split: SplitResult, noun: str, by_class: bool = False) -> str:
    """Such as '80 scans from 41 patients', or with `by_class`, '80 scans (50 AMD, 30 NORMAL) from 41 patients'."""
    samples = count(split.distinct, noun)
    if by_class:
        samples += f" ({_class_counts(split)})"
    if split.identified:
        return f"{samples} from {count(split.patients, 'patient')}"
    return f"{samples} without patient ids"


def describe_accuracy(split_name: str, split: SplitResult, noun: str) -> str:
    """How many predictions were correct, beside the accuracy of always predicting the majority class."""
    correct = sum(row[index] for index, row in enumerate(split.confusion))
    description = SPLIT_DESCRIPTIONS.get(split_name, "from another source")
    majority_share = max(split.support.values()) / split.n
    return (
        f"The model was right for {correct:,} of {count(split.n, noun)} {description} ({_class_counts(split)}). "
        f"Always naming the commonest class would score {majority_share:.0%}."
    )


def describe_metric(metric: str, split: SplitResult) -> str:
    """What a headline metric means. For sensitivity and specificity, this names the class concerned."""
    negative = next((name for name in split.support if name != split.positive), "")
    return METRIC_MEANINGS[metric].format(positive=split.positive, negative=negative)


def thresholds(results: Results, model: ModelResult) -> list[str]:
    """A note that the folds used other thresholds than the stored model does, or an empty list if they did not."""
    if not model.fitted:
        return []
    stored_threshold = model.fitted[-1].threshold
    fold_thresholds = [fit.threshold for fit in model.fitted if fit.fold and fit.threshold is not None]
    if stored_threshold is None or all(threshold == stored_threshold for threshold in fold_thresholds):
        return []
    return [
        "The cross-validated sensitivity and specificity come from each fold's own threshold "
        f"({min(fold_thresholds):.3f} to {max(fold_thresholds):.3f}). "
        f"The stored model's threshold for {results.positive}, {stored_threshold:.3f}, applies to new, "
        "holdout and external cases; it does not reproduce the cross-validated figures."
    ]


def against_baseline(results: Results) -> list[str]:
    """A sentence for each held-out split on whether an ensemble has a better AUC than logistic regression."""
    ensembles = {model.member_of for model in results.models.values()}
    lines = []
    for comparison in results.comparisons:
        first = comparison.first
        second = comparison.second
        is_held_out_auc = comparison.metric == "auc" and comparison.split != "val"
        is_ensemble_and_baseline = BASELINE in (first, second) and (first in ensembles or second in ensembles)
        if not (is_held_out_auc and is_ensemble_and_baseline):
            continue
        if comparison.p < SIGNIFICANCE_LEVEL:
            better = first if (comparison.difference.value or 0) > 0 else second
            conclusion = f"{better} is ahead"
        else:
            conclusion = "these data cannot tell them apart"
        lines.append(
            f"{split_title(comparison.split)} AUC, {first} less {second}: {comparison.difference}, "
            f"paired p = {comparison.p:.2g}; {conclusion}. ({BASELINE} is plain logistic regression.)"
        )
    return lines


def summary(results: Results) -> list[str]:
    """The lines that the terminal shows after a run: scores, verdict and findings."""
    lines = []
    if results.synthetic:
        lines.append("SYNTHETIC DATA: these scores say nothing about real eyes.")

    findings = list(results.findings)
    if results.selected is not None:
        model = selected_model(results)
        findings += model.findings
        lines += _score_lines(results, model)
        if results.selection:
            lines.append(results.selection)
        lines += thresholds(results, model)
    lines += against_baseline(results)

    lines.append(f"Verdict: {results.verdict}. {verdict_in_words(results)}")
    for finding in findings:
        # After `check`, the findings are the whole result, so the minor ones are shown too.
        if finding.severity != "info" or not results.models:
            lines.append(f"  {finding.severity}: {finding.message}")
    return lines


def _score_lines(results: Results, model: ModelResult) -> list[str]:
    positive_class = f" (positive class: {results.positive})" if results.positive else ""
    lines = [f"Model: {results.selected}{positive_class}. Scores with 95% intervals:"]
    for name, split in detailed_splits(model.splits).items():
        lines.append(f"  {split_title(name)}, {describe_samples(split, results.run.noun)}")
        for metric in headline_metrics(split):
            line = f"    {METRIC_NAMES[metric]:<18}{split.metrics[metric]}"
            if metric == "sensitivity":
                line += f"  for {split.positive}"
            lines.append(line)
    return lines


def _class_counts(split: SplitResult) -> str:
    return ", ".join(f"{number:,} {label}" for label, number in split.support.items())
