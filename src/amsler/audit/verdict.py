"""Eight criteria for a clinical model's generalisability, and one verdict from them."""

from collections.abc import Iterable
from dataclasses import dataclass

from amsler.audit.curves import final_gap, largest_fall
from amsler.audit.generalisation import is_external
from amsler.findings import Finding, Verdict
from amsler.results.schema import Criterion, LearningCurve, SplitResult, Status


@dataclass(frozen=True)
class Rule:
    """A criterion: the findings that count against it, and what the report says for each status."""

    name: str
    codes: tuple[str, ...]
    if_passed: str
    if_flagged: str  # for a caution or a failure
    remedy: str
    if_unknown: str
    how_to_assess: str  # what the user can supply so that the status becomes known


_NO_HISTORY = "There is no learning curve to judge."
_GIVE_HISTORY = "Give the training history with --history."

DYNAMICS = Rule(
    name="Learning curve dynamics",
    codes=("saturation", "overfit", "unstable"),
    if_passed="The training and validation curves run together.",
    if_flagged="The curves part or jump, as they do when a model memorises.",
    remedy="Add patients, or use a simpler or more strongly regularised model.",
    if_unknown=_NO_HISTORY,
    how_to_assess=_GIVE_HISTORY,
)
ACROSS_SPLITS = Rule(
    name="Performance across splits",
    codes=("reversal", "steep-drop"),
    if_passed="Scores hold or fall gently from one split to the next.",
    if_flagged="Scores rise, or fall steeply, by more than chance explains.",
    remedy="After a rise, look for shared patients and copies. After a drop, train on more varied data.",
    if_unknown="One split cannot show a trend.",
    how_to_assess="Give predictions for the training, validation and test rows.",
)
PROGRESSION = Rule(
    name="Training progression",
    codes=("saturation", "unstable", "underfit"),
    if_passed="The model learned steadily.",
    if_flagged="The model saturated, wavered or learned too little.",
    remedy="Check the labels and inputs; for a network, lower the learning rate or stop earlier.",
    if_unknown=_NO_HISTORY,
    how_to_assess=_GIVE_HISTORY,
)
OVERFITTING = Rule(
    name="Overfitting",
    codes=("overfit", "saturation"),
    if_passed="The model does about as well on new patients as on those it learned from.",
    if_flagged="The model does clearly better on the patients it learned from.",
    remedy="Quote only the test and external scores. More patients or fewer features narrow the gap.",
    if_unknown=_NO_HISTORY,
    how_to_assess=_GIVE_HISTORY,
)
METHOD = Rule(
    name="Data split methodology",
    codes=(
        "patient-overlap",
        "duplicate",
        "label-conflict",
        "label-leak",
        "shortcut",
        "no-patient-ids",
        "small-sample",
    ),
    if_passed="Enough patients were tested, and none of them was trained on.",
    if_flagged="The data or its splits put the scores in doubt.",
    remedy="Deal with the findings on the data, and train again.",
    if_unknown="No rows of the development data were held out for a test.",
    how_to_assess="Give predictions for test rows that played no part in any choice.",
)
EXTERNAL = Rule(
    name="External validation",
    codes=("reversal", "steep-drop", "underfit"),
    if_passed="The model held up on data from another source.",
    if_flagged="Data from another source scored very differently.",
    remedy="Find out how the sources differ. Do not assume the internal score holds elsewhere.",
    if_unknown="Nothing shows how the model does at another hospital or on another device.",
    how_to_assess="Add --external or --external-site, or later run: amsler evaluate DATA --run RUN.",
)
METRICS = Rule(
    name="Metric consistency",
    codes=("miscalibrated",),
    if_passed="Every split has the same metrics, and the probabilities agree with the outcomes.",
    if_flagged="The probabilities do not match how often the model is right.",
    remedy="Do not read the probabilities as risks until they are recalibrated on local patients.",
    if_unknown="Some splits are missing, or hold one class only.",
    how_to_assess="Give predictions for training, validation and test rows, each with at least two classes.",
)
DOCUMENTATION = Rule(
    name="Reproducibility documentation",
    codes=(),
    if_passed="The settings, seed, splits and library versions are stored with the run.",
    if_flagged="",
    remedy="",
    if_unknown="Predictions do not say how a model was trained. This alone does not change the verdict.",
    how_to_assess="State the architecture, hyperparameters, seeds and where the code is in your manuscript.",
)


