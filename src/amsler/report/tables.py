"""The report's tables, as plain data for both the page and CSV files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from amsler.findings import Finding
from amsler.report.answer import METRIC_NAMES, shown_splits, split_title
from amsler.report.exhibits import Exhibits
from amsler.results.explanations import Attribution
from amsler.results.pooling import BY_MAJORITY, BY_WORST
from amsler.results.schema import Group, ModelResult, Results, SplitResult
from amsler.stats.intervals import Estimate
from amsler.stats.scores import Metrics

MOST_FREQUENCIES = 25
POOLING = {
    BY_MAJORITY: "each has one diagnosis throughout, so its answers vote and its probabilities are averaged.",
    BY_WORST: "disease in any eye, visit or scan counts, for truth and call alike; of several, the commonest.",
}
Cell = str | int | float | Estimate | None


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    rows: list[dict[str, Cell]]
    note: str = ""

    @property
    def header(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    @property
    def reasons(self) -> list[str]:
        cells = (cell for row in self.rows for cell in row.values())
        return sorted({cell.reason for cell in cells if isinstance(cell, Estimate) and cell.reason})

    def to_frame(self) -> pd.DataFrame:
        """Each estimate as three columns."""

        def spread(column: str, cell: Cell) -> dict[str, Cell]:
            if not isinstance(cell, Estimate):
                return {column: cell}
            return {column: cell.value, f"{column} low": cell.low, f"{column} high": cell.high}

        return pd.DataFrame(
            {name: part for column, cell in row.items() for name, part in spread(column, cell).items()}
            for row in self.rows
        )


def models(results: Results) -> Table:
    rows: list[dict[str, Cell]] = []
    for name, model in results.models.items():
        scores = {
            f"{split_title(split)} {title}": scored.metrics[metric]
            for split, scored in shown_splits(model.splits).items()
            for metric, title in (("accuracy", "accuracy"), ("auc", "AUC"))
        }
        checks = {"Healthy curves": model.healthy_curves, "Scores fall gently": model.monotonic}
        answers = {title: "unknown" if met is None else "yes" if met else "no" for title, met in checks.items()}
        rows.append({"Model": name, "Verdict": model.verdict, **answers, **scores})
    return Table("models", "Learning dynamics and scores", rows)


def performance(results: Results) -> Table:
    metrics = ("accuracy", "auc", "sensitivity", "specificity", "precision")
    rows: list[dict[str, Cell]] = [
        {"Split": split_title(split), "Model": name, **_named(model.splits[split].metrics, metrics)}
        for split in shown_splits(results.models[results.selected or ""].splits)
        for name, model in results.models.items()
        if split in model.splits and results.positive and len(results.models) > 1
    ]
    return Table("performance", "Each model at its threshold", rows)


def cohort(results: Results) -> list[Table]:
    note = (
        "Mean ± SD, or counts, of the described columns and the leading features. Numbers get a t test or ANOVA if "
        "Kolmogorov and Smirnov's test finds them normal, else Kruskal and Wallis's. Clustered tests allow for several "
        "rows a patient. No p is corrected for the number of tests, or for the features having been picked."
    )
    centres: dict[str, list[dict[str, Cell]]] = {}
    for one in results.cohort:
        cells = {f"{label} ": text for label, text in one.cells.items()}  # a class may be named as a column here is
        row: dict[str, Cell] = {"Column": one.name, **cells, "Missing": one.missing, "Test": one.test, "p": one.p}
        centres.setdefault(one.centre, []).append(row)
    return [Table("cohort", name, rows, note * (name == list(centres)[-1])) for name, rows in centres.items()]


def importance(model: ModelResult) -> Table:
    rows: list[dict[str, Cell]] = [
        {"Split": split_title(split), "Feature": name, "Mean size of SHAP value": size}
        for split, sizes in model.importance.items()
        for name, size in sizes.items()
    ]
    return Table("shap-ranking", "SHAP ranking", rows)


def shap_values(one: Attribution) -> Table:
    values = one.values.add_prefix("SHAP ").assign(id=one.rows["id"], target=one.target)
    return Table("shap-values", "SHAP values", values[["id", "target", *values.columns[:-2]]].to_dict("records"))


def frequencies(model: ModelResult) -> Table:
    shares = list(model.fitted[-1].frequencies.items())[:MOST_FREQUENCIES] if model.fitted else []
    note = "In the best hundredth of the stored model's subsets. With few rows, chance alone favours some features."
    return Table("subsets", "Features in the best subsets", [{"Feature": n, "Share": s} for n, s in shares], note)


def census(results: Results) -> Table:
    return Table("census", "Samples in each part", [{"Part": name, **row} for name, row in results.census.items()])


def concerned(finding: Finding) -> Table:
    rows: list[dict[str, Cell]] = [{"Group": n, "id": one} for n, group in enumerate(finding.items, 1) for one in group]
    return Table(finding.code, "", rows)


def exhibited(groups: list[list[str]], exhibits: Exhibits) -> Table:
    rows: list[dict[str, Cell]] = [
        {"Group": number, **one.facts} if len(group) > 1 else {**one.facts}
        for number, group in enumerate(groups, 1)
        for one in exhibits.of(group)
    ]
    return Table("samples", "", rows)


def comparisons(results: Results) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Split": split_title(one.split),
            "Metric": METRIC_NAMES[one.metric],
            "Models": f"{one.first} − {one.second}",
            "Difference": one.difference,
            "p": one.p,
            "p, Holm": one.p_holm,
        }
        for one in results.comparisons
    ]
    note = "Paired by patient. Holm's p allows for the number of pairs in a split; the intervals do not."
    return Table("comparisons", "Differences between models", rows, note)


def criteria(model: ModelResult) -> Table:
    return Table("criteria", "The eight criteria", [one.model_dump() for one in model.criteria])


def splits(model: ModelResult) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Split": split_title(name),
            "Patients": split.patients,
            "Samples": split.distinct,
            "Predictions": split.n,
            **{f"of {label}": number for label, number in split.support.items()},
        }
        for name, split in model.splits.items()
    ]
    repeated = any(split.n != split.distinct for split in model.splits.values())
    note = "With folds, a sample is in the training and validation rows of several, and is tested in one."
    return Table("splits", "Who was in which split", rows, note * repeated)


def metrics(model: ModelResult) -> Table:
    rows: list[dict[str, Cell]] = [
        {"Metric": title, **{split_title(name): split.metrics.get(metric) for name, split in model.splits.items()}}
        for metric, title in METRIC_NAMES.items()
        if any(metric in split.metrics for split in model.splits.values())
    ]
    note = "The model learned from, or was tuned on, the training and validation rows. Do not quote those columns."
    return Table(
        "metrics", "Every metric on every split", rows, note * ("train" in model.splits or "val" in model.splits)
    )


def steps(model: ModelResult) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "From": split_title(step.earlier),
            "To": split_title(step.later),
            "Change": step.change,
            "p": step.p,
            "Judged": step.judged or "no fault",
        }
        for step in model.steps
    ]
    note = (
        "On the classes that both splits have. Taken literally, the rule that accuracy never rises from one split to "
        f"the next {'holds' if model.literally_monotonic else 'is broken'}; chance alone often breaks it."
    )
    return Table("steps", "Change in balanced accuracy between splits", rows, note)


def choices(model: ModelResult) -> Table:
    rows: list[dict[str, Cell]] = []
    for one in model.fitted:
        name = f"Fold {one.fold}" if one.fold else "Stored model"
        rows.append({"Fit": name, "Chosen": one.choice, "Calibration scale": one.calibration["scale"]})
        if one.threshold is not None:
            rows[-1].update({"Calibration shift": one.calibration["shift"], "Threshold": one.threshold})
    note = "Each fold's test rows were called at that fold's threshold, and all other cases at the stored model's."
    has_thresholds = any(one.fold and one.threshold is not None for one in model.fitted)
    return Table("choices", "What was chosen on the validation rows", rows, note if has_thresholds else "")


def robustness(model: ModelResult) -> Table:
    rows: list[dict[str, Cell]] = [
        {"Corruption": one.name, "How": one.how, "Accuracy": one.accuracy, "Change": one.change}
        for one in model.robustness
    ]
    note = "Simulated. A fall warns of trouble on other devices, but holding up here is no test on another device."
    return Table("robustness", "Accuracy on disturbed scans", rows, note)


def screen(model: ModelResult) -> Table:
    rows: list[dict[str, Cell]] = [
        {"Model": one.name, "What it is": one.title, **_named(one.metrics, one.metrics), "Seconds": one.seconds}
        | ({"Failed": one.failure} if one.failure else {})
        for fitted in model.fitted[-1:]
        for one in fitted.screen
    ]
    note = (
        "Cross-validated by patient on the stored model's training rows. The winner was picked by this table, so "
        "quote its test score, not its row here."
    )
    return Table("screen", "The screen", rows, note)


def of_split(split: SplitResult) -> list[Table]:
    by_class: list[dict[str, Cell]] = [
        {"Class": name, "n": split.support[name], **_named(scores)} for name, scores in split.per_class.items()
    ]
    folds = _groups("Fold", split.folds)
    if split.across_folds:
        folds.append({"Fold": "Mean, t interval", **_named({m: one.mean for m, one in split.across_folds.items()})})
        folds.append({"Fold": "SD", **{METRIC_NAMES[m]: one.sd for m, one in split.across_folds.items()}})
    calibration: list[dict[str, Cell]] = []
    if before := split.uncalibrated:
        for title, scores in (("Before", before.metrics), ("After", split.metrics)):
            calibration.append({"Calibration": title, **_named(scores, before.metrics)})
    subgroups = [
        {"Column": column, **row} for column, groups in split.subgroups.items() for row in _groups("Value", groups)
    ]
    pooling = " ".join(f"{name.capitalize()}s: {POOLING[one.rule]}" for name, one in split.levels.items() if one.rule)
    if mixed := ", ".join(f"{level.left_out} by {name}" for name, level in split.levels.items() if level.left_out):
        pooling += f" Left out for having two diagnoses: {mixed}."
    return [
        Table("classes", "By class", by_class),
        Table("levels", "One answer for each eye or patient", _groups("Unit", split.levels), pooling),
        Table("subgroups", "By site and subgroup", subgroups),
        Table("folds", "By fold", folds, "Folds share training rows, so the t interval tends to be too narrow."),
        Table("calibration", "Before and after calibration", calibration),
    ]


def confusion(split: SplitResult) -> Table:
    rows: list[dict[str, Cell]] = [
        {"True class": name, **{f"called {called}": number for called, number in zip(split.support, row, strict=True)}}
        for name, row in zip(split.support, split.confusion, strict=True)
    ]
    return Table("confusion", "Confusion matrix", rows)


def _groups(title: str, groups: Mapping[str, Group]) -> list[dict[str, Cell]]:
    return [{title: name, "n": one.n, "Patients": one.patients, **_named(one.metrics)} for name, one in groups.items()]


def _named(scores: Metrics, among: Iterable[str] = METRIC_NAMES) -> dict[str, Cell]:
    return {METRIC_NAMES[name]: scores[name] for name in among if name in scores}
