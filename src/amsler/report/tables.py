"""The report's tables, as plain data for both the page and CSV files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from amsler.findings import Finding
from amsler.report.answer import METRIC_NAMES, detailed_splits, selected_model, split_title
from amsler.report.exhibits import Exhibits
from amsler.results.explanations import Attribution
from amsler.results.pooling import BY_MAJORITY, BY_WORST
from amsler.results.schema import Group, ModelResult, Results, SplitResult
from amsler.stats.intervals import Estimate
from amsler.stats.scores import Metrics

MAX_SUBSET_FEATURES = 25
POOLING_RULES = {
    BY_MAJORITY: "each has one diagnosis throughout, so its answers vote and its probabilities are averaged.",
    BY_WORST: "disease in any eye, visit or scan counts, for truth and call alike; of several, the commonest.",
}
Cell = str | int | float | Estimate | None
Row = dict[str, Cell]  # by column; a row need not have every column


@dataclass(frozen=True)
class Table:
    """A table without rows is neither shown nor saved."""

    name: str  # ends its file's name
    title: str
    rows: list[Row]
    note: str = ""

    @property
    def header(self) -> list[str]:
        """Every column of any row, in order of appearance."""
        return list(dict.fromkeys(column for row in self.rows for column in row))

    @property
    def undefined_reasons(self) -> list[str]:
        """Why some of the table's estimates have no value."""
        cells = (cell for row in self.rows for cell in row.values())
        return sorted({cell.reason for cell in cells if isinstance(cell, Estimate) and cell.reason})

    def to_frame(self) -> pd.DataFrame:
        """The table for a CSV file. Each estimate becomes three columns: its value and its two bounds."""
        return pd.DataFrame([_expand_estimates(row) for row in self.rows])


# The data


def census(results: Results) -> Table:
    rows: list[Row] = [{"Part": name, **counts} for name, counts in results.census.items()]
    return Table("census", "Samples in each part", rows)


def cohort(results: Results) -> list[Table]:
    """The characteristics of those studied, in a table for each centre."""
    rows_by_centre: dict[str, list[Row]] = {}
    for characteristic in results.cohort:
        # The trailing space keeps a class called 'Missing' or 'Test' apart from the column of that name.
        by_class = {f"{label} ": text for label, text in characteristic.cells.items()}
        row: Row = {
            "Column": characteristic.name,
            **by_class,
            "Missing": characteristic.missing,
            "Test": characteristic.test,
            "p": characteristic.p,
        }
        rows_by_centre.setdefault(characteristic.centre, []).append(row)

    note = (
        "Mean ± SD, or counts, of the described columns and the leading features. Numbers get a t test or ANOVA if "
        "Kolmogorov and Smirnov's test finds them normal, else Kruskal and Wallis's. Clustered tests allow for several "
        "rows a patient. No p is corrected for the number of tests, or for the features having been picked."
    )
    tables = [Table("cohort", centre, rows) for centre, rows in rows_by_centre.items()]
    if tables:
        tables[-1] = replace(tables[-1], note=note)
    return tables


def finding_ids(finding: Finding) -> Table:
    """Every sample that a finding concerns, with the number of its group."""
    rows: list[Row] = []
    for number, group in enumerate(finding.items, 1):
        rows += [{"Group": number, "id": sample_id} for sample_id in group]
    return Table(finding.code, "", rows)


def finding_examples(groups: list[list[str]], exhibits: Exhibits) -> Table:
    """Details of a few samples from each group of ids. A group of one is not numbered."""
    rows: list[Row] = []
    for number, group in enumerate(groups, 1):
        group_cell: Row = {"Group": number} if len(group) > 1 else {}
        rows += [{**group_cell, **exhibit.facts} for exhibit in exhibits.of(group)]
    return Table("samples", "", rows)


# All models side by side


def models(results: Results) -> Table:
    rows = []
    for name, model in results.models.items():
        row: Row = {
            "Model": name,
            "Verdict": model.verdict,
            "Healthy curves": _yes_or_no(model.healthy_curves),
            "Scores fall gently": _yes_or_no(model.monotonic),
        }
        for split_name, split in detailed_splits(model.splits).items():
            title = split_title(split_name)
            row[f"{title} accuracy"] = split.metrics["accuracy"]
            row[f"{title} AUC"] = split.metrics["auc"]
        rows.append(row)
    return Table("models", "Learning dynamics and scores", rows)