def judge(
    findings: list[Finding], splits: dict[str, SplitResult], curve: LearningCurve | None, documented: bool
) -> tuple[Verdict, list[Criterion]]:
    """A model's verdict, and the eight criteria. Documentation is reported, but has no effect on the verdict."""
    external = {name: split for name, split in splits.items() if is_external(name)}
    held_out = {name: split for name, split in splits.items() if name not in ("train", "val")}
    external_findings = [finding for finding in findings if _concerns(finding, external)]

    has_curve = curve is not None
    has_internal_test = len(held_out) > len(external)
    has_every_auc = all(split.metrics["auc"].value is not None for split in splits.values())
    has_all_metrics = "train" in splits and "val" in splits and has_every_auc

    dynamics, progression, gap = _curve_evidence(curve) if curve else ("", "", "")
    accuracies = _metric_evidence(splits, "balanced_accuracy", "Balanced accuracy")
    patients = "Patients: " + ", ".join(f"{name} {split.patients:,}" for name, split in splits.items()) + "."
    external_aucs = _metric_evidence(external, "auc", "AUC")
    calibration_errors = _metric_evidence(held_out, "ece", "Calibration error")

    criteria = [
        _assess(DYNAMICS, findings, dynamics, known=has_curve),
        _assess(ACROSS_SPLITS, findings, accuracies, known=len(splits) > 1),
        _assess(PROGRESSION, findings, progression, known=has_curve),
        _assess(OVERFITTING, findings, gap, known=has_curve),
        _assess(METHOD, findings, patients, known=has_internal_test),
        _assess(EXTERNAL, external_findings, external_aucs, known=bool(external)),
        _assess(METRICS, findings, calibration_errors, known=has_all_metrics),
    ]
    return _overall_verdict(criteria), [*criteria, _assess(DOCUMENTATION, [], "", known=documented)]


def worst(severities: Iterable[str]) -> Verdict:
    """'fail' or 'caution' if either is among `severities`, and otherwise 'pass'."""
    found = set(severities)
    if "fail" in found:
        return "fail"
    if "caution" in found:
        return "caution"
    return "pass"


def _overall_verdict(criteria: list[Criterion]) -> Verdict:
    statuses = {criterion.status for criterion in criteria}
    if "unknown" in statuses and "fail" not in statuses:
        return "incomplete"
    return worst(statuses)


def _concerns(finding: Finding, splits: dict[str, SplitResult]) -> bool:
    return any(item in splits for group in finding.items for item in group)


def _curve_evidence(curve: LearningCurve) -> tuple[str, str, str]:
    """A sentence each for the criteria of dynamics, progression and overfitting."""
    train = curve.mean["train_accuracy"]
    val = curve.mean["val_accuracy"]
    when = "at the epoch that was kept" if curve.kept else "at the end"
    return (
        f"Training accuracy {train[0]:.1%} to {train[-1]:.1%}; validation {val[0]:.1%} to {val[-1]:.1%}.",
        f"Validation accuracy falls at most {largest_fall(curve) * 100:.1f} points below its best.",
        f"The gap in accuracy {when} is {final_gap(curve) * 100:.1f} points.",
    )


def _metric_evidence(splits: dict[str, SplitResult], metric: str, title: str) -> str:
    figures = [f"{name} {split.metrics[metric]}" for name, split in splits.items()]
    return f"{title}: {', '.join(figures)}." if figures else ""


def _assess(rule: Rule, findings: list[Finding], evidence: str, known: bool) -> Criterion:
    """`known` says whether the run holds what the criterion needs. A failing finding counts even where it does not."""
    relevant = [finding for finding in findings if finding.code in rule.codes and finding.severity != "info"]
    if relevant:
        codes = dict.fromkeys(finding.code for finding in relevant)
        evidence += f" Findings: {', '.join(codes)}."

    def criterion(status: Status, meaning: str, next_step: str) -> Criterion:
        return Criterion(name=rule.name, status=status, evidence=evidence, meaning=meaning, next_step=next_step)

    if any(finding.severity == "fail" for finding in relevant):
        return criterion("fail", rule.if_flagged, rule.remedy)
    if not known:
        return criterion("unknown", rule.if_unknown, rule.how_to_assess)
    if relevant:
        return criterion("caution", rule.if_flagged, rule.remedy)
    return criterion("pass", rule.if_passed, "Nothing.")
