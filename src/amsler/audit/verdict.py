"""Eight criteria for a clinical model's generalisability, and one verdict from them."""

from collections.abc import Iterable
from dataclasses import dataclass

from amsler.audit.curves import final_gap, largest_fall
from amsler.audit.generalisation import is_external
from amsler.findings import Finding, Verdict
from amsler.results.schema import Criterion, LearningCurve, SplitResult, Status


@dataclass(frozen=True)
class Rule:
    name: str
    codes: str  # the findings that bear on it
    sound: str
    troubled: str
    remedy: str
    missing: str = ""
    supply: str = ""


_NO_HISTORY = ("There is no learning curve to judge.", "Give the training history with --history.")
DYNAMICS = Rule(
    "Learning curve dynamics",
    "saturation overfit unstable",
    "The training and validation curves run together.",
    "The curves part or jump, as they do when a model memorises.",
    "Add patients, or use a simpler or more strongly regularised model.",
    *_NO_HISTORY,
)
LADDER = Rule(
    "Performance across splits",
    "reversal steep-drop",
    "Scores hold or fall gently from one split to the next.",
    "Scores rise, or fall steeply, by more than chance explains.",
    "After a rise, look for shared patients and copies. After a drop, train on more varied data.",
    "One split cannot show a trend.",
    "Give predictions for the training, validation and test rows.",
)
PROGRESSION = Rule(
    "Training progression",
    "saturation unstable underfit",
    "The model learned steadily.",
    "The model saturated, wavered or learned too little.",
    "Check the labels and inputs; for a network, lower the learning rate or stop earlier.",
    *_NO_HISTORY,
)
OVERFITTING = Rule(
    "Overfitting",
    "overfit saturation",
    "The model does about as well on new patients as on those it learned from.",
    "The model does clearly better on the patients it learned from.",
    "Quote only the test and external scores. More patients or fewer features narrow the gap.",
    *_NO_HISTORY,
)
METHOD = Rule(
    "Data split methodology",
    "patient-overlap duplicate label-conflict label-leak shortcut no-patient-ids small-sample",
    "Enough patients were tested, and none of them was trained on.",
    "The data or its splits put the scores in doubt.",
    "Deal with the findings on the data, and train again.",
    "No rows of the development data were held out for a test.",
    "Give predictions for test rows that played no part in any choice.",
)
EXTERNAL = Rule(
    "External validation",
    "reversal steep-drop underfit",
    "The model held up on data from another source.",
    "Data from another source scored very differently.",
    "Find out how the sources differ. Do not assume the internal score holds elsewhere.",
    "Nothing shows how the model does at another hospital or on another device.",
    "Add --external or --external-site, or later run: amsler evaluate DATA --run RUN.",
)
METRICS = Rule(
    "Metric consistency",
    "miscalibrated",
    "Every split has the same metrics, and the probabilities agree with the outcomes.",
    "The probabilities do not match how often the model is right.",
    "Do not read the probabilities as risks until they are recalibrated on local patients.",
    "Some splits are missing, or hold one class only.",
    "Give predictions for training, validation and test rows, each with at least two classes.",
)
DOCUMENTATION = Rule(
    "Reproducibility documentation",
    "",
    "The settings, seed, splits and library versions are stored with the run.",
    "",
    "",
    "Predictions do not say how a model was trained. This alone does not change the verdict.",
    "State the architecture, hyperparameters, seeds and where the code is in your manuscript.",
)


def judge(
    findings: list[Finding], splits: dict[str, SplitResult], curve: LearningCurve | None, documented: bool
) -> tuple[Verdict, list[Criterion]]:
    def each(names: Iterable[str], metric: str, title: str) -> str:
        figures = [f"{name} {splits[name].metrics[metric]}" for name in names]
        return f"{title}: {', '.join(figures)}." if figures else ""

    external = [name for name in splits if is_external(name)]
    tested = [name for name in splits if name not in ("train", "val")]
    dynamics = progression = gap = ""
    if curve:
        train, val = curve.mean["train_accuracy"], curve.mean["val_accuracy"]
        dynamics = f"Training accuracy {train[0]:.1%} to {train[-1]:.1%}; validation {val[0]:.1%} to {val[-1]:.1%}."
        progression = f"Validation accuracy falls at most {largest_fall(curve) * 100:.1f} points below its best."
        when = "at the epoch that was kept" if curve.kept else "at the end"
        gap = f"The gap in accuracy {when} is {final_gap(curve) * 100:.1f} points."
    patients = "Patients: " + ", ".join(f"{name} {split.patients:,}" for name, split in splits.items()) + "."
    whole = {"train", "val"} <= set(splits) and all(s.metrics["auc"].value is not None for s in splits.values())
    abroad = [finding for finding in findings if any(set(group) & set(external) for group in finding.items)]
    criteria = [
        _apply(DYNAMICS, findings, dynamics, known=curve is not None),
        _apply(LADDER, findings, each(splits, "balanced_accuracy", "Balanced accuracy"), known=len(splits) > 1),
        _apply(PROGRESSION, findings, progression, known=curve is not None),
        _apply(OVERFITTING, findings, gap, known=curve is not None),
        _apply(METHOD, findings, patients, known=len(tested) > len(external)),
        _apply(EXTERNAL, abroad, each(external, "auc", "AUC"), known=bool(external)),
        _apply(METRICS, findings, each(tested, "ece", "Calibration error"), known=whole),
    ]
    statuses = {criterion.status for criterion in criteria}
    verdict: Verdict = "incomplete" if "unknown" in statuses and "fail" not in statuses else worst(statuses)
    return verdict, [*criteria, _apply(DOCUMENTATION, [], "", known=documented)]


def worst(severities: Iterable[str]) -> Verdict:
    found = set(severities)
    return "fail" if "fail" in found else "caution" if "caution" in found else "pass"


def _apply(rule: Rule, findings: list[Finding], evidence: str, known: bool) -> Criterion:
    bearing = [one for one in findings if one.code in rule.codes.split() and one.severity != "info"]
    found = worst(finding.severity for finding in bearing)
    if bearing:
        evidence += f" Findings: {', '.join(dict.fromkeys(finding.code for finding in bearing))}."
    status: Status = "fail" if found == "fail" else "unknown" if not known else "pass" if found == "pass" else "caution"
    meaning, next_step = {"pass": (rule.sound, "Nothing."), "unknown": (rule.missing, rule.supply)}.get(
        status, (rule.troubled, rule.remedy)
    )
    return Criterion(name=rule.name, status=status, evidence=evidence, meaning=meaning, next_step=next_step)