def performance(results: Results) -> Table:
    """Each model's scores at its threshold. It is empty unless there are two classes and several models."""
    shown_metrics = ("accuracy", "auc", "sensitivity", "specificity", "precision")
    rows: list[Row] = []
    if results.positive and len(results.models) > 1:
        for split_name in detailed_splits(selected_model(results).splits):
            for name, model in results.models.items():
                if split_name in model.splits:
                    scores = _metric_cells(model.splits[split_name].metrics, shown_metrics)
                    rows.append({"Split": split_title(split_name), "Model": name, **scores})
    return Table("performance", "Each model at its threshold", rows)


def comparisons(results: Results) -> Table:
    rows: list[Row] = [
        {
            "Split": split_title(comparison.split),
            "Metric": METRIC_NAMES[comparison.metric],
            "Models": f"{comparison.first} − {comparison.second}",
            "Difference": comparison.difference,
            "p": comparison.p,
            "p, Holm": comparison.p_holm,
        }
        for comparison in results.comparisons
    ]
    note = "Paired by patient. Holm's p allows for the number of pairs in a split; the intervals do not."
    return Table("comparisons", "Differences between models", rows, note)


# One model


def criteria(model: ModelResult) -> Table:
    return Table("criteria", "The eight criteria", [criterion.model_dump() for criterion in model.criteria])


def splits(model: ModelResult) -> Table:
    rows: list[Row] = [
        {
            "Split": split_title(name),
            "Patients": split.patients,
            "Samples": split.distinct,
            "Predictions": split.n,
            **{f"of {label}": number for label, number in split.support.items()},
        }
        for name, split in model.splits.items()
    ]
    note = ""
    if any(split.n != split.distinct for split in model.splits.values()):
        note = "With folds, a sample is in the training and validation rows of several, and is tested in one."
    return Table("splits", "Who was in which split", rows, note)


def metrics(model: ModelResult) -> Table:
    rows: list[Row] = []
    for metric, title in METRIC_NAMES.items():
        if any(metric in split.metrics for split in model.splits.values()):
            by_split = {split_title(name): split.metrics.get(metric) for name, split in model.splits.items()}
            rows.append({"Metric": title, **by_split})
    note = ""
    if "train" in model.splits or "val" in model.splits:
        note = "The model learned from, or was tuned on, the training and validation rows. Do not quote those columns."
    return Table("metrics", "Every metric on every split", rows, note)


def steps(model: ModelResult) -> Table:
    rows: list[Row] = [
        {
            "From": split_title(step.earlier),
            "To": split_title(step.later),
            "Change": step.change,
            "p": step.p,
            "Judged": step.judged or "no fault",
        }
        for step in model.steps
    ]
    outcome = "holds" if model.literally_monotonic else "is broken"
    note = (
        "On the classes that both splits have. Taken literally, the rule that accuracy never rises from one split to "
        f"the next {outcome}; chance alone often breaks it."
    )
    return Table("steps", "Change in balanced accuracy between splits", rows, note)


def choices(model: ModelResult) -> Table:
    """The settings, calibration and threshold of each fold and of the stored model."""
    rows = []
    for fit in model.fitted:
        row: Row = {
            "Fit": f"Fold {fit.fold}" if fit.fold else "Stored model",
            "Chosen": fit.choice,
            "Calibration scale": fit.calibration["scale"],
        }
        if fit.threshold is not None:
            row["Calibration shift"] = fit.calibration["shift"]
            row["Threshold"] = fit.threshold
        rows.append(row)
    note = ""
    if any(fit.fold and fit.threshold is not None for fit in model.fitted):
        note = "Each fold's test rows were called at that fold's threshold, and all other cases at the stored model's."
    return Table("choices", "What was chosen on the validation rows", rows, note)


def robustness(model: ModelResult) -> Table:
    rows: list[Row] = [
        {"Disturbance": result.name, "How": result.how, "Accuracy": result.accuracy, "Change": result.change}
        for result in model.robustness
    ]
    note = "Simulated. A fall warns of trouble on other devices, but holding up here is no test on another device."
    return Table("robustness", "Accuracy on disturbed scans", rows, note)


def screen(model: ModelResult) -> Table:
    """The candidates from which `--model screen` picked the stored model."""
    candidates = model.fitted[-1].screen if model.fitted else []
    rows = []
    for candidate in candidates:
        row: Row = {
            "Model": candidate.name,
            "What it is": candidate.title,
            **_metric_cells(candidate.metrics, names=candidate.metrics),
            "Seconds": candidate.seconds,
        }
        if candidate.failure:
            row["Failed"] = candidate.failure
        rows.append(row)
    note = (
        "Cross-validated by patient on the stored model's training rows. The winner was picked by this table, so "
        "quote its test score, not its row here."
    )
    return Table("screen", "The screen", rows, note)


def importance(model: ModelResult) -> Table:
    rows: list[Row] = [
        {"Split": split_title(split_name), "Feature": feature, "Mean size of SHAP value": size}
        for split_name, sizes in model.importance.items()
        for feature, size in sizes.items()
    ]
    return Table("shap-ranking", "SHAP ranking", rows)


def shap_values(attribution: Attribution) -> Table:
    values = attribution.values.add_prefix("SHAP ")
    frame = values.assign(id=attribution.rows["id"], target=attribution.target)
    return Table("shap-values", "SHAP values", frame[["id", "target", *values.columns]].to_dict("records"))


def subset_frequencies(model: ModelResult) -> Table:
    """How often each feature is in the best subsets, for a model that searched subsets of the features."""
    frequencies = model.fitted[-1].frequencies if model.fitted else {}
    rows: list[Row] = [{"Feature": feature, "Share": share} for feature, share in frequencies.items()]
    note = "In the best hundredth of the stored model's subsets. With few rows, chance alone favours some features."
    return Table("subsets", "Features in the best subsets", rows[:MAX_SUBSET_FEATURES], note)


# One split


def confusion(split: SplitResult) -> Table:
    rows = []
    for true_class, counts in zip(split.support, split.confusion, strict=True):
        row: Row = {"True class": true_class}
        for predicted_class, number in zip(split.support, counts, strict=True):
            row[f"called {predicted_class}"] = number
        rows.append(row)
    return Table("confusion", "Confusion matrix", rows)


def of_split(split: SplitResult) -> list[Table]:
    return [_by_class(split), _by_level(split), _by_subgroup(split), _by_fold(split), _calibration(split)]


def _by_class(split: SplitResult) -> Table:
    rows: list[Row] = [
        {"Class": name, "n": split.support[name], **_metric_cells(scores)} for name, scores in split.per_class.items()
    ]
    return Table("classes", "By class", rows)


def _by_level(split: SplitResult) -> Table:
    """The scores after pooling the predictions of each eye, and of each patient."""
    levels = split.levels.items()
    note = " ".join(f"{name.capitalize()}s: {POOLING_RULES[level.rule]}" for name, level in levels if level.rule)
    left_out = [f"{level.left_out} by {name}" for name, level in levels if level.left_out]
    if left_out:
        note += f" Left out for having two diagnoses: {', '.join(left_out)}."
    return Table("levels", "One answer for each eye or patient", _group_rows("Unit", split.levels), note)


def _by_subgroup(split: SplitResult) -> Table:
    rows: list[Row] = []
    for column, groups in split.subgroups.items():
        rows += [{"Column": column, **row} for row in _group_rows("Value", groups)]
    return Table("subgroups", "By site and subgroup", rows)


def _by_fold(split: SplitResult) -> Table:
    rows = _group_rows("Fold", split.folds)
    if split.across_folds:
        means = {metric: summary.mean for metric, summary in split.across_folds.items()}
        deviations = {METRIC_NAMES[metric]: summary.sd for metric, summary in split.across_folds.items()}
        rows.append({"Fold": "Mean, t interval", **_metric_cells(means)})
        rows.append({"Fold": "SD", **deviations})
    return Table("folds", "By fold", rows, "Folds share training rows, so the t interval tends to be too narrow.")


def _calibration(split: SplitResult) -> Table:
    rows: list[Row] = []
    if split.uncalibrated:
        before = split.uncalibrated.metrics
        rows.append({"Calibration": "Before", **_metric_cells(before, names=before)})
        rows.append({"Calibration": "After", **_metric_cells(split.metrics, names=before)})
    return Table("calibration", "Before and after calibration", rows)


# Rows and cells


def _group_rows(name_column: str, groups: Mapping[str, Group]) -> list[Row]:
    return [
        {name_column: name, "n": group.n, "Patients": group.patients, **_metric_cells(group.metrics)}
        for name, group in groups.items()
    ]


def _metric_cells(scores: Metrics, names: Iterable[str] = METRIC_NAMES) -> Row:
    """The scores under their titles. `names` picks the metrics and sets their order."""
    return {METRIC_NAMES[name]: scores[name] for name in names if name in scores}


def _yes_or_no(is_met: bool | None) -> str:
    if is_met is None:
        return "unknown"
    return "yes" if is_met else "no"


def _expand_estimates(row: Row) -> Row:
    expanded: Row = {}
    for column, cell in row.items():
        if isinstance(cell, Estimate):
            expanded[column] = cell.value
            expanded[f"{column} low"] = cell.low
            expanded[f"{column} high"] = cell.high
        else:
            expanded[column] = cell
    return expanded
